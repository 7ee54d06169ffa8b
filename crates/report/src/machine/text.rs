//! A machine as text, with its repeats folded.

use std::collections::BTreeSet;

use raddle_topology::{CpuSet, Device, Kind, Machine, Node, NodeSet};

use super::labels;
use super::shapes::Shapes;
use crate::table::table;
use crate::words::{abridged, count, cpus, printable};

/// With more nodes, their distances are summed up and like nodes share a row.
const MOST_NODES_IN_FULL: usize = 16;
const LIST_WIDTH: usize = 44;

pub fn text(machine: &Machine, folds: bool) -> String {
    let mut rows = vec![vec!["Hierarchy".into(), "CPUs".into()]];
    Tree { machine, shapes: Shapes::new(machine), folds }.add_rows(&[0], 0, &mut rows);
    let sections = [
        heading(machine),
        table(&rows),
        nodes(machine, folds),
        core_kinds(machine),
        devices(machine, folds),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn heading(machine: &Machine) -> String {
    let forbidden_nodes =
        machine.nodes.iter().filter(|node| labels::is_forbidden(machine, node)).map(|node| node.id);
    let exceptions = [
        ("Offline CPUs", machine.offline_cpus.clone()),
        ("Forbidden CPUs", machine.cpus.difference(&machine.allowed_cpus)),
        ("Forbidden NUMA nodes", forbidden_nodes.collect()),
    ];
    let exceptions = exceptions
        .iter()
        .filter(|(_, set)| !set.is_empty())
        .map(|(what, set)| format!("{what}: {}", cpus(set)));
    let lines =
        labels::processor(machine).into_iter().chain([labels::totals(machine)]).chain(exceptions);
    lines.map(|line| line + "\n").collect()
}

struct Tree<'a> {
    machine: &'a Machine,
    shapes: Shapes<'a>,
    folds: bool,
}

impl Tree<'_> {
    /// One row for the siblings `alike`, and below it the inside of the first. Objects with the
    /// same CPUs share the row.
    fn add_rows(&self, alike: &[usize], depth: usize, rows: &mut Vec<Vec<String>>) {
        let machine = self.machine;
        let only_child = |&index: &usize| {
            machine.children(index).next().filter(|_| machine.children(index).nth(1).is_none())
        };
        let chain: Vec<usize> = std::iter::successors(Some(alike[0]), only_child).collect();
        let innermost = chain[chain.len() - 1];
        let is_thread = |index: usize| machine.objects[index].kind == Kind::Thread;
        let is_plain_core = |index: usize| {
            machine.objects[index].kind == Kind::Core && machine.children(index).all(is_thread)
        };
        let shown = chain.iter().filter(|&&index| {
            !machine.parent(index).is_some_and(is_plain_core) && (index != 0 || chain.len() == 1)
        });
        let names: Vec<String> =
            shown.map(|&index| self.name(index, is_plain_core(index))).collect();

        let times = if alike.len() > 1 { format!("{} x ", alike.len()) } else { String::new() };
        let sets: Vec<String> =
            alike.iter().map(|&index| cpus(&machine.objects[index].cpus)).collect();
        rows.push(vec![
            format!("{}{times}{}", "  ".repeat(depth), names.join(" + ")),
            abridged(&sets, "  ", LIST_WIDTH),
        ]);
        if !is_plain_core(innermost) {
            let apart = || machine.children(innermost).map(|child| vec![child]).collect();
            for group in if self.folds { self.shapes.alike_children(innermost) } else { apart() } {
                self.add_rows(&group, depth + 1, rows);
            }
        }
    }

    fn name(&self, index: usize, is_plain_core: bool) -> String {
        let object = &self.machine.objects[index];
        let mut name =
            if self.folds { labels::object(object) } else { labels::numbered_object(object) };
        if object.kind == Kind::NumaDomain {
            let ids: NodeSet = self.machine.nodes_at(index).map(|node| node.id).collect();
            name = match (self.folds, ids.len()) {
                (true, 1) => "NUMA node".into(),
                (true, nodes) => count(nodes, "NUMA node"),
                (false, _) => format!("NUMA node {ids}"),
            };
        }
        if is_plain_core && object.cpus.len() > 1 {
            name += &format!(" of {} threads", object.cpus.len());
        }
        let kind = self
            .shapes
            .core_kind(index)
            .filter(|_| matches!(object.kind, Kind::Core | Kind::Thread));
        name + &kind.map(|kind| format!(", kind {kind}")).unwrap_or_default()
    }
}

