//! Each rule finds its wrong programs, at the lines that they mark, and passes the right ones.

use std::fs;

use super::{FLAGS, MPICC, check, items, kinds, program, reported, written};
use crate::support::{Run, checkout, compile, scratch, source};

#[derive(Default)]
struct Scene {
    name: String,
    kind: String,
    lines: Vec<u64>,
}

fn scenes(file: &str) -> Vec<Scene> {
    let (mut scenes, mut name) = (Vec::<Scene>::new(), "");
    let text = fs::read_to_string(source(file)).unwrap();
    for (line, number) in text.lines().zip(1..) {
        if line.starts_with("SCENE") {
            name = line.split(['(', ')', ',']).nth(1).unwrap();
        } else if let Some((_, kind)) = line.split_once(" // ") {
            if scenes.last().is_none_or(|scene| scene.name != name) {
                scenes.push(Scene { name: name.into(), kind: kind.into(), ..Scene::default() });
            }
            scenes.last_mut().unwrap().lines.push(number);
        }
    }
    scenes
}

#[track_caller]
fn finds(options: &str, program: &str, Scene { name, kind, lines }: &Scene) {
    let (outcome, report) =
        reported(&format!("-n 3 --strict {options}"), &[program, name, "wrong"]);
    assert!(outcome.status == 66 && kinds(&report) == [kind], "{name}: {outcome:?}");
    let is_ours = |file: &str| file.contains("/mpi/mistakes.");
    let named: Vec<_> = items(&report["findings"][0]["locations"])
        .filter(|location| location["file"].as_str().is_some_and(is_ours))
        .map(|location| location["line"].as_u64().unwrap())
        .collect();
    assert!(lines.iter().all(|line| named.contains(line)), "{name}: {lines:?}: {outcome:?}");
}

#[track_caller]
fn passes(options: &str, command: &[&str]) {
    let (outcome, report) = reported(options, command);
    assert!(outcome.status == 0 && kinds(&report).is_empty(), "{command:?}: {outcome:?}");
    assert_eq!(outcome.stdout, "ok\n");
}

fn judges_every_scene(options: &str, program: &str) {
    for scene in scenes("mpi/mistakes.c") {
        finds(options, program, &scene);
        passes(&format!("-n 3 --strict {options}"), &[program, &scene.name, "right"]);
    }
}

#[test]
fn ranks_that_share_a_process() {
    require!(MPICC);
    judges_every_scene("", &program("mistakes"));
}

#[test]
fn ranks_that_have_a_process_each() {
    require!(MPICC);
    let flags = [&FLAGS[..], &["-no-pie"]].concat();
    judges_every_scene("--isolate", &compile(MPICC, "mpi/mistakes.c", &flags));
}

#[test]
fn open_mpis_abi() {
    require!("mpicc.openmpi");
    judges_every_scene("", &compile("mpicc.openmpi", "mpi/mistakes.c", &FLAGS));
}

#[test]
fn fortran_lines_are_found_behind_the_bindings() {
    require!("mpif90.mpich");
    for interface in ["-UF08", "-DF08"] {
        let program = compile("mpif90.mpich", "mpi/mistakes.F90", &["-g", interface]);
        finds("", &program, &scenes("mpi/mistakes.F90")[0]);
    }
}

#[test]
fn every_rule_has_a_scene_and_an_entry_in_the_docs() {
    require!(MPICC);
    let (_, sarif) = written("-n 1 --sarif", &[&program("orders"), "right"]);
    let docs = fs::read_to_string(checkout().join("docs/check.md")).unwrap();
    let scenes = scenes("mpi/mistakes.c");
    let rules: Vec<_> = items(&sarif["runs"][0]["tool"]["driver"]["rules"]).collect();
    assert!(rules.len() > 20);
    for name in rules.iter().map(|rule| rule["id"].as_str().unwrap()) {
        let needs_orders = ["failing-order", "wildcard"].contains(&name);
        assert!(needs_orders || scenes.iter().any(|scene| scene.kind == name), "{name}");
        assert!(docs.contains(&format!("| `{name}` |")), "{name}");
    }
}

#[test]
fn watching_changes_nothing_that_a_program_sees() {
    require!(MPICC);
    for hosting in ["", "--isolate"] {
        passes(&format!("-n 3 --strict {hosting}"), &[&program("bystanders")]);
    }
}

#[test]
fn a_request_that_could_not_start_is_not_active() {
    require!(MPICC);
    let (outcome, report) = reported("-n 1 --strict", &[&program("recovery"), "send"]);
    assert!(outcome.stdout == "ok\n" && kinds(&report).len() == 1, "{outcome:?}");
    assert!(!outcome.stderr.contains("active"), "{outcome:?}");
}

#[test]
fn python_raises_no_alarm() {
    require!("/usr/lib/python3/dist-packages/mpi4py", "/usr/lib/python3/dist-packages/numpy");
    passes("-n 3", &["/usr/bin/python3", source("mpi/arrays.py").to_str().unwrap()]);
}

#[test]
fn buffering_can_be_assumed() {
    require!(MPICC);
    for option in ["--assume-buffering", "--cfg=smpi/buffering:infty"] {
        for scene in ["all_send_first", "root_runs_ahead"] {
            passes(&format!("-n 3 {option}"), &[&program("mistakes"), scene, "wrong"]);
        }
    }
}

#[test]
fn sim_checks_collectives_too() {
    require!(MPICC);
    let folder = scratch();
    let mismatches = scenes("mpi/mistakes.c").into_iter();
    for Scene { name, .. } in mismatches.filter(|scene| scene.kind == "collective-mismatch") {
        let mut sim = crate::support::raddle(&[
            "sim",
            "-n",
            "3",
            "--compute=off",
            "--cfg=smpi/pedantic:true",
        ]);
        sim.args([&program("mistakes"), &name, "wrong"]).current_dir(&folder);
        let outcome = sim.outcome().says(66, &["where rank", "collective 1 on MPI_COMM_WORLD"]);
        assert_eq!(outcome.stdout == "handled\n", name == "mismatch_with_a_handler");
    }
}

#[test]
fn a_programs_own_status_is_passed_on() {
    require!(MPICC);
    for (way, status) in [("status", 9), ("crash", 139), ("mpi_abort", 42), ("leave", 66)] {
        let outcome = check("-n 3", &[&program("endings"), way]).outcome();
        assert!(outcome.status == status && outcome.stderr.contains("rank 1"), "{outcome:?}");
    }
}
