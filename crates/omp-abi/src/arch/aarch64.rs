pub(crate) const REGISTER_ARGUMENTS: usize = 8;

/// Defines the function `$name`, which calls `unsafe extern "C" fn $target(&Arguments)`.
macro_rules! variadic {
    ($(#[$attribute:meta])? $name:ident => $target:ident) => {
        $(#[$attribute])?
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

/// Defines entry points that go on to `$target`. While a tool may be on, they first note their
/// caller for it, which a Rust function cannot find out.
macro_rules! located {
    ($($target:path => $($name:ident),+;)+) => {$($(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "adrp x9, {is_on}",
                "ldrb w9, [x9, :lo12:{is_on}]",
                "cbz w9, 2f",
                "mrs x9, tpidr_el0",
                "adrp x10, :gottprel:raddle_omp_locals",
                "ldr x10, [x10, #:gottprel_lo12:raddle_omp_locals]",
                "add x9, x9, x10",
                "mov x10, sp",
                "str x30, [x9, #{return_address}]",
                "str x10, [x9, #{frame}]",
                "2:",
                "b {target}",
                ".cfi_endproc",
                is_on = sym raddle_omp::tool::IS_ON,
                target = sym $target,
                return_address = const raddle_omp::RETURN_ADDRESS_SLOT,
                frame = const raddle_omp::CALLER_FRAME_SLOT,
            )
        }
    )+)+};
}

/// Calls `function` with `registers`, followed by `count` arguments from `stack`. It first stores
/// its frame pointer at `frame`.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call(
    function: usize,
    registers: &[usize; REGISTER_ARGUMENTS],
    stack: *const usize,
    count: usize,
    frame: *mut usize,
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "str x29, [x4]",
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
