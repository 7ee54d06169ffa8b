//! A recorded task graph as a result.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use raddle_results::graph::{self as saved, Edge, Kind};
use raddle_results::timeline::{Activities, Category, Lane, Slice};
use raddle_results::{Source, Timeline};
use raddle_taskgraph::{
    self as recorded, Activity, Graph, Outline, SMALL_TASK_SECONDS, Scheduler, Summary, Wait,
};
use raddle_text::words::{duration, whole};

use crate::shares::map_on_threads;
use crate::sources::Sources;

pub struct Run {
    /// From start to exit, with the recording.
    pub seconds: f64,
    /// The one that killed the program.
    pub signal: Option<i32>,
    /// The one that the graph is of.
    pub process: Option<u32>,
    pub processes_with_tasks: usize,
    pub recorded_bytes: u64,
}

pub struct Analysis {
    graph: Graph,
    summary: Summary,
    /// The seconds on each number of cores.
    predictions: BTreeMap<u32, f64>,
    /// By the graph's numbers for its sites, each with its label.
    sources: Vec<(Source, String)>,
}

fn kind(kind: recorded::Kind) -> Kind {
    [Kind::Serial, Kind::Parallel, Kind::Task, Kind::Barrier, Kind::Join][kind as usize]
}

/// Renumbers the graph's sites, so that those of one source line are one.
fn sources(graph: &mut Graph) -> Vec<(Source, String)> {
    let (mut known, mut numbers) = (Sources::default(), BTreeMap::new());
    known.learn(graph.sites.iter().map(|site| (&*site.path, site.address)));
    let number = |site: &recorded::Site| {
        let next = numbers.len() as u32;
        *numbers.entry(known.get(&site.path, site.address)).or_insert(next)
    };
    let renumbered: Vec<u32> = graph.sites.iter().map(number).collect();
    graph.renumber_sites(&renumbered);
    let mut sources = vec![Default::default(); numbers.len()];
    for (source, &number) in &numbers {
        let has_namesake = numbers
            .keys()
            .any(|other| other.file != source.file && other.file_name() == source.file_name());
        sources[number as usize] =
            (source.clone(), if has_namesake { format!("{source:#}") } else { source.to_string() });
    }
    sources
}

fn predictions(graph: &Graph, work: f64, cores: &[u32]) -> BTreeMap<u32, f64> {
    let scheduler = LazyLock::new(|| Scheduler::new(graph));
    let predict =
        |&cores: &u32| (cores, if cores == 1 { work } else { scheduler.seconds_on(cores) });
    map_on_threads(cores, 4, predict).into_iter().collect()
}

impl Analysis {
    pub fn new(mut graph: Graph, cores: &[u32]) -> Self {
        let sources = sources(&mut graph);
        let summary = Summary::of(&graph);
        Self { predictions: predictions(&graph, summary.work, cores), summary, graph, sources }
    }

    fn label(&self, site: Option<u32>) -> Option<String> {
        site.map(|site| self.sources[site as usize].1.clone())
    }

