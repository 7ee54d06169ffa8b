//! A lock that its owning task may take again. It fits the eight bytes that every compiler gives it.
//!
//! Only the holder writes `owner`: its own name after taking the lock, and zero before releasing
//! it. So a task that reads its own name there holds the lock.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use raddle_omp_sync::Lock;

use crate::Member;

#[derive(Default)]
#[repr(C)]
pub struct NestLock {
    lock: Lock,
    owner: AtomicU32,
}

impl NestLock {
    #[inline]
    pub fn acquire(&self) {
        self.acquire_with(|lock| {
            lock.acquire();
            true
        });
    }

    /// The new depth, or zero if another task holds the lock.
    #[inline]
    pub fn try_acquire(&self) -> u32 {
        self.acquire_with(Lock::try_acquire)
    }

    #[inline]
    pub fn release(&self) {
        if Member::current().owned_locks.lower(self) {
            return;
        }
        self.owner.store(0, Relaxed);
        self.lock.release();
    }

    #[inline]
    fn acquire_with(&self, take: impl FnOnce(&Lock) -> bool) -> u32 {
        let owned = &Member::current().owned_locks;
        let name = owned.name();
        if self.owner.load(Relaxed) == name {
            owned.raise(self)
        } else if take(&self.lock) {
            self.owner.store(name, Relaxed);
            1
        } else {
            0
        }
    }
}

/// A task's side of the nestable locks that it holds.
#[derive(Default)]
pub(crate) struct OwnedLocks {
    /// Zero until the task needs a name.
    name: Cell<u32>,
    /// The depths of the locks held more than once, the latest last.
    depths: RefCell<Vec<(*const NestLock, u32)>>,
}

impl OwnedLocks {
    #[inline]
    fn name(&self) -> u32 {
        static NAMES_TAKEN: AtomicU32 = AtomicU32::new(0);
        while self.name.get() == 0 {
            self.name.set(NAMES_TAKEN.fetch_add(1, Relaxed).wrapping_add(1));
        }
        self.name.get()
    }

    fn raise(&self, lock: *const NestLock) -> u32 {
        let mut depths = self.depths.borrow_mut();
        let index = depths.iter().rposition(|&(held, _)| held == lock).unwrap_or_else(|| {
            depths.push((lock, 1));
            depths.len() - 1
        });
        depths[index].1 += 1;
        depths[index].1
    }

    /// Says whether the lock is still held afterwards.
    #[inline]
    fn lower(&self, lock: *const NestLock) -> bool {
        let mut depths = self.depths.borrow_mut();
        let Some(index) = depths.iter().rposition(|&(held, _)| held == lock) else { return false };
        depths[index].1 -= 1;
        if depths[index].1 == 1 {
            depths.remove(index);
        }
        true
    }
}
