//! A 31-bit value that threads can wait on: the base of mailboxes, barriers and turns.
//!
//! The word's lowest bit says that somebody sleeps on it. A waiter sets the bit only on a value
//! that it has found wanting, and the kernel lets it sleep only while the word is still that value
//! with the bit. Every change is a read-modify-write of the same word, so it either comes first,
//! and the waiter does not sleep, or sees the bit. A change that ends a wait then clears the bit
//! before it wakes *all* sleepers, so one that still has to wait is awake to set the bit again.
//!
//! Changes release and a successful wait acquires.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::os::{Futex, Spinner};

const SLEEPER: u32 = 1;

/// Values wrap around after this.
pub(crate) const MAX_VALUE: u32 = u32::MAX >> 1;

#[derive(Default)]
pub(crate) struct Signal(Futex);

/// What [`Signal::add`] found.
#[derive(Clone, Copy)]
pub(crate) struct Before(u32);

impl Before {
    pub(crate) fn value(self) -> u32 {
        self.0 >> 1
    }
}

impl Signal {
    #[cfg(test)]
    pub(crate) fn peek(&self) -> u32 {
        self.0.load(Relaxed) >> 1
    }

    #[inline]
    pub(crate) fn set(&self, value: u32) {
        if self.0.swap(value << 1, Release) & SLEEPER != 0 {
            self.0.wake(i32::MAX);
        }
    }

    /// Adds to the value. If that ends a wait, the caller must go on to [`Self::announce`] it.
    #[inline]
    pub(crate) fn add(&self, amount: u32) -> Before {
        Before(self.0.fetch_add(amount << 1, AcqRel))
    }

    #[inline]
    pub(crate) fn announce(&self, before: Before) {
        if before.0 & SLEEPER != 0 {
            self.0.fetch_and(!SLEEPER, Relaxed);
            self.0.wake(i32::MAX);
        }
    }

    /// Returns the first value seen that is `ready`.
    ///
    /// A thread that will be the next to write the line should say so with `writes_next`. It then
    /// polls for ownership, and a hand-over costs one transfer of the line instead of two (a
    /// shared copy, then its upgrade). Several such pollers would only fight each other.
    #[inline]
    pub(crate) fn wait(&self, writes_next: bool, ready: impl Fn(u32) -> bool) -> u32 {
        let mut spinner = Spinner::new();
        loop {
            let word = if writes_next { self.0.load_for_writing() } else { self.0.load(Acquire) };
            if ready(word >> 1) {
                return word >> 1;
            } else if !spinner.spin(1) {
                return self.sleep_until(&ready);
            }
        }
    }

    #[cold]
    fn sleep_until(&self, ready: &dyn Fn(u32) -> bool) -> u32 {
        loop {
            let word = self.0.load(Acquire);
            if ready(word >> 1) {
                return word >> 1;
            } else if self.0.compare_exchange(word, word | SLEEPER, Relaxed, Relaxed).is_ok() {
                self.0.sleep(word | SLEEPER, None);
            }
        }
    }
}

#[test]
fn sleepers_for_different_values_all_wake() {
    crate::os::explore(
        3,
        3,
        <(Signal, crate::os::Data)>::default,
        |(signal, data), thread| {
            signal.wait(false, |value| value == thread as u32);
            assert_eq!(data.increment(), thread as u32);
            signal.announce(signal.add(1));
        },
        |(signal, _), _| assert_eq!(signal.peek(), 3),
    );
}
