//! One call: its time, its bytes and its peer.

use std::ffi::c_int;
use std::mem::transmute;
use std::sync::LazyLock;
use std::time::Instant;

use raddle_binaries::LoadedObject;
use raddle_mpi_table::constants::{ANY_SOURCE, Family};
use raddle_mpi_table::{Abi, Function, handles};
use raddle_trace::tally::{Kind, State};
use raddle_trace::ticks;

use super::{LIBRARY, WRAPPED, definition};
use crate::profile::record;

/// What any network of a cluster should need at most for a message: 20 µs, and 1 GB/s.
const LATENCY_NANOSECONDS: u64 = 20_000;
const NANOSECONDS_A_BYTE: u64 = 1;

type Word = usize;
/// The most that a function has is 13, to which Fortran adds its result and the lengths of strings.
type Arguments = [Word; 16];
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
    /// Whether it leaves its transfer to a later wait, and whether it is such a wait.
    posts: bool,
    waits: bool,
}

/// What a thread has posted since it last waited.
#[derive(Default)]
pub(crate) struct Requests {
    bytes: u64,
    source: Option<u32>,
    are_awaited: bool,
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
}

impl Wrapped {
    pub(super) fn new(target: usize, function: Function, is_fortran: bool, is_large: bool) -> Self {
        let at = |name: &str| {
            function.parameters().iter().position(|parameter| parameter.name() == name)
        };
        let transfer =
            |[count, datatype, peer]: [&str; 3]| Some([at(count)?, at(datatype)?, at(peer)?]);
        let (plain, second) =
            (transfer(["count", "datatype", "peer"]), transfer(["count", "datatype", "source"]));
        let is_sending = at("sent").is_some() || second.is_some();
        let sent = transfer(["sent_count", "sent_type", "peer"]).or(plain).filter(|_| is_sending);
        let received = second.or(plain.filter(|_| !is_sending));
        let (posts, waits) =
            (plain.is_some() && at("request").is_some(), function.name().starts_with("MPI_Wait"));
        Self {
            target,
            function,
            is_fortran,
            is_large,
            sent,
            received,
            comm: at("comm").unwrap_or(0),
            posts,
            waits,
        }
    }

    /// The bytes, and the peer if it is named in `MPI_COMM_WORLD`.
    ///
    /// # Safety
    /// The call must have succeeded with these arguments.
    unsafe fn message(
        &self,
        library: &Library,
        arguments: &Arguments,
        [count, datatype, peer]: Transfer,
    ) -> (u64, Option<u32>) {
        // SAFETY: Fortran passes the address of each, and the datatype of a message that has data is valid.
        unsafe {
            let integer = |at: usize| {
                if self.is_fortran {
                    *(arguments[at] as *const c_int)
                } else {
                    arguments[at] as c_int
                }
            };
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
            (
                (count as u64).saturating_mul(size.max(0) as u64),
                u32::try_from(peer).ok().filter(|_| is_world),
            )
        }
    }

