//! Timing ranks on the engine's thread.
//!
//! The wall clock is quick to read, but counts time in which other programs had the CPU. So it is
//! compared with the thread's CPU time now and then, and after every long interval.

use std::cell::Cell;
use std::time::{Duration, Instant};

use raddle_rank_link::clocks::nanoseconds;

/// About the shortest time for which the scheduler takes the CPU away.
const LONG: Duration = Duration::from_micros(50);

pub(super) struct Stopwatch {
    compared: Cell<(Instant, Duration)>,
}

impl Stopwatch {
    pub(super) fn new() -> Self {
        Self { compared: Cell::new((Instant::now(), cpu_time())) }
    }

    #[inline]
    pub(super) fn start(&self) -> Instant {
        let now = Instant::now();
        if now - self.compared.get().0 < LONG {
            return now;
        }
        self.compare();
        self.compared.get().0
    }

    #[inline]
    pub(super) fn seconds_since(&self, start: Instant) -> f64 {
        let wall = start.elapsed();
        if wall < LONG { wall } else { wall.saturating_sub(self.compare()) }.as_secs_f64()
    }

    /// Returns the time that was lost since the last comparison.
    #[cold]
    fn compare(&self) -> Duration {
        let (cpu, now) = (cpu_time(), Instant::now());
        let (then, cpu_then) = self.compared.replace((now, cpu));
        (now - then).saturating_sub(cpu - cpu_then)
    }
}

fn cpu_time() -> Duration {
    Duration::from_nanos(nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID))
}
