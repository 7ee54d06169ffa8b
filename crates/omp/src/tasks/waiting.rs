//! Waiting for something, and running tasks meanwhile.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use raddle_omp_sync::spin::Spinner;
use raddle_omp_sync::ticks::uptime;
use raddle_omp_sync::{Awaited, Diversion};

use super::execution::Next;
use super::ordering::gate_of;
use super::{Group, SUBTREE, Task, Traits};
use crate::Member;
use crate::tool::{self, Status, Sync};

/// An idle member looks at the deques ever more rarely, since each look slows their owners.
const MOST_PAUSES: u32 = 64;
const FIRST_TIMEOUT: Duration = Duration::from_micros(500);
const LAST_TIMEOUT: Duration = Duration::from_millis(250);

pub(crate) enum Goal<'a> {
    /// The running task's children have finished.
    Children,
    Group(&'a Group),
    /// The predecessors of this undeferred child have finished.
    Ready(&'a Task),
    /// The running task has fewer subtrees than this, or the time has come.
    Room(u64, Duration),
    /// All descendants of the implicit task have finished. It is about to wait for the team.
    Descendants,
    /// A barrier, a join or the like. A barrier also ends when its region is cancelled.
    Team {
        awaited: Awaited<'a>,
        is_barrier: bool,
    },
}

impl Goal<'_> {
    /// Elsewhere than at a barrier, a thread may only run descendants of the task that waits
    /// (OpenMP 5.2, section 12.9), which may hold a lock.
    #[inline]
    pub(super) fn admits_any_task(&self) -> bool {
        matches!(self, Self::Descendants | Self::Team { .. })
    }

    #[inline]
    pub(super) fn is_met(&self, member: &Member) -> bool {
        let running = member.running();
        let offspring = || running.task().offspring.peek(running.offspring.get());
        match *self {
            Self::Children => offspring() as u32 == 0,
            Self::Group(group) => group.is_empty(),
            Self::Ready(task) => gate_of(task).countdown.is_over(),
            Self::Room(subtrees, deadline) => {
                offspring() / SUBTREE < subtrees || uptime() > deadline
            }
            Self::Descendants => offspring() == 0,
            Self::Team { awaited, is_barrier } => {
                awaited.has_come() || is_barrier && member.is_region_cancelled()
            }
        }
    }

    /// Whether to run `task` without asking if the goal is met, which may cost a cache miss.
    #[inline]
    fn needs(&self, task: &Task, member: &Member) -> bool {
        match *self {
            Self::Children => {
                task.is_child_of(member.running().task()) && !task.traits().has(Traits::DISOWNED)
            }
            Self::Group(group) => task.group.get().is_some_and(|own| std::ptr::eq(own, group)),
            Self::Ready(_) | Self::Room(..) => false,
            Self::Descendants | Self::Team { .. } => true,
        }
    }
}

/// Turns a member's wait for its team into work, once the team has tasks.
#[derive(Clone, Copy)]
pub(crate) struct Helping<'a> {
    pub(crate) member: &'a Member,
    pub(crate) is_barrier: bool,
}

impl Diversion for Helping<'_> {
    #[inline(always)]
    fn is_due(self) -> bool {
        self.member.board().is_active.load(Relaxed)
    }

    #[inline(never)]
    fn pursue(self, awaited: Awaited) -> bool {
        self.member.work_until(Goal::Team { awaited, is_barrier: self.is_barrier });
        awaited.has_come()
    }
}

struct Idleness {
    spinner: Spinner,
    pauses: u32,
    timeout: Duration,
}

impl Default for Idleness {
    fn default() -> Self {
        Self { spinner: Spinner::default(), pauses: 1, timeout: FIRST_TIMEOUT }
    }
}

impl Member {
    /// `taskwait`.
    #[inline(always)]
    pub fn await_children(&self) {
        let running = self.running();
        if running.bequest.get().has(Traits::WATCHED | Traits::RECORDED) {
            self.await_children_carefully();
        } else if running.may_have_children() {
            self.run_children();
        }
    }

    /// Most children of a recursion are still here, and need none of the general machinery.
    #[inline(never)]
    fn run_children(&self) {
        let running = self.running();
        while running.may_have_children() {
            let Some(task) = self.pop_child() else { return self.await_children_patiently() };
            if let Some(next) = self.run(task) {
                self.push(next);
                return self.await_children_patiently();
            }
        }
    }

