//! What hosting ranks needs of x86-64.

use std::arch::{asm, naked_asm};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use libc::{REG_RAX, REG_RIP, REG_RSP, ucontext_t};
pub(super) use raddle_rank_link::{stopped_call, system_call};

pub(super) const PAGE: usize = 4096;
pub(super) const AUDIT_ARCH: u32 = 0xc000_003e;
pub(super) const ARCH_SET_FS: usize = 0x1002;
const HWCAP2_FSGSBASE: u64 = 2;
const SYSCALL_LENGTH: i64 = 2;

static CAN_WRITE_FS: AtomicBool = AtomicBool::new(false);
/// The stack pointer and the address at which a copy goes on after a fault. The address is 0 outside one.
static RECOVERY: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];

/// Returns this thread's thread pointer.
pub(super) fn prepare() -> usize {
    // SAFETY: neither has conditions, and a thread's block starts with its own address.
    unsafe {
        CAN_WRITE_FS.store(libc::getauxval(libc::AT_HWCAP2) & HWCAP2_FSGSBASE != 0, Relaxed);
        let pointer;
        asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly));
        pointer
    }
}

/// # Safety
/// No code may use thread-local data until its own pointer is back.
#[inline(always)]
pub(super) unsafe fn set_thread_pointer(pointer: usize) {
    // SAFETY: the kernel says whether the instruction is allowed.
    unsafe {
        if CAN_WRITE_FS.load(Relaxed) {
            asm!("wrfsbase {}", in(reg) pointer, options(nostack));
        } else {
            system_call(libc::SYS_arch_prctl, [ARCH_SET_FS, pointer, 0, 0, 0, 0]);
        }
    }
}

pub(super) fn stack_pointer(context: &ucontext_t) -> usize {
    context.uc_mcontext.gregs[REG_RSP as usize] as usize
}

pub(super) fn instruction_pointer(context: &ucontext_t) -> usize {
    context.uc_mcontext.gregs[REG_RIP as usize] as usize
}

pub(super) fn set_result(context: &mut ucontext_t, result: isize) {
    context.uc_mcontext.gregs[REG_RAX as usize] = result as i64;
}

pub(super) fn repeat_call(context: &mut ucontext_t) {
    context.uc_mcontext.gregs[REG_RIP as usize] -= SYSCALL_LENGTH;
}

/// `int3` is reported after it has run, unlike a fault.
pub(super) fn repeat_breakpoint(context: &mut ucontext_t) {
    context.uc_mcontext.gregs[REG_RIP as usize] -= 1;
}

/// For a signal frame that has been moved by `distance`.
pub(super) fn follow_move(context: &mut ucontext_t, distance: usize) {
    let registers = &mut context.uc_mcontext.fpregs;
    *registers = registers.wrapping_byte_add(distance);
}

/// To switch to, with a signal's context next on the stack.
#[unsafe(naked)]
pub(super) extern "C" fn return_from_signal() {
    naked_asm!("mov eax, {}", "syscall", const libc::SYS_rt_sigreturn)
}

/// To switch to, with an entry point next on the stack, and then what the kernel gives a new program.
#[unsafe(naked)]
pub(super) extern "C" fn start_program() {
    naked_asm!(
        "push 0x1f80",
        "ldmxcsr [rsp]",
        "pop rax",
        "fninit",
        "xor edx, edx",
        "pop rax",
        "jmp rax"
    )
}

/// Calls `function` with three arguments. Returns false if it faulted.
///
/// # Safety
/// Faults must lead to [`recover`], and `function` must be sound to call so and to leave at any point.
#[inline(always)]
pub(super) unsafe fn call_guarded(function: *const (), arguments: [u64; 3]) -> bool {
    let is_done: u32;
    // SAFETY: every register is saved or declared lost.
    unsafe {
        asm!(
            "push rbp", "push rbx",
            "lea rax, [rip + 2f]", "mov [rip + {recovery}], rsp", "mov [rip + {recovery} + 8], rax",
            "call rcx", "mov eax, 1",
            "2:",
            "mov qword ptr [rip + {recovery} + 8], 0", "pop rbx", "pop rbp",
            recovery = sym RECOVERY, in("rcx") function,
            in("rdi") arguments[0], in("rsi") arguments[1], in("rdx") arguments[2], out("eax") is_done,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _, clobber_abi("C"),
        );
    }
    is_done != 0
}

/// glibc would copy these sizes with `rep movsb`, which on Zen 3 and 4 is several times slower for most
/// alignments. It copies a piece with vectors.
pub(super) const COPIED_IN_PIECES: std::ops::Range<usize> = PIECE + 1..1 << 20;
const PIECE: usize = 2048;

/// # Safety
/// As for `memcpy`.
pub(super) unsafe extern "C" fn copy_in_pieces(to: *mut u8, from: *const u8, bytes: usize) {
    for done in (0..bytes).step_by(PIECE) {
        // SAFETY: the piece lies within both.
        unsafe { from.add(done).copy_to(to.add(done), PIECE.min(bytes - done)) };
    }
}

/// Makes a [`call_guarded`] that has faulted return false. Returns whether there was one.
pub(super) fn recover(context: &mut ucontext_t) -> bool {
    let [stack, address] = RECOVERY.each_ref().map(|word| word.load(Relaxed) as i64);
    if address != 0 {
        for (register, value) in [(REG_RSP, stack), (REG_RIP, address), (REG_RAX, 0)] {
            context.uc_mcontext.gregs[register as usize] = value;
        }
    }
    address != 0
}
