//! A lock that knows its holder, in the eight bytes that every compiler gives a nestable lock.
//!
//! Only the holder writes `owner`: its own name after taking the lock, and zero before releasing
//! it. A task always sees its own latest write, so one that reads its own name holds the lock.

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::Lock;
use crate::os::AtomicU32;

#[derive(Default)]
#[repr(C)]
pub struct OwnedLock {
    lock: Lock,
    owner: AtomicU32,
}

impl OwnedLock {
    #[inline]
    pub fn is_held_by(&self, name: NonZeroU32) -> bool {
        self.owner.load(Relaxed) == name.get()
    }

    /// Says whether it took the lock, which it always does if it `waits`.
    #[inline]
    pub fn acquire(&self, name: NonZeroU32, waits: bool) -> bool {
        if waits {
            self.lock.acquire();
        } else if !self.lock.try_acquire() {
            return false;
        }
        self.owner.store(name.get(), Relaxed);
        true
    }

    #[inline]
    pub fn release(&self) {
        self.owner.store(0, Relaxed);
        self.lock.release();
    }
}

#[test]
fn a_task_reads_its_own_name_only_while_it_holds_the_lock() {
    crate::os::explore(
        2,
        3,
        <(OwnedLock, crate::os::Data)>::default,
        |(lock, data), thread| {
            let name = NonZeroU32::MIN.saturating_add(thread as u32);
            for _ in 0..2 {
                assert!(!lock.is_held_by(name) && lock.acquire(name, true));
                data.increment();
                assert!(lock.is_held_by(name));
                lock.release();
            }
        },
        |(_, data), _| assert_eq!(data.get(), 4),
    );
}
