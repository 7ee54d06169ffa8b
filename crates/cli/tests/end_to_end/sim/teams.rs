//! Simulated threads, and sweeps. Work is so much CPU time, or a sleep, so the host's load does not matter.

use std::path::Path;

use serde_json::json;

use super::*;
use crate::support::{CLANG, GCC, despite_stalls, openmp, write_script};

fn known(compiler: &str) -> String {
    openmp(compiler, "hybrid/known.c")
}

fn overlap() -> String {
    compile(MPICC, "hybrid/overlap.c", &["-fopenmp"])
}

#[track_caller]
fn assert_near(found: f64, expected: f64, context: impl std::fmt::Debug) {
    assert!((found / expected - 1.0).abs() < 0.05, "{found} for {expected}: {context:?}");
}

/// The time that a case of `known.c` saw, and the right one.
fn times(line: &str) -> [f64; 2] {
    let mut numbers = line.split(' ').skip(1).map(|number| number.parse().unwrap());
    [(); 2].map(|()| numbers.next().unwrap())
}

/// Nodes of two NUMA domains with 8 cores each.
fn platform_with(folder: &Path, measured: Value) -> String {
    let described =
        raddle(&["topo", "--input", "package:2 numa:1 core:8 pu:1", "--format", "json"]).prints();
    let mut machine: Value = serde_json::from_str(&described).unwrap();
    machine["measured"] = measured;
    fs::write(folder.join("node.json"), machine.to_string()).unwrap();
    let network = "[network]\nshape = 'flat'\nbandwidth = '10 GB/s'\nlatency = '1 us'\n";
    fs::write(
        folder.join("nodes.toml"),
        format!("version = 1\n[nodes]\nmachine = 'node.json'\n{network}"),
    )
    .unwrap();
    format!("--platform {}/nodes.toml", folder.display())
}

fn assumes(report: &Value, words: &str) -> bool {
    report["assumptions"]
        .as_array()
        .unwrap()
        .iter()
        .any(|one| one.as_str().unwrap().contains(words))
}

#[test]
fn known_answers_hold_at_64_threads() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        let (outcome, report) = reported("-n 1 --threads 64", &[&known(compiler)]);
        let lines: Vec<_> = outcome.stdout.lines().collect();
        assert_eq!(
            (outcome.status, lines[0], lines.len()),
            (0, "threads 64 64", 10),
            "{outcome:?}"
        );
        for line in &lines[1..] {
            let [seen, right] = times(line);
            assert_near(seen, right, (compiler, line));
        }
        let parts =
            report["parts"].as_object().unwrap().values().map(|part| part.as_f64().unwrap());
        assert_near(parts.sum(), report["simulated_s"].as_f64().unwrap(), &report);
        assert!(
            assumes(&report, "no memory limit") && report["crosses_machines"] == false,
            "{report}"
        );
        assert!(outcome.stderr.contains("on 1 rank of 64 threads"), "{outcome:?}");
    }
}

#[test]
fn the_usual_number_of_threads_is_not_the_hosts() {
    require!(GCC);
    let first_line = |run: &mut Command| run.succeeds().stdout.lines().next().unwrap().to_owned();
    let command = [&known(GCC), "none"];
    assert_eq!(first_line(&mut sim("-n 1", &command)), "threads 1 1");
    assert_eq!(first_line(sim("-n 1", &command).env("OMP_NUM_THREADS", "5")), "threads 5 5");
    assert_eq!(
        first_line(sim("-n 1 --threads 3 --compute off", &command).env("OMP_NUM_THREADS", "5")),
        "threads 3 3"
    );
    sim("-n 1 --threads 65", &command).outcome().says(2, &["65 threads do not fit", "64 cores"]);
}

