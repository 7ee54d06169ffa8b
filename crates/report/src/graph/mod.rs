//! A task graph as a page, DOT and SVG.

mod dot;
mod layout;
mod page;
mod svg;

pub use dot::dot;
pub(crate) use page::page;
use raddle_results::graph::{Edge, Graph, Kind, Node};
pub use svg::svg;

use crate::words::{count, duration, printable, whole};

const CRITICAL: &str = "#c0392b";

fn label(node: &Node, is_folded: bool) -> Vec<String> {
    let time = duration(node.seconds);
    let detail = match (node.number, node.tasks) {
        _ if node.kind > Kind::Task => None,
        (_, tasks @ 2..) if is_folded => {
            Some(format!("{} × {}", whole(tasks), duration(node.seconds / tasks as f64)))
        }
        (Some(number), 0) => Some(format!("#{number} goes on, {time}")),
        (Some(number), _) => Some(format!("#{number}, {time}")),
        (None, _) => Some(time),
    };
    [printable(&node.kind.name(node.source.as_deref()))].into_iter().chain(detail).collect()
}

fn caption(graph: &Graph) -> String {
    let notes =
        [(graph.outline.folded, ", folded by source line"), (!graph.complete, ", cut short")];
    let notes: String = notes.iter().filter(|note| note.0).map(|note| note.1).collect();
    let [work, span] = [graph.work_s, graph.span_s].map(|seconds| duration(seconds.unwrap_or(0.0)));
    format!(
        "{}{notes}. Work {work}, span {span}. The critical path is red.",
        count(graph.tasks as usize, "task")
    )
}

fn fill(kind: Kind) -> &'static str {
    match kind {
        Kind::Task => "#e4eefa",
        Kind::Parallel => "#d6ead2",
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
