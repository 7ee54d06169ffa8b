//! A team's simulated time, which goes from barrier to barrier.
//!
//! Each member writes to its own `Part`. The first to leave a barrier settles the phase: it empties all parts, and
//! works out when the next phase starts. All members have arrived by then, and none goes on before that is done, as
//! each takes the team's lock on leaving. No thread takes the team's lock while it holds a part's.

use std::sync::{Mutex, MutexGuard, PoisonError};

use raddle_rank_link::teams::{Figure, Ledger};
use raddle_taskgraph::{Log, Step, seconds_of_phase};
use rustc_hash::FxHashMap;

/// In a phase, over all members. Scheduling takes about 200 bytes for each.
const MOST_STEPS: f64 = 8e6;
/// Steps count against that in batches.
const BATCH: usize = 1024;
/// Chunks and holds are merged while they stay below this share of the phase so far.
const GRAIN: f64 = 0.005;

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What one member has done in this phase, in simulated seconds.
#[derive(Default)]
pub(super) struct Part {
    steps: Vec<(u64, Step)>,
    pub(super) busy: f64,
    /// The part of that in tasks and chunks, which another member could have run.
    movable: f64,
    /// The part of that in MPI calls.
    away: f64,
    bytes: f64,
    pub(super) created_tasks: u32,
    pub(super) open_tasks: u32,
    /// When its chunk began, as far as the steps tell.
    pub(super) chunk_start: Option<f64>,
    /// The time in each lock since the last step.
    holds: FxHashMap<usize, f64>,
    last_step: f64,
}

pub(super) struct Team {
    ledger: &'static Ledger,
    pub(super) parts: Box<[Mutex<Part>]>,
    pub(super) cores: f64,
    /// A nested team's time is a part of its leader's.
    is_outermost: bool,
    /// The barriers that have been settled.
    barriers: Mutex<u64>,
    /// These are of the present phase: its start, the latest end of an MPI call, and two sums over the parts.
    start: Figure,
    floor: Figure,
    movable: Figure,
    steps: Figure,
}

fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}

impl Part {
    pub(super) fn time(&self) -> u64 {
        nanoseconds(self.busy)
    }

    fn is_in_unit(&self) -> bool {
        self.open_tasks > 0 || self.chunk_start.is_some()
    }
}

impl Team {
    pub(super) fn new(
        ledger: &'static Ledger,
        size: u32,
        cores: f64,
        start: f64,
        is_outermost: bool,
    ) -> Self {
        let team = Self {
            ledger,
            parts: (0..size).map(|_| Mutex::default()).collect(),
            cores: cores.clamp(1.0, size.into()),
            is_outermost,
            barriers: Mutex::new(0),
            start: Figure::zero(),
            floor: Figure::zero(),
            movable: Figure::zero(),
            steps: Figure::zero(),
        };
        team.start.set(start);
        team.synchronize(&ledger.terms.fork_seconds);
        team
    }

    /// A tree of threads gains a level with each doubling.
    fn synchronize(&self, cost_for_all: &Figure) {
        let levels = |threads: usize| f64::from(threads.max(2).next_power_of_two().ilog2());
        let depth = levels(self.parts.len()) / levels(self.ledger.terms.cores.get() as usize);
        let (seconds, totals) = (cost_for_all.get() * depth, &self.ledger.totals);
        self.start.add(seconds);
        if self.is_outermost {
            totals.seconds.add(seconds);
            totals.synchronizing.add(seconds);
        }
    }

    pub(super) fn credit(&self, part: &mut Part, seconds: f64, bytes: f64) {
        part.busy += seconds;
        part.bytes += bytes;
        if part.is_in_unit() {
            part.movable += seconds;
            self.movable.add(seconds);
        }
    }

    /// Where the member has come to, if tasks and chunks are spread evenly.
    pub(super) fn position(&self, part: &Part) -> f64 {
        self.start.get() + part.busy - part.movable + self.movable.get() / self.cores
    }

