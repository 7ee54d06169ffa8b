//! Wildcards, and the exploration of their matches.

use std::fs::{self, File};

use serde_json::json;

use super::{MPICC, check, kinds, program, reported};
use crate::support::{Run, scratch};

#[test]
fn one_run_says_that_other_matches_exist() {
    require!(MPICC);
    for (ranks, notes) in [(2, 0), (3, 1)] {
        let options = format!("-n {ranks} --strict");
        let (outcome, report) = reported(&options, &[&program("orders"), "right"]);
        assert!(outcome.status == 0 && kinds(&report).is_empty(), "{outcome:?}");
        assert_eq!(report["wildcards"].as_array().unwrap().len(), notes);
        assert_eq!(outcome.stderr.contains("--explore"), notes > 0);
    }
}

#[test]
fn each_order_is_run_once_and_only_the_first_is_heard() {
    require!(MPICC);
    for (options, runs) in [("-n 2", 1), ("-n 4 --isolate", 6), ("-n 5", 24)] {
        let (outcome, report) =
            reported(&format!("{options} --explore"), &[&program("orders"), "right"]);
        assert!(outcome.status == 0 && outcome.stdout == "ok\n", "{outcome:?}");
        assert_eq!(
            report["exploration"],
            json!({ "runs": runs, "complete": true, "shortfall": null })
        );
    }
}

#[test]
fn a_budget_that_runs_out_is_named() {
    require!(MPICC);
    for (budget, value, runs) in [("--max-runs", 5, 5), ("--max-seconds", 0, 1)] {
        let options = format!("-n 5 --explore {budget} {value}");
        let (outcome, report) = reported(&options, &[&program("orders"), "right"]);
        assert!(outcome.status == 0 && outcome.stderr.contains(budget), "{outcome:?}");
        assert!(report["exploration"]["complete"] == false);
        assert_eq!(report["exploration"]["runs"], runs);
    }
}

#[test]
fn an_order_that_fails_is_found_and_replayed() {
    require!(MPICC);
    for (way, kind, status) in [("deadlock", "deadlock", 66), ("assert", "failing-order", 134)] {
        let command = [&program("orders"), way];
        check("-n 4", &command).succeeds();
        let (outcome, report) = reported("-n 4 --explore", &command);
        assert!(outcome.status == 66 && kinds(&report) == [kind], "{outcome:?}");
        assert!(report["findings"][0]["ranks"][0] == 0, "{report}");
        let replay = format!("--replay {}", report["findings"][0]["replay"].as_str().unwrap());
        assert!(outcome.stderr.contains(&replay));
        let [first, second] = [0; 2].map(|_| check(&replay, &command).outcome());
        assert!(first.status == status && first.stderr == second.stderr, "{first:?} {second:?}");
        check(&format!("-n 5 {replay}"), &command).outcome().says(2, &["of 4 ranks"]);
    }
}

#[test]
fn a_mistyped_token_is_refused() {
    let outcome = check("--replay n4-0.x", &["true"]).outcome();
    assert!(outcome.status == 2 && outcome.stderr.contains("token"), "{outcome:?}");
}

#[test]
fn every_run_reads_the_same_input() {
    require!(MPICC);
    let folder = scratch();
    let input = folder.path().join("input");
    for (refused, status) in [("2", 66), ("9", 0)] {
        fs::write(&input, refused).unwrap();
        let mut run = check("-n 4 --explore", &[&program("orders"), "input"]);
        let outcome = run.stdin(File::open(&input).unwrap()).outcome();
        assert!(outcome.status == status && outcome.stderr.contains("6 runs"), "{outcome:?}");
    }
}
