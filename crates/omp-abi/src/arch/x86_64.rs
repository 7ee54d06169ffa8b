pub(crate) const REGISTER_ARGUMENTS: usize = 6;

/// Defines the function `$name`, which calls `unsafe extern "C" fn $target(&Arguments)`.
macro_rules! variadic {
    ($(#[$attribute:meta])? $name:ident => $target:ident) => {
        $(#[$attribute])?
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

/// Defines entry points that go on to `$target`. While a tool may be on, they first note their
/// caller for it, which a Rust function cannot find out.
macro_rules! located {
    ($($target:path => $($name:ident),+;)+) => {$($(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                // The test and its jump must not straddle a cache line.
                ".p2align 4",
                ".cfi_startproc",
                "cmp byte ptr [rip + {is_on}], 0",
                "je {target}",
                "mov r11, qword ptr [rip + raddle_omp_locals@GOTTPOFF]",
                "mov r10, [rsp]",
                "mov fs:[r11 + {return_address}], r10",
                "lea r10, [rsp + 8]",
                "mov fs:[r11 + {frame}], r10",
                "jmp {target}",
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
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov [r8], rbp",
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
