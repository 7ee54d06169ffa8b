//! What a simulated rank and its engine say to each other, and how.
//!
//! A rank runs until it makes a call, which is a list of words, and goes on when it gets a [`Reply`].
//! One that runs on the engine's thread does so by switching stacks. Any other uses its [`Mailbox`].

pub mod clocks;
mod files;
mod host;
mod mailbox;
pub mod teams;
pub mod watch;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::sync::atomic::AtomicPtr;

pub use files::map_file;
pub use host::{BadAddress, Digest, Ending, Host, Mapping, Place, SharedMemory, Stop, prefetch};
pub use mailbox::Mailbox;
#[cfg(target_arch = "x86_64")]
pub use x86_64::{stopped_call, switch, system_call};

/// The path of the file of mailboxes.
pub const MAILBOXES_VARIABLE: &str = "RADDLE_MAILBOXES";
/// For `--fold-memory`: the least size, the address in the engine, and the path of the memory.
pub const FOLD_VARIABLE: &str = "RADDLE_FOLD";
/// The size of that memory, of which only what is touched exists.
pub const FOLD_BYTES: usize = 1 << 42;
/// Set if the run is checked.
pub const CHECK_VARIABLE: &str = "RADDLE_CHECK";
pub const RANK_VARIABLE: &str = "RADDLE_RANK";
/// The entry of the auxiliary vector that tells a rank where the engine's stack pointer is kept.
pub const AT_ENGINE: u64 = 0x7261_6464;

/// What is asked, and then its arguments. An MPI function's are followed by its return address.
pub type Call = [u64; 15];

/// The first words of the calls that are not MPI's.
pub mod ask {
    /// The libraries are loaded, and no code of theirs has run. Gives the addresses of the
    /// [`Seat`](crate::Seat) and of the library that holds it.
    pub const BORN: u64 = 0;
    /// Gives a process id, an address in that process, and the word that is there.
    pub const ATTACH: u64 = 1;
    /// The rank's own process has stopped running it. Gives the rank's stack pointer.
    pub const PARKED: u64 = 2;
    /// Gives the result of what a reply asked for, and that reply's ticket.
    pub const DONE: u64 = 3;
    pub const CLOCK: u64 = 4;
    /// Gives nanoseconds.
    pub const SLEEP: u64 = 5;
    /// Gives the address and the length of a function's name, and its communicator or 0.
    pub const REFUSED: u64 = 6;
    /// Gives the ticket of a call that was told to wait.
    pub const RESUME: u64 = 7;
    /// These give a kind of object, and a handle or the integer that stands for one.
    pub const TO_INTEGER: u64 = 8;
    pub const FROM_INTEGER: u64 = 9;
    /// Gives the address and the number of the [touches](crate::watch::Touch) since the last call, and
    /// how many faults they took.
    pub const TOUCHED: u64 = 10;
    /// MPI's functions are numbered from here.
    pub const FIRST_FUNCTION: u64 = 16;

    /// What is asked fills the bits below these.
    pub const LARGE_COUNTS: u64 = 1 << 16;
    /// The last call came from another thread.
    pub const OTHER_THREAD: u64 = 1 << 17;
    /// These three are set only in a checked run. The thread is not the one that initialised MPI.
    pub const NOT_MAIN: u64 = 1 << 18;
    /// Another thread is in a call.
    pub const OVERLAPPING: u64 = 1 << 19;
    /// The thread is one of an OpenMP team of several.
    pub const IN_TEAM: u64 = 1 << 20;
    /// The ABI's number is multiplied by this.
    pub const ABI: u64 = 1 << 21;
}

/// What a reply is, by its first word.
pub mod tell {
    /// The call's result. To `BORN` and `ATTACH`, the date on which the run began, in seconds.
    pub const VALUE: u64 = 0;
    /// Call this function with these arguments.
    pub const CALL: u64 = 1;
    pub const ALLOCATE: u64 = 2;
    pub const FREE: u64 = 3;
    /// Leave this process, to go on on the engine's thread.
    pub const PARK: u64 = 4;
    /// Let other threads make calls, and ask again when there is news.
    pub const WAIT: u64 = 5;
    /// Make an array of the addresses that are Open MPI's predefined handles.
    pub const FIND_HANDLES: u64 = 6;
    /// Map this file of the engine's, with so many bytes.
    pub const MAP: u64 = 7;
    pub const UNMAP: u64 = 8;
    /// Make room for so many [spans](crate::watch::Span), to watch until the next call. The result is 0
    /// if that cannot be done.
    pub const WATCH: u64 = 9;
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Reply {
    pub kind: u64,
    pub words: [u64; 9],
    /// Tells the calls of a rank's threads apart.
    pub ticket: u64,
    /// The rank's simulated time.
    pub seconds: f64,
}

/// How a rank that shares the engine's memory reaches it. The engine fills it in.
#[repr(C)]
pub struct Seat {
    /// What to switch with. Null unless the rank is on the engine's thread.
    pub engine: AtomicPtr<usize>,
    /// What to switch with in order to park.
    pub parking: AtomicPtr<usize>,
    pub mailbox: AtomicPtr<Mailbox>,
}
