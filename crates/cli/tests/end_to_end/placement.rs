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

#[test]
fn pin_places_plain_threads() {
    require!(GCC);
    let Some([a, b]) = two_cpus() else { return skip("it needs two CPUs") };
    let helper = compile(GCC, "pthreads.c", &["-DHELPER", "-shared", "-fPIC"]);
    let list = format!("{b},{a}");
    for flags in [&[][..], &["-Wl,--no-as-needed", &helper], &["-fsanitize=address"]] {
        let program = compile(GCC, "pthreads.c", flags);
        for runtime in ["raddle", "native"] {
            let pinned = |arguments: &[&str]| {
                run(&["--pin", &list, "--omp", runtime, &program]).args(arguments).prints()
            };
            assert_eq!(pinned(&["3"]), format!("{a},{b} | {a} {b} {a} | {b} | {a},{b}"));
            assert_eq!(
                pinned(&["1", &b.to_string()]),
                format!("{a},{b} | {b} | {a},{b} | {a},{b}")
            );
        }
    }
    // A narrower mask from further in stands.
    let program = compile(GCC, "pthreads.c", &[]);
    assert_eq!(
        run(&["--pin", &list, "taskset", "-c", &a.to_string(), &program, "2"]).prints(),
        format!("{a} | {a} {a} | {a} | {a}")
    );
    let sealed = compile(GCC, "pthreads.c", &["-static"]);
    run(&["--pin", &list, &sealed, "1"])
        .outcome()
        .says(0, &["statically linked", "only OpenMP's threads"]);
}

#[test]
fn plain_threads_do_not_narrow_the_team() {
    require!(GCC, CLANG);
    let Some([a, b]) = two_cpus() else { return skip("it needs two CPUs") };
    for compiler in [GCC, CLANG] {
        for runtime in ["raddle", "native"] {
            for situation in ["cpus_after_a_plain_thread", "cpus_from_a_plain_thread"] {
                let options = [
                    "--pin",
                    &format!("{b},{a}"),
                    "--omp",
                    runtime,
                    &openmp(compiler, "probe.c"),
                    situation,
                ];
                assert_eq!(run(&options).prints(), format!("{b} {a}"));
            }
        }
    }
}

/// The runtime reads a captured machine's `/sys`, of which it may use two CPUs.
#[test]
fn threads_are_placed_on_a_cache_above_packages() {
    require!(machines(), GCC, "tar", "bzip2");
    require_that!(
        can_have_own_mounts() && two_cpus() == Some([0, 1]),
        "it needs a mount namespace and CPUs 0 and 1"
    );
    let folder = scratch();
    unpack("made-l2-above-packages", folder.path());
    let script = r#"mount --bind "$1/sys/devices/system" /sys/devices/system; shift; exec taskset -c 0,1 "$@""#;
    for (places, cpus) in [
        ("ll_caches", "0,1 0,1"),
        ("sockets", "0,1 0,1"),
        ("numa_domains", "0,1 0,1"),
        ("cores", "0 1"),
    ] {
        let mut inside = with_own_mounts(
            script,
            &[folder.path().to_str().unwrap(), RADDLE, "run", &openmp(GCC, "probe.c"), "cpus"],
        );
        assert_eq!(inside.env("OMP_PLACES", places).prints(), cpus);
    }
}
