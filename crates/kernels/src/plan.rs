//! Which measurements characterise a machine. Their number is bounded whatever its size.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::iter::successors;
use std::ops::RangeInclusive;

use raddle_text::words::{count, size};
use raddle_topology::{CpuSet, Machine, Node};

use crate::sizes::{Tier, memory_bytes, tiers};
use crate::spread::{cores, spread};

const MOST_TEAMS: usize = 8;
const NODE_PAIRS: RangeInclusive<u64> = 4..=16;
/// For each pair, a lone thread sets up a working set. Behind large caches, that leaves time for fewer.
const BYTES_FOR_NODE_PAIRS: u64 = 8 << 30;
/// At each distance from the first CPU.
const MOST_PARTNERS: usize = 6;
const SMALLEST_SWEEP: u64 = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Bandwidth, on so many threads.
    Memory(u32),
    /// The same, on all cores of a NUMA domain.
    Domain(Vec<u32>),
    NodePair {
        cpu_node: u32,
        memory_node: u32,
        cpus: Vec<u32>,
    },
    Level(Tier),
    Sweep(u64),
    Peak(u32),
    CoreSpeed,
    CpuPair([u32; 2]),
    OpenMp(Vec<u32>),
}

pub struct Plan {
    /// A team of any size has the first so many.
    pub cpus: Vec<u32>,
    /// Those that set up much memory come first, so that the rest can make up for their delays.
    pub steps: Vec<Step>,
}

impl Plan {
    /// For the allowed part of `machine`, with no more than `most_threads` at once.
    pub fn new(machine: &Machine, most_threads: usize) -> Self {
        let mut cpus = spread(machine, &machine.allowed_cpus);
        cpus.truncate(most_threads.max(1));
        let used: CpuSet = cpus.iter().copied().collect();
        let teams = teams(cores(machine, &used).len() as u32, cpus.len() as u32);
        let Some(&first) = cpus.first() else { return Self { cpus, steps: Vec::new() } };
        let alone = CpuSet::single(first);
        let doublings = successors(Some(SMALLEST_SWEEP), |bytes| bytes.checked_mul(2));
        let memory = memory_bytes(machine, &alone);
        let pairs = (BYTES_FOR_NODE_PAIRS / memory).clamp(*NODE_PAIRS.start(), *NODE_PAIRS.end());
        let steps = (teams.iter().copied().map(Step::Memory))
            .chain(domain(machine, &cpus).map(Step::Domain))
            .chain(node_pairs(machine, &cpus, pairs as usize))
            .chain(tiers(machine, &alone).into_iter().rev().map(Step::Level))
            .chain(doublings.take_while(|&bytes| bytes <= memory / 2).map(Step::Sweep))
            .chain(teams.iter().copied().map(Step::Peak))
            .chain([Step::CoreSpeed])
            .chain(partners(machine, &used, first).map(|other| Step::CpuPair([first, other])))
            .chain([Step::OpenMp(teams.clone())])
            .collect();
        Self { cpus, steps }
    }
}

/// At most `most` of the items, evenly spaced, with the first and the last.
fn thinned<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    let count = items.len().min(most);
    (0..count).map(|nth| items[nth * (items.len() - 1) / (count - 1).max(1)]).collect()
}

/// Powers of two, all cores, and all CPUs.
fn teams(cores: u32, cpus: u32) -> Vec<u32> {
    let powers: Vec<u32> = (0..u32::BITS).map(|n| 1 << n).take_while(|&n| n < cores).collect();
    let mut teams = [thinned(&powers, MOST_TEAMS - 2), vec![cores, cpus]].concat();
    teams.dedup();
    teams
}

/// The cores of the first domain of which all, and the memory too, may be used.
fn domain(machine: &Machine, cpus: &[u32]) -> Option<Vec<u32>> {
    let used: CpuSet = cpus.iter().copied().collect();
    let mut seen = HashSet::new();
    let homes = cpus.iter().filter_map(|&cpu| machine.home_node(cpu));
    homes.filter(|node| seen.insert(node.id) && machine.allowed_nodes.contains(node.id)).find_map(
        |node| {
            let usable = cores(machine, &node.local_cpus.intersection(&used));
            (!usable.is_empty() && usable.len() == cores(machine, &node.local_cpus).len())
                .then_some(usable)
        },
    )
}

/// All pairs if they are few. Otherwise the kinds of pair take turns, so that each is sampled.
fn node_pairs(machine: &Machine, cpus: &[u32], most: usize) -> Vec<Step> {
    let mut homes = BTreeMap::<u32, Vec<u32>>::new();
    for &cpu in cpus {
        if let Some(node) = machine.home_node(cpu) {
            homes.entry(node.id).or_default().push(cpu);
        }
    }
    let is_usable = |node: &Node| {
        node.has_memory() && !node.is_gpu_memory() && machine.allowed_nodes.contains(node.id)
    };
    let (mut seen, mut pairs) = (BTreeMap::<_, usize>::new(), Vec::new());
    for from in homes.keys().filter_map(|&id| machine.node(id)) {
        for (position, to) in machine.nodes.iter().enumerate().filter(|to| is_usable(to.1)) {
            let around = machine.enclosing(&CpuSet::union_of([&from.local_cpus, &to.local_cpus]));
            let kind = (
                from.id != to.id,
                from.distances.get(position),
                &to.tier,
                machine.objects[around].kind,
            );
            let turn = seen.entry(kind).and_modify(|turn| *turn += 1).or_default();
            pairs.push((*turn, from.id, to.id));
        }
    }
    pairs.sort_unstable();
    pairs.truncate(most);
    pairs.sort_unstable_by_key(|&(_, from, to)| (from, to));
    let step = |(_, cpu_node, memory_node)| {
        let cpus = cores(machine, &homes[&cpu_node].iter().copied().collect());
        Step::NodePair { cpu_node, memory_node, cpus }
    };
    pairs.into_iter().map(step).collect()
}

/// A few CPUs from each of the objects around `cpu`, the nearest first.
fn partners(machine: &Machine, used: &CpuSet, cpu: u32) -> impl Iterator<Item = u32> {
    let mut inner = CpuSet::single(cpu);
    machine.lineage(cpu).flat_map(move |index| {
        let within = machine.objects[index].cpus.intersection(used);
        let further = machine.in_logical_order(&within.difference(&inner));
        inner = within;
        thinned(&further, MOST_PARTNERS)
    })
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Memory(threads) => {
                write!(out, "memory on {}", count(*threads as usize, "thread"))
            }
            Self::Domain(_) => write!(out, "memory on one NUMA domain"),
            Self::NodePair { cpu_node, memory_node, .. } => {
                write!(out, "NUMA node {memory_node} from node {cpu_node}")
            }
            Self::Level(tier) => write!(out, "{} on one core", tier.name()),
            Self::Sweep(bytes) => write!(out, "a working set of {}", size(*bytes)),
            Self::Peak(threads) => {
                write!(out, "peak FLOPs on {}", count(*threads as usize, "thread"))
            }
            Self::CoreSpeed => write!(out, "the speed of a core"),
            Self::CpuPair([from, to]) => write!(out, "latency from CPU {from} to {to}"),
            Self::OpenMp(_) => write!(out, "OpenMP's fork and barrier"),
        }
    }
}
