//! Timing a rank that has OpenMP teams. From its first team on, the rank works out its own simulated time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Set if teams are to be timed. It holds the counters that tell a thread's memory traffic, if any.
pub const VARIABLE: &str = "RADDLE_TEAMS";

/// A number in memory that threads or processes share. Zeros are 0.0.
#[derive(Default)]
#[repr(transparent)]
pub struct Figure(AtomicU64);

impl Figure {
    pub const fn zero() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }

    pub fn add(&self, more: f64) {
        self.0.update(Relaxed, Relaxed, |bits| (f64::from_bits(bits) + more).to_bits());
    }

    /// The bits of numbers that are not negative are ordered as the numbers are.
    pub fn raise_to(&self, least: f64) {
        self.0.fetch_max(least.max(0.0).to_bits(), Relaxed);
    }
}

/// What a rank's cores are like, which the engine writes before the rank starts.
#[repr(C)]
pub struct Terms {
    pub cores: Figure,
    /// Simulated seconds for each second of CPU time.
    pub factor: Figure,
    /// These two are for a team that has all the cores, and at least two.
    pub fork_seconds: Figure,
    pub barrier_seconds: Figure,
    /// The rank's share of the memory's bandwidth. Zero is no limit.
    pub bytes_per_second: Figure,
}

/// Where the simulated seconds of a rank's teams went, which the engine reads when the rank has ended.
#[repr(C)]
pub struct Totals {
    pub regions: Figure,
    /// In regions, apart from MPI calls. The next three are parts of it.
    pub seconds: Figure,
    /// The mean over the cores.
    pub working: Figure,
    pub synchronizing: Figure,
    pub awaiting_memory: Figure,
    /// The stretches between barriers that had too many tasks to schedule.
    pub unscheduled: Figure,
}

#[repr(C)]
pub struct Ledger {
    pub terms: Terms,
    pub totals: Totals,
}

/// The probe's functions, which the MPI library calls on the thread that they are about. Times are simulated
/// seconds, and NaN is none.
#[repr(C)]
pub struct Keeper {
    /// The thread stops computing. Returns the time that it has come to.
    pub pause: extern "C" fn() -> f64,
    /// It goes on, at this time or later.
    pub resume: extern "C" fn(f64),
    /// It sleeps for so many seconds. Returns false if it is in no team.
    pub sleep: extern "C" fn(f64) -> bool,
    /// What a clock shows it, if it is in a team.
    pub read_clock: extern "C" fn() -> f64,
}

/// The MPI library's `raddle_join`. It makes the process a rank if it is the one that the engine started. With a
/// keeper, it hands the rank's time over, and gives the time now.
pub type Join =
    extern "C" fn(Option<&'static Keeper>, seconds: &mut f64) -> Option<&'static Ledger>;
