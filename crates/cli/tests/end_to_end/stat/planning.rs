//! Encodings and plans, for machines that are only described.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::Value;

use super::items;
use crate::support::{Run, checkout, command, machine, machines, raddle, scratch, unpack};

const PMUS: &str = "sys/bus/event_source/devices";
/// With the name of their tables.
const MACHINES: [(&str, &str); 4] = [
    ("made-epyc-9555", "amdzen5"),
    ("made-epyc-9654", "amdzen4"),
    ("made-xeon-8480", "sapphirerapids"),
    ("made-neoverse-v2", "neoverse-n2-v2"),
];

fn shared(part: &str) -> String {
    format!("{}/../shared/pmu/{part}", checkout().display())
}

#[track_caller]
fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&raddle(arguments).arg("--json").prints()).unwrap()
}

#[track_caller]
fn plan(input: &str, options: &str) -> Value {
    json(
        &[&["stat", "--dry-run", "--input", input][..], &options.split(' ').collect::<Vec<_>>()]
            .concat(),
    )
}

fn config(value: &Value) -> u64 {
    u64::from_str_radix(value.as_str().unwrap().trim_start_matches("0x"), 16).unwrap()
}

/// Each PMU, CPU and code. None may come twice.
fn counters(plan: &Value, family: &str) -> BTreeSet<(String, i64, u64)> {
    let all = items(&plan["counters"])
        .iter()
        .filter(|counter| counter["pmu"].as_str().unwrap().starts_with(family));
    let all: Vec<_> = all
        .map(|counter| {
            (
                counter["pmu"].as_str().unwrap().into(),
                counter["cpu"].as_i64().unwrap(),
                config(&counter["config"]),
            )
        })
        .collect();
    assert_eq!(all.len(), BTreeSet::from_iter(&all).len());
    all.into_iter().collect()
}

fn is_multiplexed(plan: &Value) -> bool {
    items(&plan["counters"]).iter().any(|counter| counter["multiplexed"] == true)
}

fn controllers(numbers: impl Iterator<Item = i64>) -> BTreeSet<(String, i64, u64)> {
    numbers
        .flat_map(|number| {
            [0x10a, 0x20a].map(|code| (format!("amd_umc_{number}"), number / 12 * 64, code))
        })
        .collect()
}

fn set_processor(root: &Path, vendor: &str, family: u32, model: u32) {
    fs::write(root.join("proc/cpuinfo"), format!("processor : 0\nvendor_id : {vendor}\ncpu family : {family}\nmodel : {model}\nstepping : 4\n")).unwrap();
}

#[test]
fn perfs_tables_encode_as_perf_does() {
    require!(machines(), shared("encodings"));
    for (name, table) in MACHINES {
        let text = fs::read_to_string(shared(&format!("encodings/{table}.tsv"))).unwrap();
        let lines: Vec<Vec<_>> = text.lines().map(|line| line.split('\t').collect()).collect();
        let (input, folder) = (machine(name), shared("perf-json"));
        let arguments = ["events", "--input", &input, "--events-dir", &folder]
            .into_iter()
            .chain(lines.iter().map(|line| line[0]));
        let found = json(&arguments.collect::<Vec<_>>());
        assert_eq!(items(&found["events"]).len(), lines.len());
        for (event, line) in items(&found["events"]).iter().zip(&lines) {
            assert!(event["name"] == line[0] && event["pmu"] == line[1], "{event} {line:?}");
            assert_eq!(
                [&event["config"], &event["config1"]].map(config),
                [line[2], line[3]].map(|code| config(&code.into())),
                "{event}"
            );
        }
    }
}

#[test]
fn our_tables_agree_with_perfs() {
    require!(machines(), shared("encodings"));
    for (name, table) in MACHINES {
        let text = fs::read_to_string(shared(&format!("encodings/{table}.tsv"))).unwrap();
        let theirs: BTreeMap<_, _> = text
            .lines()
            .map(|line| line.split('\t').collect::<Vec<_>>())
            .map(|line| (line[0], config(&line[2].into())))
            .collect();
        let ours = json(&["events", "--input", &machine(name)]);
        let pairs: Vec<_> = items(&ours["events"])
            .iter()
            .filter_map(|event| Some((event, theirs.get(event["name"].as_str()?)?)))
            .collect();
        assert!(
            pairs.len() > 15
                && pairs.iter().all(|(event, code)| config(&event["config"]) == **code),
            "{name}: {pairs:x?}"
        );
    }
}

