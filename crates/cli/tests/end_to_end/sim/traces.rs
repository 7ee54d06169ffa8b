//! Time-independent traces.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{MPICC, program};
use crate::support::{Outcome, Run, command, compile, entries, raddle, scratch};

const CLUSTER: &str = r#"<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-5" speed="2Gf" bw="1GBps" lat="10us"/>
</platform>"#;

fn run(folder: &Path, options: &str, command: &[&str]) -> Outcome {
    raddle(&["sim", "--json", "run.json"])
        .args(options.split(' '))
        .args(command)
        .current_dir(folder)
        .outcome()
}

fn seconds(folder: &Path, options: &str, command: &[&str]) -> f64 {
    let outcome = run(folder, options, command);
    assert_eq!(outcome.status, 0, "{outcome:?}");
    let report: Value =
        serde_json::from_slice(&fs::read(folder.join("run.json")).unwrap()).unwrap();
    report["simulated_s"].as_f64().unwrap()
}

#[track_caller]
fn assert_within(share: f64, found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() <= share, "{found}, not {expected}");
}

#[test]
fn a_replay_takes_the_programs_time_on_any_platform() {
    require!(MPICC);
    let folder = scratch();
    let mixed = [&program("scenes"), "mixed", "1"];
    seconds(folder.path(), "-n 6 --compute off --trace t", &mixed);
    for platform in ["default", "ethernet --ranks-per-node 1"] {
        let direct =
            seconds(folder.path(), &format!("-n 6 --compute off --platform {platform}"), &mixed);
        assert_within(
            1e-3,
            seconds(folder.path(), &format!("--replay t --platform {platform}"), &[]),
            direct,
        );
    }
    let measured = seconds(folder.path(), "-n 2 --trace t", &[&program("scenes"), "compute", "20"]);
    assert_within(1e-3, seconds(folder.path(), "--replay t", &[]), measured);
}

#[test]
fn simgrid_and_raddle_read_each_others_traces() {
    require!(MPICC, "smpirun");
    let folder = scratch();
    fs::write(folder.path().join("c.xml"), CLUSTER).unwrap();
    let smpirun = |arguments: &[&str]| {
        let common = ["-np", "6", "-platform", "c.xml", "--cfg=smpi/simulate-computation:no"];
        command("smpirun").args(common).args(arguments).current_dir(&folder).succeeds().stderr
    };
    let (options, ours) = ("-n 6 --platform c.xml --compute off", [&program("scenes"), "mixed"]);
    let direct = seconds(folder.path(), &format!("{options} --trace ours"), &ours);
    smpirun(&[
        "-trace-ti",
        "--cfg=tracing/filename:theirs",
        &compile("smpicc", "mpi/scenes.c", &["-w"]),
        "mixed",
    ]);
    assert_within(1e-6, seconds(folder.path(), &format!("{options} -replay theirs"), &[]), direct);
    assert!(smpirun(&["-replay", "ours"]).contains("Simulation time 0.0"));
}

#[test]
fn one_file_may_hold_all_ranks_as_people_save_it() {
    let folder = scratch();
    fs::write(folder.path().join("c.xml"), CLUSTER).unwrap();
    let clean =
        "0 init\n0 compute 4e9\n0 send 1 0 1e6\n1 recv 0 0 1e6\n1 sleep 1\n0 barrier\n1 barrier\n";
    let saved =
        format!("\u{feff}# by hand\n\n{}", clean.replace("send", "Send").replace(' ', "\t "))
            .replace('\n', "\r\n");
    let times = [clean, &saved].map(|text| {
        fs::write(folder.path().join("t"), text).unwrap();
        seconds(folder.path(), "--platform c.xml --replay t", &[])
    });
    assert!(times[0] == times[1] && (3.001..3.002).contains(&times[0]), "{times:?}");
    fs::write(folder.path().join("t"), clean.replace(' ', "\t")).unwrap();
    fs::write(folder.path().join("list"), "t\n").unwrap();
    assert_eq!(seconds(folder.path(), "--platform c.xml --replay list", &[]), times[0]);

    let cases = [
        ("0 init\n0 send 1 0 8\n", 2, "t:2: there is no rank 1"),
        ("16777215 init\n", 2, "has lines of rank 16777215, but none of rank 0"),
        ("0\0 \0i\0", 2, "is not text in UTF-8"),
        ("0 jump\n", 2, "t:1: there is no action \"jump\""),
        ("0 compute lots\n", 2, "t:1: \"lots\" is not a number"),
        ("absent.txt\n", 2, "t:1: there is no file"),
        ("0 recv 1 0 8\n1 recv 0 0 8\n", 66, "rank 0 waits in MPI_Recv for a message from rank 1"),
    ];
    for (text, status, cause) in cases {
        fs::write(folder.path().join("t"), text).unwrap();
        run(folder.path(), "--replay t", &[]).says(status, &[cause]);
    }
}

#[test]
fn what_the_format_cannot_hold_leaves_no_trace() {
    require!(MPICC);
    let folder = scratch();
    for (scene, what) in [("overlap", "MPI_Ibcast"), ("forget", "a freed receive")] {
        let outcome = run(folder.path(), "-n 2 --trace t", &[&program("scenes"), scene, "8"]);
        let cause = format!("cannot hold {what}");
        assert!(outcome.status == 2 && outcome.stderr.contains(&cause), "{outcome:?}");
        assert_eq!(entries(folder.path()), [folder.path().join("run.json")]);
    }
}
