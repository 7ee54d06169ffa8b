//! The `raddle` command: arguments in, one call, output out.

// Rust's own start-up ignores `SIGPIPE` and reopens closed standard streams. A program that we
// start must find both as our caller left them.
#![no_main]

mod bench;
mod check;
mod cluster;
mod common;
mod events;
mod graph;
mod install;
mod places;
mod report;
mod run;
mod sim;
mod stat;
mod topo;

use std::ffi::c_int;

use clap::{CommandFactory, Parser};

use crate::common::{Outcome, SUCCESS, print, status_of};

// With the unwinder linked in, each launch loads one shared library less.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

/// Places, runs, measures and simulates OpenMP and MPI programs without recompiling them
#[derive(Parser)]
#[command(name = "raddle", version, defer = true)]
enum Command {
    /// Place a program and run it on raddle's OpenMP runtime
    Run(run::Options),
    /// Run a program, and say why it is slow: where its time, FLOPs, bytes and joules go
    Stat(stat::Options),
    /// List the events and groups that can be counted, or encode some
    Events(events::Options),
    /// Show a machine, capture it, or compare two
    Topo(topo::Options),
    /// Print the CPUs of a place expression, in order
    Places(places::Options),
    /// Record a program's OpenMP tasks, and predict its time on more cores
    Graph(graph::Options),
    /// Measure what the machine can do: bandwidth, FLOPs and latency
    Bench(bench::Options),
    /// Run an MPI or OpenMP program on a simulated cluster, and say how long it would take there
    Sim(sim::Options),
    /// Run an MPI program, and find its errors in using MPI
    Check(check::Options),
    /// Show a saved result as text, HTML, CSV or a timeline, merge ranks, or compare two runs
    Report(report::Options),
    /// Print the path of libraddle, which the Python and Julia packages load
    Library,
    /// Lay out the libraries, headers, manual pages, completions and modulefiles, and the simulator's mpicc and mpiexec
    Install(install::Options),
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    match arguments.get(1).and_then(|command| command.to_str()) {
        Some("sim") => cluster::respell::<sim::Options>(&mut arguments[2..]),
        Some("check") => cluster::respell::<check::Options>(&mut arguments[2..]),
        _ => {}
    }
    status_of(execute(Command::parse_from(arguments)))
}

fn execute(command: Command) -> Outcome {
    match command {
        Command::Run(options) => options.execute(),
        Command::Stat(options) => options.execute(),
        Command::Events(options) => options.execute(),
        Command::Library => {
            let path = raddle_launch::api_library()?;
            print(|out| out.write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat()))
                .map(|()| SUCCESS)
        }
        Command::Topo(options) => options.execute(),
        Command::Places(options) => options.execute(),
        Command::Graph(options) => options.execute(),
        Command::Bench(options) => options.execute(),
        Command::Sim(options) => options.execute(),
        Command::Check(options) => options.execute(),
        Command::Report(options) => options.execute(),
        Command::Install(options) => options.execute(Command::command()),
    }
}
