//! Markers.

use std::path::Path;

use serde_json::{Value, json};

use super::{items, reported, row, stat, total, writer, writes, writes_of};
use crate::support::{GCC, Outcome, Run, command, compile, entries, scratch};

fn regions(scene: &[&str]) -> (Outcome, Vec<Value>) {
    let (outcome, report) =
        reported(&format!("-m -e {}", writes()), &[&[writer().as_str()], scene].concat());
    (outcome, items(&report["regions"]).to_vec())
}

/// Each region's name, calls and count.
fn summary(regions: &[Value]) -> Value {
    regions
        .iter()
        .map(|region| {
            json!([region["name"], region["calls"], region["groups"][0]["events"][0]["total"]])
        })
        .collect()
}

#[test]
fn regions_nest_and_each_thread_counts_its_own() {
    let (outcome, regions) = regions(&["threads"]);
    assert_eq!(summary(&regions), json!([["all", 1, 57.0], ["part", 10, 550.0]]));
    assert_eq!(row(&regions[1], &writes())["threads"], json!([50.0, 500.0]));
    assert!(regions[1]["parent"] == "all" && outcome.stderr.contains("Region part, in all"));
}

#[test]
fn calls_that_have_ended_survive_a_kill() {
    let (outcome, regions) = regions(&["crash"]);
    assert_eq!(
        (outcome.status, summary(&regions)),
        (-9, json!([["done", 1, 3.0], ["doomed", 0, null]]))
    );
    assert!(regions.iter().all(|region| region["unfinished"] == 1));
}

#[test]
fn children_recursion_and_thousands_of_regions() {
    assert_eq!(summary(&regions(&["fork"]).1), json!([["both", 3, 22.0]]));
    assert_eq!(summary(&regions(&["recursion"]).1), json!([["deep", 1, 7.0]]));
    let expected: Value = (0..3000)
        .map(|index| json!([format!("region {index}"), 1, f64::from(index % 3)]))
        .collect();
    assert_eq!(summary(&regions(&["many"]).1), expected);
}

#[test]
fn a_stop_without_a_start_is_told_and_nothing_is_left_behind() {
    let folder = scratch();
    let outcome = stat("-m", &[&writer(), "unbalanced"]).env("TMPDIR", folder.path()).succeeds();
    assert!(
        outcome.stderr.contains("`never`: this thread has not started it")
            && entries(folder.path()).is_empty()
    );
}

#[test]
fn names_stay_text() {
    let command = [&writer(), "names", "a,\"b\"\x1b[2J", "=cmd()"];
    let csv = stat(&format!("-m -O -e {},cycles", writes()), &command).succeeds().stderr;
    assert!(
        csv.contains("TABLE,\"Region a,\"\"b\"\"") && !csv.contains("\n=") && !csv.contains(",="),
        "{csv}"
    );
    assert!(!stat("-m", &command).succeeds().stderr.contains('\x1b'));
}

/// Built against a library that is then not to be found.
fn with_likwid(compiler: &str, name: &str) -> (String, String) {
    let library = compile(
        GCC,
        "stat/other_library.c",
        &["-shared", "-DVERSION=0", "-Wl,-soname,liblikwid.so.5.2"],
    );
    (compile(compiler, name, &["-DLIKWID", "-fopenmp", "-no-pie", &library]), library)
}

#[test]
fn programs_built_for_likwid_work_unmodified() {
    let (program, library) = with_likwid(GCC, "stat/writes.c");
    let mut alone = command(&program);
    alone.env("LD_PRELOAD", Path::new(&library));
    let event = writes_of(alone);
    let (_, report) = reported(&format!("-m -g {event}"), &[&program, "threads"]);
    assert_eq!(total(&report["regions"][1], &event), 550.0);
    assert_eq!(stat(&format!("-m -g {event}"), &[&program, "get"]).succeeds().stdout, "1 13 2 1\n");
}

#[test]
fn so_do_those_in_fortran() {
    require!("gfortran");
    let (_, report) = reported("-m", &[&with_likwid("gfortran", "stat/regions.F90").0]);
    assert!(
        report["regions"][0]["name"] == "padded" && report["regions"][0]["calls"] == 1,
        "{report}"
    );
}
