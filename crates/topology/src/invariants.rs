//! What is true of every [`Machine`], whatever it was made from.

use crate::{CpuSet, Kind, Machine, NodeSet};

macro_rules! ensure {
    ($condition:expr, $($context:tt)+) => {
        if !$condition {
            return Err(format!("{} fails for {}", stringify!($condition), format_args!($($context)+)));
        }
    };
}

impl Machine {
    /// Names the first invariant that does not hold.
    pub fn check_invariants(&self) -> Result<(), String> {
        self.check_tree()?;
        ensure!(self.allowed_cpus.is_subset(&self.cpus), "the allowance");
        ensure!(!self.offline_cpus.intersects(&self.cpus), "the offline CPUs");

        let ids: NodeSet = self.nodes.iter().map(|node| node.id).collect();
        ensure!(!ids.is_empty() && self.allowed_nodes.is_subset(&ids), "the nodes");
        ensure!(self.nodes.is_sorted_by(|a, b| a.id < b.id), "the nodes");
        ensure!(self.nodes_in_logical_order().len() == ids.len(), "the nodes");
        let width = self.nodes[0].distances.len();
        ensure!([0, ids.len()].contains(&width), "the distances");
        ensure!(self.nodes.iter().all(|node| node.distances.len() == width), "the distances");

        let kinds = self.core_kinds.iter().map(|kind| &kind.cpus);
        let kinded = CpuSet::union_of(kinds.clone());
        ensure!(
            kinded.is_subset(&self.cpus) && kinded.len() == kinds.map(CpuSet::len).sum::<usize>(),
            "the kinds of core"
        );
        for device in &self.devices {
            ensure!(
                !device.local_cpus.is_empty() && device.local_cpus.is_subset(&self.cpus),
                "{device:?}"
            );
        }
        Ok(())
    }

    fn check_tree(&self) -> Result<(), String> {
        ensure!(
            self.objects[0].kind == Kind::Machine && self.objects[0].cpus == self.cpus,
            "the root"
        );
        for (index, object) in self.objects.iter().enumerate() {
            let parts = self.children(index).map(|child| &self.objects[child].cpus);
            ensure!(
                self.children(index).all(|child| self.parent(child) == Some(index)),
                "{object:?}"
            );
            ensure!(parts.clone().is_sorted_by_key(CpuSet::first), "{object:?}");
            if object.kind == Kind::Thread {
                ensure!(
                    parts.count() == 0
                        && object.id.map(CpuSet::single).as_ref() == Some(&object.cpus),
                    "{object:?}"
                );
            } else {
                // The children share out exactly the CPUs of their parent.
                ensure!(
                    CpuSet::union_of(parts.clone()) == object.cpus && !object.cpus.is_empty(),
                    "{object:?}"
                );
                ensure!(parts.map(CpuSet::len).sum::<usize>() == object.cpus.len(), "{object:?}");
            }
            let is_domain = object.kind == Kind::NumaDomain;
            let local_cpus = if is_domain { &object.cpus } else { &CpuSet::default() };
            ensure!(self.nodes_at(index).all(|node| node.local_cpus == *local_cpus), "{object:?}");
            ensure!(index == 0 || is_domain == self.nodes_at(index).next().is_some(), "{object:?}");
        }
        for cpu in self.cpus.iter() {
            let mut kinds: Vec<Kind> =
                self.lineage(cpu).map(|index| self.objects[index].kind).collect();
            ensure!(
                kinds.first() == Some(&Kind::Thread) && kinds.last() == Some(&Kind::Machine),
                "CPU {cpu}"
            );
            kinds.retain(|kind| !matches!(kind, Kind::Group | Kind::NumaDomain));
            kinds.sort();
            ensure!(kinds.is_sorted_by(|a, b| a < b), "CPU {cpu}");
        }
        Ok(())
    }
}