    /// It has no timeline, and an outline only if it `is_drawn`.
    pub fn result(&self, run: Run, is_drawn: bool) -> saved::Graph {
        let (graph, summary) = (&self.graph, &self.summary);
        let timed = |seconds: f64| run.process.map(|_| seconds);
        let line = |(&(its_kind, site), line): (&(_, Option<u32>), &recorded::Line)| {
            let source = site.map(|site| &self.sources[site as usize].0);
            saved::Line {
                kind: kind(its_kind),
                source: self.label(site),
                file: source.and_then(|source| source.file.clone()),
                line: source.and_then(|source| source.line),
                tasks: line.tasks,
                work_s: line.seconds,
                critical_s: line.critical_seconds,
                small_tasks: line.small_tasks,
            }
        };
        let mut lines: Vec<_> = summary.lines.iter().map(line).collect();
        lines.sort_by(|a, b| {
            b.critical_s.total_cmp(&a.critical_s).then(b.work_s.total_cmp(&a.work_s))
        });
        saved::Graph {
            tasks: summary.tasks,
            work_s: timed(summary.work),
            span_s: timed(summary.span),
            parallelism: timed(summary.parallelism()),
            predicted_s: self
                .predictions
                .iter()
                .map(|(&cores, &seconds)| (cores, timed(seconds)))
                .collect(),
            lines,
            small_task_s: SMALL_TASK_SECONDS,
            threads: graph.threads,
            run_s: run.seconds,
            complete: graph.is_complete && run.signal.is_none(),
            signal: run.signal,
            unfinished_tasks: graph.unfinished_tasks as u64,
            process: run.process,
            processes_with_tasks: run.processes_with_tasks,
            recorded_bytes: run.recorded_bytes,
            outline: if is_drawn { self.outline() } else { Default::default() },
            activity: None,
        }
    }

    fn outline(&self) -> saved::Outline {
        let outline = Outline::of(&self.graph, &self.summary);
        let node = |node: &recorded::Node| saved::Node {
            kind: kind(node.kind),
            source: self.label(node.site),
            tasks: node.tasks,
            number: node.number,
            seconds: node.seconds,
            critical: node.is_critical,
        };
        let link =
            |(&(from, to, edge), link): (&(_, _, recorded::Edge), &recorded::Link)| saved::Link {
                from,
                to,
                edge: [Edge::Next, Edge::Creation, Edge::Dependence, Edge::Wait][edge as usize],
                count: link.count,
                critical: link.is_critical,
            };
        saved::Outline {
            folded: outline.is_folded,
            nodes: outline.nodes.iter().map(node).collect(),
            links: outline.links.iter().map(link).collect(),
        }
    }

    /// With the longest `most` slices. What it leaves out is gone for later calls too.
    pub fn timeline(&mut self, most: usize) -> Timeline {
        let mut recorded = self.graph.timeline.take().unwrap_or_default();
        recorded.keep(most);
        let is_critical = self.summary.critical_tasks(&self.graph);
        let (mut activities, mut of_tasks) = (Activities::default(), HashMap::new());
        let slice = |slice: &recorded::Slice| {
            let activity = match slice.activity {
                Activity::Task(index) => {
                    let task = &self.graph.tasks[index as usize];
                    let category = match kind(task.kind) {
                        Kind::Task if is_critical[index as usize] => Category::Critical,
                        Kind::Task => Category::Task,
                        Kind::Serial => Category::Serial,
                        _ => Category::Parallel,
                    };
                    *of_tasks.entry((category, task.site)).or_insert_with(|| {
                        activities.number(
                            kind(task.kind).name(self.label(task.site).as_deref()),
                            category,
                        )
                    })
                }
                Activity::Wait(wait) => {
                    let name = match wait {
                        Wait::Taskwait => "taskwait",
                        Wait::Taskgroup => "taskgroup",
                        Wait::Barrier => "barrier",
                    };
                    activities.number(name.into(), Category::Wait)
                }
            };
            Slice::new(
                slice.thread,
                activity,
                slice.start_seconds,
                slice.start_seconds + slice.seconds,
            )
        };
        let slices: Vec<_> = recorded.slices.iter().map(slice).collect();
        let lane = |thread| Lane { process: "program".into(), name: format!("thread {thread}") };
        let lanes =
            (0..slices.iter().map(|slice| slice.lane + 1).max().unwrap_or(0)).map(lane).collect();
        let note = (recorded.left_out > 0).then(|| {
            let (slices, longest) =
                (whole(recorded.left_out as u64), duration(recorded.longest_left_out));
            format!("the timeline leaves out the {slices} shortest slices, of up to {longest}")
        });
        self.graph.timeline = Some(recorded);
        Timeline { lanes, activities: activities.into_list(), slices, messages: Vec::new(), note }
    }
}