    /// Within a task or a chunk, time passes as it does for the thread.
    pub(super) fn clock(&self, part: &Part) -> f64 {
        if part.is_in_unit() { self.start.get() + part.busy } else { self.position(part) }
    }

    pub(super) fn delay_until(&self, part: &mut Part, seconds: f64) {
        let delay = (seconds - self.position(part)).max(0.0);
        part.busy += delay;
        part.away += delay;
        self.floor.raise_to(seconds);
    }

    pub(super) fn is_full(&self) -> bool {
        self.steps.get() > MOST_STEPS
    }

    pub(super) fn is_chunk_long(&self, part: &Part) -> bool {
        part.chunk_start
            .is_none_or(|start| part.busy - start >= GRAIN * self.movable.get() / self.cores)
    }

    pub(super) fn write(&self, part: &mut Part, order: u64, step: Step) {
        self.write_holds(part, order);
        self.push(part, order, step);
    }

    pub(super) fn note_hold(&self, part: &mut Part, order: u64, lock: usize, seconds: f64) {
        *part.holds.entry(lock).or_default() += seconds;
        if part.busy - part.last_step >= GRAIN * part.busy {
            self.write_holds(part, order);
        }
    }

    /// A hold is left out if it would not matter even if all members queued for it.
    fn write_holds(&self, part: &mut Part, order: u64) {
        let least = (part.busy - part.last_step) * GRAIN / self.cores;
        part.last_step = part.busy;
        if !part.holds.is_empty() {
            let long = part.holds.drain().filter(|&(_, seconds)| seconds > least);
            let locks: Box<[_]> =
                long.map(|(lock, seconds)| (lock, nanoseconds(seconds))).collect();
            if !locks.is_empty() {
                self.push(part, order, Step::Holds { time: part.time(), locks });
            }
        }
    }

    fn push(&self, part: &mut Part, order: u64, step: Step) {
        if !self.is_full() {
            part.steps.push((order, step));
            if part.steps.len().is_multiple_of(BATCH) {
                self.steps.add(BATCH as f64);
            }
        }
    }

    /// For a member that has left so many barriers.
    pub(super) fn pass_barrier(&self, barriers: u64) {
        let mut settled = locked(&self.barriers);
        if barriers > *settled {
            *settled = barriers;
            self.settle();
            self.synchronize(&self.ledger.terms.barrier_seconds);
        }
    }

    /// For the leader, once all members have ended. Returns the time at which the region does.
    pub(super) fn finish(&self) -> f64 {
        self.settle();
        self.ledger.totals.regions.add(self.is_outermost.into());
        self.start.get()
    }

    fn settle(&self) {
        let (mut working, mut longest, mut away, mut bytes) = (0.0, 0f64, 0f64, 0.0);
        let take = |part: &Mutex<Part>| {
            let mut part = std::mem::take(&mut *locked(part));
            self.write_holds(&mut part, 0);
            (working, bytes) = (working + part.busy - part.away, bytes + part.bytes);
            (longest, away) = (longest.max(part.busy - part.movable), away.max(part.away));
            Log { busy_nanoseconds: part.time(), steps: part.steps }
        };
        let logs: Vec<_> = self.parts.iter().map(take).collect();
        let Ledger { terms, totals } = self.ledger;
        let seconds = if self.is_full() || logs.iter().all(|log| log.steps.is_empty()) {
            totals.unscheduled.add(self.is_full().into());
            longest.max(working / self.cores)
        } else {
            seconds_of_phase(&logs, self.cores as u32)
        };
        let seconds = seconds.max(self.floor.get() - self.start.get());
        let limit = terms.bytes_per_second.get();
        let for_memory = if limit > 0.0 { (bytes / limit - seconds).max(0.0) } else { 0.0 };
        self.start.add(seconds + for_memory);
        self.movable.set(0.0);
        self.steps.set(0.0);
        if self.is_outermost {
            let own = (seconds - away).max(0.0);
            totals.seconds.add(own + for_memory);
            totals.working.add(own.min(working / terms.cores.get()));
            totals.awaiting_memory.add(for_memory);
        }
    }
}
