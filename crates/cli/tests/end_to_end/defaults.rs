//! The settings, and the defaults where the peers fail.

use crate::support::*;

fn probe(situation: &str, settings: &[(&str, &str)]) -> String {
    let [gnu, llvm] = [GCC, CLANG].map(|compiler| {
        run(&[&openmp(compiler, "probe.c"), situation]).envs(settings.iter().copied()).prints()
    });
    assert_eq!(gnu, llvm);
    gnu
}

#[test]
fn thread_counts_follow_the_settings() {
    require!(GCC, CLANG);
    assert_eq!(probe("threads", &[("OMP_NUM_THREADS", "7")]), "7");
    assert_eq!(probe("late_setting", &[("OMP_NUM_THREADS", "7")]), "5");
    assert_eq!(probe("threads", &[("OMP_NUM_THREADS", "7"), ("OMP_THREAD_LIMIT", "4")]), "4");
    assert_eq!(
        probe("threads", &[("OMP_NUM_THREADS", "5000"), ("OMP_DYNAMIC", "true")]),
        probe("threads", &[])
    );
    assert_eq!(probe("nested", &[("OMP_NUM_THREADS", "3")]), "3");
    assert_eq!(probe("nested", &[("OMP_NUM_THREADS", "3"), ("OMP_NESTED", "true")]), "9");
    assert_eq!(probe("nested", &[("OMP_NUM_THREADS", "3,2")]), "6");
    assert_eq!(probe("nested", &[("OMP_NUM_THREADS", "3,2"), ("OMP_MAX_ACTIVE_LEVELS", "1")]), "3");
    assert_eq!(probe("nested", &[("OMP_NUM_THREADS", "3,4"), ("OMP_THREAD_LIMIT", "8")]), "8");
}

#[test]
fn the_thread_count_respects_the_affinity_mask() {
    require!(GCC, "taskset");
    let cpu = raddle_topology::affinity::current().unwrap().first().unwrap().to_string();
    let arguments = ["-c", &cpu, RADDLE, "run", &openmp(GCC, "probe.c"), "threads"];
    assert_eq!(command("taskset").args(arguments).prints(), "1");
}

#[test]
fn the_thread_count_respects_the_cpu_quota() {
    require!(GCC);
    require_that!(
        can_have_own_mounts() && two_cpus().is_some(),
        "it needs a mount namespace and two CPUs"
    );
    // Both versions of cgroups, with the limit on the outermost group.
    let script = r#"mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup
        cut -d: -f3 /proc/self/cgroup | while read -r group; do mkdir -p ".$group" "cpu$group"; touch ".$group/cgroup.controllers"; done
        echo "$1 100000" > cpu.max; echo "$1" > cpu/cpu.cfs_quota_us; echo 100000 > cpu/cpu.cfs_period_us
        shift; exec "$@""#;
    for (quota, threads) in [("50000", "1"), ("150000", "1"), ("200000", "2")] {
        assert_eq!(
            with_own_mounts(script, &[quota, RADDLE, "run", &openmp(GCC, "probe.c"), "threads"])
                .prints(),
            threads
        );
    }
}

#[test]
fn neither_dev_shm_nor_sys_is_needed() {
    require!(CLANG);
    require_that!(can_have_own_mounts(), "it needs a mount namespace");
    let script = r#"mount -t tmpfs -o ro none /dev/shm; mount -t tmpfs none /sys; exec "$@""#;
    let mut command =
        with_own_mounts(script, &[RADDLE, "run", &openmp(CLANG, "probe.c"), "threads"]);
    assert_eq!(command.env("OMP_NUM_THREADS", "3").env("OMP_PROC_BIND", "true").prints(), "3");
}

#[test]
fn a_child_of_fork_can_use_openmp() {
    require!(GCC, CLANG);
    assert_eq!(probe("forks", &[("OMP_NUM_THREADS", "3")]), "3");
}

#[test]
fn idle_threads_sleep_unless_told_otherwise() {
    require!(GCC, CLANG);
    assert_eq!(probe("idle", &[]), "S");
    for setting in
        [("OMP_WAIT_POLICY", "active"), ("KMP_BLOCKTIME", "60000"), ("GOMP_SPINCOUNT", "infinite")]
    {
        assert_eq!(probe("idle", &[setting]), "R", "{setting:?}");
    }
}

#[test]
fn stacks_have_the_size_asked_for() {
    require!(GCC, CLANG);
    assert_eq!(probe("deep_stack", &[("OMP_STACKSIZE", "41M")]), "fits");
    assert_eq!(
        run(&[&openmp(GCC, "probe.c"), "deep_stack"]).env("OMP_STACKSIZE", "30M").outcome().status,
        -11
    );
}

#[test]
fn a_team_shrinks_with_one_warning_when_threads_run_out() {
    require!(GCC, "prlimit");
    let mut limited = command("prlimit");
    limited.args(["--as=1000000000", RADDLE, "run", &openmp(GCC, "probe.c"), "threads"]);
    for (stack, threads) in [("400M", "3"), ("2G", "1")] {
        let outcome = limited.env("OMP_NUM_THREADS", "9").env("OMP_STACKSIZE", stack).outcome();
        assert_eq!(
            outcome.says(0, &[&format!("running with {threads} of 9 threads")]).stdout.trim(),
            threads
        );
    }
}

#[test]
fn each_compiler_keeps_its_usual_choices() {
    require!(GCC, CLANG);
    let answers = |situation| {
        [GCC, CLANG].map(|compiler| {
            run(&[&openmp(compiler, "probe.c"), situation]).env("OMP_NUM_THREADS", "3").prints()
        })
    };
    assert_eq!(answers("schedule"), ["2,1", "1,0"]);
    assert_eq!(answers("rounding"), ["1", if cfg!(target_arch = "x86_64") { "3" } else { "1" }]);
    assert_eq!(probe("schedule", &[("OMP_SCHEDULE", "monotonic:guided,4")]), "80000003,4");
}

#[test]
fn a_bad_setting_gets_one_warning_and_the_default() {
    require!(GCC, CLANG);
    let default = probe("threads", &[]);
    for compiler in [GCC, CLANG] {
        for (name, value) in [
            ("OMP_NUM_THREADS", "many"),
            ("OMP_PLACES", "{0"),
            ("OMP_PLACES", "{60000}"),
            ("OMP_SCHEDULE", "Fast"),
        ] {
            let outcome =
                run(&[&openmp(compiler, "probe.c"), "threads"]).env(name, value).outcome();
            assert_eq!(outcome.says(0, &[&format!("{name}={value}")]).stdout.trim(), default);
        }
    }
}

#[test]
fn a_process_without_openmp_is_left_alone() {
    let mut script = run(&["sh", "-c", "grep Threads /proc/$$/status"]);
    script.envs([
        ("OMP_DISPLAY_ENV", "true"),
        ("OMP_NUM_THREADS", "bad"),
        ("OMP_PROC_BIND", "true"),
    ]);
    assert_eq!(script.prints(), "Threads:\t1");
}

#[test]
fn sanitizer_builds_run() {
    require!(GCC, CLANG);
    for (compiler, sanitizer) in
        [(GCC, "address"), (GCC, "undefined"), (GCC, "leak"), (CLANG, "address")]
    {
        let program =
            compile(compiler, "probe.c", &["-fopenmp", &format!("-fsanitize={sanitizer}"), "-lm"]);
        assert_eq!(run(&[&program, "threads"]).env("OMP_NUM_THREADS", "3").is_served(), "3");
        assert_eq!(run(&["env", "OMP_NUM_THREADS=2", &program, "forks"]).is_served(), "2");
    }
}
