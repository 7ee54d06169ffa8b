//! How findings are shown, saved and suppressed.

use std::fs;

use super::{MPICC, check, items, kinds, program, reported, written};
use crate::support::{Run, compile, scratch};

#[test]
fn a_finding_quotes_both_lines() {
    require!(MPICC);
    let outcome = check("-n 2", &[&program("mistakes"), "other_type", "wrong"]).outcome();
    let lines: Vec<_> = outcome.stderr.lines().collect();
    let parts = [
        ": error: rank 1 expects 9 MPI_FLOAT in MPI_Recv, but rank 0 sent 2 MPI_INT [type-mismatch]",
        "| if (rank == 1) MPI_Recv(",
        ": note: rank 0 sends it here",
        "| if (rank == 0) MPI_Send(",
    ];
    assert!(parts.iter().enumerate().all(|(at, part)| lines[at].contains(part)), "{outcome:?}");
}

#[test]
fn without_debug_information_it_names_the_function() {
    require!(MPICC);
    let program = compile(MPICC, "mpi/mistakes.c", &["-w", "-fopenmp"]);
    let outcome = check("-n 2", &[&program, "other_type", "wrong"]).outcome();
    assert_eq!(outcome.stderr.matches("other_type+0x").count(), 2, "{outcome:?}");
}

#[test]
fn a_deadlock_shows_its_cycle() {
    require!(MPICC);
    let outcome = check("-n 4", &[&program("mistakes"), "all_receive_first", "wrong"]).outcome();
    assert!(outcome.stderr.contains("0 → 3 → 2 → 1 → 0"), "{outcome:?}");
}

#[test]
fn a_thousand_ranks_share_one_finding() {
    require!(MPICC);
    for scene in ["missing_wait", "write_while_sending", "all_send_first"] {
        let (outcome, report) = reported("-n 1000", &[&program("mistakes"), scene, "wrong"]);
        assert!(kinds(&report).len() == 1 && outcome.stderr.len() < 2000, "{outcome:?}");
        assert_eq!(items(&report["findings"][0]["ranks"]).count(), 1000, "{scene}");
    }
}

#[test]
fn a_warning_fails_only_a_strict_run() {
    require!(MPICC);
    let outcome = check("-n 2", &[&program("mistakes"), "unfreed_type", "wrong"]).succeeds();
    assert!(outcome.stderr.contains(": warning: "), "{outcome:?}");
}

#[test]
fn sarif_has_the_same_findings() {
    require!(MPICC);
    let command = [&program("mistakes"), "long_message", "wrong"];
    let ((_, sarif), (_, ours)) = (written("-n 2 --sarif", &command), reported("-n 2", &command));
    let (run, finding) = (&sarif["runs"][0], &ours["findings"][0]);
    let result = &run["results"][0];
    let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
    assert!(result["ruleId"] == "truncation" && rule["id"] == "truncation", "{sarif}");
    assert_eq!(result["message"]["text"], finding["message"]);
    for (index, list) in ["locations", "relatedLocations"].into_iter().enumerate() {
        let place = &result[list][0]["physicalLocation"];
        assert!(place["artifactLocation"]["uri"].as_str().unwrap().ends_with("mpi/mistakes.c"));
        assert_eq!(place["region"]["startLine"], finding["locations"][index]["line"]);
    }
}

#[test]
fn a_suppression_hides_only_what_it_names() {
    require!(MPICC);
    let cases = [
        ("leak:unfreed_type", true),
        ("*:mpi/mistakes.c", true),
        ("leak:mpi-mistakes.c-*", true),
        ("leak:main", false),
        ("leak:takes.c", false),
        ("deadlock:*", false),
    ];
    for (suppression, hides) in cases {
        let options = format!("-n 2 --strict --suppress {suppression}");
        let (outcome, report) =
            reported(&options, &[&program("mistakes"), "unfreed_type", "wrong"]);
        assert_eq!(outcome.status == 0, hides, "{suppression}: {outcome:?}");
        assert_eq!(report["suppressed"], u32::from(hides));
    }
}

#[test]
fn suppressions_are_read_as_people_save_them() {
    require!(MPICC);
    let folder = scratch();
    let run = |text: &str| {
        fs::write(folder.path().join("known"), text).unwrap();
        let command = [&program("mistakes"), "unfreed_type", "wrong"];
        check("-n 2 --strict --suppressions known", &command).current_dir(&folder).outcome()
    };
    assert_eq!(run("\u{feff}# Theirs\r\n\r\n  Leak : unfreed_* # for now\r\n").status, 0);
    assert_eq!(run("").status, 66);
    run("\nleek:main\n").says(2, &["known:2", "leek", "leak"]);
}
