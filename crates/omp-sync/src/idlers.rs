//! The members of a team that sleep for want of tasks.
//!
//! A sleeper marks the signal that it waits for, or its own alarm, notes that signal in its bed,
//! counts itself, and after a full fence looks once more for a reason to stay awake. A waker makes
//! that reason and then reads the count. With a fence there too, one of them would see the other,
//! and the waker's change to the signal would end or prevent the sleep. But a push is too frequent
//! to pay for a fence, and several sleepers can share a signal and undo that change. So the
//! scheduler gives each sleep a timeout, no longer than the thread has already waited.
//!
//! Whoever empties a bed takes it off the count, so each push wakes a different member.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use crate::Awaited;
use crate::os::{AtomicU32, AtomicUsize, fence};
use crate::signal::Signal;

#[derive(Default)]
struct Bed {
    signal: AtomicUsize,
    alarm: Signal,
}

pub struct Idlers {
    asleep: AtomicU32,
    beds: Box<[Bed]>,
}

impl Idlers {
    pub fn new(members: usize) -> Self {
        Self { asleep: AtomicU32::default(), beds: (0..members).map(|_| Bed::default()).collect() }
    }

    /// Sleeps once, and says whether another member woke it. A member without `awaited` is waiting for tasks of its own.
    ///
    /// # Safety
    /// The signal of `awaited` must live as long as anybody may wake a member.
    pub unsafe fn sleep(
        &self,
        member: usize,
        awaited: Option<Awaited>,
        timeout: Option<Duration>,
        stays_awake: impl FnOnce() -> bool,
    ) -> bool {
        let bed = &self.beds[member];
        let signal = awaited.map_or(&bed.alarm, |awaited| awaited.signal);
        signal.doze(timeout, || {
            self.asleep.fetch_add(1, Relaxed);
            bed.signal.swap(ptr::from_ref(signal) as usize, Release);
            fence(SeqCst);
            awaited.is_some_and(Awaited::has_come) || stays_awake()
        });
        self.empty(bed).is_none()
    }

    #[inline]
    pub fn are_any(&self) -> bool {
        self.asleep.load(Relaxed) != 0
    }

    /// For a new task. Members that wait for their own tasks come last, as they may not run it.
    #[cold]
    pub fn wake_one(&self) {
        let others = self.beds.iter().filter(|bed| !bed.awaits_own_tasks());
        others.chain(&self.beds).any(|bed| self.rouse(bed));
    }

    /// For the end of one of `member`'s tasks.
    #[cold]
    pub fn wake_creator(&self, member: usize) {
        if self.beds[member].awaits_own_tasks() {
            self.rouse(&self.beds[member]);
        }
    }

    #[cold]
    pub fn wake_all(&self) {
        for bed in &self.beds {
            self.rouse(bed);
        }
    }

    fn rouse(&self, bed: &Bed) -> bool {
        // SAFETY: the sleeper vouched for the signal.
        self.empty(bed).inspect(|&signal| unsafe { &*signal }.interrupt()).is_some()
    }

    fn empty(&self, bed: &Bed) -> Option<*const Signal> {
        if bed.signal.load(Relaxed) == 0 {
            return None;
        }
        let signal = Some(bed.signal.swap(0, Acquire)).filter(|&signal| signal != 0)?;
        self.asleep.fetch_sub(1, Relaxed);
        Some(signal as *const Signal)
    }
}

impl Bed {
    fn awaits_own_tasks(&self) -> bool {
        self.signal.load(Relaxed) == ptr::from_ref(&self.alarm) as usize
    }
}

#[test]
fn with_a_fence_no_wake_up_is_lost() {
    crate::os::explore(
        2,
        4,
        || (Idlers::new(2), crate::os::AtomicBool::default()),
        |(idlers, has_work), thread| {
            if thread == 0 {
                has_work.store(true, Relaxed);
                fence(SeqCst);
                if idlers.are_any() {
                    idlers.wake_one();
                }
            }
            while !has_work.load(Relaxed) {
                // SAFETY: there is no other signal.
                unsafe { idlers.sleep(thread, None, None, || has_work.load(Relaxed)) };
            }
        },
        |(idlers, _), _| assert!(!idlers.are_any()),
    );
}
