//! Taking down a region's tasks, and the edges between them.
//!
//! Whatever makes the body wait, such as `taskwait`, ends a *phase*. A replay finishes each phase
//! before it begins the next.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ops::Range;

use raddle_dependences::{Access, Dependence, Graph, Table};

use super::payloads;
use crate::tasks::do_nothing;
use crate::{Entry, Task, Traits};

const WORD: usize = size_of::<usize>();

/// A task as it was before it ran, or a join of the dependence table's.
pub(super) struct Snapshot {
    pub(super) entry: Entry,
    pub(super) layout: Layout,
    pub(super) traits: Traits,
    pub(super) is_join: bool,
    /// Where its words begin: the payload, and then the positions of its pointers into itself, which
    /// hold offsets.
    pub(super) words: usize,
    pub(super) inner_pointers: usize,
    pub(super) dependences: Range<usize>,
    /// Where it was created, for a tool.
    pub(super) code: usize,
}

#[derive(Default)]
pub(super) struct Edges {
    pub(super) snapshots: Vec<Snapshot>,
    /// From earlier to later, by their places in `snapshots`.
    pub(super) pairs: Vec<(u32, u32)>,
    newest: u32,
}

#[derive(Default)]
pub(super) struct Recorder {
    pub(super) edges: Edges,
    /// Edges that keep the tasks of a `mutexinoutset` apart, by running them in order.
    pub(super) exclusions: Vec<(u32, u32)>,
    pub(super) words: Vec<usize>,
    pub(super) dependences: Vec<Dependence>,
    /// The number of snapshots at the end of each phase that has ended.
    pub(super) phase_ends: Vec<usize>,
    /// Why a replay would be wrong, as the end of a sentence about the graph.
    pub(super) obstacle: Option<&'static str>,
    table: Table<u32>,
    last_exclusive: BTreeMap<usize, u32>,
}

impl Graph for Edges {
    type Task = u32;

    fn is_unfinished(&self, _: u32) -> bool {
        true
    }

    fn follow(&mut self, earlier: u32) {
        self.pairs.push((earlier, self.newest));
    }

    fn join(&mut self, tasks: impl Iterator<Item = u32>) -> Option<u32> {
        let join = self.snapshots.len() as u32;
        self.pairs.extend(tasks.map(|task| (task, join)));
        self.snapshots.push(Snapshot {
            entry: do_nothing,
            layout: Layout::new::<()>(),
            traits: Traits::NONE,
            is_join: true,
            words: 0,
            inner_pointers: 0,
            dependences: 0..0,
            code: 0,
        });
        Some(join)
    }
}

impl Recorder {
    pub(super) fn add(&mut self, task: &Task, dependences: &[Dependence]) {
        if !task.traits().has(Traits::TASKWAIT) {
            if task.is_detached() {
                self.obstacle = Some("has a detached task");
            } else if self.obstacle.is_none() && !payloads::is_plain(task) {
                self.obstacle = Some("has private data that may own memory");
            }
            let number = self.edges.snapshots.len() as u32;
            let snapshot = self.snapshot(task, dependences);
            self.edges.snapshots.push(snapshot);
            self.edges.newest = number;
            for &dependence in dependences {
                self.table.add(&mut self.edges, number, dependence);
                if dependence.access == Access::MutexInOutSet {
                    let earlier = self.last_exclusive.insert(dependence.address, number);
                    self.exclusions.extend(
                        earlier
                            .filter(|&earlier| earlier != number)
                            .map(|earlier| (earlier, number)),
                    );
                }
            }
        }
        if task.traits().has(Traits::UNDEFERRED) {
            self.end_phase();
        }
    }

    pub(super) fn end_phase(&mut self) {
        if self.phase_ends.last().copied().unwrap_or(0) < self.edges.snapshots.len() {
            self.phase_ends.push(self.edges.snapshots.len());
        }
    }

    fn snapshot(&mut self, task: &Task, dependences: &[Dependence]) -> Snapshot {
        let (layout, words) = (task.payload_layout(), self.words.len());
        let length = layout.size().div_ceil(WORD);
        self.words.resize(words + length, 0);
        // SAFETY: both have that many bytes.
        unsafe {
            self.words[words..].as_mut_ptr().cast::<u8>().copy_from(task.payload(), layout.size())
        };
        for position in 0..length {
            let offset = self.words[words + position].wrapping_sub(task.payload() as usize);
            if offset <= layout.size() {
                self.words[words + position] = offset;
                self.words.push(position);
            }
        }
        let first_dependence = self.dependences.len();
        self.dependences.extend(dependences);
        let record = task.extra().map(|extra| &extra.record);
        let kept = Traits::FINAL | Traits::TAKES_THREAD_ID | Traits::CONSTRUCTED;
        Snapshot {
            entry: task.entry(),
            layout: Layout::from_size_align(length * WORD, layout.align())
                .expect("it was allocated"),
            traits: task.traits() & kept | record.map_or(Traits::NONE, |record| record.hints()),
            is_join: false,
            words,
            inner_pointers: self.words.len() - words - length,
            dependences: first_dependence..self.dependences.len(),
            code: record.map_or(0, |record| record.code.get()),
        }
    }
}
