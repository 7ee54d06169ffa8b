//! The engine's thread, on which ranks run until they make a call or trap.
//!
//! A seccomp filter turns each system call of a rank's into a signal, and so does a fault. The handler
//! only switches to the engine, which decides what to do. It runs on a stack of its own, so that a rank
//! that has overflowed its stack gets here too. A trap's frame stays there while the engine runs, and
//! the next signal would overwrite it. So ticks use the stack that they interrupt, and the engine must not
//! fault meanwhile.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::{io, mem, ptr, slice};

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter, ucontext_t,
};
use raddle_rank_link::{Reply, switch};

use super::cpu;
use super::nursery::RANKS;
use crate::maps;

/// From the timer that finds ranks which run for long. Nothing else uses this signal.
pub(super) const TICK: c_int = libc::SIGSTKFLT;
pub(super) const TRAPS: [c_int; 7] =
    [TICK, libc::SIGSYS, libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP];
/// These mean the same on any thread of the address space.
const HARMLESS: [i64; 10] = [
    libc::SYS_brk,
    libc::SYS_clock_getres,
    libc::SYS_getcpu,
    libc::SYS_getrandom,
    libc::SYS_madvise,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_sched_yield,
    libc::SYS_sysinfo,
    libc::SYS_uname,
];
const SIGNAL_STACK: usize = 64 << 10;
/// Added to a signal's number, where a call would have its length.
const TRAPPED: usize = 1 << 16;

/// The stack pointer of whichever side is not running.
static OTHER: AtomicUsize = AtomicUsize::new(0);
/// 0 in the engine. In a rank, 1 until the first tick and then 2.
static RUNNING: AtomicU8 = AtomicU8::new(0);

pub(super) enum Yield<'a> {
    Call(&'a [u64]),
    /// The context stays put until the rank is entered again, or until the next trap.
    Trap(c_int, &'a mut ucontext_t),
}

pub(super) struct EngineThread {
    thread_pointer: usize,
    signal_stack_end: usize,
}

impl EngineThread {
    pub(super) fn new() -> io::Result<Self> {
        let stack = Box::leak(Box::<[u8]>::new_uninit_slice(SIGNAL_STACK));
        let stack =
            libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: SIGNAL_STACK };
        // SAFETY: the stack is never freed. The handler may be left without returning, so it blocks
        // no signals.
        unsafe {
            libc::sigaltstack(&stack, ptr::null_mut());
            let (mut action, mut traps) = (mem::zeroed::<libc::sigaction>(), mem::zeroed());
            action.sa_sigaction = on_trap as *const () as usize;
            for signal in TRAPS {
                let own_stack = if signal == TICK { 0 } else { libc::SA_ONSTACK };
                action.sa_flags =
                    libc::SA_SIGINFO | libc::SA_NODEFER | libc::SA_RESTART | own_stack;
                libc::sigaction(signal, &action, ptr::null_mut());
                libc::sigaddset(&mut traps, signal);
            }
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &traps, ptr::null_mut());
        }
        install_filter()?;
        Ok(Self {
            thread_pointer: cpu::prepare(),
            signal_stack_end: stack.ss_sp as usize + SIGNAL_STACK,
        })
    }

    /// From now on, a rank that runs for long traps with a [`TICK`].
    pub(super) fn start_ticking(&self) {
        let period = libc::timespec { tv_sec: 0, tv_nsec: 20_000_000 };
        // SAFETY: zeros are a valid event, and the signal has its handler.
        unsafe {
            let (mut event, mut timer) = (mem::zeroed::<libc::sigevent>(), ptr::null_mut());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, TICK);
            event.sigev_notify_thread_id = std::process::id() as i32;
            if libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) == 0 {
                let times = libc::itimerspec { it_interval: period, it_value: period };
                libc::timer_settime(timer, 0, &times, ptr::null_mut());
            }
        }
    }

    /// What a rank switches with.
    pub(super) fn other_stack(&self) -> *mut usize {
        OTHER.as_ptr()
    }

    /// Runs a rank until it yields, and returns its new stack pointer too.
    ///
    /// # Safety
    /// The two pointers must be those of a rank that is not running.
    #[inline(always)]
    pub(super) unsafe fn enter<'a>(
        &self,
        stack: usize,
        thread_pointer: usize,
        reply: &Reply,
    ) -> (usize, Yield<'a>) {
        OTHER.store(stack, Relaxed);
        RUNNING.store(1, Relaxed);
        // SAFETY: nothing of ours runs under the rank's thread pointer. The rank gives back its call,
        // and the handler its context, and each stays put until it is entered again.
        unsafe {
            cpu::set_thread_pointer(thread_pointer);
            let (address, length) = switch(OTHER.as_ptr(), &raw const *reply as usize, 0);
            cpu::set_thread_pointer(self.thread_pointer);
            RUNNING.store(0, Relaxed);
            let outcome = match length.checked_sub(TRAPPED) {
                None => Yield::Call(slice::from_raw_parts(address as *const u64, length)),
                Some(signal) => Yield::Trap(signal as c_int, &mut *(address as *mut ucontext_t)),
            };
            (OTHER.load(Relaxed), outcome)
        }
    }

    /// A trap's context, and the rest of the kernel's frame above it.
    pub(super) fn frame_of<'a>(&self, signal: c_int, context: &'a ucontext_t) -> &'a [u8] {
        let end = if signal == TICK { cpu::stack_pointer(context) } else { self.signal_stack_end };
        let start = &raw const *context as usize;
        // SAFETY: the kernel put the frame just below that end.
        unsafe { slice::from_raw_parts(start as *const u8, end - start) }
    }

    /// The signal stack from `address` on.
    ///
    /// # Safety
    /// The address must be in it.
    pub(super) unsafe fn signal_frames<'a>(&self, address: usize) -> &'a mut [u8] {
        // SAFETY: the stack is ours, and no handler runs.
        unsafe { slice::from_raw_parts_mut(address as *mut u8, self.signal_stack_end - address) }
    }
}

