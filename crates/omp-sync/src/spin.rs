//! How a thread passes the time before it sleeps.
//!
//! Yielding helps when the awaited thread needs this very CPU. When another process has the CPU,
//! it hands over a whole time slice for a wait of microseconds. So each thread notes the CPU it was
//! last seen on, and yields only while another of the runtime's threads is noted there too. The
//! notes are hints: a stale one costs time, never correctness.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;
use std::{hint, thread};

/// Most hand-overs between running threads end within this many pauses.
const FIRST_PAUSES: u32 = 4;
/// Pauses between looks at the clock and the CPU notes.
const PAUSES_PER_CHECK: u32 = 128;
/// Yields between looks at the clock.
const YIELDS_PER_CHECK: u32 = 8;
/// Below this limit the clock is read at each yield, since a few yields to a crowd would overshoot it.
const SHORT_LIMIT: Duration = Duration::from_micros(200);
/// A thread that moved here in the middle of its work has left no note, so yield now and then.
const BLIND_YIELD_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(2);
const NOWHERE: usize = usize::MAX;

static SPIN_NANOSECONDS: AtomicU64 = AtomicU64::new(0);
static THREADS_ON_CPU: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; 1024];

thread_local! {
    static NOTED_CPU: Cell<usize> = const { Cell::new(NOWHERE) };
    static EXPECTS_COMPANY: Cell<bool> = const { Cell::new(false) };
}

/// Sets how long every wait spins before it sleeps.
pub fn set_limit(limit: Duration) {
    SPIN_NANOSECONDS.store(limit.as_nanos().try_into().unwrap_or(u64::MAX), Relaxed);
}

/// The limit in force. One of centuries comes back as [`Duration::MAX`].
pub fn limit() -> Duration {
    match SPIN_NANOSECONDS.load(Relaxed) {
        u64::MAX => Duration::MAX,
        nanoseconds => Duration::from_nanos(nanoseconds),
    }
}

/// Notes where this thread is, and says whether another thread is noted there.
pub fn note_cpu() -> bool {
    // SAFETY: it takes no arguments and has no preconditions.
    let cpu = unsafe { libc::sched_getcpu() } as usize % THREADS_ON_CPU.len();
    if NOTED_CPU.get() != cpu {
        leave_cpu();
        THREADS_ON_CPU[cpu].fetch_add(1, Relaxed);
        NOTED_CPU.set(cpu);
    }
    THREADS_ON_CPU[cpu].load(Relaxed) > 1
}

/// Withdraws this thread's note, before it sleeps or ends.
pub fn leave_cpu() {
    if let Some(threads) = THREADS_ON_CPU.get(NOTED_CPU.replace(NOWHERE)) {
        threads.fetch_sub(1, Relaxed);
    }
}

/// Makes this thread's next wait yield: it has started or woken a thread, which the kernel may
/// have queued right here, where it cannot leave a note until it runs.
pub fn expect_company() {
    EXPECTS_COMPANY.set(true);
}

/// Drops every note. For the child of a `fork`, whose other threads are gone.
pub fn forget_other_threads() {
    NOTED_CPU.set(NOWHERE);
    THREADS_ON_CPU.iter().for_each(|threads| threads.store(0, Relaxed));
}

/// The state of one wait.
pub struct Spinner {
    pauses_left: u32,
    checks: u32,
    expects_company: bool,
    started: Option<Duration>,
    next_blind_yield: Duration,
    naps: u32,
}

impl Default for Spinner {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl Spinner {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            pauses_left: FIRST_PAUSES,
            checks: 0,
            expects_company: false,
            started: None,
            next_blind_yield: BLIND_YIELD_INTERVAL,
            naps: 0,
        }
    }

    /// Waits a moment. False means that the time for spinning is up.
    #[inline]
    pub fn spin(&mut self, pauses: u32) -> bool {
        if self.pauses_left == 0 {
            return self.check();
        }
        self.pauses_left = self.pauses_left.saturating_sub(pauses);
        (0..pauses).for_each(|_| hint::spin_loop());
        true
    }

    /// Waits a moment for something that nobody will announce.
    pub fn spin_or_nap(&mut self) {
        if self.naps > 0 || !self.spin(1) {
            self.naps += 1;
            crate::ticks::sleep(
                LONGEST_NAP.min(Duration::from_micros(10).saturating_mul(self.naps)),
            );
        }
    }

    #[inline(never)]
    fn check(&mut self) -> bool {
        if SPIN_NANOSECONDS.load(Relaxed) == 0 {
            return false;
        }
        self.expects_company |= EXPECTS_COMPANY.take();
        let mut must_yield = note_cpu() || self.expects_company;
        self.checks = self.checks.wrapping_add(1);
        let is_time_to_look =
            !must_yield || self.checks.is_multiple_of(YIELDS_PER_CHECK) || limit() < SHORT_LIMIT;
        if self.checks > 1 && is_time_to_look {
            let now = crate::ticks::uptime();
            let waited = now - *self.started.get_or_insert(now);
            if waited > limit() {
                return false;
            } else if waited > self.next_blind_yield {
                self.next_blind_yield = waited + BLIND_YIELD_INTERVAL;
                must_yield = true;
            }
            self.expects_company = false;
        }
        if must_yield {
            thread::yield_now();
        } else {
            self.pauses_left = PAUSES_PER_CHECK;
        }
        true
    }
}
