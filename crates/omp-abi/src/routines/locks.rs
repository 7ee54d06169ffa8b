//! Locks. They live in the program's own variables, whose smallest forms have 4 and 8 bytes.

use std::mem::transmute;

use raddle_omp::NestLock;
use raddle_omp::tool::{self, Mutex};
use raddle_omp_sync::Lock;

use crate::{Out, release};

const _: () = assert!(size_of::<Lock>() == 4 && size_of::<NestLock>() == 8);

/// Hints are only passed on to a tool. Asking for one also reads the settings, which say how to wait,
/// if this is the program's first OpenMP call.
extern "C" fn init_with_hint(lock: Out<Lock>, hint: u32) {
    tool::lock_initialized(Mutex::Lock, lock.write(Lock::new()), hint);
}

extern "C" fn init(lock: Out<Lock>) {
    init_with_hint(lock, 0);
}

extern "C" fn destroy(lock: usize) {
    tool::lock_destroyed(Mutex::Lock, lock);
}

extern "C" fn set(lock: &Lock) {
    tool::acquire(Mutex::Lock, lock);
}

extern "C" fn unset(lock: &Lock) {
    release(Mutex::Lock, lock);
}

extern "C" fn test(lock: &Lock) -> i32 {
    match tool::is_on() {
        true => tool::acquiring(Mutex::TestLock, std::ptr::from_ref(lock) as usize, || {
            lock.try_acquire()
        }),
        false => lock.try_acquire(),
    }
    .into()
}

extern "C" fn init_nested_with_hint(lock: Out<NestLock>, hint: u32) {
    tool::lock_initialized(Mutex::NestLock, lock.write(NestLock::default()), hint);
}

extern "C" fn init_nested(lock: Out<NestLock>) {
    init_nested_with_hint(lock, 0);
}

extern "C" fn destroy_nested(lock: usize) {
    tool::lock_destroyed(Mutex::NestLock, lock);
}

extern "C" fn set_nested(lock: &NestLock) {
    lock.acquire(true);
}

extern "C" fn unset_nested(lock: &NestLock) {
    lock.release();
}

extern "C" fn test_nested(lock: &NestLock) -> i32 {
    lock.acquire(false) as i32
}

/// Each routine's names for C and Fortran, and those that Intel's compilers call, with a location and
/// a thread id first.
macro_rules! lock_routines {
    ($($routine:ident($lock:ty) $(-> $result:ty)? => $($name:ident),+; $($intel:ident),+;)+) => {$(
        located!($routine => $($name),+;);

        const _: () = {
            extern "C" fn intel_form(_: usize, _: i32, lock: $lock) $(-> $result)? {
                $routine(lock)
            }
            located!(intel_form => $($intel),+;);
        };
    )+};
}

lock_routines! {
    init(Out<Lock>) => omp_init_lock, omp_init_lock_; __kmpc_init_lock;
    destroy(usize) => omp_destroy_lock, omp_destroy_lock_; __kmpc_destroy_lock;
    set(&Lock) => raddle_set_lock; __kmpc_set_lock;
    unset(&Lock) => raddle_unset_lock; __kmpc_unset_lock;
    test(&Lock) -> i32 => omp_test_lock, omp_test_lock_; __kmpc_test_lock;
    init_nested(Out<NestLock>) => omp_init_nest_lock, omp_init_nest_lock_; __kmpc_init_nest_lock;
    destroy_nested(usize) => omp_destroy_nest_lock, omp_destroy_nest_lock_; __kmpc_destroy_nest_lock;
    set_nested(&NestLock) => omp_set_nest_lock, omp_set_nest_lock_; __kmpc_set_nest_lock;
    unset_nested(&NestLock) => omp_unset_nest_lock, omp_unset_nest_lock_; __kmpc_unset_nest_lock;
    test_nested(&NestLock) -> i32 => omp_test_nest_lock, omp_test_nest_lock_; __kmpc_test_nest_lock;
}

/// A stub's jump would be a tenth of these routines' time, so they take it only while a tool may be on. That is
/// a tail call, as the library is always optimised, so the stub still finds the program's return address.
macro_rules! unless_observed {
    ($($routine:ident, $stub:ident => $($name:ident),+;)+) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name(lock: &Lock) {
            // SAFETY: the stub goes on to the routine with its arguments untouched.
            let stub = unsafe { transmute::<unsafe extern "C" fn(), extern "C" fn(&Lock)>($stub) };
            if tool::is_on() {
                std::hint::cold_path();
                return stub(lock);
            }
            lock.$routine()
        }
    )+)+};
}

unless_observed! {
    acquire, raddle_set_lock => omp_set_lock, omp_set_lock_;
    release, raddle_unset_lock => omp_unset_lock, omp_unset_lock_;
}

/// The names for C, for Fortran, which passes the hint's address, and for Intel's compilers.
macro_rules! with_hint {
    ($($routine:ident($lock:ty) => $name:ident, $fortran:ident, $intel:ident;)+) => {$(
        const _: () = {
            extern "C" fn fortran_form(lock: Out<$lock>, hint: &u32) {
                $routine(lock, *hint)
            }
            extern "C" fn intel_form(_: usize, _: i32, lock: Out<$lock>, hint: usize) {
                $routine(lock, hint as u32)
            }
            located!($routine => $name; fortran_form => $fortran; intel_form => $intel;);
        };
    )+};
}

with_hint! {
    init_with_hint(Lock) => omp_init_lock_with_hint, omp_init_lock_with_hint_, __kmpc_init_lock_with_hint;
    init_nested_with_hint(NestLock) =>
        omp_init_nest_lock_with_hint, omp_init_nest_lock_with_hint_, __kmpc_init_nest_lock_with_hint;
}
