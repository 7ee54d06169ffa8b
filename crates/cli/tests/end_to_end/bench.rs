//! `raddle bench`. Nothing here depends on how fast the machine is.

use std::fs;
use std::path::Path;
use std::process::Command;

use raddle_topology::{Measurements, affinity, file};
use serde_json::Value;

use crate::support::{
    RADDLE, Run, can_have_own_mounts, command, entries, raddle, scratch, skip_anywhere, two_cpus,
    with_own_mounts,
};

/// Its cache is in `home`, so that other tests never find its figures.
fn in_home(home: &Path, arguments: &str) -> Command {
    let mut command = raddle(&arguments.split(' ').collect::<Vec<_>>());
    command.env("XDG_CACHE_HOME", home).current_dir(home);
    command
}

fn bench(arguments: &str) -> Command {
    let mut command = raddle(&["bench"]);
    command.args(arguments.split(' '));
    command
}

fn results(arguments: &str) -> Vec<Value> {
    let json = bench(&format!("{arguments} --time 0.002 --json -")).prints();
    serde_json::from_str::<Value>(&json).unwrap()["results"].as_array().unwrap().clone()
}

fn captured(mut capture: Command) -> Option<Measurements> {
    file::read(capture.prints().as_bytes()).unwrap().measured
}

#[test]
fn bytes_and_flops_are_counted_as_likwid_bench_counts_them() {
    // The bytes and the FLOPs for each element, from `likwid-bench -l`.
    for (kernels, bytes, flops) in [
        ("load store store_mem", 8.0, 0.0),
        ("copy copy_mem", 16.0, 0.0),
        ("stream stream_mem", 24.0, 2.0),
        ("triad triad_mem", 32.0, 2.0),
        ("peakflops", 8.0, 30.0),
        ("peakflops_sp", 4.0, 30.0),
    ] {
        let results = results(&format!("{kernels} --size 24kB,9MB"));
        assert_eq!(results.len(), 2 * kernels.split(' ').count());
        for (result, asked) in results.iter().zip([24e3, 9e6].iter().cycle()) {
            let [gb, gflop, size] =
                ["gb_per_s", "gflop_per_s", "bytes"].map(|key| result[key].as_f64().unwrap());
            assert!(gb > 0.0 && (gflop / gb - flops / bytes).abs() < 1e-9, "{result}");
            assert!((0.9..=1.0).contains(&(size / asked)), "{result}");
        }
    }
}

#[test]
fn threads_go_where_they_are_pinned_and_stay_inside_the_mask() {
    require_that!(two_cpus().is_some(), "it needs two CPUs");
    let [first, second] = two_cpus().unwrap();
    let result = &results(&format!("latency --size 32KiB --pin {second},{first},{second}"))[0];
    assert_eq!((&result["threads"], &result["bytes"]), (&3.into(), &(3 * 10_752).into()));
    assert!(result["latency_ns"].as_f64().unwrap() > 0.0);

    let confined = |arguments: &str| {
        let mut taskset = command("taskset");
        taskset.args(["-c", &second.to_string(), RADDLE, "bench"]).args(arguments.split(' '));
        taskset.outcome()
    };
    let json: Value =
        serde_json::from_str(&confined("load -s 4kB --time 0.002 --json -").stdout).unwrap();
    assert_eq!(json["results"][0]["cpus"], second.to_string());
    confined("load --threads 2").says(2, &["allow 1 CPU"]);
    confined(&format!("load --pin {first}")).says(2, &["is forbidden"]);
}

