//! Place expressions, through `raddle places` and `raddle run --dry-run`.

use serde_json::{Value, json};

use crate::support::*;

/// Two packages of two NUMA nodes of two cores, numbered as Linux does: core `n` has `n` and `n + 8`.
const NODE: &str = "package:2 numa:2 l3:1 core:2 pu:2(indexes=2*8:1*2)";

fn places(source: &str, expression: &str) -> std::process::Command {
    raddle(&["places", "--input", source, "--", expression])
}

fn assert_resolve(source: &str, cases: &[(&str, &str)]) {
    for (expression, cpus) in cases {
        assert_eq!(places(source, expression).prints(), *cpus, "{expression}");
    }
}

fn dry_run(source: &str, options: &[&str], settings: &[(&str, &str)]) -> Value {
    let folder = scratch();
    let mut preview = run(&["--dry-run", "--input", source, "--json", "result"]);
    preview.args(options).envs(settings.iter().copied()).current_dir(&folder).succeeds();
    serde_json::from_slice(&std::fs::read(folder.path().join("result")).unwrap()).unwrap()
}

#[test]
fn lists_and_likwid() {
    assert_resolve(
        NODE,
        &[
            ("4-6, 0 0,8-12:2,3-1", "4,5,6,0,0,8,10,12,3,2,1"),
            ("S0:0-3@S1:0-3", "0,1,2,3,4,5,6,7"),
            ("S1:3-5", "7,12,13"),
            ("L:N:7,8", "7,8"),
            ("l:8", "8"),
            ("M1", "2,3,10,11"),
            ("C3:0@D1:0@5", "6,4,5"),
            ("E:N:4", "0,8,1,9"),
            ("E:N:8:1:2", "0,1,2,3,4,5,6,7"),
            ("E:S1:4:2:4", "4,12,6,14"),
            ("E:N:2:1:2:1", "8,9"),
            ("M:scatter", "0,2,4,6,1,3,5,7,8,10,12,14,9,11,13,15"),
            ("S:scatter:3", "0,4,1"),
            ("S:balanced:5", "0,8,1,4,12"),
            ("S:cbalanced:10", "0,8,1,2,3,4,12,5,6,7"),
        ],
    );
}

#[test]
fn hwloc() {
    assert_resolve(
        NODE,
        &[
            ("package:1.core:0-3", "4,12,5,13,6,14,7,15"),
            ("Socket:1.NUMA:1.pu:all", "6,14,7,15"),
            ("numa:all.core:0.pu:0", "0,2,4,6"),
            ("core:odd.pu:1", "9,11,13,15"),
            ("core:7:2", "7,15,0,8"),
            ("l3:3-", "6,14,7,15"),
            ("package:0 ~numa:0", "2,10,3,11"),
            ("core:3-4 xpackage:1", "4,12"),
            ("core:0-1 ^core:1-2", "0,8,2,10"),
            ("0x105", "0,2,8"),
        ],
    );
}

#[test]
fn openmp_and_the_formats() {
    assert_resolve(
        NODE,
        &[
            ("threads(3)", "0,8,1"),
            ("{0:4,!2}", "0,1,3"),
            ("3:2:-1,0,0", "3,2,0,0"),
            ("{0}:4,!{2}", "0,1,3"),
        ],
    );
    for (expression, format, printed) in [
        (" Cores ( 2 : 4 ) ", "omp", "{0,8},{4,12}"),
        ("{0,1}:2:4", "omp", "{0,1},{4,5}"),
        ("numa:0-1", "slurm", "mask_cpu:0x303,0xc0c"),
    ] {
        assert_eq!(
            raddle(&["places", expression, "--input", NODE, "--format", format]).prints(),
            printed
        );
    }
    assert_eq!(
        raddle(&["places", "69", "--input", "pu:70", "--format", "slurm"]).prints(),
        "mask_cpu:0x200000000000000000"
    );
}

#[test]
fn every_openmp_kind_on_a_cache_above_packages() {
    require!(machines());
    let source = machine("made-l2-above-packages");
    for (kind, expected) in [
        ("threads", "{0},{1},{2},{3}"),
        ("cores", "{0},{1},{2},{3}"),
        ("sockets", "{0,1},{2,3}"),
        ("ll_caches", "{0,1,2,3}"),
        ("numa_domains", "{0,1,2,3}"),
        ("l2:0.package:1", "{2,3}"),
    ] {
        assert_eq!(
            raddle(&["places", kind, "--input", &source, "--format", "omp"]).prints(),
            expected
        );
    }
    let spread = |settings| dry_run(&source, &[], settings)["threads"].clone();
    assert_eq!(
        spread(&[("OMP_PLACES", "ll_caches"), ("OMP_NUM_THREADS", "2")]),
        json!(["0-3", "0-3"])
    );
    assert_eq!(spread(&[("KMP_AFFINITY", "scatter")]), json!(["0", "2", "1", "3"]));
}