#[test]
fn a_two_socket_zen_5_counts_every_controller_and_root_complex() {
    require!(machines());
    let input = machine("made-epyc-9555");
    let memory = plan(&input, "-g MEM");
    assert_eq!(counters(&memory, "amd_"), controllers(0..24));
    let code = |complex: u64, mask: u64| {
        let event = 0x81f + 0x40 * complex;
        event & 0xff | (event >> 8) << 32 | (mask & 0xff) << 8 | (mask >> 8) << 24
    };
    let expected = (0..8)
        .flat_map(|complex| {
            [0, 64]
                .map(|cpu| [0xffe, 0xfff].map(|mask| ("amd_df".into(), cpu, code(complex, mask))))
        })
        .flatten();
    let devices = plan(&input, "-g PCIE -C S0:0-3");
    assert_eq!(counters(&devices, "amd_"), expected.collect());
    assert!(!is_multiplexed(&memory) && !is_multiplexed(&devices));
}

#[test]
fn flops_take_pairs_of_counters() {
    require!(machines());
    let input = machine("made-epyc-9555");
    let double = plan(&input, "-g flops_dp -C 3");
    assert_eq!(
        counters(&double, "cpu"),
        [0x76, 0xc0, 0x8f03, 0xaf03].map(|code| ("cpu".into(), 3, code)).into()
    );
    assert!(!is_multiplexed(&double) && is_multiplexed(&plan(&input, "-g FLOPS_DP -g FLOPS_SP")));
}

#[test]
fn without_the_uncore_driver_memory_is_an_estimate() {
    require!(machines());
    let input = machine("made-epyc-9275f-no-uncore");
    let memory = plan(&input, "-g MEM -C 0");
    assert!([0x1_0000_0865, 0x1_0000_4065].iter().all(|&code| counters(&memory, "").contains(&(
        "cpu".into(),
        0,
        code
    ))));
    let first = &memory["remarks"][0];
    assert!(
        first["remark"] == "estimate"
            && first["reason"].as_str().unwrap().contains("modprobe amd_uncore")
    );
    raddle(&["stat", "--dry-run", "--input", &input, "-g", "PCIE"])
        .outcome()
        .says(2, &["amd_df", "modprobe amd_uncore"]);
}

#[test]
fn zen_5c_with_gaps_in_its_controllers() {
    require!(machines());
    let root = scratch();
    unpack("made-epyc-9555", root.path());
    set_processor(root.path(), "AuthenticAMD", 26, 0x11);
    let gone = [0, 5, 6, 13, 23];
    gone.iter().for_each(|number| {
        fs::remove_dir_all(root.path().join(format!("{PMUS}/amd_umc_{number}"))).unwrap()
    });
    let input = root.path().to_str().unwrap();
    assert_eq!(
        counters(&plan(input, "-g MEM"), "amd_"),
        controllers((0..24).filter(|number| !gone.contains(number)))
    );
    assert_eq!(counters(&plan(input, "-g PCIE"), "amd_").len(), 32);
    // LIKWID numbers the units of each socket from 0.
    assert_eq!(
        counters(&plan(input, "-g CAS_CMD_RD:UMC1C0,CAS_CMD_WR:UMC1C1"), ""),
        controllers([2, 14].into_iter())
    );
}

#[test]
fn each_known_cpu_has_its_groups_and_an_unknown_one_the_generic_events() {
    require!(machines());
    let amd = [
        (23, 0x31, "MEM"),
        (23, 0x71, "NUMA"),
        (25, 1, "MEM"),
        (25, 0x21, "L3"),
        (25, 0x61, "TOPDOWN"),
        (25, 0xa0, "PCIE"),
        (26, 0x44, "MEM"),
    ];
    let intel = [0x5e, 0x55, 0x7e, 0x8c, 0x6a, 0xcf, 0xad, 0x97, 0xaa, 0xc6]
        .map(|model| (6, model, "TOPDOWN"));
    let arm = [
        (0xd0c, "L3"),
        (0xd40, "TOPDOWN"),
        (0xd49, "FLOPS_DP"),
        (0xd8e, "TOPDOWN"),
        (0xd84, "MEM"),
    ]
    .map(|(part, group)| (8, part, group));
    for (name, vendor, cpus) in [
        ("made-epyc-9275f-no-uncore", "AuthenticAMD", &amd[..]),
        ("made-xeon-8480", "GenuineIntel", &intel),
        ("made-neoverse-v2", "0x41", &arm),
    ] {
        let root = scratch();
        let input = root.path().to_str().unwrap();
        unpack(name, root.path());
        for &(family, model, group) in cpus {
            set_processor(root.path(), vendor, family, model);
            let found = json(&["events", "--input", input]);
            let has =
                |name: &str| items(&found["groups"]).iter().any(|group| group["name"] == name);
            assert!(
                [group, "L2", "TLB", "BRANCH"].into_iter().all(has),
                "{vendor} {model:x}: {found}"
            );
        }
        set_processor(root.path(), vendor, 99, 1);
        assert_eq!(counters(&plan(input, "-g BRANCH -C 0"), "").len(), 4);
        raddle(&["stat", "--dry-run", "--input", input, "-g", "L2"])
            .outcome()
            .says(2, &["no table", "--events-dir"]);
    }
}

