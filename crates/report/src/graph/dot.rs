//! The outline for Graphviz.

use raddle_results::graph::{Graph, Link};

use super::{CRITICAL, caption, fill, label, stroke};
use crate::words::whole;

pub fn dot(graph: &Graph) -> String {
    let outline = &graph.outline;
    let marks = |is_critical| {
        if is_critical { format!(", color=\"{CRITICAL}\", penwidth=2.5") } else { String::new() }
    };
    let mut text = format!(
        "digraph tasks {{\n  label=\"{}\";\n  node [shape=box, style=\"filled,rounded\", fontname=monospace];\n",
        caption(graph),
    );
    for (index, node) in outline.nodes.iter().enumerate() {
        let lines: Vec<_> = label(node, outline.folded).iter().map(|line| escape(line)).collect();
        let (label, fill) = (lines.join("\\n"), fill(node.kind));
        text += &format!(
            "  n{index} [label=\"{label}\", fillcolor=\"{fill}\"{}];\n",
            marks(node.critical)
        );
    }
    for link @ &Link { from, to, edge, .. } in &outline.links {
        let (meaning, style, _) = stroke(edge);
        let count = if outline.folded && link.count > 1 {
            format!(", label=\"{}\"", whole(link.count))
        } else {
            String::new()
        };
        text += &format!(
            "  n{from} -> n{to} [style={style}, tooltip=\"{meaning}\"{count}{}];\n",
            marks(link.critical)
        );
    }
    text + "}\n"
}

/// Graphviz reads escapes and HTML's entities in a label.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
