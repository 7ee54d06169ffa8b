//! Core-to-core latency: two threads take turns to count up one word.
//!
//! One thread makes the even counts odd and the other the odd counts even, so each store is the only
//! one that can come next. No other data passes between them, so no ordering is needed.

use std::sync::atomic::{AtomicU64, Ordering};

use raddle_topology::CpuSet;

use crate::Error;
use crate::crew::{Crew, Work};

/// Alone in a pair of lines, which some CPUs fetch together.
#[repr(align(128))]
struct Line(AtomicU64);

struct Player<'a> {
    line: &'a Line,
    /// The count at which it is next its turn.
    turn: u64,
}

impl Work for Player<'_> {
    fn run(&mut self, passes: u64) {
        for _ in 0..passes {
            #[allow(clippy::missing_spin_loop, reason = "a pause can outlast the hand-over")]
            while self.line.0.load(Ordering::Relaxed) != self.turn {}
            self.line.0.store(self.turn + 1, Ordering::Relaxed);
            self.turn += 2;
        }
    }

    fn is_right(&mut self) -> bool {
        self.line.0.load(Ordering::Relaxed) == self.turn & !1
    }
}

/// The seconds for one way. The CPUs must differ.
pub(crate) fn time(cpus: [u32; 2], seconds: f64) -> Result<f64, Error> {
    let line = Line(AtomicU64::new(0));
    let player = |number| Ok(Player { line: &line, turn: number as u64 });
    let samples = Crew::with(&cpus.map(CpuSet::single), None, player, |crew| crew.sample(seconds))?;
    Ok(samples.seconds_of_a_pass() / 2.0)
}
