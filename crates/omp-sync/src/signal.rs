//! A 30-bit value that threads can wait on: the base of mailboxes, barriers and turns.
//!
//! The word's lowest bit says that somebody sleeps on it. A waiter sets the bit only on a value
//! that it has found wanting, and the kernel lets it sleep only while the word is still that value
//! with the bit. Every change is a read-modify-write of the same word, so it either comes first,
//! and the waiter does not sleep, or sees the bit. A change that ends a wait then clears the bit
//! before it wakes *all* sleepers, so one that still has to wait is awake to set the bit again.
//!
//! Changes release and a successful wait acquires.
//!
//! A waiter may have a [`Diversion`], which it checks after each load of the word. Whoever makes the
//! diversion due then flips the word's second bit. So a waiter either sleeps on a word that the flip
//! changes, and is woken, or has acquired the flip and finds the diversion due.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use crate::os::{Futex, Spinner};

const SLEEPER: u32 = 1;
const NUDGE: u32 = 2;
const SHIFT: u32 = 2;

/// Values wrap around after this.
pub(crate) const MAX_VALUE: u32 = u32::MAX >> SHIFT;

#[derive(Default)]
pub(crate) struct Signal(Futex);

/// What [`Signal::add`] found.
#[derive(Clone, Copy)]
pub(crate) struct Before(u32);

impl Before {
    pub(crate) fn value(self) -> u32 {
        self.0 >> SHIFT
    }
}

/// Something else for a waiting thread to do.
pub trait Diversion: Copy {
    fn is_due(self) -> bool;

    /// Takes over the wait. False means that it gave up before `awaited` had come.
    fn pursue(self, awaited: Awaited) -> bool;
}

impl Diversion for () {
    #[inline]
    fn is_due(self) -> bool {
        false
    }

    fn pursue(self, _: Awaited) -> bool {
        false
    }
}

/// The moment when the bits of a signal under `mask` stop being `stale`.
#[derive(Clone, Copy)]
pub struct Awaited<'a> {
    pub(crate) signal: &'a Signal,
    pub(crate) mask: u32,
    pub(crate) stale: u32,
}

impl Awaited<'_> {
    #[inline]
    pub fn has_come(self) -> bool {
        self.is_met_by(self.signal.peek())
    }

    #[inline]
    fn is_met_by(self, value: u32) -> bool {
        value & self.mask != self.stale
    }

    /// False if the diversion gave up.
    #[inline]
    pub(crate) fn wait(self, writes_next: bool, diversion: impl Diversion) -> bool {
        let ready = move |value| self.is_met_by(value);
        self.signal.wait_unless(writes_next, ready, move || diversion.is_due())
            || diversion.pursue(self)
    }
}

impl Signal {
    #[inline]
    pub(crate) fn peek(&self) -> u32 {
        self.0.load(Acquire) >> SHIFT
    }

    #[inline]
    pub(crate) fn set(&self, value: u32) {
        if self.0.swap(value << SHIFT, Release) & SLEEPER != 0 {
            self.0.wake(i32::MAX);
        }
    }

    /// Adds to the value. If that ends a wait, the caller must go on to [`Self::announce`] it.
    #[inline]
    pub(crate) fn add(&self, amount: u32) -> Before {
        Before(self.0.fetch_add(amount << SHIFT, AcqRel))
    }

    #[inline]
    pub(crate) fn announce(&self, before: Before) {
        if before.0 & SLEEPER != 0 {
            self.0.fetch_and(!SLEEPER, Relaxed);
            self.0.wake(i32::MAX);
        }
    }

    /// Makes the waiters look at their diversion.
    pub(crate) fn nudge(&self) {
        if self.0.fetch_xor(NUDGE, AcqRel) & SLEEPER != 0 {
            self.0.wake(i32::MAX);
        }
    }

    /// Ends the sleeps that are under way, or about to begin.
    pub(crate) fn interrupt(&self) {
        self.announce(Before(SLEEPER));
    }

    /// Sleeps once, unless `stays_awake`, which is asked when the sleep can already be interrupted.
    pub(crate) fn doze(&self, timeout: Option<Duration>, stays_awake: impl FnOnce() -> bool) {
        let word = self.0.fetch_or(SLEEPER, Acquire) | SLEEPER;
        if !stays_awake() {
            self.0.sleep(word, timeout);
        }
    }

    /// Returns when it has seen a value that is `ready`.
    ///
    /// A thread that will be the next to write the line should say so with `writes_next`. It then
    /// polls for ownership, and a hand-over costs one transfer of the line instead of two (a
    /// shared copy, then its upgrade). Several such pollers would only fight each other.
    #[inline]
    pub(crate) fn wait(&self, writes_next: bool, ready: impl Fn(u32) -> bool) {
        self.wait_unless(writes_next, ready, || false);
    }

    /// False if it was `diverted` first.
    #[inline]
    fn wait_unless(
        &self,
        writes_next: bool,
        ready: impl Fn(u32) -> bool,
        diverted: impl Fn() -> bool,
    ) -> bool {
        let mut spinner = Spinner::new();
        loop {
            let word = if writes_next { self.0.load_for_writing() } else { self.0.load(Acquire) };
            if ready(word >> SHIFT) {
                return true;
            } else if diverted() {
                return false;
            } else if !spinner.spin(1) {
                return self.sleep_until(ready, diverted);
            }
        }
    }

    #[cold]
    fn sleep_until(&self, ready: impl Fn(u32) -> bool, diverted: impl Fn() -> bool) -> bool {
        loop {
            let word = self.0.load(Acquire);
            if ready(word >> SHIFT) {
                return true;
            } else if diverted() {
                return false;
            } else if self.0.compare_exchange(word, word | SLEEPER, Relaxed, Relaxed).is_ok() {
                self.0.sleep(word | SLEEPER, None);
            }
        }
    }
}

#[test]
fn a_nudge_reaches_every_waiter() {
    crate::os::explore(
        3,
        3,
        <(Signal, crate::os::AtomicBool)>::default,
        |(signal, is_due), thread| {
            if thread == 0 {
                is_due.store(true, Relaxed);
                signal.nudge();
            }
            signal.wait_unless(false, |_| false, || is_due.load(Relaxed))
        },
        |_, has_come| assert_eq!(has_come, [false; 3]),
    );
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
