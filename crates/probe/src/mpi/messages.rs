//! What a call sends and receives, from its arguments in each ABI and language.

use std::ffi::c_int;
use std::mem::transmute;

use raddle_binaries::LoadedObject;
use raddle_mpi_table::constants::{ANY_SOURCE, Family};
use raddle_mpi_table::{Abi, Function, handles};

use super::{definition, persistent};

pub(super) type Word = usize;
/// The most that a function has is 13, to which Fortran adds its result and the lengths of strings.
pub(super) type Arguments = [Word; 16];
type Query = unsafe extern "C" fn(Word, &mut c_int) -> c_int;

/// What we call and know of the MPI.
pub(super) struct Library {
    abi: Abi,
    world: Word,
    fortran_world: Word,
    comm_rank: Query,
    type_size: Query,
    /// None where both languages have the same handles.
    type_from_fortran: Option<unsafe extern "C" fn(c_int) -> Word>,
}

/// The positions of a message's count, datatype and peer among the arguments.
type Transfer = [usize; 3];

pub(super) struct Wrapped {
    pub(super) target: usize,
    pub(super) function: Function,
    is_fortran: bool,
    is_large: bool,
    sent: Option<Transfer>,
    received: Option<Transfer>,
    comm: usize,
    /// A partitioned message has a count for each of so many parts.
    partitions: Option<usize>,
    persistence: Option<Persistence>,
    /// Whether it leaves its transfer to a later wait, and whether it is such a wait.
    pub(super) posts: bool,
    pub(super) waits: bool,
}

/// What a function does with persistent requests, and the positions of those and of their number.
#[derive(Clone, Copy)]
enum Persistence {
    Makes { request: usize },
    Starts { requests: usize, number: Option<usize> },
}

#[derive(Clone, Copy, Default)]
pub(super) struct Message {
    pub(super) bytes: u64,
    /// Only if it is named in `MPI_COMM_WORLD`.
    pub(super) peer: Option<u32>,
}

impl Message {
    pub(super) fn and(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), peer: self.peer.or(other.peer) }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Messages {
    pub(super) sent: Message,
    pub(super) received: Message,
}

impl Messages {
    pub(super) fn and(self, other: &Self) -> Self {
        Self { sent: self.sent.and(other.sent), received: self.received.and(other.received) }
    }
}

impl Library {
    pub(super) fn new(abi: Abi, object: &LoadedObject) -> Option<Self> {
        let world = handles::predefined().find(|handle| handle.mpich == handles::COMM_WORLD)?;
        let (world, fortran_world, converter) = match abi {
            Abi::Mpich => (world.mpich as Word, world.mpich as Word, None),
            Abi::Standard => {
                (world.standard.into(), world.standard.into(), Some("PMPI_Type_fromint"))
            }
            // The program may have the copy that counts.
            Abi::OpenMpi => {
                (definition(&format!("ompi_{}", world.variable))?.0, 0, Some("PMPI_Type_f2c"))
            }
        };
        // SAFETY: the functions of these names have these types, as a handle is passed in one register.
        unsafe {
            Some(Self {
                abi,
                world,
                fortran_world,
                comm_rank: transmute::<*const libc::c_void, Query>(
                    object.address_of("PMPI_Comm_rank")?,
                ),
                type_size: transmute::<*const libc::c_void, Query>(
                    object.address_of("PMPI_Type_size")?,
                ),
                type_from_fortran: match converter {
                    Some(name) => Some(transmute::<
                        *const libc::c_void,
                        unsafe extern "C" fn(c_int) -> Word,
                    >(object.address_of(name)?)),
                    None => None,
                },
            })
        }
    }

    /// # Safety
    /// MPI must have been initialised.
    pub(super) unsafe fn world_rank(&self) -> c_int {
        let mut rank = -1;
        // SAFETY: then the world's handle is valid.
        unsafe { (self.comm_rank)(self.world, &mut rank) };
        rank
    }
}

impl Wrapped {
    pub(super) fn new(target: usize, function: Function, is_fortran: bool, is_large: bool) -> Self {
        let at = |name: &str| {
            function.parameters().iter().position(|parameter| parameter.name() == name)
        };
        let transfer =
            |[count, datatype, peer]: [&str; 3]| Some([at(count)?, at(datatype)?, at(peer)?]);
        let partitions = at("partitions");
        let count = if partitions.is_some() { "long_count" } else { "count" };
        let (plain, second) =
            (transfer([count, "datatype", "peer"]), transfer([count, "datatype", "source"]));
        let is_sending = at("sent").is_some() || second.is_some();
        let sent = transfer(["sent_count", "sent_type", "peer"]).or(plain).filter(|_| is_sending);
        let received = second.or(plain.filter(|_| !is_sending));
        let persistence = match function {
            Function::Start => Some(Persistence::Starts { requests: 0, number: None }),
            Function::Startall => Some(Persistence::Starts { requests: 1, number: Some(0) }),
            _ => at("request")
                .filter(|_| function.makes_persistent_request())
                .map(|request| Persistence::Makes { request }),
        };
        let posts = match persistence {
            Some(persistence) => matches!(persistence, Persistence::Starts { .. }),
            None => plain.is_some() && at("request").is_some(),
        };
        Self {
            target,
            function,
            is_fortran,
            is_large: is_large || partitions.is_some(),
            sent,
            received,
            comm: at("comm").unwrap_or(0),
            partitions,
            persistence,
            posts,
            waits: function.name().starts_with("MPI_Wait"),
        }
    }

