//! A member's state as a scheduler of tasks.

use std::cell::{Cell, LazyCell, RefCell};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use raddle_dependences::Table;
use raddle_omp_sync::{Deque, Padded, Ticket};

use super::pool::Pool;
use super::stealing::Restraint;
use super::task::Lineage;
use super::{Extra, Group, Task, Traits, throttle};
use crate::replay::Region;
use crate::{Icvs, Member};

/// A count of offspring has the unfinished children in its low half, for `taskwait`. The high half
/// has the children that are unfinished or have a descendant that is.
pub(crate) const CHILD: u64 = 1;
pub(crate) const SUBTREE: u64 = 1 << 32;

/// What only a running task needs. It lies on the stack of the call that runs the task.
pub(crate) struct Running {
    /// That of the task which it has suspended, or null.
    outer: *const Running,
    task: Cell<*const Task>,
    pub(crate) group: Cell<Option<&'static Group>>,
    /// This thread's part of the task's count of offspring.
    pub(crate) offspring: Cell<u64>,
    /// What lies in the member's deque from this position on descends from the task.
    pub(super) floor: usize,
    pub(super) dependences: Cell<Option<NonNull<Table<Ticket>>>>,
    /// The traits that it gives its children.
    pub(crate) bequest: Cell<Traits>,
    /// The count of subtrees at which the throttle next looks.
    pub(super) limit: Cell<u32>,
    /// The task has its own depth too, but in the line where other threads count its children down.
    depth_of_children: u32,
}

impl Running {
    #[inline(always)]
    pub(super) fn new(
        outer: *const Self,
        task: *const Task,
        group: Option<&'static Group>,
        bequest: Traits,
        floor: usize,
        depth: u32,
    ) -> Self {
        Self {
            outer,
            task: task.into(),
            group: group.into(),
            offspring: 0.into(),
            floor,
            dependences: None.into(),
            bequest: bequest.into(),
            limit: throttle::FIRST_LIMIT.into(),
            depth_of_children: depth.saturating_add(1),
        }
    }

    #[inline(always)]
    pub(super) fn outer(&self) -> &Self {
        // SAFETY: only explicit tasks are asked, and the task below one outlasts its run.
        unsafe { &*self.outer }
    }

    #[inline(always)]
    pub(crate) fn task(&self) -> &'static Task {
        // SAFETY: a task lives while it runs, and `Scheduler::settle` has named the implicit one.
        unsafe { &*self.task.get() }
    }

    /// False only if there is none. Other threads may have finished those that it counts.
    #[inline(always)]
    pub(crate) fn may_have_children(&self) -> bool {
        self.offspring.get() as u32 != 0
    }

    /// False only if no unfinished child has dependences.
    pub(crate) fn has_dependences(&self) -> bool {
        self.may_have_children() && self.dependences.get().is_some()
    }

    /// Brings the count of offspring up to date.
    #[inline]
    pub(crate) fn collect(&self) -> u64 {
        self.offspring.update(|own| self.task().offspring.collect(own));
        self.offspring.get()
    }
}

/// What other members read now and then.
#[derive(Default)]
pub(crate) struct Notice {
    /// The barriers that the member has passed.
    pub(crate) phase: AtomicU64,
    /// Set by thieves that found its tasks too small to move.
    pub(super) is_left_alone: AtomicBool,
}

pub(crate) struct Scheduler {
    pub(super) running: Cell<*const Running>,
    /// Goes up with each task that the member submits or runs.
    pub(super) pulse: Padded<AtomicU32>,
    pub(super) deque: Deque,
    pub(crate) notice: Padded<Notice>,
    pub(super) restraint: Restraint,
    pub(super) throttle: throttle::State,
    /// Headers for tasks that run in place, as new but for their lineage, and linked as each other's
    /// parents.
    pub(super) spare_headers: Cell<Option<&'static Task>>,
    pub(super) suspended_icvs: RefCell<Vec<Icvs>>,
    /// The open regions of record and replay.
    pub(crate) regions: RefCell<Vec<Region>>,
    implicit: Task,
    implicit_running: Running,
    implicit_extra: Extra,
}

impl Scheduler {
    pub(crate) fn new() -> Self {
        Self {
            running: Cell::new(ptr::null()),
            pulse: Padded::default(),
            deque: Deque::default(),
            notice: Padded::default(),
            restraint: Restraint::default(),
            throttle: throttle::State::default(),
            spare_headers: Cell::new(None),
            suspended_icvs: RefCell::default(),
            regions: RefCell::default(),
            implicit: Task::implicit(),
            implicit_running: Running::new(ptr::null(), ptr::null(), None, Traits::NONE, 0, 0),
            implicit_extra: Extra::default(),
        }
    }

    /// Completes it once it is where it will stay.
    pub(crate) fn settle(&'static self, bequest: Traits) {
        self.running.set(&self.implicit_running);
        self.implicit_running.bequest.set(bequest);
        self.implicit.attach(&self.implicit_extra);
        self.implicit_running.task.set(&self.implicit);
    }

    #[inline(always)]
    pub(super) fn beat(&self) -> u32 {
        let pulse = self.pulse.load(Relaxed).wrapping_add(1);
        self.pulse.store(pulse, Relaxed);
        pulse
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        // Its thread's own pool may be gone.
        let pool = LazyCell::new(Pool::new);
        while let Some(header) = self.spare_headers.get() {
            self.spare_headers.set(header.parent.get());
            // SAFETY: a spare header is no task.
            unsafe { header.free(&pool) };
        }
        // SAFETY: the table came from a box, and is the implicit task's alone.
        drop(
            self.implicit_running
                .dependences
                .take()
                .map(|table| unsafe { Box::from_raw(table.as_ptr()) }),
        );
    }
}

impl Member {
    #[inline(always)]
    pub(crate) fn running(&self) -> &Running {
        // SAFETY: it is named only while its task runs.
        unsafe { &*self.tasks.running.get() }
    }

    /// That of the running task's children.
    #[inline(always)]
    pub(crate) fn lineage(&self) -> Lineage {
        let running = self.running();
        Lineage {
            parent: Some(running.task()),
            group: running.group.get(),
            depth: running.depth_of_children,
            creator: self.index() as u16,
        }
    }

    pub fn is_in_final_task(&self) -> bool {
        self.running().bequest.get().has(Traits::FINAL)
    }

    pub fn is_in_explicit_task(&self) -> bool {
        self.running().task().parent.get().is_some()
    }

    pub fn set_icvs(&self, icvs: Icvs) {
        if self.icvs.replace(icvs) != icvs {
            self.running().bequest.update(|bequest| bequest | Traits::OWN_ICVS);
        }
    }
}
