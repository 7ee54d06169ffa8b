//! A member's ready tasks: its owner works at the bottom, and thieves take from the top.
//!
//! This is the THE protocol of Cilk-5 (Frigo, Leiserson and Randall, 1998). Positions only name
//! slots; the items are those from `top` up to `bottom`. The owner pushes with a release store of
//! `bottom`. To take items, each side first moves its own end over them, and then, after a full
//! fence, reads the other's. So at least one of two claims on an item sees the other and backs off.
//! A thief holds the lock throughout, so an owner that has backed off settles the matter under it.
//!
//! All else that the owner does happens under the lock, where no thief is halfway. That includes
//! learning that thieves have freed slots, so a push never overwrites what one is reading.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::os::{AtomicUsize, fence};
use crate::{Lock, Padded};

const FIRST_CAPACITY: usize = if cfg!(test) { 2 } else { 256 };

#[derive(Default)]
struct Ends {
    top: AtomicUsize,
    bottom: AtomicUsize,
    lock: Lock,
}

/// Other threads than the owner may steal, and look at the ends.
#[derive(Default)]
pub struct Deque {
    ends: Padded<Ends>,
    /// A power of two long. Only the owner replaces it, under the lock.
    slots: std::cell::UnsafeCell<Box<[AtomicUsize]>>,
    /// The position from which a push needs more room.
    limit: Cell<usize>,
}

impl Deque {
    /// The position of the next push.
    #[inline]
    pub fn bottom(&self) -> usize {
        self.ends.bottom.load(Relaxed)
    }

    /// A hint, as thieves move it.
    #[inline]
    pub fn top(&self) -> usize {
        self.ends.top.load(Relaxed)
    }

    /// A hint.
    #[inline]
    pub fn queued(&self) -> usize {
        self.bottom().saturating_sub(self.top())
    }

    /// The caller is the owner or holds the lock.
    #[inline]
    fn slot(&self, position: usize) -> &AtomicUsize {
        // SAFETY: the slots are replaced only by the owner with the lock. A position in use means
        // that there are some.
        unsafe {
            let slots = &*self.slots.get();
            slots.get_unchecked(position & (slots.len() - 1))
        }
    }

    /// # Safety
    /// The caller must be the owner.
    #[inline]
    pub unsafe fn push(&self, item: usize) {
        let bottom = self.bottom();
        if bottom >= self.limit.get() {
            self.make_room(bottom);
        }
        self.slot(bottom).store(item, Relaxed);
        self.ends.bottom.store(bottom + 1, Release);
    }

    #[cold]
    fn make_room(&self, bottom: usize) {
        self.locked(|| {
            let top = self.top();
            // SAFETY: we are the owner.
            let mut capacity = unsafe { &*self.slots.get() }.len();
            if 2 * (bottom - top) >= capacity {
                capacity = FIRST_CAPACITY.max(2 * capacity);
                let slots: Box<[_]> = (0..capacity).map(|_| AtomicUsize::new(0)).collect();
                for position in top..bottom {
                    slots[position % capacity].store(self.slot(position).load(Relaxed), Relaxed);
                }
                // SAFETY: we are the owner, and hold the lock.
                unsafe { *self.slots.get() = slots };
            }
            self.limit.set(top + capacity);
        });
    }

    /// The newest item, unless it lies before position `floor`. It may miss one that a thief is
    /// about to refuse.
    ///
    /// # Safety
    /// The caller must be the owner.
    #[inline]
    pub unsafe fn pop(&self, floor: usize) -> Option<usize> {
        let bottom = self.bottom();
        if bottom <= floor.max(self.top()) {
            return None;
        }
        self.ends.bottom.store(bottom - 1, Release);
        fence(SeqCst);
        if self.top() < bottom {
            return Some(self.slot(bottom - 1).load(Relaxed));
        }
        self.ends.bottom.store(bottom, Release);
        // SAFETY: we are the owner.
        unsafe { self.take_first(&mut (bottom - 1), |_| true) }
    }

    /// Takes the first item from position `cursor` on that is `wanted`, and moves the cursor past
    /// those that are not. The newest item fills the gap.
    ///
    /// # Safety
    /// The caller must be the owner.
    #[inline(never)]
    pub unsafe fn take_first(
        &self,
        cursor: &mut usize,
        wanted: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        self.locked(|| {
            let bottom = self.bottom();
            let found =
                (self.top().max(*cursor)..bottom).find(|&at| wanted(self.slot(at).load(Relaxed)));
            *cursor = found.unwrap_or(bottom);
            let gap = self.slot(found?);
            let item = gap.load(Relaxed);
            gap.store(self.slot(bottom - 1).load(Relaxed), Relaxed);
            self.ends.bottom.store(bottom - 1, Release);
            Some(item)
        })
    }

    /// Offers `take` the oldest items, up to half of all and at most `most`, until it refuses one.
    /// The item is the thief's while it decides.
    pub fn steal(&self, most: usize, mut take: impl FnMut(usize) -> bool) {
        if !self.ends.lock.try_acquire() {
            return;
        }
        let top = self.top();
        let claim = top + self.queued().div_ceil(2).min(most);
        self.ends.top.store(claim, Relaxed);
        fence(SeqCst);
        let end = claim.min(self.ends.bottom.load(Acquire)).max(top);
        let taken = (top..end).take_while(|&at| take(self.slot(at).load(Relaxed))).count();
        self.ends.top.store(top + taken, Relaxed);
        self.ends.lock.release();
    }

    #[inline]
    fn locked<R>(&self, action: impl FnOnce() -> R) -> R {
        self.ends.lock.acquire();
        let result = action();
        self.ends.lock.release();
        result
    }
}

#[test]
fn each_item_is_taken_once() {
    use crate::os::Data;
    crate::os::explore(
        2,
        3,
        <(Deque, [Data; 4])>::default,
        |(deque, data), thread| {
            let take = |item: usize| assert_eq!(data[item].increment(), 1);
            if thread == 1 {
                // It refuses one item, and so withdraws a claim.
                (0..2)
                    .for_each(|_| deque.steal(2, |item| (item != 1).then(|| take(item)).is_some()));
                return;
            }
            // SAFETY: thread 0 is the owner.
            unsafe {
                for (item, data) in data.iter().enumerate() {
                    data.increment();
                    deque.push(item);
                }
                deque.take_first(&mut 0, |item| item == 2).map(take);
                std::iter::from_fn(|| deque.pop(0)).for_each(take);
            }
        },
        |(deque, data), _| {
            // SAFETY: the thief has ended.
            let left: Vec<usize> = std::iter::from_fn(|| unsafe { deque.pop(0) }).collect();
            for (item, data) in data.iter().enumerate() {
                assert_eq!(data.get(), if left.contains(&item) { 1 } else { 2 });
            }
        },
    );
}
