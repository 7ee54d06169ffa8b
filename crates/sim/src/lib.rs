//! A simulated or checked run: its ranks, MPI and the platform put together.

pub mod check;
mod timeline;
mod traces;

use std::path::PathBuf;
use std::sync::Arc;

use raddle_mpi::{Algorithms, Observer, Progress, Settings, Source};
pub use raddle_mpi::{Failure, Outcome, Split};
use raddle_mpi_check::{Checker, Trial};
use raddle_platform::Cluster;
use raddle_rank_link::CHECK_VARIABLE;
pub use raddle_ranks::Program;
use raddle_ranks::Ranks;
pub use timeline::{Arrow, Slice, Timeline};
pub use traces::Trace;
use traces::{TraceWriter, USUAL_SPEED};

pub enum Subject {
    Program { program: Program, isolates_ranks: bool },
    Trace(Trace),
}

pub struct Simulation {
    pub subject: Subject,
    pub cluster: Cluster,
    pub counts_computation: bool,
    pub keeps_timeline: bool,
    /// Where to write a trace.
    pub trace: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Computation {
    Off,
    /// With the least and the greatest that it was multiplied by.
    Measured(f64, f64),
    Traced,
}

pub struct Run {
    pub outcome: Outcome,
    pub platform: String,
    pub platform_description: String,
    /// The name of each rank's.
    pub hosts: Vec<String>,
    pub computation: Computation,
    /// Why each rank had a process of its own, if it had.
    pub reason_for_processes: Option<String>,
    /// The size from which ranks shared their allocations.
    pub folded_from: Option<u64>,
    pub timeline: Option<Timeline>,
    /// Why some of the ranks' output, or the trace, was lost.
    pub losses: Vec<String>,
}

/// A run's state lasts as long as the process.
fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Simulation {
    /// The caller must have no other threads, and must start no programs afterwards.
    pub fn run(self, warn: &dyn Fn(String)) -> Result<Run, String> {
        self.run_with(None, warn).map(|(run, _)| run)
    }

    fn run_with(
        self,
        checks: Option<raddle_mpi_check::Settings>,
        warn: &dyn Fn(String),
    ) -> Result<(Run, Option<Trial>), String> {
        let Self { subject, cluster, counts_computation, keeps_timeline, trace } = self;
        let mut algorithms = Algorithms::default();
        cluster
            .algorithms
            .iter()
            .try_for_each(|(collective, name)| algorithms.choose(collective, name))?;
        let platform = &cluster.platform;
        let speeds = || {
            cluster
                .hosts
                .iter()
                .map(|&host| platform.host_speed(host).or(cluster.own_speed).unwrap_or(USUAL_SPEED))
        };
        let (computation, compute_factors) = match subject {
            _ if !counts_computation => (Computation::Off, None),
            Subject::Trace(_) => (Computation::Traced, Some(speeds().map(f64::recip).collect())),
            Subject::Program { .. } => {
                let factors = compute_factors(&cluster);
                let [least, most] =
                    [f64::min, f64::max].map(|pick| factors.iter().copied().fold(f64::NAN, pick));
                (Computation::Measured(least, most), Some(factors))
            }
        };
        if counts_computation && checks.is_none() {
            warn_of_crowds(&cluster, warn);
        }
        let hosts: Vec<String> =
            cluster.hosts.iter().map(|&host| platform.host_name(host)).collect();
        let (name, platform_description) = (platform.name().into(), platform.description().into());

        let progress = keep(Progress::default());
        let (source, ranks, folded_from) = match subject {
            Subject::Trace(trace) => (Source::Script(keep(trace)), None, None),
            Subject::Program { mut program, isolates_ranks } => {
                program.environment.retain(|(name, _)| name != CHECK_VARIABLE);
                program
                    .environment
                    .extend(checks.is_some().then(|| (CHECK_VARIABLE.into(), "1".into())));
                let (folded_from, reason) =
                    (program.folds_from, isolates_ranks.then(|| "--isolate was given".into()));
                let shown = Arc::new(move || format!("{:.6} s simulated", progress.seconds()));
                let ranks = Ranks::new(program, hosts.len() as u32, reason, shown);
                let ranks =
                    keep(ranks.map_err(|error| format!("cannot prepare the ranks: {error}"))?);
                (Source::Program(ranks), Some(ranks), folded_from)
            }
        };
        let writer = trace.map(|path| {
            TraceWriter::new(&path, speeds())
                .map_err(|error| format!("cannot write {path:?}: {error}"))
        });
        let writer = writer.transpose()?.map(keep);
        let timeline = keeps_timeline.then(|| keep(timeline::Recorder::new(hosts.len())));
        let checker =
            ranks.zip(checks).map(|(ranks, checks)| keep(Checker::new(ranks, hosts.len(), checks)));
        let observers: Vec<_> = [
            timeline.map(|one| one as &dyn Observer),
            writer.map(|one| one as _),
            checker.map(|one| one as _),
        ]
        .into_iter()
        .flatten()
        .collect();
        let observer = if observers.len() > 1 {
            Some(keep(observers) as &dyn Observer)
        } else {
            observers.first().copied()
        };
        let warn = Box::new(move |warning| {
            ranks.iter().for_each(|ranks| ranks.say(&format!("raddle: {warning}\n")))
        });
        let outcome = raddle_mpi::simulate(
            source,
            Settings { cluster, compute_factors, algorithms, observer, progress, warn },
        );
        let trial = checker.map(|checker| checker.finish(&outcome));
        let lost_output = ranks.and_then(|ranks| ranks.finish(outcome.failure.is_some()).err());
        let lost_trace = writer.and_then(|writer| writer.finish(outcome.failure.is_none()).err());
        let run = Run {
            timeline: timeline.map(|timeline| timeline.finish(outcome.seconds)),
            outcome,
            platform: name,
            platform_description,
            hosts,
            computation,
            reason_for_processes: ranks.and_then(Ranks::reason_for_processes).map(str::to_owned),
            folded_from,
            losses: lost_output
                .map(|error| format!("cannot write the ranks' output: {error}"))
                .into_iter()
                .chain(lost_trace)
                .collect(),
        };
        Ok((run, trial))
    }
}

fn warn_of_crowds(cluster: &Cluster, warn: &dyn Fn(String)) {
    let platform = &cluster.platform;
    let mut hosts = cluster.hosts.clone();
    hosts.sort_unstable();
    if let Some(crowd) = hosts
        .chunk_by(|a, b| a == b)
        .find(|ranks| ranks.len() > platform.host_cores(ranks[0]) as usize)
    {
        let (name, cores) = (platform.host_name(crowd[0]), platform.host_cores(crowd[0]));
        warn(format!(
            "{} has more ranks ({}) than cores ({cores}). Sharing a core is not modelled: each rank computes as if it had one",
            name.escape_debug(),
            crowd.len()
        ));
    }
}

fn compute_factors(cluster: &Cluster) -> Vec<f64> {
    let factor = |&host| {
        cluster
            .own_speed
            .zip(cluster.platform.host_speed(host))
            .map_or(1.0, |(ours, theirs)| ours / theirs)
    };
    cluster.hosts.iter().map(factor).collect()
}