#[test]
fn a_call_in_a_team_overlaps_with_its_other_threads() {
    require!(MPICC);
    for (others, seconds) in [("20", 0.05), ("80", 0.08)] {
        despite_stalls(|| {
            let (outcome, report) = reported("-n 6 --threads 16", &[&overlap(), others]);
            let [members, seen] = times(&format!("_ {}", outcome.stdout.trim()));
            assert_near(seen, seconds, &outcome);
            assert_eq!((members, &report["nodes"]), (96.0, &json!(2)));
        });
    }
}

#[test]
fn a_rank_that_is_overtaken_is_not_charged_the_hosts_time() {
    require!(MPICC);
    let outcome =
        sim("-n 2 --threads 8", &[&compile(MPICC, "hybrid/overtaken.c", &["-fopenmp"])]).succeeds();
    let cases: Vec<_> = outcome.stdout.lines().map(times).collect();
    assert_near(cases[0][0], cases[0][1], &outcome);
    // A thread that the host runs last makes its call once the others have done all their work.
    assert!((0.95..1.75).contains(&(cases[1][0] / cases[1][1])), "{outcome:?}");
}

#[test]
fn a_script_leaves_the_rank_to_its_mpi_program() {
    require!(GCC, MPICC);
    let folder = scratch();
    let script = write_script(
        &folder.path().join("job"),
        &format!("{} none >&2; {} 1", known(GCC), overlap()),
    );
    assert!(sim("-n 2 --threads 2", &[&script]).succeeds().stdout.starts_with("4 "));
}

#[test]
fn machine_files_give_the_speed_and_the_cost_of_teams() {
    require!(GCC);
    let folder = scratch();
    let curve = |value: f64| json!([{ "threads": 16, "value": value }]);
    let platform = platform_with(
        folder.path(),
        json!({ "core_speed": 400, "fork_seconds": curve(0.01), "barrier_seconds": curve(0.02) }),
    );
    let mut ours: Value =
        serde_json::from_str(&raddle(&["topo", "--format", "json"]).prints()).unwrap();
    ours["measured"] =
        json!({ "core_speed": 200, "cpus": ours["allowed_cpus"], "nodes": ours["allowed_nodes"] });
    fs::write(folder.path().join("ours.json"), ours.to_string()).unwrap();
    let mut run = sim(&format!("-n 1 --threads 16 {platform}"), &[&known(GCC), "imbalance"]);
    let outcome = run
        .env("RADDLE_TOPOLOGY", folder.path().join("ours.json"))
        .env("XDG_CACHE_HOME", folder.path())
        .succeeds();
    let [seen, here] = times(outcome.stdout.lines().last().unwrap());
    assert_near(seen, here / 2.0 + 0.03, &outcome);
    assert!(outcome.stderr.contains("crosses machines"), "{outcome:?}");
}

#[test]
fn ranks_and_threads_share_the_bandwidth_of_their_domain() {
    require!(MPICC);
    let folder = scratch();
    let platform = platform_with(folder.path(), json!({ "domain_gb_per_s": 1 }));
    // A gigabyte for each rank.
    let traffic = "--traffic 1e6*page_faults";
    let (threaded, plain) =
        (compile(MPICC, "hybrid/pages.c", &["-fopenmp"]), compile(MPICC, "hybrid/pages.c", &[]));
    for (shape, program, seconds) in [
        ("-n 1 --threads 8", &threaded, 1.0),
        ("-n 1 --threads 16", &threaded, 0.5),
        ("-n 4 --threads 4", &threaded, 2.0),
        ("-n 6", &plain, 3.0),
    ] {
        despite_stalls(|| {
            let outcome = sim(&format!("{shape} {platform} {traffic}"), &[program]).outcome();
            if outcome.stderr.contains("perf_event") {
                return crate::support::skip_anywhere(&outcome.stderr);
            }
            assert_near(outcome.stdout.trim().parse().unwrap_or(0.0), seconds, (shape, &outcome));
        });
    }
    sim(&format!("-n 1 {platform} --traffic page_faults*page_faults"), &[&plain])
        .outcome()
        .says(2, &["is not a sum"]);
    sim(&format!("-n 1 {traffic}"), &[&plain])
        .outcome()
        .says(2, &["--traffic needs", "raddle bench"]);
}

