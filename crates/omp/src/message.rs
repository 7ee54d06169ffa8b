//! The runtime's words to the user, on standard error.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Writes `text` in one piece, so that the lines of different threads do not mix. It takes no
/// lock, which the child of a `fork` could find held.
pub fn print(text: &[u8]) {
    use std::os::fd::FromRawFd;
    // SAFETY: the descriptor is only written to, and never closed.
    let mut stderr = std::mem::ManuallyDrop::new(unsafe { std::fs::File::from_raw_fd(2) });
    // There is nowhere left to report a failure to.
    let _ = stderr.write_all(text);
}

pub fn warn(message: impl Display) {
    print(format!("raddle: {message}\n").as_bytes());
}

/// Ends the process through `exit`, so that the program's buffered output is kept.
pub fn stop(status: i32, message: impl Display) -> ! {
    static STOPPING: AtomicBool = AtomicBool::new(false);
    thread_local!(static STOPPING_HERE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    if STOPPING_HERE.replace(true) {
        // SAFETY: an exit handler got here, and `exit` must not be entered twice.
        unsafe { libc::_exit(status) }
    }
    while STOPPING.swap(true, Relaxed) {
        std::thread::sleep(std::time::Duration::MAX);
    }
    warn(message);
    std::process::exit(status)
}