#[test]
fn devices_kinds_tiers_and_cpusets() {
    require!(machines());
    assert_resolve(
        &machine("32em64t-2n8c+dax+nvme+mic+dimms"),
        &[
            ("os=mlx4_0.core:0-1", "8,9"),
            ("pci=82:00.0.core:7", "15"),
            ("os=pmem1.2.pu:0", "8"),
            ("pci[15b3:]:0.pu:0@nic:0.pu:0", "8,0"),
        ],
    );
    assert_resolve(
        &machine("nvidiaDGX2.xml"),
        &[("gpu:8", "24,25"), ("os=nvml3", "0,1"), ("os[gpu]:15.pu:1", "25")],
    );
    assert_resolve(
        &machine("20em64t-hybrid-1p6c2t+2ca4co1t"),
        &[
            ("kind:0.cluster:1", "16,17,18,19"),
            ("cores:intel_core(2)", "0,1,2,3"),
            ("N:12-14", "18,19,1"),
        ],
    );
    assert_resolve(&machine("fakeheteromemtiers"), &[("numa[hbm]:all", "2,3,4,5")]);
    assert_resolve(
        &machine("16amd64-8n2c-cpusets"),
        &[("core:4-6", "5,6,12"), ("S6:0", "12"), ("package:4", "12,13")],
    );
}

#[test]
fn a_fault_points_at_its_part_and_says_what_exists() {
    require!(machines());
    let confined = &machine("16amd64-8n2c-cpusets");
    let fault = places(NODE, "S0:0-3@S2:0-3").outcome();
    let expected = "raddle: there is no domain S2; the domains that may be used are N, S0-1, D0-1, C0-3, M0-3\n  S0:0-3@S2:0-3\n         ^^\n";
    assert_eq!((fault.status, &*fault.stdout, &*fault.stderr), (2, "", expected));

    for (source, expression, part, cause) in [
        (NODE, "0,14-16", "14-16", "there is no CPU 16; the CPUs that may be used are 0-15"),
        (NODE, "package:1.core:2-4", "2-4", "there is no core 4; package:1 has 0-3"),
        (NODE, "die:0", "0", "this machine has none"),
        (NODE, "M1:0-4", "0-4", "it has 0-3"),
        (NODE, "E:N:9:1:2", "9", "gives only 8"),
        (NODE, "S:shuffle", "shuffle", "expected scatter"),
        (NODE, "cores(9)", "cores(9)", "only 8 cores"),
        (NODE, "{0},{1:2:40}", "{1:2:40}", "no CPU 41"),
        (NODE, "{0}:2000000000:0", "{0}:2000000000:0", "limit"),
        (NODE, "gpu:0", "0", "there is no gpu 0"),
        (NODE, "corn:0", "corn", "expected a type"),
        (NODE, "0-3:0", "0-3:0", "stride"),
        (confined, "3-5", "3-5", "CPU 4 is offline; the CPUs that may be used are 0-3,5-6,12-15"),
        (confined, "{6},{7}", "{7}", "CPU 7 is forbidden"),
        (confined, "S4:0", "S4", "all CPUs of S4 are forbidden"),
        (&machine("nvidiaDGX2.xml"), "os=eth0", "eth0", "nvml15"),
    ] {
        let outcome = places(source, expression).outcome().says(2, &[cause]);
        let [.., text, marks] = outcome.stderr.lines().collect::<Vec<_>>()[..] else {
            panic!("{outcome:?}")
        };
        assert_eq!(&text[marks.find('^').unwrap()..marks.len()], part);
    }
}

