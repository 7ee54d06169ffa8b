//! Calls and replies through shared memory.
//!
//! The two sides take turns. Each writes its words and then rings the other's bell, whose release and
//! acquire order the words. A bell is one futex word: its waiter changes it from quiet to asleep
//! before sleeping, and the ringer swaps in "rung" and wakes it if it saw "asleep". So a ring either
//! makes that change fail, or sees it.
//!
//! A rank's threads queue for the mailbox with a ticket lock. One whose call must wait gives the lock up,
//! and sleeps until `news` differs from what it read before that call. The engine changes `news` only
//! after an answer is ready, so none is missed.
//!
//! Nothing here touches `errno` or other thread-local data, since a rank's process may run this
//! code of the engine's with the rank's thread pointer.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64};
use std::time::Duration;

use rustix::thread::futex::{self, Flags, Timespec};

use crate::clocks::{UNBROKEN, nanoseconds, wall};
use crate::teams::Ledger;
use crate::{Call, Reply};

const ALL: u32 = i32::MAX as u32;
const QUIET: u32 = 0;
const RUNG: u32 = 1;
const ASLEEP: u32 = 2;
/// Of about 20 ns. Most calls are answered within these, and a wake-up across CPUs takes longer.
/// Yielding instead would give whole time slices to other programs.
const RANK_SPINS: u32 = 150;
/// So many times that, while the engine works on the call.
const ATTENDED_ROUNDS: u32 = 16;

struct Bell(AtomicU32);

impl Bell {
    fn ring(&self) {
        if self.0.swap(RUNG, Release) == ASLEEP {
            let _ = futex::wake(&self.0, Flags::empty(), 1);
        }
    }

    fn take(&self) -> bool {
        self.0.compare_exchange(RUNG, QUIET, Acquire, Relaxed).is_ok()
    }

    /// Returns whether it rang.
    fn spin(&self, spins: u32) -> bool {
        let has_rung = |_| {
            std::hint::spin_loop();
            self.0.load(Relaxed) == RUNG
        };
        (0..spins).any(has_rung) && self.take()
    }

    fn sleep(&self, limit: Option<&Timespec>) -> bool {
        if self.0.compare_exchange(QUIET, ASLEEP, Relaxed, Relaxed) != Err(RUNG) {
            let _ = futex::wait(&self.0, Flags::empty(), ASLEEP, limit);
        }
        self.take()
    }
}

/// All zeros is an unused one.
#[repr(C, align(64))]
pub struct Mailbox {
    engine_bell: Bell,
    /// The process that acts as the rank.
    pub process: AtomicI32,
    computed_nanoseconds: AtomicU64,
    call: [AtomicU64; size_of::<Call>() / 8],
    rank_bell: Bell,
    is_timed: AtomicBool,
    times_itself: AtomicBool,
    /// The engine has read the call, and has not turned to another rank. It is only a hint.
    pub is_attended: AtomicBool,
    reply: [AtomicU64; size_of::<Reply>() / 8],
    /// The wall clock and the process's CPU time when the rank last went on.
    started: [AtomicU64; 2],
    next_turn: AtomicU32,
    turn: AtomicU32,
    news: AtomicU32,
    pub ledger: Ledger,
}

impl Mailbox {
    /// For a thread of the rank's: runs `action` when no other does.
    pub fn in_turn<T>(&self, action: impl FnOnce() -> T) -> T {
        let own = self.next_turn.fetch_add(1, SeqCst);
        while let Some(turn) = Some(self.turn.load(SeqCst)).filter(|&turn| turn != own) {
            let _ = futex::wait(&self.turn, Flags::empty(), turn, None);
        }
        let result = action();
        self.turn.fetch_add(1, SeqCst);
        if self.callers() > 0 {
            let _ = futex::wake(&self.turn, Flags::empty(), ALL);
        }
        result
    }

    /// The threads that have the mailbox, or queue for it.
    pub fn callers(&self) -> u32 {
        let turn = self.turn.load(SeqCst);
        self.next_turn.load(SeqCst).wrapping_sub(turn)
    }

    pub fn news(&self) -> u32 {
        self.news.load(Acquire)
    }

    pub fn await_news(&self, known: u32) {
        while self.news() == known {
            let _ = futex::wait(&self.news, Flags::empty(), known, None);
        }
    }

    /// For the engine.
    pub fn announce(&self) {
        self.news.fetch_add(1, Release);
        let _ = futex::wake(&self.news, Flags::empty(), ALL);
    }

