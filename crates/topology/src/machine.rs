//! The model: a [`Description`] whose facts agree, with its objects in a tree.

use std::collections::HashMap;
use std::iter::successors;
use std::ops::Deref;

use crate::{CpuSet, Description, Kind, MAX_CPUS, Measurements, Node, NodeSet, Object, nesting};

pub const MAX_DEPTH: usize = 64;
pub const MAX_OBJECTS: usize = 1 << 20;
/// In all the CPU sets together.
pub const MAX_RANGES: usize = 1 << 24;
/// Linux itself stops at 1,024.
pub const MAX_NODES: usize = 8192;

/// Objects are named by their index in `objects`, which is in depth-first order. That is also
/// hwloc's logical order. Index 0 is the machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    facts: Description,
    parents: Vec<Option<usize>>,
    /// The index after each object's last descendant.
    subtree_ends: Vec<usize>,
    /// By CPU number.
    threads: Vec<Option<usize>>,
    /// The positions in `nodes` of the nodes that hang from each object.
    attached_nodes: HashMap<usize, Vec<usize>>,
}

impl Deref for Machine {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.facts
    }
}

impl Machine {
    /// Facts that contradict others are left out, and `warn` hears of that once.
    pub fn new(mut facts: Description, warn: impl FnOnce(String)) -> Result<Self, String> {
        check_limits(&facts)?;
        let mut contradictions = std::mem::take(&mut facts.contradictions);
        settle(&mut facts, &mut contradictions);

        let machine = Object::new(Kind::Machine, None, facts.cpus.clone());
        let domains = facts
            .nodes
            .iter()
            .map(|node| Object::new(Kind::NumaDomain, None, node.local_cpus.clone()));
        let threads =
            facts.cpus.iter().map(|cpu| Object::new(Kind::Thread, Some(cpu), CpuSet::single(cpu)));
        let stated = facts.objects.drain(..).filter(|object| !object.kind.is_derived());
        let stated =
            stated.map(|object| Object { cpus: object.cpus.intersection(&facts.cpus), ..object });
        let objects = [machine].into_iter().chain(domains).chain(threads).chain(stated);
        let objects = objects.filter(|object| !object.cpus.is_empty()).collect();
        let parents;
        (facts.objects, parents) = nesting::nest(objects, &mut contradictions)?;

        let mut subtree_ends: Vec<usize> = (1..=parents.len()).collect();
        let mut threads = vec![None; facts.cpus.last().map_or(0, |last| last as usize + 1)];
        for (index, object) in facts.objects.iter().enumerate().rev() {
            if let Some(parent) = parents[index] {
                subtree_ends[parent] = subtree_ends[parent].max(subtree_ends[index]);
            }
            if let (Kind::Thread, Some(cpu)) = (object.kind, object.id) {
                threads[cpu as usize] = Some(index);
            }
        }
        let mut machine =
            Self { facts, parents, subtree_ends, threads, attached_nodes: HashMap::new() };
        if !machine.attach_nodes() {
            machine.facts.contradictions = contradictions;
            return Self::new(machine.facts, warn);
        }
        if let [first, others @ ..] = &contradictions[..] {
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" (and {} more)", others.len())
            };
            warn(format!(
                "the machine's description contradicts itself, so part of it is left out: {first:.300}{others}"
            ));
        }
        Ok(machine)
    }

    /// A machine of which nothing is known but its CPUs.
    pub fn flat(cpus: &CpuSet) -> Result<Self, String> {
        Self::new(
            Description {
                cpus: cpus.clone(),
                allowed_cpus: cpus.clone(),
                ..Description::default()
            },
            drop,
        )
    }

    /// A node whose CPUs could not nest becomes local to the smallest object around them. Returns
    /// false if that happened, since the tree then lacks the node's domain.
    fn attach_nodes(&mut self) -> bool {
        let mut all_nest = true;
        for position in 0..self.nodes.len() {
            let cpus = &self.nodes[position].local_cpus;
            let is_domain = |&index: &usize| {
                self.objects[index].kind == Kind::NumaDomain && self.objects[index].cpus == *cpus
            };
            let domain = cpus.first().map_or(Some(0), |cpu| self.lineage(cpu).find(is_domain));
            self.attached_nodes.entry(domain.unwrap_or(0)).or_default().push(position);
            if domain.is_none() {
                let enclosing = self.enclosing(&self.nodes[position].local_cpus);
                self.facts.nodes[position].local_cpus = self.objects[enclosing].cpus.clone();
                all_nest = false;
            }
        }
        all_nest
    }

    pub fn parent(&self, index: usize) -> Option<usize> {
        self.parents[index]
    }

    pub fn children(&self, index: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        let within = move |child: usize| (child < self.subtree_ends[index]).then_some(child);
        successors(within(index + 1), move |&child| within(self.subtree_ends[child]))
    }

    /// The thread of `cpu` and the objects around it, innermost first. Empty for an unknown CPU.
    pub fn lineage(&self, cpu: u32) -> impl Iterator<Item = usize> + '_ {
        successors(self.threads.get(cpu as usize).copied().flatten(), |&index| self.parents[index])
    }

    /// The innermost object around `cpu` whose kind is `wanted`.
    pub fn around(&self, cpu: u32, wanted: impl Fn(Kind) -> bool) -> Option<usize> {
        self.lineage(cpu).find(|&index| wanted(self.objects[index].kind))
    }

    /// The data or unified cache of the highest level that serves `cpu`.
    pub(crate) fn last_level_cache(&self, cpu: u32) -> Option<usize> {
        let levels = self
            .lineage(cpu)
            .filter_map(|index| Some((self.objects[index].kind.data_cache_level()?, index)));
        levels.max().map(|(_, index)| index)
    }

    /// The innermost object that has all of `cpus`.
    pub fn enclosing(&self, cpus: &CpuSet) -> usize {
        let mut candidates = cpus.first().into_iter().flat_map(|cpu| self.lineage(cpu));
        candidates.find(|&index| cpus.is_subset(&self.objects[index].cpus)).unwrap_or(0)
    }

    pub fn objects_of(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.kind == kind)
    }

    /// `cpus` with neighbours in the hierarchy next to each other.
    pub fn in_logical_order(&self, cpus: &CpuSet) -> Vec<u32> {
        let mut ordered: Vec<u32> = cpus.iter().collect();
        ordered.sort_by_key(|&cpu| self.lineage(cpu).next());
        ordered
    }

    /// The objects around `cpu`, outermost first. The longer the start that two paths share, the
    /// closer their CPUs are.
    pub fn path(&self, cpu: u32) -> Vec<u32> {
        let mut path: Vec<u32> = self.lineage(cpu).map(|index| index as u32).collect();
        path.reverse();
        path
    }

    /// The nodes of a NUMA domain, or for the machine those that are local to no CPU.
    pub fn nodes_at(&self, index: usize) -> impl Iterator<Item = &Node> {
        self.attached_nodes.get(&index).into_iter().flatten().map(|&position| &self.nodes[position])
    }

    /// In hwloc's logical order, which has an object's nodes after those below it.
    pub(crate) fn nodes_in_logical_order(&self) -> Vec<&Node> {
        let mut holders: Vec<usize> = self.attached_nodes.keys().copied().collect();
        holders.sort_by_key(|&index| (self.subtree_ends[index], std::cmp::Reverse(index)));
        holders.into_iter().flat_map(|index| self.nodes_at(index)).collect()
    }

    /// The nearest node with memory, from which the kernel serves `cpu` by default.
    pub fn home_node(&self, cpu: u32) -> Option<&Node> {
        let usable = |node: &&Node| node.has_memory() && !node.is_gpu_memory();
        let nearest =
            |index| self.nodes_at(index).filter(usable).min_by_key(|node| !node.is_of_tier("dram"));
        self.lineage(cpu).find_map(nearest)
    }

    pub fn node(&self, id: u32) -> Option<&Node> {
        self.nodes
            .binary_search_by_key(&id, |node| node.id)
            .ok()
            .map(|position| &self.nodes[position])
    }

    /// The same machine under another allowance, without figures that do not cover it.
    pub fn with_allowance(mut self, cpus: &CpuSet, nodes: Option<&NodeSet>) -> Self {
        let all_nodes: NodeSet = self.nodes.iter().map(|node| node.id).collect();
        self.facts.allowed_cpus = cpus.intersection(&self.cpus);
        self.facts.allowed_nodes =
            nodes.map_or(all_nodes.clone(), |nodes| nodes.intersection(&all_nodes));
        let measured = self.facts.measured.take().filter(|measured| measured.cover(&self));
        self.with_measured(measured)
    }

    pub fn with_measured(mut self, measured: Option<Measurements>) -> Self {
        self.facts.measured = measured;
        self
    }
}

