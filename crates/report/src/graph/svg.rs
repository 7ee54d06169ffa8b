//! The outline as a picture.

use quick_xml::escape::escape;
use raddle_results::graph::{Edge, Graph, Link};

use super::{CRITICAL, caption, fill, label, layout, stroke};
use crate::words::whole;

/// Of the monospace font at 11 px, rounded up.
const CHARACTER: f64 = 7.0;
const LINE: f64 = 14.0;
const GAP: f64 = 16.0;
const ROW: f64 = 76.0;
const MARGIN: f64 = 90.0;
const TOP: f64 = 84.0;
const ORDINARY: &str = "#666666";

/// A node's centre, and half its width and height.
#[derive(Clone, Copy, Default)]
struct Place {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

pub fn svg(graph: &Graph) -> String {
    let outline = &graph.outline;
    let labels: Vec<_> = outline.nodes.iter().map(|node| label(node, outline.folded)).collect();
    let text_width = |text: &String| text.chars().count() as f64 * CHARACTER;
    let widths: Vec<f64> =
        labels.iter().map(|lines| lines.iter().map(text_width).fold(0.0, f64::max) + GAP).collect();
    let (rows, caption) = (layout::rows(outline), caption(graph));
    // Folded nodes need room for the links that go back.
    let gap = if outline.folded { MARGIN } else { GAP };
    let row_width = |row: &Vec<usize>| row.iter().map(|&node| widths[node] + gap).sum::<f64>();
    let width = rows
        .iter()
        .map(|row| row_width(row) + 2.0 * MARGIN)
        .fold(text_width(&caption) + 2.0 * GAP, f64::max);
    let height = TOP + rows.len() as f64 * ROW;
    let mut places = vec![Place::default(); labels.len()];
    for (depth, row) in rows.iter().enumerate() {
        let mut left = (width - row_width(row) + gap) / 2.0;
        for &node in row {
            let (width, height) =
                (widths[node] / 2.0, (labels[node].len() as f64 * LINE + 8.0) / 2.0);
            places[node] = Place { x: left + width, y: TOP + depth as f64 * ROW, width, height };
            left += widths[node] + gap;
        }
    }

    let marker = |(name, colour)| {
        format!(
            r#"<marker id="{name}" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z" fill="{colour}"/></marker>"#
        )
    };
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="monospace" font-size="11">"#
        ),
        format!(
            "<defs>{}</defs>",
            [("ordinary", ORDINARY), ("critical", CRITICAL)].map(marker).concat()
        ),
        format!(
            r#"<rect width="100%" height="100%" fill="white"/><text x="{GAP}" y="20">{caption}</text>"#
        ),
    ];
    for (index, edge) in [Edge::Dependence, Edge::Creation, Edge::Wait].into_iter().enumerate() {
        let left = GAP + index as f64 * 130.0;
        parts.push(arrow(&format!("M{left} 38h30"), edge, false, ""));
        parts.push(format!(r#"<text x="{}" y="42">{}</text>"#, left + 36.0, stroke(edge).0));
    }
    for is_critical in [false, true] {
        // That a task goes on after its wait is plain without an arrow.
        let is_drawn = |edge| is_critical || edge != Edge::Next;
        for link @ &Link { from, to, edge, .. } in
            outline.links.iter().filter(|link| link.critical == is_critical && is_drawn(link.edge))
        {
            let title = format!("<title>{}: {}</title>", stroke(edge).0, whole(link.count));
            parts.push(arrow(&curve(places[from], places[to], edge), edge, is_critical, &title));
        }
    }
    for ((node, lines), Place { x, y, width, height }) in
        outline.nodes.iter().zip(&labels).zip(places)
    {
        let (colour, thickness) = pen(node.critical);
        parts.push(format!(
                r#"<rect x="{}" y="{}" width="{}" height="{}" rx="5" fill="{}" stroke="{colour}" stroke-width="{thickness}"/>"#,
                x - width, y - height, 2.0 * width, 2.0 * height, fill(node.kind),
            ));
        for (index, line) in lines.iter().enumerate() {
            let baseline = y - height + (index + 1) as f64 * LINE + 1.0;
            parts.push(format!(
                r#"<text x="{x}" y="{baseline}" text-anchor="middle">{}</text>"#,
                escape(line)
            ));
        }
    }
    parts.join("\n") + "\n</svg>\n"
}

fn pen(is_critical: bool) -> (&'static str, f64) {
    if is_critical { (CRITICAL, 2.5) } else { (ORDINARY, 1.0) }
}

fn arrow(path: &str, edge: Edge, is_critical: bool, title: &str) -> String {
    let ((colour, thickness), marker) =
        (pen(is_critical), if is_critical { "critical" } else { "ordinary" });
    format!(
        r#"<path d="{path}" fill="none" stroke="{colour}" stroke-width="{thickness}" stroke-dasharray="{}" marker-end="url(#{marker})">{title}</path>"#,
        stroke(edge).2,
    )
}

/// A link to the next row goes straight. Others go round the side, so as not to hide behind the nodes
/// between: on the left if they go down, and on the right if they go back.
fn curve(from: Place, to: Place, edge: Edge) -> String {
    let rows = (to.y - from.y) / ROW;
    if (0.5..1.5).contains(&rows) {
        let (top, bottom) = (from.y + from.height, to.y - to.height);
        return format!(
            "M{} {top}L{} {bottom}",
            from.x,
            to.x + ((from.x - to.x) / 4.0).clamp(-to.width, to.width)
        );
    }
    let side = if rows > 0.0 && to.x <= from.x { -1.0 } else { 1.0 };
    let bulge = side * (20.0 + 8.0 * f64::from(edge as u8) + 6.0 * rows.abs()).min(MARGIN);
    let (start, end) =
        ((from.x + side * from.width, from.y + 6.0), (to.x + side * to.width, to.y - 6.0));
    format!(
        "M{} {}C{} {} {} {} {} {}",
        start.0,
        start.1,
        start.0 + bulge,
        start.1 + 14.0,
        end.0 + bulge,
        end.1 - 14.0,
        end.0,
        end.1
    )
}
