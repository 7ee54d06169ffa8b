//! Full disks, kills, closed pipes, low limits and crowds. None may give a hang, a panic, half a result or a
//! stray process.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::support::*;

const MPICC: &str = "mpicc.mpich";
const KILL: i32 = 9;
const PIPE: i32 = 13;
const TERM: i32 = 15;

const RUN: &str = "run ./app";
const STAT: &str = "stat --json out/result ./app";
const GRAPH: &str = "graph --json out/result ./app";
const SIM: &str = "sim -n 2 --json out/result ./mpi-app";
const SWEEP: &str = "sim -n 2,3 --repeat 1 --json out/result ./mpi-app";
const CHECK: &str = "check -n 2 --json out/result ./mpi-app";
const REPORT: &str = "report saved.json --json out/result";
const CAPTURE: &str = "topo capture out/result";
const INSTALL: &str = "install --prefix out";
const SAVING: [&str; 8] = [STAT, GRAPH, SIM, SWEEP, CHECK, REPORT, CAPTURE, INSTALL];
const OLD: &str = "an older file";

/// The folder in which a command runs. Its processes are known by that.
struct Site {
    folder: tempfile::TempDir,
    line: String,
}

impl Site {
    fn new(line: &str) -> Self {
        let site = Self { folder: scratch(), line: line.into() };
        for (target, name) in [
            (openmp(GCC, "app.c").into(), "app"),
            (compile(MPICC, "app.c", &["-DRANKS"]).into(), "mpi-app"),
            (source("../stored/results-1/stat.json"), "saved.json"),
        ] {
            symlink::<PathBuf, _>(target, site.path(name)).unwrap();
        }
        fs::create_dir(site.path("tmp")).unwrap();
        fs::create_dir_all(site.result().parent().unwrap()).unwrap();
        fs::write(site.result(), OLD).unwrap();
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The first file that the command replaces.
    fn result(&self) -> PathBuf {
        match self.line.as_str() {
            INSTALL => self.path("out/lib/raddle/libgomp-raddle.so.1"),
            _ => self.path("out/result"),
        }
    }

    /// `wrapper` is given raddle and its arguments.
    fn prepare(&self, mut wrapper: Command) -> Command {
        wrapper.arg(RADDLE).args(self.line.split(' ')).current_dir(&self.folder);
        // Rust's backtrace can hang when memory is short.
        wrapper.env("TMPDIR", self.path("tmp")).env_remove("RUST_BACKTRACE");
        wrapper.stdout(Stdio::piped()).stderr(Stdio::piped());
        wrapper
    }

    /// `script` is given them as `"$@"`.
    fn shell(&self, script: &str) -> Command {
        let mut shell = command("sh");
        shell.args(["-ec", script, "sh"]);
        self.prepare(shell)
    }

    /// The process gets `signal` as it makes that system call for the `nth` time.
    fn signalled(&self, signal: i32, call: &str, nth: usize) -> Command {
        self.shell(&format!(
            "exec strace -o log -e inject={call}:signal={signal}:when={nth} \"$@\""
        ))
    }

    fn processes(&self) -> Vec<String> {
        let here = self.folder.path().canonicalize().unwrap();
        let is_here =
            |process: &PathBuf| process.join("cwd").read_link().is_ok_and(|it| it == here);
        let all = entries(Path::new("/proc")).into_iter();
        all.filter(is_here).map(|path| path.file_name().unwrap().display().to_string()).collect()
    }

    /// Runs it, and fails on a hang, a panic or a stray process.
    #[track_caller]
    fn run(&self, command: &mut Command) -> Outcome {
        let mut child = command.spawn().unwrap();
        child.wait().unwrap();
        // Orphans are sent their signal at once, but take a moment to go.
        let start = Instant::now();
        while !self.processes().is_empty() && start.elapsed() < Duration::from_secs(30) {
            thread::sleep(Duration::from_millis(2));
        }
        let strays = self.processes();
        if !strays.is_empty() {
            crate::support::command("kill").arg("-9").args(&strays).outcome();
            panic!("{command:?} has left {strays:?}");
        }
        let outcome = Outcome::from(child.wait_with_output().unwrap());
        let is_hang = outcome.status == 124;
        assert!(!is_hang && !outcome.stderr.contains("panicked"), "{command:?}: {outcome:?}");
        outcome
    }

    fn has_old_result(&self) -> bool {
        fs::read(self.result()).unwrap() == OLD.as_bytes()
    }

    fn has_new_result(&self) -> bool {
        let bytes = fs::read(self.result()).unwrap();
        match self.line.as_str() {
            INSTALL => bytes == fs::read(cached_runtime()).unwrap(),
            _ => serde_json::from_slice::<serde_json::Value>(&bytes).is_ok(),
        }
    }

    /// Drafts and temporary files.
    fn litter(&self) -> String {
        command("find")
            .args(["tmp", "out", "-path", "tmp/*", "-o", "-name", ".*"])
            .current_dir(&self.folder)
            .prints()
    }

    #[track_caller]
    fn is_untouched_after(&self, outcome: &Outcome) {
        let litter = self.litter();
        assert!(self.has_old_result() && litter.is_empty(), "{}: {litter} {outcome:?}", self.line);
    }
}

/// After it, no command has to write the cache.
fn cached_runtime() -> PathBuf {
    Path::new(&raddle(&["library"]).prints()).with_file_name("../libgomp-raddle.so.1")
}

/// Makes `folder` a disk of its own that is full, and copies back what is on it afterwards.
fn on_full_disk(site: &Site, folder: &str) -> Command {
    let script = format!(
        r#"mkdir -p {folder}; mv {folder} kept; mkdir {folder}; mount -t tmpfs -o size=64k,mode=755 none {folder}
        cp -a kept/. {folder}; ! cat /dev/zero > {folder}/filling 2> /dev/null
        "$@" && status=0 || status=$?
        rm -r kept {folder}/filling; cp -a {folder} kept; umount {folder}; mv -T kept {folder}; exit $status"#
    );
    site.prepare(with_own_mounts(&script, &[]))
}

#[test]
fn a_full_disk_is_named_and_the_older_result_survives() {
    require!(GCC, MPICC);
    require_that!(can_have_own_mounts(), "it needs a mount namespace");
    for site in SAVING.map(Site::new) {
        let outcome = site.run(&mut on_full_disk(&site, "out"));
        let last = outcome.stderr.lines().last().unwrap();
        assert!(outcome.status == 2 && last.starts_with("raddle: cannot write"), "{outcome:?}");
        assert!(last.ends_with("No space left on device (os error 28)"), "{last}");
        site.is_untouched_after(&outcome);
    }
}

#[test]
fn a_full_cache_is_passed_over() {
    require!(GCC, MPICC);
    require_that!(can_have_own_mounts(), "it needs a mount namespace");
    for site in [RUN, SIM].map(Site::new) {
        let mut command = on_full_disk(&site, "cache");
        let outcome = site.run(command.env("XDG_CACHE_HOME", site.path("cache")));
        assert!(outcome.status == 0 && outcome.stdout == "10 tasks\n", "{outcome:?}");
        assert!(site.litter().contains("/libgomp-raddle.so.1"), "{outcome:?}");
    }
}

#[test]
fn a_program_outlives_a_recording_that_has_no_room() {
    require!(GCC, MPICC);
    require_that!(can_have_own_mounts(), "it needs a mount namespace");
    cached_runtime();
    // A stream is cut short in its middle, and a tally is never begun.
    for site in ["graph ./app 50000", "stat ./app 50000"].map(Site::new) {
        let limited = site.shell("exec prlimit --fsize=100000 \"$@\"");
        for mut command in [limited, on_full_disk(&site, "tmp")] {
            let outcome = site.run(&mut command);
            assert!(outcome.status == 0 && outcome.stdout == "50000 tasks\n", "{outcome:?}");
            let says = |note| outcome.stderr.contains(note);
            assert!(says("recording ends early") || says("lacks some threads"), "{outcome:?}");
            assert_eq!(site.litter(), "");
        }
    }
}

#[test]
fn a_limit_on_file_sizes_is_named_and_the_older_result_survives() {
    require!(GCC, MPICC);
    cached_runtime();
    for site in SAVING.map(Site::new) {
        let outcome = site.run(&mut site.shell("exec prlimit --core=0 --fsize=200 \"$@\""));
        assert!(outcome.status == 2 && outcome.stderr.contains("File too large"), "{outcome:?}");
        site.is_untouched_after(&outcome);
    }
    let site = Site::new("sim -n 200 ./mpi-app");
    let outcome = site.run(&mut site.shell("exec prlimit --fsize=10000000000 \"$@\""));
    assert_eq!(outcome.status, 0, "{outcome:?}");
}

#[test]
fn a_kill_while_a_trace_replaces_another_leaves_one_of_them() {
    require!(GCC, MPICC, "strace");
    cached_runtime();
    for rename in 1..=5 {
        let mut site = Site::new("sim -n 2 --trace run --host-speed 1Gflop/s ./mpi-app");
        assert_eq!(site.run(&mut site.shell("\"$@\"")).status, 0);
        site.line = site.line.replace("-n 2", "-n 3");
        assert_eq!(site.run(&mut site.signalled(KILL, "/^rename", rename)).status, -KILL);
        site.line = "sim --replay run".into();
        let outcome = site.run(&mut site.shell("\"$@\""));
        outcome.says(0, &[if rename == 1 { "on 2 ranks" } else { "on 3 ranks" }]);
    }
}

#[test]
fn a_signal_in_the_middle_of_a_write_leaves_one_whole_result() {
    require!(GCC, MPICC, "strace");
    cached_runtime();
    for line in SAVING {
        let site = Site::new(line);
        let outcome = site.run(&mut site.signalled(KILL, "fsync", 1));
        assert!(outcome.status == -KILL && site.has_old_result(), "{line}: {outcome:?}");

        let site = Site::new(line);
        let outcome = site.run(&mut site.signalled(TERM, "fsync", 1));
        assert!(site.has_new_result() && site.litter().is_empty(), "{line}: {outcome:?}");
        // The simulator has a thread for signals, which one for this thread does not reach.
        assert!(outcome.status == -TERM || line == SIM, "{line}: {outcome:?}");
    }
}

#[test]
fn a_cache_that_a_kill_has_left_half_unpacked_is_mended() {
    require!(GCC, MPICC, "strace");
    // The first library, one of its links, and libraries in each further folder.
    let moments = [("fsync", 1), ("/^symlink", 2), ("fsync", 4), ("fsync", 6)];
    for (signal, (call, nth)) in [KILL, TERM].into_iter().flat_map(|it| moments.map(|at| (it, at)))
    {
        let (mut site, cache) = (Site::new(RUN), scratch());
        let mut launch = site.signalled(signal, call, nth);
        assert_eq!(site.run(launch.env("XDG_CACHE_HOME", cache.path())).status, -signal);
        let drafts = command("find").arg(cache.path()).args(["-name", ".raddle-*"]).prints();
        assert!(signal == KILL || drafts.is_empty(), "{drafts}");

        site.line = SIM.into();
        let outcome = site.run(site.shell("\"$@\"").env("XDG_CACHE_HOME", cache.path()));
        assert!(outcome.status == 0 && site.litter().is_empty(), "{outcome:?}");
        run(&["./app"]).current_dir(&site.folder).env("XDG_CACHE_HOME", cache.path()).is_served();
    }
}

#[test]
fn no_process_outlives_a_raddle_that_is_killed() {
    require!(GCC, MPICC);
    let mut lines = [RUN, STAT, GRAPH, "stat -o parts/ ./app"].map(String::from).to_vec();
    for start in ["sim -n 3", "sim -n 3,4", "check -n 3", "check -n 3 --explore"] {
        let hostings = ["./mpi-app", "--isolate ./mpi-app", "./wrapper"];
        lines.extend(hostings.map(|rest| format!("{start} --json out/result {rest}")));
    }
    for (line, signal) in lines.iter().flat_map(|line| [(line, KILL), (line, TERM)]) {
        let site = Site::new(&format!("{line} 1 linger"));
        write_script(&site.path("wrapper"), "#!/bin/sh\n./mpi-app \"$@\"; exit");
        // An input that never ends keeps the process that feeds it to each run.
        let (input, _writer) = io::pipe().unwrap();
        let killer = format!("until [ -e ready ]; do sleep 0.01; done; kill -{signal} $$");
        let outcome = site.run(site.shell(&format!("({killer}) & exec \"$@\"")).stdin(input));
        assert_eq!(outcome.status, -signal, "{line}: {outcome:?}");
        assert!(site.has_old_result() || signal == TERM && site.has_new_result(), "{line}");
        assert!(signal == KILL || site.litter().is_empty(), "{line}");
    }
}

/// The child is held up before it asks to be killed with its parent, which is killed as it first waits.
#[test]
fn a_child_that_is_orphaned_at_birth_does_not_run() {
    require!(GCC, MPICC, "strace");
    let site = Site::new(&format!("{CHECK} 1 linger"));
    let faults = "-e inject=prctl:delay_enter=500ms:when=1 -e inject=wait4:signal=KILL:when=1";
    let outcome = site.run(&mut site.shell(&format!("exec strace -f -o log {faults} \"$@\"")));
    assert_eq!(outcome.status, -KILL, "{outcome:?}");
}

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

#[test]
fn a_closed_pipe_for_raddles_messages_costs_no_result() {
    require!(GCC, MPICC);
    for site in SAVING.map(Site::new) {
        let outcome = site.run(site.shell("exec \"$@\"").stderr(closed_pipe()));
        assert!(outcome.status == 0 && site.has_new_result(), "{}: {outcome:?}", site.line);
        assert_eq!(site.litter(), "");
    }
}

#[test]
fn a_closed_or_full_output_ends_a_command_with_a_failure() {
    require!(GCC, MPICC);
    for site in SAVING
        .into_iter()
        .chain([RUN, "topo capture -"])
        .filter(|line| *line != CAPTURE)
        .map(Site::new)
    {
        let outcome = site.run(site.shell("exec \"$@\"").stdout(closed_pipe()));
        assert!([-PIPE, 128 + PIPE].contains(&outcome.status), "{}: {outcome:?}", site.line);
        assert!((site.has_old_result() || site.has_new_result()) && site.litter().is_empty());
        if !site.line.ends_with("app") {
            let outcome = site.run(&mut site.shell("exec \"$@\" > /dev/full"));
            outcome.says(2, &["standard output", "No space"]);
        }
    }
}

#[test]
fn low_limits_give_a_result_or_a_message() {
    require!(GCC, MPICC);
    cached_runtime();
    let limits = ["nofile=4", "nofile=6", "nofile=9", "nofile=13", "data=30000000", "as=150000000"];
    for line in SAVING.into_iter().chain([RUN]) {
        for limit in limits {
            let site = Site::new(line);
            let outcome =
                site.run(&mut site.shell(&format!("exec prlimit --core=0 --{limit} \"$@\"")));
            let is_fine = match outcome.status {
                0 => line == RUN || site.has_new_result(),
                2 | 126 => {
                    outcome.stderr.contains("raddle: ")
                        && (site.has_old_result() || site.has_new_result())
                }
                _ => false,
            };
            assert!(is_fine && site.litter().is_empty(), "{line} with {limit}: {outcome:?}");
        }
    }
}

#[test]
fn a_graph_is_analysed_without_room_for_threads() {
    require!(GCC, MPICC);
    let site = Site::new(GRAPH);
    let outcome =
        site.run(site.shell("exec \"$@\"").env("RUST_MIN_STACK", (1u64 << 60).to_string()));
    assert!(outcome.status == 0 && outcome.stderr.contains("Predicted"), "{outcome:?}");
}

#[test]
fn a_hundred_commands_share_an_empty_cache_and_one_result() {
    require!(GCC, MPICC);
    let (site, cache) = (Site::new(RUN), scratch());
    let lines = SAVING.into_iter().chain([RUN; 12]).cycle().take(100);
    let (gate, opener) = io::pipe().unwrap();
    let start = |line: &str| {
        let mut waiting = command("sh");
        waiting.args(["-c", "read _; exec \"$@\"", "sh", RADDLE]).args(line.split(' '));
        waiting.env("XDG_CACHE_HOME", cache.path()).env("TMPDIR", site.path("tmp"));
        waiting.stdin(gate.try_clone().unwrap()).stdout(Stdio::null()).stderr(Stdio::piped());
        waiting.env("OMP_DISPLAY_ENV", "true").current_dir(&site.folder).spawn().unwrap()
    };
    let children: Vec<_> = lines.map(|line| (line, start(line))).collect();
    drop(opener);
    for (line, child) in children {
        let outcome = Outcome::from(child.wait_with_output().unwrap());
        let is_served = !line.contains("./app") || outcome.stderr.contains(BANNER);
        assert!(outcome.status == 0 && is_served, "{line}: {outcome:?}");
    }
    assert!(site.has_new_result() && site.litter().is_empty() && site.processes().is_empty());
}
