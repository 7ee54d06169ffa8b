//! `raddle bench network` on real MPIs. Nothing here depends on how fast the machine is.

use std::fs;
use std::path::Path;
use std::process::Command;

use raddle_platform::Path::{Network, Node};
use raddle_platform::{Cluster, Request, load};

use crate::support::profiles::{MPIS, launcher};
use crate::support::{RADDLE, Run, checkout, compile, entries, raddle, scratch};

const MPIEXEC: &str = "mpiexec.mpich";

fn calibrate(mpiexec: &str, folder: &Path, options: &str) -> Command {
    under(launcher(mpiexec), folder, options)
}

fn under(mut launcher: Command, folder: &Path, options: &str) -> Command {
    launcher.args([RADDLE, "bench", "network", "--time", "0.001"]);
    launcher.args(options.split_whitespace()).current_dir(folder);
    launcher
}

fn site(folder: &Path) -> (String, Cluster) {
    let path = folder.join("site.toml");
    let request =
        Request { platform: Some(path.as_os_str()), ranks: Some(1), ..Request::default() };
    (fs::read_to_string(&path).unwrap(), load(&request, |warning| panic!("{warning}")).unwrap())
}

#[test]
fn each_launcher_gets_its_own_mpi_and_the_platform_needs_only_its_count() {
    for ((compiler, mpiexec), name) in MPIS.into_iter().zip(["MPICH", "Open MPI"]) {
        require!(compiler, mpiexec);
        let folder = scratch();
        let table = calibrate(mpiexec, folder.path(), "-o site.toml").succeeds().stdout;
        assert!(table.starts_with(&format!("Inside a node, through {name}")), "{table}");
        assert!(table.contains("Fitted") && table.contains(" 262,144 "), "{table}");
        let (text, cluster) = site(folder.path());
        assert!(text.contains("Inside a node: measured") && text.contains("Between nodes: NOT"));
        assert!(cluster.node.is_some() && cluster.model.on(Node).bandwidth_factor.0.len() > 10);
        assert_eq!(entries(folder.path()).len(), 2);

        fs::write(folder.path().join("site.toml"), text.replace("count = 1", "count = 4")).unwrap();
        let program = compile(compiler, "mpi/scenes.c", &["-Wno-stringop-overflow", "-lm"]);
        let mut sim =
            raddle(&["sim", "-n", "4", "--ranks-per-node", "1", "--platform", "site.toml"]);
        sim.args(["--", &program, "converge", "1000"]).current_dir(&folder).succeeds();
    }
}

#[test]
fn a_second_run_keeps_the_path_that_it_does_not_measure() {
    require!(MPIEXEC);
    let folder = scratch();
    calibrate(MPIEXEC, folder.path(), "-o site.toml").succeeds();
    let (_, first) = site(folder.path());
    calibrate(MPIEXEC, folder.path(), "-o site.toml --path network").succeeds();
    let (text, second) = site(folder.path());
    assert_eq!(first.model.on(Node), second.model.on(Node));
    assert_ne!(first.model.on(Network), second.model.on(Network));
    assert!(!text.contains("NOT MEASURED"), "{text}");
}

#[test]
fn ranks_on_two_nodes_give_both_paths() {
    require!(MPIEXEC);
    let (folder, mut mpiexec) = (scratch(), crate::support::command(MPIEXEC));
    // MPICH then takes odd and even ranks to be on different nodes.
    mpiexec.args(["-n", "3"]).env("MPIR_CVAR_ODD_EVEN_CLIQUES", "1").env("UCX_TLS", "self,sm");
    let outcome = under(mpiexec, folder.path(), "-o site.toml").succeeds();
    assert!(outcome.stderr.contains("ranks 0 and 2") && outcome.stderr.contains("ranks 0 and 1"));
    let (text, cluster) = site(folder.path());
    assert!(!text.contains("NOT MEASURED") && cluster.platform.host_count() == 2, "{text}");
}

#[test]
fn an_mpi_is_found_beside_its_launcher_and_may_have_the_standard_abi() {
    let prefix = checkout().join(".tools/mpich-5");
    let standard = prefix.join("lib/libmpi_abi.so");
    require!(standard);
    let (folder, mpiexec) = (scratch(), prefix.join("bin/mpiexec"));
    for options in [String::new(), format!("--mpi {}", standard.display())] {
        let table = calibrate(mpiexec.to_str().unwrap(), folder.path(), &options).succeeds().stdout;
        assert!(table.starts_with("Inside a node, through MPICH 5"), "{table}");
    }
}

#[test]
fn the_simulators_library_is_never_measured() {
    require!(MPIEXEC);
    let folder = scratch();
    raddle(&["install", "--prefix", "."]).current_dir(&folder).succeeds();
    let libraries = folder.path().join("lib/raddle/mpi");
    let stand_in = libraries.join("libmpi.so.12");
    raddle(&["bench", "network", "--mpi", stand_in.to_str().unwrap()])
        .outcome()
        .says(2, &["raddle's simulator"]);
    let mut mpiexec = calibrate(MPIEXEC, folder.path(), "");
    let table = mpiexec.env("LD_LIBRARY_PATH", libraries).succeeds().stdout;
    assert!(table.contains("through MPICH"), "{table}");
}

#[test]
fn mistakes_are_named_and_spoil_no_file() {
    require!(MPIEXEC, "mpiexec.openmpi");
    let alone =
        |library| raddle(&["bench", "network", "--mpi", library]).env("UCX_TLS", "self").outcome();
    alone("libmpich.so.12").says(2, &["at least 2 ranks", "mpiexec -n 2"]);
    alone("/no/libmpi.so").says(2, &["--mpi", "/no/libmpi.so"]);
    alone("libm.so.6").says(2, &["not an MPI library"]);

    let folder = scratch();
    let mut foreign = calibrate("mpiexec.openmpi", folder.path(), "--mpi libmpich.so.12");
    let outcome = foreign.outcome();
    assert!(outcome.status == 2 && outcome.stderr.contains("does not belong"), "{outcome:?}");

    let notes = folder.path().join("notes.toml");
    fs::write(&notes, "title = 'mine'\n").unwrap();
    calibrate(MPIEXEC, folder.path(), "-o notes.toml")
        .outcome()
        .says(2, &["notes.toml:1", "left as it is"]);
    assert_eq!(fs::read_to_string(notes).unwrap(), "title = 'mine'\n");
    assert_eq!(entries(folder.path()).len(), 1);
}
