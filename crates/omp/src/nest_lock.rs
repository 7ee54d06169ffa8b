//! A lock that its owning task may take again. The lock names the member that holds it, and the
//! member knows for which task, and how deeply.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use raddle_omp_sync::OwnedLock;

use crate::tool::{self, Mutex};
use crate::{Member, Task};

/// The holds that are searched one by one.
const RECENT_HOLDS: usize = 8;

#[derive(Default)]
#[repr(transparent)]
pub struct NestLock(OwnedLock);

impl NestLock {
    /// The new depth, or zero if another task holds the lock and this one does not wait.
    #[inline]
    pub fn acquire(&self, waits: bool) -> u32 {
        if !tool::is_on() {
            return self.take(waits);
        }
        let (id, mut depth) = (ptr::from_ref(self) as usize, 0);
        tool::acquiring(if waits { Mutex::NestLock } else { Mutex::TestNestLock }, id, || {
            depth = self.take(waits);
            depth == 1
        });
        if depth > 1 {
            tool::nested(id, true);
        }
        depth
    }

    #[inline(always)]
    fn take(&self, waits: bool) -> u32 {
        let member = Member::current();
        let (owned, task) = (&member.owned_locks, member.running().task());
        let (name, mut holds) = (owned.name(), owned.holds.borrow_mut());
        if self.0.is_held_by(name)
            && let Some(index) = holds.find(self)
            && let hold = &mut holds.recent[index]
            && ptr::eq(hold.task, task)
        {
            hold.depth += 1;
            return hold.depth;
        }
        let is_acquired = self.0.acquire(name, waits);
        holds.recent.extend(is_acquired.then_some(Hold { lock: self, task, depth: 1 }));
        is_acquired.into()
    }

    #[inline]
    pub fn release(&self) {
        if Member::current().owned_locks.lower(self) {
            if tool::is_on() {
                tool::nested(ptr::from_ref(self) as usize, false);
            }
        } else {
            self.0.release();
            tool::released(Mutex::NestLock, self);
        }
    }
}

struct Hold {
    lock: *const NestLock,
    task: *const Task,
    depth: u32,
}

#[derive(Default)]
struct Holds {
    recent: Vec<Hold>,
    /// A program may hold very many locks, and release them in any order.
    older: BTreeMap<*const NestLock, Hold>,
}

impl Holds {
    /// The place of the lock's hold among the recent ones.
    #[inline]
    fn find(&mut self, lock: *const NestLock) -> Option<usize> {
        let mut latest = self.recent.iter().enumerate().rev().take(RECENT_HOLDS);
        latest
            .find(|(_, hold)| hold.lock == lock)
            .map(|(index, _)| index)
            .or_else(|| self.fetch(lock))
    }

    #[cold]
    fn fetch(&mut self, lock: *const NestLock) -> Option<usize> {
        self.older.extend(self.recent.drain(..).map(|hold| (hold.lock, hold)));
        self.recent.push(self.older.remove(&lock)?);
        Some(0)
    }
}

/// A member's side of the nestable locks that its tasks hold.
#[derive(Default)]
pub(crate) struct OwnedLocks {
    /// `None` until the member needs one.
    name: Cell<Option<NonZeroU32>>,
    holds: RefCell<Holds>,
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

    /// Says whether the lock is still held afterwards.
    #[inline]
    fn lower(&self, lock: *const NestLock) -> bool {
        let mut holds = self.holds.borrow_mut();
        let Some(index) = holds.find(lock) else { return false };
        holds.recent[index].depth -= 1;
        let is_held = holds.recent[index].depth > 0;
        if !is_held {
            holds.recent.swap_remove(index);
        }
        is_held
    }
}