#[test]
fn a_hybrid_counts_on_both_kinds_of_core() {
    require!(machines());
    let root = scratch();
    unpack("20em64t-hybrid-1p6c2t+2ca4co1t", root.path());
    let script = r#"mkdir -p $1/format; echo $2 > $1/type; echo $3 > $1/cpus; echo config:0-7 > $1/format/event; echo config:8-15 > $1/format/umask"#;
    for [pmu, number, cpus] in [["cpu_core", "4", "0-11"], ["cpu_atom", "8", "12-19"]] {
        command("sh")
            .args(["-c", script, "sh", &format!("{PMUS}/{pmu}"), number, cpus])
            .current_dir(&root)
            .succeeds();
    }
    let found = counters(
        &plan(root.path().to_str().unwrap(), "-e itlb_misses.walk_completed,cycles -C 0,12"),
        "",
    );
    let expected = [
        ("cpu_core", 0, 0xe11),
        ("cpu_core", 0, 4 << 32),
        ("cpu_atom", 12, 0xe85),
        ("cpu_atom", 12, 8 << 32),
    ];
    assert_eq!(found, expected.map(|(pmu, cpu, code)| (pmu.into(), cpu, code)).into());
}

#[test]
fn raw_events_and_a_users_own_table() {
    require!(machines());
    let (input, folder) = (machine("made-epyc-9555"), scratch());
    let found = json(&["events", "--input", &input, "amd_df/event=0x81f,umask=0xffe/", "r1c2"]);
    assert_eq!([0, 1].map(|nth| config(&found["events"][nth]["config"])), [0x8_0f00_fe1f, 0x1c2]);
    raddle(&["events", "--input", &input, "cpu/umask=0x100/"])
        .outcome()
        .says(2, &["does not fit in `umask`"]);
    raddle(&["events", "--input", &input, "cpu/evnt=1/"])
        .outcome()
        .says(2, &["did you mean `event`"]);

    let table = "cpus = 'AuthenticAMD-26-2'\nextends = 'zen5'\n[events]\nmine = 'cpu/event=0x123/'\n[groups.MINE]\nmetrics = [['M', 'mine / time']]";
    let options = format!("-g MINE --events-dir {}", folder.path().display());
    fs::write(folder.path().join("mine.toml"), table).unwrap();
    assert!(counters(&plan(&input, &options), "cpu").contains(&("cpu".into(), -1, 0x1_0000_0023)));
    for (text, cause) in [
        (table.replace("zen5", "zen9"), "no table `zen9`"),
        (table.replace("[events]", "[event]"), "mine.toml:3"),
        (
            table.replace(
                "[events]\nmine = 'cpu/event=0x123/'",
                "[quantities]\nmine = 'mine + mine'",
            ),
            "defined by itself",
        ),
    ] {
        fs::write(folder.path().join("mine.toml"), text).unwrap();
        raddle(&["stat", "--dry-run", "--input", &input])
            .args(options.split(' '))
            .outcome()
            .says(2, &[cause]);
    }
}

#[test]
fn a_file_with_nothing_to_count_is_refused_whatever_its_name() {
    let folder = scratch();
    fs::write(folder.path().join("Custom.txt"), "EVENTSET\nPMC1 MERGE\n").unwrap();
    let mut plan = raddle(&["stat", "--dry-run", "--input", "core:2", "-g", "Custom.txt"]);
    plan.current_dir(&folder).outcome().says(2, &["cannot count Custom"]);
}

#[test]
fn events_that_define_each_other_without_end_are_refused() {
    let folder = scratch();
    let sum = |level| format!("e{level} = {:?}\n", vec![format!("e{}", level + 1); 40]);
    let sums: String = (0..6).map(sum).collect();
    let table = format!("cpus = '.*'\n[events]\na = 'b'\nb = 'a'\ne6 = 'task-clock'\n{sums}");
    fs::write(folder.path().join("own.toml"), table).unwrap();
    for name in ["a", "e0"] {
        let mut events = raddle(&["events", "--input", "core:2", "--events-dir", ".", name]);
        events.current_dir(&folder).outcome().says(2, &["is defined by itself, or by too many"]);
    }
}
