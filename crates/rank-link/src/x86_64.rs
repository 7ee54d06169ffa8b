//! Switching stacks, and calling the kernel without the C library, on x86-64.

use std::arch::asm;

use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RSI, ucontext_t};

/// Exchanges the stack pointer with `*other`, and jumps to the address on top of the new stack. The
/// two words come out of the `switch` that left that stack. It jumps rather than returns, to spare
/// the CPU's prediction of returns.
///
/// # Safety
/// `*other` must have been left by a `switch`, or point to the address of code that expects no more.
#[inline(always)]
pub unsafe fn switch(other: *mut usize, mut first: usize, mut second: usize) -> (usize, usize) {
    // SAFETY: each register is either saved on this stack or declared lost, and so are the
    // floating-point modes. The caller vouches for the other stack.
    unsafe {
        asm!(
            "push rbp", "push rbx", "push rax",
            "stmxcsr [rsp]", "fnstcw [rsp + 4]",
            "mov eax, [rsp]", "movzx ecx, word ptr [rsp + 4]",
            "lea r8, [rip + 2f]", "push r8",
            "mov r8, [rdx]", "mov [rdx], rsp", "mov rsp, r8",
            "pop r8", "jmp r8",
            "2:",
            "cmp eax, [rsp]", "je 3f", "ldmxcsr [rsp]",
            "3:",
            "cmp cx, [rsp + 4]", "je 4f", "fldcw [rsp + 4]",
            "4:",
            "pop rax", "pop rbx", "pop rbp",
            inout("rdi") first, inout("rsi") second, inout("rdx") other => _,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("C"),
        );
    }
    (first, second)
}

/// Returns the kernel's own result, and leaves `errno` alone.
///
/// # Safety
/// As the call requires.
pub unsafe fn system_call(number: i64, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller vouches for the call.
    unsafe {
        asm!(
            "syscall", inlateout("rax") number as isize => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _, options(nostack),
        );
    }
    result
}

/// The number and the arguments of a system call that became a signal.
pub fn stopped_call(context: &ucontext_t) -> (i64, [usize; 6]) {
    let register = |index: i32| context.uc_mcontext.gregs[index as usize];
    let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9];
    (register(REG_RAX), arguments.map(|index| register(index) as usize))
}
