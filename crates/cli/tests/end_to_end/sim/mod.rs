//! `raddle sim`.

mod endings;
mod hosting;
mod interfaces;
mod semantics;
mod teams;
mod time;
mod traces;

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{Outcome, Run, compile, raddle, scratch};

const MPICC: &str = "mpicc.mpich";
/// The options for each way of hosting ranks.
const HOSTINGS: [&str; 2] = ["", "--isolate"];

fn program_with(name: &str, flags: &[&str]) -> String {
    compile(MPICC, &format!("mpi/{name}.c"), &[&["-Wno-stringop-overflow", "-lm"], flags].concat())
}

fn program(name: &str) -> String {
    program_with(name, &[])
}

fn sim(options: &str, command: &[&str]) -> Command {
    let mut sim = raddle(&["sim"]);
    sim.args(options.split_whitespace()).arg("--").args(command);
    sim
}

/// With what `--json` wrote.
fn reported(options: &str, command: &[&str]) -> (Outcome, Value) {
    let folder = scratch();
    let outcome =
        sim(&format!("{options} --json run.json"), command).current_dir(&folder).outcome();
    let report = fs::read(folder.path().join("run.json")).unwrap_or_else(|_| panic!("{outcome:?}"));
    (outcome, serde_json::from_slice(&report).unwrap())
}

#[track_caller]
fn passes(options: &str, command: &[&str]) {
    let folder = scratch();
    assert_eq!(
        sim(options, command).current_dir(&folder).succeeds().stdout,
        "ok\n",
        "{options} {command:?}"
    );
}
