//! `raddle sim`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use raddle_launch::{Error, Wishes};
use raddle_results::sweep::Sweep;
use raddle_results::{Saved, Timeline};
use raddle_sim::repeats::{Predictions, repeat};
use raddle_sim::{Run, Simulation, Subject, Trace};
use raddle_text::words::count;

use crate::cluster::{Compute, Hosting, Packing};
use crate::common::{
    Json, Outcome, SUCCESS, check_destination, complain, save, tell, unless_failed,
};

/// Viewers cannot open much more.
const MOST_EVENTS: usize = 2_000_000;
const USUAL_ROUNDS: u32 = 3;

#[derive(Args)]
pub struct Options {
    /// The number of ranks, or a list to compare; without it, as many as the host file or the trace has
    #[arg(short = 'n', long, value_name = "N,…", value_delimiter = ',', required_unless_present_any = ["nodes", "hostfile", "replay"], value_parser = clap::value_parser!(u32).range(1..))]
    ranks: Vec<u32>,
    /// In place of -n: as many ranks as fill so many nodes
    #[arg(long, value_name = "N,…", value_delimiter = ',', conflicts_with_all = ["ranks", "hostfile", "replay"], value_parser = clap::value_parser!(u32).range(1..))]
    nodes: Vec<u32>,
    /// The cores and OpenMP threads of each rank, or a list to compare [default: OMP_NUM_THREADS, or 1]
    #[arg(long, value_name = "N,…", value_delimiter = ',', conflicts_with = "replay", value_parser = clap::value_parser!(u32).range(1..))]
    threads: Vec<u32>,
    /// Run each prediction so many times, and give the median and the spread [default: 3 with a list, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    #[command(flatten)]
    hosting: Hosting,
    /// What computation costs [default: measured]
    #[arg(long, value_name = "HOW")]
    compute: Option<Compute>,
    /// The speed of one of this machine's cores, such as 30Gflop/s, to scale computation by
    #[arg(long, value_name = "SPEED", value_parser = raddle_platform::parse_speed)]
    host_speed: Option<f64>,
    /// The bytes that a thread moves to and from memory, such as '64 * cache_misses' [default: by this CPU's counters]
    #[arg(long, value_name = "FORMULA")]
    traffic: Option<String>,
    /// Use one algorithm for a collective, such as allreduce=ring
    #[arg(long, value_name = "COLLECTIVE=NAME", value_delimiter = ',', value_parser = assignment)]
    algorithm: Vec<(String, String)>,
    /// Let ranks share their allocations from this size on, such as 1MiB. The program's results are then invalid
    #[arg(long, value_name = "SIZE", value_parser = raddle_text::units::parse_size)]
    fold_memory: Option<u64>,
    /// Write a time-independent trace in SimGrid's format, for --replay
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Follow such a trace, in place of a program
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "trace", "isolate", "fold_memory"])]
    replay: Option<PathBuf>,
    /// Write what each rank did to this file, for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    perfetto: Option<PathBuf>,
    #[command(flatten)]
    json: Json,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required_unless_present = "replay", trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (collective, name) = text
        .split_once(['=', ':'])
        .ok_or("expected a collective and a name, such as allreduce=ring")?;
    Ok((collective.into(), name.into()))
}

#[derive(Clone, Copy, PartialEq)]
struct Case {
    /// Unless the host file or the trace tells.
    ranks: Option<u32>,
    threads: u32,
    packing: Packing,
}

impl Options {
    pub fn execute(self) -> Outcome {
        [&self.perfetto, &self.json.json, &self.trace]
            .into_iter()
            .flatten()
            .try_for_each(|path| check_destination(path))?;
        let cases = self.cases()?;
        let is_exact = self.compute == Some(Compute::Off) || self.replay.is_some();
        match (cases.as_slice(), self.repeat) {
            (&[case], None | Some(1)) => self.run_once(case),
            _ if self.trace.is_some() || self.perfetto.is_some() => Err(Error::Input(
                "--trace and --perfetto are for one run, and not for lists or --repeat".into(),
            )),
            (_, rounds) => {
                self.run_many(&cases, rounds.unwrap_or(if is_exact { 1 } else { USUAL_ROUNDS }))
            }
        }
    }

    fn cases(&self) -> Result<Vec<Case>, Error> {
        let usual = raddle_launch::asked_threads().filter(|_| self.replay.is_none()).unwrap_or(1);
        let teams = if self.threads.is_empty() { &[usual][..] } else { &self.threads };
        let mut cases = Vec::new();
        for &threads in teams {
            let plain = Case { ranks: None, threads, packing: Packing::AsThePlatformSays };
            cases.extend(self.ranks.iter().map(|&ranks| Case { ranks: Some(ranks), ..plain }));
            if !self.nodes.is_empty() {
                let each = self.hosting.ranks_on_a_node(threads)?;
                cases.extend(self.nodes.iter().map(|nodes| Case {
                    ranks: Some(nodes.saturating_mul(each)),
                    packing: Packing::ToANode(each),
                    threads,
                }));
            } else if self.ranks.is_empty() {
                cases.push(plain);
            }
        }
        cases.sort_by_key(|&Case { ranks, threads, .. }| {
            (u64::from(ranks.unwrap_or(1)) * u64::from(threads), threads)
        });
        cases.dedup();
        Ok(cases)
    }

