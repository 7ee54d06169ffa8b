//! Waits that end at a time, which the program has read from a simulated clock.

use std::arch::asm;
use std::ffi::{c_int, c_long};

use libc::{ETIMEDOUT, timespec};

use crate::clocks::{self, next, to_timespec};
use crate::sleeps::{length, simulate};

/// glibc's `thrd_timedout`.
const C11_TIMED_OUT: c_int = 4;

/// The kernel knows only real time, so it waits for as long as is left until the simulated deadline.
/// `wait` returns `too_late` if the time ran out, or else -1 with that in `errno`.
fn wait_until(
    deadline: Option<&timespec>,
    too_late: c_int,
    wait: impl FnOnce(Option<&timespec>) -> c_int,
) -> c_int {
    // A condition variable hides its clock, but no machine has been up since 1990.
    let is_date = deadline.is_some_and(|deadline| deadline.tv_sec > 20 * 365 * 86_400);
    let clock = if is_date { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC };
    let rest = length(deadline).and_then(|time| Some((time - clocks::simulated(clock)?).max(0)));
    let Some(rest) = rest else { return wait(deadline) };
    let result = wait(Some(&to_timespec(clocks::real(clock).saturating_add(rest))));
    // SAFETY: it is this thread's `errno`.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: as above.
    let cause = unsafe { *errno };
    if result == too_late || result == -1 && cause == too_late {
        simulate(Some(rest));
    }
    // SAFETY: as above.
    unsafe { *errno = cause };
    result
}

macro_rules! deadlines {
    ($too_late:expr; $($name:ident($($parameter:ident)*))*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: usize,)* deadline: Option<&timespec>) -> c_int {
            // SAFETY: the arguments are the caller's, but for a deadline that means the same.
            wait_until(deadline, $too_late, |deadline| unsafe {
                next!($name: fn($(deadlines!(@word $parameter),)* Option<&timespec>) -> c_int)($($parameter,)* deadline)
            })
        }
    )*};
    (@word $parameter:ident) => { usize };
}

deadlines! {
    ETIMEDOUT;
    pthread_clockjoin_np(thread result clock)
    pthread_timedjoin_np(thread result)
    pthread_rwlock_clockrdlock(lock clock)
    pthread_rwlock_clockwrlock(lock clock)
    pthread_rwlock_timedrdlock(lock)
    pthread_rwlock_timedwrlock(lock)
    pthread_cond_timedwait(condition mutex)
    pthread_cond_clockwait(condition mutex clock)
    pthread_mutex_timedlock(mutex)
    pthread_mutex_clocklock(mutex clock)
    sem_timedwait(semaphore)
    sem_clockwait(semaphore clock)
}

deadlines! {
    C11_TIMED_OUT;
    cnd_timedwait(condition mutex)
    mtx_timedlock(mutex)
}

/// C++'s futures and Rust's locks give their deadlines to the kernel through this. Its variable
/// arguments are passed as fixed ones are.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    if number != libc::SYS_futex || b as c_int & libc::FUTEX_CMD_MASK != libc::FUTEX_WAIT_BITSET {
        // SAFETY: the arguments are the caller's.
        return unsafe { enter_kernel(number, [a, b, c, d, e, f]) };
    }
    // SAFETY: as above, but for a deadline that means the same.
    unsafe {
        wait_until((d as *const timespec).as_ref(), ETIMEDOUT, |deadline| {
            let deadline = deadline.map_or(0, |deadline| std::ptr::from_ref(deadline) as usize);
            enter_kernel(number, [a, b, c, deadline, e, f]) as c_int
        })
    }
    .into()
}

/// The C library's `syscall`. Looking that up could allocate, and allocators call it.
///
/// # Safety
/// The kernel does to this process what the call says.
unsafe fn enter_kernel(number: c_long, [a, b, c, d, e, f]: [usize; 6]) -> c_long {
    let result: c_long;
    // SAFETY: these are the registers of Linux's convention, and `errno` is this thread's own.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _,
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") a => result,
            in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f,
        );
        if let -4095..0 = result {
            *libc::__errno_location() = -result as c_int;
            return -1;
        }
    }
    result
}
