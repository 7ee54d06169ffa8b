//! Runs that go wrong, or are stopped.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use super::{HOSTINGS, MPICC, program, reported, sim};
use crate::support::{
    RADDLE, Run, can_have_own_mounts, command, entries, scratch, with_own_mounts,
};

fn ends(way: &str, status: i32, parts: &[&str]) -> Vec<String> {
    let run = |hosting| {
        let options = format!("-n 9 --compute off {hosting}");
        let (outcome, report) = reported(&options, &[&program("endings"), way]);
        assert_eq!(report["complete"], false);
        outcome.says(status, parts).stdout
    };
    HOSTINGS.map(run).into()
}

#[test]
fn a_rank_that_fails_is_named_with_the_cause() {
    require!(MPICC);
    let cases = [
        ("crash", 139, "rank 1 was ended by signal 11"),
        ("overflow", 139, "rank 1 was ended by signal 11"),
        ("abort", 134, "rank 1 was ended by signal 6"),
        ("mpi_abort", 42, "rank 1 called MPI_Abort with code 42"),
        ("leave", 1, "rank 1 exited with status 0 without calling MPI_Finalize"),
        ("bad_address", 139, "rank 1 gave MPI_Send a bad address"),
        ("bad_rank", 1, "rank 1 failed in MPI_Send: there is no rank 9 among 9"),
        (
            "other_collective",
            66,
            "rank 1 called MPI_Bcast with root 0 where rank 0 called MPI_Barrier",
        ),
        ("spawn", 1, "raddle does not simulate MPI_Comm_spawn"),
        ("late", 1, "called MPI_Barrier after MPI_Finalize"),
    ];
    for (way, status, cause) in cases {
        assert_eq!(ends(way, status, &[cause]), ["last words"; 2]);
    }
}

#[test]
fn topologies_that_differ_are_refused() {
    require!(MPICC);
    for way in ["other_grid", "other_graph"] {
        ends(way, 1, &["rank 1 failed", "the ranks gave topologies of different sizes"]);
    }
    ends("other_edges", 1, &["rank 1 failed", "the ranks gave graphs with different edges"]);
}

#[test]
fn an_abort_ends_a_rank_that_computes_for_ever() {
    require!(MPICC);
    for hosting in HOSTINGS {
        let outcome =
            sim(&format!("-n 2 {hosting}"), &[&program("endings"), "abort_a_loop"]).outcome();
        outcome.says(3, &["rank 1 called MPI_Abort"]);
    }
}

#[test]
fn a_status_after_finalize_is_passed_on() {
    require!(MPICC);
    for hosting in HOSTINGS {
        let (outcome, report) =
            reported(&format!("-n 3 {hosting}"), &[&program("endings"), "status"]);
        assert!(outcome.status == 9 && report["complete"] == true, "{outcome:?}");
        assert!(outcome.stderr.ends_with("rank 1 exited with status 9\n"));
    }
}

#[test]
fn a_deadlock_says_who_waits_for_whom() {
    require!(MPICC);
    ends("cycle", 66, &["deadlock", "rank 8 waits in MPI_Recv for a message from rank 0 (tag 7"]);
    ends("large_sends", 66, &["rank 3 waits in MPI_Send for rank 4 to receive"]);
    ends("unready", 66, &["MPI_Pready on 1 of its partitions", "from rank 0 (tag 77"]);
    ends("finalized", 66, &["from any rank (any tag", "rank 0 waits in MPI_Finalize"]);
}

#[test]
fn endless_polling_is_reported() {
    require!(MPICC);
    let outcome = sim("-n 3", &[&program("endings"), "polling"]).outcome();
    outcome
        .says(66, &["endless polling", "rank 2 polls with MPI_Iprobe for a message from rank 0"]);
}

#[test]
fn an_interrupt_leaves_no_process_or_file() {
    require!(MPICC);
    for hosting in HOSTINGS {
        let folder = scratch();
        let mut run = sim(
            &format!("-n 3 {hosting} --json run.json --trace t"),
            &[&program("endings"), "linger"],
        );
        run.current_dir(&folder).env("TMPDIR", folder.path());
        let mut child = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        command("kill").args(["-INT", &child.id().to_string()]).succeeds();
        let errors = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(errors.starts_with("raddle: the run was interrupted"), "{errors}");
        let is_alive = |process| Path::new("/proc").join(process).exists();
        assert_eq!(line.split(' ').skip(2).map(is_alive).collect::<Vec<_>>(), [false; 2]);
        assert!(entries(folder.path()).is_empty());
    }
}

#[test]
fn a_run_stops_before_memory_runs_out() {
    require!(MPICC);
    require_that!(can_have_own_mounts(), "there are no user namespaces");
    let folder = scratch();
    let script = r#"
        echo "MemAvailable: 1048576 kB\nSwapFree: 0 kB" > meminfo
        mount --bind meminfo /proc/meminfo
        { "$1" sim -n 3 "$2" linger || echo $? > status; } |
            { read line; echo "MemAvailable: 1000 kB\nSwapFree: 0 kB" > meminfo; }
        exit $(cat status)"#;
    let mut run = with_own_mounts(script, &[RADDLE, &program("endings")]);
    run.current_dir(&folder).outcome().says(2, &["more than the 1024 MiB of memory"]);
}

#[test]
fn a_long_run_shows_progress_on_a_terminal() {
    require!(MPICC, "script");
    let folder = scratch();
    let line = format!("'{RADDLE}' sim -n 2 '{}' compute 2500", program("scenes"));
    command("script").args(["-qec", &line, "screen"]).current_dir(&folder).succeeds();
    let screen = fs::read_to_string(folder.path().join("screen")).unwrap();
    let (progress, _) = screen.split_once("\r\x1b[Kraddle: simulated time").expect(&screen);
    assert!(progress.contains("s simulated after 2 s"), "{screen}");
}