fn check_limits(facts: &Description) -> Result<(), String> {
    let sets = (facts.objects.iter().map(|object| &object.cpus))
        .chain(facts.nodes.iter().map(|node| &node.local_cpus))
        .chain(facts.core_kinds.iter().map(|kind| &kind.cpus));
    if facts.cpus.is_empty() {
        Err("it describes no online CPU".into())
    } else if facts.objects.len() + facts.devices.len() > MAX_OBJECTS {
        Err(format!("it has more than the limit of {MAX_OBJECTS} objects"))
    } else if facts.nodes.len() > MAX_NODES || facts.nodes.iter().any(|node| node.id >= MAX_CPUS) {
        Err(format!("it has more than the limit of {MAX_NODES} NUMA nodes"))
    } else if (facts.devices.len() + facts.nodes.len()) * facts.cpus.runs().len() > MAX_RANGES {
        Err(format!("its CPU sets come to more than the limit of {MAX_RANGES} ranges"))
    } else if sets.map(CpuSet::len).sum::<usize>() > MAX_DEPTH * MAX_CPUS as usize {
        Err(format!("objects nest deeper than the limit of {MAX_DEPTH}"))
    } else {
        Ok(())
    }
}

/// Brings everything but the objects into agreement.
fn settle(facts: &mut Description, contradictions: &mut Vec<String>) {
    let online = &facts.cpus;
    facts.offline_cpus = facts.offline_cpus.difference(online);
    facts.allowed_cpus = facts.allowed_cpus.intersection(online);

    if facts.nodes.is_empty() {
        facts.nodes.push(Node { local_cpus: online.clone(), ..Node::default() });
        facts.allowed_nodes = NodeSet::single(0);
    }
    facts.nodes.sort_by_key(|node| node.id);
    facts.nodes.dedup_by(|later, earlier| {
        let is_repeat = later.id == earlier.id;
        contradictions.extend(is_repeat.then(|| format!("there are two NUMA nodes {}", later.id)));
        is_repeat
    });
    let count = facts.nodes.len();
    let has_distances = count > 1 && facts.nodes.iter().all(|node| node.distances.len() == count);
    if !has_distances && count > 1 && facts.nodes.iter().any(|node| !node.distances.is_empty()) {
        contradictions.push("the distances do not match the NUMA nodes".into());
    }
    for node in &mut facts.nodes {
        node.local_cpus = node.local_cpus.intersection(online);
        node.distances.truncate(if has_distances { count } else { 0 });
    }
    facts.allowed_nodes =
        facts.allowed_nodes.intersection(&facts.nodes.iter().map(|node| node.id).collect());

    let mut has_kind = vec![false; MAX_CPUS as usize];
    facts.core_kinds.retain_mut(|kind| {
        let cpus = kind.cpus.intersection(online);
        kind.cpus = cpus
            .iter()
            .filter(|&cpu| !std::mem::replace(&mut has_kind[cpu as usize], true))
            .collect();
        contradictions.extend(
            (kind.cpus != cpus)
                .then(|| format!("CPUs {} are of two kinds", cpus.difference(&kind.cpus))),
        );
        !kind.cpus.is_empty()
    });

    for device in &mut facts.devices {
        let local_cpus = device.local_cpus.intersection(online);
        device.local_cpus = if local_cpus.is_empty() { online.clone() } else { local_cpus };
        // udev names USB network cards after their hardware address, which is not ours to pass on.
        for name in device.names.iter_mut().filter(|name| name.len() == 15) {
            let (prefix, address) = name.split_at_checked(3).unwrap_or_default();
            if ["enx", "wlx", "wwx"].contains(&prefix)
                && address.bytes().all(|byte| byte.is_ascii_hexdigit())
            {
                name.truncate(3);
            }
        }
        device.names.sort();
    }
    // By slot, as the vendors' own tools number them. A longer slot has a higher domain.
    facts.devices.sort_by_cached_key(|device| {
        let slot = device.pci.as_ref().map(|pci| (pci.slot.len(), pci.slot.clone()));
        (device.kind, slot.is_none(), slot, device.names.clone())
    });
}
