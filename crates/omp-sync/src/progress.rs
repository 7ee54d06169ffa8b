//! How far the chunks of a doacross loop have got, in memory that follows the team's size.
//!
//! The iterations of the whole nest are numbered in order. Chunk `k` reports in slot `k % n` the
//! number below which its iterations are done. It starts only when chunk `k - n` has reported its
//! end, so a slot has one writer at a time and only grows. Hence an iteration of chunk `k` is done
//! exactly when that slot is past it. Every wait is for a lower chunk, and chunks are handed out in
//! order, so the lowest unfinished chunk can always run.
//!
//! A report is a plain release store, since there is one per iteration. Waiters therefore nap
//! instead of sleeping.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::Padded;
use crate::os::{AtomicU64, Spinner};

pub struct Progress(Box<[Padded<AtomicU64>]>);

impl Progress {
    pub(crate) fn new(slots: usize) -> Self {
        Self((0..slots).map(|_| Padded::default()).collect())
    }

    /// The chunk whose end `chunk` must await before its first report.
    pub fn predecessor(&self, chunk: u64) -> Option<u64> {
        chunk.checked_sub(self.0.len() as u64)
    }

    /// Says that the iterations of `chunk` below `end` are done.
    #[inline]
    pub fn report(&self, chunk: u64, end: u64) {
        self.slot(chunk).store(end, Release);
    }

    /// Says that `chunk`, which goes up to `end`, is over. If its last iteration has reported, the
    /// slot may have a new writer already, and must be left alone.
    #[inline]
    pub fn finish(&self, chunk: u64, end: u64) {
        if self.slot(chunk).load(Relaxed) < end {
            self.report(chunk, end);
        }
    }

    /// Waits until the iterations of `chunk` below `end` are done. Returns how far they are.
    #[inline]
    pub fn wait_for(&self, chunk: u64, end: u64) -> u64 {
        let (slot, mut spinner) = (self.slot(chunk), Spinner::new());
        loop {
            match slot.load(Acquire) {
                reached if reached >= end => return reached,
                _ => spinner.spin_or_nap(),
            }
        }
    }

    fn slot(&self, chunk: u64) -> &AtomicU64 {
        &self.0[(chunk % self.0.len() as u64) as usize]
    }
}

#[test]
fn a_slot_changes_hands_without_losing_a_dependence() {
    // Four chunks of one iteration, each of which reads the result from three before it.
    crate::os::explore(
        2,
        4,
        || (Progress::new(2), <[crate::os::Data; 4]>::default()),
        |(progress, data), thread| {
            for chunk in [[0, 1], [2, 3]][thread] {
                if let Some(earlier) = progress.predecessor(chunk) {
                    progress.wait_for(earlier, earlier + 1);
                }
                if let Some(source) = chunk.checked_sub(3) {
                    progress.wait_for(source, source + 1);
                    assert_eq!(data[source as usize].get(), 1);
                }
                data[chunk as usize].increment();
                progress.report(chunk, chunk + 1);
                progress.finish(chunk, chunk + 1);
            }
        },
        |(progress, _), _| assert_eq!([progress.wait_for(2, 0), progress.wait_for(3, 0)], [3, 4]),
    );
}
