//! libomp's extensions for waiting, stack sizes and memory.

use std::ffi::c_void;
use std::time::Duration;

use raddle_omp::Runtime;
use raddle_omp_sync::spin;

/// In milliseconds, with `INT_MAX` for ever. It applies to every thread.
#[unsafe(no_mangle)]
extern "C" fn kmp_set_blocktime(milliseconds: i32) {
    // The set-up would otherwise come later and put the default back.
    Runtime::get();
    spin::set_limit(match milliseconds {
        i32::MAX => Duration::MAX,
        _ => Duration::from_millis(milliseconds.max(0) as u64),
    });
}

#[unsafe(no_mangle)]
extern "C" fn kmp_get_blocktime() -> i32 {
    Runtime::get();
    spin::limit().as_millis().try_into().unwrap_or(i32::MAX)
}

#[unsafe(no_mangle)]
extern "C" fn kmp_set_stacksize_s(bytes: usize) {
    Runtime::get().set_stack_bytes(bytes);
}

#[unsafe(no_mangle)]
extern "C" fn kmp_set_stacksize_s_(bytes: &usize) {
    kmp_set_stacksize_s(*bytes);
}

#[unsafe(no_mangle)]
extern "C" fn kmp_set_stacksize(bytes: i32) {
    kmp_set_stacksize_s(bytes.max(0) as usize);
}

#[unsafe(no_mangle)]
extern "C" fn kmp_get_stacksize_s() -> usize {
    Runtime::get().stack_bytes()
}

#[unsafe(no_mangle)]
extern "C" fn kmp_get_stacksize() -> i32 {
    kmp_get_stacksize_s().try_into().unwrap_or(i32::MAX)
}

/// libomp has a heap for each thread. glibc's `malloc` does too.
macro_rules! heap_routines {
    ($($name:ident($($argument:ident: $type:ty),+) $(-> $result:ty)? => $libc:ident;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),+) $(-> $result)? {
            // SAFETY: the routine has the contract of its namesake in the C library.
            unsafe { libc::$libc($($argument),+) }
        }
    )+};
}

heap_routines! {
    kmp_malloc(size: usize) -> *mut c_void => malloc;
    kmp_calloc(count: usize, size: usize) -> *mut c_void => calloc;
    kmp_realloc(memory: *mut c_void, size: usize) -> *mut c_void => realloc;
    kmp_free(memory: *mut c_void) => free;
}

#[unsafe(no_mangle)]
extern "C" fn kmp_aligned_malloc(size: usize, alignment: usize) -> *mut c_void {
    if !alignment.is_power_of_two() {
        return std::ptr::null_mut();
    }
    // SAFETY: the alignment is valid.
    unsafe { libc::memalign(alignment, size) }
}

fortran_forms! {
    kmp_set_blocktime => kmp_set_blocktime_;
    kmp_set_stacksize => kmp_set_stacksize_;
}

aliases! {
    kmp_set_blocktime => kmpc_set_blocktime;
    kmp_get_blocktime => kmp_get_blocktime_;
    kmp_set_stacksize => kmpc_set_stacksize;
    kmp_set_stacksize_s => kmpc_set_stacksize_s;
    kmp_get_stacksize => kmp_get_stacksize_;
    kmp_get_stacksize_s => kmp_get_stacksize_s_;
    kmp_malloc => kmpc_malloc;
    kmp_calloc => kmpc_calloc;
    kmp_realloc => kmpc_realloc;
    kmp_free => kmpc_free;
    kmp_aligned_malloc => kmpc_aligned_malloc;
}
