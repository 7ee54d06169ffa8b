//! Simulated time, and the reports of it.

use std::fs;

use serde_json::Value;

use super::{HOSTINGS, MPICC, passes, program, reported, sim};
use crate::support::{Outcome, Run, compile, scratch};

const LATENCY: f64 = 20e-6;
const BANDWIDTH: f64 = 1e9;
/// A message takes `LATENCY`, and then its size over its share of `BANDWIDTH`.
const PLAIN: &str = r#"
    nodes = { ranks = 1, speed = "10 Gflop/s" }
    network = { bandwidth = "1 GB/s", latency = "10 us" }
    [[model.sizes]]
    latency_factor = 1
    bandwidth_factor = 1
    send_overhead = "0 s"
    receive_overhead = "0 s"
"#;

fn on_plain(options: &str, scene: &str, amount: u64) -> Value {
    run_on_plain(options, scene, amount).1
}

fn run_on_plain(options: &str, scene: &str, amount: u64) -> (Outcome, Value) {
    run_on(PLAIN, options, scene, amount)
}

fn run_on(text: &str, options: &str, scene: &str, amount: u64) -> (Outcome, Value) {
    let folder = scratch();
    let platform = folder.path().join("plain.toml");
    fs::write(&platform, text).unwrap();
    let options = format!("{options} --platform {}", platform.display());
    let (outcome, report) = reported(&options, &[&program("scenes"), scene, &amount.to_string()]);
    assert_eq!(outcome.status, 0, "{outcome:?}");
    (outcome, report)
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!(
        (value.as_f64().unwrap() - expected).abs() <= 1e-9 * expected,
        "{value}, not {expected}"
    );
}

#[test]
fn flows_share_a_link_and_the_time_is_split() {
    require!(MPICC);
    for hosting in HOSTINGS {
        let report = on_plain(&format!("-n 4 --compute off {hosting}"), "converge", 1_000_000);
        let transfer = LATENCY + 3e6 / BANDWIDTH;
        assert_near(&report["simulated_s"], 1.0 + transfer);
        for (part, seconds) in [("compute_s", 0.0), ("transfer_s", transfer), ("waiting_s", 1.0)] {
            assert_near(&report["ranks"][0][part], seconds);
        }
        assert!(report["messages"] == 3 && report["bytes"] == 3_000_000, "{report}");
    }
}

#[test]
fn each_path_has_its_own_costs() {
    require!(MPICC);
    let platform = r#"
        network = { bandwidth = "1 GB/s", latency = "10 us" }
        model.sizes = [{ bandwidth_factor = 1, send_overhead = "7 us", receive_overhead = "0 s" }]
        [nodes]
        ranks = 2
        latency = "1 us"
        bandwidth = "10 GB/s"
        [nodes.model]
        eager_limit = 1000
        [[nodes.model.sizes]]
        latency_factor = 2
        bandwidth_factor = 0.5
        send_overhead = "3 us"
        receive_overhead = "4 us"
        exchange_overhead = "50 us"
    "#;
    let (inside, between) = (|size: f64| 2e-6 + size / 5e9, |size: f64| 27e-6 + size / 1e9);
    // Only an eager message has overheads, and only an exchange has the third.
    let cases = [
        ("bcast", 2, 1000, 7e-6 + inside(1000.0)),
        ("bcast", 2, 2000, inside(2000.0)),
        ("allreduce", 2, 1000, 57e-6 + inside(1000.0)),
        ("allreduce", 2, 2000, 50e-6 + inside(2000.0)),
        ("allreduce", 1, 2000, between(2000.0)),
    ];
    for (scene, ranks_per_node, bytes, seconds) in cases {
        let options = format!("-n 2 --compute off --ranks-per-node {ranks_per_node}");
        assert_near(&run_on(platform, &options, scene, bytes).1["simulated_s"], seconds);
    }
}

#[test]
fn collectives_cost_what_their_algorithms_do() {
    require!(MPICC);
    const LARGE: u64 = 1 << 20;
    // For 8 ranks: the steps one after another, and what they send in multiples of the size.
    let cases = [
        ("barrier", "", 0, 3.0, 0.0),
        ("bcast", "", 1000, 3.0, 3.0),
        ("bcast", "binomial", LARGE, 3.0, 3.0),
        ("bcast", "", LARGE, 10.0, 1.75),
        ("allreduce", "", 1000, 3.0, 3.0),
        ("allreduce", "", LARGE, 6.0, 1.75),
        ("allreduce", "ring", LARGE, 14.0, 1.75),
        ("allreduce", "recursive_doubling", LARGE, 3.0, 3.0),
        ("allgather", "", 1000, 3.0, 7.0),
        ("allgather", "", LARGE, 7.0, 7.0),
        ("alltoall", "", 100, 3.0, 12.0),
        ("alltoall", "", LARGE, 7.0, 7.0),
    ];
    for (collective, algorithm, bytes, steps, volume) in cases {
        let choice = if algorithm.is_empty() { "mpich" } else { algorithm };
        let options = format!("-n 8 --compute off --algorithm {collective}={choice}");
        let seconds = on_plain(&options, collective, bytes)["simulated_s"].as_f64().unwrap();
        let expected = steps * LATENCY + volume * bytes as f64 / BANDWIDTH;
        // A rank sends small messages without waiting, so they share its link.
        let slack = if bytes == LARGE { 1e-9 } else { 0.05 };
        assert!(
            (seconds / expected - 1.0).abs() < slack,
            "{options} {bytes}: {seconds}, not {expected}"
        );
    }
}

