//! NUMA nodes: their size, locality, distances and tier.

use std::collections::BTreeMap;

use super::{Reader, field, numbered};
use crate::{Cache, CpuSet, Description, MAX_NODES, Node};

const FOLDER: &str = "sys/devices/system/node";
/// Memory that the firmware has set aside for a special purpose, without saying which.
const SPECIAL: &str = "SPM";

pub(super) fn read(reader: &Reader, facts: &mut Description) {
    let mut ids = reader.numbered(FOLDER, "node");
    if let Some(online) = reader.value::<CpuSet>(&format!("{FOLDER}/online")) {
        ids = ids.intersection(&online);
    }
    if ids.is_empty() {
        let bytes = total_memory(reader, "proc/meminfo");
        return facts.nodes.push(Node { local_cpus: facts.cpus.clone(), bytes, ..Node::default() });
    }
    let (mut nodes, initiators): (Vec<_>, Vec<_>) =
        ids.iter().take(MAX_NODES + 1).map(|id| read_node(reader, id)).unzip();
    let own_cpus: Vec<CpuSet> = nodes.iter().map(|node| node.local_cpus.clone()).collect();
    let position = |id| ids.iter().position(|other| other == id);
    for (index, node) in nodes.iter_mut().enumerate() {
        let near = initiators[index].iter().filter_map(position).chain([index]);
        node.local_cpus = CpuSet::union_of(near.filter_map(|index| own_cpus.get(index)));
        if node.local_cpus.is_empty() {
            node.local_cpus = CpuSet::union_of(
                nearest(index, &node.distances).filter_map(|index| own_cpus.get(index)),
            );
        }
    }
    mark_gpu_memory(reader, &mut nodes);
    mark_dax_memory(reader, &mut nodes);
    mark_high_bandwidth_memory(&mut nodes);
    facts.nodes = without_overlaps(reader, nodes, &own_cpus, &mut facts.contradictions);
}

/// The node with only its own CPUs, and the nodes whose CPUs the firmware calls its best users.
fn read_node(reader: &Reader, id: u32) -> (Node, CpuSet) {
    let folder = format!("{FOLDER}/node{id}");
    let distances = reader.text(&format!("{folder}/distance")).unwrap_or_default();
    let mut node = Node {
        id,
        local_cpus: reader.set(&format!("{folder}/cpu"), "map", "list").unwrap_or_default(),
        bytes: total_memory(reader, &format!("{folder}/meminfo")),
        distances: distances
            .split_whitespace()
            .filter_map(|distance| distance.parse().ok())
            .collect(),
        ..Node::default()
    };
    for level in reader.numbered(&format!("{folder}/memory_side_cache"), "index").iter() {
        let file = |name: &str| format!("{folder}/memory_side_cache/index{level}/{name}");
        let ways = (reader.value(&file("indexing")) == Some(0)).then_some(1);
        node.side_caches.push(Cache {
            bytes: reader.value(&file("size")),
            line_bytes: reader.value(&file("line_size")),
            ways,
        });
    }
    // Class 1 counts only CPUs. Before Linux 5.10 there is only class 0.
    for class in [1, 0] {
        let initiators = format!("{folder}/access{class}/initiators");
        let names = reader.root.list(&initiators);
        if !names.is_empty() {
            let figure = |name: &str| {
                reader.value(&format!("{initiators}/{name}")).filter(|&figure| figure > 0)
            };
            (node.megabytes_per_second, node.latency_nanoseconds) =
                (figure("read_bandwidth"), figure("read_latency"));
            return (node, numbered(&names, "node"));
        }
    }
    (node, CpuSet::default())
}

fn total_memory(reader: &Reader, path: &str) -> Option<u64> {
    let text = reader.text(path)?;
    let kibibytes: u64 = text.split_once("MemTotal:")?.1.split_whitespace().next()?.parse().ok()?;
    kibibytes.checked_mul(1024)
}

/// The nodes that are closest to the one at `own`, unless all are as close.
fn nearest(own: usize, distances: &[u32]) -> impl Iterator<Item = usize> {
    let others = move || distances.iter().enumerate().filter(move |&(index, _)| index != own);
    let least = others().map(|(_, distance)| distance).min();
    let singles_out =
        least > distances.get(own) && others().any(|(_, distance)| Some(distance) != least);
    others()
        .filter(move |&(_, distance)| singles_out && Some(distance) == least)
        .map(|(index, _)| index)
}

