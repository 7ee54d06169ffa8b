//! Carrying out a [`Plan`] within a given time.

use std::process::Command;
use std::time::Instant;

use raddle_results::bench::{Bench, Timing};
use raddle_topology::measurements::{CpuPair, Level, NodePair, Point, Unavailable, WorkingSet};
use raddle_topology::memory::{Mode, Policy};
use raddle_topology::{CpuSet, Machine, Measurements, NodeSet};

use crate::sizes::{Tier, memory_bytes};
use crate::{Bed, Error, InstructionSet, Job, Kernel, Plan, Precision, Step, Stores};
use crate::{handover, mixture, openmp};

/// However late it is, a measurement gets this share of the time that was planned for it.
const LEAST_SHARE: f64 = 0.2;
/// For each thread of `peakflops`. It fits in any L1.
const PEAK_BYTES: u64 = 8192;

pub struct Settings<'a> {
    pub set: Option<InstructionSet>,
    /// For all of it.
    pub seconds: f64,
    /// Gives a command that calls [`openmp::serve`].
    pub openmp_child: &'a dyn Fn() -> Result<Command, String>,
    /// Hears of each step before it starts, with its number from zero.
    pub progress: &'a dyn Fn(usize, &Step),
}

struct Survey<'a> {
    machine: &'a Machine,
    plan: &'a Plan,
    settings: &'a Settings<'a>,
    /// For each measurement of the present step.
    seconds: f64,
    measured: Measurements,
    results: Vec<Timing>,
}

/// Its share of the time: one for each measurement, and one more if that sets up much memory.
fn weight(step: &Step) -> f64 {
    match step {
        Step::Memory(_) | Step::Domain(_) | Step::NodePair { .. } => 4.0,
        Step::Level(Tier { level: None, .. }) => 10.0,
        Step::Level(_) => 5.0,
        Step::Sweep(_) => 2.0,
        Step::Peak(_) | Step::CoreSpeed | Step::CpuPair(_) => 1.0,
        Step::OpenMp(teams) => 2.0 * teams.len() as f64,
    }
}

/// What cannot be measured is listed as unavailable. Only a wrong result stops it.
pub fn characterise(machine: &Machine, plan: &Plan, settings: &Settings) -> Result<Bench, Error> {
    let is_allowed = |id| machine.allowed_nodes.contains(id);
    let mut memories =
        machine.nodes.iter().filter(|node| node.has_memory() && !node.is_gpu_memory());
    let measured = Measurements {
        cpus: machine.allowed_cpus.clone(),
        nodes: machine.allowed_nodes.clone(),
        is_whole_machine: plan.cpus.len() == machine.cpus.len()
            && memories.all(|node| is_allowed(node.id)),
        instruction_set: settings.set.unwrap_or_else(InstructionSet::widest).name().into(),
        ..Measurements::default()
    };
    let mut survey =
        Survey { machine, plan, settings, seconds: 0.0, measured, results: Vec::new() };
    let (start, mut left) = (Instant::now(), plan.steps.iter().map(weight).sum::<f64>());
    let planned = settings.seconds / left;
    for (number, step) in plan.steps.iter().enumerate() {
        (settings.progress)(number, step);
        let share = (settings.seconds - start.elapsed().as_secs_f64()) / left;
        survey.seconds = share.max(LEAST_SHARE * planned);
        left -= weight(step);
        match survey.take(step) {
            Err(Error::Refused(reason)) => survey.lacks(&step.to_string(), &reason),
            outcome => outcome?,
        }
    }
    survey.note_what_was_not_planned();
    let Survey { mut measured, results, .. } = survey;
    measured.was_disturbed = results.iter().any(|timing| timing.disturbed);
    measured.levels.sort_by_key(|level| level.working_set.bytes);
    let machine = machine.clone().with_measured(Some(measured));
    Ok(Bench { results, validation: None, machine: Some((*machine).clone()) })
}

