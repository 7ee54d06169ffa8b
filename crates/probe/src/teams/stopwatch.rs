//! A thread's own CPU time, without what it costs to read.

use std::sync::OnceLock;

use raddle_counters::Meter;
use raddle_rank_link::clocks::{UNBROKEN, nanoseconds, wall};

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
        Self {
            cost: reading_cost(),
            meter,
            cpu: nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID),
            wall: wall(),
        }
    }

    /// The CPU seconds and the bytes of memory traffic since the last lap.
    pub(super) fn lap(&mut self) -> (f64, f64) {
        let now = wall();
        let (mut spent, mut bytes) = (now - self.wall, 0.0);
        if spent < UNBROKEN {
            (self.wall, self.cpu) = (now, self.cpu + spent);
        } else {
            bytes = self.meter.as_mut().map_or(0.0, Meter::lap);
            let cpu = nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID);
            spent = spent.min(cpu.saturating_sub(self.cpu));
            (self.wall, self.cpu) = (wall(), cpu);
        }
        (spent.saturating_sub(self.cost) as f64 * 1e-9, bytes)
    }
}
