//! Loops whose chunks go to whoever is free, and locks.
//!
//! Each chunk is a task whose first strand takes no time and follows the first strand of the chunk before. So
//! chunks begin in order, each as soon as a core is idle, and a member leaves a loop once its last chunk has begun.

use super::{Builder, Stage};
use crate::{Edge, Kind};

impl Builder {
    /// It comes before all events, so a chunk's number is also that of its task and of its first strand.
    pub(crate) fn add_chunks(&mut self, count: usize) {
        debug_assert!(self.progress.is_empty());
        self.chunks = count as u32;
        for task in 0..self.chunks {
            self.add_task(Kind::Explicit, None, None);
            let before = task.checked_sub(1).map(|strand| (Edge::Dependence, strand));
            self.progress[task as usize].strand = Some(self.graph.add_strand(task, 0.0, before));
        }
    }

    fn end_chunk(&mut self, thread: usize, time: u64) {
        self.threads[thread].advance_to(time, 0);
        if self.threads[thread].top().is_some_and(|frame| frame.task < self.chunks) {
            self.end_frame(thread, Stage::Finished);
        }
    }

    pub(crate) fn begin_chunk(&mut self, thread: usize, time: u64, task: u32) {
        self.end_chunk(thread, time);
        self.begin_task(thread, task);
    }

    pub(crate) fn end_loop(&mut self, thread: usize, time: u64, last_chunk: Option<u32>) {
        self.end_chunk(thread, time);
        if self.threads[thread].depth > 0 {
            self.cut(thread);
            self.frame(thread).edges.extend(last_chunk.map(|strand| (Edge::Wait, strand)));
        }
    }

    pub(crate) fn hold(&mut self, thread: usize, time: u64, locks: &[(usize, u64)]) {
        self.threads[thread].advance_to(time, 0);
        if locks.is_empty() || self.threads[thread].depth == 0 {
            return;
        }
        let frame = self.frame(thread);
        let mut held = frame.ticks.min(locks.iter().map(|lock| lock.1).sum());
        frame.ticks -= held;
        self.cut(thread);
        for &(lock, ticks) in locks {
            self.frame(thread).ticks = ticks.min(held);
            held = held.saturating_sub(ticks);
            let strand = self.cut(thread);
            self.graph.holds.push((strand, lock));
        }
    }
}
