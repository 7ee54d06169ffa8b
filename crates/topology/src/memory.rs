//! Memory policies: which NUMA nodes a program's pages come from.

use std::{fmt, io};

use crate::affinity::{checked, kernel_mask};
use crate::places::{Fault, Resolver};
use crate::{CpuSet, MAX_NODES, Machine, Node, NodeSet};

// From `linux/mempolicy.h`.
const MPOL_PREFERRED: i32 = 1;
const MPOL_BIND: i32 = 2;
const MPOL_INTERLEAVE: i32 = 3;
const MPOL_LOCAL: i32 = 4;
const MPOL_PREFERRED_MANY: i32 = 5;
const MPOL_F_MEMS_ALLOWED: i32 = 1 << 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Each page comes from the node of the thread that first touches it.
    Local,
    Bind,
    Prefer,
    Interleave,
}

#[derive(Debug, PartialEq)]
pub struct Policy {
    pub mode: Mode,
    pub nodes: NodeSet,
}

impl Policy {
    /// Reads `MODE[:NODES]`. Without nodes, it takes those that `cpus` are at home in.
    pub fn parse(text: &str, machine: &Machine, cpus: &CpuSet) -> Result<Self, Fault> {
        let (mode, nodes) = text
            .split_once([':', '='])
            .map_or((text, None), |(mode, nodes)| (mode, Some(nodes.trim())));
        let mode = match &*mode.trim().to_ascii_lowercase() {
            "local" if nodes.is_none() => {
                return Ok(Self { mode: Mode::Local, nodes: NodeSet::default() });
            }
            "bind" => Mode::Bind,
            "prefer" | "preferred" => Mode::Prefer,
            "interleave" => Mode::Interleave,
            _ => {
                return Err(Fault::at(
                    text,
                    mode,
                    "expected local, or bind, prefer or interleave with optional `:NODES`",
                ));
            }
        };
        let part = nodes.unwrap_or(text);
        let is_usable = |node: &Node| node.has_memory() && machine.allowed_nodes.contains(node.id);
        let chosen = |wanted: &dyn Fn(&Node) -> bool| -> NodeSet {
            machine
                .nodes
                .iter()
                .filter(|node| is_usable(node) && wanted(node))
                .map(|node| node.id)
                .collect()
        };
        let fault = |what: String| {
            Fault::at(text, part, format!("{what}; {}", usable_nodes(machine, is_usable)))
        };
        let homes = |cpus: &CpuSet| {
            let homes: NodeSet =
                cpus.iter().filter_map(|cpu| Some(machine.home_node(cpu)?.id)).collect();
            chosen(&|node| homes.contains(node.id))
        };
        let is_tier = |name: &str| {
            ["dram", "hbm", "nvm", "cxl", "gpu", "spm"]
                .iter()
                .any(|tier| name.eq_ignore_ascii_case(tier))
                || machine.nodes.iter().any(|node| node.is_of_tier(name))
        };
        let nodes = match nodes {
            None => homes(cpus),
            Some(all) if all.eq_ignore_ascii_case("all") => chosen(&|node| !node.is_gpu_memory()),
            Some(tier) if is_tier(tier) => {
                let near =
                    chosen(&|node| node.is_of_tier(tier) && node.local_cpus.intersects(cpus));
                if near.is_empty() { chosen(&|node| node.is_of_tier(tier)) } else { near }
            }
            Some(list) if list.starts_with(|first: char| first.is_ascii_digit()) => {
                let nodes: NodeSet = list.parse().map_err(|cause| Fault::at(text, part, cause))?;
                for id in nodes.iter() {
                    match machine.node(id) {
                        None => return Err(fault(format!("there is no NUMA node {id}"))),
                        Some(node) if !node.has_memory() => {
                            return Err(fault(format!("NUMA node {id} has no memory")));
                        }
                        Some(node) if !is_usable(node) => {
                            return Err(fault(format!("NUMA node {id} is forbidden")));
                        }
                        Some(_) => {}
                    }
                }
                nodes
            }
            Some(expression) => {
                let places =
                    Resolver::strict(&machine.allowed_cpus, &|| machine).resolve(expression);
                homes(
                    &places
                        .map_err(|fault| fault.within(text, expression))?
                        .into_iter()
                        .flatten()
                        .collect(),
                )
            }
        };
        if nodes.is_empty() {
            Err(fault("this leaves no NUMA node that may be used".into()))
        } else {
            Ok(Self { mode, nodes })
        }
    }

