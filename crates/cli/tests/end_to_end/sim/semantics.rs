//! What MPI's calls do. The programs check themselves, and pass on MPICH too.

use super::{HOSTINGS, MPICC, passes, program, sim};
use crate::support::{Run, raddle, scratch};

macro_rules! programs {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            require!(MPICC);
            let program = program(stringify!($name));
            for options in ["-n 1", "-n 2", "-n 7 --compute off", "-n 12 --ranks-per-node 1", "-n 3 --isolate"] {
                passes(options, &[&program]);
            }
        }
    )*};
}

programs!(point_to_point datatypes communicators topologies collectives environment);
programs!(nonblocking windows files threads);

#[test]
fn a_deadlock_of_threads_is_found() {
    require!(MPICC);
    let outcome = sim("-n 2", &[&program("threads"), "in vain"]).outcome();
    outcome.says(66, &["deadlock", "rank 0 waits in MPI_Recv for a message from rank 1 (tag 9"]);
}

#[test]
fn sends_are_cancelled_until_they_are_matched() {
    require!(MPICC);
    passes("-n 3", &[&program("cancelling")]);
    let mut check = raddle(&["check", "-n", "3", &program("cancelling"), "mistyped"]);
    let folder = scratch();
    let outcome = check.current_dir(&folder).outcome();
    let has_all =
        ["expects 1 MPI_FLOAT", "3 times"].iter().all(|part| outcome.stderr.contains(part));
    assert!(outcome.status == 66 && has_all, "{outcome:?}");
}

#[test]
fn a_run_goes_on_after_a_mistake_with_a_request() {
    require!(MPICC);
    let program = program("recovery");
    for way in ["one_sided", "shared", "reused", "waiters"] {
        passes("-n 1", &[&program, way]);
    }
    assert_eq!(sim("-n 2", &[&program, "start"]).outcome().stdout, "inactive\n");
}

#[test]
fn many_keys_are_freed_and_last_as_long_as_their_attributes() {
    require!(MPICC);
    passes("-n 1", &[&program("recovery"), "keys"]);
}

#[test]
fn every_algorithm_gives_the_defined_result() {
    require!(MPICC);
    let offered = [
        ("barrier", "dissemination binomial recursive_doubling"),
        ("bcast", "binomial linear scatter_doubling scatter_ring"),
        ("gather", "binomial linear"),
        ("scatter", "binomial linear"),
        ("allgather", "recursive_doubling bruck ring"),
        ("allgatherv", "recursive_doubling bruck ring"),
        ("alltoall", "bruck scattered pairwise linear"),
        ("alltoallv", "scattered pairwise linear"),
        ("reduce", "binomial rabenseifner linear"),
        ("allreduce", "recursive_doubling rabenseifner ring binomial"),
        ("reduce_scatter", "recursive_halving pairwise recursive_doubling"),
    ];
    for turn in 0..4 {
        let choices = offered.map(|(collective, names)| {
            format!("{collective}={}", names.split(' ').cycle().nth(turn).unwrap())
        });
        for ranks in [3, 8, 13] {
            let options = format!("-n {ranks} --algorithm {}", choices.join(","));
            passes(&options, &[&program("collectives"), &(turn + ranks).to_string(), "3"]);
        }
    }
}

#[test]
fn an_unknown_algorithm_is_refused_with_the_known_ones() {
    sim("-n 2 --algorithm bcast=ring", &["true"]).outcome().says(2, &["bcast", "scatter_ring"]);
}

#[test]
fn netpipe_finds_its_messages_intact() {
    require!("NPmpich2");
    for hosting in HOSTINGS {
        let folder = scratch();
        let mut run =
            sim(&format!("-n 2 {hosting}"), &["NPmpich2", "-i", "-n", "3", "-u", "300000"]);
        let outcome = run.current_dir(&folder).succeeds();
        let text = outcome.stdout + &outcome.stderr;
        assert!(
            text.matches("Integrity check passed").count() > 25 && !text.contains("failed"),
            "{text}"
        );
    }
}
