//! The few calls of MPI that a calibration makes, in any ABI.
//!
//! Every handle is passed as a word. MPICH's are `int`s, which take a whole register or stack slot
//! on x86-64 and AArch64, and lie in its low half. MPI's default handler ends the job on an error, so
//! no call's result needs a check.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use raddle_mpi_table::constants::{self, Family, MAX_LIBRARY_VERSION_STRING};
use raddle_mpi_table::{Abi, handles};

use crate::library::Library;

type Handle = usize;
/// Large enough for each ABI's.
type Status = [u64; 4];

const TAG: c_int = 0;
/// No message has it.
const UNUSED_TAG: c_int = 1;

macro_rules! functions {
    ($($field:ident $symbol:literal ($($parameter:ty),*))*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Functions {
            fn of(library: &Library) -> Result<Self, String> {
                Ok(Self {$($field: {
                    type Function = unsafe extern "C" fn($($parameter),*) -> c_int;
                    let address = library.address_of($symbol)?;
                    // SAFETY: the standard gives the function this signature.
                    unsafe { std::mem::transmute::<*mut libc::c_void, Function>(address) }
                },)*})
            }
        }
    };
}

functions! {
    init "MPI_Init" (*mut c_int, *mut u8)
    finalize "MPI_Finalize" ()
    version "MPI_Get_library_version" (*mut u8, *mut c_int)
    rank "MPI_Comm_rank" (Handle, *mut c_int)
    size "MPI_Comm_size" (Handle, *mut c_int)
    split_type "MPI_Comm_split_type" (Handle, c_int, c_int, Handle, *mut Handle)
    free "MPI_Comm_free" (*mut Handle)
    bcast "MPI_Bcast" (*mut u32, c_int, Handle, c_int, Handle)
    allgather "MPI_Allgather" (*const u32, c_int, Handle, *mut u32, c_int, Handle, Handle)
    send "MPI_Send" (*const u8, c_int, Handle, c_int, c_int, Handle)
    receive "MPI_Recv" (*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Status)
    probe "MPI_Iprobe" (c_int, c_int, Handle, *mut c_int, *mut Status)
    exchange "MPI_Sendrecv" (
        *const u8, c_int, Handle, c_int, c_int, *mut u8, c_int, Handle, c_int, c_int, Handle, *mut Status
    )
}

/// MPI is initialised for as long as this lives.
pub struct Mpi {
    call: Functions,
    abi: Abi,
    world: Handle,
    byte: Handle,
    no_info: Handle,
    pub rank: u32,
    pub size: u32,
}

fn predefined(library: &Library, name: &str) -> Result<Handle, String> {
    let handle = handles::predefined().find(|handle| handle.name == name).expect("MPI has it");
    Ok(match library.abi {
        Abi::Mpich => handle.mpich as Handle,
        Abi::Standard => handle.standard.into(),
        Abi::OpenMpi => library.address_of(&format!("ompi_{}", handle.variable))? as Handle,
    })
}

fn count(bytes: &[u8]) -> c_int {
    bytes.len().try_into().expect("no message is so large")
}

impl Mpi {
    pub fn start(library: &Library) -> Result<Self, String> {
        let call = Functions::of(library)?;
        let [world, byte, no_info] =
            ["COMM_WORLD", "BYTE", "INFO_NULL"].map(|name| predefined(library, name));
        let (world, byte, no_info) = (world?, byte?, no_info?);
        let (mut rank, mut size) = (0, 0);
        // SAFETY: `MPI_Init` takes null arguments, and the others each write one `int`.
        unsafe {
            (call.init)(null_mut(), null_mut());
            (call.rank)(world, &mut rank);
            (call.size)(world, &mut size);
        }
        let (rank, size) = (rank as u32, size as u32);
        Ok(Self { call, abi: library.abi, world, byte, no_info, rank, size })
    }

    /// The library's name and version.
    pub fn version(&self) -> String {
        let mut text = vec![0; MAX_LIBRARY_VERSION_STRING[self.abi as usize] + 1];
        // SAFETY: there is room for the ABI's longest text.
        unsafe { (self.call.version)(text.as_mut_ptr(), &mut 0) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        let first = text.split(['\n', ',']).next().unwrap_or_default().split_whitespace();
        first.filter(|&word| word != "Version:").collect::<Vec<_>>().join(" ")
    }

    /// For each rank, the lowest one that can share memory with it. All ranks must call it.
    pub fn first_on_each_node(&self) -> Vec<u32> {
        let shared = constants::COMM_TYPE_SHARED.into();
        let shared = Family::SplitType.translate(shared, Abi::Mpich, self.abi) as c_int;
        let (mut node, mut first, mut firsts) = (0, self.rank, vec![0; self.size as usize]);
        let (bytes, byte) = (size_of::<u32>() as c_int, self.byte);
        // SAFETY: `node` has room for a handle, `first` has so many bytes, and `firsts` has them for
        // each rank.
        unsafe {
            (self.call.split_type)(self.world, shared, 0, self.no_info, &mut node);
            (self.call.bcast)(&mut first, bytes, byte, 0, node);
            (self.call.free)(&mut node);
            (self.call.allgather)(
                &first,
                bytes,
                byte,
                firsts.as_mut_ptr(),
                bytes,
                byte,
                self.world,
            );
        }
        firsts
    }

    pub fn send(&self, to: u32, data: &[u8]) {
        // SAFETY: it reads only the slice, and only until it returns.
        unsafe {
            (self.call.send)(data.as_ptr(), count(data), self.byte, to as c_int, TAG, self.world)
        };
    }

    pub fn receive(&self, from: u32, data: &mut [u8]) {
        let (count, from, status) = (count(data), from as c_int, &mut Status::default());
        // SAFETY: it writes only the slice and the status, and only until it returns.
        unsafe {
            (self.call.receive)(data.as_mut_ptr(), count, self.byte, from, TAG, self.world, status)
        };
    }

    pub fn exchange(&self, peer: u32, sent: &[u8], received: &mut [u8]) {
        let Self { byte, world, .. } = *self;
        let (from, length, peer) = (sent.as_ptr(), count(sent), peer as c_int);
        let (room, to, status) = (count(received), received.as_mut_ptr(), &mut Status::default());
        // SAFETY: as for a send and a receive.
        unsafe {
            (self.call.exchange)(
                from, length, byte, peer, TAG, to, room, byte, peer, TAG, world, status,
            )
        };
    }

    pub fn has_message(&self, from: u32) -> bool {
        self.probe(from, TAG)
    }

    /// Lets the library work on what has come from that rank, without receiving it.
    pub fn make_progress(&self, from: u32) {
        self.probe(from, UNUSED_TAG);
    }

    fn probe(&self, from: u32, tag: c_int) -> bool {
        let mut found = 0;
        // SAFETY: it writes one `int` and a status.
        unsafe {
            (self.call.probe)(from as c_int, tag, self.world, &mut found, &mut Status::default())
        };
        found != 0
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        // SAFETY: MPI was initialised, and no call can follow.
        unsafe { (self.call.finalize)() };
    }
}
