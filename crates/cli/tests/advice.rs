//! The advice of `raddle stat` on programs with one planted fault each. They need the CPUs to themselves, so this
//! is a test program of its own, which runs one at a time.

#[macro_use]
#[path = "end_to_end/support/mod.rs"]
#[allow(dead_code, reason = "the other tests use the rest")]
mod support;

use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use support::profiles::*;
use support::*;

/// A run that other work has disturbed is made again.
const TRIES: usize = 5;

/// The fault of the first advice, and its line.
#[track_caller]
fn first_advice(run: impl Fn() -> (Outcome, Value)) -> Option<(String, u64, Value)> {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    let mut results = (1..=TRIES).map(|nth| (nth, run()));
    let (_, (outcome, result)) = results
        .find(|(nth, run)| *nth == TRIES || run.1["profile"]["disturbed_s"].is_null())
        .unwrap();
    assert!(
        outcome.status == 0 && result["profile"]["efficiency"]["parallel"].is_f64(),
        "{outcome:?}"
    );
    assert!(
        !outcome.stderr.contains("raddle_omp") && !outcome.stderr.contains("raddle_probe"),
        "{outcome:?}"
    );
    let first = result["profile"]["advice"].get(0)?;
    let saving = first["saving_s"].as_f64().unwrap();
    assert!(0.0 < saving && saving < result["seconds"].as_f64().unwrap(), "{first}");
    Some((
        first["fault"].as_str().unwrap().into(),
        first["source"]["line"].as_u64().unwrap(),
        first.clone(),
    ))
}

#[test]
fn each_fault_of_threads_comes_first_with_its_line() {
    require!(GCC, CLANG);
    require_that!(two_cpus().is_some(), "it needs two CPUs");
    let cases = [
        ("imbalance", "imbalance"),
        ("inner_imbalance", "imbalance"),
        ("serial", "serial"),
        ("serial_start", "serial"),
        ("single", "serial"),
        ("too_fine", "too-fine"),
        ("oversubscription", "oversubscription"),
        ("locks", "locks"),
        ("one_long_hold", "locks"),
        ("chain", "too-few-tasks"),
    ];
    for (compiler, (case, expected)) in
        [GCC, CLANG].into_iter().flat_map(|compiler| cases.map(|case| (compiler, case)))
    {
        despite_stalls(|| {
            let (fault, line, advice) = first_advice(|| profiled(&[], &[&threads(compiler), case]))
                .unwrap_or_else(|| panic!("none for {case}"));
            // gcc gives its call for `single` the line of the statement before.
            let line = line + u64::from((compiler, case) == (GCC, "single"));
            // clang jumps to a region that ends a function, which leaves only the line of its body.
            let line = line - u64::from((compiler, case) == (CLANG, "oversubscription"));
            assert_eq!(
                (&*fault, line),
                (expected, line_of("threads.c", case)),
                "{compiler}: {advice}"
            );
        });
    }
}

#[test]
fn healthy_programs_get_none() {
    require!(GCC, CLANG, MPIS[0].1, MPIS[1].1);
    require_that!(two_cpus().is_some(), "it needs two CPUs");
    for (compiler, case) in
        [(GCC, "healthy"), (CLANG, "healthy"), (GCC, "healthy_tasks"), (CLANG, "healthy_tasks")]
    {
        despite_stalls(|| {
            assert_eq!(first_advice(|| profiled(&[], &[&threads(compiler), case])), None);
        });
    }
    for (compiler, launcher) in MPIS {
        despite_stalls(|| {
            assert_eq!(
                first_advice(|| launched(launcher, &[], &[&ranks(compiler), "healthy"])),
                None
            );
        });
    }
}

#[test]
fn each_fault_of_ranks_comes_first_with_its_line() {
    require!(MPIS[0].1, MPIS[1].1);
    require_that!(two_cpus().is_some(), "it needs two CPUs");
    let sender =
        format!("for rank 0, whose MPI_Send is at ranks.c:{}.", line_of("ranks.c", "the sender"));
    let cases = [
        ("late_sender", "late-sender", &*sender),
        ("late_for_wait", "late-sender", "for rank 1, whose MPI_Isend"),
        ("late_receiver", "late-receiver", "for rank 1, whose MPI_Recv"),
        ("uneven", "rank-imbalance", "Rank 1 computes most"),
        ("chatty", "communication", "800,000 calls"),
    ];
    for ((compiler, launcher), (case, expected, words)) in
        MPIS.into_iter().flat_map(|mpi| cases.map(|case| (mpi, case)))
    {
        despite_stalls(|| {
            let (fault, line, advice) =
                first_advice(|| launched(launcher, &[], &[&ranks(compiler), case]))
                    .unwrap_or_else(|| panic!("none for {case}"));
            assert_eq!(
                (&*fault, line),
                (expected, line_of("ranks.c", case)),
                "{launcher}: {advice}"
            );
            assert!(advice["finding"].as_str().unwrap().contains(words), "{advice}");
        });
    }
}

#[test]
fn ranks_on_one_cpu_are_oversubscribed() {
    require!(MPIS[0].1);
    let cpu = raddle_topology::affinity::current().unwrap().first().unwrap().to_string();
    let run =
        || launched(MPIS[0].1, &["--pin", &cpu, "--no-split"], &[&ranks(MPIS[0].0), "uneven"]);
    let (fault, _, advice) = first_advice(run).unwrap();
    assert!(
        fault == "oversubscription"
            && advice["finding"].as_str().unwrap().starts_with("2 busy threads share 1 CPU"),
        "{advice}"
    );
}
