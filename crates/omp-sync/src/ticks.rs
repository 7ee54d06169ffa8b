//! A clock for rough guesses, several times cheaper than the system's.

/// The time in units of about a nanosecond, give or take a factor of two.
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
