//! `--pin`, `OMP_PLACES` and `OMP_PROC_BIND`, by the kernel's account of where threads may run.

use crate::support::*;

#[test]
fn pin_gives_each_thread_its_cpu() {
    require!(GCC, CLANG);
    let Some([a, b]) = two_cpus() else { return skip("it needs two CPUs") };
    for compiler in [GCC, CLANG] {
        let program = openmp(compiler, "probe.c");
        for runtime in ["raddle", "native"] {
            for list in [format!("{b},{a}"), format!("{b}"), format!("{a},{b},{b},{a}")] {
                let mut pinned = run(&["--pin", &list, "--omp", runtime, "--", &program, "cpus"]);
                assert_eq!(pinned.env("OMP_PROC_BIND", "false").prints(), list.replace(',', " "));
            }
        }
    }
}

#[test]
fn places_and_policies() {
    require!(GCC);
    let Some([a, b]) = two_cpus() else { return skip("it needs two CPUs") };
    let program = openmp(GCC, "probe.c");
    let cpus = |settings: &[(&str, &str)]| {
        let mut confined = command("taskset");
        confined.args(["-c", &format!("{a},{b}"), RADDLE, "run", &program, "cpus"]);
        confined.envs(settings.iter().copied()).prints()
    };
    let four = ("OMP_PLACES", &*format!("{{{b}}},{{{b}}},{{{a}}},{{{a},{b}}}"));
    assert_eq!(cpus(&[]), format!("{a},{b} {a},{b}"));
    assert_eq!(cpus(&[four, ("OMP_PROC_BIND", "false")]), format!("{a},{b} {a},{b}"));
    assert_eq!(cpus(&[four]), format!("{b} {b}"));
    assert_eq!(cpus(&[four, ("OMP_PROC_BIND", "spread")]), format!("{b} {a}"));
    assert_eq!(cpus(&[four, ("OMP_NUM_THREADS", "5")]), format!("{b} {b} {b} {a} {a},{b}"));
    assert_eq!(cpus(&[("OMP_PLACES", "threads")]), format!("{a} {b}"));
    assert_eq!(
        cpus(&[("OMP_PLACES", "threads"), ("OMP_PROC_BIND", "primary")]),
        format!("{a} {a}")
    );
    assert_eq!(cpus(&[("GOMP_CPU_AFFINITY", &format!("{b} {a}"))]), format!("{b} {a}"));

    let mut queries = run(&[&program, "places"]);
    assert_eq!(
        queries.envs([four, ("OMP_NUM_THREADS", "2")]).prints(),
        "4 places, policy 1: 0 in 0+2 2 in 2+2"
    );
}

#[test]
fn affinity_is_displayed_once_for_each_thread() {
    require!(GCC);
    let Some([a, b]) = two_cpus() else { return skip("it needs two CPUs") };
    let mut pinned = run(&["--pin", &format!("{b},{a}"), &openmp(GCC, "probe.c"), "rounding"]);
    let outcome = pinned
        .envs([("OMP_DISPLAY_AFFINITY", "true"), ("OMP_AFFINITY_FORMAT", "%n on %A")])
        .succeeds();
    let mut lines: Vec<&str> = outcome.stderr.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, [format!("0 on {b}"), format!("1 on {a}")]);
}

#[test]
fn the_topology_is_read_only_when_needed() {
    require!(GCC, "strace");
    let reads_sysfs = |places: &str| {
        let mut traced = command("strace");
        traced.args(["-f", "-e", "trace=%file", RADDLE, "run", &openmp(GCC, "probe.c"), "threads"]);
        traced
            .env("OMP_NUM_THREADS", "2")
            .env("OMP_PLACES", places)
            .succeeds()
            .stderr
            .contains("/topology/")
    };
    assert!(reads_sysfs("cores"));
    assert!(!reads_sysfs("{0:1024}"));
}
