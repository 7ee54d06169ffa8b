//! Borrowing a thread's faults, single steps and system calls, through x86-64 Linux's own interfaces.

use std::cell::{Cell, UnsafeCell};
use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use libc::{
    REG_EFL, REG_ERR, REG_RAX, REG_RIP, SIGSEGV, SIGSYS, SIGTRAP, SYS_prctl, SYS_rt_sigaction,
    SYS_rt_sigprocmask, SYS_sigaltstack, siginfo_t, stack_t, ucontext_t,
};
use raddle_rank_link::{stopped_call, system_call};

use super::WATCH;

/// The values of the byte that says whether system calls become signals.
pub(super) const ALLOW: u8 = 0;
pub(super) const BLOCK: u8 = 1;
const PR_SET_SYSCALL_USER_DISPATCH: usize = 59;
const SA_RESTORER: usize = 0x0400_0000;
const SIGNALS: [c_int; 3] = [SIGSEGV, SIGTRAP, SIGSYS];
const TRAP_FLAG: i64 = 1 << 8;
/// In a page fault's error code.
const IS_WRITE: i64 = 2;
/// It would show the program the trap flag.
const PUSHF: u8 = 0x9c;

/// The kernel's `sigaction`: the handler, the flags, the restorer and the mask.
type Action = [usize; 4];

#[repr(C)]
pub(super) struct Handlers {
    programs_actions: [Cell<Action>; 3],
    programs_stack: Cell<stack_t>,
    stack: UnsafeCell<[u8; 128 << 10]>,
}

fn call(number: i64, [a, b, c, d, e]: [usize; 5]) -> bool {
    // SAFETY: the calls of this file change only how this thread takes signals, and write only what they
    // are given.
    unsafe { system_call(number, [a, b, c, d, e, 0]) == 0 }
}

/// Lets system calls through again. Returns false if the kernel cannot divert them, as before Linux 5.11.
pub(super) fn stop_dispatch() -> bool {
    call(SYS_prctl, [PR_SET_SYSCALL_USER_DISPATCH, 0, 0, 0, 0])
}

/// The unwinder knows a signal's frame by the bytes after the first.
#[unsafe(naked)]
extern "C" fn restorer() {
    std::arch::naked_asm!("nop", "mov rax, {}", "syscall", "ud2", const libc::SYS_rt_sigreturn)
}

impl Handlers {
    /// It declines if the program blocks one of the signals, or is on a signal stack.
    pub(super) fn install(&self, dispatch: &AtomicU8) -> bool {
        let (restorer, mut blocked) = (restorer as *const () as usize + 1, 0u64);
        call(SYS_rt_sigprocmask, [0, 0, &raw mut blocked as usize, 8, 0]);
        let stack = stack_t {
            ss_sp: self.stack.get().cast(),
            ss_flags: 0,
            ss_size: size_of_val(&self.stack),
        };
        if SIGNALS.iter().any(|signal| blocked & 1 << (signal - 1) != 0)
            || !call(
                SYS_sigaltstack,
                [&raw const stack as usize, self.programs_stack.as_ptr() as usize, 0, 0, 0],
            )
        {
            return false;
        }
        let flags = (libc::SA_SIGINFO | libc::SA_ONSTACK) as usize | SA_RESTORER;
        let action: Action = [on_signal as *const () as usize, flags, restorer, 0];
        for (signal, earlier) in SIGNALS.into_iter().zip(&self.programs_actions) {
            call(
                SYS_rt_sigaction,
                [signal as usize, &raw const action as usize, earlier.as_ptr() as usize, 8, 0],
            );
        }
        let is_on = call(
            SYS_prctl,
            [PR_SET_SYSCALL_USER_DISPATCH, 1, restorer, 11, dispatch.as_ptr() as usize],
        );
        if !is_on {
            self.remove();
        }
        is_on
    }

    pub(super) fn remove(&self) {
        stop_dispatch();
        for (signal, earlier) in SIGNALS.into_iter().zip(&self.programs_actions) {
            call(SYS_rt_sigaction, [signal as usize, earlier.as_ptr() as usize, 0, 8, 0]);
        }
        call(SYS_sigaltstack, [self.programs_stack.as_ptr() as usize, 0, 0, 0, 0]);
    }
}

/// When the watch ends, the instruction is run again, and a fault of the program's own goes to its handler.
extern "C" fn on_signal(signal: c_int, details: &siginfo_t, context: *mut c_void) {
    // SAFETY: the handler is installed only while there is a watch, and the kernel passes the context.
    let (watch, context) = unsafe { (&*WATCH.load(Relaxed), &mut *context.cast::<ucontext_t>()) };
    let (dispatch, (number, arguments)) =
        (watch.dispatch.swap(ALLOW, SeqCst), stopped_call(context));
    let registers = &mut context.uc_mcontext.gregs;
    let [code, flags, error] = [REG_RIP, REG_EFL, REG_ERR].map(|index| registers[index as usize]);
    registers[REG_EFL as usize] &= !TRAP_FLAG;
    let (goes_on, length) = match signal {
        SIGSEGV => {
            // SAFETY: a fault has an address. Its instruction can be read, unless that address is its own.
            let (address, is_pushf) = unsafe {
                let address = details.si_addr() as u64;
                (address, error & IS_WRITE != 0 && *(code as *const u8) == PUSHF)
            };
            let goes_on = !is_pushf && watch.on_fault(address, code as u64, error & IS_WRITE != 0);
            registers[REG_EFL as usize] |= if goes_on { TRAP_FLAG } else { 0 };
            (goes_on, 0)
        }
        SIGTRAP => {
            watch.after_step();
            // Otherwise it is a breakpoint, which has run.
            (flags & TRAP_FLAG != 0, 1)
        }
        _ => {
            let result = watch.on_system_call(number, arguments, code as u64);
            registers[REG_RAX as usize] = result.map_or(number, |result| result as i64);
            (result.is_some(), 2)
        }
    };
    if goes_on {
        watch.dispatch.store(dispatch, SeqCst);
    } else {
        watch.turn_off();
        watch.span_count.set(0);
        registers[REG_RIP as usize] -= length;
        // A signal stack cannot be replaced while it is in use, but returning does that.
        context.uc_stack = watch.handlers.programs_stack.get();
    }
}
