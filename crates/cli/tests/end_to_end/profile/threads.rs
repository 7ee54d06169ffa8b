//! OpenMP regions and threads.

use std::fs;

use serde_json::Value;

use super::{items, number, on_line};
use crate::support::profiles::*;
use crate::support::*;

#[test]
fn regions_have_their_lines_and_their_times_add_up() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        despite_stalls(|| {
            let (outcome, result) = profiled(&[], &[&threads(compiler), "imbalance"]);
            let (profile, line) = (&result["profile"], line_of("threads.c", "imbalance"));
            let region = on_line(&result, "regions", line);
            assert_eq!(
                ["calls", "barriers", "threads"].map(|name| number(&region[name])),
                [10.0, 10.0, 2.0]
            );
            let parts: f64 = ["work_s", "imbalance_s", "locks_s", "mpi_s", "overhead_s"]
                .iter()
                .map(|part| number(&region[part]))
                .sum();
            assert!((parts / number(&region["seconds"]) - 1.0).abs() < 0.01, "{region}");
            let all: f64 = items(&profile["regions"])
                .iter()
                .chain(items(&profile["serial"]))
                .map(|part| number(&part["seconds"]))
                .sum();
            assert!(
                (all / number(&profile["seconds"]) - 1.0).abs() < 1e-3
                    && all <= number(&result["seconds"]),
                "{profile}"
            );
            let product: f64 = ["serial", "balance", "locks", "runtime"]
                .iter()
                .map(|name| number(&profile["efficiency"][name]))
                .product();
            assert!(
                (product - number(&profile["efficiency"]["parallel"])).abs() < 1e-6,
                "{profile}"
            );

            let seen = items(&result["processes"][0]["threads"]);
            assert!(
                seen.len() == 2
                    && seen
                        .iter()
                        .all(|thread| number(&thread["running_s"]) > 0.0 && thread["cpus"] != ""),
                "{seen:?}"
            );
            // A worker's figures go up to its end, which comes before the process's.
            let ready = |thread: &Value| {
                number(&thread["running_s"]) + thread["queued_s"].as_f64().unwrap_or(0.0)
            };
            let ready: f64 = seen.iter().map(ready).sum();
            let clock = items(&result["groups"][0]["events"])
                .iter()
                .find(|event| event["name"] == "task-clock");
            assert!(
                clock
                    .and_then(|clock| clock["total"].as_f64())
                    .is_none_or(|total| ready > 0.9e-9 * total),
                "{seen:?} {clock:?}"
            );
            assert!(outcome.stderr.lines().count() <= 40, "{}", outcome.stderr);
            outcome.says(0, &[&format!("threads.c:{line} "), "Efficiency", "Migrations"]);
        });
    }
}

/// Both CPUs lose a minute, by a file that stands in for the kernel's.
#[test]
fn what_a_host_takes_is_not_the_programs_fault() {
    require!(GCC);
    require_that!(can_have_own_mounts(), "there are no user namespaces");
    let Some([first, second]) = two_cpus() else { return skip("it needs two CPUs") };
    let times =
        |stolen| format!("printf 'cpu%s 0 0 0 0 0 0 0 {stolen} 0 0\\n' {first} {second} > stat");
    let script = format!("{}; mount --bind stat /proc/stat; exec \"$@\"", times(0));
    let (folder, job) = (scratch(), format!("$0 imbalance; {}", times(6000)));
    let pin = format!("--pin={first},{second}");
    let outcome =
        with_own_mounts(&script, &[RADDLE, "stat", &pin, "sh", "-c", &job, &threads(GCC)])
            .current_dir(&folder)
            .outcome();
    assert!(!outcome.stderr.contains("could save"), "{outcome:?}");
    outcome.says(0, &["other work had the CPUs"]);
}

#[test]
fn pinned_threads_are_seen_where_they_are() {
    require!(GCC);
    let Some([first, second]) = two_cpus() else { return skip("it needs two CPUs") };
    let (_, result) =
        profiled(&["--pin", &format!("{second},{first}")], &[&threads(GCC), "healthy"]);
    for (thread, cpu) in items(&result["processes"][0]["threads"]).iter().zip([second, first]) {
        let cpu = cpu.to_string();
        assert!(
            thread["allowed_cpus"] == cpu && thread["cpus"].as_str().unwrap().contains(&cpu),
            "{thread}"
        );
    }
}

