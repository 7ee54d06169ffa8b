//! What a team shares for its tasks.
//!
//! Until a region queues a task, its members wait as if there were no tasks, and the workers leave
//! it without a barrier. The first task *activates* the team, which calls them all to work until
//! the leader stands them down; see `region`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use raddle_omp_sync::{Idlers, Lock, Mutex, Padded};

use super::execution::Next;
use super::{Goal, Task};
use crate::Member;

/// A member that may run only descendants looks at so many posted tasks, and then at its children.
const GLANCE: usize = 8;

/// By priority, and then in order.
type Rank = (Reverse<u32>, u64);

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
    posted: BTreeMap<Rank, usize>,
    /// The same by their parents, which no pruning changes before a task begins.
    by_parent: BTreeSet<(usize, Rank)>,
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
        let rank = (Reverse(task.priority()), self.posts);
        self.posted.insert(rank, task.address());
        self.by_parent.insert((parent_address(task), rank));
    }

    /// The first task that is `wanted` among the first `reach`, or else the first child of `parent`.
    fn take(&mut self, reach: usize, wanted: impl Fn(&Task) -> bool, parent: &Task) -> Next {
        // SAFETY: a task lives while it is on the board, and after that it is the taker's.
        let task_at = |address| unsafe { Task::at(address) };
        let first_child = || {
            let start = (parent.address(), (Reverse(u32::MAX), 0));
            self.by_parent.range(start..).next().filter(|post| post.0 == start.0).map(|post| post.1)
        };
        let found = self.posted.iter().take(reach).find(|&(_, &task)| wanted(task_at(task)));
        let rank = found.map(|(&rank, _)| rank).or_else(first_child)?;
        let task = task_at(self.posted.remove(&rank)?);
        self.by_parent.remove(&(parent_address(task), rank));
        Some(task)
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
        self.posts() != 0
    }

    #[inline(always)]
    pub(super) fn posts(&self) -> usize {
        self.posted.load(Relaxed)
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

fn parent_address(task: &Task) -> usize {
    task.parent.get().map_or(0, Task::address)
}

fn exclusion_keys(
    task: &Task,
    addresses: &[usize],
) -> impl Iterator<Item = (usize, usize)> + Clone {
    let parent = parent_address(task);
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

    /// Completes the fulfilled tasks, and takes a posted one that the member may run. It may miss a
    /// descendant that is no child, behind other tasks.
    #[cold]
    pub(super) fn take_posted(&self, goal: &Goal) -> Next {
        while let Some(fulfilled) = self.board().with_lists(|lists| lists.fulfilled.pop()) {
            // SAFETY: a task lives until it has been completed.
            self.complete_fulfilled(unsafe { Task::at(fulfilled) });
        }
        self.take_among(GLANCE, goal)
    }

    /// Takes what [`Self::take_posted`] has missed, for a member with nothing else to do.
    #[inline]
    pub(super) fn search_posted(&self, goal: &Goal) -> Next {
        (self.board().posts() > GLANCE).then(|| self.take_among(usize::MAX, goal))?
    }

    #[cold]
    fn take_among(&self, reach: usize, goal: &Goal) -> Next {
        let wanted = |task: &Task| self.may_take(task, goal);
        self.board().with_lists(|lists| lists.take(reach, wanted, self.running().task()))
    }
}
