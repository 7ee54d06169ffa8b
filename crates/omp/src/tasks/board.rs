//! What a team shares for its tasks.
//!
//! Until a region queues a task, its members wait as if there were no tasks, and the workers leave
//! it without a barrier. The first task *activates* the team, which calls them all to work until
//! the leader stands them down; see `region`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use raddle_omp_sync::{Idlers, Lock, Mutex, Padded};

use super::{Goal, Task};
use crate::Member;

#[repr(align(128))]
pub(crate) struct Board {
    pub(crate) is_active: AtomicBool,
    pub(crate) idlers: Idlers,
    /// The length of the posted tasks, as a hint.
    posted: AtomicUsize,
    /// The events that are not yet fulfilled.
    pub(super) open_events: Padded<AtomicU32>,
    pub(super) ancestry: Padded<Lock>,
    lists: Padded<Mutex<Lists>>,
}

/// The ready tasks that have no place in a deque, by their addresses.
#[derive(Default)]
struct Lists {
    /// By priority, and then in order.
    posted: BTreeMap<(Reverse<u32>, u64), usize>,
    posts: u64,
    /// Detached tasks whose event came after their body.
    fulfilled: Vec<usize>,
    /// By the parent and the address of `mutexinoutset` tasks.
    exclusions: BTreeMap<(usize, usize), Exclusion>,
}

/// While it is free and has tasks waiting, one that wants it has been posted. That one either takes
/// it, or has to wait for another and passes the offer on.
#[derive(Default)]
struct Exclusion {
    is_held: bool,
    waiting: VecDeque<usize>,
}

impl Lists {
    fn post(&mut self, task: &Task) {
        self.posts += 1;
        self.posted.insert((Reverse(task.priority()), self.posts), task.address());
    }

    /// Posts the first task that waits for an exclusion, unless that is held.
    fn offer(&mut self, key: (usize, usize)) {
        let Some(free) = self.exclusions.get_mut(&key).filter(|exclusion| !exclusion.is_held)
        else {
            return;
        };
        match free.waiting.pop_front() {
            // SAFETY: a task that waits has not run, so it lives.
            Some(task) => self.post(unsafe { Task::at(task) }),
            None => _ = self.exclusions.remove(&key),
        }
    }
}

impl Board {
    pub(crate) fn new(members: usize) -> Self {
        Self {
            is_active: false.into(),
            idlers: Idlers::new(members),
            posted: 0.into(),
            open_events: Padded::default(),
            ancestry: Padded::default(),
            lists: Padded::default(),
        }
    }

    #[inline(always)]
    pub(super) fn has_posts(&self) -> bool {
        self.posted.load(Relaxed) != 0
    }

    fn with_lists<R>(&self, access: impl FnOnce(&mut Lists) -> R) -> R {
        self.lists.with(|lists| {
            let result = access(lists);
            let length = lists.posted.len() + lists.fulfilled.len();
            // Under the lock, since a thread from outside the team must not touch it afterwards.
            if self.posted.swap(length, Relaxed) < length && self.idlers.are_any() {
                self.idlers.wake_all();
            }
            result
        })
    }

    pub(super) fn post(&self, task: &Task) {
        self.with_lists(|lists| lists.post(task));
    }

    /// Any thread may call this.
    pub(super) fn post_fulfilled(&self, task: &Task) {
        self.with_lists(|lists| lists.fulfilled.push(task.address()));
    }

    /// Takes all of the task's exclusions, or else keeps the task until one of them is released.
    pub(super) fn exclude_others(&self, task: &Task, addresses: &[usize]) -> bool {
        self.with_lists(|lists| {
            let keys = exclusion_keys(task, addresses);
            let is_held =
                |key: &_| lists.exclusions.get(key).is_some_and(|exclusion| exclusion.is_held);
            let Some(held) = keys.clone().find(is_held) else {
                keys.for_each(|key| lists.exclusions.entry(key).or_default().is_held = true);
                return true;
            };
            lists.exclusions.entry(held).or_default().waiting.push_back(task.address());
            keys.for_each(|key| lists.offer(key));
            false
        })
    }

    pub(super) fn admit_others(&self, task: &Task, addresses: &[usize]) {
        self.with_lists(|lists| {
            for key in exclusion_keys(task, addresses) {
                lists.exclusions.entry(key).or_default().is_held = false;
                lists.offer(key);
            }
        });
    }
}

fn exclusion_keys(
    task: &Task,
    addresses: &[usize],
) -> impl Iterator<Item = (usize, usize)> + Clone {
    let parent = task.parent.get().map_or(0, Task::address);
    addresses.iter().map(move |&address| (parent, address))
}

impl Member {
    #[inline(always)]
    pub(crate) fn board(&self) -> &'static Board {
        &self.team().board
    }

    #[inline(always)]
    pub(crate) fn activate_team(&self) {
        if !self.board().is_active.load(Relaxed) {
            self.call_everybody();
        }
    }

    #[cold]
    fn call_everybody(&self) {
        let team = self.team();
        if !team.board.is_active.swap(true, AcqRel) && self.team_size() > 1 {
            team.letterboxes.iter().for_each(|letterbox| letterbox.ring(self.region()));
            team.barrier.nudge();
            team.members.iter().for_each(|member| member.contribution.nudge());
        }
    }

    /// Completes a fulfilled task, or takes the first posted one that the member may run.
    #[cold]
    pub(super) fn take_posted(&self, goal: &Goal) -> Option<&'static Task> {
        // SAFETY: a task lives while it is on the board, and after that it is ours.
        let task = |address| unsafe { Task::at(address) };
        while let Some(fulfilled) = self.board().with_lists(|lists| lists.fulfilled.pop()) {
            self.complete_fulfilled(task(fulfilled));
        }
        self.board().with_lists(|lists| {
            let (&key, _) =
                lists.posted.iter().find(|&(_, &posted)| self.may_take(task(posted), goal))?;
            lists.posted.remove(&key).map(task)
        })
    }
}
