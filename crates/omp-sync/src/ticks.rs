//! The clocks of the runtime's own waits. They bypass the C library, whose clocks a simulator may replace.

use std::time::Duration;

use rustix::time::{ClockId, Timespec, clock_gettime};

pub fn uptime() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default()
}

pub(crate) fn sleep(length: Duration) {
    let _ = rustix::thread::nanosleep(&Timespec::try_from(length).unwrap_or_default());
}

/// The time in units of about a nanosecond, give or take a factor of two. It is several times cheaper.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn rough_nanoseconds() -> u64 {
    // SAFETY: it only reads the time-stamp counter, which runs at 1 to 4 GHz.
    unsafe { std::arch::x86_64::_rdtsc() / 2 }
}

#[cfg(target_arch = "aarch64")]
#[inline]
pub fn rough_nanoseconds() -> u64 {
    let (count, hertz): (u64, u64);
    // SAFETY: Linux lets programs read the virtual counter and its frequency.
    unsafe {
        std::arch::asm!("mrs {}, cntvct_el0", "mrs {}, cntfrq_el0", out(reg) count, out(reg) hertz, options(nomem, nostack));
    }
    count.wrapping_mul((1_000_000_000 / hertz.max(1)).max(1))
}
