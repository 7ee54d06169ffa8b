//! The outline for Graphviz.

use raddle_taskgraph::Outline;

use super::{CRITICAL, Report, fill, stroke};
use crate::words::whole;

impl Report<'_> {
    pub fn dot(&self, outline: &Outline) -> String {
        let marks = |is_critical| {
            if is_critical {
                format!(", color=\"{CRITICAL}\", penwidth=2.5")
            } else {
                String::new()
            }
        };
        let mut text = format!(
            "digraph tasks {{\n  label=\"{}\";\n  node [shape=box, style=\"filled,rounded\", fontname=monospace];\n",
            self.caption(outline.is_folded),
        );
        for (index, node) in outline.nodes.iter().enumerate() {
            let lines: Vec<_> =
                self.label(node, outline.is_folded).iter().map(|line| escape(line)).collect();
            let (label, fill) = (lines.join("\\n"), fill(node.kind));
            text += &format!(
                "  n{index} [label=\"{label}\", fillcolor=\"{fill}\"{}];\n",
                marks(node.is_critical)
            );
        }
        for (&(from, to, edge), link) in &outline.links {
            let (meaning, style, _) = stroke(edge);
            let count = if outline.is_folded && link.count > 1 {
                format!(", label=\"{}\"", whole(link.count))
            } else {
                String::new()
            };
            text += &format!(
                "  n{from} -> n{to} [style={style}, tooltip=\"{meaning}\"{count}{}];\n",
                marks(link.is_critical)
            );
        }
        text + "}\n"
    }
}

/// Graphviz reads escapes and HTML's entities in a label.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
