//! `libraddle`. `raddle.h` states each function's contract, and a test holds the two together.
//!
//! No layout crosses the boundary: there are only numbers, strings, arrays of numbers and opaque handles.

#![allow(clippy::missing_safety_doc, reason = "the contracts are in raddle.h")]

mod likwid;
mod regions;
mod sessions;
mod topology;

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int};

/// 1,000 times the major number, which changes when a program could break, plus the minor one.
const INTERFACE: c_int = 1000;

thread_local! {
    static ERROR: RefCell<CString> = RefCell::default();
}

fn terminated(text: &str) -> CString {
    CString::new(text.replace('\0', "")).expect("it has no zero")
}

/// Keeps the cause for `raddle_error`.
fn or_failure<T>(outcome: Result<T, String>, failure: T) -> T {
    outcome.unwrap_or_else(|cause| {
        let _ = ERROR.try_with(|error| error.replace(terminated(&cause)));
        failure
    })
}

/// Null is empty.
unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller passes a terminated string.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

unsafe fn string(text: *const c_char) -> String {
    // SAFETY: as above.
    String::from_utf8_lossy(unsafe { bytes(text) }).into_owned()
}

#[unsafe(no_mangle)]
pub extern "C" fn raddle_interface_version() -> c_int {
    INTERFACE
}

#[unsafe(no_mangle)]
pub extern "C" fn raddle_error() -> *const c_char {
    ERROR.try_with(|error| error.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
