//! The C library's clocks, in simulated time.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use libc::{clockid_t, timespec, timeval};

use crate::engine;

pub(crate) const SECOND: i64 = 1_000_000_000;

/// The C library's own function of this name and type.
macro_rules! next {
    ($name:ident: fn($($parameter:ty),*) -> $result:ty) => {{
        use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
        static FOUND: AtomicUsize = AtomicUsize::new(0);
        if FOUND.load(Relaxed) == 0 {
            FOUND.store($crate::clocks::find_next(concat!(stringify!($name), "\0")), Relaxed);
        }
        std::mem::transmute::<usize, unsafe extern "C" fn($($parameter),*) -> $result>(FOUND.load(Relaxed))
    }};
}
pub(crate) use next;

pub(crate) fn find_next(name: &str) -> usize {
    let name = name.as_ptr().cast();
    // SAFETY: both texts are terminated. An older `dlsym` gives the oldest version of a name, which
    // for condition variables has another layout.
    unsafe {
        let newer = libc::dlvsym(libc::RTLD_NEXT, name, c"GLIBC_2.3.2".as_ptr());
        (if newer.is_null() { libc::dlsym(libc::RTLD_NEXT, name) } else { newer }) as usize
    }
}

/// What each kind of clock shows at simulated time 0, in nanoseconds.
static DATE: AtomicI64 = AtomicI64::new(0);
static UPTIME: AtomicI64 = AtomicI64::new(0);
/// A waiting rank is busy, as under a real MPI, so only sleeps are taken off this one.
pub(crate) static CPU_TIME: AtomicI64 = AtomicI64::new(0);

/// The uptime is the same in each run, so that differences of it round alike.
pub(crate) fn start_on(date: u64) {
    DATE.store(date as i64 * SECOND, Relaxed);
    UPTIME.store(SECOND, Relaxed);
}

/// The program may have read the real clocks already, and they must not jump.
pub(crate) fn go_on_from_now() {
    DATE.store(real(libc::CLOCK_REALTIME), Relaxed);
    UPTIME.store(real(libc::CLOCK_MONOTONIC), Relaxed);
    CPU_TIME.store(real(libc::CLOCK_PROCESS_CPUTIME_ID), Relaxed);
}

pub(crate) fn nanoseconds(time: &timespec) -> i64 {
    time.tv_sec.saturating_mul(SECOND).saturating_add(time.tv_nsec)
}

pub(crate) fn to_timespec(nanoseconds: i64) -> timespec {
    timespec { tv_sec: nanoseconds / SECOND, tv_nsec: nanoseconds % SECOND }
}

fn to_timeval(nanoseconds: i64) -> timeval {
    timeval { tv_sec: nanoseconds / SECOND, tv_usec: nanoseconds % SECOND / 1000 }
}

pub(crate) fn real(clock: clockid_t) -> i64 {
    raddle_rank_link::clocks::nanoseconds(clock) as i64
}

/// None if this clock stays real.
pub(crate) fn simulated(clock: clockid_t) -> Option<i64> {
    let start = match clock {
        _ if !engine::is_attached() => return None,
        libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_TAI => &DATE,
        libc::CLOCK_MONOTONIC
        | libc::CLOCK_MONOTONIC_RAW
        | libc::CLOCK_MONOTONIC_COARSE
        | libc::CLOCK_BOOTTIME => &UPTIME,
        libc::CLOCK_PROCESS_CPUTIME_ID => &CPU_TIME,
        libc::CLOCK_THREAD_CPUTIME_ID if engine::is_main_thread() => &CPU_TIME,
        _ => return None,
    };
    Some(((engine::seconds() * 1e9 + 0.5) as i64).saturating_add(start.load(Relaxed)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: clockid_t, time: &mut timespec) -> c_int {
    let Some(now) = simulated(clock) else {
        // SAFETY: the arguments are the caller's.
        return unsafe { next!(clock_gettime: fn(clockid_t, *mut timespec) -> c_int)(clock, time) };
    };
    *time = to_timespec(now);
    0
}

fn read(clock: clockid_t) -> i64 {
    let mut time = to_timespec(0);
    // SAFETY: the clocks that we pass exist.
    unsafe { clock_gettime(clock, &mut time) };
    nanoseconds(&time)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gettimeofday(time: Option<&mut timeval>, zone: *mut c_void) -> c_int {
    if !zone.is_null() {
        // SAFETY: the zone is the caller's.
        unsafe { libc::syscall(libc::SYS_gettimeofday, 0usize, zone) };
    }
    if let Some(time) = time {
        *time = to_timeval(read(libc::CLOCK_REALTIME));
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn time(copy: Option<&mut libc::time_t>) -> libc::time_t {
    let seconds = read(libc::CLOCK_REALTIME) / SECOND;
    if let Some(copy) = copy {
        *copy = seconds;
    }
    seconds
}

#[unsafe(no_mangle)]
extern "C" fn timespec_get(time: &mut timespec, base: c_int) -> c_int {
    const TIME_UTC: c_int = 1;
    if base != TIME_UTC {
        // SAFETY: the arguments are the caller's.
        return unsafe { next!(timespec_get: fn(*mut timespec, c_int) -> c_int)(time, base) };
    }
    *time = to_timespec(read(libc::CLOCK_REALTIME));
    base
}

#[unsafe(no_mangle)]
extern "C" fn clock() -> libc::clock_t {
    read(libc::CLOCK_PROCESS_CPUTIME_ID) / 1000
}

#[unsafe(no_mangle)]
extern "C" fn times(mut used: Option<&mut libc::tms>) -> libc::clock_t {
    const TICK: i64 = SECOND / 100;
    // SAFETY: the argument is the caller's.
    let ticks =
        unsafe { next!(times: fn(Option<&mut libc::tms>) -> libc::clock_t)(used.as_deref_mut()) };
    let Some(uptime) = simulated(libc::CLOCK_MONOTONIC) else { return ticks };
    if let Some(used) = used {
        let busy = uptime - UPTIME.load(Relaxed) + CPU_TIME.load(Relaxed);
        (used.tms_utime, used.tms_stime) = (busy / TICK, 0);
    }
    uptime / TICK
}

#[unsafe(no_mangle)]
extern "C" fn getrusage(who: c_int, used: &mut libc::rusage) -> c_int {
    // SAFETY: the arguments are the caller's.
    let result = unsafe { next!(getrusage: fn(c_int, *mut libc::rusage) -> c_int)(who, used) };
    if who == libc::RUSAGE_SELF
        && let Some(busy) = simulated(libc::CLOCK_PROCESS_CPUTIME_ID)
    {
        (used.ru_utime, used.ru_stime) = (to_timeval(busy), to_timeval(0));
    }
    result
}
