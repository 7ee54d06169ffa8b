//! Profiling the programs with planted faults.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::*;

/// Each with its compiler and its launcher.
pub const MPIS: [(&str, &str); 2] =
    [("mpicc.mpich", "mpiexec.mpich"), ("mpicc.openmpi", "mpiexec.openmpi")];

pub fn threads(compiler: &str) -> String {
    compile(compiler, "profile/threads.c", &["-g", "-fopenmp"])
}

pub fn ranks(compiler: &str) -> String {
    compile(compiler, "profile/ranks.c", &["-g"])
}

/// Two with the same code, which is on line 100 of one and 200 of the other.
pub fn reloaded_libraries(compiler: &str, flag: &str) -> [String; 2] {
    ["-DLINE=100", "-DLINE=200"].map(|line| {
        compile(compiler, "profile/reloading.c", &["-g", flag, line, "-shared", "-fPIC"])
    })
}

/// The line of a test program that ends in this comment.
pub fn line_of(program: &str, comment: &str) -> u64 {
    let text = fs::read_to_string(source(&format!("profile/{program}"))).unwrap();
    let ends = [format!("/* {comment} */"), format!("! {comment}")];
    text.lines().position(|line| ends.iter().any(|end| line.ends_with(end))).unwrap() as u64 + 1
}

/// The result of `raddle stat` on two threads.
pub fn profiled(options: &[&str], command: &[&str]) -> (Outcome, Value) {
    let (folder, temporary) = (scratch(), scratch());
    let mut stat = raddle(&[&["stat", "--json", "out"], options, &["--"], command].concat());
    let outcome = stat
        .current_dir(&folder)
        .env("OMP_NUM_THREADS", "2")
        .env("TMPDIR", temporary.path())
        .outcome();
    assert_eq!(entries(temporary.path()).len(), 0);
    let json = fs::read(folder.path().join("out")).unwrap_or_else(|_| panic!("{outcome:?}"));
    (outcome, serde_json::from_slice(&json).unwrap())
}

/// It starts two ranks.
pub fn launcher(name: &str) -> Command {
    let mut launcher = command(name);
    let allowances = [
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_rmaps_base_oversubscribe",
    ];
    // No rank may look for a network.
    launcher
        .envs(allowances.map(|name| (name, "1")))
        .env("OMPI_MCA_btl", "self,vader")
        .env("UCX_TLS", "self,sm")
        .args(["-n", "2"]);
    launcher
}

pub fn report_of(path: &Path) -> Value {
    serde_json::from_str(&raddle(&["report", "--json", "-"]).arg(path).prints()).unwrap()
}

/// The merged result of two ranks.
pub fn launched(name: &str, options: &[&str], command: &[&str]) -> (Outcome, Value) {
    let folder = scratch();
    let outcome = launcher(name)
        .args([RADDLE, "stat", "-o", "run"])
        .args(options)
        .arg("--")
        .args(command)
        .current_dir(&folder)
        .outcome();
    assert!(folder.path().join("run/rank-0.json").exists(), "{outcome:?}");
    (outcome, report_of(&folder.path().join("run")))
}
