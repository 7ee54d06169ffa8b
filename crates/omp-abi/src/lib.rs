//! The entry points of libgomp, libomp and libiomp5. Each translates its arguments and forwards.
//!
//! The callers are compilers and their users, and the contract of every function here is its ABI's:
//! pointers are valid as that says, and a `&T` parameter is a pointer that must not be null.
//! `raddle-launch` links this crate into the shared library and gives each name its versions.

#![allow(non_snake_case)]

/// Exports `$target` under more names.
macro_rules! aliases {
    ($($target:ident => $($alias:ident),+;)+) => {$($(
        std::arch::global_asm!(
            concat!(".globl ", stringify!($alias)),
            concat!(".set ", stringify!($alias), ", {}"),
            sym $target,
        );
    )+)+};
}

#[macro_use]
mod arch;
mod gnu;
mod llvm;
mod routines;

use raddle_omp::tool;
use raddle_omp_sync::{Lock, Padded};

/// A result that the caller has made room for.
type Out<'a, T> = &'a mut std::mem::MaybeUninit<T>;

/// Guards the `atomic` constructs that no instruction can do, for both ABIs.
static ATOMIC_LOCK: Padded<Lock> = Padded(Lock::new());

const NO_REDUCTION: &str = "a task has an in_reduction item that no enclosing construct reduces";

/// Every entry point of the peers that this crate does not define is an alias of this one.
#[unsafe(no_mangle)]
extern "C" fn raddle_missing_entry_point() -> ! {
    raddle_omp::guard::missing_entry_point()
}

/// The host is device 0, and also -1.
fn is_host(device: i32) -> bool {
    matches!(device, -1 | 0)
}

#[inline(always)]
fn release(kind: tool::Mutex, lock: &Lock) {
    lock.release();
    tool::released(kind, lock);
}

/// The `error` directive.
fn error_directive(is_fatal: bool, text: Option<&[u8]>) {
    tool::error(is_fatal, text.unwrap_or_default());
    let detail =
        text.map(|text| format!(": {}", String::from_utf8_lossy(text))).unwrap_or_default();
    if is_fatal {
        raddle_omp::message::stop(1, format!("fatal error directive reached{detail}"));
    }
    raddle_omp::message::warn(format!("error directive reached{detail}"));
}

/// The bytes of a C string, or `None` for a null pointer.
unsafe fn c_text<'a>(text: *const std::ffi::c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller passes a terminated string.
    (!text.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(text) }.to_bytes())
}
