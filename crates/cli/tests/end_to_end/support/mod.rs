//! Building the test programs, running them, and skipping what this machine cannot do.

pub mod profiles;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::panic::{RefUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::{env, fs};

pub const RADDLE: &str = env!("CARGO_BIN_EXE_raddle");
pub const GCC: &str = "gcc";
pub const CLANG: &str = "clang-22";
/// How `OMP_DISPLAY_ENV` shows that raddle's runtime served.
pub const BANNER: &str = "RUNTIME = 'raddle ";
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
/// Turns a hang into a failure.
const TIME_LIMIT: &str = "300";

/// Ends the test unless all these programs are on `PATH` or these absolute paths exist.
macro_rules! require {
    ($($needed:expr),+) => {$(
        require_that!($crate::support::exists($needed.as_ref()), format!("{:?} is missing", $needed));
    )+};
}

macro_rules! require_that {
    ($condition:expr, $reason:expr) => {
        if !$condition {
            return $crate::support::skip(&$reason);
        }
    };
}

pub fn exists(needed: &Path) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap()).any(|folder| folder.join(needed).exists())
}

pub fn skip(reason: &str) {
    assert!(env::var("CI").as_deref() != Ok("true"), "{reason}");
    skip_anywhere(reason);
}

/// For what not even CI can install, such as a PMU.
pub fn skip_anywhere(reason: &str) {
    // The test harness captures `eprintln!`, but not this.
    let test = std::thread::current();
    let line = format!("SKIPPED {}: {reason}\n", test.name().unwrap());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// For a check of measured times, which a stall of a virtual machine can spoil. A fault fails every try.
#[track_caller]
pub fn despite_stalls(check: impl Fn() + RefUnwindSafe) {
    if (0..2).all(|_| catch_unwind(&check).is_err()) {
        check();
    }
}

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The captured machines, with what hwloc sees in them.
pub fn machines() -> PathBuf {
    checkout().join("../shared/machines")
}

/// The path of a captured root or XML file.
pub fn machine(name: &str) -> String {
    let file = if name.ends_with(".xml") {
        format!("xml/{name}")
    } else {
        format!("roots/{name}.tar.bz2")
    };
    machines().join(file).to_str().unwrap().into()
}

/// Unpacks a captured root into `folder`.
pub fn unpack(name: &str, folder: &Path) {
    command("tar")
        .args(["xf", &machine(name), "--strip-components=1", "-C"])
        .arg(folder)
        .succeeds();
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name)
}

pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(SCRATCH).unwrap()
}

/// Compiles a test program, once for all the tests that want it alike.
pub fn compile(compiler: &str, name: &str, flags: &[&str]) -> String {
    static BUILT: LazyLock<Mutex<HashMap<String, Arc<OnceLock<()>>>>> =
        LazyLock::new(Mutex::default);
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((compiler, name, flags));
    let output = format!("{SCRATCH}/{}-{hash:016x}", name.replace('/', "-"));
    let once = BUILT.lock().unwrap().entry(output.clone()).or_default().clone();
    once.get_or_init(|| {
        // Another run of the tests may be using the last one.
        let own = format!("{output}.{}", std::process::id());
        command(compiler).arg(source(name)).args(["-O1", "-o", &own]).args(flags).succeeds();
        fs::rename(own, &output).unwrap();
    });
    output
}

pub fn openmp(compiler: &str, name: &str) -> String {
    compile(compiler, name, &["-fopenmp", "-lm", "-latomic"])
}

/// With source lines, OpenMP 5.1, and the header for record and replay.
pub fn with_tasks(compiler: &str, name: &str) -> String {
    let include = format!("-I{}/crates/launch/include", checkout().display());
    let version = if compiler.starts_with("clang") { "-fopenmp-version=51" } else { "-fopenmp" };
    compile(compiler, name, &["-g", "-fopenmp", version, &include, "-lm", "-latomic"])
}

/// A command with a time limit, and with none of the settings of whoever runs the tests.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.arg(TIME_LIMIT).arg(program).stdin(Stdio::null());
    for (name, _) in env::vars_os() {
        if ["OMP_", "GOMP_", "KMP_", "LD_", "RADDLE_"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
    command.env("XDG_CACHE_HOME", SCRATCH).current_dir(SCRATCH);
    command
}

pub fn raddle(arguments: &[&str]) -> Command {
    let mut command = command(RADDLE);
    command.args(arguments);
    command
}

/// `raddle run`.
pub fn run(arguments: &[&str]) -> Command {
    raddle(&[&["run"], arguments].concat())
}

/// Runs `script` as root of a mount namespace of its own, with `arguments` as `$1` and on.
pub fn with_own_mounts(script: &str, arguments: &[&str]) -> Command {
    let mut command = command("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-ec", script, "sh"]).args(arguments);
    command
}

pub fn can_have_own_mounts() -> bool {
    with_own_mounts("true", &[]).outcome().status == 0
}

/// The first two CPUs that the tests may use.
pub fn two_cpus() -> Option<[u32; 2]> {
    let allowed = raddle_topology::affinity::current().unwrap();
    let mut cpus = allowed.iter();
    Some([cpus.next()?, cpus.next()?])
}

pub fn write_script(path: &Path, text: &str) -> String {
    // A child writes it, since a descriptor of ours could leak into another test's child and make
    // the file busy.
    command("sh")
        .args(["-c", r#"printf %s "$1" > "$0"; chmod +x "$0""#])
        .arg(path)
        .arg(text)
        .succeeds();
    path.to_str().unwrap().into()
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

#[derive(Debug)]
pub struct Outcome {
    /// Negative for a signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let status = output.status.code().unwrap_or_else(|| -output.status.signal().unwrap());
        Self { status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Outcome {
    /// Checks the status, and that standard error is one message of raddle's with all of `parts`.
    #[track_caller]
    pub fn says(self, status: i32, parts: &[&str]) -> Self {
        let unindented =
            self.stderr.lines().filter(|line| !line.is_empty() && !line.starts_with("  "));
        let is_one_line = self.stderr.starts_with("raddle: ") && unindented.count() == 1;
        let has_parts = parts.iter().all(|part| self.stderr.contains(part));
        assert!(
            self.status == status && is_one_line && has_parts,
            "expected {status} and {parts:?}: {self:?}"
        );
        self
    }
}

pub trait Run {
    fn outcome(&mut self) -> Outcome;

    #[track_caller]
    fn succeeds(&mut self) -> Outcome;

    /// The trimmed output of a run that succeeds without a word on standard error.
    #[track_caller]
    fn prints(&mut self) -> String;

    /// The output of a run that raddle's runtime served without a complaint.
    #[track_caller]
    fn is_served(&mut self) -> String;
}

impl Run for Command {
    fn outcome(&mut self) -> Outcome {
        self.output().unwrap().into()
    }

    fn succeeds(&mut self) -> Outcome {
        let outcome = self.outcome();
        assert_eq!(outcome.status, 0, "{self:?}\n{}\n{}", outcome.stdout, outcome.stderr);
        outcome
    }

    fn prints(&mut self) -> String {
        let outcome = self.succeeds();
        assert_eq!(outcome.stderr, "", "{self:?}");
        outcome.stdout.trim().into()
    }

    fn is_served(&mut self) -> String {
        let outcome = self.env("OMP_DISPLAY_ENV", "true").succeeds();
        assert!(
            outcome.stderr.contains(BANNER) && !outcome.stderr.contains("raddle: "),
            "{self:?}: {outcome:?}"
        );
        outcome.stdout.trim().into()
    }
}