    /// For the rank: makes a call and waits for the reply.
    pub fn exchange(&self, call: &[u64]) -> Reply {
        self.post(call, self.computed_so_far(libc::CLOCK_PROCESS_CPUTIME_ID));
        self.await_reply()
    }

    /// The same, for a rank that times itself.
    pub fn exchange_after(&self, computed_seconds: f64, call: &[u64]) -> Reply {
        self.post(call, (computed_seconds * 1e9).round() as u64);
        self.take_reply()
    }

    fn post(&self, call: &[u64], computed: u64) {
        self.computed_nanoseconds.store(computed, Relaxed);
        self.call.iter().zip(call).for_each(|(slot, &word)| slot.store(word, Relaxed));
        self.started[0].store(0, Relaxed);
        self.engine_bell.ring();
    }

    pub fn await_reply(&self) -> Reply {
        let reply = self.take_reply();
        if self.is_timed.load(Relaxed) {
            self.started[1].store(nanoseconds(libc::CLOCK_PROCESS_CPUTIME_ID), Relaxed);
            self.started[0].store(wall(), Release);
        }
        reply
    }

    fn take_reply(&self) -> Reply {
        let mut rounds =
            (0..ATTENDED_ROUNDS).take_while(|&round| round == 0 || self.is_attended.load(Relaxed));
        if !rounds.any(|_| self.rank_bell.spin(RANK_SPINS)) {
            while !self.rank_bell.sleep(None) {}
        }
        let [kind, words @ .., ticket, seconds] =
            self.reply.each_ref().map(|word| word.load(Relaxed));
        Reply { kind, words, ticket, seconds: f64::from_bits(seconds) }
    }

    /// For the rank, when it begins to time itself.
    pub fn stop_timing(&self) {
        self.started[0].store(0, Relaxed);
        self.times_itself.store(true, Relaxed);
    }

    pub fn times_itself(&self) -> bool {
        self.times_itself.load(Relaxed)
    }

    /// CPU time leaves out what other programs take, but counts each thread, so the lesser is used.
    fn computed_so_far(&self, cpu_clock: libc::clockid_t) -> u64 {
        match self.started[0].load(Acquire) {
            0 => 0,
            start => match wall().saturating_sub(start) {
                short @ ..UNBROKEN => short,
                long => {
                    long.min(nanoseconds(cpu_clock).saturating_sub(self.started[1].load(Relaxed)))
                }
            },
        }
    }

    /// For the engine.
    pub fn answer(&self, reply: &Reply, is_timed: bool) {
        let words = [reply.kind]
            .into_iter()
            .chain(reply.words)
            .chain([reply.ticket, reply.seconds.to_bits()]);
        self.reply.iter().zip(words).for_each(|(slot, word)| slot.store(word, Relaxed));
        self.is_timed.store(is_timed, Relaxed);
        self.is_attended.store(false, Relaxed);
        self.rank_bell.ring();
    }

    /// For the engine. Returns whether there is a call or an [alert](Self::alert).
    pub fn spin_for_call(&self, spins: u32) -> bool {
        self.engine_bell.spin(spins)
    }

    pub fn await_call(&self, limit: Duration) -> bool {
        let limit = Timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
        self.engine_bell.sleep(Some(&limit))
    }

    /// Ends the engine's wait, when the rank has ended.
    pub fn alert(&self) {
        self.engine_bell.ring();
    }

    /// Returns the seconds that the rank computed before it.
    pub fn read_call(&self, call: &mut Call) -> f64 {
        self.is_attended.store(true, Relaxed);
        *call = self.call.each_ref().map(|word| word.load(Relaxed));
        self.computed_nanoseconds.load(Relaxed) as f64 * 1e-9
    }

    /// For the engine, while the rank runs.
    pub fn seconds_so_far(&self) -> f64 {
        self.cpu_clock().map_or(0.0, |clock| self.computed_so_far(clock) as f64 * 1e-9)
    }

    /// Of all the rank's threads, since it began.
    pub fn cpu_seconds(&self) -> f64 {
        self.cpu_clock().map_or(0.0, |clock| nanoseconds(clock) as f64 * 1e-9)
    }

    fn cpu_clock(&self) -> Option<libc::clockid_t> {
        let mut clock = 0;
        // SAFETY: it writes only the clock's id.
        let failure = unsafe { libc::clock_getcpuclockid(self.process.load(Relaxed), &mut clock) };
        (failure == 0).then_some(clock)
    }
}
