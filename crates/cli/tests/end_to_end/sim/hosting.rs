//! Ranks as the processes that they seem to be, however they are hosted.

use std::fs::{self, File};

use super::{HOSTINGS, MPICC, passes, program, program_with, reported, sim};
use crate::support::{BANNER, RADDLE, Run, command, compile, raddle, scratch, write_script};

#[test]
fn ranks_behave_as_processes() {
    require!(MPICC);
    // From seven ranks on, most are copies of the first.
    for options in ["-n 1", "-n 3", "-n 9", "-n 9 --compute off", "-n 3 --isolate"] {
        let folder = scratch();
        let path = folder.path().canonicalize().unwrap();
        passes(options, &[&program("processes"), path.to_str().unwrap()]);
    }
}

#[test]
fn many_ranks_move_to_their_processes_and_back() {
    require!(MPICC);
    sim("-n 1000", &[&program("scenes"), "move", "60"]).succeeds();
}

#[test]
fn the_hosting_is_chosen_without_a_flag() {
    require!(MPICC);
    let folder = scratch();
    let script = write_script(&folder.path().join("wrapper"), "#!/bin/sh\nset -e\n\"$@\"\ntrue\n");
    let (movable, fixed) = (program("topologies"), program_with("topologies", &["-no-pie"]));
    let sharing = if cfg!(target_arch = "x86_64") { "shared" } else { "processes" };
    let cases: [(&[&str], _); 4] = [
        (&[&movable], sharing),
        (&[&fixed], "processes"),
        (&[&script, &movable], "processes"),
        (&["env", "A=b", &movable], "processes"),
    ];
    for (command, hosting) in cases {
        let (outcome, report) = reported("-n 4", command);
        assert!(outcome.stdout == "ok\n" && report["hosting"] == hosting, "{outcome:?}");
    }
}

#[test]
fn a_sanitizer_finds_no_fault_of_ours() {
    require!(MPICC);
    let program = program_with("topologies", &["-fsanitize=address"]);
    for hosting in HOSTINGS {
        passes(&format!("-n 3 {hosting}"), &[&program]);
    }
}

#[test]
fn cpp_and_openmp_work_in_ranks() {
    require!("mpicxx.mpich");
    let program = compile("mpicxx.mpich", "mpi/objects.cpp", &["-fopenmp"]);
    for hosting in HOSTINGS {
        let mut run = sim(&format!("-n 8 {hosting}"), &[&program]);
        let outcome = run.env("OMP_DISPLAY_ENV", "true").succeeds();
        assert_eq!(outcome.stdout, format!("{}\n", 8 * 499_500 + 28));
        assert_eq!(outcome.stderr.matches(BANNER).count(), 8, "{outcome:?}");
    }
}

#[test]
fn output_is_whole_lines_in_simulated_order() {
    require!(MPICC);
    for hosting in HOSTINGS {
        let outcome = sim(&format!("-n 3 {hosting}"), &[&program("scenes"), "speak"]).succeeds();
        assert_eq!(outcome.stdout, "rank 2\nrank 1\nrank 0\n");
        assert!(outcome.stderr.starts_with("error of 2\nerror of 1\nerror of 0\n"), "{outcome:?}");
    }
}

#[test]
fn only_rank_0_has_the_input() {
    require!(MPICC);
    let folder = scratch();
    let input = folder.path().join("input");
    fs::write(&input, "first\nsecond\n").unwrap();
    for hosting in HOSTINGS {
        let mut run =
            sim(&format!("-n 2 --compute off {hosting}"), &[&program("scenes"), "listen"]);
        assert_eq!(
            run.stdin(File::open(&input).unwrap()).succeeds().stdout,
            "0: first\n1: nothing\n"
        );
    }
}

#[test]
fn many_ranks_fit_in_few_files_processes_and_mappings() {
    require!(MPICC, "prlimit");
    require_that!(cfg!(target_arch = "x86_64"), "ranks share a process only on x86-64");
    let limited = ["--nofile=1024", RADDLE, "sim", "-n", "16384", "--compute", "off"];
    let outcome = command("prlimit").args(limited).args([&program("scenes"), "hosts"]).succeeds();
    assert_eq!(outcome.stdout.lines().count(), 16384);
    assert!(
        outcome.stdout.ends_with("node255\n") && !outcome.stderr.contains("Hosting"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn folded_memory_is_shared_between_ranks_only() {
    require!(MPICC);
    let hoard = [&program("scenes"), "hoard", "4"];
    assert_eq!(sim("-n 9 --compute off", &hoard).succeeds().stdout, "0 10 20\n");
    for hosting in HOSTINGS {
        let (outcome, report) =
            reported(&format!("-n 9 --compute off --fold-memory 1MiB {hosting}"), &hoard);
        assert!(
            outcome.stdout == "8 18 20\n" && outcome.stderr.contains("results are invalid"),
            "{outcome:?}"
        );
        assert_eq!(report["results_valid"], false);
    }
}

#[test]
fn smpiruns_command_line_works() {
    require!(MPICC);
    let folder = scratch();
    let cluster = r#"<platform version="4.1"><cluster id="c" prefix="n" suffix=".x" radical="0-3"
        speed="1Gf" bw="1GBps" lat="1us"/></platform>"#;
    fs::write(folder.path().join("cluster.xml"), cluster).unwrap();
    fs::write(folder.path().join("hosts"), "n3.x\nn1.x:2\n").unwrap();
    let mut run = raddle(&["sim", "-np", "3", "-platform", "cluster.xml", "-hostfile", "hosts"]);
    run.args([&program("scenes"), "--cfg=smpi/simulate-computation:no", "hosts"]);
    let outcome = run.current_dir(&folder).succeeds();
    assert!(
        outcome.stdout == "n3.x\nn1.x\nn1.x\n" && outcome.stderr.contains(" off\n"),
        "{outcome:?}"
    );

    fs::write(folder.path().join("cluster.xml"), cluster.replace("1us", "1 parsec")).unwrap();
    run.outcome().says(2, &["cluster.xml:", "parsec"]);
}

#[test]
fn a_launcher_or_another_abi_is_refused() {
    require!(MPICC, "mpif90.openmpi");
    let modules = scratch();
    let program = compile(
        "mpif90.openmpi",
        "mpi/fortran.F90",
        &["-DINTERFACE=2", "-J", modules.path().to_str().unwrap()],
    );
    sim("-n 2", &[&program]).outcome().says(2, &["Open MPI's Fortran library", "ABI"]);
    let wrapped = sim("-n 2", &["env", &program]).outcome();
    assert!(wrapped.status == 2 && wrapped.stderr.contains("Open MPI"), "{wrapped:?}");
    sim("-n 2", &["mpiexec.mpich", "true"]).outcome().says(2, &["launcher"]);
    sim("-n 2", &["no-such-program"]).outcome().says(127, &["no-such-program"]);
    sim("-n 2", &["true"]).outcome().says(0, &["no rank called MPI_Init"]);
}