#[test]
fn an_instruction_set_can_be_chosen() {
    let (own, foreign) =
        if cfg!(target_arch = "x86_64") { ("sse2", "neon") } else { ("neon", "sse2") };
    assert_eq!(results(&format!("triad -s 24kB --isa {own}"))[0]["instruction_set"], own);
    let refusal = bench(&format!("triad --isa {foreign}")).outcome();
    assert!(refusal.status == 2 && refusal.stderr.contains(&format!("this CPU has no {foreign}")));
    if own == "sse2" {
        let result = &results("stream_mem_sse_fma -s 24kB")[0];
        assert_eq!([&result["kernel"], &result["instruction_set"]], ["stream_mem", own]);
    }
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    for (arguments, cause) in [
        ("traid", "did you mean `triad`?"),
        ("triad --size 100", "needs at least 2048 bytes"),
        ("load --size 4kB,900TB", "does not fit"),
        ("load --size 24kb/s", "is not a size"),
        ("load --time 0", "expected 0.001 to 3600 seconds"),
        ("load --threads 0", "zero"),
        ("--size 1MB", "<KERNEL>"),
        ("load -o machine.json", "cannot be used with"),
        ("--mem interleave", "--mem needs a kernel"),
        ("--json /no/such/folder/bench.json", "cannot write"),
        ("--validate FLOPS_PD", "did you mean `FLOPS_DP`?"),
        ("--validate page-faults", "none of its metrics"),
    ] {
        let outcome = bench(arguments).outcome();
        let is_refused = outcome.status == 2 && outcome.stdout.is_empty();
        assert!(is_refused && outcome.stderr.contains(cause), "{arguments}: {outcome:?}");
    }
}

#[test]
fn a_memory_limit_is_kept() {
    require_that!(can_have_own_mounts(), "it needs a mount namespace");
    // Both versions of cgroups, with the limit on the outermost group.
    let script = r#"mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir memory
        echo 100000000 | tee memory.max > memory/memory.limit_in_bytes
        echo 20000000 | tee memory.current > memory/memory.usage_in_bytes
        exec "$@""#;
    let limited =
        |arguments: &[&str]| with_own_mounts(script, &[&[RADDLE, "bench"], arguments].concat());
    limited(&["copy", "--size", "90MB"]).outcome().says(2, &["within the memory limit"]);
    let home = scratch();
    let report = limited(&["--time", "0.1"]).env("XDG_CACHE_HOME", home.path()).succeeds().stdout;
    assert!(report.contains("Unavailable: memory on 1 thread: a working set of"), "{report}");
}

#[test]
fn a_characterisation_is_stored_and_rendered() {
    let home = scratch();
    let run = |arguments: &str| in_home(home.path(), arguments);
    assert_eq!(captured(run("topo capture -")), None);
    // The user's settings are not for the runtime that is timed.
    let outcome = run("bench --time 0.2 -o node.json --svg plots.svg --json bench.json")
        .env("OMP_THREAD_LIMIT", "1")
        .succeeds();
    assert!(outcome.stderr.contains("step 1 of") && outcome.stderr.contains("stored in"));

    let read = |name: &str| fs::read_to_string(home.path().join(name)).unwrap();
    let measured = file::read(read("node.json").as_bytes()).unwrap().measured.unwrap();
    let threads = std::thread::available_parallelism().unwrap().get() as u32;
    let figures = [
        measured.peak_gflop_per_s(threads),
        measured.memory_gb_per_s(threads),
        measured.fork_seconds(threads),
        measured.barrier_seconds(threads),
        measured.core_speed(),
        measured.levels.last().unwrap().working_set.latency_ns,
        measured.node_pairs[0].load_gb_per_s,
    ];
    assert!(figures.iter().all(Option::is_some), "{measured:#?}");
    assert_eq!(measured.cpu_pairs.is_empty(), threads == 1);
    assert_eq!(captured(run("topo capture -")).as_ref(), Some(&measured));

    assert_eq!(run("report bench.json").prints(), outcome.stdout.trim());
    let html = run("report bench.json --format html").prints();
    for title in ["Roofline", "Memory bandwidth", "Latency of one core"] {
        assert!(html.contains(title) && read("plots.svg").contains(title), "{title}");
    }
    assert!(run("report bench.json bench.json --format csv").prints().contains("+0.0%"));

    // A site's file serves a user who has no figures, unless it is of other hardware.
    let (other_home, site) = (scratch(), home.path().join("node.json"));
    let with_site = || {
        let mut capture = in_home(other_home.path(), "topo capture -");
        capture.env("RADDLE_TOPOLOGY", &site);
        captured(capture)
    };
    assert_eq!(with_site(), Some(measured));
    let mut edited: Value = serde_json::from_str(&read("node.json")).unwrap();
    edited["processor"]["name"] = "another".into();
    fs::write(&site, edited.to_string()).unwrap();
    assert_eq!(with_site(), None);

    let mut edited: Value = serde_json::from_str(&read("bench.json")).unwrap();
    let figures = &mut edited["machine"]["measured"];
    figures["peak_gflop_per_s"][0]["value"] = (-1).into();
    figures["memory_gb_per_s"][0]["threads"] = 0.into();
    figures["levels"][0]["load_gb_per_s"] = 0.into();
    figures["sweep"][0]["bytes"] = 0.into();
    fs::write(home.path().join("bench.json"), edited.to_string()).unwrap();
    assert!(!run("report bench.json --format html").prints().contains("NaN"));
}

