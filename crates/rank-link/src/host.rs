//! What the engine needs of whatever runs the ranks.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use crate::{Call, Reply};

/// Sums up so many bytes. It holds nothing that needs dropping, since a fault abandons it.
pub type Digest = unsafe extern "C" fn(data: *const u8, bytes: usize, result: &mut u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Status(i32),
    Signal(i32),
}

#[derive(Debug)]
pub enum Stop {
    Call,
    /// The rank has written something, which is shown when it is next run.
    Output,
    /// The rank is timed, and has computed for long. Others may have something to do meanwhile.
    Busy,
    /// The rank seems to wait for another one by other means than MPI. It is still running.
    Stalled,
    /// All its threads sleep. Only a rank that [has parallel calls](Host::allow_parallel_calls) stops so.
    Idle,
    Ended(Ending),
    /// The rank cannot be run, for this reason.
    Failed(Box<str>),
}

/// An address in a rank's memory.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub rank: u32,
    pub address: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct BadAddress(pub Place);

/// A part of a rank's address space.
#[derive(Clone)]
pub struct Mapping {
    pub range: Range<u64>,
    /// Empty for anonymous memory.
    pub path: Rc<str>,
    /// Of its start, in the file.
    pub offset: u64,
    /// As `mprotect` takes it.
    pub access: i32,
}

/// Memory that all ranks can have, until it is dropped.
pub trait SharedMemory {
    /// None if the rank must be [told](crate::tell::MAP) to map the file.
    fn address_in(&self, rank: u32) -> Option<u64>;

    fn file(&self) -> i32;
}

pub trait Host {
    /// Starts a rank, answers its call, or lets it go on after another kind of stop.
    /// If `is_timed`, it also returns the seconds for which the rank computed.
    fn run(&self, rank: u32, reply: &Reply, is_timed: bool, call: &mut Call) -> (Stop, f64);

    /// A hint that the rank will be run soon.
    fn expect(&self, rank: u32);

    /// The rank may come to spin on memory that others write. Unless that `is_likely`, a long silence is
    /// first taken for computation.
    fn expect_spinning(&self, rank: u32, is_likely: bool);

    /// From now on, some of the rank's calls may be told to wait.
    fn allow_parallel_calls(&self, rank: u32);

    /// Wakes the threads whose calls were told to wait.
    fn announce(&self, rank: u32);

    /// Whether a thread would like to make a call, although the rank is in one or is idle.
    fn is_knocking(&self, rank: u32) -> bool;

    /// Whether a thread runs, or may wake by itself.
    fn has_live_threads(&self, rank: u32) -> bool;

    /// Whether it may [watch](crate::watch) memory: no other thread, signal handler or debugger would
    /// notice.
    fn is_undisturbed(&self, rank: u32) -> bool;

    /// It may be as it was when it was last asked for.
    fn mapping(&self, place: Place) -> Option<Mapping>;

    /// Where its relative paths start.
    fn directory(&self, rank: u32) -> PathBuf;

    fn share(&'static self, bytes: u64) -> io::Result<Box<dyn SharedMemory>>;

    /// A rank that has ended while it was not being run.
    fn casualty(&self) -> Option<(u32, Ending)>;

    fn read(&self, from: Place, to: &mut [u8]) -> Result<(), BadAddress>;

    /// Saves reading the memory, if it is mapped here. None if it is not, or if the address is bad.
    fn digest(&self, _of: Place, _bytes: usize, _: Digest) -> Option<u64> {
        None
    }

    fn write(&self, to: Place, from: &[u8]) -> Result<(), BadAddress>;

    /// Reads each piece, an address and a length, after the last.
    fn gather(&self, rank: u32, pieces: &[[u64; 2]], to: &mut [u8]) -> Result<(), BadAddress>;

    fn scatter(&self, rank: u32, pieces: &[[u64; 2]], from: &[u8]) -> Result<(), BadAddress>;

    fn copy(&self, from: Place, to: Place, bytes: usize) -> Result<(), BadAddress>;
}

/// Asks for memory that will be needed soon. Any address will do.
#[inline(always)]
pub fn prefetch(address: usize, bytes: usize) {
    for _line in (address..address.wrapping_add(bytes)).step_by(64) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it is only a hint.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(_line as *const i8);
        }
    }
}