impl Survey<'_> {
    fn take(&mut self, step: &Step) -> Result<(), Error> {
        let (all, seconds) = (&self.plan.cpus, self.seconds);
        let alone = &all[..1];
        match *step {
            Step::Memory(threads) => {
                let value = self.traffic(&all[..threads as usize])?;
                self.measured.memory_gb_per_s.0.push(Point { threads, value });
            }
            Step::Domain(ref cpus) => {
                // With one domain, a team has had these very cores.
                let mut teams = self.measured.memory_gb_per_s.0.iter();
                let known = teams.find(|team| all[..team.threads as usize] == *cpus).copied();
                let value = known.map_or_else(|| self.traffic(cpus), |team| Ok(team.value))?;
                self.measured.domain_gb_per_s = Some(value);
            }
            Step::NodePair { cpu_node, memory_node, ref cpus } => {
                let mut on_node = |kernel, cpus| {
                    self.time(kernel, cpus, self.memory_for(cpus), Some(memory_node))
                };
                let pair = NodePair {
                    cpu_node,
                    memory_node,
                    threads: cpus.len() as u32,
                    load_gb_per_s: Some(on_node(Kernel::Load, cpus)?.gb_per_s),
                    latency_ns: on_node(Kernel::Latency, &cpus[..1])?.latency_ns,
                };
                self.measured.node_pairs.push(pair);
            }
            Step::Level(ref tier) => {
                let working_set = self.working_set(tier.bytes)?;
                let mut rate = |kernel: fn(Stores) -> Kernel| {
                    self.time(kernel(Stores::Cached), alone, tier.bytes, None)
                        .map(|run| Some(run.gb_per_s))
                };
                let level = Level {
                    name: tier.name(),
                    working_set,
                    store_gb_per_s: rate(Kernel::Store)?,
                    copy_gb_per_s: rate(Kernel::Copy)?,
                    stream_gb_per_s: rate(Kernel::Stream)?,
                };
                self.measured.levels.push(level);
            }
            Step::Sweep(bytes) => {
                let working_set = self.working_set(bytes)?;
                self.measured.sweep.push(working_set);
            }
            Step::Peak(threads) => {
                let bytes = PEAK_BYTES * u64::from(threads);
                let kernel = Kernel::PeakFlops(Precision::Double);
                let value = self.time(kernel, &all[..threads as usize], bytes, None)?.gflop_per_s;
                self.measured.peak_gflop_per_s.0.push(Point { threads, value });
            }
            Step::CoreSpeed => self.measured.core_speed = Some(mixture::speed(all[0], seconds)?),
            Step::CpuPair(cpus) => {
                let around = self.machine.enclosing(&cpus.into_iter().collect());
                self.measured.cpu_pairs.push(CpuPair {
                    cpus,
                    shared: self.machine.objects[around].kind.to_string(),
                    latency_ns: Some(1e9 * handover::time(cpus, seconds)?),
                });
            }
            Step::OpenMp(ref teams) => {
                let costs = openmp::time((self.settings.openmp_child)()?, all, teams, seconds)?;
                for (&threads, [fork, barrier]) in teams.iter().zip(costs) {
                    self.measured.fork_seconds.0.push(Point { threads, value: fork });
                    self.measured.barrier_seconds.0.push(Point { threads, value: barrier });
                }
            }
        }
        Ok(())
    }

    fn memory_for(&self, cpus: &[u32]) -> u64 {
        memory_bytes(self.machine, &cpus.iter().copied().collect())
    }

    fn traffic(&mut self, cpus: &[u32]) -> Result<f64, Error> {
        let bytes = self.memory_for(cpus);
        let mut rate = |kernel| self.time(kernel, cpus, bytes, None).map(|timing| timing.gb_per_s);
        Ok(rate(Kernel::Load)?.max(rate(Kernel::Stream(Stores::Streaming))?))
    }

    fn working_set(&mut self, bytes: u64) -> Result<WorkingSet, Error> {
        let alone = &self.plan.cpus[..1];
        Ok(WorkingSet {
            bytes,
            load_gb_per_s: Some(self.time(Kernel::Load, alone, bytes, None)?.gb_per_s),
            latency_ns: self.time(Kernel::Latency, alone, bytes, None)?.latency_ns,
        })
    }

    /// Without a `node`, pages are local, whatever policy the process has inherited.
    fn time(
        &mut self,
        kernel: Kernel,
        cpus: &[u32],
        bytes: u64,
        node: Option<u32>,
    ) -> Result<Timing, Error> {
        let places: Vec<_> = cpus.iter().copied().map(CpuSet::single).collect();
        let policy = Policy {
            mode: node.map_or(Mode::Local, |_| Mode::Bind),
            nodes: node.map(NodeSet::single).unwrap_or_default(),
        };
        let memory = (self.machine.nodes.len() > 1).then_some(&policy);
        let bed = Bed { machine: self.machine, places: &places, memory, set: self.settings.set };
        let timing = Job::new(bed, kernel, bytes)?.time(self.seconds)?;
        self.results.push(timing.clone());
        Ok(timing)
    }

    fn lacks(&mut self, what: &str, reason: &str) {
        self.measured.unavailable.push(Unavailable { what: what.into(), reason: reason.into() });
    }

    fn note_what_was_not_planned(&mut self) {
        let steps = &self.plan.steps;
        if !steps.iter().any(|step| matches!(step, Step::Level(Tier { level: Some(_), .. }))) {
            self.lacks("the cache levels", "the kernel does not give the caches' sizes");
        }
        if !steps.iter().any(|step| matches!(step, Step::Domain(_))) {
            self.lacks("memory on one NUMA domain", "no domain is allowed in full");
        }
        if self.plan.cpus.len() < 2 {
            self.lacks("core-to-core latency", "it needs two CPUs at once");
        }
    }
}