    /// Those that the call has started. Making a persistent request starts none.
    ///
    /// # Safety
    /// The call must have returned from these arguments.
    #[inline(always)]
    pub(super) unsafe fn messages(
        &self,
        library: &Library,
        arguments: &Arguments,
        result: Word,
    ) -> Messages {
        let has_any = self.sent.or(self.received).is_some() || self.persistence.is_some();
        // SAFETY: after a success, the arguments are valid, and there are as many requests as the call says.
        unsafe {
            if !has_any || !self.has_succeeded(arguments, result) {
                return Messages::default();
            }
            let [sent, received] = [self.sent, self.received].map(|transfer| {
                transfer
                    .map(|transfer| self.message(library, arguments, transfer))
                    .unwrap_or_default()
            });
            let handle =
                |at: usize, index: usize| match self.is_fortran || library.abi == Abi::Mpich {
                    true => *(arguments[at] as *const u32).add(index) as Word,
                    false => *(arguments[at] as *const Word).add(index),
                };
            match self.persistence {
                None => Messages { sent, received },
                Some(Persistence::Makes { request }) => {
                    persistent::remember(handle(request, 0), Messages { sent, received });
                    Messages::default()
                }
                Some(Persistence::Starts { requests, number }) => {
                    let number = number.map_or(1, |at| self.integer(arguments, at));
                    persistent::started((0..number).map(|index| handle(requests, index as usize)))
                }
            }
        }
    }

    /// # Safety
    /// The call must have succeeded with these arguments, of which this one is an integer or Fortran's handle.
    unsafe fn integer(&self, arguments: &Arguments, at: usize) -> c_int {
        match self.is_fortran {
            // SAFETY: Fortran passes the address of each.
            true => unsafe { *(arguments[at] as *const c_int) },
            false => arguments[at] as c_int,
        }
    }

    /// # Safety
    /// The call must have succeeded with these arguments.
    unsafe fn message(
        &self,
        library: &Library,
        arguments: &Arguments,
        [count, datatype, peer]: Transfer,
    ) -> Message {
        // SAFETY: Fortran passes the address of each, and the datatype of a message that has data is valid.
        unsafe {
            let integer = |at: usize| self.integer(arguments, at);
            let count = match self.is_large {
                true if self.is_fortran => *(arguments[count] as *const i64),
                true => arguments[count] as i64,
                false => integer(count).into(),
            };
            let (peer, mut size) = (integer(peer), 0);
            if count > 0
                && (peer >= 0
                    || Family::Rank.translate(peer.into(), library.abi, Abi::Mpich)
                        == i64::from(ANY_SOURCE))
            {
                let handle = match library.type_from_fortran.filter(|_| self.is_fortran) {
                    Some(convert) => convert(integer(datatype)),
                    None if self.is_fortran => integer(datatype) as Word,
                    None => arguments[datatype],
                };
                (library.type_size)(handle, &mut size);
            }
            let is_world = match self.is_fortran || library.abi == Abi::Mpich {
                true => integer(self.comm) as Word == library.fortran_world,
                false => arguments[self.comm] == library.world,
            };
            let parts = self.partitions.map_or(1, integer);
            Message {
                bytes: (count as u64).saturating_mul(size.max(0) as u64 * parts.max(0) as u64),
                peer: u32::try_from(peer).ok().filter(|_| is_world),
            }
        }
    }

    /// Fortran 2008 may leave out the place for the result.
    ///
    /// # Safety
    /// The call must have returned from these arguments.
    pub(super) unsafe fn has_succeeded(&self, arguments: &Arguments, result: Word) -> bool {
        let (is_init, count) = (
            matches!(self.function, Function::Init | Function::Init_thread),
            self.function.parameters().len(),
        );
        let of_fortran = || {
            // SAFETY: that place follows the other arguments, of which Fortran's `MPI_Init` has two less.
            unsafe { (arguments[count - 2 * usize::from(is_init)] as *const c_int).as_ref() }
                .is_none_or(|&result| result == 0)
        };
        if self.is_fortran { of_fortran() } else { result as c_int == 0 }
    }
}
