//! The C library's sleeps and deadlines, in simulated time.

use std::ffi::{c_int, c_uint};
use std::sync::atomic::Ordering::Relaxed;

use libc::{clockid_t, timespec, timeval};
use raddle_rank_link::ask;

use crate::clocks::{self, CPU_TIME, SECOND, nanoseconds, next, to_timespec};
use crate::{engine, teams};

/// Returns whether it did. If not, the C library must sleep, or find fault with the time.
fn simulate(nanoseconds: Option<i64>) -> bool {
    let Some(nanoseconds) = nanoseconds.filter(|&time| time >= 0) else { return false };
    let is_ours = !teams::note_sleep(nanoseconds as f64 * 1e-9)
        && engine::is_attached()
        && engine::keeps_time();
    if is_ours {
        engine::call(&mut [ask::SLEEP, nanoseconds as u64]);
        CPU_TIME.store(CPU_TIME.load(Relaxed).saturating_sub(nanoseconds), Relaxed);
    }
    is_ours
}

fn length(time: Option<&timespec>) -> Option<i64> {
    time.filter(|time| (0..SECOND).contains(&time.tv_nsec)).map(nanoseconds)
}

/// Functions that return 0 after sleeping for as long as their arguments say.
macro_rules! sleeps {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) = $length:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> c_int {
            // SAFETY: the arguments are the caller's.
            if simulate($length) { 0 } else { unsafe { next!($name: fn($($type),*) -> c_int)($($parameter),*) } }
        }
    )*};
}

sleeps! {
    fn sleep(seconds: c_uint) = Some(i64::from(seconds) * SECOND);
    fn usleep(microseconds: c_uint) = Some(i64::from(microseconds) * 1000);
    fn nanosleep(time: Option<&timespec>, left: usize) = length(time);
    fn thrd_sleep(time: Option<&timespec>, left: usize) = length(time);
    fn poll(files: usize, count: libc::nfds_t, milliseconds: c_int) =
        (count == 0).then(|| i64::from(milliseconds) * 1_000_000);
}

/// As on Linux, it leaves in `limit` the time that it did not sleep.
#[unsafe(no_mangle)]
unsafe extern "C" fn select(
    count: c_int,
    read: usize,
    write: usize,
    faults: usize,
    limit: Option<&mut timeval>,
) -> c_int {
    let length = |limit: &timeval| {
        limit.tv_sec.saturating_mul(SECOND).saturating_add(limit.tv_usec.saturating_mul(1000))
    };
    let has_no_files = count == 0 || read | write | faults == 0;
    match limit {
        Some(limit) if has_no_files && simulate(Some(length(limit))) => {
            *limit = timeval { tv_sec: 0, tv_usec: 0 };
            0
        }
        // SAFETY: the arguments are the caller's.
        limit => unsafe {
            next!(select: fn(c_int, usize, usize, usize, Option<&mut timeval>) -> c_int)(
                count, read, write, faults, limit,
            )
        },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_nanosleep(
    clock: clockid_t,
    flags: c_int,
    time: Option<&timespec>,
    left: usize,
) -> c_int {
    let is_absolute = flags & libc::TIMER_ABSTIME != 0;
    let rest = length(time).and_then(|time| match is_absolute {
        true => Some((time - clocks::simulated(clock)?).max(0)),
        false => Some(time),
    });
    if simulate(rest) {
        return 0;
    }
    let relative = rest.filter(|_| is_absolute).map(to_timespec);
    let (flags, time) = if relative.is_some() { (0, relative.as_ref()) } else { (flags, time) };
    // SAFETY: the arguments are the caller's, or mean the same.
    unsafe {
        next!(clock_nanosleep: fn(clockid_t, c_int, Option<&timespec>, usize) -> c_int)(
            clock, flags, time, left,
        )
    }
}

/// The kernel knows only real time, so it waits for as long as is left until the simulated deadline.
fn wait_until(deadline: Option<&timespec>, wait: impl FnOnce(Option<&timespec>) -> c_int) -> c_int {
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
    if result == libc::ETIMEDOUT || result == -1 && cause == libc::ETIMEDOUT {
        simulate(Some(rest));
    }
    // SAFETY: as above.
    unsafe { *errno = cause };
    result
}

macro_rules! deadlines {
    ($($name:ident($($parameter:ident)*))*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: usize,)* deadline: Option<&timespec>) -> c_int {
            // SAFETY: the arguments are the caller's, but for a deadline that means the same.
            wait_until(deadline, |deadline| unsafe {
                next!($name: fn($(deadlines!(@word $parameter),)* Option<&timespec>) -> c_int)($($parameter,)* deadline)
            })
        }
    )*};
    (@word $parameter:ident) => { usize };
}

deadlines! {
    pthread_cond_timedwait(condition mutex)
    pthread_cond_clockwait(condition mutex clock)
    pthread_mutex_timedlock(mutex)
    pthread_mutex_clocklock(mutex clock)
    sem_timedwait(semaphore)
    sem_clockwait(semaphore clock)
}
