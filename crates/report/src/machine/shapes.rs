//! Which subtrees are alike, so that repeats can be folded.

use std::collections::HashMap;

use raddle_topology::{Kind, Machine};

pub(super) struct Shapes<'a> {
    machine: &'a Machine,
    /// Equal for objects that differ only in their numbers and in the size of their memory.
    of_object: Vec<usize>,
    kind_of_cpu: HashMap<u32, usize>,
}

impl<'a> Shapes<'a> {
    pub(super) fn new(machine: &'a Machine) -> Self {
        let kinds = machine.core_kinds.iter().enumerate().filter(|_| machine.core_kinds.len() > 1);
        let kind_of_cpu: HashMap<_, _> =
            kinds.flat_map(|(rank, kind)| kind.cpus.iter().map(move |cpu| (cpu, rank))).collect();
        let (mut known, mut of_object) = (HashMap::new(), vec![0; machine.objects.len()]);
        for (index, object) in machine.objects.iter().enumerate().rev() {
            let mut children: Vec<usize> =
                machine.children(index).map(|child| of_object[child]).collect();
            children.sort_unstable();
            let tiers: Vec<_> = machine.nodes_at(index).map(|node| &node.tier).collect();
            let core_kind = object
                .id
                .filter(|_| object.kind == Kind::Thread)
                .and_then(|cpu| kind_of_cpu.get(&cpu));
            let unused = known.len();
            of_object[index] = *known
                .entry((object.kind, &object.label, object.cache, core_kind, tiers, children))
                .or_insert(unused);
        }
        Self { machine, of_object, kind_of_cpu }
    }

    /// The children of an object in groups of the same shape.
    pub(super) fn alike_children(&self, index: usize) -> Vec<Vec<usize>> {
        let (mut groups, mut positions) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for child in self.machine.children(index) {
            let position = *positions.entry(self.of_object[child]).or_insert(groups.len());
            groups.resize(groups.len().max(position + 1), Vec::new());
            groups[position].push(child);
        }
        groups
    }

    /// The rank of an object's kind of core, on a machine that has several.
    pub(super) fn core_kind(&self, index: usize) -> Option<usize> {
        self.kind_of_cpu.get(&self.machine.objects[index].cpus.first()?).copied()
    }
}
