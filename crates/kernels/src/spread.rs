//! An order of CPUs in which any first few share as little as they can.

use std::collections::HashSet;

use raddle_topology::{CpuSet, Kind, Machine};

/// `cpus` as one for each core, the fastest kind first, and then the cores' other threads.
pub fn spread(machine: &Machine, cpus: &CpuSet) -> Vec<u32> {
    let mut order = dealt(machine, cpus, 0);
    order.sort_by_cached_key(|&cpu| {
        let siblings = machine.objects[core_of(machine, cpu)].cpus.intersection(cpus);
        let kind = machine.core_kinds.iter().rev().position(|kind| kind.cpus.contains(cpu));
        (siblings.iter().position(|sibling| sibling == cpu), kind)
    });
    order
}

/// One of `cpus` for each core, in the same order.
pub(crate) fn cores(machine: &Machine, cpus: &CpuSet) -> Vec<u32> {
    let (mut order, mut seen) = (spread(machine, cpus), HashSet::new());
    order.retain(|&cpu| seen.insert(core_of(machine, cpu)));
    order
}

fn core_of(machine: &Machine, cpu: u32) -> usize {
    let core = machine.around(cpu, |kind| kind == Kind::Core);
    core.or(machine.lineage(cpu).next()).unwrap_or(0)
}

/// The CPUs under an object, taken from its children in turn.
fn dealt(machine: &Machine, cpus: &CpuSet, index: usize) -> Vec<u32> {
    let object = &machine.objects[index];
    if object.kind == Kind::Thread {
        return object.cpus.intersection(cpus).iter().collect();
    }
    let hands = machine.children(index).map(|child| dealt(machine, cpus, child));
    let mut turns: Vec<_> = hands.flat_map(|hand| hand.into_iter().enumerate()).collect();
    turns.sort_by_key(|&(turn, _)| turn);
    turns.into_iter().map(|(_, cpu)| cpu).collect()
}
