//! A simulated or checked run: its ranks, MPI and the platform put together.

pub mod check;
mod child;
mod cores;
mod input;
pub mod repeats;
mod timeline;
mod traces;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use cores::Cores;
use raddle_mpi::{Algorithms, Observer, Outcome, Progress, Settings, Source, Split};
use raddle_mpi_check::{Checker, Trial};
use raddle_platform::Cluster;
use raddle_rank_link::CHECK_VARIABLE;
use raddle_rank_link::teams::{self, Figure, Totals};
pub use raddle_ranks::Program;
use raddle_ranks::Ranks;
use raddle_results::sim::{Computation, Hosting, Parts, Rank, Sim};
pub use traces::Trace;
use traces::{TraceWriter, USUAL_SPEED};

pub const NOTHING_SIMULATED: &str =
    "no rank called MPI_Init or used OpenMP, so nothing was simulated";

pub enum Subject {
    Program { program: Program, isolates_ranks: bool },
    Trace(Trace),
}

pub struct Simulation {
    pub subject: Subject,
    pub cluster: Cluster,
    pub counts_computation: bool,
    /// A formula over events for the bytes that a thread moves to and from memory.
    pub traffic: Option<String>,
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

impl Run {
    pub fn is_empty(&self) -> bool {
        !self.outcome.used_mpi && self.outcome.seconds == 0.0
    }
}

/// A run's state lasts as long as the process.
fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Tells the ranks whether the run is checked, and how to count their teams' traffic. Returns `cores` if
/// their teams are timed.
fn set_variables<'a>(
    program: &mut Program,
    is_checked: bool,
    cores: Option<&'a Cores>,
) -> Option<&'a Cores> {
    let environment = &mut program.environment;
    environment.retain(|(name, _)| name != CHECK_VARIABLE);
    environment.extend(is_checked.then(|| (CHECK_VARIABLE.into(), "1".into())));
    let (_, counters) = environment.iter_mut().find(|(name, _)| name == teams::VARIABLE)?;
    counters.extend(cores?.memory.iter().map(|(traffic, _)| OsString::from(traffic.to_text())));
    cores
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
        let Self { subject, cluster, counts_computation, traffic, timeline_events, trace } = self;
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
        let mut cores = None;
        let (computation, compute_factors) = match subject {
            _ if !counts_computation => (Computation::Off, None),
            Subject::Trace(_) => (Computation::Traced, Some(speeds().map(f64::recip).collect())),
            Subject::Program { .. } => (
                Computation::Measured,
                Some(cores.insert(Cores::of(&cluster, traffic.as_deref())?).factors.clone()),
            ),
        };
        let factor_range = compute_factors
            .as_ref()
            .filter(|_| computation == Computation::Measured)
            .map(|factors| {
                [f64::min, f64::max].map(|pick| factors.iter().copied().fold(f64::NAN, pick))
            });
        if counts_computation && checks.is_none() {
            cores::warning_of_crowds(&cluster).map(warn);
        }
        let hosts: Vec<String> =
            cluster.hosts.iter().map(|&host| platform.host_name(host)).collect();
        let (name, platform_description) = (platform.name().into(), platform.description().into());

        let (nodes, threads) = (cluster.occupancy().len() as u32, cluster.threads);

        let mut totals = Vec::new();
        let progress = keep(Progress::default());
        let (source, ranks, folded_from) = match subject {
            Subject::Trace(trace) => (Source::Script(keep(trace)), None, None),
            Subject::Program { mut program, isolates_ranks } => {
                let timed_cores = set_variables(&mut program, checks.is_some(), cores.as_ref());
                let (folded_from, reason) =
                    (program.folds_from, isolates_ranks.then(|| "--isolate was given".into()));
                let shown = Arc::new(move || format!("{:.6} s simulated", progress.seconds()));
                let ranks = Ranks::new(program, hosts.len() as u32, reason, shown);
                let ranks =
                    keep(ranks.map_err(|error| format!("cannot prepare the ranks: {error}"))?);
                for (cores, rank) in timed_cores.into_iter().cycle().zip(0..hosts.len()) {
                    cores.state_terms(rank, &ranks.ledger(rank).terms);
                    totals.push(&ranks.ledger(rank).totals);
                }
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
        let memory_limit =
            cores.as_ref().and_then(Cores::memory_limit).map(|limit| Box::new(limit) as _);
        let outcome = raddle_mpi::simulate(
            source,
            Settings {
                cluster,
                compute_factors,
                memory_limit,
                algorithms,
                observer,
                progress,
                warn,
            },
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
            repeats_s: Vec::new(),
            complete: outcome.failure.is_none(),
            failure: outcome.failure.as_ref().map(|failure| failure.cause.clone()),
            platform: name,
            platform_description,
            nodes,
            threads,
            computation,
            crosses_machines: cores.as_ref().is_some_and(|cores| cores.crosses_machines),
            assumptions: cores
                .into_iter()
                .flat_map(|cores| {
                    cores.assumptions.into_iter().chain(remarks_on_teams(threads, &totals))
                })
                .collect(),
            parts: parts(&outcome.splits, &totals),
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

/// The mean rank's.
fn parts(splits: &[Split], totals: &[&Totals]) -> Parts {
    let ranks = splits.len() as f64;
    let of_ranks = |part: fn(&Split) -> f64| splits.iter().map(part).sum::<f64>() / ranks;
    let of_teams = |part: fn(&Totals) -> &Figure| {
        totals.iter().fold(0.0, |sum, totals| sum + part(totals).get()) / ranks
    };
    let in_teams = of_teams(|totals| &totals.seconds);
    let parallel_s = of_teams(|totals| &totals.working);
    let forks_and_barriers_s = of_teams(|totals| &totals.synchronizing);
    let memory_s = of_teams(|totals| &totals.awaiting_memory);
    Parts {
        serial_s: (of_ranks(|split| split.compute) - in_teams).max(0.0),
        parallel_s,
        imbalance_s: (in_teams - parallel_s - forks_and_barriers_s - memory_s).max(0.0),
        forks_and_barriers_s,
        memory_s,
        transfer_s: of_ranks(|split| split.transfer),
        waiting_s: of_ranks(|split| split.waiting),
    }
}

fn remarks_on_teams(threads: u32, totals: &[&Totals]) -> impl Iterator<Item = String> {
    let has_none = threads > 1 && totals.iter().all(|totals| totals.regions.get() == 0.0);
    let is_rough = totals.iter().any(|totals| totals.unscheduled.get() > 0.0);
    let remarks = [
        (has_none, "The program needs one core for each rank, as no OpenMP team was seen"),
        (is_rough, "Where millions of tasks lay between two barriers, they kept all cores busy"),
    ];
    remarks.into_iter().filter(|remark| remark.0).map(|remark| remark.1.into())
}
