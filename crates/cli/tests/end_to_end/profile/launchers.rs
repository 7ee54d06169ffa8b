//! Being one of a launcher's ranks: a share of the node, the shared units, and a file.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{items, number};
use crate::support::profiles::*;
use crate::support::*;

const SHOW_MASK: &str =
    "echo ${PMI_RANK-$OMPI_COMM_WORLD_RANK} $(grep Cpus_allowed_list /proc/$$/status | cut -f2)";

/// As `srun` starts it, on the second of two nodes with 3 and 4 tasks.
fn as_task(local: u32, mut command: Command) -> Command {
    command.envs([
        ("SLURM_STEP_ID", "0"),
        ("SLURM_NODEID", "1"),
        ("SLURM_STEP_NUM_TASKS", "7"),
        ("SLURM_STEP_TASKS_PER_NODE", "3,4"),
    ]);
    command.env("SLURM_LOCALID", local.to_string()).env("SLURM_PROCID", (3 + local).to_string());
    command
}

fn preview(pin: &str) -> Command {
    run(&[
        "--dry-run",
        "--json",
        "/dev/stderr",
        "--input",
        "package:2 core:4 pu:2(indexes=2*8:1*2)",
        "--pin",
        pin,
    ])
}

fn threads_of(mut preview: Command) -> String {
    let plan: Value = serde_json::from_str(&preview.succeeds().stderr).unwrap();
    items(&plan["threads"]).iter().map(|cpus| cpus.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_rank_gets_its_own_cores() {
    assert_eq!(
        [0, 3].map(|local| threads_of(as_task(local, preview("cores")))),
        ["0,8 0,8 1,9 1,9", "6,14 6,14 7,15 7,15"]
    );
    // The numbers of a core's threads are far apart, and those stay together.
    assert_eq!(threads_of(as_task(1, preview("0-15"))), "2 3 10 11");
    as_task(1, preview("0-2")).outcome().says(2, &["4 ranks", "3 places", "--no-split"]);
    let mut whole = as_task(1, preview("0-2"));
    whole.arg("--no-split");
    let mut batch_script = as_task(0, preview("0-2"));
    batch_script.env_remove("SLURM_STEP_ID");
    assert_eq!([whole, batch_script].map(threads_of), ["0 1 2"; 2]);
}

#[test]
fn a_mask_that_the_launcher_has_bound_is_not_split_again() {
    require!(MPIS[0].1, MPIS[1].1);
    let Some(cpus) = two_cpus() else { return skip("it needs two CPUs") };
    for (_, name) in MPIS {
        let masks = |binding: &str, pin: &str| {
            let mut job = launcher(name);
            job.args([
                "--bind-to",
                binding,
                "sh",
                "-c",
                "\"$@\"; true",
                "sh",
                RADDLE,
                "run",
                "--pin",
                pin,
                "sh",
                "-c",
                SHOW_MASK,
            ]);
            let mut lines: Vec<_> = job.prints().lines().map(String::from).collect();
            lines.sort();
            lines
        };
        assert_eq!(
            masks("none", &format!("{},{}", cpus[0], cpus[1])),
            [0, 1].map(|rank| format!("{rank} {}", cpus[rank]))
        );
        let bound = masks("hwthread", "threads");
        assert!(bound.len() == 2 && bound[0][2..] != bound[1][2..], "{bound:?}");
    }
}

/// The unit counts a CPU's time.
#[test]
fn shared_units_are_counted_once_for_a_node() {
    require!(MPIS[0].1);
    if command("id").arg("-u").prints() != "0"
        || command("unshare").args(["--mount", "true"]).outcome().status != 0
    {
        return skip_anywhere("it needs root, and a mount namespace");
    }
    let script = r#"
        (cd /sys/bus/event_source/devices; mount -t tmpfs none .; cd $PWD; mkdir -p unit_0/events; cd unit_0
         echo 1 > type; echo 0 > cpumask; echo config=0 > events/ticks; echo 1e-9 > events/ticks.scale)
        exec "$@""#;
    let folder = scratch();
    let job = [MPIS[0].1, "-n", "3", RADDLE, "stat", "-e", "ticks", "-o", "run", "sleep", "0.2"];
    command("unshare")
        .args(["--mount", "sh", "-ec", script, "sh"])
        .args(job)
        .current_dir(&folder)
        .succeeds();
    let result = report_of(&folder.path().join("run"));
    let row = &result["groups"][0]["events"][0];
    assert!(
        items(&row["threads"]).iter().map(Value::is_null).eq([false, true, true])
            && row["unavailable"].is_null(),
        "{row}"
    );
    assert!(
        (0.9..1.1).contains(&(number(&row["total"]) / number(&result["threads"][0]["seconds"]))),
        "{result}"
    );
}

#[test]
fn ranks_never_write_over_each_other() {
    let folder = scratch();
    let stat = |options: &[&str]| {
        as_task(2, raddle(&[&["stat"], options, &["true"]].concat())).current_dir(&folder).outcome()
    };
    stat(&["-o", "all.csv"]).says(2, &["all ranks would write", "%r"]);
    stat(&["--json", "all"]).says(2, &["all ranks would write"]);
    assert_eq!(
        [stat(&["-o", "rank%r.txt"]), stat(&["-o", "deep/er"])].map(|outcome| outcome.stderr),
        ["", ""]
    );
    assert!(
        ["rank5.txt", "deep/er/rank-5.json"].iter().all(|name| folder.path().join(name).is_file())
    );
}

#[test]
fn a_part_is_saved_when_raddle_is_killed() {
    let (folder, temporary) = (scratch(), scratch());
    // The program kills raddle's first process, then all of its group, and then the one that saves, once it has.
    let grandparent = "$(cut -d' ' -f4 /proc/$PPID/stat)";
    let scripts = [
        (format!("kill -9 {grandparent}; exec sleep 100"), true),
        ("kill -9 0".into(), true),
        ("until [ -f rank-3.json ]; do sleep 0.05; done; rm -r $RADDLE_PROFILE; kill -9 $PPID; exec sleep 100".into(), false),
    ];
    for (script, is_finished) in scripts {
        let mut stat = as_task(0, command("setsid"));
        stat.args(["-w", RADDLE, "stat", "-o", ".", "sh", "-c", &script])
            .current_dir(&folder)
            .env("TMPDIR", temporary.path());
        assert_ne!(stat.outcome().status, 0);
        let part: Value =
            serde_json::from_slice(&fs::read(folder.path().join("rank-3.json")).unwrap()).unwrap();
        assert!(
            part["part"]["finished"] == is_finished && number(&part["seconds"]) < 90.0,
            "{part}"
        );
        assert_eq!(entries(temporary.path()).len(), 0);
    }
    assert!(raddle(&["report"]).arg(folder.path()).prints().contains("raddle was killed"));
}