#[test]
fn sweeps_find_the_best_split_and_keep_their_failures() {
    require!(MPICC);
    let (folder, program) = (scratch(), compile(MPICC, "hybrid/split.c", &["-fopenmp"]));
    let platform = platform_with(folder.path(), Value::Null);
    let (outcome, report) =
        reported(&format!("--nodes 1,2 --threads 1,4,16 --repeat 2 {platform}"), &[&program]);
    let points = report["points"].as_array().unwrap();
    let shapes: Vec<_> =
        points.iter().map(|point| json!([point["ranks"], point["threads"]])).collect();
    assert_eq!(json!(shapes), json!([[16, 1], [4, 4], [1, 16], [32, 1], [8, 4], [2, 16]]));
    assert_eq!((outcome.status, outcome.stdout.lines().count()), (7, 5), "{outcome:?}");
    assert!(points[3]["failure"].as_str().unwrap().contains("MPI_Abort"), "{report}");
    for line in [
        "Best on 1 node: 4 ranks of 4 threads",
        "Best on 2 nodes: 8 ranks of 4 threads",
        "32 x 1 failed",
    ] {
        assert!(outcome.stderr.contains(line), "{outcome:?}");
    }
    let prediction = &points[4]["prediction"];
    assert_near(prediction["efficiency"].as_f64().unwrap(), 5.0 / 7.0 / 2.0, prediction);
    assert_eq!(prediction["repeats_s"].as_array().unwrap().len(), 2);

    let (outcome, report) = reported("-n 4 --threads 4 --repeat 3", &[&program]);
    assert!(
        outcome.stderr.contains("over 3 runs") && report["repeats_s"][2].is_f64(),
        "{outcome:?}"
    );
    sim("-n 1,2 --trace t", &[&program]).outcome().says(2, &["--trace", "one run"]);
}

#[test]
fn ranks_of_one_thread_share_a_process_and_may_still_have_teams() {
    require!(MPICC);
    let program = compile(MPICC, "hybrid/late_team.c", &["-fopenmp"]);
    despite_stalls(|| {
        let (outcome, report) = reported("-n 3 --threads 1", &[&program]);
        let [seen, right] = times(outcome.stdout.trim());
        assert_near(seen, right, &outcome);
        assert_eq!(report["hosting"] == "shared", cfg!(target_arch = "x86_64"));
    });
    reported("-n 2 --threads 2", &[&program]).0.says(0, &["since it has OpenMP threads"]);
}

#[test]
fn so_many_nodes_are_filled_on_any_platform() {
    require!(MPICC);
    let folder = scratch();
    let xml = "<platform version='4.1'><cluster id='c' prefix='n' suffix='' radical='0-19' core='4' \
        speed='1Gf' bw='1GBps' lat='1us'/></platform>";
    let toml = "version = 1\n[nodes]\nmachine = 'package:1 core:8 pu:1'\nranks = 3\n\
        [network]\nshape = 'flat'\nbandwidth = '10 GB/s'\nlatency = '1 us'\n";
    for (text, threads, ranks) in [(xml, 1, 8), (xml, 2, 4), (toml, 1, 6), (toml, 4, 4)] {
        let platform = folder.path().join("platform");
        fs::write(&platform, text).unwrap();
        let options = format!("--nodes 2 --threads {threads} --platform {}", platform.display());
        let (outcome, report) = reported(&options, &[&program("topologies")]);
        assert_eq!(report["ranks"].as_array().unwrap().len(), ranks, "{outcome:?}");
        assert_eq!(report["nodes"], 2, "{outcome:?}");
        assert!(outcome.stderr.contains("--repeat"), "{outcome:?}");
    }
}
