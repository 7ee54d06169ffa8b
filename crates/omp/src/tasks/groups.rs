//! `taskgroup`. A group counts its *roots*: the children made inside it by the task that began it,
//! each until all its descendants have finished too.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;

use raddle_omp_sync::Tally;

use super::pool::shelf_for;
use super::{Goal, Traits};
use crate::{Dialect, Member, tool};

const SHELF: usize = shelf_for(size_of::<Group>());

/// The task reductions of a group, in the form that the dialect's ABI keeps them.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub dialect: Dialect,
    pub address: usize,
}

#[repr(align(64))]
struct OwnLine(Tally);

/// Cells are written by the task that began it, before it has tasks that read them.
#[repr(C)]
pub struct Group {
    /// That thread's part of the count.
    pub(super) roots: Cell<u64>,
    outer: Option<&'static Group>,
    /// Whether the same task began the outer group.
    is_nested: bool,
    /// Whether it is the runtime's own: for the reductions of a region or a worksharing construct, or
    /// for a phase of a replay.
    pub(crate) is_implicit: bool,
    pub(crate) is_cancelled: AtomicBool,
    pub reduction: Cell<Option<Reduction>>,
    others: OwnLine,
}

impl Group {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.others.0.peek(self.roots.get()) == 0
    }

    pub(super) fn add_root(&self) {
        self.others.0.add(1);
    }

    #[inline]
    pub(super) fn subtract_root(&self) {
        self.others.0.subtract(1);
    }
}

impl Member {
    /// The groups that the running task is in, from the innermost.
    pub fn groups(&self) -> impl Iterator<Item = &'static Group> {
        std::iter::successors(self.running().group.get(), |group| group.outer)
    }

    /// The addresses of those groups' reductions that are in `dialect`'s form.
    pub fn reductions(&self, dialect: Dialect) -> impl Iterator<Item = usize> {
        let reductions = self.groups().filter_map(|group| group.reduction.get());
        reductions
            .filter(move |reduction| reduction.dialect == dialect)
            .map(|reduction| reduction.address)
    }

    /// The group lives until [`Self::end_group`].
    #[inline]
    pub fn begin_group(&self, is_implicit: bool) -> &'static Group {
        if tool::is_on() {
            tool::group_begun(self);
        }
        let running = self.running();
        let bequest = running.bequest.replace(running.bequest.get() | Traits::GROUP_ROOT);
        let block = self.pool().take(SHELF) as *mut Group;
        // SAFETY: the block is ours, aligned, and large enough.
        let group = unsafe {
            block.write(Group {
                roots: 0.into(),
                outer: running.group.get(),
                is_nested: bequest.has(Traits::GROUP_ROOT),
                is_implicit,
                is_cancelled: false.into(),
                reduction: None.into(),
                others: OwnLine(Tally::default()),
            });
            &*block
        };
        running.group.set(Some(group));
        group
    }

    /// Waits for the tasks of the innermost group, which the running task began, and returns its
    /// reductions.
    pub fn end_group(&self) -> Option<Reduction> {
        let group = self.running().group.get()?;
        let reduction = group.reduction.get();
        if self.running().bequest.get().has(Traits::RECORDED) {
            self.record_wait(reduction.is_some());
        }
        if tool::is_on() {
            tool::end_group(self, || self.close_group(group));
        } else {
            self.close_group(group);
        }
        reduction
    }

    fn close_group(&self, group: &'static Group) {
        if !group.is_empty() {
            self.work_until(Goal::Group(group));
        }
        let running = self.running();
        running.group.set(group.outer);
        running
            .bequest
            .update(|bequest| bequest.without(Traits::GROUP_ROOT.when(!group.is_nested)));
        self.pool().give(SHELF, std::ptr::from_ref(group) as usize);
    }
}