    #[inline(always)]
    fn pop_child(&self) -> Next {
        if self.board().has_posts() {
            return None;
        }
        let task = self.pop()?;
        if task.is_child_of(self.running().task()) {
            return Some(task);
        }
        self.push(task);
        None
    }

    #[inline(never)]
    fn await_children_patiently(&self) {
        self.work_until(Goal::Children);
        self.running().collect();
    }

    #[inline(never)]
    fn await_children_carefully(&self) {
        if self.running().bequest.get().has(Traits::RECORDED) {
            self.record_wait(false);
        }
        tool::synchronize(self, Sync::Taskwait, || {
            if self.running().may_have_children() {
                self.await_children_patiently();
            }
        });
    }

    /// What an implicit task does before it arrives at a barrier. So when all have arrived, the team
    /// has no tasks, and nobody has to count them.
    #[inline(always)]
    pub(crate) fn await_descendants(&self) {
        if self.running().offspring.get() != 0 {
            self.work_until(Goal::Descendants);
            self.running().collect();
        }
    }

    /// `taskyield`: runs one descendant, if there is one.
    pub fn yield_to_task(&self) {
        let _call = tool::Call::enter();
        let goal = Goal::Children;
        if let Some(task) = self.find_unstolen(&goal, None).or_else(|| self.steal(&goal))
            && let Some(next) = self.run_carefully(task, Status::Yield)
        {
            self.push(next);
        }
    }

    pub(super) fn run_ready_tasks(&self) {
        let mut next = None;
        while let Some(task) = self.find_unstolen(&Goal::Children, next) {
            next = self.run_out_of_line(task);
        }
    }

    #[inline(always)]
    fn pop(&self) -> Next {
        // SAFETY: a member's own thread is the owner of its deque, which holds live tasks.
        unsafe { self.tasks.deque.pop(self.running().floor).map(|address| Task::at(address)) }
    }

    /// A posted task comes before `next`, which comes before the deque.
    #[inline(always)]
    fn find_nearby(&self, goal: &Goal, next: Next) -> Next {
        if self.board().has_posts()
            && let Some(posted) = self.take_posted(goal)
        {
            if let Some(next) = next {
                self.push(next);
            }
            return Some(posted);
        }
        next.or_else(|| self.pop())
    }

    /// Any task that needs no stealing.
    #[inline(always)]
    fn find_unstolen(&self, goal: &Goal, next: Next) -> Next {
        self.find_nearby(goal, next).or_else(|| self.search_posted(goal))
    }

    #[inline(never)]
    pub(crate) fn work_until(&self, goal: Goal) {
        let mut next = None;
        loop {
            let nearby = self.find_nearby(&goal, next);
            if !nearby.is_some_and(|task| goal.needs(task, self)) && goal.is_met(self) {
                return nearby.into_iter().for_each(|task| self.enqueue(task));
            }
            let Some(task) = nearby.or_else(|| self.search(&goal)) else { return };
            next = match u32::from(task.creator.get()) == self.index() {
                true => self.run_out_of_line(task),
                false => self.run_foreign(task, &goal),
            };
        }
    }

    /// A task from anywhere, or `None` when the goal is met.
    #[inline(never)]
    fn search(&self, goal: &Goal) -> Next {
        let mut idleness = Idleness::default();
        loop {
            if let Some(task) = self.steal(goal).or_else(|| self.find_unstolen(goal, None)) {
                return Some(task);
            }
            for _ in 0..idleness.pauses {
                if goal.is_met(self) {
                    return None;
                } else if !idleness.spinner.spin(1) {
                    self.sleep(goal, &mut idleness);
                    break;
                }
            }
            idleness.pauses = MOST_PAUSES.min(2 * idleness.pauses);
        }
    }

    fn sleep(&self, goal: &Goal, idleness: &mut Idleness) {
        let awaited = match *goal {
            Goal::Team { awaited, .. } => Some(awaited),
            _ => None,
        };
        let has_work = || {
            let mut members = self.team().members.iter();
            self.board().has_posts() || members.any(|member| member.tasks.deque.queued() > 0)
        };
        let stays_awake = || goal.is_met(self) || goal.admits_any_task() && has_work();
        // SAFETY: a member only waits for signals that last as long as its team.
        if unsafe {
            self.board().idlers.sleep(
                self.index() as usize,
                awaited,
                Some(idleness.timeout),
                stays_awake,
            )
        } {
            *idleness = Idleness::default();
        } else {
            idleness.timeout = LAST_TIMEOUT.min(2 * idleness.timeout);
        }
    }
}
