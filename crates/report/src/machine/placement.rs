//! Where the threads of a program would run.

use raddle_topology::memory::Policy;
use raddle_topology::{CpuSet, Kind, Machine};

use crate::table::table;
use crate::words::cpus;

/// `threads` has the CPUs that each thread may run on.
pub fn placement(machine: &Machine, threads: &[CpuSet], memory: Option<&Policy>) -> String {
    let mut rows =
        vec![["Thread", "CPUs", "Package", "NUMA node", "Core"].map(String::from).to_vec()];
    let mut next = 0;
    for sharers in threads.chunk_by(|a, b| a == b) {
        let numbers = CpuSet::from_runs(std::iter::once(next..next + sharers.len() as u32));
        next += sharers.len() as u32;
        let ids = |of_cpu: &dyn Fn(u32) -> Option<u32>| {
            cpus(&sharers[0].iter().filter_map(of_cpu).collect())
        };
        let id_around = |cpu, kind| machine.objects[machine.around(cpu, |other| other == kind)?].id;
        rows.push(vec![
            numbers.to_string(),
            cpus(&sharers[0]),
            ids(&|cpu| id_around(cpu, Kind::Package)),
            ids(&|cpu| Some(machine.home_node(cpu)?.id)),
            ids(&|cpu| id_around(cpu, Kind::Core)),
        ]);
    }
    let memory = memory
        .map_or("from the node of the thread that first touches it".into(), Policy::to_string);
    format!("{}Memory: {memory}\n", table(&rows))
}
