//! `raddle stat`, `raddle events` and `libraddle`. A breakpoint gives counts that are known exactly.

mod bindings;
mod counting;
mod planning;
mod regions;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{GCC, Outcome, Run, command, compile, raddle, scratch};

/// Where raddle is installed.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stat-prefix");
    raddle(&["install", "--prefix"]).arg(&prefix).succeeds();
    prefix
});

fn with_library(compiler: &str, name: &str, flags: &[&str]) -> String {
    let [include, library] =
        ["include", "lib/raddle/api"].map(|part| PREFIX.join(part).to_str().unwrap().to_owned());
    let (rpath, start) = (
        format!("-Wl,-rpath,{library},--enable-new-dtags"),
        ["-fopenmp", "-no-pie", "-I", &include, "-L", &library],
    );
    compile(compiler, name, &[&start[..], flags, &["-lraddle", &rpath]].concat())
}

fn writer() -> String {
    with_library(GCC, "stat/writes.c", &[])
}

/// The event that counts the writes of a program that has been told how to find its library.
fn writes_of(mut program: Command) -> String {
    format!("mem:{}:w", program.arg("address").prints())
}

fn writes() -> String {
    writes_of(command(writer()))
}

fn stat(options: &str, command: &[&str]) -> Command {
    let mut stat = raddle(&["stat"]);
    stat.args(options.split_whitespace()).arg("--").args(command);
    stat
}

fn reported(options: &str, command: &[&str]) -> (Outcome, Value) {
    let folder = scratch();
    let outcome = stat(&format!("{options} --json out"), command).current_dir(&folder).outcome();
    let report = fs::read(folder.path().join("out")).unwrap_or_else(|_| panic!("{outcome:?}"));
    (outcome, serde_json::from_slice(&report).unwrap())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// An event or a metric of a run, a region or an interval.
#[track_caller]
fn row<'a>(counted: &'a Value, name: &str) -> &'a Value {
    let mut rows = items(&counted["groups"])
        .iter()
        .flat_map(|group| items(&group["events"]).iter().chain(items(&group["metrics"])));
    rows.find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name} in {counted}"))
}

#[track_caller]
fn total(counted: &Value, name: &str) -> f64 {
    row(counted, name)["total"].as_f64().unwrap_or_else(|| panic!("{}", row(counted, name)))
}

fn has_pmu(name: &str) -> bool {
    Path::new("/sys/bus/event_source/devices").join(name).exists()
}

fn is_root() -> bool {
    command("id").arg("-u").prints() == "0"
}
