//! The figures of a graph, as a whole and by source line.

use std::collections::BTreeMap;

use crate::{Graph, Kind};

/// A task that takes less than this, with its descendants, gains little from another core.
pub const SMALL_TASK_SECONDS: f64 = 1e-6;

/// The tasks of one kind from one site.
#[derive(Default)]
pub struct Line {
    pub tasks: u64,
    pub seconds: f64,
    pub critical_seconds: f64,
    pub small_tasks: u64,
}

pub struct Summary {
    pub tasks: u64,
    pub work: f64,
    pub span: f64,
    /// Only for the kinds that take time.
    pub lines: BTreeMap<(Kind, Option<u32>), Line>,
    /// The strands of the critical path.
    pub(crate) path: Vec<u32>,
}

impl Summary {
    pub fn of(graph: &Graph) -> Self {
        let path = graph.critical_path();
        let lines = lines(graph, &path);
        let (work, span) = (graph.work(), lines.values().map(|line| line.critical_seconds).sum());
        Self { tasks: graph.explicit_tasks(), work, span, lines, path }
    }

    pub fn parallelism(&self) -> f64 {
        if self.span > 0.0 { self.work / self.span } else { 1.0 }
    }

    /// Whether each task has a strand on the critical path.
    pub fn critical_tasks(&self, graph: &Graph) -> Vec<bool> {
        let mut is_critical = vec![false; graph.tasks.len()];
        self.path
            .iter()
            .for_each(|&strand| is_critical[graph.strands[strand as usize].task as usize] = true);
        is_critical
    }
}

fn lines(graph: &Graph, path: &[u32]) -> BTreeMap<(Kind, Option<u32>), Line> {
    let mut lines = BTreeMap::<_, Line>::new();
    let mut with_descendants = vec![0.0; graph.tasks.len()];
    for (index, task) in
        graph.tasks.iter().enumerate().rev().filter(|(_, task)| task.kind <= Kind::Explicit)
    {
        let (line, total) = (
            lines.entry((task.kind, task.site)).or_default(),
            with_descendants[index] + task.seconds,
        );
        if let Some(parent) = task.parent {
            with_descendants[parent as usize] += total;
        }
        line.tasks += 1;
        line.seconds += f64::from(task.seconds);
        line.small_tasks += u64::from(
            task.kind == Kind::Explicit && task.has_ended && f64::from(total) < SMALL_TASK_SECONDS,
        );
    }
    for strand in path.iter().map(|&strand| graph.strands[strand as usize]) {
        let task = &graph.tasks[strand.task as usize];
        if let Some(line) = lines.get_mut(&(task.kind, task.site)) {
            line.critical_seconds += f64::from(strand.seconds);
        }
    }
    lines
}
