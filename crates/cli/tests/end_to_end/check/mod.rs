//! `raddle check`.

mod orders;
mod reports;
mod rules;

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{Outcome, Run, compile, raddle, scratch};

const MPICC: &str = "mpicc.mpich";
const FLAGS: [&str; 4] = ["-g", "-w", "-fopenmp", "-lm"];

fn program(name: &str) -> String {
    compile(MPICC, &format!("mpi/{name}.c"), &FLAGS)
}

fn check(options: &str, command: &[&str]) -> Command {
    let mut check = raddle(&["check"]);
    check.args(options.split_whitespace()).arg("--").args(command);
    check
}

/// With the file that the last of the options writes.
fn written(options: &str, command: &[&str]) -> (Outcome, Value) {
    let folder = scratch();
    let outcome = check(&format!("{options} out"), command).current_dir(&folder).outcome();
    let report = fs::read(folder.path().join("out")).unwrap_or_else(|_| panic!("{outcome:?}"));
    (outcome, serde_json::from_slice(&report).unwrap())
}

fn reported(options: &str, command: &[&str]) -> (Outcome, Value) {
    written(&format!("{options} --json"), command)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn kinds(report: &Value) -> Vec<&str> {
    items(&report["findings"]).map(|finding| finding["kind"].as_str().unwrap()).collect()
}
