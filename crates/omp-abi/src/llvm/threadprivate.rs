//! Threadprivate variables of compilers that do not use thread-local storage for them.

use std::ffi::c_void;

use raddle_omp::threadprivate::{self, Cache, Lifecycle};

use super::Location;

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_threadprivate(
    _: Location,
    _: i32,
    original: *mut c_void,
    size: usize,
) -> *mut c_void {
    // SAFETY: the arguments are passed on as they came.
    unsafe { threadprivate::copy(original, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_threadprivate_cached(
    _: Location,
    _: i32,
    original: *mut c_void,
    size: usize,
    cache: &Cache,
) -> *mut c_void {
    // SAFETY: the arguments are passed on as they came.
    unsafe { threadprivate::cached_copy(original, size, cache) }
}

/// No compiler passes the copy constructor.
#[unsafe(no_mangle)]
extern "C" fn __kmpc_threadprivate_register(
    _: Location,
    original: *mut c_void,
    construct: Option<unsafe extern "C" fn(*mut c_void) -> *mut c_void>,
    _copy_construct: *const c_void,
    destroy: Option<unsafe extern "C" fn(*mut c_void)>,
) {
    threadprivate::register(original, Lifecycle { construct, destroy });
}