#[test]
fn figures_of_a_part_do_not_pass_for_the_whole() {
    require_that!(two_cpus().is_some(), "it needs two CPUs");
    let (home, cpu) = (scratch(), affinity::current().unwrap().last().unwrap());
    let run = |arguments: &str| in_home(home.path(), arguments);
    let report = run(&format!("bench --pin {cpu} --time 0.1 -o part.json")).succeeds().stdout;
    assert!(report.contains("a part of the machine"), "{report}");
    assert_eq!(entries(&home.path().join("raddle/machines")).len(), 1);

    let mut capture = run("topo capture -");
    capture.env("RADDLE_TOPOLOGY", "part.json");
    assert_eq!(captured(capture), None);
    let measured = captured(run(&format!("run --pin {cpu} -- {RADDLE} topo capture -"))).unwrap();
    assert!(measured.memory_gb_per_s(1).is_some());
    assert_eq!([measured.memory_gb_per_s(2), measured.domain_gb_per_s()], [None, None]);
}

#[test]
fn figures_that_cannot_be_stored_are_still_shown() {
    let home = scratch();
    fs::write(home.path().join("raddle"), "").unwrap();
    let outcome = in_home(home.path(), "bench --time 0.1").env("TMPDIR", home.path()).succeeds();
    assert!(outcome.stderr.contains("not stored for later commands: cannot create"), "{outcome:?}");
    assert!(outcome.stdout.contains("Peak GFLOP/s"));
}

const TABLE: &str = r#"cpus = ".*"
extends = "common"

[quantities]
double_flops = "page_faults"
memory_read_bytes = "page_faults"
memory_write_bytes = "page_faults"

[groups.BUSY]
metrics = [["CPU time [s]", "1e-9 * task_clock"], ["Faults", "page_faults"]]

[groups.DOUBLED]
metrics = [["CPU time [s]", "2e-9 * task_clock"]]
"#;

#[test]
fn validation_tells_a_right_group_from_a_wrong_one() {
    let home = scratch();
    fs::write(home.path().join("mine.toml"), TABLE).unwrap();
    let validate = |group: &str, status: i32| {
        let arguments =
            format!("bench --validate {group} --events-dir . --time 0.1 --json out.json");
        let outcome = in_home(home.path(), &arguments).outcome();
        assert_eq!(outcome.status, status, "{outcome:?}");
        let json = fs::read_to_string(home.path().join("out.json")).unwrap();
        let comparisons =
            &serde_json::from_str::<Value>(&json).unwrap()["validation"]["comparisons"];
        let errors = comparisons.as_array().unwrap().iter().map(|it| it["error"].as_f64().unwrap());
        (errors.collect::<Vec<_>>(), outcome.stdout)
    };
    let (errors, report) = validate("BUSY", 0);
    assert!(errors.len() == 1 && report.contains("known value for Faults"), "{report}");
    let (errors, report) = validate("DOUBLED", 66);
    assert!((errors[0] - 1.0).abs() < 0.2 && report.contains("OFF"), "{report}");
    // Two metrics, for three kernels. Pages are touched before the count starts.
    let (errors, report) = validate("FLOPS_DP", 66);
    assert!(errors.len() == 6 && errors.iter().all(|&error| error < -0.99), "{report}");
    let (errors, report) = validate("MEM", 66);
    assert!(errors.len() == 8 && report.contains("store_mem"), "{report}");
}

#[test]
fn validation_needs_counters() {
    if raddle(&["stat", "-g", "FLOPS_DP", "--", "true"]).outcome().status == 0 {
        return skip_anywhere("this machine has a PMU");
    }
    bench("--validate FLOPS_DP").outcome().says(2, &["cannot count FLOPS_DP"]);
}
