//! Time for ranks that poll, and noticing when they would do so for ever.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use crate::deadlock::{Outlook, Standstill};
use crate::rank::{Park, Phase, Rank};
use crate::traffic::Block;
use crate::world::World;

/// Time must pass for anything to arrive, whatever the model says.
pub(crate) const LEAST_STEP: f64 = 1e-8;
/// Polls of all ranks together between two looks at them.
const LOOK_EVERY: u64 = 4096;
/// How long, in real time, all ranks may poll or wait without anything happening.
const PATIENCE: Duration = Duration::from_secs(3);
/// A rank that computes for longer between two polls is working.
const LONGEST_IDLE_GAP: f64 = 5e-6;

#[derive(Default)]
pub(crate) struct Polling {
    /// Since any rank last did anything.
    polls: Cell<u64>,
    next_look: Cell<u64>,
    watch: RefCell<Option<Watch>>,
    is_watching: Cell<bool>,
    /// While watching.
    computed_seconds: Cell<f64>,
    has_read_clock: Cell<bool>,
    has_warned: Cell<bool>,
}

struct Watch {
    since: Instant,
    polls: Vec<u64>,
}

impl Polling {
    #[inline]
    pub(crate) fn note_progress(&self) {
        self.polls.set(0);
        self.next_look.set(0);
    }

    #[inline]
    pub(crate) fn is_watching(&self) -> bool {
        self.is_watching.get()
    }

    #[inline]
    pub(crate) fn note_computation(&self, seconds: f64) {
        self.computed_seconds.set(self.computed_seconds.get() + seconds);
    }

    /// A rank that waits behind MPI's back may be waiting for one that is held.
    pub(crate) fn note_stall(&self, world: &World) {
        if world.steering.is_some() {
            self.polls.set(self.polls.get() + LOOK_EVERY / 64);
            self.review(world);
        }
    }

    #[inline]
    fn is_due(&self) -> bool {
        self.polls.get() >= self.next_look.get() + LOOK_EVERY
    }

    #[inline]
    pub(crate) fn review(&self, world: &World) {
        if self.is_due() {
            self.look(world);
        }
    }

    #[cold]
    fn look(&self, world: &World) {
        let ranks = world.ranks();
        let is_first_look = self.next_look.replace(self.polls.get() + ranks.len() as u64) == 0;
        let mut watch = self.watch.borrow_mut();
        let is_quiet = world.traffic.borrow_mut().is_quiet();
        let Some(Watch { since, polls }) = watch.as_ref().filter(|_| is_quiet && !is_first_look)
        else {
            *watch = Some(Watch {
                since: Instant::now(),
                polls: ranks.iter().map(|rank| rank.polls.get()).collect(),
            });
            self.is_watching.set(is_quiet);
            self.computed_seconds.set(0.0);
            return self.has_read_clock.set(false);
        };
        if since.elapsed() < PATIENCE {
            return;
        }
        let new_polls = |rank: &Rank| rank.polls.get().saturating_sub(polls[rank.id as usize]);
        let is_stuck = |rank: &Rank| {
            new_polls(rank) > 1
                || rank.phase.get() == Phase::Ended
                || rank.traffic().is_blocked(rank.id)
        };
        let is_working = self.computed_seconds.get()
            > LONGEST_IDLE_GAP * ranks.iter().map(new_polls).sum::<u64>() as f64;
        let is_idle = ranks.iter().all(is_stuck) && !is_working;
        let has_live_threads = |&id: &u32| world.host.has_live_threads(id);
        let is_endless = is_idle
            && !self.has_read_clock.get()
            && !world.threaded.borrow().iter().any(has_live_threads);
        if !world.let_go(if is_endless { Outlook::NeedsBuffering } else { Outlook::Unknown })
            && is_idle
        {
            let standstill = Standstill::new(world, Outlook::EndlessPolling);
            if is_endless {
                world.fail_in(&standstill);
            } else if !self.has_warned.replace(true) {
                let report = standstill.describe();
                (world.warn)(format!(
                    "{report}\n  A rank reads the clock or has threads, so that may change. The run goes on."
                ));
            }
        }
        *watch = None;
    }
}

impl Rank {
    /// The rank has sent, received or posted something.
    #[inline]
    pub(crate) fn note_progress(&self) {
        self.polls.set(0);
        self.world.polling.note_progress();
    }

    /// One poll is free. Each further one takes `step`, with what was computed since the last.
    #[inline]
    pub(crate) fn poll(&self, step: f64) -> Park {
        let polling = &self.world.polling;
        if self.polls.replace(self.polls.get() + 1) == 0 {
            return Park(false);
        }
        polling.polls.set(polling.polls.get() + 1);
        self.pass((step - self.last_compute.get()).max(0.0));
        if !polling.is_due() {
            return self.catch_up();
        }
        // The loop of the run can look at all ranks.
        self.traffic().wake_after(self.strand, self.ahead.replace(0.0));
        Park(true)
    }

    pub(crate) async fn read_clock(&self) -> f64 {
        self.world.polling.has_read_clock.set(true);
        self.function.set(None);
        self.poll(self.world.model.clock_step).await;
        self.now()
    }

    /// What `check` finds, now or after the time of a failed poll.
    pub(crate) async fn try_twice<T>(&self, step: f64, check: impl Fn() -> Option<T>) -> Option<T> {
        if let Some(found) = check() {
            return Some(found);
        }
        self.traffic().block(self.strand, Block::Poll);
        self.poll(step.max(LEAST_STEP)).await;
        self.traffic().block(self.strand, Block::None);
        check()
    }
}
