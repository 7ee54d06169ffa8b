//! A count of a task's unfinished offspring, which outlive it or not.
//!
//! The count is the sum of two parts: a plain number that the thread running the task keeps, and this
//! word, from which other threads subtract. So offspring that stay on the thread cost no atomic
//! operation. While the task runs, the word has a bias that keeps it from zero. When the task ends,
//! its thread trades the bias for its own part. Exactly one operation then leaves zero, and whoever
//! did that disposes of the task.
//!
//! Subtractions release, and reading the count or reaching zero acquires.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::os::AtomicU64;

const BIAS: u64 = 1 << 63;

pub struct Tally(AtomicU64);

impl Default for Tally {
    #[inline]
    fn default() -> Self {
        Self(AtomicU64::new(BIAS))
    }
}

impl Tally {
    /// Moves the others' part into the running task's `own`, and returns the count.
    #[inline]
    pub fn collect(&self, own: u64) -> u64 {
        match self.0.load(Acquire) {
            BIAS => own,
            _ => own.wrapping_add(self.0.swap(BIAS, Acquire).wrapping_sub(BIAS)),
        }
    }

    /// The count, for the running task, without a write.
    #[inline]
    pub fn peek(&self, own: u64) -> u64 {
        own.wrapping_add(self.0.load(Acquire).wrapping_sub(BIAS))
    }

    /// For a thread that keeps the task from ending until later.
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    /// Says whether the task has ended and this was the last of the count.
    #[inline]
    pub fn subtract(&self, amount: u64) -> bool {
        self.0.fetch_sub(amount, AcqRel) == amount
    }

    /// Ends the task, and says whether the count is zero.
    #[inline]
    pub fn close(&self, own: u64) -> bool {
        self.subtract(BIAS.wrapping_sub(own))
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.load(Acquire) < BIAS / 2
    }

    /// Whether the task has ended and `amount` is all that is left.
    #[inline]
    pub fn is_down_to(&self, amount: u64) -> bool {
        self.0.load(Acquire) == amount
    }
}

#[test]
fn exactly_one_thread_is_last_and_sees_all() {
    crate::os::explore(
        3,
        3,
        <(Tally, [crate::os::Data; 3])>::default,
        |(tally, data), thread| {
            data[thread].increment();
            let is_last =
                if thread == 0 { tally.close(tally.collect(2)) } else { tally.subtract(1) };
            assert!(!is_last || data.iter().all(|data| data.get() == 1));
            is_last
        },
        |_, is_last| assert_eq!(is_last.iter().filter(|&&is_last| is_last).count(), 1),
    );
}
