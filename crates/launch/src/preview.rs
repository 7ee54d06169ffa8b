//! Where a program's threads would run, and what is wrong with that.

use std::cell::RefCell;
use std::collections::HashMap;

use raddle_topology::memory::Mode;
use raddle_topology::{CpuSet, Machine};

use crate::Placement;
use crate::environment::Environment;

pub struct Preview {
    /// The CPUs of each thread of the first OpenMP team.
    pub threads: Vec<CpuSet>,
    pub warnings: Vec<String>,
}

/// The variables that the program would get.
struct Foreseen(Environment, RefCell<Vec<String>>);

impl raddle_omp::Environment for Foreseen {
    fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).map(|value| value.to_string_lossy().into_owned())
    }

    fn warn(&self, message: String) {
        self.1.borrow_mut().push(message);
    }
}

impl Placement {
    /// It asks the runtime's own code. `quota` is the number of CPUs that a CPU quota pays for.
    pub fn preview(&self, machine: &Machine, quota: usize) -> Preview {
        let mut foreseen = Foreseen(Environment::default(), RefCell::default());
        foreseen.0.pin_threads(&self.places);
        let threads = raddle_omp::first_team(&foreseen, machine, &self.cpus, quota);
        let mut warnings = foreseen.1.take();
        warnings.extend(self.warning.clone());
        warnings.extend(oversubscription(&threads, quota));
        warnings.extend(self.remote_memory(machine, &threads));
        Preview { threads, warnings }
    }

    fn remote_memory(&self, machine: &Machine, threads: &[CpuSet]) -> Option<String> {
        let chosen = self.memory.as_ref().filter(|policy| policy.mode != Mode::Local);
        let ids = chosen.map_or(&machine.allowed_nodes, |policy| &policy.nodes);
        let nodes = ids
            .iter()
            .filter_map(|id| machine.node(id))
            .filter(|node| node.has_memory() && (chosen.is_some() || !node.is_gpu_memory()));
        let served = CpuSet::union_of(nodes.map(|node| &node.local_cpus));
        let remote: CpuSet = threads
            .iter()
            .zip(0..)
            .filter(|(cpus, _)| !cpus.is_subset(&served))
            .map(|(_, thread)| thread)
            .collect();
        let cpus = CpuSet::union_of(threads).difference(&served);
        (!remote.is_empty()).then(|| format!("remote memory: threads {remote} can run on CPUs {cpus}, which are not local to NUMA nodes {ids}"))
    }
}

fn oversubscription(threads: &[CpuSet], quota: usize) -> Option<String> {
    let mut sharers = HashMap::<&CpuSet, Vec<u32>>::new();
    threads
        .iter()
        .zip(0..)
        .for_each(|(cpus, thread)| sharers.entry(cpus).or_default().push(thread));
    let mut crowded: Vec<_> =
        sharers.into_iter().filter(|(cpus, sharers)| sharers.len() > cpus.len()).collect();
    let all_cpus = CpuSet::union_of(threads);
    if threads.len() > all_cpus.len() && crowded.is_empty() {
        crowded.push((&all_cpus, (0..threads.len() as u32).collect()));
    }
    if crowded.is_empty() {
        return (threads.len() > quota).then(|| {
            format!("oversubscription: {} threads share a quota of {quota} CPUs", threads.len())
        });
    }
    let cpus = CpuSet::union_of(crowded.iter().map(|&(cpus, _)| cpus));
    let threads: CpuSet = crowded.into_iter().flat_map(|(_, sharers)| sharers).collect();
    Some(format!("oversubscription: the {} threads {threads} share CPUs {cpus}", threads.len()))
}
