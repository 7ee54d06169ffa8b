pub(crate) const REGISTER_ARGUMENTS: usize = 8;

/// Defines the entry point `$name`, which calls `unsafe extern "C" fn $target(&Arguments)`.
macro_rules! variadic {
    ($name:ident => $target:ident) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "mov x9, sp",
                "stp x29, x30, [sp, #-96]!",
                ".cfi_def_cfa_offset 96",
                ".cfi_offset x29, -96",
                ".cfi_offset x30, -88",
                "mov x29, sp",
                "stp x0, x1, [sp, #16]",
                "stp x2, x3, [sp, #32]",
                "stp x4, x5, [sp, #48]",
                "stp x6, x7, [sp, #64]",
                "str x9, [sp, #80]",
                "add x0, sp, #16",
                "bl {}",
                "ldp x29, x30, [sp], #96",
                ".cfi_def_cfa_offset 0",
                ".cfi_restore x29",
                ".cfi_restore x30",
                "ret",
                ".cfi_endproc",
                sym $target,
            )
        }
    };
}

/// Calls `function` with `registers`, followed by `count` arguments from `stack`.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call(
    function: usize,
    registers: &[usize; REGISTER_ARGUMENTS],
    stack: *const usize,
    count: usize,
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "sub x9, x29, x3, lsl #3",
        "and sp, x9, #-16",
        "b 3f",
        "2:",
        "ldr x9, [x2, x3, lsl #3]",
        "str x9, [sp, x3, lsl #3]",
        "3:",
        "subs x3, x3, #1",
        "b.hs 2b",
        "mov x16, x0",
        "ldp x6, x7, [x1, #48]",
        "ldp x4, x5, [x1, #32]",
        "ldp x2, x3, [x1, #16]",
        "ldp x0, x1, [x1]",
        "blr x16",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}
