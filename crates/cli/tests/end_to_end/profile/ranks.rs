//! Timing real MPIs, and merging their ranks.

use std::fs;

use serde_json::Value;

use super::{items, number, on_line};
use crate::support::profiles::*;
use crate::support::*;

#[track_caller]
fn has_the_late_message(result: &Value, receive: u64) {
    let send = items(&result["profile"]["calls"])
        .iter()
        .find(|call| call["function"] == "MPI_Send")
        .unwrap_or_else(|| panic!("{}", result["profile"]));
    assert!(
        send["calls"] == 10 && send["sent_bytes"] == 80_000 && send["most_rank"] == 0,
        "{send}"
    );
    let call = on_line(result, "calls", receive);
    assert!(
        call["function"] == "MPI_Recv" && call["calls"] == 10 && call["most_rank"] == 1,
        "{call}"
    );
    let receiver = items(&result["processes"]).iter().find(|process| process["rank"] == 1).unwrap();
    assert!(receiver["calls"][0]["peer"] == 0 && result["profile"]["ranks"] == 2, "{receiver}");
}

fn sent_by(result: &Value, function: &str) -> f64 {
    let calls = items(&result["profile"]["calls"]).iter();
    calls.filter(|call| call["function"] == function).map(|call| number(&call["sent_bytes"])).sum()
}

#[test]
fn a_persistent_request_sends_each_time_it_is_started() {
    require!(MPIS[0].1, MPIS[1].1);
    for (compiler, launcher) in MPIS {
        let (_, result) = launched(launcher, &[], &[&ranks(compiler), "persistent"]);
        let sent =
            ["MPI_Startall", "MPI_Start", "MPI_Send_init"].map(|name| sent_by(&result, name));
        assert_eq!(sent, [48_000.0, 160.0, 0.0], "{launcher}");
    }
}

#[test]
fn calls_are_timed_in_c_however_it_is_linked() {
    require!(MPIS[0].1, MPIS[1].1);
    for (compiler, launcher) in MPIS {
        for flags in [
            &["-g"][..],
            &["-g", "-fno-plt", "-Wl,-z,now,-z,relro"],
            &["-g", "-no-pie", "-fno-pie"],
        ] {
            let (outcome, result) = launched(
                launcher,
                &[],
                &[&compile(compiler, "profile/ranks.c", flags), "late_sender"],
            );
            has_the_late_message(&result, line_of("ranks.c", "late_sender"));
            outcome.says(0, &["raddle report \"run\""]);
        }
        assert_eq!(launched(launcher, &[], &[&ranks(compiler), "odd_arguments"]).0.status, 0);
    }
}

#[test]
fn so_are_those_of_the_standard_abi() {
    let prefix = checkout().join(".tools/mpich-5");
    require!(prefix.join("lib/libmpi_abi.so"));
    let [headers, folder, launcher] = ["include", "lib", "bin/mpiexec"]
        .map(|part| prefix.join(part).to_str().unwrap().to_owned());
    let flags = [
        "-g",
        "-DMPI_ABI",
        "-I",
        &headers,
        "-L",
        &folder,
        "-lmpi_abi",
        &format!("-Wl,-rpath,{folder},--allow-shlib-undefined"),
    ];
    let (_, result) =
        launched(&launcher, &[], &[&compile(GCC, "profile/ranks.c", &flags), "late_sender"]);
    has_the_late_message(&result, line_of("ranks.c", "late_sender"));
}

#[test]
fn so_are_those_in_fortran() {
    require!("mpifort.mpich", "mpifort.openmpi");
    for (compiler, (_, launcher)) in ["mpifort.mpich", "mpifort.openmpi"].into_iter().zip(MPIS) {
        for flags in [&["-g"][..], &["-g", "-DF08"]] {
            let (_, result) =
                launched(launcher, &[], &[&compile(compiler, "profile/late.F90", flags)]);
            has_the_late_message(&result, line_of("late.F90", "late_sender"));
            assert_eq!(sent_by(&result, "MPI_Startall"), 160.0, "{compiler} {flags:?}");
        }
    }
}

#[test]
fn so_are_those_of_an_mpi_that_is_loaded_late() {
    require!(MPIS[1].1, "/usr/lib/python3/dist-packages/mpi4py");
    let script = "from mpi4py import MPI\nfor _ in range(7): MPI.COMM_WORLD.Barrier()";
    let (_, result) =
        launched(MPIS[1].1, &[], &["sh", "-c", "/usr/bin/python3 -c \"$0\"; true", script]);
    assert!(
        items(&result["profile"]["calls"])
            .iter()
            .any(|call| call["function"] == "MPI_Barrier" && call["calls"] == 14),
        "{}",
        result["profile"]
    );
}