/// A CPU is in one node, except under the kernel's `numa=fake`. Later claims to it are dropped.
fn without_overlaps(
    reader: &Reader,
    mut nodes: Vec<Node>,
    own_cpus: &[CpuSet],
    contradictions: &mut Vec<String>,
) -> Vec<Node> {
    let overlap = CpuSet::union_of(own_cpus).len() < own_cpus.iter().map(CpuSet::len).sum();
    if !overlap || reader.text("proc/cmdline").is_some_and(|options| options.contains("numa=fake"))
    {
        return nodes;
    }
    let mut claimed = CpuSet::default();
    let stays = own_cpus.iter().zip(&nodes).map(|(cpus, node)| {
        if cpus.intersects(&claimed) {
            contradictions.push(format!("NUMA node {} has CPUs of an earlier node", node.id));
            return false;
        }
        claimed = CpuSet::union_of([&claimed, cpus]);
        true
    });
    let stays: Vec<bool> = stays.collect();
    fn keep<T>(items: &mut Vec<T>, stays: &[bool]) {
        let mut stays = stays.iter();
        items.retain(|_| stays.next() != Some(&false));
    }
    keep(&mut nodes, &stays);
    nodes.iter_mut().for_each(|node| keep(&mut node.distances, &stays));
    nodes
}

fn with_id(nodes: &mut [Node], id: Option<u32>) -> Option<&mut Node> {
    nodes.iter_mut().find(|node| Some(node.id) == id)
}

fn mark_gpu_memory(reader: &Reader, nodes: &mut [Node]) {
    for slot in reader.root.list("proc/driver/nvidia/gpus") {
        let status =
            reader.text(&format!("proc/driver/nvidia/gpus/{slot}/numa_status")).unwrap_or_default();
        if let Some(node) = with_id(nodes, field(&status, "Node").and_then(|id| id.parse().ok())) {
            node.tier = Some(Node::GPU_TIER.into());
            node.local_cpus = reader
                .set(&format!("sys/bus/pci/devices/{slot}/local_cpu"), "s", "list")
                .unwrap_or_default();
        }
    }
}

/// Memory that the `kmem` driver has made a node of. The path of its device tells what it is.
fn mark_dax_memory(reader: &Reader, nodes: &mut [Node]) {
    for name in
        reader.root.list("sys/bus/dax/drivers/kmem").iter().filter(|name| name.starts_with("dax"))
    {
        let device = format!("sys/bus/dax/devices/{name}");
        let path = reader.root.link_target(&device).unwrap_or_default();
        // ACPI0017 is the root of the CXL devices, and an `ndbus` has persistent memory.
        let tier = match (path.contains("ACPI0017"), path.contains("ndbus")) {
            (true, true) => "CXL-NVM",
            (true, false) => "CXL-DRAM",
            (false, true) => "NVM",
            (false, false) => SPECIAL,
        };
        if let Some(node) = with_id(nodes, reader.value(&format!("{device}/target_node"))) {
            node.tier = Some(tier.into());
        }
    }
}

/// Firmware never says "HBM". But where the memory of no known tier comes in two speeds, one more
/// than twice the other, that is what the faster is.
fn mark_high_bandwidth_memory(nodes: &mut [Node]) {
    let is_unknown = |node: &&mut Node| {
        node.has_memory() && node.tier.as_deref().is_none_or(|tier| tier == SPECIAL)
    };
    let mut by_speed = BTreeMap::<Option<u64>, Vec<&mut Node>>::new();
    nodes
        .iter_mut()
        .filter(is_unknown)
        .for_each(|node| by_speed.entry(node.megabytes_per_second).or_default().push(node));
    let Some(speeds) = by_speed.keys().copied().collect::<Option<Vec<u64>>>() else { return };
    let mut leaps = speeds.windows(2).filter(|pair| pair[1] / 2 > pair[0]);
    if let (Some(&[fastest_dram, _]), None) = (leaps.next(), leaps.next()) {
        for node in by_speed.into_values().flatten() {
            node.tier = Some(
                if node.megabytes_per_second > Some(fastest_dram) { "HBM" } else { "DRAM" }.into(),
            );
        }
    }
}
