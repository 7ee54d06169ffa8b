//! `os.rs` for loom: the same interface, on operations whose interleavings loom explores.

use std::ops::Deref;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub(crate) use loom::cell::UnsafeCell;
use loom::sync::Arc;
pub(crate) use loom::sync::atomic::{AtomicBool, fence};
use loom::sync::{Condvar, Mutex};

pub(crate) type AtomicU32 = Word<loom::sync::atomic::AtomicU32>;
pub(crate) type AtomicU64 = Word<loom::sync::atomic::AtomicU64>;
pub(crate) type AtomicUsize = loom::sync::atomic::AtomicUsize;
pub(crate) type AtomicI64 = Word<loom::sync::atomic::AtomicI64>;

/// An atomic that gets both stores and read-modify-writes. Loom does not order a store against
/// another thread's read-modify-write, as the memory model does, so here a store is a swap.
#[derive(Default)]
pub(crate) struct Word<T>(T);

macro_rules! words {
    ($($word:ident: $value:ty),+) => {$(
        impl $word {
            pub(crate) fn store(&self, value: $value, order: Ordering) {
                self.0.swap(value, order);
            }
        }
    )+};
}

impl AtomicU64 {
    pub(crate) fn new(value: u64) -> Self {
        Self(value.into())
    }
}

words!(AtomicU32: u32, AtomicU64: u64, AtomicI64: i64);

impl<T> Deref for Word<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[derive(Default)]
pub(crate) struct Futex {
    word: AtomicU32,
    kernel: Mutex<()>,
    sleepers: Condvar,
}

impl Futex {
    /// A lost wake-up shows as a deadlock, unless the sleep has a timeout.
    pub(crate) fn sleep(&self, expected: u32, timeout: Option<Duration>) {
        if timeout.is_some() {
            return loom::thread::yield_now();
        }
        let kernel = self.kernel.lock().unwrap();
        if self.word.load(Ordering::Relaxed) == expected {
            drop(self.sleepers.wait(kernel).unwrap());
        }
    }

    pub(crate) fn wake(&self, threads: i32) {
        let _kernel = self.kernel.lock().unwrap();
        if threads == 1 { self.sleepers.notify_one() } else { self.sleepers.notify_all() }
    }

    pub(crate) fn load_for_writing(&self) -> u32 {
        self.word.load(Ordering::Acquire)
    }
}

impl Deref for Futex {
    type Target = AtomicU32;

    fn deref(&self) -> &AtomicU32 {
        &self.word
    }
}

/// Spinning only repeats a load, so the models go straight to sleep.
pub(crate) struct Spinner;

impl Spinner {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn spin(&mut self, _pauses: u32) -> bool {
        false
    }

    pub(crate) fn spin_or_nap(&mut self) {
        loom::thread::yield_now();
    }
}

/// A model must not depend on a clock.
pub(crate) fn rough_nanoseconds() -> u64 {
    0
}

/// Plain data: loom fails a model in which two accesses to it are not ordered.
#[derive(Default)]
pub(crate) struct Data(UnsafeCell<u32>);

// SAFETY: loom runs one thread at a time, and checks every access.
unsafe impl Sync for Data {}

impl Data {
    pub(crate) fn get(&self) -> u32 {
        // SAFETY: as for `Sync`.
        self.0.with(|value| unsafe { *value })
    }

    /// Adds one and returns the value before.
    pub(crate) fn increment(&self) -> u32 {
        // SAFETY: as for `Sync`.
        self.0.with_mut(|value| unsafe { value.replace(*value + 1) })
    }
}

/// Explores `body` on `threads` threads that share what `set_up` makes, with up to `preemptions`
/// forced switches, and then lets `check` see what each thread returned.
pub(crate) fn explore<S: 'static, R: 'static>(
    threads: usize,
    preemptions: usize,
    set_up: impl Fn() -> S + Send + Sync + 'static,
    body: fn(&S, usize) -> R,
    check: fn(&S, Vec<R>),
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.max_branches = 20_000;
    model.check(move || {
        let shared = Arc::new(set_up());
        let spawn = |index| {
            let shared = shared.clone();
            loom::thread::spawn(move || body(&shared, index))
        };
        let others: Vec<_> = (1..threads).map(spawn).collect();
        let mut results = vec![body(&shared, 0)];
        results.extend(others.into_iter().map(|thread| thread.join().unwrap()));
        check(&shared, results);
    });
}
