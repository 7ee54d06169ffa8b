//! A lock that its owning task may take again. The task keeps the depth.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU32;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use raddle_omp_sync::OwnedLock;

use crate::Member;

#[derive(Default)]
#[repr(transparent)]
pub struct NestLock(OwnedLock);

impl NestLock {
    /// The new depth, or zero if another task holds the lock and this one does not wait.
    #[inline]
    pub fn acquire(&self, waits: bool) -> u32 {
        let owned = &Member::current().owned_locks;
        let name = owned.name();
        if self.0.is_held_by(name) { owned.raise(self) } else { self.0.acquire(name, waits).into() }
    }

    #[inline]
    pub fn release(&self) {
        if !Member::current().owned_locks.lower(self) {
            self.0.release();
        }
    }
}

/// A task's side of the nestable locks that it holds.
#[derive(Default)]
pub(crate) struct OwnedLocks {
    /// `None` until the task needs one.
    name: Cell<Option<NonZeroU32>>,
    /// The depths of the locks held more than once, the latest last.
    depths: RefCell<Vec<(*const NestLock, u32)>>,
}

impl OwnedLocks {
    #[inline]
    fn name(&self) -> NonZeroU32 {
        static NAMES_TAKEN: AtomicU32 = AtomicU32::new(0);
        let name = self
            .name
            .get()
            .unwrap_or_else(|| NonZeroU32::MIN.saturating_add(NAMES_TAKEN.fetch_add(1, Relaxed)));
        self.name.set(Some(name));
        name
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