#[test]
fn inner_regions_and_tasks_belong_to_the_outermost() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        let (_, result) = profiled(&[], &[&threads(compiler), "nested"]);
        let region = on_line(&result, "regions", line_of("threads.c", "nested"));
        assert!(
            items(&result["profile"]["regions"]).len() == 1 && region["barriers"] == 4,
            "{region}"
        );
        assert_eq!(
            profiled(&[], &[&threads(compiler), "healthy_tasks"]).1["profile"]["regions"][0]["tasks"],
            1000
        );
    }
}

#[test]
fn every_construct_runs_under_the_profile() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        for program in [
            openmp(compiler, "regions.c"),
            openmp(compiler, "loops.c"),
            with_tasks(compiler, "tasks.c"),
        ] {
            let (outcome, result) =
                profiled(&[], &["env", "OMP_MAX_TASK_PRIORITY=9", "OMP_NUM_THREADS=3", &program]);
            assert!(
                outcome.status == 0
                    && (0.0..=1.0).contains(&number(&result["profile"]["efficiency"]["parallel"])),
                "{outcome:?}"
            );
        }
    }
}

#[test]
fn a_kill_leaves_the_region_that_was_open() {
    require!(GCC);
    let (outcome, result) = profiled(&[], &[&threads(GCC), "killed"]);
    let region = on_line(&result, "regions", line_of("threads.c", "killed"));
    assert!(
        region["calls"] == 1 && number(&region["work_s"]) > 0.0 && region["barriers"] == 0,
        "{region}"
    );
    outcome.says(-9, &["signal 9 ended the program"]);
}

#[test]
fn the_programs_of_a_script_are_summed() {
    require!(GCC);
    for script in ["$0 healthy; exec $0 healthy", "$0 healthy & $0 healthy; wait"] {
        let (_, result) = profiled(&[], &["sh", "-c", script, &threads(GCC)]);
        let region = on_line(&result, "regions", line_of("threads.c", "healthy"));
        assert_eq!(region["calls"], 20);
        assert!(number(&region["seconds"]) <= number(&result["profile"]["seconds"]), "{result}");
    }
}

#[test]
fn what_cannot_be_profiled_is_said() {
    require!(GCC, CLANG);
    let (outcome, result) = profiled(&["--omp", "native"], &[&threads(GCC), "healthy"]);
    assert!(
        result["profile"]["efficiency"].is_null()
            && items(&result["processes"][0]["threads"]).len() == 2
    );
    outcome.says(0, &["OpenMP regions are unavailable"]);
    let tool = format!(
        "OMP_TOOL_LIBRARIES={}",
        compile(CLANG, "tool.c", &["-fopenmp", "-shared", "-fPIC"])
    );
    profiled(&[], &["env", &tool, &threads(GCC), "nested"]).0.says(0, &["an OMPT tool of its own"]);
    for options in [&["--no-profile"][..], &["-e", "page-faults"]] {
        let (outcome, result) = profiled(options, &["env"]);
        assert!(result["profile"].is_null() && !outcome.stdout.contains("probe"));
    }
    profiled(&[], &[&compile(GCC, "profile/threads.c", &["-fopenmp"]), "nested"])
        .0
        .says(0, &["nested._omp_fn.0", "with -g"]);
}

/// A thread's own time stands in for what a PMU would count.
#[test]
fn regions_have_their_place_on_the_roofline() {
    require!(GCC);
    let folder = scratch();
    let quantities = "double_flops = '2 * task_clock'\nmemory_read_bytes = '3 * task_clock'\nmemory_write_bytes = 'task_clock'";
    fs::write(
        folder.path().join("clock.toml"),
        format!("cpus = '.*'\nextends = 'common'\n[quantities]\n{quantities}"),
    )
    .unwrap();
    let (outcome, result) =
        profiled(&["--events-dir", folder.path().to_str().unwrap()], &[&threads(GCC), "imbalance"]);
    for region in items(&result["profile"]["regions"]) {
        let [flops, bytes] =
            ["gflop_per_s", "gb_per_s"].map(|name| number(&region["roofline"][name]));
        assert!(flops > 0.0 && flops < 4.1 && (flops / bytes - 0.5).abs() < 1e-6, "{region}");
    }
    outcome.says(0, &["FLOP/B", "0.500"]);
}
