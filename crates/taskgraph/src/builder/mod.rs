//! Turning events into strands. A strand is added when it ends, after all that it follows.

mod events;
mod sharing;

use std::collections::HashMap;
use std::ops::Range;

use raddle_dependences::{Dependence, Table};
use raddle_trace::Id;

use crate::{Activity, Clock, Edge, Graph, Kind, Site, Slice, Task, Timeline};

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unfinished,
    /// It has ended, but its event has not come.
    Detached,
    Finished,
    /// A wait has an edge from it, so an enclosing one needs none.
    Awaited,
}

/// What only the building needs of a task.
struct Progress {
    /// The strand that created it, and once it has ended, its last.
    strand: Option<u32>,
    scope: u32,
    /// The tasks that it depends on, in `Builder::predecessors`.
    predecessors: Range<u32>,
    stage: Stage,
}

/// A task that has begun on a thread and not ended.
#[derive(Default)]
struct Frame {
    task: u32,
    /// The edges to its open strand, and that strand's time so far.
    edges: Vec<(Edge, u32)>,
    ticks: u64,
    start: u64,
    waits_since: Option<u64>,
    /// The undeferred child that it waits for.
    undeferred: Option<u32>,
    /// Since its last `taskwait`.
    children: Vec<u32>,
    dependences: Option<Box<Table<u32>>>,
    /// The scope of its next child, and those that its groups have replaced.
    scope: u32,
    outer_scopes: Vec<u32>,
    /// For an implicit task: its region, and the barriers that it has passed.
    region: Option<Id>,
    barriers: u64,
    is_initial: bool,
    /// The region that it has begun.
    inner_region: Option<Id>,
}

#[derive(Default)]
struct Thread {
    frames: Vec<Frame>,
    /// Frames above this are kept for their memory.
    depth: usize,
    /// Its time is accounted for up to here.
    time: u64,
    /// The graph's numbers for its sites and for the tasks that it created.
    sites: Vec<u32>,
    created: Vec<u32>,
    regions: u32,
}

struct Region {
    site: Option<u32>,
    fork: u32,
    scope: u32,
    size: u32,
    /// The last strands of the members that wait at a barrier, and of those that have ended.
    arrivals: Vec<u32>,
    ends: Vec<u32>,
    barriers: u64,
    last_barrier: u32,
}

/// The scope of tasks that nothing encloses.
const OUTERMOST: u32 = 0;

pub(crate) struct Builder {
    graph: Graph,
    clock: Clock,
    progress: Vec<Progress>,
    predecessors: Vec<u32>,
    /// The tasks of each join that no successor has begun after.
    joins: HashMap<u32, Vec<u32>>,
    /// The tasks that each open group, or region up to its next barrier, will wait for.
    scopes: Vec<Vec<u32>>,
    free_scopes: Vec<u32>,
    threads: Vec<Thread>,
    regions: HashMap<Id, Region>,
    site_numbers: HashMap<Site, u32>,
    /// So many of the first tasks are chunks of loops.
    chunks: u32,
}

/// Collects the predecessors of the newest task, and the joins among them.
struct Predecessors<'a> {
    tasks: &'a mut Vec<u32>,
    join: Option<Vec<u32>>,
    next_task: u32,
}

impl raddle_dependences::Graph for Predecessors<'_> {
    type Task = u32;

    fn is_unfinished(&self, _: u32) -> bool {
        true
    }

    fn follow(&mut self, earlier: u32) {
        self.tasks.push(earlier);
    }

    fn join(&mut self, tasks: impl Iterator<Item = u32>) -> Option<u32> {
        self.join = Some(tasks.collect());
        Some(self.next_task)
    }
}

impl Progress {
    fn has_finished(&self) -> bool {
        matches!(self.stage, Stage::Finished | Stage::Awaited)
    }

    /// The edge from its end, for the first wait that asks.
    fn claim_end(&mut self) -> Option<(Edge, u32)> {
        let strand = self.strand.filter(|_| self.stage == Stage::Finished)?;
        self.stage = Stage::Awaited;
        Some((Edge::Wait, strand))
    }
}

impl Frame {
    /// The region whose barriers it takes part in.
    fn team(&self) -> Option<Id> {
        self.region.filter(|_| !self.is_initial)
    }
}

