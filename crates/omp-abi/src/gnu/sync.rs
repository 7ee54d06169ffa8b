//! Barriers, `single`, `critical`, `atomic`, `ordered` and `error`.

use std::ffi::{c_char, c_void};

use raddle_omp::Member;
use raddle_omp_sync::{Lock, Padded};

use crate::{ATOMIC_LOCK, c_text, error_directive};

static UNNAMED_CRITICAL: Padded<Lock> = Padded(Lock::new());

#[unsafe(no_mangle)]
extern "C" fn GOMP_barrier() {
    Member::current().barrier();
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_single_start() -> bool {
    Member::current().take_single()
}

/// Null for the thread that runs the block. The others get what it passes to `_end`.
#[unsafe(no_mangle)]
extern "C" fn GOMP_single_copy_start() -> *mut c_void {
    let member = Member::current();
    if member.take_single() { std::ptr::null_mut() } else { member.broadcast(None) }
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_single_copy_end(data: *mut c_void) {
    Member::current().broadcast(Some(data));
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_critical_start() {
    UNNAMED_CRITICAL.acquire();
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_critical_end() {
    UNNAMED_CRITICAL.release();
}

/// A name is a zeroed word of the program's, which serves as the lock itself.
#[unsafe(no_mangle)]
extern "C" fn GOMP_critical_name_start(name: &Lock) {
    name.acquire();
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_critical_name_end(name: &Lock) {
    name.release();
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_atomic_start() {
    ATOMIC_LOCK.acquire();
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_atomic_end() {
    ATOMIC_LOCK.release();
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_ordered_start() {
    Member::current().enter_ordered();
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_ordered_end() {
    Member::current().leave_ordered();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_warning(text: *const c_char, length: usize) {
    // SAFETY: the arguments are passed on as they came.
    error_directive(false, unsafe { message(text, length) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_error(text: *const c_char, length: usize) {
    // SAFETY: the arguments are passed on as they came.
    error_directive(true, unsafe { message(text, length) });
}

/// A length of -1 marks a C string.
unsafe fn message<'a>(text: *const c_char, length: usize) -> Option<&'a [u8]> {
    // SAFETY: the text is null, terminated, or of the given length.
    unsafe {
        if text.is_null() || length == usize::MAX {
            c_text(text)
        } else {
            Some(std::slice::from_raw_parts(text.cast(), length))
        }
    }
}

aliases! {
    GOMP_barrier => __kmpc_barrier, __kmpc_end_barrier_master;
    GOMP_atomic_start => __kmpc_atomic_start;
    GOMP_atomic_end => __kmpc_atomic_end;
    GOMP_ordered_start => __kmpc_ordered;
    GOMP_ordered_end => __kmpc_end_ordered;
}
