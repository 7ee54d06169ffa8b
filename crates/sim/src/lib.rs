//! A simulated or checked run: its ranks, MPI and the platform put together.

pub mod check;
mod timeline;
mod traces;

use std::path::PathBuf;
use std::sync::Arc;

use raddle_mpi::{Algorithms, Observer, Outcome, Progress, Settings, Source, Split};

use raddle_mpi_check::{Checker, Trial};
use raddle_platform::Cluster;
use raddle_rank_link::CHECK_VARIABLE;
pub use raddle_ranks::Program;
use raddle_ranks::Ranks;
use raddle_results::sim::{Computation, Hosting, Rank, Sim};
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
    /// The most events to keep for a timeline, if there is to be one.
    pub timeline_events: Option<usize>,
    /// Where to write a trace.
    pub trace: Option<PathBuf>,
}

pub struct Run {
    pub outcome: Outcome,
    pub result: Sim,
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
        let Self { subject, cluster, counts_computation, timeline_events, trace } = self;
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
            Subject::Program { .. } => (Computation::Measured, Some(compute_factors(&cluster))),
        };
        let factor_range = compute_factors
            .as_ref()
            .filter(|_| computation == Computation::Measured)
            .map(|factors| {
                [f64::min, f64::max].map(|pick| factors.iter().copied().fold(f64::NAN, pick))
            });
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
        let timeline = timeline_events.map(|most| keep(timeline::Recorder::new(hosts.len(), most)));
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
        let hosting_reason = ranks.and_then(Ranks::reason_for_processes).map(str::to_owned);
        let activity = timeline.map(|timeline| timeline.finish(outcome.seconds, &hosts));
        let rank = |((split, host), rank): ((&Split, String), u32)| Rank {
            rank,
            host,
            compute_s: split.compute,
            transfer_s: split.transfer,
            waiting_s: split.waiting,
            end_s: split.end,
        };
        let result = Sim {
            simulated_s: outcome.seconds,
            complete: outcome.failure.is_none(),
            failure: outcome.failure.as_ref().map(|failure| failure.cause.clone()),
            platform: name,
            platform_description,
            computation,
            compute_factors: factor_range,
            results_valid: folded_from.is_none(),
            folded_from,
            hosting: if hosting_reason.is_some() { Hosting::Processes } else { Hosting::Shared },
            hosting_reason,
            messages: outcome.messages,
            bytes: outcome.bytes,
            ranks: outcome.splits.iter().zip(hosts).zip(0..).map(rank).collect(),
            activity,
        };
        let run = Run {
            outcome,
            result,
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
