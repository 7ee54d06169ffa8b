//! The graph as it is drawn. A node is a task up to where it waits, or in a large graph all the tasks
//! from one site.

use std::collections::BTreeMap;

use crate::{Edge, Graph, Kind, Summary};

const MOST_NODES: usize = 400;

pub struct Node {
    pub kind: Kind,
    pub site: Option<u32>,
    /// The tasks that begin in it. One that goes on after a wait has none.
    pub tasks: u64,
    /// Unless it is folded: which explicit task it is, in order of creation.
    pub number: Option<usize>,
    pub seconds: f64,
    pub is_critical: bool,
}

#[derive(Default)]
pub struct Link {
    pub count: u64,
    pub is_critical: bool,
}

pub struct Outline {
    /// Unless it is folded, every link goes to a later node.
    pub nodes: Vec<Node>,
    pub links: BTreeMap<(usize, usize, Edge), Link>,
    pub is_folded: bool,
}

impl Outline {
    pub fn of(graph: &Graph, summary: &Summary) -> Self {
        Self::draw(graph, summary, false)
            .or_else(|| Self::draw(graph, summary, true))
            .expect("folding always succeeds")
    }

    fn draw(graph: &Graph, summary: &Summary, is_folded: bool) -> Option<Self> {
        let mut outline = Self { nodes: Vec::new(), links: BTreeMap::new(), is_folded };
        let (mut node_of, mut folds) = (Vec::<u32>::new(), BTreeMap::new());
        let mut path = summary.path.iter().map(|&strand| strand as usize).peekable();
        let mut last_critical = None;
        for (index, strand) in graph.strands.iter().enumerate() {
            let (task, edges) = (&graph.tasks[strand.task as usize], || graph.edges_to(index));
            let earlier = edges()
                .find(|&(kind, _)| kind == Edge::Next)
                .map(|(_, source)| node_of[source] as usize);
            let node = match earlier {
                Some(node) if is_folded || edges().len() == 1 => node,
                _ if is_folded => {
                    *folds.entry((task.kind, task.site)).or_insert(outline.nodes.len())
                }
                _ => outline.nodes.len(),
            };
            if node == outline.nodes.len() {
                if !is_folded && node == MOST_NODES {
                    return None;
                }
                let number = (!is_folded && task.kind == Kind::Explicit).then(|| {
                    graph.tasks[..strand.task as usize]
                        .iter()
                        .filter(|task| task.kind == Kind::Explicit)
                        .count()
                });
                outline.nodes.push(Node {
                    kind: task.kind,
                    site: task.site,
                    tasks: 0,
                    number,
                    seconds: 0.0,
                    is_critical: false,
                });
            }
            node_of.push(node as u32);
            let is_critical = path.next_if_eq(&index).is_some();
            let own = &mut outline.nodes[node];
            own.tasks += u64::from(earlier.is_none());
            own.seconds += f64::from(strand.seconds);
            own.is_critical |= is_critical;
            for (kind, source) in edges()
                .filter(|&(kind, source)| kind != Edge::Next || node_of[source] as usize != node)
            {
                let link = outline.links.entry((node_of[source] as usize, node, kind)).or_default();
                link.count += 1;
                link.is_critical |= is_critical && last_critical == Some(source);
            }
            last_critical = if is_critical { Some(index) } else { last_critical };
        }
        Some(outline)
    }
}
