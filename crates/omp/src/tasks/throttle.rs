//! Keeping a producer of tasks from getting too far ahead.
//!
//! A task with more unfinished children than its *window* runs some of them itself. It spares the
//! newest, so that if one turns out to be large, those made just after it are there for thieves.
//! The window is small while thieves leave the member alone, which keeps the tasks in its cache.
//! Otherwise it grows as long as too few of the tasks in it are ready to keep the team busy.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use raddle_omp_sync::Deque;
use raddle_omp_sync::ticks::uptime;

use super::{Goal, SUBTREE, Task};
use crate::Member;

/// The newest children that are spared, and the number made between two looks, in a small team.
const LAG: u32 = 128;
pub(super) const FIRST_LIMIT: u32 = 2 * LAG;
/// The windows of a member that has thieves, in lags.
const FIRST_WINDOW: u32 = 16;
const LAST_WINDOW: u32 = 512;
/// Large tasks get a window of this many bytes. It has room for `USUAL_FOR_EACH` for each thread all
/// the same, or for as many as fit in these bytes each, down to `FEWEST_FOR_EACH`.
const MOST_BYTES: u32 = 32 << 20;
const USUAL_FOR_EACH: u32 = 64;
const FEWEST_FOR_EACH: u32 = 4;
/// With this many of its ancestors' tasks in the deque, a task queues only one child at a time.
const CROWD: usize = 8192;
const DEEPEST_NESTING: u32 = 32;
/// At the last window a producer waits. But its tasks may be waiting for one that it has yet to
/// make, so each time none has finished for this long, it makes a small part of a window more.
const PATIENCE: Duration = Duration::from_millis(250);
const GRACE: u32 = 16;

#[derive(Default)]
pub(super) struct State {
    doublings: Cell<u32>,
    nesting: Cell<u32>,
}

/// For a task that begins now.
#[inline(always)]
pub(super) fn first_limit(deque: &Deque) -> u32 {
    if deque.bottom() > deque.top() + CROWD { 2 } else { FIRST_LIMIT }
}

impl Member {
    /// The latest child, which has this many bytes, is taken to be like the others.
    #[inline(always)]
    pub(super) fn heed_limit(&self, bytes: u32) {
        let running = self.running();
        if (running.offspring.get() / SUBTREE) as u32 >= running.limit.get() {
            self.throttle(bytes);
        }
    }

    /// Brings the next look forward, for children so large that too many could be made before it.
    pub(super) fn expect_large_tasks(&self, bytes: u32) {
        let running = self.running();
        let subtrees = (running.offspring.get() / SUBTREE) as u32;
        running.limit.update(|limit| limit.min(subtrees.saturating_add(MOST_BYTES / bytes.max(1))));
    }

    #[inline(never)]
    fn throttle(&self, bytes: u32) {
        let (running, deque, state) = (self.running(), &self.tasks.deque, &self.tasks.throttle);
        let subtrees = || (running.collect() / SUBTREE) as u32;
        let is_crowded = running.floor > deque.top() + CROWD;
        let fitting = MOST_BYTES / bytes.max(1);
        let affordable =
            fitting.max(fitting.clamp(FEWEST_FOR_EACH, USUAL_FOR_EACH) * self.team_size());
        let last_window = affordable.min(LAST_WINDOW * self.lag());
        let lag = if is_crowded { 1 } else { self.lag().min(last_window / 4) };
        let has_thieves = !is_crowded && self.has_thieves();
        let lags = if has_thieves { FIRST_WINDOW << state.doublings.get() } else { 2 };
        let window = last_window.min(lag * lags);
        let mut allowance = lag;
        if let Some(excess) = subtrees().checked_sub(window)
            && state.nesting.get() < DEEPEST_NESTING
        {
            state.nesting.update(|nesting| nesting + 1);
            self.run_older_tasks(excess + lag, lag);
            if has_thieves
                && deque.queued() + self.board().posts() < self.team_size() as usize
                && window < last_window
                && lags < LAST_WINDOW
            {
                state.doublings.update(|doublings| doublings + 1);
            }
            while let count = subtrees()
                && count >= last_window
                && self.board().open_events.load(Relaxed) == 0
            {
                self.work_until(Goal::Room(count.into(), uptime() + PATIENCE));
                if subtrees() >= count {
                    allowance = last_window / GRACE;
                    break;
                }
            }
            state.nesting.update(|nesting| nesting - 1);
        }
        running.limit.set(subtrees().saturating_add(allowance));
    }

    fn lag(&self) -> u32 {
        LAG.max(4 * self.team_size())
    }

    fn has_thieves(&self) -> bool {
        self.team_size() > 1 && !self.tasks.notice.is_left_alone.load(Relaxed)
    }

    /// Queues a step that waits for no other. Steps are counted ahead, so the deque is the measure.
    #[inline(always)]
    pub(crate) fn push_root(&self, task: &'static Task) {
        task.birth.set(self.tasks.beat());
        self.push(task);
        let deque = &self.tasks.deque;
        if deque.bottom().is_multiple_of(LAG as usize) {
            let own = deque.bottom().saturating_sub(deque.top().max(self.running().floor)) as u32;
            let window = self.lag() * if self.has_thieves() { FIRST_WINDOW } else { 2 };
            own.checked_sub(window)
                .inspect(|excess| self.run_older_tasks(excess + self.lag(), self.lag()));
        }
    }

    /// Runs up to `count` descendants, but none of the newest `lag` children.
    fn run_older_tasks(&self, count: u32, lag: u32) {
        let (running, deque) = (self.running(), &self.tasks.deque);
        let now = self.tasks.pulse.load(Relaxed);
        let is_old = |task: &Task| {
            now.wrapping_sub(task.birth.get()) >= lag || !task.is_child_of(running.task())
        };
        // The very oldest stay for thieves that have yet to wake, in case they wait for later tasks.
        let thieves = self.team_size() as usize - 1;
        let spared = if deque.queued() > lag as usize + 2 * thieves { thieves } else { 0 };
        let mut cursor = running.floor.max(deque.top() + spared);
        let mut next = None;
        for _ in 0..count {
            let task = next
                .take()
                .filter(|&task| is_old(task) || self.set_aside(task))
                .or_else(|| self.board().has_posts().then(|| self.take_posted(&Goal::Children))?)
                // SAFETY: a member's own thread is the owner of its deque, which holds live tasks.
                .or_else(|| unsafe {
                    deque
                        .take_first(&mut cursor, |task| is_old(Task::at(task)))
                        .map(|task| Task::at(task))
                })
                .or_else(|| {
                    self.steal(&Goal::Children).filter(|&task| is_old(task) || self.set_aside(task))
                });
            let Some(task) = task else { break };
            next = self.run_out_of_line(task);
        }
        if let Some(next) = next {
            self.push(next);
        }
    }

    fn set_aside(&self, task: &'static Task) -> bool {
        self.push(task);
        false
    }
}
