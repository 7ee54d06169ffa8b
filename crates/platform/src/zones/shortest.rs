//! Routes with the fewest links. Each search breaks ties as SimGrid's of the same name does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Graph, Tree, UNREACHED};

/// More than the links that a file can list, and safe to add to itself.
const FAR: i32 = i32::MAX / 2;

/// The tree of every member. Among equals, routes through earlier members win.
pub fn floyd(graph: &Graph) -> Vec<Tree> {
    let members = graph.members();
    let mut lengths = vec![vec![FAR; members]; members];
    let mut trees = vec![Tree::from(vec![UNREACHED; members]); members];
    let mut is_passage = vec![false; members];
    for (index, edge) in graph.edges.iter().enumerate().filter(|(_, edge)| edge.from != edge.to) {
        let (from, to) = (edge.from as usize, edge.to as usize);
        lengths[from][to] = edge.leg.links.len() as i32;
        trees[from][to] = index as u32;
        // No route leads through a member that can only send it back.
        is_passage[to] |= graph.only_exit(edge.to).is_none_or(|exit| exit.to != edge.from);
    }
    for via in (0..members).filter(|&via| is_passage[via]) {
        let (onward_lengths, onward_tree) = (lengths[via].clone(), trees[via].clone());
        for (lengths, tree) in lengths.iter_mut().zip(&mut trees).filter(|row| row.0[via] < FAR) {
            let so_far = lengths[via];
            let onward = onward_lengths.iter().zip(&onward_tree);
            for ((length, arrival), (rest, last)) in lengths.iter_mut().zip(tree).zip(onward) {
                let is_shorter = so_far + rest < *length;
                *arrival = if is_shorter { *last } else { *arrival };
                *length = if is_shorter { so_far + rest } else { *length };
            }
        }
    }
    trees
}

/// Among equals, the route through the nearer member wins, then the one first mentioned.
pub fn dijkstra(graph: &Graph, root: u32) -> Tree {
    let mut lengths = vec![usize::MAX; graph.members()];
    let mut tree = Tree::from(vec![UNREACHED; graph.members()]);
    lengths[root as usize] = 0;
    let mut frontier = BinaryHeap::from([Reverse((0, 0, root))]);
    while let Some(Reverse((so_far, _, member))) = frontier.pop() {
        if so_far > lengths[member as usize] {
            continue;
        }
        for index in graph.edges_from(member) {
            let edge = &graph.edges[index];
            let (to, length) = (edge.to as usize, so_far + edge.leg.links.len());
            if length < lengths[to] {
                (lengths[to], tree[to]) = (length, index as u32);
                frontier.push(Reverse((length, graph.seniority[to], edge.to)));
            }
        }
    }
    tree
}
