//! The graph itself, in flat arrays, and its longest path.

use std::path::PathBuf;

use crate::Timeline;

/// An edge is kept as its source, with its kind in the two bits above.
pub(crate) const MOST_STRANDS: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edge {
    /// To the next strand of the same task.
    Next,
    /// To the first strand of a task or a region.
    Creation,
    Dependence,
    /// From what a `taskwait`, a `taskgroup` or a barrier waits for.
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// An initial task: the code outside regions.
    Serial,
    /// One thread's part of a region, outside explicit tasks.
    Implicit,
    Explicit,
    /// It takes no time, like the next.
    Barrier,
    /// It joins the dependences of a set of tasks.
    Join,
}

/// The address of a construct in a file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    pub path: PathBuf,
    pub address: u64,
}

pub struct Task {
    pub kind: Kind,
    /// Its index in the graph's sites, until they are renumbered. Serial code has none.
    pub site: Option<u32>,
    /// Its own, without its children's.
    pub seconds: f32,
    /// The task that created it, if it is explicit.
    pub(crate) parent: Option<u32>,
    pub(crate) has_ended: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Strand {
    pub(crate) seconds: f32,
    pub(crate) task: u32,
    /// Where its edges end in the graph's.
    edges_end: u32,
}

#[derive(Default)]
pub struct Graph {
    /// A parent comes before its children.
    pub tasks: Vec<Task>,
    pub sites: Vec<Site>,
    /// The explicit tasks that had not finished when the recording ended.
    pub unfinished_tasks: usize,
    /// Whether the recording goes up to the program's exit.
    pub is_complete: bool,
    /// The most threads in one team.
    pub threads: u32,
    /// If it was asked for.
    pub timeline: Option<Timeline>,
    pub(crate) strands: Vec<Strand>,
    edges: Vec<u32>,
    /// The strands that hold a lock, in order, and the locks.
    pub(crate) holds: Vec<(u32, usize)>,
}

impl Graph {
    #[inline]
    pub(crate) fn add_strand(
        &mut self,
        task: u32,
        seconds: f32,
        edges: impl IntoIterator<Item = (Edge, u32)>,
    ) -> u32 {
        edges.into_iter().for_each(|(kind, source)| {
            self.edges.push((kind as u32) << MOST_STRANDS.ilog2() | source)
        });
        self.strands.push(Strand { seconds, task, edges_end: self.edges.len() as u32 });
        self.tasks[task as usize].seconds += seconds;
        self.strands.len() as u32 - 1
    }

    /// Gives each site the number that `numbers` has for it, so that several can count as one.
    pub fn renumber_sites(&mut self, numbers: &[u32]) {
        self.tasks
            .iter_mut()
            .for_each(|task| task.site = task.site.map(|site| numbers[site as usize]));
    }

    pub fn explicit_tasks(&self) -> u64 {
        self.tasks.iter().filter(|task| task.kind == Kind::Explicit).count() as u64
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.strands.len().max(self.edges.len() / 2) >= MOST_STRANDS - 8
    }

    #[inline]
    pub(crate) fn edges_to(&self, strand: usize) -> impl ExactSizeIterator<Item = (Edge, usize)> {
        let start = strand.checked_sub(1).map_or(0, |before| self.strands[before].edges_end);
        self.edges[start as usize..self.strands[strand].edges_end as usize].iter().map(|&edge| {
            let kinds = [Edge::Next, Edge::Creation, Edge::Dependence, Edge::Wait];
            (kinds[edge as usize / MOST_STRANDS], edge as usize % MOST_STRANDS)
        })
    }

    pub(crate) fn work(&self) -> f64 {
        self.strands.iter().map(|strand| f64::from(strand.seconds)).sum()
    }

    /// The strands of the longest path, in order.
    pub(crate) fn critical_path(&self) -> Vec<u32> {
        let mut ends = Vec::<f64>::with_capacity(self.strands.len());
        for (index, strand) in self.strands.iter().enumerate() {
            let start =
                self.edges_to(index).fold(0.0, |start, (_, source)| ends[source].max(start));
            ends.push(start + f64::from(strand.seconds));
        }
        let latest = |strands: &mut dyn Iterator<Item = usize>| {
            strands.max_by(|&a, &b| ends[a].total_cmp(&ends[b]))
        };
        let before = |&strand: &usize| latest(&mut self.edges_to(strand).map(|(_, source)| source));
        let mut path: Vec<u32> = std::iter::successors(latest(&mut (0..ends.len())), before)
            .map(|strand| strand as u32)
            .collect();
        path.reverse();
        path
    }
}
