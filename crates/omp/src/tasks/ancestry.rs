//! A task's line of parents.
//!
//! A finished task stays in memory while it has descendants, so a recursion that never waits would
//! need memory for its whole depth. Deep tasks therefore *prune* their line now and then: a finished
//! ancestor with one child left is freed, and that child takes its place. Nobody else can be counting
//! such an ancestor down, and the child cannot be retired while the pruning task lives. That leaves
//! the threads that walk up a line, and they take the team's lock if they start deep enough to meet one.

use super::{Task, Traits};
use crate::Member;

/// No task up to this depth is pruned.
const SHALLOW: u32 = 32;
/// Tasks at the multiples of this depth prune.
const INTERVAL: u32 = 64;

impl Member {
    /// For a task that the member holds. It may say no for a moment when the answer is yes.
    pub(super) fn is_descendant(&self, task: &Task) -> bool {
        let ancestor = self.running().task();
        let walk = || {
            let mut line = std::iter::successors(task.parent.get(), |task| task.parent.get());
            line.find(|task| task.depth <= ancestor.depth)
                .is_some_and(|task| std::ptr::eq(task, ancestor))
        };
        task.is_child_of(ancestor)
            || if task.depth.get() <= SHALLOW {
                walk()
            } else {
                self.with_ancestry(walk) == Some(true)
            }
    }

    fn with_ancestry<R>(&self, action: impl FnOnce() -> R) -> Option<R> {
        let lock = &self.board().ancestry;
        let result = lock.try_acquire().then(action)?;
        lock.release();
        Some(result)
    }

    /// For a task that is about to begin.
    #[inline(always)]
    pub(super) fn prune_if_due(&self, task: &'static Task) {
        if task.depth.get().is_multiple_of(INTERVAL) {
            self.prune(task);
        }
    }

    #[cold]
    fn prune(&self, mut child: &'static Task) {
        // It looks twice as far half as often, so a long line that must stay costs little.
        let reach = 2u64 << child.depth.get().trailing_zeros();
        let finished_parent = |child: &Task| {
            child.parent.get().filter(|parent| {
                parent.depth.get() > SHALLOW
                    && parent.offspring.is_closed()
                    && !parent.is_detached()
            })
        };
        if finished_parent(child).is_none() {
            return;
        }
        self.with_ancestry(|| {
            for _ in 0..reach {
                let Some(parent) = finished_parent(child) else { break };
                // A task's dependences are known by its parent, until it has finished.
                let may_move = child.edges.get() == 0 || child.offspring.is_closed();
                if may_move && parent.offspring.is_down_to(child.weight()) {
                    child.parent.set(parent.parent.get());
                    child.creator.set(parent.creator.get());
                    let role = parent.traits() & Traits::GROUP_ROOT | Traits::DISOWNED;
                    child.set_traits(child.traits().without(Traits::GROUP_ROOT) | role);
                    // SAFETY: as argued above.
                    unsafe { parent.free(self.pool()) };
                } else {
                    child = parent;
                }
            }
        });
    }
}
