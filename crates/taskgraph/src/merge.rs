//! Taking the events of all threads in an order that keeps cause before effect.
//!
//! That is the order of their times, except where the clocks of two CPUs differ by more than an event
//! takes to travel. So a thread whose next event needs one that has not come yet is passed over. If all
//! are, as after a crash or a cancellation, the earliest goes on regardless.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use raddle_trace::Process;

use crate::Graph;
use crate::builder::Builder;

#[derive(Clone, Copy)]
pub struct Clock {
    pub seconds_per_tick: f64,
    /// What reading it adds to every stretch of time.
    pub ticks_per_reading: u64,
}

/// The graph has over a thousand million strands.
pub struct TooLarge;

impl Graph {
    pub fn of(
        process: &Process,
        clock: Clock,
        most_slices: Option<usize>,
    ) -> Result<Self, TooLarge> {
        let mut builder = Builder::new(process.threads.len(), clock, most_slices);
        let mut streams: Vec<_> =
            process.threads.iter().map(|thread| thread.events().peekable()).collect();
        let mut queue: BinaryHeap<_> =
            (0..streams.len()).map(|thread| Reverse((0, thread))).collect();
        let mut passed_over = Vec::new();
        while let Some((thread, mut is_forced)) = match queue.pop() {
            Some(Reverse((_, thread))) => Some((thread, false)),
            None => (!passed_over.is_empty())
                .then(|| passed_over.remove(0))
                .map(|Reverse((_, thread))| (thread, true)),
        } {
            let (horizon, mut has_moved) = (queue.peek().map_or(u64::MAX, |next| next.0.0), false);
            let held_up = loop {
                let Some(event) = streams[thread].peek() else { break None };
                // One with no time stays with the event before it.
                let time = event.time().unwrap_or(0);
                if time > horizon || time > 0 && has_moved && !passed_over.is_empty() {
                    queue.push(Reverse((time, thread)));
                    break None;
                } else if !std::mem::take(&mut is_forced) && !builder.is_ready_for(thread, event) {
                    break Some(Reverse((time, thread)));
                } else if builder.is_too_large() {
                    return Err(TooLarge);
                }
                builder.apply(thread, event);
                streams[thread].next();
                has_moved = true;
            };
            if has_moved {
                queue.extend(passed_over.drain(..));
            }
            passed_over.extend(held_up);
        }
        let mut graph = builder.finish();
        graph.is_complete &= process.threads.iter().all(|thread| thread.is_whole());
        Ok(graph)
    }
}
