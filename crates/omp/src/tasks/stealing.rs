//! Taking other members' tasks, and knowing when not to.
//!
//! Moving a task to another CPU costs both sides a few cache misses, which is more than a very small
//! task takes. So a thief times some of what it takes. If that was too small, it watches the pulse
//! of the task's creator for a while. A creator that is getting through tasks quickly is left to
//! them, for twice as long each time. One that has stopped is in a large task, or waits for
//! something, so the thief goes on whatever the size. A large task thus never waits long for a thief.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use raddle_omp_sync::spin::Spinner;
use raddle_omp_sync::ticks::rough_nanoseconds;

use super::execution::Next;
use super::{Goal, Task};
use crate::{Member, arch};

/// In rough nanoseconds, like the other times here: the least that is worth moving.
const SMALL: i64 = 250;
/// A thief with this much credit goes through as many empty tasks as one steal can bring.
const FULL_CREDIT: i64 = SMALL * MOST_AT_ONCE as i64;
const UNTIMED_RUN: u32 = 7;
const FIRST_WATCH: u64 = 2_000;
/// For each thief, so that together they disturb the creator equally often in any team.
const LONGEST_WATCH: u64 = 50_000;
const LONGEST_WATCH_OF_ALL: u64 = 1_000_000;
const MOST_AT_ONCE: usize = 32;
/// In a shorter deque the oldest task may be most of the work, as in a recursion.
const LONG_DEQUE: usize = 32;

#[derive(Default)]
pub(super) struct Restraint {
    /// By how much the latest foreign tasks were larger than small.
    credit: Cell<i64>,
    untimed: Cell<u32>,
    watch: Cell<u64>,
    /// How far along the team the last victim was.
    distance: Cell<usize>,
}

impl Member {
    /// The member holds `task`, so its creator cannot move on. If that has passed a barrier which
    /// this member is still in, the task is not for it yet.
    #[inline]
    pub(super) fn may_take(&self, task: &Task, goal: &Goal) -> bool {
        if !goal.admits_any_task() {
            return self.is_descendant(task);
        }
        let phase = |member: &Member| member.tasks.notice.phase.load(Relaxed);
        phase(&self.team().members[usize::from(task.creator.get())]) == phase(self)
    }

    #[inline(never)]
    pub(super) fn steal(&self, goal: &Goal) -> Next {
        let (members, restraint) = (&self.team().members, &self.tasks.restraint);
        let others = members.len() - 1;
        (0..others).find_map(|step| {
            let distance = (restraint.distance.get() + step) % others;
            let deque =
                &members[(self.index() as usize + 1 + distance) % members.len()].tasks.deque;
            let most = match deque.queued() {
                0 => return None,
                LONG_DEQUE.. if restraint.credit.get() > 0 => MOST_AT_ONCE,
                _ => 1,
            };
            let (mut loot, mut count) = ([None; MOST_AT_ONCE], 0);
            deque.steal(most, |address| {
                // SAFETY: a deque holds live tasks.
                let task = unsafe { Task::at(address) };
                arch::prefetch(task.payload() as usize);
                let is_taken = self.may_take(task, goal);
                if is_taken {
                    (loot[count], count) = (Some(task), count + 1);
                }
                is_taken
            });
            let (first, rest) = loot[..count].split_first()?;
            rest.iter().rev().flatten().for_each(|task| self.push(task));
            restraint.distance.set(distance);
            *first
        })
    }

    /// Runs a task that another member made.
    #[inline(always)]
    pub(super) fn run_foreign(&self, task: &'static Task, goal: &Goal) -> Next {
        let restraint = &self.tasks.restraint;
        if let Some(left) = restraint.untimed.get().checked_sub(1) {
            restraint.untimed.set(left);
            return self.run_out_of_line(task);
        }
        let creator = &self.team().members[usize::from(task.creator.get())];
        let pulse = self.tasks.pulse.load(Relaxed);
        let (next, time) = self.run_timed(task);
        // A task that makes others is as large as they are.
        let has_children = self.tasks.pulse.load(Relaxed).wrapping_sub(pulse) > 1;
        let gain =
            if has_children { FULL_CREDIT } else { time.min(u32::MAX.into()) as i64 - SMALL };
        let credit = FULL_CREDIT.min(restraint.credit.get() + gain);
        restraint.credit.set(credit);
        if credit < 0 {
            if let Some(next) = next {
                self.push(next);
            }
            self.watch(creator, goal);
            return None;
        } else if gain > 0 {
            restraint.watch.set(0);
            restraint.untimed.set(if credit == FULL_CREDIT { UNTIMED_RUN } else { 0 });
            creator.set_left_alone(false);
        }
        next
    }

    #[inline(never)]
    fn watch(&self, creator: &Self, goal: &Goal) {
        let restraint = &self.tasks.restraint;
        let longest = LONGEST_WATCH_OF_ALL.min(LONGEST_WATCH * u64::from(self.team_size() - 1));
        let watch = (2 * restraint.watch.get()).clamp(FIRST_WATCH, longest);
        restraint.credit.set(0);
        let (pulse, start) = (creator.tasks.pulse.load(Relaxed), rough_nanoseconds());
        let (mut spinner, mut time, mut next_look) = (Spinner::default(), 0, 0);
        while time < watch {
            // Most goals are counts that others are changing, and each look slows them.
            if goal.admits_any_task() || time >= next_look {
                if goal.is_met(self) {
                    return;
                }
                next_look = time + FIRST_WATCH;
            }
            spinner.spin_or_nap();
            time = rough_nanoseconds().wrapping_sub(start);
        }
        let beats = creator.tasks.pulse.load(Relaxed).wrapping_sub(pulse);
        let is_busy = u64::from(beats) * SMALL as u64 >= time;
        creator.set_left_alone(is_busy);
        restraint.watch.set(if is_busy { watch } else { 0 });
        restraint.credit.set(if is_busy { 0 } else { FULL_CREDIT });
    }

    #[inline]
    fn set_left_alone(&self, is_left_alone: bool) {
        let flag = &self.tasks.notice.is_left_alone;
        if flag.load(Relaxed) != is_left_alone {
            flag.store(is_left_alone, Relaxed);
        }
    }
}
