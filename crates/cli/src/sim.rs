//! `raddle sim`.

use std::ffi::OsString;
use std::io::{Write, stderr};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use raddle_launch::Error;
use raddle_platform::Request;
use raddle_sim::{Program, Run, Simulation, Subject, Trace};

use crate::common::{Json, Outcome, SUCCESS, check_destination, complain, save};

/// How `smpirun` and `mpiexec` spell our options.
const SPELLINGS: [(&str, &str); 6] = [
    ("-np", "--ranks"),
    ("-platform", "--platform"),
    ("-hostfile", "--hostfile"),
    ("-machinefile", "--hostfile"),
    ("-replay", "--replay"),
    ("-ppn", "--ranks-per-node"),
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Compute {
    /// It takes the time that it takes here, scaled by the speeds
    Measured,
    /// It takes no time, and runs repeat exactly
    Off,
}

#[derive(Args)]
pub struct Options {
    /// The number of ranks; without it, as many as the host file or the trace has
    #[arg(short = 'n', long, value_name = "N", required_unless_present_any = ["hostfile", "replay"], value_parser = clap::value_parser!(u32).range(1..))]
    ranks: Option<u32>,
    #[arg(long, value_name = "FILE", help = platform_help())]
    platform: Option<OsString>,
    /// The hosts to put the ranks on
    #[arg(long, value_name = "FILE")]
    hostfile: Option<PathBuf>,
    /// Put this many ranks on each node
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    ranks_per_node: Option<u32>,
    /// What computation costs [default: measured]
    #[arg(long, value_name = "HOW")]
    compute: Option<Compute>,
    /// The speed of one of this machine's cores, such as 30Gflop/s, to scale computation by
    #[arg(long, value_name = "SPEED", value_parser = raddle_platform::parse_speed)]
    host_speed: Option<f64>,
    /// Use one algorithm for a collective, such as allreduce=ring
    #[arg(long, value_name = "COLLECTIVE=NAME", value_delimiter = ',', value_parser = assignment)]
    algorithm: Vec<(String, String)>,
    /// One of SimGrid's settings
    #[arg(long, value_name = "NAME:VALUE")]
    cfg: Vec<String>,
    /// Give each rank a process of its own, for debuggers and sanitizers
    #[arg(long)]
    isolate: bool,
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

fn platform_help() -> String {
    let names: Vec<_> = raddle_platform::shipped().map(|(name, _)| name).collect();
    format!("The cluster: a TOML file, SimGrid's XML, or one of {}", names.join(", "))
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (collective, name) = text
        .split_once(['=', ':'])
        .ok_or("expected a collective and a name, such as allreduce=ring")?;
    Ok((collective.into(), name.into()))
}

/// Rewrites what follows `raddle sim` from `smpirun`'s way to ours. Unless `--` says that they are the
/// program's, it takes settings from after the program too.
pub fn respell(arguments: &mut [OsString]) {
    let options = Options::augment_args(clap::Command::new(""));
    let takes_value = |word: &str| {
        let is_it = |option: &&clap::Arg| {
            word.strip_prefix("--") == option.get_long() && word.starts_with("--")
        };
        word == "-n"
            || options
                .get_arguments()
                .find(is_it)
                .is_some_and(|option| option.get_action().takes_values())
    };
    let mut next = 0;
    while let Some(word) =
        arguments.get(next).and_then(|word| word.to_str()).filter(|word| word.starts_with('-'))
    {
        let word = SPELLINGS
            .iter()
            .find(|spelling| spelling.0 == word)
            .map_or(word, |spelling| spelling.1)
            .to_owned();
        if word == "--" {
            return;
        }
        let length = 1 + usize::from(takes_value(&word));
        (arguments[next], next) = (word.into(), next + length);
    }
    if let Some(command) = arguments.get_mut(next..) {
        command.sort_by_key(|word| !word.as_encoded_bytes().starts_with(b"--cfg="));
    }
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
        let request = Request {
            platform: self.platform.as_deref(),
            hostfile: self.hostfile.as_deref(),
            ranks: self.ranks.or(trace.as_ref().map(Trace::ranks)),
            ranks_per_node: self.ranks_per_node,
            settings: &self.cfg,
        };
        let mut cluster = raddle_platform::load(&request, complain).map_err(Error::Input)?;
        cluster.own_speed = self.host_speed.or(cluster.own_speed);
        cluster.algorithms.extend(self.algorithm.iter().cloned());
        let simulation = Simulation {
            subject: trace.map_or_else(|| self.program(), |trace| Ok(Subject::Trace(trace)))?,
            counts_computation: self
                .compute
                .map(|how| how == Compute::Measured)
                .or(cluster.measures_computation)
                .unwrap_or(true),
            cluster,
            keeps_timeline: self.perfetto.is_some(),
            trace: self.trace.clone(),
        };
        let mut run = simulation.run(&complain).map_err(Error::Input)?;
        let status = conclude(&run);
        let mut errors: Vec<_> = run.losses.drain(..).map(Error::Input).collect();
        errors.extend(self.save(&run).err());
        let last = errors.pop_if(|_| status == SUCCESS);
        errors.iter().for_each(|error| complain(error.to_string()));
        last.map_or(Ok(status), Err)
    }

    fn program(&self) -> Result<Subject, Error> {
        let (path, environment) =
            raddle_launch::with_simulated_mpi(&self.command, self.fold_memory.is_some(), complain)?;
        let (arguments, libraries) = (self.command.clone(), &raddle_mpi_table::Abi::LIBRARIES);
        let program =
            Program { path, arguments, environment, libraries, folds_from: self.fold_memory };
        Ok(Subject::Program { program, isolates_ranks: self.isolate })
    }

    fn save(&self, run: &Run) -> Result<(), Error> {
        let saved = self.json.save("raddle-sim", || raddle_report::sim::json(run));
        let Some((path, timeline)) = self.perfetto.as_ref().zip(run.timeline.as_ref()) else {
            return saved;
        };
        if let Some(time) = timeline.cut_at {
            complain(format!("the trace is full, and ends at {time:.6} s of simulated time"));
        }
        save(path, |out| raddle_report::sim::perfetto(run, timeline, out)).and(saved)
    }
}

/// Says how the run went, and returns its status.
fn conclude(run: &Run) -> i32 {
    if let Some(failure) = &run.outcome.failure {
        complain(failure.cause.clone());
        return failure.status;
    }
    if run.outcome.used_mpi {
        // There is nowhere left to report a failure to.
        let _ = stderr().write_all(raddle_report::sim::text(run).as_bytes());
    } else {
        complain("no rank called MPI_Init, so nothing was simulated".into());
    }
    run.outcome.first_nonzero_exit.map_or(SUCCESS, |(rank, status)| {
        complain(format!("rank {rank} exited with status {status}"));
        status
    })
}
