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

/// LLVM's runtime passes floating-point controls to a team on x86 only, so there are none here.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FloatControl;

impl FloatControl {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn adopt(self) {}
}
