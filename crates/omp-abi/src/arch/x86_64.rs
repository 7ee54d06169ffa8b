pub(crate) const REGISTER_ARGUMENTS: usize = 6;

/// Defines the entry point `$name`, which calls `unsafe extern "C" fn $target(&Arguments)`.
macro_rules! variadic {
    ($name:ident => $target:ident) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "lea rax, [rsp + 8]",
                "sub rsp, 56",
                ".cfi_def_cfa_offset 64",
                "mov [rsp], rdi",
                "mov [rsp + 8], rsi",
                "mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx",
                "mov [rsp + 32], r8",
                "mov [rsp + 40], r9",
                "mov [rsp + 48], rax",
                "mov rdi, rsp",
                "call {}",
                "add rsp, 56",
                ".cfi_def_cfa_offset 8",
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
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "lea rax, [8 * rcx]",
        "sub rsp, rax",
        "and rsp, -16",
        "jmp 3f",
        "2:",
        "mov rax, [rdx + 8 * rcx]",
        "mov [rsp + 8 * rcx], rax",
        "3:",
        "sub rcx, 1",
        "jnc 2b",
        "mov r11, rdi",
        "mov rdi, [rsi]",
        "mov rdx, [rsi + 16]",
        "mov rcx, [rsi + 24]",
        "mov r8, [rsi + 32]",
        "mov r9, [rsi + 40]",
        "mov rsi, [rsi + 8]",
        "xor eax, eax",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