    fn simulation(
        &self,
        Case { ranks, threads, packing }: Case,
        keeps_timeline: bool,
    ) -> Result<Simulation, Error> {
        let trace = self.replay.as_deref().map(Trace::open).transpose().map_err(Error::Input)?;
        if let Some((trace, ranks)) =
            trace.as_ref().zip(ranks).filter(|(trace, ranks)| trace.ranks() != *ranks)
        {
            return Err(Error::Input(format!(
                "the trace has {} ranks, and not {ranks}",
                trace.ranks()
            )));
        }
        let mut cluster = self.hosting.cluster(
            ranks.or(trace.as_ref().map(Trace::ranks)),
            Some(threads),
            packing,
        )?;
        cluster.own_speed = self.host_speed.or(cluster.own_speed);
        cluster.algorithms.extend(self.algorithm.iter().cloned());
        let counts_computation = self
            .compute
            .map(|how| how == Compute::Measured)
            .or(cluster.measures_computation)
            .unwrap_or(true);
        let wishes =
            Wishes { cores: Some(threads), times_teams: counts_computation, ..Wishes::default() };
        let saved_events =
            (keeps_timeline && self.json.json.is_some()).then_some(Timeline::MOST_SAVED);
        Ok(Simulation {
            subject: trace.map_or_else(
                || self.hosting.program(&self.command, self.fold_memory, wishes),
                |trace| Ok(Subject::Trace(trace)),
            )?,
            counts_computation,
            cluster,
            traffic: self.traffic.clone(),
            timeline_events: self.perfetto.as_ref().map(|_| MOST_EVENTS).or(saved_events),
            trace: self.trace.clone(),
        })
    }

    fn run_many(&self, cases: &[Case], rounds: u32) -> Outcome {
        let announce = |&Case { ranks, threads, .. }: &Case, round: u32| {
            let ranks =
                ranks.map(|ranks| count(ranks as usize, "rank") + " of ").unwrap_or_default();
            complain(format!(
                "{ranks}{}, run {} of {rounds}",
                count(threads as usize, "thread"),
                round + 1
            ));
        };
        let prepare = |&case: &Case| {
            self.simulation(case, cases.len() == 1).map_err(|error| error.to_string())
        };
        let Predictions { mut outcomes, interruption } =
            repeat(cases, rounds, prepare, announce, &complain)
                .map_err(|error| Error::Input(format!("cannot start a run: {error}")))?;
        let points: Vec<_> = (cases.iter().zip(&outcomes))
            .map(|(&Case { ranks, threads, .. }, outcome)| {
                let ranks =
                    outcome.as_ref().map_or(ranks.unwrap_or(0), |sim| sim.ranks.len() as u32);
                ([ranks, threads], outcome.as_ref().map_err(|failure| failure.cause.as_str()))
            })
            .collect();
        let sweep = Sweep::new(&points).map(Saved::from);
        let failure = outcomes.iter().find_map(|outcome| outcome.as_ref().err());
        let status = failure.map_or(SUCCESS, |failure| failure.status);
        failure.filter(|_| sweep.is_none()).inspect(|failure| complain(failure.cause.clone()));
        let result = if cases.len() > 1 {
            sweep
        } else {
            outcomes.pop().and_then(Result::ok).map(Saved::from)
        };
        if let Some(result) = result {
            tell(&raddle_report::text(&result, false));
            unless_failed(status != SUCCESS, self.json.save_result(&result))?;
        }
        Ok(interruption.map_or(status, |ending| ending.imitate()))
    }

    fn run_once(&self, case: Case) -> Outcome {
        let run = self.simulation(case, true)?.run(&complain).map_err(Error::Input)?;
        let (is_empty, Run { outcome, mut result, losses }) = (run.is_empty(), run);
        let mut errors: Vec<_> = losses.into_iter().map(Error::Input).collect();
        if let Some((path, timeline)) = self.perfetto.as_ref().zip(result.activity.as_mut()) {
            timeline.note.iter().cloned().for_each(complain);
            errors.extend(save(path, |out| raddle_report::timeline::perfetto(timeline, out)).err());
            timeline.keep_start(Timeline::MOST_SAVED);
        }
        let result = result.into();
        if outcome.failure.is_none() && !is_empty {
            tell(&raddle_report::text(&result, false));
        } else if outcome.failure.is_none() {
            complain(raddle_sim::NOTHING_SIMULATED.into());
        }
        let (status, cause) = outcome.status();
        cause.into_iter().for_each(complain);
        errors.extend(self.json.save_result(&result).err());
        let last = errors.pop_if(|_| status == SUCCESS);
        errors.iter().for_each(|error| complain(error.to_string()));
        last.map_or(Ok(status), Err)
    }
}
