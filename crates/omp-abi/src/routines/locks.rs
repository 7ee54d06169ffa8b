//! Locks. They live in the program's own variables, whose smallest forms have 4 and 8 bytes.

use raddle_omp::{Member, NestLock};
use raddle_omp_sync::Lock;

use crate::Out;

const _: () = assert!(size_of::<Lock>() == 4 && size_of::<NestLock>() == 8);

#[unsafe(no_mangle)]
extern "C" fn omp_init_lock(lock: Out<Lock>) {
    // This may be the program's first OpenMP call, and the settings say how to wait.
    Member::current();
    lock.write(Lock::new());
}

#[unsafe(no_mangle)]
extern "C" fn omp_destroy_lock() {}

#[unsafe(no_mangle)]
extern "C" fn omp_set_lock(lock: &Lock) {
    lock.acquire();
}

#[unsafe(no_mangle)]
extern "C" fn omp_unset_lock(lock: &Lock) {
    lock.release();
}

#[unsafe(no_mangle)]
extern "C" fn omp_test_lock(lock: &Lock) -> i32 {
    lock.try_acquire().into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_init_nest_lock(lock: Out<NestLock>) {
    lock.write(NestLock::default());
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_nest_lock(lock: &NestLock) {
    lock.acquire(true);
}

#[unsafe(no_mangle)]
extern "C" fn omp_unset_nest_lock(lock: &NestLock) {
    lock.release();
}

#[unsafe(no_mangle)]
extern "C" fn omp_test_nest_lock(lock: &NestLock) -> i32 {
    lock.acquire(false) as i32
}

/// The forms that Intel's compilers call, with a location and a thread id first.
macro_rules! located_forms {
    ($($routine:ident($lock:ty) $(-> $result:ty)? => $name:ident;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(_: usize, _: i32, lock: $lock) $(-> $result)? {
            $routine(lock)
        }
    )+};
}

located_forms! {
    omp_init_lock(Out<Lock>) => __kmpc_init_lock;
    omp_test_lock(&Lock) -> i32 => __kmpc_test_lock;
    omp_init_nest_lock(Out<NestLock>) => __kmpc_init_nest_lock;
    omp_set_nest_lock(&NestLock) => __kmpc_set_nest_lock;
    omp_unset_nest_lock(&NestLock) => __kmpc_unset_nest_lock;
    omp_test_nest_lock(&NestLock) -> i32 => __kmpc_test_nest_lock;
}

// Hints are ignored.
aliases! {
    omp_init_lock => omp_init_lock_, omp_init_lock_with_hint, omp_init_lock_with_hint_;
    omp_init_nest_lock => omp_init_nest_lock_, omp_init_nest_lock_with_hint, omp_init_nest_lock_with_hint_;
    __kmpc_init_lock => __kmpc_init_lock_with_hint;
    __kmpc_init_nest_lock => __kmpc_init_nest_lock_with_hint;
    omp_destroy_lock =>
        omp_destroy_lock_, omp_destroy_nest_lock, omp_destroy_nest_lock_, __kmpc_destroy_lock,
        __kmpc_destroy_nest_lock;
    omp_set_lock => omp_set_lock_;
    omp_unset_lock => omp_unset_lock_;
    omp_test_lock => omp_test_lock_;
    omp_set_nest_lock => omp_set_nest_lock_;
    omp_unset_nest_lock => omp_unset_nest_lock_;
    omp_test_nest_lock => omp_test_nest_lock_;
}