#[test]
fn so_are_those_of_libraries_that_take_turns_at_one_address() {
    let (compiler, launcher) = MPIS[0];
    require!(launcher);
    let [first, second] = reloaded_libraries(compiler, "-DMPI");
    let program = compile(compiler, "profile/reloading.c", &["-g", "-DMPI"]);
    let (_, result) = launched(launcher, &[], &[&program, &first, &second]);
    assert_eq!(
        [100, 200].map(|line| number(&on_line(&result, "calls", line)["calls"])),
        [6.0, 4.0]
    );
}

#[test]
fn a_launcher_can_be_the_program() {
    require!(MPIS[0].1);
    let (_, result) = profiled(&[], &[MPIS[0].1, "-n", "2", &ranks(MPIS[0].0), "late_sender"]);
    has_the_late_message(&result, line_of("ranks.c", "late_sender"));
}

#[test]
fn an_unknown_mpi_is_left_alone_and_no_program_sees_a_wrapper() {
    require!(GCC);
    let library = compile(GCC, "profile/unknown_mpi.c", &["-DLIBRARY", "-shared", "-fPIC"]);
    let program = compile(GCC, "profile/unknown_mpi.c", &[&library]);
    let (outcome, result) = profiled(&[], &[&program]);
    assert_eq!(
        (outcome.stdout.trim(), items(&result["profile"]["calls"]).len()),
        (&*format!("world from {program}"), 0)
    );
    outcome.says(0, &["MPI calls are unavailable"]);
}

#[test]
fn a_killed_rank_costs_no_other_its_part() {
    require!(MPIS[0].1, MPIS[1].1);
    for (compiler, launcher) in MPIS {
        let (outcome, result) = launched(launcher, &[], &[&ranks(compiler), "killed"]);
        assert!(
            outcome.status != 0 && result["failure"].as_str().unwrap().contains("signal 9"),
            "{outcome:?}"
        );
        assert_eq!(on_line(&result, "calls", line_of("ranks.c", "healthy"))["calls"], 40);
        assert!(number(&on_line(&result, "calls", line_of("ranks.c", "killed"))["most_s"]) > 0.0);
    }
}

#[test]
fn ranks_that_share_cores_are_flagged() {
    require!(MPIS[0].1);
    let cpu = raddle_topology::affinity::current().unwrap().first().unwrap().to_string();
    let (_, result) =
        launched(MPIS[0].1, &["--pin", &cpu, "--no-split"], &[&ranks(MPIS[0].0), "late_sender"]);
    let crowd = &result["profile"]["shared_cores"][0];
    assert!(
        items(&crowd["ranks"]) == [0, 1] && crowd["cores"] == 1 && crowd["cpus"] == cpu,
        "{crowd}"
    );
}

#[test]
fn many_parts_merge_and_the_lost_ones_are_named() {
    require!(MPIS[0].1);
    let folder = scratch();
    launcher(MPIS[0].1)
        .args([RADDLE, "stat", "-o", ".", &ranks(MPIS[0].0), "late_sender"])
        .current_dir(&folder)
        .succeeds();
    let path = |rank: u32| folder.path().join(format!("rank-{rank}.json"));
    let pair =
        [0, 1].map(|rank| serde_json::from_slice::<Value>(&fs::read(path(rank)).unwrap()).unwrap());
    for rank in (0..300).filter(|rank| !(7..10).contains(rank)) {
        let mut part = pair[rank as usize % 2].clone();
        (part["part"]["rank"], part["part"]["ranks"]) = (rank.into(), 300.into());
        let process = &mut part["processes"][0];
        (process["rank"], process["host"]) = (rank.into(), format!("node{rank}").into());
        fs::write(
            path(rank),
            &part.to_string()[..if rank == 11 { 99 } else { part.to_string().len() }],
        )
        .unwrap();
    }
    fs::write(path(300), pair[1].to_string().replace("\"started_at\":", "\"started_at\":-"))
        .unwrap();
    let text = raddle(&["report"]).arg(folder.path()).prints();
    for words in [
        "296 ranks of",
        "ranks 7-9,11 of 300 left no result",
        "rank-11.json: the result is cut off",
        "1 file of an earlier run",
        "Least of 296",
    ] {
        assert!(text.contains(words) && text.lines().count() < 50, "{text}");
    }
    let result = report_of(folder.path());
    let faults = |result: &Value| number(&result["groups"][0]["events"][0]["total"]);
    assert_eq!(faults(&result), 149.0 * faults(&pair[0]) + 147.0 * faults(&pair[1]));
}