    /// Fortran 2008 may leave out the place for the result.
    ///
    /// # Safety
    /// The call must have returned from these arguments.
    unsafe fn has_succeeded(&self, arguments: &Arguments, result: Word) -> bool {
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

/// In 1,024ths, to keep to whole numbers. It is first needed after a call that is slow anyway.
static NANOSECONDS_A_TICK: LazyLock<u64> = LazyLock::new(|| {
    let trial = |_| {
        let (start, first) = (Instant::now(), ticks());
        while start.elapsed().as_micros() < 20 {}
        1024 * start.elapsed().as_nanos() as u64 / ticks().saturating_sub(first).max(1)
    };
    let mut trials = [0; 5].map(trial);
    trials.sort_unstable();
    trials[2]
});

#[rustfmt::skip]
type Target = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> Word;

/// It passes on more words than any function has. The rest are of its caller's frame, and nobody looks at them.
///
/// # Safety
/// Only a stub may come here, from a call of the function that it stands for.
#[rustfmt::skip]
#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub(super) unsafe extern "C" fn timed(
    a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word,
    i: Word, j: Word, k: Word, l: Word, m: Word, n: Word, o: Word, p: Word,
    number: f64, caller: f64,
) -> Word {
    let wrapped = WRAPPED[number.to_bits() as usize].get().expect("its stub was given out");
    let arguments = [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p];
    // SAFETY: this is the program's own call, and in both ABIs the caller cleans up.
    unsafe {
        let target = transmute::<usize, Target>(wrapped.target);
        let call = || target(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
        time(wrapped, caller.to_bits() as usize - 1, &arguments, call)
    }
}

/// # Safety
/// `call` must call the wrapped function with `arguments`.
#[inline(always)]
unsafe fn time(
    wrapped: &Wrapped,
    code: usize,
    arguments: &Arguments,
    call: impl FnOnce() -> Word,
) -> Word {
    let is_setup =
        matches!(wrapped.function, Function::Init | Function::Init_thread | Function::Finalize);
    let entered = record(|thread| {
        // A call from within another, as from a callback, is part of that one.
        let (state, outer) = (
            Some(thread.tally.parts().0.state()).filter(|&state| state != State::InMpi)?,
            thread.tally.parts().0.record,
        );
        let site = thread.number(
            if is_setup { Kind::Setup } else { Kind::Call },
            wrapped.function as u32,
            thread.is_aside().into(),
            code,
        );
        let start = ticks();
        thread.switch(start, State::InMpi);
        let head = thread.tally.parts_mut().0;
        (head.record, head.site) = (if is_setup { 0 } else { outer }, site);
        thread.at(site).count += 1;
        Some((site, start, state, outer))
    });
    let (result, end) = (call(), ticks());
    let (Some((site, start, state, outer)), Some(library)) = (entered.flatten(), LIBRARY.get())
    else {
        return result;
    };
    let (mut messages, mut rank) = ([None; 2], -1);
    // SAFETY: the arguments are those of the call, and MPI can be asked once it has started.
    unsafe {
        if (is_setup || wrapped.sent.or(wrapped.received).is_some())
            && wrapped.has_succeeded(arguments, result)
        {
            messages = [wrapped.sent, wrapped.received]
                .map(|transfer| Some(wrapped.message(library, arguments, transfer?)));
            if is_setup && wrapped.function != Function::Finalize {
                (library.comm_rank)(library.world, &mut rank);
            }
        }
    }
    record(|thread| {
        thread.switch(end, state);
        let head = thread.tally.parts_mut().0;
        (head.record, head.site, head.rank) = (outer, 0, head.rank.max((rank + 1) as u32));
        let ([sent, received], requests) =
            (messages.map(Option::unwrap_or_default), &mut thread.requests);
        let (mut bytes, mut peer) = (sent.0.saturating_add(received.0), received.1.or(sent.1));
        if wrapped.posts {
            let earlier = Some(std::mem::take(requests))
                .filter(|earlier| !earlier.are_awaited)
                .unwrap_or_default();
            *requests = Requests {
                bytes: earlier.bytes.saturating_add(bytes),
                source: received.1.or(earlier.source),
                are_awaited: false,
            };
        } else if wrapped.waits {
            (bytes, peer, requests.are_awaited) = (requests.bytes, requests.source, true);
        }
        let (record, taken) = (thread.at(site), end.saturating_sub(start));
        record.amount += sent.0;
        // A tick is never as long as four nanoseconds.
        if taken > LATENCY_NANOSECONDS / 4 {
            let allowed =
                bytes.saturating_mul(NANOSECONDS_A_BYTE).saturating_add(LATENCY_NANOSECONDS);
            record.lost +=
                (taken.saturating_mul(*NANOSECONDS_A_TICK) / 1024).saturating_sub(allowed);
        }
        if taken > record.longest {
            (record.longest, record.peer) = (taken, peer.map_or(0, |peer| u64::from(peer) + 1));
        }
    });
    result
}
