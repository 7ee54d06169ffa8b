use std::arch::asm;

#[inline(always)]
fn local<const OFFSET: usize, T>() -> *mut *const T {
    let (thread_pointer, block): (*mut *const T, usize);
    // SAFETY: this is the psABI's initial-exec sequence for our own TLS block.
    unsafe {
        asm!(
            "mrs {thread_pointer}, tpidr_el0",
            "adrp {block}, :gottprel:raddle_omp_locals",
            "ldr {block}, [{block}, #:gottprel_lo12:raddle_omp_locals]",
            thread_pointer = out(reg) thread_pointer,
            block = out(reg) block,
            options(nostack, preserves_flags, nomem, pure),
        );
    }
    thread_pointer.wrapping_byte_add(block + OFFSET)
}

#[inline(always)]
pub(crate) fn load_local<const OFFSET: usize, T>() -> *const T {
    // SAFETY: the word is this thread's own.
    unsafe { local::<OFFSET, T>().read() }
}

#[inline(always)]
pub(crate) fn store_local<const OFFSET: usize, T>(value: *const T) {
    // SAFETY: the word is this thread's own.
    unsafe { local::<OFFSET, T>().write(value) }
}

#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe {
        asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly))
    }
}

#[inline(always)]
pub(crate) fn prefetch_for_writing(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe {
        asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly))
    }
}

/// Keeps a reading of the clock from overtaking the loads before it.
#[inline(always)]
pub(crate) fn finish_loads() {
    // SAFETY: it only waits.
    unsafe { asm!("dsb ld", "isb", options(nostack, preserves_flags)) }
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
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        "str x29, [x3]",
        "blr x2",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

/// LLVM's runtime passes floating-point controls to a team on x86 only, so there are none here.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FloatControl;

impl FloatControl {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn adopt(self) {}
}
