//! Dependences between sibling tasks, as edges between their gates.

use std::cell::RefCell;
use std::ptr::NonNull;

use raddle_dependences::{Access, Dependence, Graph, Table};
use raddle_omp_sync::{Gate, Ticket};

use super::execution::Next;
use super::pool::{GATES, Pool};
use super::{Task, Traits};
use crate::{Member, Thread, arch, tool};

/// A gate's word is its task's address with these bits. A gate that only joins others has zero.
const IS_AWAITED: usize = 1;
const HAS_PRIORITY: usize = 2;
const MARKS: usize = IS_AWAITED | HAS_PRIORITY;

/// The tables that a thread's tasks have finished with.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "a running task has room for one word")]
pub(crate) struct Tables(RefCell<Vec<Box<Table<Ticket>>>>);

impl Tables {
    fn lend(&self) -> NonNull<Table<Ticket>> {
        Box::leak(self.0.borrow_mut().pop().unwrap_or_default()).into()
    }

    /// # Safety
    /// The table must have been lent, and nobody may use it afterwards.
    #[inline(never)]
    pub(super) unsafe fn take_back(&self, table: NonNull<Table<Ticket>>) {
        // SAFETY: our caller vouches for it.
        let mut table = unsafe { Box::from_raw(table.as_ptr()) };
        table.clear();
        self.0.borrow_mut().push(table);
    }
}

/// Adds the edges to one new gate.
struct Linker<'a> {
    pool: &'a Pool,
    ticket: Ticket,
    edges: u32,
    /// The gate's task, if a tool is to hear of its edges.
    observed: Option<&'a Task>,
}

impl<'a> Linker<'a> {
    #[inline(always)]
    fn new(pool: &'a Pool, word: usize, observed: Option<&'a Task>) -> Self {
        // SAFETY: that shelf has only gates that are new or finished, and they are never freed.
        let ticket = unsafe { (*(pool.take(GATES) as *const Gate)).open(word) };
        Self { pool, ticket, edges: 0, observed }
    }
}

impl Graph for Linker<'_> {
    type Task = Ticket;

    #[inline(always)]
    fn is_unfinished(&self, ticket: Ticket) -> bool {
        ticket.is_unfinished()
    }

    #[inline(always)]
    fn follow(&mut self, earlier: Ticket) {
        let observed = self.observed;
        let report = |word: usize| {
            if let (Some(later), 1..) = (observed, word) {
                // SAFETY: a task lives until its gate has finished.
                tool::tasks_ordered(unsafe { Task::at(word & !MARKS) }, later);
            }
        };
        self.edges += u32::from(earlier.precede(self.ticket, report));
    }

    #[inline(never)]
    fn join(&mut self, tickets: impl Iterator<Item = Ticket>) -> Option<Ticket> {
        let mut join = Linker::new(self.pool, 0, None);
        tickets.for_each(|ticket| join.follow(ticket));
        if !join.ticket.gate().seal(join.edges) {
            return Some(join.ticket);
        }
        // SAFETY: the gate is ready, and nobody else knows of it.
        unsafe { finish(self.pool, join.ticket.gate(), &mut |_, _| {}) };
        None
    }
}

/// Passes on each task that is now ready, and whether it has a priority.
///
/// # Safety
/// The gate must be ready, and ours to finish.
#[inline(always)]
unsafe fn finish(pool: &Pool, gate: &Gate, ready: &mut (impl FnMut(&'static Task, bool) + ?Sized)) {
    // SAFETY: a successor that we find ready is ours, and its word names a live task.
    unsafe {
        gate.finish(|successor| match successor.word {
            0 => finish_join(pool, successor.gate.as_ref(), &mut |task, has_priority| {
                ready(task, has_priority)
            }),
            // Its creator watches the gate, and is woken when the finished task is discounted.
            word if word & IS_AWAITED != 0 => {}
            word => ready(Task::at(word & !MARKS), word & HAS_PRIORITY != 0),
        });
    }
    pool.give(GATES, std::ptr::from_ref(gate) as usize);
}

#[inline(never)]
unsafe fn finish_join(pool: &Pool, gate: &Gate, ready: &mut dyn FnMut(&'static Task, bool)) {
    // SAFETY: the caller's promise is passed on.
    unsafe { finish(pool, gate, ready) }
}

/// The gate of a task that has one.
#[inline(always)]
pub(super) fn gate_of(task: &Task) -> &'static Gate {
    // SAFETY: gates are never freed.
    unsafe { &*(task.edges.get() as *const Gate) }
}

#[inline(always)]
pub(super) fn prefetch_successors(task: &Task) {
    gate_of(task).foresee(|gate, word| {
        arch::prefetch_for_writing(gate);
        arch::prefetch(word);
        arch::prefetch(word + size_of::<Task>());
    });
}

impl Member {
    /// Says whether the task is ready. If not, it may be running elsewhere by the time this returns.
    #[inline(always)]
    pub(super) fn link(
        &self,
        task: &'static Task,
        dependences: impl Iterator<Item = Dependence>,
        has_siblings: bool,
    ) -> bool {
        let slot = &self.running().dependences;
        let mut table = slot.get().unwrap_or_else(|| Thread::current().tables.lend());
        slot.set(Some(table));
        // SAFETY: the table is the running task's, and no task runs while we hold it.
        let table = unsafe { table.as_mut() };
        if !has_siblings {
            table.clear();
        }
        let is_awaited = task.traits().has(Traits::UNDEFERRED);
        let marks =
            if is_awaited { IS_AWAITED } else { HAS_PRIORITY * usize::from(task.priority() > 0) };
        let observed = Some(task).filter(|task| task.traits().has(Traits::WATCHED));
        let mut linker = Linker::new(self.pool(), task.address() | marks, observed);
        let ticket = linker.ticket;
        task.edges.set(std::ptr::from_ref(ticket.gate()) as usize);
        for mut dependence in dependences {
            if dependence.access == Access::MutexInOutSet {
                match is_awaited {
                    // It cannot be put aside, so it waits for the whole set.
                    true => dependence.access = Access::Out,
                    false => task.extend().exclusions.borrow_mut().push(dependence.address),
                }
            }
            table.add(&mut linker, ticket, dependence);
        }
        ticket.gate().seal(linker.edges)
    }

    /// Releases the successors of a task that this member has run, and keeps the first for it.
    #[inline(never)]
    pub(super) fn release_here(&self, task: &'static Task) -> Next {
        let mut next = None;
        self.release_successors(task, &mut |successor, has_priority| match next {
            _ if has_priority => self.enqueue(successor),
            None => next = Some(successor),
            Some(_) => self.push(successor),
        });
        next
    }

    #[inline(always)]
    pub(super) fn release_successors(
        &self,
        task: &'static Task,
        ready: &mut impl FnMut(&'static Task, bool),
    ) {
        if task.traits().has(Traits::STEP) {
            self.release_steps(task, |step| ready(step, false));
        } else {
            // SAFETY: the task has run, and is completed once.
            unsafe { finish(self.pool(), gate_of(task), ready) };
        }
    }
}
