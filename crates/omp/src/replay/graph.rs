//! A recorded graph, and its replay.
//!
//! Each *step* counts down its predecessors, and resets the count when it is released. It gets a task
//! from the releasing thread's pool only then, with a fresh copy of its payload. The region counts
//! only the steps that have no successors, since the others end before those.

use std::alloc::Layout;
use std::ops::Range;

use raddle_dependences::Dependence;
use raddle_omp_sync::Countdown;

use super::recorder::{Recorder, Snapshot};
use crate::tasks::{Goal, Lineage};
use crate::{Entry, Member, Task, Traits, arch};

/// On a line of its own, since threads count it down.
#[repr(align(64))]
struct Step {
    countdown: Countdown,
    predecessors: u32,
    entry: Entry,
    payload: Layout,
    traits: Traits,
    inner_pointers: u32,
    /// These point into the graph.
    words: *const usize,
    successors: *const [*const Step],
}

const _: () = assert!(size_of::<Step>() == 64);

struct Phase {
    steps: Range<usize>,
    roots: Vec<u32>,
    leaves: u64,
}

pub(crate) struct Graph {
    steps: Vec<Step>,
    phases: Vec<Phase>,
    snapshots: Vec<Snapshot>,
    dependences: Vec<Dependence>,
    _words: Vec<usize>,
    _successors: Vec<*const Step>,
}

// SAFETY: its pointers lead only into itself, and to code.
unsafe impl Send for Graph {}

impl Graph {
    pub(super) fn new(mut recorder: Recorder) -> Self {
        recorder.end_phase();
        let Recorder { edges, exclusions, words, dependences, phase_ends, .. } = recorder;
        let phase_of = |step: u32| phase_ends.partition_point(|&end| end <= step as usize);
        let mut pairs = [edges.pairs, exclusions].concat();
        pairs.retain(|&(earlier, later)| phase_of(earlier) == phase_of(later));
        pairs.sort_unstable();
        pairs.dedup();

        let mut steps = Vec::<Step>::with_capacity(edges.snapshots.len());
        let successors: Vec<_> =
            pairs.iter().map(|&(_, later)| steps.as_ptr().wrapping_add(later as usize)).collect();
        let mut predecessors = vec![0; edges.snapshots.len()];
        pairs.iter().for_each(|&(_, later)| predecessors[later as usize] += 1);
        let mut first = 0;
        for (number, (snapshot, predecessors)) in
            (0..).zip(edges.snapshots.iter().zip(predecessors))
        {
            let count = pairs[first..].iter().take_while(|pair| pair.0 == number).count();
            let role = if count == 0 { Traits::GROUP_ROOT } else { Traits::UNCOUNTED };
            let countdown = Countdown::default();
            countdown.set(predecessors);
            steps.push(Step {
                countdown,
                predecessors,
                entry: snapshot.entry,
                payload: snapshot.layout,
                traits: snapshot.traits | Traits::STEP | role,
                inner_pointers: snapshot.inner_pointers as u32,
                words: words[snapshot.words..].as_ptr(),
                successors: &successors[first..first + count],
            });
            first += count;
        }
        let phase = |(start, &end): (usize, &usize)| Phase {
            steps: start..end,
            roots: (start as u32..end as u32)
                .filter(|&step| steps[step as usize].predecessors == 0)
                .collect(),
            leaves: steps[start..end].iter().filter(|step| step.successors.is_empty()).count()
                as u64,
        };
        let phases =
            [0].into_iter().chain(phase_ends.iter().copied()).zip(&phase_ends).map(phase).collect();
        Self {
            steps,
            phases,
            snapshots: edges.snapshots,
            dependences,
            _words: words,
            _successors: successors,
        }
    }
}

impl Step {
    /// The step of a task that has one.
    #[inline(always)]
    fn of(task: &Task) -> &'static Self {
        // SAFETY: the region keeps its graph until its tasks have finished.
        unsafe { &*(task.edges.get() as *const Self) }
    }

    #[inline(always)]
    fn successors(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: they are in the same graph.
        unsafe { (*self.successors).iter().map(|&step| &*step) }
    }

    #[inline(always)]
    fn fill(&self, task: &Task) {
        let (payload, length) =
            (task.payload().cast::<usize>(), self.payload.size() / size_of::<usize>());
        // SAFETY: the task is new and has the step's layout, and the words are as `Snapshot` says.
        unsafe {
            match length {
                // A call of `memcpy` would take longer than the rest of a small step.
                ..=8 => (0..length)
                    .for_each(|word| payload.add(word).write(self.words.add(word).read_volatile())),
                _ => payload.copy_from_nonoverlapping(self.words, length),
            }
            for index in 0..self.inner_pointers as usize {
                *payload.add(*self.words.add(length + index)) += payload as usize;
            }
        }
    }
}

#[inline(always)]
pub(crate) fn prefetch_successors(task: &Task) {
    Step::of(task)
        .successors()
        .take(4)
        .for_each(|step| arch::prefetch_for_writing(std::ptr::from_ref(step) as usize));
}

impl Member {
    /// Leaves the last phase to the end of the region's group, which is the innermost.
    pub(super) fn replay(&self, graph: &Graph) {
        let (running, bequest) = (self.running(), self.running().bequest.get());
        if bequest.has(Traits::WATCHED | Traits::OWN_ICVS | Traits::FINAL) {
            return self.submit_again(graph);
        } else if running.has_dependences() {
            // The graph has no edges from the tasks before it.
            self.await_children();
        }
        let (lineage, traits) = (self.lineage(), bequest & Traits::ALONE);
        for phase in &graph.phases {
            if let (1.., Some(group)) = (phase.steps.start, lineage.group) {
                self.work_until(Goal::Group(group));
            }
            self.count_children(phase.leaves, Traits::GROUP_ROOT);
            for &root in &phase.roots {
                self.push_root(self.task_for(&graph.steps[root as usize], traits, lineage));
            }
        }
    }

    /// The slow way, for tasks that need more than a step gives them.
    fn submit_again(&self, graph: &Graph) {
        for phase in &graph.phases {
            self.begin_group(true);
            let steps = graph
                .steps
                .iter()
                .zip(&graph.snapshots)
                .take(phase.steps.end)
                .skip(phase.steps.start);
            for (step, snapshot) in steps.filter(|(_, snapshot)| !snapshot.is_join) {
                let task = self.new_task(step.entry, step.payload, snapshot.traits);
                step.fill(task);
                if let Some(extra) = task.extra() {
                    extra.record.code.set(snapshot.code);
                }
                // SAFETY: the program submitted this very task, and asks for it again.
                unsafe {
                    self.submit_after(
                        task,
                        graph.dependences[snapshot.dependences.clone()].iter().copied(),
                    )
                };
            }
            self.end_group();
        }
    }

    #[inline(always)]
    fn task_for(&self, step: &Step, traits: Traits, lineage: Lineage) -> &'static Task {
        let task =
            Task::allocate(self.pool(), step.entry, step.payload, step.traits | traits, lineage);
        task.edges.set(std::ptr::from_ref(step) as usize);
        step.fill(task);
        task
    }

    #[inline(always)]
    pub(crate) fn release_steps(&self, task: &Task, mut ready: impl FnMut(&'static Task)) {
        // The graph may go as soon as the last successor is released, so nothing of it is read then.
        for step in Step::of(task).successors() {
            if step.countdown.arrive() {
                step.countdown.set(step.predecessors);
                ready(self.task_for(step, task.traits() & Traits::ALONE, task.lineage()));
            }
        }
    }
}
