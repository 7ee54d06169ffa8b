//! Tasks, record and replay, cancellation, and the host as a device. The programs check themselves.

use std::fs;

use crate::support::*;

fn passes_at_several_sizes(command: &[&str], sizes: &[&str], settings: &[(&str, &str)]) {
    for (threads, policy) in
        sizes.iter().flat_map(|threads| [(threads, "active"), (threads, "passive")])
    {
        let mut command = run(command);
        command.envs([
            ("OMP_NUM_THREADS", *threads),
            ("OMP_WAIT_POLICY", policy),
            ("OMP_MAX_TASK_PRIORITY", "9"),
        ]);
        command.envs(settings.iter().copied()).is_served();
    }
}

const SIZES: [&str; 4] = ["1", "2", "3", "9"];
const CANCELLATION: [(&str, &str); 1] = [("OMP_CANCELLATION", "true")];

#[test]
fn clauses() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        let program = with_tasks(compiler, "tasks.c");
        passes_at_several_sizes(&[&program], &SIZES, &[]);
        passes_at_several_sizes(&[&program], &["4"], &CANCELLATION);
    }
}

#[test]
fn random_graphs_give_the_serial_result() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        let program = with_tasks(compiler, "random_graphs.c");
        passes_at_several_sizes(&[&program, "0", "60"], &SIZES, &[]);
        // Spinning that ends at about the time of a hand-over races the sleeps with the wake-ups.
        passes_at_several_sizes(&[&program, "100", "60"], &["4"], &[("KMP_BLOCKTIME", "2us")]);
        passes_at_several_sizes(&[&program, "200", "30"], &["2", "40"], &CANCELLATION);
    }
}

#[test]
fn many_tasks() {
    require!(GCC, CLANG);
    for (compiler, threads) in [(GCC, "2"), (CLANG, "2"), (GCC, "5")] {
        run(&[&with_tasks(compiler, "many_tasks.c")])
            .envs([("OMP_NUM_THREADS", threads), ("OMP_MAX_TASK_PRIORITY", "2")])
            .is_served();
    }
    for situation in [
        "a_producer_needs_bounded_memory",
        "a_recursion_that_never_waits_needs_no_stack",
        "a_recursion_that_waits_needs_little",
    ] {
        for compiler in [GCC, CLANG] {
            run(&[&with_tasks(compiler, "many_tasks.c"), situation])
                .env("OMP_NUM_THREADS", "1")
                .is_served();
        }
    }
}

#[test]
fn cancellation() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        passes_at_several_sizes(&[&with_tasks(compiler, "cancellation.c")], &SIZES, &CANCELLATION);
    }
}

#[test]
fn teams_targets_and_allocators() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        let program = with_tasks(compiler, "host_device.c");
        passes_at_several_sizes(&[&program], &SIZES, &[]);
        run(&[&program, "default_alignment"])
            .env("OMP_ALLOCATOR", "OMP_large_cap_mem_space: alignment = 4096")
            .is_served();
    }
    let mut mandatory = run(&[&with_tasks(GCC, "host_device.c"), "targets"]);
    mandatory.env("OMP_TARGET_OFFLOAD", "mandatory").prints();
    mandatory.env("OMP_DEFAULT_DEVICE", "2").outcome().says(1, &["no device 2"]);
}

#[test]
fn replay() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        let program = with_tasks(compiler, "replay.c");
        passes_at_several_sizes(&[&program, "without_a_warning"], &SIZES, &[]);
        passes_at_several_sizes(&[&program, "without_a_warning"], &["3"], &CANCELLATION);
        run(&[&program, "a_reduction_inside_is_not_replayed"])
            .outcome()
            .says(0, &["task graph 9 has a task reduction"]);
        // The header needs nothing of raddle's.
        command(&program).arg("waits_keep_their_order").prints();
    }
}

#[test]
fn a_recording_is_written_as_llvm_writes_it() {
    let sample = checkout().join("../shared/notes/tdg_0.dot");
    require!(GCC, CLANG, sample);
    let situations = [
        ("the_body_runs_once", "TRUE"),
        ("the_program_asks_for_the_file", "false"),
        ("the_body_runs_once", "false"),
    ];
    for compiler in [GCC, CLANG] {
        let written = situations.map(|(situation, value)| {
            let folder = scratch();
            run(&[&with_tasks(compiler, "replay.c"), situation])
                .env("KMP_TDG_DOT", value)
                .current_dir(&folder)
                .prints();
            fs::read(folder.path().join("tdg_0.dot")).ok()
        });
        assert_eq!(written, [fs::read(&sample).ok(), fs::read(&sample).ok(), None]);
    }
}

#[test]
fn objects_are_destroyed_once_and_never_replayed() {
    require!("g++", "clang++-22");
    for compiler in ["g++", "clang++-22"] {
        let mut command = run(&[&with_tasks(compiler, "task_objects.cpp")]);
        command
            .envs(CANCELLATION)
            .outcome()
            .says(0, &["task graph 1 has private data that may own memory"]);
    }
}

#[test]
fn fortran() {
    require!("gfortran", "flang-22");
    // flang keeps private variables on the heap, so its graphs cannot be replayed.
    for (compiler, runs) in [("gfortran", "1\n"), ("flang-22", "4\n")] {
        let prefix = scratch();
        raddle(&["install", "--prefix", "."]).current_dir(&prefix).succeeds();
        let mut build = command(compiler);
        build.args((compiler == "flang-22").then_some("-fopenmp-version=52"));
        build
            .args(["-O1", "-fopenmp", "include/raddle/taskgraph.f90"])
            .arg(source("tasks.f90"))
            .current_dir(&prefix)
            .succeeds();
        let bodies = |arguments: &[&str]| run(arguments).current_dir(&prefix).succeeds().stdout;
        assert_eq!([bodies(&["./a.out"]), bodies(&["--omp", "native", "./a.out"])], [runs, "4\n"]);
    }
}

#[test]
fn threadpoolctl_limits_a_wheel() {
    let python = checkout().join(".tools/python/bin/python");
    require!(python);
    let mut command = run(&[python.to_str().unwrap()]);
    command
        .arg(source("limits.py"))
        .envs([("OMP_NUM_THREADS", "5"), ("OPENBLAS_NUM_THREADS", "1")]);
    assert_eq!(command.is_served(), "1\n3\n5");
}
