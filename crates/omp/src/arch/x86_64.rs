use std::arch::asm;

#[inline(always)]
pub(crate) fn load_local<const OFFSET: usize, T>() -> *const T {
    let value;
    // SAFETY: this is the psABI's initial-exec sequence for a word of our own TLS block.
    unsafe {
        asm!(
            "mov {value}, qword ptr [rip + raddle_omp_locals@GOTTPOFF]",
            "mov {value}, qword ptr fs:[{value} + {OFFSET}]",
            value = out(reg) value,
            OFFSET = const OFFSET,
            options(nostack, preserves_flags, readonly, pure),
        );
    }
    value
}

#[inline(always)]
pub(crate) fn store_local<const OFFSET: usize, T>(value: *const T) {
    // SAFETY: as in `load_local`.
    unsafe {
        asm!(
            "mov {block}, qword ptr [rip + raddle_omp_locals@GOTTPOFF]",
            "mov qword ptr fs:[{block} + {OFFSET}], {value}",
            block = out(reg) _,
            value = in(reg) value,
            OFFSET = const OFFSET,
            options(nostack, preserves_flags),
        );
    }
}

#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prefetcht0 [{}]", in(reg) address, options(nostack, preserves_flags, readonly)) }
}

#[inline(always)]
pub(crate) fn prefetch_for_writing(address: usize) {
    // SAFETY: a prefetch never faults, and CPUs without this one take it for no operation.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly)) }
}

/// Keeps a reading of the clock from overtaking the loads before it.
#[inline(always)]
pub(crate) fn finish_loads() {
    // SAFETY: it only waits.
    unsafe { asm!("lfence", options(nostack, preserves_flags)) }
}

/// Calls `function` with two words, from a frame whose frame pointer it first stores at `frame`.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call_from_frame(
    first: usize,
    second: usize,
    function: usize,
    frame: *mut usize,
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        "mov [rcx], rbp",
        "call rdx",
        "pop rbp",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
    )
}

/// Rounding, flush-to-zero and exception masks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FloatControl {
    sse: u32,
    x87: u16,
}

impl FloatControl {
    const SSE_STATUS_FLAGS: u32 = 0x3f;

    #[inline]
    pub(crate) fn current() -> Self {
        let (mut sse, mut x87) = (0u32, 0u16);
        // SAFETY: each instruction stores a control register in a local of its size.
        unsafe {
            asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &mut sse, in(reg) &mut x87, options(nostack, preserves_flags));
        }
        Self { sse: sse & !Self::SSE_STATUS_FLAGS, x87 }
    }

    #[inline]
    pub(crate) fn adopt(self) {
        if self != Self::current() {
            // SAFETY: the values came from these registers. They are the program's own mode, under
            // which its calls into the runtime run anyway.
            unsafe {
                asm!("ldmxcsr [{}]", "fnclex", "fldcw [{}]", in(reg) &self.sse, in(reg) &self.x87, options(nostack, readonly));
            }
        }
    }
}