impl Thread {
    fn top(&self) -> Option<&Frame> {
        self.frames[..self.depth].last()
    }

    fn advance_to(&mut self, time: u64, ticks_per_reading: u64) {
        let ticks =
            time.saturating_sub(std::mem::replace(&mut self.time, time) + ticks_per_reading);
        if let Some(frame) = self.frames[..self.depth].last_mut()
            && (frame.waits_since, frame.undeferred, frame.inner_region) == (None, None, None)
        {
            frame.ticks += ticks;
        }
    }

    fn push(&mut self, task: u32, scope: u32) -> &mut Frame {
        if self.depth == self.frames.len() {
            self.frames.push(Frame::default());
        }
        self.depth += 1;
        let frame = &mut self.frames[self.depth - 1];
        (frame.task, frame.scope, frame.start, frame.barriers, frame.is_initial) =
            (task, scope, self.time, 0, false);
        (frame.waits_since, frame.undeferred, frame.region, frame.inner_region) =
            (None, None, None, None);
        frame.edges.clear();
        frame.children.clear();
        frame.outer_scopes.clear();
        if let Some(table) = frame.dependences.as_mut() {
            table.clear();
        }
        frame
    }
}

impl Builder {
    pub(crate) fn new(threads: usize, clock: Clock, most_slices: Option<usize>) -> Self {
        let mut graph = Graph::default();
        graph.timeline = most_slices.map(Timeline::new);
        Self {
            graph,
            clock,
            progress: Vec::new(),
            predecessors: Vec::new(),
            joins: HashMap::new(),
            scopes: vec![Vec::new()],
            free_scopes: Vec::new(),
            threads: (0..threads).map(|_| Thread::default()).collect(),
            regions: HashMap::new(),
            site_numbers: HashMap::new(),
            chunks: 0,
        }
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.graph.is_too_large()
    }

    /// Ends what a crash, or an `exit` inside a region, has left open.
    pub(crate) fn finish(mut self) -> Graph {
        for thread in 0..self.threads.len() {
            while self.threads[thread].depth > 0 {
                self.end_frame(thread, Stage::Unfinished);
            }
        }
        for (task, progress) in self.graph.tasks.iter_mut().zip(&self.progress) {
            task.has_ended = progress.has_finished();
            self.graph.unfinished_tasks +=
                usize::from(task.kind == Kind::Explicit && !task.has_ended);
        }
        self.graph.is_complete = self.graph.unfinished_tasks == 0 && self.regions.is_empty();
        if let Some(timeline) = &mut self.graph.timeline {
            timeline.keep(usize::MAX);
        }
        self.graph
    }

    /// The thread must have one.
    fn frame(&mut self, thread: usize) -> &mut Frame {
        let thread = &mut self.threads[thread];
        &mut thread.frames[thread.depth - 1]
    }

    fn task(&self, id: Id) -> Option<u32> {
        self.threads.get(id.thread as usize)?.created.get(id.number as usize).copied()
    }

    /// `origin` is its parent, and the strand that created it.
    fn add_task(&mut self, kind: Kind, site: Option<u32>, origin: Option<(u32, u32)>) -> u32 {
        let (parent, strand) = origin.unzip();
        let none = self.predecessors.len() as u32;
        self.graph.tasks.push(Task { kind, site, seconds: 0.0, parent, has_ended: false });
        self.progress.push(Progress {
            strand,
            scope: OUTERMOST,
            predecessors: none..none,
            stage: Stage::Unfinished,
        });
        self.progress.len() as u32 - 1
    }

    fn add_site(&mut self, thread: usize, site: Site) {
        let number = self.site_numbers.entry(site).or_insert_with_key(|site| {
            self.graph.sites.push(site.clone());
            self.graph.sites.len() as u32 - 1
        });
        self.threads[thread].sites.push(*number);
    }

    fn add_slice(&mut self, thread: usize, start: Option<u64>, activity: Activity) {
        if let Some((timeline, start)) = self.graph.timeline.as_mut().zip(start) {
            let seconds = |ticks: u64| ticks as f64 * self.clock.seconds_per_tick;
            let (start_seconds, seconds) =
                (seconds(start), seconds(self.threads[thread].time.saturating_sub(start)));
            timeline.add(Slice { thread: thread as u32, start_seconds, seconds, activity });
        }
    }