    /// Sets the policy of the calling thread, which the programs that it starts inherit.
    pub fn apply(&self) -> io::Result<()> {
        let mode = match self.mode {
            Mode::Local => MPOL_LOCAL,
            Mode::Bind => MPOL_BIND,
            Mode::Interleave => MPOL_INTERLEAVE,
            Mode::Prefer if self.nodes.len() == 1 => MPOL_PREFERRED,
            Mode::Prefer => MPOL_PREFERRED_MANY,
        };
        let mask = kernel_mask(&self.nodes);
        // SAFETY: the kernel reads one bit less than it is told, which is all of `mask`.
        match checked(unsafe {
            libc::syscall(libc::SYS_set_mempolicy, mode, mask.as_ptr(), mask.len() * 32 + 1)
        }) {
            Err(error)
                if mode == MPOL_PREFERRED_MANY && error.kind() == io::ErrorKind::InvalidInput =>
            {
                Err(io::Error::other("preferring several nodes needs Linux 5.15"))
            }
            outcome => outcome.map(drop),
        }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.mode {
            Mode::Local => write!(out, "local"),
            Mode::Bind => write!(out, "bind:{}", self.nodes),
            Mode::Prefer => write!(out, "prefer:{}", self.nodes),
            Mode::Interleave => write!(out, "interleave:{}", self.nodes),
        }
    }
}

/// How one allocation lies on the allowed nodes.
#[derive(Clone, Copy)]
pub enum Spread {
    /// On the caller's.
    Nearest,
    /// In one equal part for each.
    Blocked,
    Interleaved,
}

/// Says where the untouched pages of a mapping are to come from.
pub fn spread(start: usize, bytes: usize, spread: Spread) -> io::Result<()> {
    let set = |start: usize, bytes: usize, mode: i32, nodes: &NodeSet| {
        let mask = kernel_mask(nodes);
        // SAFETY: it changes no contents, and reads the mask as `set_mempolicy` does.
        checked(unsafe {
            libc::syscall(
                libc::SYS_mbind,
                start,
                bytes,
                mode,
                mask.as_ptr(),
                mask.len() * 32 + 1,
                0,
            )
        })
        .map(drop)
    };
    let nodes = allowed_nodes().ok_or(io::ErrorKind::Unsupported)?;
    match spread {
        Spread::Interleaved => set(start, bytes, MPOL_INTERLEAVE, &nodes),
        Spread::Nearest => {
            let mut node = 0u32;
            // SAFETY: it writes one number.
            checked(unsafe { libc::syscall(libc::SYS_getcpu, 0usize, &raw mut node, 0usize) })?;
            set(start, bytes, MPOL_PREFERRED, &NodeSet::single(node))
        }
        Spread::Blocked => {
            // SAFETY: it has no preconditions.
            let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
            let part = bytes.div_ceil(nodes.len()).next_multiple_of(page);
            (0..bytes).step_by(part).zip(nodes.iter()).try_for_each(|(offset, node)| {
                set(
                    start + offset,
                    part.min(bytes - offset),
                    MPOL_PREFERRED,
                    &NodeSet::single(node),
                )
            })
        }
    }
}

fn usable_nodes(machine: &Machine, is_usable: impl Fn(&Node) -> bool) -> String {
    let mut tiers = std::collections::BTreeMap::<_, Vec<u32>>::new();
    for node in machine.nodes.iter().filter(|node| is_usable(node)) {
        tiers.entry(node.tier.as_deref()).or_default().push(node.id);
    }
    let lists = tiers.into_iter().map(|(tier, ids)| {
        format!(
            "{}{}",
            NodeSet::from_iter(ids),
            tier.map(|tier| format!(" ({})", tier.escape_debug())).unwrap_or_default()
        )
    });
    format!("the usable nodes are {}", lists.collect::<Vec<_>>().join(", "))
}

/// The nodes of this thread's cpuset. `None` where the kernel has no NUMA or a sandbox hides it.
pub(crate) fn allowed_nodes() -> Option<NodeSet> {
    let mut words = [0u32; MAX_NODES / 32];
    // SAFETY: the kernel writes no more than the stated number of bits, which `words` has.
    let result = unsafe {
        libc::syscall(
            libc::SYS_get_mempolicy,
            0usize,
            words.as_mut_ptr(),
            MAX_NODES,
            0usize,
            MPOL_F_MEMS_ALLOWED as usize,
        )
    };
    checked(result).ok().map(|_| NodeSet::from_words(&words))
}