fn nodes(machine: &Machine, folds: bool) -> String {
    let is_full = !folds || machine.nodes.len() <= MOST_NODES_IN_FULL;
    let are_alike = |a: &Node, b: &Node| {
        !is_full
            && a.tier == b.tier
            && a.has_about_the_memory_of(b)
            && a.local_cpus.len() == b.local_cpus.len()
    };
    let has_distances = !machine.nodes[0].distances.is_empty();
    let has_figures = machine
        .nodes
        .iter()
        .any(|node| node.megabytes_per_second.or(node.latency_nanoseconds).is_some());
    let title = |is_there: bool, title: &str| if is_there { title.into() } else { String::new() };
    let mut rows = vec![vec![
        "NUMA node".into(),
        "Memory".into(),
        "Local CPUs".into(),
        title(has_figures, "Rated"),
        title(has_distances, "Distances"),
    ]];
    for alike in machine.nodes.chunk_by(are_alike) {
        let node = &alike[0];
        let sets: Vec<String> = alike.iter().map(|node| cpus(&node.local_cpus)).collect();
        let figures = [
            node.megabytes_per_second.map(|rate| format!("{} GB/s", rate as f64 / 1000.0)),
            node.latency_nanoseconds.map(|time| format!("{time} ns")),
        ];
        let distances: Vec<String> = match is_full {
            true => node.distances.iter().map(u32::to_string).collect(),
            false => BTreeSet::from_iter(alike.iter().flat_map(|node| &node.distances))
                .into_iter()
                .map(u32::to_string)
                .collect(),
        };
        rows.push(vec![
            cpus(&alike.iter().map(|node| node.id).collect()),
            labels::memory(node) + if alike.len() > 1 { " each" } else { "" },
            abridged(&sets, "  ", LIST_WIDTH),
            figures.into_iter().flatten().collect::<Vec<_>>().join(", "),
            if is_full { distances.join(" ") } else { abridged(&distances, ", ", LIST_WIDTH) },
        ]);
    }
    table(&rows)
}

fn core_kinds(machine: &Machine) -> String {
    if machine.core_kinds.len() < 2 {
        return String::new();
    }
    let rows = machine
        .core_kinds
        .iter()
        .enumerate()
        .map(|(rank, kind)| vec![rank.to_string(), cpus(&kind.cpus), labels::core_kind(kind)]);
    table(&[vec!["Kind of core".into(), "CPUs".into()]].into_iter().chain(rows).collect::<Vec<_>>())
}

fn devices(machine: &Machine, folds: bool) -> String {
    let devices: Vec<(String, &Device)> = labels::devices(machine).collect();
    let likeness = |device: &Device| -> (_, _, CpuSet) {
        (device.kind, labels::device_model(device), device.local_cpus.clone())
    };
    let rows =
        devices.chunk_by(|(_, a), (_, b)| folds && likeness(a) == likeness(b)).map(|alike| {
            let ((first, device), (last, _)) = (&alike[0], &alike[alike.len() - 1]);
            let more = last
                .rsplit(':')
                .next()
                .filter(|_| alike.len() > 1)
                .map(|index| format!("-{index}"));
            let names: Vec<String> =
                alike.iter().flat_map(|(_, device)| labels::device_names(device)).collect();
            let slots: Vec<String> = alike
                .iter()
                .filter_map(|(_, device)| Some(printable(&device.pci.as_ref()?.slot)))
                .collect();
            let width = if folds { 28 } else { usize::MAX };
            vec![
                format!("{first}{}", more.unwrap_or_default()),
                abridged(&names, " ", width),
                abridged(&slots, " ", width),
                labels::device_model(device),
                cpus(&device.local_cpus),
            ]
        });
    let rows: Vec<_> =
        [["Device", "Names", "PCI slot", "Model", "Local CPUs"].map(String::from).to_vec()]
            .into_iter()
            .chain(rows)
            .collect();
    if devices.is_empty() { String::new() } else { table(&rows) }
}
