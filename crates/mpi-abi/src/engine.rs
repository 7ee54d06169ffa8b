//! Making a call, from whichever thread and process the rank is on.
//!
//! A rank on the engine's thread has no other threads. Elsewhere they take turns with one mailbox.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use raddle_mpi_table::Function;
use raddle_rank_link::{Mailbox, Reply, Seat, ask, tell};

use crate::{checked, clocks, errands, start, teams};

pub(crate) static SEAT: Seat = Seat {
    engine: AtomicPtr::new(null_mut()),
    parking: AtomicPtr::new(null_mut()),
    mailbox: AtomicPtr::new(null_mut()),
};
/// The thread that started the process, or that initialised MPI.
pub(crate) static MAIN_THREAD: AtomicUsize = AtomicUsize::new(0);
static LAST_CALLER: AtomicUsize = AtomicUsize::new(0);
/// Added to the first word of each call.
pub(crate) static ABI_BITS: AtomicU64 = AtomicU64::new(0);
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

pub(crate) fn is_on_engine_thread() -> bool {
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
pub(crate) fn call(words: &mut [u64]) -> u64 {
    const fn asking(function: Function) -> u64 {
        ask::FIRST_FUNCTION + function as u64
    }
    const STARTS: [u64; 3] =
        [asking(Function::Init), asking(Function::Init_thread), asking(Function::Session_init)];
    if STARTS.contains(&words[0]) {
        MAIN_THREAD.store(this_thread(), Relaxed);
        if !is_on_engine_thread() {
            start::find_abi();
        }
        start::start_folding();
    }
    if checked::IS_ON.load(Relaxed) { checked::call(words) } else { forward(words) }
}

#[inline(always)]
pub(crate) fn forward(words: &mut [u64]) -> u64 {
    words[0] |= ABI_BITS.load(Relaxed);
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
fn call_by_mail(words: &mut [u64]) -> u64 {
    attach();
    words[0] |= ABI_BITS.load(Relaxed);
    obey(exchange(words))
}

pub(crate) fn mailbox() -> &'static Mailbox {
    // SAFETY: the rank is attached, and a mailbox is never unmapped.
    unsafe { &*SEAT.mailbox.load(Acquire) }
}

fn exchange(words: &mut [u64]) -> Reply {
    if let Some(reply) = switch_to(&SEAT.engine, words) {
        return *reply;
    }
    let mut news = mailbox().news();
    let mut reply = exchange_once(words);
    while reply.kind == tell::WAIT {
        mailbox().await_news(news);
        news = mailbox().news();
        reply = exchange_once(&mut [ask::RESUME, reply.ticket]);
    }
    reply
}

fn exchange_once(words: &mut [u64]) -> Reply {
    let timing = teams::keeper().map(|keeper| (keeper, (keeper.pause)()));
    let reply = mailbox().in_turn(|| {
        if ![0, this_thread()].contains(&LAST_CALLER.swap(this_thread(), Relaxed)) {
            words[0] |= ask::OTHER_THREAD;
        }
        let reply = match timing {
            None => mailbox().exchange(words),
            Some((_, seconds)) => {
                let computed = (seconds - f64::from_bits(LAST_SECONDS.load(Relaxed))).max(0.0);
                mailbox().exchange_after(computed / mailbox().ledger.terms.factor.get(), words)
            }
        };
        LAST_SECONDS.fetch_max(reply.seconds.to_bits(), Relaxed);
        reply
    });
    let parked = (reply.kind == tell::PARK).then(|| switch_to(&SEAT.parking, &[])).flatten();
    let reply = parked.copied().unwrap_or(reply);
    LAST_SECONDS.fetch_max(reply.seconds.to_bits(), Relaxed);
    SEEN_AT.store(0, Relaxed);
    timing.inspect(|(keeper, _)| (keeper.resume)(reply.seconds));
    reply
}

/// Does what the engine asks until it gives the call's result.
#[inline(never)]
fn obey(mut reply: Reply) -> u64 {
    while reply.kind != tell::VALUE {
        // SAFETY: the reply is the engine's.
        reply = exchange(&mut [ask::DONE, unsafe { errands::run(&reply) }, reply.ticket]);
    }
    reply.words[0]
}

/// Whether this thread's clock reads and sleeps go to the engine. Were a helper thread's sleeps
/// simulated, it would race the rank's time ahead. A signal handler must not wait for its own thread.
pub(crate) fn keeps_time() -> bool {
    is_on_engine_thread() || is_main_thread() && mailbox().callers() == 0
}

/// The simulated time. Threads other than the main one and those of teams add real time to what it last heard.
pub(crate) fn seconds() -> f64 {
    if let Some(seconds) = teams::seconds() {
        return seconds;
    } else if keeps_time() {
        return f64::from_bits(call(&mut [ask::CLOCK]));
    }
    let now = clocks::real(libc::CLOCK_MONOTONIC) as u64;
    let seen_at = SEEN_AT.compare_exchange(0, now, Relaxed, Relaxed).err().unwrap_or(now);
    let estimate =
        f64::from_bits(LAST_SECONDS.load(Relaxed)) + now.saturating_sub(seen_at) as f64 * 1e-9;
    // The bits of positive numbers are ordered as the numbers are.
    f64::from_bits(ESTIMATE.fetch_max(estimate.to_bits(), Relaxed)).max(estimate)
}