#[test]
fn the_runtime_honours_its_affinity_settings() {
    let threads = |count: &str, settings: &[(&str, &str)]| {
        let preview = dry_run(
            NODE,
            &[],
            &[&[("OMP_NUM_THREADS", count)][..usize::from(!count.is_empty())], settings].concat(),
        );
        let sets = preview["threads"].as_array().unwrap().iter().map(|cpus| cpus.as_str().unwrap());
        sets.collect::<Vec<_>>().join(" ")
    };
    for (count, name, value, expected) in [
        ("2", "OMP_PROC_BIND", "spread,close", "0,8 4,12"),
        ("3", "OMP_PLACES", "numa_domains", "0-1,8-9 2-3,10-11 4-5,12-13"),
        ("5", "GOMP_CPU_AFFINITY", "3 4-8:4", "3 4 8 3 4"),
        ("3", "KMP_AFFINITY", "compact", "0,8 0,8 1,9"),
        ("4", "KMP_AFFINITY", "granularity=fine,compact,1,2", "2 3 4 5"),
        ("5", "KMP_AFFINITY", "verbose, granularity=thread, scatter", "0 4 2 6 1"),
        ("4", "KMP_AFFINITY", "granularity=fine,balanced", "0 2 4 6"),
        ("2", "KMP_AFFINITY", "granularity=socket,scatter", "0-3,8-11 4-7,12-15"),
        ("4", "KMP_AFFINITY", "granularity=fine,proclist=[3,{0,1},7-7],explicit", "3 0-1 7 3"),
        ("", "KMP_HW_SUBSET", "1s@1,2c,1t", "4-5 4-5"),
        ("1", "KMP_HW_SUBSET", "1T", "0-7"),
        ("1", "KMP_HW_SUBSET", "1nx1c@1", "1,5,9,13"),
        ("1", "KMP_HW_SUBSET", ":5c,1t", "0-4"),
    ] {
        assert_eq!(threads(count, &[(name, value)]), expected, "{name}={value}");
    }
    assert_eq!(threads("", &[("KMP_HW_SUBSET", "1c,1t"), ("OMP_PLACES", "cores")]), "0 4");
    for (name, value) in [
        ("KMP_AFFINITY", "tight"),
        ("KMP_AFFINITY", "explicit"),
        ("KMP_HW_SUBSET", "3s"),
        ("OMP_PLACES", "{15},{16}"),
    ] {
        run(&["--dry-run", "--input", NODE])
            .env(name, value)
            .env("OMP_NUM_THREADS", "1")
            .outcome()
            .says(0, &[&format!("{name}={value}")]);
    }
}

#[test]
fn a_dry_run_shows_the_placement_and_warns() {
    let shown = run(&[
        "--dry-run",
        "--input",
        NODE,
        "--pin",
        "S:scatter:2",
        "--mem",
        "bind",
        "--",
        "false",
    ])
    .prints();
    let expected = "Thread  CPUs  Package  NUMA node  Core\n0       0     0        0          0\n1       4     1        2          4\nMemory: bind:0,2";
    assert_eq!(shown, expected);
    let warns = |options: &[&str], threads, parts| {
        run(&["--dry-run", "--input", NODE])
            .args(options)
            .env("OMP_NUM_THREADS", threads)
            .outcome()
            .says(0, parts)
    };
    warns(&["--pin", "0,1"], "3", &["oversubscription", "threads 0-1 share CPUs 0"]);
    warns(&[], "17", &["oversubscription", "17 threads"]);
    warns(&["--pin", "0,4", "--mem", "bind:0"], "2", &["remote memory", "threads 1 ", "CPUs 4,"]);
    assert_eq!(run(&["--input", NODE, "true"]).outcome().status, 2);
}

#[test]
fn memory_policies_name_their_nodes() {
    require!(machines());
    let tiers = &machine("fakeheteromemtiers");
    for (source, options, policy) in [
        (NODE, &["--mem", "interleave"][..], "interleave:0-3"),
        (NODE, &["--mem", "Interleave", "--pin", "S1"], "interleave:2-3"),
        (NODE, &["--mem", "preferred=3"], "prefer:3"),
        (NODE, &["--mem", "bind:package:0"], "bind:0-1"),
        (tiers, &["--mem", "bind", "--pin", "2"], "bind:1"),
        (tiers, &["--mem", "prefer:hbm", "--pin", "2"], "prefer:4"),
        (&machine("nvidiagpunumanodes"), &["--mem", "interleave:all"], "interleave:0,8"),
    ] {
        assert_eq!(dry_run(source, options, &[])["memory"], policy);
    }
    for (source, policy, cause) in [
        (NODE, "spread", "expected local"),
        (NODE, "bind:4", "there is no NUMA node 4; the usable nodes are 0-3"),
        (NODE, "bind:package:2", "there is no package 2"),
        (tiers, "bind:cxl", "2,4 (HBM)"),
        (&machine("16amd64-8n2c-cpusets"), "bind:0", "NUMA node 0 is forbidden"),
    ] {
        run(&["--dry-run", "--input", source, "--mem", policy])
            .outcome()
            .says(2, &["--mem", cause]);
    }
}
