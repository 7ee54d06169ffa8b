//! A zone whose routes are listed, either in full or as legs to put together.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use super::{Point, shortest};
use crate::LinkId;
use crate::limits::MAX_FLOYD_MEMBERS;

/// Links from one host or router to another.
pub struct Leg {
    pub from: Point,
    pub to: Point,
    pub links: Box<[LinkId]>,
}

/// A leg between two members. Where a member is a zone, the leg's end is a gateway inside it.
pub(super) struct Edge {
    pub from: u32,
    pub to: u32,
    pub leg: Leg,
}

/// The searches differ in which of two equally short routes they take.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    None,
    Floyd,
    Dijkstra,
}

/// For each member, the edge by which the route from one source arrives.
pub(super) type Tree = Box<[u32]>;
pub(super) const UNREACHED: u32 = u32::MAX;

pub struct Graph {
    search: Search,
    /// Sorted by their ends once the graph is complete.
    pub(super) edges: Vec<Edge>,
    /// Where the edges from each member start, and where the last one's end.
    starts: Vec<usize>,
    /// When each member was first mentioned.
    pub(super) seniority: Vec<usize>,
    trees: Vec<OnceLock<Tree>>,
    joined: HashSet<(u32, u32)>,
}

impl Graph {
    pub fn new(search: Search) -> Self {
        let (edges, starts, seniority, trees, joined) = Default::default();
        Self { search, edges, starts, seniority, trees, joined }
    }

    /// Returns whether the two members had no edge yet.
    pub fn add(&mut self, from: u32, to: u32, leg: Leg) -> bool {
        self.edges.push(Edge { from, to, leg });
        self.joined.insert((from, to))
    }

    pub fn complete(&mut self, members: u32) -> Result<(), String> {
        if self.search == Search::Floyd && members > MAX_FLOYD_MEMBERS {
            return Err(format!(
                "a Floyd zone has a limit of {MAX_FLOYD_MEMBERS} members; use Dijkstra routing"
            ));
        }
        self.joined = HashSet::new();
        self.seniority = vec![usize::MAX; members as usize];
        for (index, member) in self.edges.iter().flat_map(|edge| [edge.from, edge.to]).enumerate() {
            let first = &mut self.seniority[member as usize];
            *first = index.min(*first);
        }
        self.edges.sort_unstable_by_key(|edge| (edge.from, edge.to));
        let start = |member| self.edges.partition_point(|edge| edge.from < member);
        self.starts = (0..=members).map(start).collect();
        self.trees = match self.search {
            Search::None => Vec::new(),
            Search::Floyd => shortest::floyd(self).into_iter().map(OnceLock::from).collect(),
            Search::Dijkstra => vec![OnceLock::new(); members as usize],
        };
        Ok(())
    }

    pub(super) fn members(&self) -> usize {
        self.seniority.len()
    }

    pub(super) fn edges_from(&self, member: u32) -> Range<usize> {
        self.starts[member as usize]..self.starts[member as usize + 1]
    }

    fn edge(&self, from: u32, to: u32) -> Option<&Edge> {
        let edges = &self.edges[self.edges_from(from)];
        // The fewer members lack an edge, the nearer an edge is to its member's number.
        let lowest = (to as usize).saturating_sub(self.members() - edges.len());
        let edges = &edges[lowest..edges.len().min(to as usize + 1)];
        edges.binary_search_by_key(&to, |edge| edge.to).ok().map(|index| &edges[index])
    }

    /// The one edge by which all routes leave a member, as they leave most hosts.
    pub(super) fn only_exit(&self, member: u32) -> Option<&Edge> {
        let mut exits = self.edges[self.edges_from(member)].iter().filter(|edge| edge.to != member);
        exits.next().filter(|_| exits.next().is_none())
    }

    pub fn legs_backward(&self, from: u32, to: u32) -> Option<impl Iterator<Item = &Leg>> {
        let first = match self.search {
            _ if from == to => Some(self.edge(from, to)?),
            Search::None => Some(self.edge(from, to)?),
            // The hosts of one switch share its tree.
            Search::Dijkstra => self.only_exit(from),
            Search::Floyd => None,
        };
        let root = first.map_or(from, |edge| edge.to);
        let tree: &[u32] = match root == to {
            true => &[],
            false => self.trees[root as usize].get_or_init(|| shortest::dijkstra(self, root)),
        };
        if tree.get(to as usize) == Some(&UNREACHED) {
            return None;
        }
        let arrival = move |member: u32| {
            (member != root).then(|| &self.edges[tree[member as usize] as usize])
        };
        let rest = std::iter::successors(arrival(to), move |edge| arrival(edge.from));
        Some(rest.chain(first).map(|edge| &edge.leg))
    }
}
