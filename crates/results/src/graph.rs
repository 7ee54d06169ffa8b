//! What `raddle graph` recorded.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Timeline;

/// A program that made no OpenMP call was not timed, so its times are null.
#[derive(Serialize, Deserialize)]
pub struct Graph {
    pub tasks: u64,
    pub work_s: Option<f64>,
    pub span_s: Option<f64>,
    pub parallelism: Option<f64>,
    /// By the number of cores.
    pub predicted_s: BTreeMap<u32, Option<f64>>,
    /// Those with most of the critical path first.
    pub lines: Vec<Line>,
    /// A task that takes less, with its descendants, counts as small.
    pub small_task_s: f64,
    pub threads: u32,
    /// From start to exit, with the recording.
    pub run_s: f64,
    pub complete: bool,
    /// The one that killed the program.
    pub signal: Option<i32>,
    pub unfinished_tasks: u64,
    /// The one that the graph is of.
    pub process: Option<u32>,
    pub processes_with_tasks: usize,
    pub recorded_bytes: u64,
    pub outline: Outline,
    pub activity: Option<Timeline>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Serial,
    Parallel,
    Task,
    Barrier,
    Join,
}

/// The tasks of one kind from one place.
#[derive(Serialize, Deserialize)]
pub struct Line {
    pub kind: Kind,
    pub source: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub tasks: u64,
    pub work_s: f64,
    pub critical_s: f64,
    pub small_tasks: u64,
}

/// The graph as it is drawn.
#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    /// Whether a node has all the tasks from one place.
    pub folded: bool,
    pub nodes: Vec<Node>,
    pub links: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
pub struct Node {
    pub kind: Kind,
    pub source: Option<String>,
    /// Those that begin in it. One that goes on after a wait has none.
    pub tasks: u64,
    /// Unless it is folded: which explicit task it is, in order of creation.
    pub number: Option<usize>,
    pub seconds: f64,
    pub critical: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edge {
    Next,
    Creation,
    Dependence,
    Wait,
}

#[derive(Serialize, Deserialize)]
pub struct Link {
    pub from: usize,
    pub to: usize,
    pub edge: Edge,
    pub count: u64,
    pub critical: bool,
}

impl Kind {
    /// With the place that it comes from.
    pub fn name(self, source: Option<&str>) -> String {
        let word = ["serial", "parallel", "task", "barrier", "join"][self as usize];
        source
            .filter(|_| self <= Self::Task)
            .map_or(word.into(), |source| format!("{word} {source}"))
    }
}

impl Outline {
    pub(crate) fn is_consistent(&self) -> bool {
        self.links.iter().all(|link| link.from.max(link.to) < self.nodes.len())
    }
}
