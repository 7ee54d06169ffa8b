//! The C library's sleeps, in simulated time.

use std::ffi::{c_int, c_uint};
use std::sync::atomic::Ordering::Relaxed;

use libc::{clockid_t, timespec, timeval};
use raddle_rank_link::ask;

use crate::clocks::{self, CPU_TIME, SECOND, nanoseconds, next, to_timespec};
use crate::{engine, teams};

/// Returns whether it did. If not, the C library must sleep, or find fault with the time.
pub(crate) fn simulate(nanoseconds: Option<i64>) -> bool {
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

pub(crate) fn length(time: Option<&timespec>) -> Option<i64> {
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
