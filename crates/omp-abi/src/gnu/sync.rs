//! Barriers, `single`, `critical`, `atomic`, `ordered`, cancellation and `error`.

use std::ffi::{c_char, c_void};

use raddle_omp::tool::{self, Mutex, Sync};
use raddle_omp::{Cancellable, Member};
use raddle_omp_sync::{Lock, Padded};

use crate::{ATOMIC_LOCK, c_text, error_directive, release};

static UNNAMED_CRITICAL: Padded<Lock> = Padded(Lock::new());

/// gcc makes this one call for explicit and implicit barriers.
extern "C" fn barrier() {
    Member::current().barrier(Sync::Implementation);
}

/// Says whether the region has been cancelled.
extern "C" fn cancellable_barrier() -> bool {
    barrier();
    Member::current().is_region_cancelled()
}

extern "C" fn cancel(construct: u32, is_requested: bool) -> bool {
    let construct = match construct {
        1 => Cancellable::Region,
        2 => Cancellable::Loop,
        4 => Cancellable::Sections,
        _ => Cancellable::Taskgroup,
    };
    Member::current().cancel(construct, is_requested)
}

extern "C" fn cancellation_point(construct: u32) -> bool {
    cancel(construct, false)
}

extern "C" fn single() -> bool {
    Member::current().take_single()
}

/// Null for the thread that runs the block. The others get what it passes at the end.
extern "C" fn begin_single_copy() -> *mut c_void {
    let member = Member::current();
    if member.take_single() { std::ptr::null_mut() } else { member.broadcast(None) }
}

extern "C" fn end_single_copy(data: *mut c_void) {
    Member::current().broadcast(Some(data));
}

extern "C" fn begin_critical() {
    begin_named_critical(&UNNAMED_CRITICAL);
}

extern "C" fn end_critical() {
    end_named_critical(&UNNAMED_CRITICAL);
}

/// A name is a zeroed word of the program's, which serves as the lock itself.
extern "C" fn begin_named_critical(name: &Lock) {
    tool::acquire(Mutex::Critical, name);
}

extern "C" fn end_named_critical(name: &Lock) {
    release(Mutex::Critical, name);
}

extern "C" fn begin_atomic() {
    tool::acquire(Mutex::Atomic, &ATOMIC_LOCK);
}

extern "C" fn end_atomic() {
    release(Mutex::Atomic, &ATOMIC_LOCK);
}

extern "C" fn begin_ordered() {
    Member::current().enter_ordered();
}

extern "C" fn end_ordered() {
    Member::current().leave_ordered();
}

unsafe extern "C" fn warning(text: *const c_char, length: usize) {
    // SAFETY: the arguments are passed on as they came.
    error_directive(false, unsafe { message(text, length) });
}

unsafe extern "C" fn error(text: *const c_char, length: usize) {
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

located! {
    barrier => GOMP_barrier, __kmpc_end_barrier_master;
    cancellable_barrier => GOMP_barrier_cancel;
    cancel => GOMP_cancel;
    cancellation_point => GOMP_cancellation_point;
    single => GOMP_single_start;
    begin_single_copy => GOMP_single_copy_start;
    end_single_copy => GOMP_single_copy_end;
    begin_critical => GOMP_critical_start;
    end_critical => GOMP_critical_end;
    begin_named_critical => GOMP_critical_name_start;
    end_named_critical => GOMP_critical_name_end;
    begin_atomic => GOMP_atomic_start, __kmpc_atomic_start;
    end_atomic => GOMP_atomic_end, __kmpc_atomic_end;
    begin_ordered => GOMP_ordered_start, __kmpc_ordered;
    end_ordered => GOMP_ordered_end, __kmpc_end_ordered;
    warning => GOMP_warning;
    error => GOMP_error;
}
