//! A thread's simulated time: its own outside teams, and that of its seat in the innermost one.

use std::cell::Cell;
use std::sync::Arc;

use raddle_counters::Traffic;
use raddle_rank_link::teams::{Figure, Ledger};
use raddle_taskgraph::Step;

use super::stopwatch::Stopwatch;
use super::team::{Part, Team, locked};

/// When the last outermost region ended. A thread that has waited for its leader is not earlier.
static LATEST: Figure = Figure::zero();

thread_local!(static THREAD: Cell<*mut Thread> = const { Cell::new(std::ptr::null_mut()) });

pub(super) struct Seat {
    pub(super) team: Arc<Team>,
    pub(super) index: u32,
    pub(super) barriers: u64,
    pub(super) loops: u32,
    pub(super) is_in_shared_loop: bool,
    /// The teams of one that the thread is in. What happens there is plain computation.
    pub(super) solos: u32,
    /// The locks that it holds, each with how long it had been busy when it got it.
    pub(super) locks: Vec<(usize, f64)>,
}

pub(super) struct Thread {
    stopwatch: Stopwatch,
    factor: f64,
    /// Outside teams. NaN until it has led one or called MPI.
    own_seconds: f64,
    pub(super) seats: Vec<Seat>,
    is_waiting: bool,
    /// Whether it was waiting, for each state that it will come back to.
    suspended: Vec<bool>,
}

/// Credits the time up to now, unless it is `idle`, and leaves out the time of `action`. Returns None if a signal
/// handler gets here in the middle of that.
pub(super) fn with_thread<R>(
    (ledger, traffic): &(&'static Ledger, Option<Traffic>),
    was_idle: bool,
    action: impl FnOnce(&mut Thread) -> R,
) -> Option<R> {
    let in_use = std::ptr::dangling_mut();
    let mut pointer = THREAD.replace(in_use);
    if pointer == in_use {
        return None;
    } else if pointer.is_null() {
        pointer = Box::into_raw(Box::new(Thread {
            stopwatch: Stopwatch::new(traffic.as_ref().and_then(|traffic| traffic.meter().ok())),
            factor: ledger.terms.factor.get(),
            own_seconds: f64::NAN,
            seats: Vec::new(),
            is_waiting: false,
            suspended: Vec::new(),
        }));
    }
    // SAFETY: it is this thread's own box, and the mark above keeps any other use out.
    let thread = unsafe { &mut *pointer };
    let (seconds, bytes) = thread.stopwatch.lap();
    if !thread.is_waiting && !was_idle {
        thread.credit(seconds * thread.factor, bytes);
    }
    let result = action(thread);
    thread.stopwatch.lap();
    THREAD.set(pointer);
    Some(result)
}

pub(super) extern "C" fn end_thread() {
    let pointer = THREAD.take();
    if !pointer.is_null() && pointer != std::ptr::dangling_mut() {
        // SAFETY: `with_thread` made this box.
        drop(unsafe { Box::from_raw(pointer) });
    }
}

impl Seat {
    pub(super) fn with_part<R>(&self, action: impl FnOnce(&Team, &mut Part) -> R) -> R {
        action(&self.team, &mut locked(&self.team.parts[self.index as usize]))
    }
}

impl Thread {
    pub(super) fn credit(&mut self, seconds: f64, bytes: f64) {
        match self.seats.last() {
            Some(seat) => seat.with_part(|team, part| team.credit(part, seconds, bytes)),
            None => self.own_seconds += seconds,
        }
    }

    pub(super) fn position(&mut self) -> f64 {
        match self.seats.last() {
            Some(seat) => seat.with_part(|team, part| team.position(part)),
            None => {
                self.own_seconds = self.own_seconds.max(LATEST.get());
                self.own_seconds
            }
        }
    }

    pub(super) fn delay_until(&mut self, seconds: f64) {
        match self.seats.last() {
            Some(seat) => seat.with_part(|team, part| team.delay_until(part, seconds)),
            None => {
                self.own_seconds = self.own_seconds.max(seconds);
                LATEST.raise_to(seconds);
            }
        }
    }

    pub(super) fn enter(&mut self, is_waiting: bool) {
        self.suspended.push(std::mem::replace(&mut self.is_waiting, is_waiting));
    }

    pub(super) fn leave(&mut self) {
        self.is_waiting = self.suspended.pop().unwrap_or(false);
    }

    /// What is left of its present state is the runtime's time.
    pub(super) fn stop(&mut self) {
        self.is_waiting = true;
    }

    /// Its seat, unless it is in a team of one there.
    pub(super) fn seat(&mut self) -> Option<&mut Seat> {
        self.seats.last_mut().filter(|seat| seat.solos == 0)
    }

    pub(super) fn real_time(&self) -> u64 {
        self.stopwatch.wall
    }

    pub(super) fn write(&mut self, step: impl FnOnce(&Team, &mut Part) -> Option<Step>) {
        let order = self.real_time();
        if let Some(seat) = self.seat() {
            seat.with_part(|team, part| step(team, part).map(|step| team.write(part, order, step)));
        }
    }
}
