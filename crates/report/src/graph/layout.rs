//! Arranging an outline in rows, so that its links point down and seldom cross.

use raddle_results::graph::{Link, Outline};

const WIDEST_ROW: usize = 16;
const SWEEPS: usize = 4;

/// The nodes of each row, from the left. Links to earlier nodes, which folding makes, are ignored.
pub(super) fn rows(outline: &Outline) -> Vec<Vec<usize>> {
    let count = outline.nodes.len();
    let (mut above, mut below) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for &Link { from, to, .. } in outline.links.iter().filter(|link| link.from < link.to) {
        above[to].push(from);
        below[from].push(to);
    }
    let (mut depths, mut layers) = (Vec::<usize>::new(), Vec::<Vec<usize>>::new());
    for (node, sources) in above.iter().enumerate() {
        let depth = sources.iter().map(|&source| depths[source] + 1).max().unwrap_or(0);
        layers.resize(layers.len().max(depth + 1), Vec::new());
        layers[depth].push(node);
        depths.push(depth);
    }

    // Each node moves to the mean position of its neighbours, alternately those above and below.
    let mut positions = vec![0.0; count];
    for sweep in 0..=SWEEPS {
        let (neighbours, last) =
            (if sweep % 2 == 0 { &above } else { &below }, layers.len().saturating_sub(1));
        for depth in
            (0..layers.len()).map(|depth| if sweep % 2 == 0 { depth } else { last - depth })
        {
            let wish = |&node: &usize| match neighbours[node].len() {
                0 => positions[node],
                count => {
                    neighbours[node].iter().map(|&other| positions[other]).sum::<f64>()
                        / count as f64
                }
            };
            let layer = &mut layers[depth];
            layer.sort_by(|a, b| wish(a).total_cmp(&wish(b)));
            for (index, &node) in layer.iter().enumerate() {
                positions[node] = index as f64 - (layer.len() - 1) as f64 / 2.0;
            }
        }
    }
    let wrapped = |layer: &Vec<usize>| {
        let width = layer.len().div_ceil(layer.len().div_ceil(WIDEST_ROW));
        layer.chunks(width).map(<[_]>::to_vec).collect::<Vec<_>>()
    };
    layers.iter().flat_map(wrapped).collect()
}
