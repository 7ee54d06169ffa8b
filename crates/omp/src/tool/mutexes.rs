//! The events of locks, `critical`, `atomic` and `ordered`. Each is known by an address.

use std::ffi::c_int;

use raddle_omp_sync::Lock;

use super::callbacks::{self, BEGIN, END};
use super::{Call, is_on};
use crate::{Member, Thread};

/// The one kind of lock that the runtime has.
pub(super) const IMPLEMENTATION: u32 = 1;

/// `ompt_mutex_t`.
#[derive(Clone, Copy, PartialEq)]
pub enum Mutex {
    Lock = 1,
    TestLock,
    NestLock,
    TestNestLock,
    Critical,
    Atomic,
    Ordered,
}

fn in_call<R>(report: impl FnOnce(usize) -> R) -> R {
    let _call = Call::enter();
    report(Member::current().record().code.get())
}

#[inline(always)]
pub fn acquire(kind: Mutex, lock: &Lock) {
    if is_on() {
        acquiring(kind, std::ptr::from_ref(lock) as usize, || {
            lock.acquire();
            true
        });
    } else {
        lock.acquire();
    }
}

/// Reports an attempt, which says whether it newly acquired the mutex.
#[cold]
pub fn acquiring(kind: Mutex, id: usize, attempt: impl FnOnce() -> bool) -> bool {
    let state = match kind {
        Mutex::Critical => 0x42,
        Mutex::Atomic => 0x43,
        Mutex::Ordered => 0x44,
        _ => 0x41,
    };
    in_call(|code| {
        callbacks::mutex_acquire(kind as c_int, 0, IMPLEMENTATION, id, code);
        Thread::current().record.awaited_mutex.set(id);
        let is_acquired = Member::current().record().waiting(state, attempt);
        is_acquired.then(|| callbacks::mutex_acquired(kind as c_int, id, code)).is_some()
    })
}

#[inline(always)]
pub fn released<T>(kind: Mutex, mutex: *const T) {
    #[cold]
    fn report(kind: Mutex, id: usize) {
        in_call(|code| callbacks::mutex_released(kind as c_int, id, code));
    }
    if is_on() {
        report(kind, mutex as usize);
    }
}

/// The holder of a nestable lock has taken it again, or has given one of several holds up.
#[cold]
pub(crate) fn nested(id: usize, is_taken: bool) {
    in_call(|code| callbacks::nest_lock(if is_taken { BEGIN } else { END }, id, code));
}

#[inline]
pub fn lock_initialized<T>(kind: Mutex, lock: *const T, hint: u32) {
    if is_on() {
        in_call(|code| {
            callbacks::lock_init(kind as c_int, hint, IMPLEMENTATION, lock as usize, code)
        });
    }
}

#[inline]
pub fn lock_destroyed(kind: Mutex, id: usize) {
    if is_on() {
        in_call(|code| callbacks::lock_destroy(kind as c_int, id, code));
    }
}
