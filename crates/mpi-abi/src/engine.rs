//! Making a call, from whichever thread and process the rank is on.
//!
//! A rank on the engine's thread has no other threads. Elsewhere they share one mailbox, so a thread
//! holds `HOLDER` for a whole call, including any callback and the calls inside it.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use raddle_mpi_table::Function;
use raddle_rank_link::{Mailbox, Reply, Seat, ask, tell};

use crate::{clocks, start};

pub(crate) static SEAT: Seat = Seat {
    engine: AtomicPtr::new(null_mut()),
    parking: AtomicPtr::new(null_mut()),
    mailbox: AtomicPtr::new(null_mut()),
};
/// The thread that started the process, or that initialised MPI.
pub(crate) static MAIN_THREAD: AtomicUsize = AtomicUsize::new(0);
static HOLDER: AtomicUsize = AtomicUsize::new(0);
/// Set while the holder uses the mailbox, which a signal handler of its own must then leave alone.
static IS_EXCHANGING: AtomicBool = AtomicBool::new(false);
/// The rank's time at the last reply, and the real time at which another thread first saw it.
static LAST_SECONDS: AtomicU64 = AtomicU64::new(0);
static SEEN_AT: AtomicU64 = AtomicU64::new(0);
/// The latest estimate that was given out.
static ESTIMATE: AtomicU64 = AtomicU64::new(0);

pub(crate) fn this_thread() -> usize {
    // SAFETY: it has no conditions.
    unsafe { libc::pthread_self() as usize }
}

pub(crate) fn is_main_thread() -> bool {
    MAIN_THREAD.load(Relaxed) == this_thread()
}

fn is_on_engine_thread() -> bool {
    !SEAT.engine.load(Relaxed).is_null()
}

/// Whether this process is a rank.
pub(crate) fn is_attached() -> bool {
    is_on_engine_thread() || !SEAT.mailbox.load(Acquire).is_null()
}

pub(crate) fn attach() {
    if !is_attached() {
        start::attach_late();
    }
}

#[inline(always)]
pub(crate) fn call(words: &[u64]) -> u64 {
    const INIT: u64 = ask::FIRST_FUNCTION + Function::Init as u64;
    const INIT_THREAD: u64 = ask::FIRST_FUNCTION + Function::Init_thread as u64;
    if matches!(words[0], INIT | INIT_THREAD) {
        MAIN_THREAD.store(this_thread(), Relaxed);
    }
    match switch_to(&SEAT.engine, words) {
        Some(reply) if reply.kind == tell::VALUE => reply.words[0],
        Some(reply) => obey(*reply),
        None => call_by_mail(words),
    }
}

/// The reply holds until the next call.
#[inline(always)]
pub(crate) fn switch_to(other: &AtomicPtr<usize>, words: &[u64]) -> Option<&'static Reply> {
    let other = other.load(Relaxed);
    #[cfg(target_arch = "x86_64")]
    if !other.is_null() {
        // SAFETY: the engine put a stack that waits for us there, and gives back a reply of its own.
        return Some(unsafe {
            let (reply, _) = raddle_rank_link::switch(other, words.as_ptr() as usize, words.len());
            &*(reply as *const Reply)
        });
    }
    let _ = (other, words);
    None
}

#[inline(never)]
fn call_by_mail(words: &[u64]) -> u64 {
    attach();
    let is_nested = HOLDER.load(Relaxed) == this_thread();
    while !is_nested && HOLDER.compare_exchange(0, this_thread(), Acquire, Relaxed).is_err() {
        crate::sleeps::really(20_000);
    }
    let value = obey(exchange(words));
    if !is_nested {
        HOLDER.store(0, Release);
    }
    value
}

fn exchange(words: &[u64]) -> Reply {
    if let Some(reply) = switch_to(&SEAT.engine, words) {
        return *reply;
    }
    // SAFETY: the rank is attached, and a mailbox is never unmapped.
    let mailbox: &Mailbox = unsafe { &*SEAT.mailbox.load(Acquire) };
    IS_EXCHANGING.store(true, Relaxed);
    let mut reply = mailbox.exchange(words);
    if reply.kind == tell::PARK {
        reply = switch_to(&SEAT.parking, &[]).copied().unwrap_or(reply);
    }
    IS_EXCHANGING.store(false, Relaxed);
    LAST_SECONDS.store(reply.seconds.to_bits(), Relaxed);
    SEEN_AT.store(0, Relaxed);
    reply
}

/// Does what the engine asks until it gives the call's result.
#[inline(never)]
fn obey(mut reply: Reply) -> u64 {
    type Callback = extern "C" fn(u64, u64, u64, u64, u64, u64) -> std::ffi::c_int;
    loop {
        let [first, a, b, c, d, e, f] = reply.words;
        // SAFETY: the engine passes only functions that the program gave it, with the arguments that
        // MPI promises them, and frees only what it had allocated or was told to free. A function
        // ignores arguments beyond its own.
        let result = unsafe {
            match reply.kind {
                tell::CALL => std::mem::transmute::<u64, Callback>(first)(a, b, c, d, e, f) as u64,
                tell::ALLOCATE => libc::malloc(first as usize) as u64,
                tell::FREE => {
                    libc::free(first as *mut _);
                    0
                }
                _ => return first,
            }
        };
        reply = exchange(&[ask::DONE, result]);
    }
}

/// Whether this thread's clock reads and sleeps go to the engine. Were a helper thread's sleeps
/// simulated, it would race the rank's time ahead.
pub(crate) fn keeps_time() -> bool {
    let is_free = || [0, this_thread()].contains(&HOLDER.load(Relaxed));
    is_on_engine_thread() || is_main_thread() && is_free() && !IS_EXCHANGING.load(Relaxed)
}

/// The simulated time. Other threads than the main one add real time to what it last heard.
pub(crate) fn seconds() -> f64 {
    if keeps_time() {
        return f64::from_bits(call(&[ask::CLOCK]));
    }
    let now = clocks::real(libc::CLOCK_MONOTONIC) as u64;
    let seen_at = SEEN_AT.compare_exchange(0, now, Relaxed, Relaxed).err().unwrap_or(now);
    let estimate =
        f64::from_bits(LAST_SECONDS.load(Relaxed)) + now.saturating_sub(seen_at) as f64 * 1e-9;
    // The bits of positive numbers are ordered as the numbers are.
    f64::from_bits(ESTIMATE.fetch_max(estimate.to_bits(), Relaxed)).max(estimate)
}
