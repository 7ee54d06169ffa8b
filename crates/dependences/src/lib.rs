//! Turns the `depend` clauses of sibling tasks into edges (OpenMP 5.2, section 15.9.5).
//!
//! For each address, the [`Table`] keeps the latest *set* of tasks that may run together, such as
//! readers, and the task that they all follow. It forgets finished tasks whenever it fills up, so
//! its size follows the unfinished ones.

mod slots;

use slots::{Entry, NO_LINK, Slots};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    In,
    /// `out` and `inout`.
    Out,
    InOutSet,
    /// Ordered like `InOutSet`. Keeping the members of a set apart is up to the caller.
    MutexInOutSet,
    /// `omp_all_memory`, whatever the address.
    Everything,
}

#[derive(Clone, Copy, Debug)]
pub struct Dependence {
    pub address: usize,
    pub access: Access,
}

/// Where the edges go.
pub trait Graph {
    type Task: Copy + PartialEq;

    /// Whether edges from `task` still matter.
    fn is_unfinished(&self, task: Self::Task) -> bool;

    /// Makes the task that is being added follow `earlier`. It may be told of one twice.
    fn follow(&mut self, earlier: Self::Task);

    /// Something that finishes when all of `tasks` have, or `None` if they have. It spares two sets
    /// an edge for each pair.
    fn join(&mut self, tasks: impl Iterator<Item = Self::Task>) -> Option<Self::Task>;
}

const FEWEST_SLOTS: usize = if cfg!(test) { 4 } else { 64 };

pub struct Table<T> {
    slots: Slots<T>,
    /// What a sweep keeps, with the size of each set, and their members. Kept for their memory.
    kept: (Vec<Entry<T>>, Vec<T>),
    /// The latest task that depends on everything.
    floor: Option<T>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { slots: Slots::default(), kept: Default::default(), floor: None }
    }
}

impl<T: Copy + PartialEq> Table<T> {
    /// Forgets all tasks, in less time than adding them took.
    #[inline]
    pub fn clear(&mut self) {
        self.slots.clear();
        self.floor = None;
    }

    /// Adds one clause of `task`, which is the newest.
    #[inline(always)]
    pub fn add(&mut self, graph: &mut impl Graph<Task = T>, task: T, dependence: Dependence) {
        let Dependence { address, mut access } = dependence;
        if access == Access::Everything {
            return self.add_everything(graph, task);
        } else if self.slots.is_full() {
            self.sweep(graph, task);
        }
        let (entry, links) = self.slots.entry(address, self.floor);
        let has_set = entry.set != NO_LINK;
        let is_in_set = has_set && links[entry.set as usize].0 == task;
        if entry.leader == Some(task) || is_in_set && entry.access == access {
            return;
        } else if is_in_set {
            access = Access::Out;
        }
        if access == Access::Out {
            entry
                .latest(links)
                .filter(|&other| other != task)
                .for_each(|other| graph.follow(other));
            (entry.leader, entry.set) = (Some(task), NO_LINK);
            return;
        } else if has_set && entry.access != access {
            (entry.leader, entry.set) = (graph.join(entry.members(links)), NO_LINK);
        }
        if let Some(leader) = entry.leader {
            graph.follow(leader);
        }
        entry.access = access;
        entry.admit(task, links);
    }

    #[cold]
    fn add_everything(&mut self, graph: &mut impl Graph<Task = T>, task: T) {
        let latest = self.slots.entries().iter().flat_map(|entry| entry.latest(self.slots.links()));
        latest
            .chain(self.floor)
            .filter(|&other| other != task)
            .for_each(|other| graph.follow(other));
        // Small again, or a run of such tasks would each scan a large table.
        self.slots.reset(FEWEST_SLOTS);
        self.floor = Some(task);
    }

    #[inline(never)]
    fn sweep(&mut self, graph: &impl Graph<Task = T>, newest: T) {
        let is_kept = |&task: &T| task == newest || graph.is_unfinished(task);
        let (kept, members) = &mut self.kept;
        for entry in self.slots.entries() {
            let earlier_members = members.len();
            members.extend(entry.members(self.slots.links()).filter(is_kept));
            members[earlier_members..].reverse();
            let (leader, set) = (entry.leader.filter(is_kept), members.len() - earlier_members);
            if leader.is_some() || set > 0 {
                kept.push(Entry { leader, set: set as u32, ..*entry });
            }
        }
        // A table that is swept often grows, until sweeps are a small part of the work.
        let wanted = (8 * kept.len()).max(2 * members.len()).max(FEWEST_SLOTS);
        let capacity = self.slots.capacity();
        self.slots.reset(if (capacity / 8..capacity).contains(&wanted) {
            capacity
        } else {
            wanted
        });
        let mut members = members.drain(..);
        for old in kept.drain(..) {
            let (entry, links) = self.slots.entry(old.address, old.leader);
            entry.access = old.access;
            members.by_ref().take(old.set as usize).for_each(|member| entry.admit(member, links));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each task or join is the set of the tasks that it follows or is, as bits.
    #[derive(Default)]
    struct Closure {
        nodes: Vec<u64>,
        newest: u64,
        finished: u64,
    }

    impl Graph for Closure {
        type Task = usize;

        fn is_unfinished(&self, task: usize) -> bool {
            self.nodes[task] & !self.finished != 0
        }

        fn follow(&mut self, earlier: usize) {
            self.newest |= self.nodes[earlier];
        }

        fn join(&mut self, tasks: impl Iterator<Item = usize>) -> Option<usize> {
            self.nodes.push(tasks.fold(0, |all, task| all | self.nodes[task]));
            Some(self.nodes.len() - 1)
        }
    }

    fn conflict(a: &Dependence, b: &Dependence) -> bool {
        [a.access, b.access].contains(&Access::Everything)
            || a.address == b.address && (a.access != b.access || a.access == Access::Out)
    }

    fn dependence() -> impl Strategy<Value = Dependence> {
        let access = prop_oneof![
            12 => Just(Access::In),
            6 => Just(Access::Out),
            6 => Just(Access::InOutSet),
            3 => Just(Access::MutexInOutSet),
            1 => Just(Access::Everything),
        ];
        (0..12usize, access).prop_map(|(word, access)| Dependence { address: word * 8, access })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_order_is_exactly_that_of_the_conflicts(
            tasks in prop::collection::vec(prop::collection::vec(dependence(), 1..4), 1..64),
            unfinished in 1..64usize,
        ) {
            let (mut table, mut graph) = (Table::default(), Closure::default());
            let mut expected: Vec<u64> = Vec::new();
            for (number, clauses) in tasks.iter().enumerate() {
                let node = graph.nodes.len();
                graph.nodes.push(0);
                graph.newest = 1 << number;
                graph.finished = (1 << number.saturating_sub(unfinished)) - 1;
                clauses.iter().for_each(|&clause| table.add(&mut graph, node, clause));
                graph.nodes[node] = graph.newest;

                let conflicts = |other: &usize| tasks[*other].iter().any(|a| clauses.iter().any(|b| conflict(a, b)));
                expected.push((0..number).filter(conflicts).fold(1 << number, |all, other| all | expected[other]));
                prop_assert_eq!(graph.newest | graph.finished, expected[number] | graph.finished);
            }
        }
    }
}
