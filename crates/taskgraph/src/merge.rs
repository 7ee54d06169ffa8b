//! Taking the events of all threads in an order that keeps cause before effect.
//!
//! That is the order of their times, except where the clocks of two CPUs differ by more than an event
//! takes to travel. So a thread whose next event needs one that has not come yet is passed over. If all
//! are, as after a crash or a cancellation, the earliest goes on regardless.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use raddle_trace::{Event, Process};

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
        merge(&mut builder, process.threads.iter().map(|thread| thread.events()))?;
        let mut graph = builder.finish();
        graph.is_complete &= process.threads.iter().all(|thread| thread.is_whole());
        Ok(graph)
    }
}

pub(crate) trait Merged {
    /// Its real time, or 0 to stay with the one before it.
    fn order(&self) -> u64;

    fn is_ready(&self, builder: &Builder, thread: usize) -> bool;

    fn apply(&self, builder: &mut Builder, thread: usize);
}

impl Merged for Event {
    #[inline]
    fn order(&self) -> u64 {
        self.time().unwrap_or(0)
    }

    #[inline]
    fn is_ready(&self, builder: &Builder, thread: usize) -> bool {
        builder.is_ready_for(thread, self)
    }

    #[inline]
    fn apply(&self, builder: &mut Builder, thread: usize) {
        builder.apply(thread, self);
    }
}

pub(crate) fn merge(
    builder: &mut Builder,
    threads: impl Iterator<Item: Iterator<Item: Merged>>,
) -> Result<(), TooLarge> {
    let mut streams: Vec<_> = threads.map(Iterator::peekable).collect();
    let mut queue: BinaryHeap<_> = (0..streams.len()).map(|thread| Reverse((0, thread))).collect();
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
            let time = event.order();
            if time > horizon || time > 0 && has_moved && !passed_over.is_empty() {
                queue.push(Reverse((time, thread)));
                break None;
            } else if !std::mem::take(&mut is_forced) && !event.is_ready(builder, thread) {
                break Some(Reverse((time, thread)));
            } else if builder.is_too_large() {
                return Err(TooLarge);
            }
            event.apply(builder, thread);
            streams[thread].next();
            has_moved = true;
        };
        if has_moved {
            queue.extend(passed_over.drain(..));
        }
        passed_over.extend(held_up);
    }
    Ok(())
}
