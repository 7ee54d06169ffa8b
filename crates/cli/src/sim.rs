//! `raddle sim`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use raddle_launch::Error;
use raddle_results::Timeline;
use raddle_sim::{Run, Simulation, Subject, Trace};

use crate::cluster::{Compute, Hosting};
use crate::common::{Json, Outcome, SUCCESS, check_destination, complain, save, tell};

/// Viewers cannot open much more.
const MOST_EVENTS: usize = 2_000_000;

#[derive(Args)]
pub struct Options {
    /// The number of ranks; without it, as many as the host file or the trace has
    #[arg(short = 'n', long, value_name = "N", required_unless_present_any = ["hostfile", "replay"], value_parser = clap::value_parser!(u32).range(1..))]
    ranks: Option<u32>,
    #[command(flatten)]
    hosting: Hosting,
    /// What computation costs [default: measured]
    #[arg(long, value_name = "HOW")]
    compute: Option<Compute>,
    /// The speed of one of this machine's cores, such as 30Gflop/s, to scale computation by
    #[arg(long, value_name = "SPEED", value_parser = raddle_platform::parse_speed)]
    host_speed: Option<f64>,
    /// Use one algorithm for a collective, such as allreduce=ring
    #[arg(long, value_name = "COLLECTIVE=NAME", value_delimiter = ',', value_parser = assignment)]
    algorithm: Vec<(String, String)>,
    /// Let ranks share their allocations from this size on, such as 1MiB. The program's results are then invalid
    #[arg(long, value_name = "SIZE", value_parser = raddle_platform::parse_size)]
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

impl Options {
    pub fn execute(self) -> Outcome {
        [&self.perfetto, &self.json.json, &self.trace]
            .into_iter()
            .flatten()
            .try_for_each(|path| check_destination(path))?;
        let trace = self.replay.as_deref().map(Trace::open).transpose().map_err(Error::Input)?;
        if let Some((trace, ranks)) =
            trace.as_ref().zip(self.ranks).filter(|(trace, ranks)| trace.ranks() != *ranks)
        {
            return Err(Error::Input(format!(
                "the trace has {} ranks, and not {ranks}",
                trace.ranks()
            )));
        }
        let mut cluster =
            self.hosting.cluster(self.ranks.or(trace.as_ref().map(Trace::ranks)), false)?;
        cluster.own_speed = self.host_speed.or(cluster.own_speed);
        cluster.algorithms.extend(self.algorithm.iter().cloned());
        let simulation = Simulation {
            subject: trace.map_or_else(
                || self.hosting.program(&self.command, self.fold_memory),
                |trace| Ok(Subject::Trace(trace)),
            )?,
            counts_computation: self
                .compute
                .map(|how| how == Compute::Measured)
                .or(cluster.measures_computation)
                .unwrap_or(true),
            cluster,
            timeline_events: self.perfetto.as_ref().map(|_| MOST_EVENTS).or(self
                .json
                .json
                .as_ref()
                .map(|_| Timeline::MOST_SAVED)),
            trace: self.trace.clone(),
        };
        let Run { outcome, mut result, losses } =
            simulation.run(&complain).map_err(Error::Input)?;
        let mut errors: Vec<_> = losses.into_iter().map(Error::Input).collect();
        if let Some((path, timeline)) = self.perfetto.as_ref().zip(result.activity.as_mut()) {
            timeline.note.iter().cloned().for_each(complain);
            errors.extend(save(path, |out| raddle_report::timeline::perfetto(timeline, out)).err());
            timeline.keep_start(Timeline::MOST_SAVED);
        }
        let result = result.into();
        if outcome.failure.is_none() && outcome.used_mpi {
            tell(&raddle_report::text(&result, false));
        } else if outcome.failure.is_none() {
            complain("no rank called MPI_Init, so nothing was simulated".into());
        }
        let (status, cause) = outcome.status();
        cause.into_iter().for_each(complain);
        errors.extend(self.json.save_result(&result).err());
        let last = errors.pop_if(|_| status == SUCCESS);
        errors.iter().for_each(|error| complain(error.to_string()));
        last.map_or(Ok(status), Err)
    }
}
