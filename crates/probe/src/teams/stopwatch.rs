//! A thread's own CPU time, without what it costs to read.

use std::sync::OnceLock;

use raddle_counters::Meter;
use rustix::time::{ClockId, clock_gettime};

/// The kernel cannot run another thread and come back within so many nanoseconds. So for shorter laps the wall clock
/// will do, which needs no system call.
const UNBROKEN: u64 = 1500;

/// It bypasses the C library, whose clocks are simulated.
fn nanoseconds(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn wall() -> u64 {
    nanoseconds(ClockId::Monotonic)
}

/// What a reading adds to each lap.
fn reading_cost() -> u64 {
    static COST: OnceLock<u64> = OnceLock::new();
    const READINGS: u64 = 32;
    let trial = |_| {
        let start = wall();
        ((0..READINGS).fold(start, |_, _| wall()) - start) / READINGS
    };
    *COST.get_or_init(|| (0..8).map(trial).min().unwrap_or(0))
}

pub(super) struct Stopwatch {
    pub(super) wall: u64,
    cpu: u64,
    cost: u64,
    meter: Option<Meter>,
}

impl Stopwatch {
    pub(super) fn new(meter: Option<Meter>) -> Self {
        Self { cost: reading_cost(), meter, cpu: nanoseconds(ClockId::ThreadCPUTime), wall: wall() }
    }

    /// The CPU seconds and the bytes of memory traffic since the last lap.
    pub(super) fn lap(&mut self) -> (f64, f64) {
        let now = wall();
        let (mut spent, mut bytes) = (now - self.wall, 0.0);
        if spent < UNBROKEN {
            (self.wall, self.cpu) = (now, self.cpu + spent);
        } else {
            bytes = self.meter.as_mut().map_or(0.0, Meter::lap);
            let cpu = nanoseconds(ClockId::ThreadCPUTime);
            spent = spent.min(cpu.saturating_sub(self.cpu));
            (self.wall, self.cpu) = (wall(), cpu);
        }
        (spent.saturating_sub(self.cost) as f64 * 1e-9, bytes)
    }
}
