//! Real time, in nanoseconds. It bypasses the C library, whose clocks are simulated in a rank.

use rustix::time::{ClockId, clock_gettime};

/// The kernel cannot run another thread and come back within so long. So the wall clock will do for shorter
/// stretches of CPU time, and needs no system call.
pub const UNBROKEN: u64 = 1500;

/// The first call looks for the kernel's function, and may allocate.
pub fn wall() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// A process's own clocks never fail.
pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only `time`.
    unsafe { libc::syscall(libc::SYS_clock_gettime, clock, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
