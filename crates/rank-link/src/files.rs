//! The engine's files in memory, which a rank's process reaches through `/proc`.

use std::ffi::{CStr, c_void};

/// Maps the start of one, to be read and written. It does not allocate.
pub fn map_file(path: &CStr, bytes: usize) -> Option<*mut c_void> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the path is terminated, and the mapping replaces nothing. It fails if the file did not open.
    let start = unsafe {
        let file = libc::open(path.as_ptr(), libc::O_RDWR);
        let start = libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, file, 0);
        libc::close(file);
        start
    };
    (start != libc::MAP_FAILED).then_some(start)
}
