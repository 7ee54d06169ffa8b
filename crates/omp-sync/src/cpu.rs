//! How this CPU best takes a cache line for writing.
//!
//! A failing compare-and-swap does so on any. On Zen 3, a prefetch does as well between cores that
//! are far apart, and takes 40% less time between those that share a cache.

#[cfg(target_arch = "x86_64")]
static PREFETCH_IS_BETTER: std::sync::atomic::AtomicBool =
    std::sync::atomic::AtomicBool::new(false);

/// Call it once, before threads wait for each other.
pub fn identify() {
    #[cfg(target_arch = "x86_64")]
    {
        /// The base and extended fields of family 19h, in `cpuid`'s signature.
        const ZEN_3_AND_4: u32 = 0x00a0_0f00;
        let family = std::arch::x86_64::__cpuid(1).eax & 0x0ff0_0f00;
        PREFETCH_IS_BETTER.store(family == ZEN_3_AND_4, std::sync::atomic::Ordering::Relaxed);
    }
}

/// Prefetches the word's line for writing, if that is the better way here.
#[inline(always)]
pub(crate) fn prefetch_takes_line(_word: *const u32) -> bool {
    #[cfg(target_arch = "x86_64")]
    if PREFETCH_IS_BETTER.load(std::sync::atomic::Ordering::Relaxed) {
        // SAFETY: a prefetch never faults.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) _word, options(nostack, preserves_flags, readonly))
        };
        return true;
    }
    false
}