    fn open_scope(&mut self) -> u32 {
        self.free_scopes.pop().unwrap_or_else(|| {
            self.scopes.push(Vec::new());
            self.scopes.len() as u32 - 1
        })
    }

    fn close_scope(&mut self, scope: u32) {
        self.scopes[scope as usize].clear();
        self.free_scopes.push(scope);
    }

    /// Ends the open strand of the thread's task, and returns it.
    fn cut(&mut self, thread: usize) -> u32 {
        let thread = &mut self.threads[thread];
        let frame = &mut thread.frames[thread.depth - 1];
        let seconds = std::mem::take(&mut frame.ticks) as f64 * self.clock.seconds_per_tick;
        let strand = self.graph.add_strand(frame.task, seconds as f32, frame.edges.drain(..));
        frame.edges.push((Edge::Next, strand));
        strand
    }

    fn depend(&mut self, thread: usize, dependence: Dependence) {
        let thread = &mut self.threads[thread];
        let Some(&task) = thread.created.last() else { return };
        let next_task = self.progress.len() as u32;
        let mut found = Predecessors { tasks: &mut self.predecessors, join: None, next_task };
        thread.frames[thread.depth - 1]
            .dependences
            .get_or_insert_default()
            .add(&mut found, task, dependence);
        if let Some(members) = found.join {
            let join = self.add_task(Kind::Join, None, None);
            self.joins.insert(join, members);
        }
        self.progress[task as usize].predecessors.end = self.predecessors.len() as u32;
    }

    fn predecessors_of(&self, task: u32) -> Range<usize> {
        let range = &self.progress[task as usize].predecessors;
        range.start as usize..range.end as usize
    }

    fn may_begin(&self, task: u32) -> bool {
        let has_finished = |task: &u32| self.progress[*task as usize].has_finished();
        let is_joined = |join: &u32| {
            self.joins.get(join).is_some_and(|members| members.iter().all(has_finished))
        };
        self.predecessors[self.predecessors_of(task)]
            .iter()
            .all(|earlier| has_finished(earlier) || is_joined(earlier))
    }

    /// The edge from a predecessor. A join gets its strand when the first task needs it.
    fn edge_from(&mut self, task: u32) -> Option<(Edge, u32)> {
        if !self.progress[task as usize].has_finished()
            && let Some(members) = self.joins.remove(&task)
        {
            let ends = members.iter().filter_map(|&member| self.progress[member as usize].strand);
            let strand = self.graph.add_strand(task, 0.0, ends.map(|end| (Edge::Dependence, end)));
            let progress = &mut self.progress[task as usize];
            (progress.strand, progress.stage) = (Some(strand), Stage::Finished);
        }
        self.progress[task as usize].strand.map(|strand| (Edge::Dependence, strand))
    }

    fn begin_task(&mut self, thread: usize, task: u32) {
        let Progress { strand, scope, .. } = self.progress[task as usize];
        self.threads[thread]
            .push(task, scope)
            .edges
            .extend(strand.map(|strand| (Edge::Creation, strand)));
        for index in self.predecessors_of(task) {
            let edge = self.edge_from(self.predecessors[index]);
            self.frame(thread).edges.extend(edge);
        }
    }

    fn end_frame(&mut self, thread: usize, stage: Stage) {
        let end = self.cut(thread);
        let &mut Frame { task, start, region, scope, is_initial, .. } = self.frame(thread);
        self.add_slice(thread, Some(start), Activity::Task(task));
        self.threads[thread].depth -= 1;
        let progress = &mut self.progress[task as usize];
        (progress.strand, progress.stage) = (Some(end), stage);
        if self.threads[thread].top().is_some_and(|parent| parent.undeferred == Some(task)) {
            progress.claim_end();
            let parent = self.frame(thread);
            parent.undeferred = None;
            parent.edges.push((Edge::Wait, end));
        }
        if let Some(region) = region.and_then(|id| self.regions.get_mut(&id)) {
            region.ends.push(end);
        }
        if is_initial {
            self.close_scope(scope);
        }
    }
}
