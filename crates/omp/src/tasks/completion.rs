//! What follows a task's body: releasing its successors, telling its parent, and freeing it.

use super::execution::Next;
use super::{CHILD, Group, Lineage, SUBTREE, Task, Traits};
use crate::Member;

impl Member {
    pub(super) fn release_exclusions(&self, task: &Task) {
        if let Some(addresses) = task.extra().map(|extra| extra.exclusions.borrow())
            && !addresses.is_empty()
        {
            self.board().admit_others(task, &addresses);
        }
    }

    /// `offspring` is this thread's part of the task's count.
    #[inline(always)]
    pub(super) fn complete(&self, task: &'static Task, offspring: u64) -> Next {
        if offspring != 0 {
            return self.complete_before_offspring(task, offspring);
        }
        let next = if task.edges.get() == 0 { None } else { self.release_here(task) };
        self.retire(task);
        next
    }

    #[inline(never)]
    pub(super) fn complete_before_offspring(&self, task: &'static Task, offspring: u64) -> Next {
        if let (0, Some(parent)) = (task.weight(), task.parent.get()) {
            // Before its successors run, as the last of them would end the replay.
            parent.offspring.add(SUBTREE);
            if let Some(group) = task.group.get() {
                group.add_root();
            }
            task.add_traits(Traits::DISOWNED | Traits::GROUP_ROOT);
        }
        let next = if task.edges.get() == 0 { None } else { self.release_here(task) };
        self.disown(task);
        if task.offspring.close(offspring) {
            self.retire(task);
        }
        next
    }

    /// The rest of completion, for a task that had to wait for its event. It need not descend from the
    /// running task, so its successors are posted.
    pub(super) fn complete_fulfilled(&self, task: &'static Task) {
        self.release_exclusions(task);
        if task.edges.get() != 0 {
            self.release_successors(task, &mut |successor, _| self.board().post(successor));
        }
        self.disown(task);
        if task.offspring.subtract(SUBTREE) {
            self.retire(task);
        }
    }

    /// Tells the parent that a child has finished, though its descendants may not have.
    fn disown(&self, task: &Task) {
        if !task.traits().has(Traits::DISOWNED) {
            task.add_traits(Traits::DISOWNED);
            self.discount(task.lineage(), CHILD, None);
        }
    }

    /// Frees a task that has finished with all its descendants, and then each ancestor that only
    /// waited for that.
    #[inline(always)]
    fn retire(&self, task: &'static Task) {
        if let Some(parent) = self.retire_one(task) {
            self.retire_ancestors(parent);
        }
    }

    #[inline(never)]
    fn retire_ancestors(&self, mut task: &'static Task) {
        while let Some(parent) = self.retire_one(task) {
            task = parent;
        }
    }

    #[inline(always)]
    fn retire_one(&self, task: &'static Task) -> Option<&'static Task> {
        let (lineage, weight) = (task.lineage(), task.weight());
        let group = lineage.group.filter(|_| task.traits().has(Traits::GROUP_ROOT));
        // SAFETY: the task has finished, and has no descendant left to refer to it.
        unsafe { task.free(self.pool()) };
        self.discount(lineage, weight, group)
    }

    /// Takes `weight` off the parent's count, and one off the group's. Returns the parent if that
    /// was all that kept it.
    #[inline(always)]
    fn discount(
        &self,
        lineage: Lineage,
        weight: u64,
        group: Option<&Group>,
    ) -> Option<&'static Task> {
        let (parent, running) = (lineage.parent?, self.running());
        if std::ptr::eq(parent, running.task()) {
            running.offspring.update(|count| count.wrapping_sub(weight));
            if let Some(group) = group {
                group.roots.update(|count| count.wrapping_sub(1));
            }
            return None;
        } else if weight == 0 {
            return None;
        }
        if let Some(group) = group {
            group.subtract_root();
        }
        let was_last = parent.offspring.subtract(weight);
        if self.board().idlers.are_any() {
            self.board().idlers.wake_creator(lineage.creator.into());
        }
        was_last.then_some(parent)
    }
}
