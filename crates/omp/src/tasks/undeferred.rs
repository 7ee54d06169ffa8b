//! Undeferred tasks. With a cut-off, most tasks of a recursion are these, so they do the least they
//! can: one is counted only if it leaves descendants behind.

use std::alloc::Layout;

use super::pool::shelf_for;
use super::running::Running;
use super::{Entry, Lineage, Task, Traits, do_nothing};
use crate::Member;
use crate::tool::{self, Status};

const RUNNING_SHELF: usize = shelf_for(size_of::<Running>());

impl Member {
    /// Whether [`Self::run_in_place`] serves for a task with no other clauses.
    #[inline(always)]
    pub fn can_run_in_place(&self, is_deferred: bool) -> bool {
        let bequest = self.running().bequest.get();
        (!is_deferred || bequest.has(Traits::UNDEFERRED))
            && !bequest.has(Traits::WATCHED | Traits::RECORDED | Traits::OWN_ICVS)
    }

    /// Runs a task on its creator's own data.
    ///
    /// # Safety
    /// `entry` must be sound to call with `data`.
    #[inline(never)]
    pub unsafe fn run_in_place(&self, entry: Entry, data: *mut u8, is_final: bool) {
        let traits = self.running().bequest.get() | Traits::FINAL.when(is_final);
        let (spares, lineage) = (&self.tasks.spare_headers, self.lineage());
        let task = spares.get().unwrap_or_else(|| self.new_spare_header());
        spares.set(task.parent.replace(lineage.parent));
        task.group.set(lineage.group);
        task.depth.set(lineage.depth);
        let running = self.running_for(task, traits);
        self.begin(&running);
        // SAFETY: our caller vouches for it.
        unsafe { entry(data as usize, data) };
        match self.end(&running) {
            0 => task.parent.set(spares.replace(Some(task))),
            offspring => self.count_and_complete(task, traits, offspring),
        }
    }

    #[cold]
    fn new_spare_header(&self) -> &'static Task {
        let lineage = Lineage { parent: None, ..self.lineage() };
        Task::allocate(self.pool(), do_nothing, Layout::new::<()>(), Traits::NONE, lineage)
    }

    #[inline(never)]
    fn count_and_complete(&self, task: &'static Task, traits: Traits, offspring: u64) {
        task.add_traits(traits);
        self.count(task);
        self.complete_before_offspring(task, offspring);
    }

    /// Begins a task whose entry the program calls by itself.
    ///
    /// # Safety
    /// As for [`Self::submit`], and [`Self::end_undeferred`] must follow.
    #[inline(always)]
    pub unsafe fn begin_undeferred(&self, task: &'static Task) {
        let block = self.pool().take(RUNNING_SHELF) as *mut Running;
        // SAFETY: the block is ours, aligned, and large enough.
        let running = unsafe {
            block.write(self.running_for(task, task.traits()));
            &*block
        };
        if task.traits().has(Traits::HAS_EXTRA | Traits::RECORDED) {
            self.begin_undeferred_carefully(running);
        } else {
            self.begin(running);
        }
    }

    #[inline(never)]
    fn begin_undeferred_carefully(&self, running: &Running) {
        let task = running.task();
        task.add_traits(Traits::UNDEFERRED);
        self.count(task);
        let extra = task.extend();
        if tool::is_on() {
            tool::suspend_for(self, &extra.record);
        }
        self.announce(task, std::iter::empty());
        self.begin_carefully(running, Status::Switch);
    }

    #[inline(always)]
    pub fn end_undeferred(&self) {
        let running = self.running();
        let task = running.task();
        if task.traits().has(Traits::RESUMED) {
            task.set_traits(task.traits().without(Traits::RESUMED));
            self.call(task);
        }
        if task.traits().has(Traits::HAS_EXTRA) {
            self.end_undeferred_carefully(running);
        } else {
            match self.end(running) {
                // SAFETY: the task has finished, and nothing refers to it.
                0 => unsafe { task.free(self.pool()) },
                offspring => self.count_and_complete(task, Traits::NONE, offspring),
            }
        }
        self.pool().give(RUNNING_SHELF, std::ptr::from_ref(running) as usize);
    }

    #[inline(never)]
    fn end_undeferred_carefully(&self, running: &Running) {
        self.end_carefully(running);
        tool::resume(self);
    }
}