extern "C" fn on_trap(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the thread's context. While a rank runs, the engine waits in `enter`.
    unsafe {
        // Other threads have no signal stack, and their faults are raddle's own.
        let context = context.cast::<ucontext_t>();
        let is_engine_thread = (*context).uc_stack.ss_size == SIGNAL_STACK;
        let running = if is_engine_thread { RUNNING.load(Relaxed) } else { 0 };
        if signal == TICK && (running < 2 || !RANKS.contains(&cpu::stack_pointer(&*context))) {
            // It may have come in the middle of a switch, or of this handler.
            RUNNING.store(2 * running.min(1), Relaxed);
        } else if running > 0 {
            switch(OTHER.as_ptr(), context as usize, TRAPPED + signal as usize);
        } else if !(is_engine_thread && cpu::recover(&mut *context)) {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

/// It lets through what is harmless, and whatever comes from code that is loaded now, which is ours.
fn install_filter() -> io::Result<()> {
    // The offsets in `struct seccomp_data`.
    let [number, architecture, address_low, address_high] = [0, 4, 8, 12];
    let step = |code: u32, k: u32, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let jump = |test, value, if_true, if_false| step(BPF_JMP | test, value, if_true, if_false);
    let (allow, trap) =
        (step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0), step(BPF_RET, libc::SECCOMP_RET_TRAP, 0, 0));

    let mut steps = vec![load(architecture), jump(BPF_JEQ, cpu::AUDIT_ARCH, 1, 0), trap];
    for code in maps::of("self")?.iter().filter(|mapping| mapping.access.contains('x')) {
        let (first, last) = (code.range.start, code.range.end - 1);
        for high in first >> 32..=last >> 32 {
            let (least, most) =
                (first.max(high << 32) as u32, last.min(high << 32 | 0xffff_ffff) as u32);
            steps.extend([load(address_high), jump(BPF_JEQ, high as u32, 0, 4), load(address_low)]);
            steps.extend([jump(BPF_JGE, least, 0, 2), jump(BPF_JGT, most, 1, 0), allow]);
        }
    }
    steps.push(load(number));
    steps.extend(HARMLESS.iter().flat_map(|&call| [jump(BPF_JEQ, call as u32, 0, 1), allow]));
    steps.push(trap);

    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: both concern only this thread, and the kernel copies the program. Without the flag, some
    // kernels would turn on a mitigation that slows computation.
    let has_failed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
            || libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                &program,
            ) != 0
    };
    if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}
