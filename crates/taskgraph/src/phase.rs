//! What a team does between two barriers, and how long that takes on any number of cores.

use raddle_trace::Event;

use crate::builder::Builder;
use crate::merge::{Clock, Merged, merge};
use crate::schedule::Scheduler;

/// Times are the nanoseconds for which the thread has been busy in the phase.
pub enum Step {
    Task(Event),
    /// It begins iterations that any member could have taken. Loops count up through a region.
    Chunk {
        time: u64,
        loop_number: u32,
        first: u64,
    },
    LoopEnd {
        time: u64,
        loop_number: u32,
    },
    /// It has spent the last part of its time in these locks, so many nanoseconds in each.
    Holds {
        time: u64,
        locks: Box<[(usize, u64)]>,
    },
}

/// One member's part.
#[derive(Default)]
pub struct Log {
    /// Each with the real time at which it happened.
    pub steps: Vec<(u64, Step)>,
    pub busy_nanoseconds: u64,
}

/// A step, with the number that the graph has for what it refers to.
enum Placed<'a> {
    Task(u64, &'a Event),
    Chunk { order: u64, time: u64, task: u32 },
    LoopEnd { order: u64, time: u64, last_chunk: Option<u32> },
    Holds { order: u64, time: u64, locks: &'a [(usize, u64)] },
}

impl Merged for Placed<'_> {
    fn order(&self) -> u64 {
        let (Self::Task(order, _)
        | Self::Chunk { order, .. }
        | Self::LoopEnd { order, .. }
        | Self::Holds { order, .. }) = *self;
        order
    }

    fn is_ready(&self, builder: &Builder, thread: usize) -> bool {
        !matches!(self, Self::Task(_, event) if !builder.is_ready_for(thread, event))
    }

    fn apply(&self, builder: &mut Builder, thread: usize) {
        match *self {
            Self::Task(_, event) => builder.apply(thread, event),
            Self::Chunk { time, task, .. } => builder.begin_chunk(thread, time, task),
            Self::LoopEnd { time, last_chunk, .. } => builder.end_loop(thread, time, last_chunk),
            Self::Holds { time, locks, .. } => builder.hold(thread, time, locks),
        }
    }
}

/// The seconds until all members have come to the barrier, and all their tasks have ended.
pub fn seconds_of_phase(logs: &[Log], cores: u32) -> f64 {
    let clock = Clock { seconds_per_tick: 1e-9, ticks_per_reading: 0 };
    let mut builder = Builder::new(logs.len(), clock, None);
    let chunk_of = |(_, step): &(u64, Step)| match *step {
        Step::Chunk { loop_number, first, .. } => Some((loop_number, first)),
        _ => None,
    };
    let mut chunks: Vec<_> = logs.iter().flat_map(|log| &log.steps).filter_map(chunk_of).collect();
    chunks.sort_unstable();
    builder.add_chunks(chunks.len());
    let chunks_up_to = |key| chunks.partition_point(|&chunk| chunk <= key) as u32;
    let begin = Event::ImplicitBegin { time: 0, region: None, size: 1, is_initial: true };
    let streams = logs.iter().map(|log| {
        let steps = log.steps.iter().map(|&(order, ref step)| match *step {
            Step::Task(ref event) => Placed::Task(order, event),
            Step::Chunk { time, loop_number, first } => {
                Placed::Chunk { order, time, task: chunks_up_to((loop_number, first)) - 1 }
            }
            Step::LoopEnd { time, loop_number } => {
                let last_chunk = chunks_up_to((loop_number, u64::MAX)).checked_sub(1);
                Placed::LoopEnd { order, time, last_chunk }
            }
            Step::Holds { time, ref locks } => Placed::Holds { order, time, locks },
        });
        let end = Placed::Holds { order: 0, time: log.busy_nanoseconds, locks: &[] };
        [Placed::Task(0, &begin)].into_iter().chain(steps).chain([end])
    });
    // A phase that fits in memory is never too large.
    let _ = merge(&mut builder, streams);
    Scheduler::new(&builder.finish()).seconds_on(cores)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    fn milliseconds(logs: &[Log], cores: u32) -> f64 {
        (seconds_of_phase(logs, cores) * 1e6).round() / 1e3
    }

    /// A member that works for `before`, and then takes chunks of these lengths.
    fn member(before: u64, chunks: &[u64]) -> Log {
        let (mut time, mut steps) = (before * MILLISECOND, Vec::new());
        for (first, length) in (0..).zip(chunks) {
            steps.push((time, Step::Chunk { time, loop_number: 1, first }));
            time += length * MILLISECOND;
        }
        steps.push((time, Step::LoopEnd { time, loop_number: 1 }));
        Log { steps, busy_nanoseconds: time }
    }

    #[test]
    fn chunks_go_in_order_to_whoever_is_free() {
        assert_eq!(milliseconds(&[member(0, &[1, 1, 1, 1, 4]), member(0, &[])], 2), 6.0);
        assert_eq!(milliseconds(&[member(0, &[4, 1, 1, 1, 1]), member(0, &[])], 2), 4.0);
        assert_eq!(milliseconds(&[member(5, &[1; 6]), member(5, &[])], 2), 8.0);
        assert_eq!(milliseconds(&[member(6, &[1; 6]), member(0, &[])], 2), 6.0);
    }

    #[test]
    fn only_the_holders_of_one_lock_take_turns() {
        let holder = |lock| {
            let (time, locks) = (5 * MILLISECOND, [(lock, 2 * MILLISECOND)].into());
            Log { steps: vec![(time, Step::Holds { time, locks })], busy_nanoseconds: time }
        };
        assert_eq!(milliseconds(&[1, 1, 1].map(holder), 3), 9.0);
        assert_eq!(milliseconds(&[1, 2, 3].map(holder), 3), 5.0);
    }
}
