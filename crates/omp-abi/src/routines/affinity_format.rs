//! The affinity format routines. Fortran passes each string's length after the other arguments.

use std::ffi::c_char;
use std::slice;

use raddle_omp::affinity_format::{self, line};
use raddle_omp::{Runtime, message};

use crate::c_text;

fn format() -> Vec<u8> {
    Runtime::get();
    affinity_format::get()
}

fn set_format(format: &[u8]) {
    // The set-up would otherwise come later and put the default back.
    Runtime::get();
    affinity_format::set(format);
}

/// Copies as much of `text` as fits before a terminator, and returns its whole length.
unsafe fn give_c(text: &[u8], buffer: *mut u8, size: usize) -> usize {
    if !buffer.is_null() && size > 0 {
        let length = text.len().min(size - 1);
        // SAFETY: the buffer has `size` bytes.
        unsafe {
            buffer.copy_from(text.as_ptr(), length);
            buffer.add(length).write(0);
        }
    }
    text.len()
}

/// Copies as much of `text` as fits, pads it with blanks, and returns its whole length.
unsafe fn give_fortran(text: &[u8], buffer: *mut u8, size: usize) -> usize {
    // SAFETY: the buffer has `size` bytes.
    unsafe {
        buffer.write_bytes(b' ', size);
        buffer.copy_from(text.as_ptr(), text.len().min(size));
    }
    text.len()
}

unsafe fn fortran_text<'a>(text: *const u8, length: usize) -> &'a [u8] {
    // SAFETY: the string has `length` bytes.
    if length == 0 { &[] } else { unsafe { slice::from_raw_parts(text, length) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_set_affinity_format(format: *const c_char) {
    // SAFETY: the format is terminated.
    set_format(unsafe { c_text(format) }.unwrap_or_default());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_set_affinity_format_(format: *const u8, length: usize) {
    // SAFETY: the arguments are passed on as they came.
    set_format(unsafe { fortran_text(format, length) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_get_affinity_format(buffer: *mut u8, size: usize) -> usize {
    // SAFETY: the arguments are passed on as they came.
    unsafe { give_c(&format(), buffer, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_get_affinity_format_(buffer: *mut u8, size: usize) -> usize {
    // SAFETY: the arguments are passed on as they came.
    unsafe { give_fortran(&format(), buffer, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_capture_affinity(
    buffer: *mut u8,
    size: usize,
    format: *const c_char,
) -> usize {
    // SAFETY: the format is null or terminated, and the buffer is passed on as it came.
    unsafe { give_c(&affinity_format::expand(c_text(format).unwrap_or_default()), buffer, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_capture_affinity_(
    buffer: *mut u8,
    format: *const u8,
    size: usize,
    length: usize,
) -> usize {
    // SAFETY: the arguments are passed on as they came.
    unsafe { give_fortran(&affinity_format::expand(fortran_text(format, length)), buffer, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_display_affinity(format: *const c_char) {
    // SAFETY: the format is null or terminated.
    message::print(&line(unsafe { c_text(format) }.unwrap_or_default()));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_display_affinity_(format: *const u8, length: usize) {
    // SAFETY: the arguments are passed on as they came.
    message::print(&line(unsafe { fortran_text(format, length) }));
}

/// libomp's users get the line on standard output.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompc_display_affinity(format: *const c_char) {
    // SAFETY: the format is null or terminated, and `printf` reads the stated number of bytes.
    unsafe {
        let line = line(c_text(format).unwrap_or_default());
        libc::printf(c"%.*s".as_ptr(), line.len() as i32, line.as_ptr());
    }
}

aliases! {
    omp_set_affinity_format => ompc_set_affinity_format;
    omp_get_affinity_format => ompc_get_affinity_format;
    omp_capture_affinity => ompc_capture_affinity;
}
