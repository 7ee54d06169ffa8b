//! A task graph as text, JSON, DOT, SVG and a timeline.

mod dot;
mod json;
mod layout;
mod svg;
mod text;

use raddle_taskgraph::{Edge, Graph, Kind, Line, Node, Summary};

use crate::words::{duration, printable, whole};

const CRITICAL: &str = "#c0392b";

/// Where tasks come from.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Line {
        file: String,
        line: u32,
    },
    /// A function or a file that has no debugging information.
    Code {
        name: String,
        offset: u64,
    },
}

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

pub struct Report<'a> {
    pub graph: &'a Graph,
    pub summary: &'a Summary,
    /// By the graph's numbers for its sites.
    pub sources: &'a [Source],
    pub run: Run,
}

impl Report<'_> {
    fn is_complete(&self) -> bool {
        self.graph.is_complete && self.run.signal.is_none()
    }

    fn source(&self, site: Option<u32>) -> Option<&Source> {
        site.map(|site| &self.sources[site as usize])
    }

    /// A file's folder is left out, unless another file has its name.
    fn place(&self, site: Option<u32>) -> Option<String> {
        let name = |file: &str| file.rsplit('/').next().unwrap_or(file).to_owned();
        let is_namesake = |file: &str, source: &Source| matches!(source, Source::Line { file: other, .. } if other != file && name(other) == name(file));
        Some(printable(&match self.source(site)? {
            Source::Line { file, line }
                if self.sources.iter().any(|source| is_namesake(file, source)) =>
            {
                format!("{file}:{line}")
            }
            Source::Line { file, line } => format!("{}:{line}", name(file)),
            Source::Code { name, offset: 0 } => name.clone(),
            Source::Code { name, offset } => format!("{name}+{offset:#x}"),
        }))
    }

    fn name(&self, kind: Kind, site: Option<u32>) -> String {
        let word = kind_word(kind);
        self.place(site)
            .filter(|_| kind <= Kind::Explicit)
            .map_or(word.into(), |place| format!("{word} {place}"))
    }

    /// Those with most of the critical path first.
    fn lines(&self) -> Vec<(Kind, Option<u32>, &Line)> {
        let mut lines: Vec<_> =
            self.summary.lines.iter().map(|(&(kind, site), line)| (kind, site, line)).collect();
        lines.sort_by(|a, b| {
            b.2.critical_seconds
                .total_cmp(&a.2.critical_seconds)
                .then(b.2.seconds.total_cmp(&a.2.seconds))
        });
        lines
    }

    fn label(&self, node: &Node, is_folded: bool) -> Vec<String> {
        let time = duration(node.seconds);
        let detail = match (node.number, node.tasks) {
            _ if node.kind > Kind::Explicit => None,
            (_, tasks @ 2..) if is_folded => {
                Some(format!("{} × {}", whole(tasks), duration(node.seconds / tasks as f64)))
            }
            (Some(number), 0) => Some(format!("#{number} goes on, {time}")),
            (Some(number), _) => Some(format!("#{number}, {time}")),
            (None, _) => Some(time),
        };
        [self.name(node.kind, node.site)].into_iter().chain(detail).collect()
    }

    fn caption(&self, is_folded: bool) -> String {
        let Summary { tasks, work, span, .. } = *self.summary;
        let notes = [(is_folded, ", folded by source line"), (!self.is_complete(), ", cut short")];
        let notes: String = notes.iter().filter(|note| note.0).map(|note| note.1).collect();
        let (tasks, work, span) = (tasks_phrase(tasks), duration(work), duration(span));
        format!("{tasks}{notes}. Work {work}, span {span}. The critical path is red.")
    }
}

fn tasks_phrase(tasks: u64) -> String {
    format!("{} task{}", whole(tasks), if tasks == 1 { "" } else { "s" })
}

fn kind_word(kind: Kind) -> &'static str {
    match kind {
        Kind::Serial => "serial",
        Kind::Implicit => "parallel",
        Kind::Explicit => "task",
        Kind::Barrier => "barrier",
        Kind::Join => "join",
    }
}

fn fill(kind: Kind) -> &'static str {
    match kind {
        Kind::Explicit => "#e4eefa",
        Kind::Implicit => "#d6ead2",
        Kind::Serial => "#fbe9d0",
        Kind::Barrier | Kind::Join => "#e3e3e3",
    }
}

/// What an edge means, and its style for Graphviz and its dashes for SVG.
fn stroke(edge: Edge) -> (&'static str, &'static str, &'static str) {
    match edge {
        Edge::Dependence => ("dependence", "solid", "none"),
        Edge::Creation => ("creates", "dashed", "6 3"),
        Edge::Wait => ("is awaited", "dotted", "1.5 3"),
        Edge::Next => ("goes on", "dotted", "1.5 3"),
    }
}