#[test]
fn a_nonblocking_collective_overlaps_what_the_rank_does() {
    require!(MPICC);
    assert_near(&on_plain("-n 2 --compute off", "overlap", 1_000_000)["simulated_s"], 2e-3);
    assert_near(
        &on_plain("-n 2 --compute off", "overlap", 3_000_000)["simulated_s"],
        LATENCY + 3e6 / BANDWIDTH,
    );
}

#[test]
fn a_locked_put_takes_two_round_trips_and_its_transfer() {
    require!(MPICC);
    let (outcome, _) = run_on_plain("-n 2 --compute off", "put", 1_000_000);
    assert_eq!(outcome.stdout, format!("{:.6}\n", 4.0 * LATENCY + 1e6 / BANDWIDTH));
}

#[test]
fn computation_is_measured_and_scaled() {
    require!(MPICC);
    for hosting in HOSTINGS {
        for (option, factor) in
            [("", 1.0), ("--host-speed 1000Gflop/s", 100.0), ("--compute off", 0.0)]
        {
            let report = on_plain(&format!("-n 2 {hosting} {option}"), "compute", 100);
            let seconds = report["ranks"][0]["compute_s"].as_f64().unwrap();
            assert!((0.08 * factor..=0.3 * factor).contains(&seconds), "{report}");
            assert!(report["ranks"][1]["waiting_s"].as_f64().unwrap() >= 0.07 * factor, "{report}");
        }
    }
}

#[test]
fn without_computation_runs_are_identical() {
    require!(MPICC);
    let run = |hosting| {
        let options = format!("-n 12 --compute off --platform torus --ranks-per-node 1 {hosting}");
        let (outcome, report) = reported(&options, &[&program("scenes"), "race", "20"]);
        assert_eq!(outcome.stdout.lines().count(), 220);
        (outcome.stdout, report["ranks"].clone())
    };
    let first = run("");
    for hosting in HOSTINGS {
        assert_eq!(run(hosting), first);
    }
}

#[test]
fn clocks_and_sleeps_use_simulated_time() {
    require!(MPICC);
    for hosting in HOSTINGS {
        let options =
            format!("-n 2 --compute off {hosting} --cfg=smpi/test:2e-6 --cfg=smpi/wtime:1e-7");
        passes(&options, &[&program("clocks"), "1e-7", "2e-6"]);
    }
    passes("-n 2 --compute off", &[&program("clocks"), "25e-9", "250e-9"]);
}

#[test]
fn timed_waits_end_at_simulated_deadlines() {
    require!("mpicxx.mpich");
    let program = compile("mpicxx.mpich", "mpi/deadlines.cpp", &["-pthread"]);
    for hosting in HOSTINGS {
        let outcome = sim(&format!("-n 1 --compute off {hosting}"), &[&program]).succeeds();
        assert_eq!(outcome.stdout, "a future holds\na time-out holds\n");
    }
}

#[test]
fn the_summary_and_the_trace_show_each_rank() {
    require!(MPICC);
    let folder = scratch();
    let mut run =
        sim("-n 3 --compute off --perfetto trace.json", &[&program("scenes"), "converge", "50000"]);
    let summary = run.current_dir(&folder).succeeds().stderr;
    assert!(summary.starts_with("raddle: simulated time 1.00 s on 3 ranks\n"), "{summary}");
    assert_eq!(
        summary.lines().filter(|line| line.ends_with("1.00 s  100%")).count(),
        3,
        "{summary}"
    );

    let trace: Value =
        serde_json::from_slice(&fs::read(folder.path().join("trace.json")).unwrap()).unwrap();
    let named = |name: &'static str| {
        trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event["name"] == name)
    };
    assert_eq!([named("MPI_Send").count(), named("message").count()], [2, 4]);
    let wait = named("MPI_Waitall").next().unwrap();
    assert!(wait["pid"] == 1 && (1e6..1.001e6).contains(&wait["dur"].as_f64().unwrap()), "{wait}");
}
