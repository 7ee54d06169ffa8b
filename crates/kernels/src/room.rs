//! Refusing a working set that would get the process killed, or be measured from swap.

use raddle_text::words::size;
use raddle_topology::headroom::{self, Headroom};
use raddle_topology::memory::{Mode, Policy};
use raddle_topology::{Machine, Node};

/// Of what is free, this is left to page tables and to everything else.
const RESERVE: u64 = 32;

pub(crate) fn check(machine: &Machine, memory: Option<&Policy>, bytes: u64) -> Result<(), String> {
    let nodes = match memory {
        Some(Policy { mode: Mode::Bind, nodes }) => nodes,
        _ => &machine.allowed_nodes,
    };
    let is_forbidden = |node: &Node| node.has_memory() && !nodes.contains(node.id);
    let on_nodes = machine.nodes.iter().any(is_forbidden).then(|| {
        let free = nodes.iter().map(headroom::of_node).sum::<Option<u64>>()?;
        Some((free, format!("on NUMA nodes {nodes}")))
    });
    let under_limits =
        Headroom::read().resident_bytes().map(|free| (free, "within the memory limit".into()));
    let usable = |(free, scope): (u64, String)| (free - free / RESERVE, scope);
    match under_limits.into_iter().chain(on_nodes.flatten()).map(usable).min() {
        Some((free, scope)) if bytes > free => Err(format!(
            "a working set of {} does not fit: {} is free {scope}",
            size(bytes),
            size(free)
        )),
        _ => Ok(()),
    }
}
