//! A four-byte lock whose zero state is free, as both ABIs require of `critical` names.
//!
//! Exclusion: only a read-modify-write that finds `FREE` takes the lock, with acquire, and only
//! the holder writes `FREE`, with release.
//!
//! Progress: a thread marks the lock `WANTED` before it sleeps, and keeps that mark when it takes
//! the lock, so each release that sees the mark wakes the next sleeper. A release is a load
//! and a plain store, which halves the cost of an uncontended lock, but a mark made between the two
//! is lost. The kernel then finds the word changed and refuses the sleep, unless the
//! holder was preempted just there. For that case every sleep has a timeout, no longer than the
//! thread has already waited.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use crate::os::{Futex, Spinner, UnsafeCell};

const FREE: u32 = 0;
const HELD: u32 = 1;
const WANTED: u32 = 2;

/// A waiter looks ever more rarely, since each look takes the line away from the holder.
const MAX_BACKOFF_PAUSES: u32 = 64;
const FIRST_TIMEOUT: Duration = Duration::from_millis(1);
const LAST_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Default)]
#[repr(transparent)]
pub struct Lock(Futex);

impl Lock {
    #[cfg(not(test))]
    pub const fn new() -> Self {
        Self(Futex::new())
    }

    #[inline]
    pub fn try_acquire(&self) -> bool {
        self.0.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
    }

    #[inline]
    pub fn acquire(&self) {
        if !self.try_acquire() {
            self.contend();
        }
    }

    #[inline]
    pub fn release(&self) {
        let wanted = self.0.load(Relaxed) == WANTED;
        self.0.store(FREE, Release);
        if wanted {
            self.0.wake(1);
        }
    }

    #[cold]
    fn contend(&self) {
        let mut spinner = Spinner::new();
        let mut pauses = 1;
        while spinner.spin(pauses) {
            if self.0.load(Relaxed) == FREE && self.try_acquire() {
                return;
            }
            pauses = MAX_BACKOFF_PAUSES.min(pauses * 2);
        }
        let mut timeout = FIRST_TIMEOUT;
        while self.0.swap(WANTED, Acquire) != FREE {
            self.0.sleep(WANTED, Some(timeout));
            timeout = LAST_TIMEOUT.min(timeout * 2);
        }
    }
}

/// Data behind a [`Lock`]. Unlike `std`'s, it waits as the user's settings say.
#[derive(Default)]
pub struct Mutex<T> {
    lock: Lock,
    data: UnsafeCell<T>,
}

// SAFETY: the lock gives the data to one thread at a time.
unsafe impl<T: Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    #[cfg(not(test))]
    pub const fn new(data: T) -> Self {
        Self { lock: Lock::new(), data: UnsafeCell::new(data) }
    }

    pub fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
        self.lock.acquire();
        // SAFETY: we hold the lock.
        let result = self.data.with_mut(|data| access(unsafe { &mut *data }));
        self.lock.release();
        result
    }

    /// The lock itself, to keep the data whole across a `fork`.
    ///
    /// # Safety
    /// The caller must release the lock only after acquiring it.
    pub unsafe fn raw(&self) -> &Lock {
        &self.lock
    }
}

#[test]
fn holders_exclude_each_other() {
    crate::os::explore(
        2,
        4,
        Mutex::<u32>::default,
        |count, _| (0..2).for_each(|_| count.with(|count| *count += 1)),
        |count, _| assert_eq!(count.with(|count| *count), 4),
    );
}
