//! Counting programs, processes and CPUs.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::{has_pmu, is_root, items, reported, row, stat, total, writer, writes};
use crate::support::{RADDLE, Run, command, scratch, skip, skip_anywhere, two_cpus};

fn has_hardware_pmu() -> bool {
    ["cpu", "cpu_core", "armv8_pmuv3_0"].into_iter().any(has_pmu)
}

#[test]
fn a_plain_run_counts_what_there_is_and_leaves_the_program_alone() {
    let script = "echo out; ulimit -n; exit 7";
    let (outcome, report) = reported("", &["sh", "-c", script]);
    assert_eq!(
        (outcome.status, &outcome.stdout),
        (7, &command("sh").args(["-c", script]).outcome().stdout)
    );
    assert!(total(&report, "page-faults") > 10.0);
    assert!(
        (1e-5..=1.1 * report["seconds"].as_f64().unwrap())
            .contains(&total(&report, "CPU time [s]"))
    );
    assert_eq!(row(&report, "CPI")["total"].is_null(), !has_hardware_pmu());
    assert_eq!(stat("", &["sh", "-c", "kill -SEGV $$"]).outcome().status, -11);
    stat("", &["/no/such"]).outcome().says(127, &["/no/such"]);
}

#[test]
fn threads_and_children_are_counted() {
    let event = writes();
    assert_eq!(total(&reported(&format!("-e {event}"), &[&writer(), "threads"]).1, &event), 557.0);
    assert_eq!(
        total(&reported(&format!("-g {event},task-clock"), &[&writer(), "fork"]).1, &event),
        22.0
    );
}

#[test]
fn each_pinned_thread_has_a_column() {
    let Some([first, second]) = two_cpus() else { return skip("there is one CPU") };
    let (event, options) = (writes(), format!("-C {second},{first}"));
    let (_, report) = reported(&format!("{options} -e {event}"), &[&writer(), "threads"]);
    assert_eq!(row(&report, &event)["threads"], json!([500.0, 57.0]));
    assert_eq!(
        items(&row(&report, &event)["sockets"])
            .iter()
            .map(|count| count.as_f64().unwrap())
            .sum::<f64>(),
        557.0
    );

    let csv = stat(&format!("{options} -O -g {event}"), &[&writer(), "threads"]).succeeds().stderr;
    for line in [
        "TABLE,Group 1 Raw,Custom,1,,".into(),
        format!("Event,Counter,HWThread {first},HWThread {second},,"),
        format!("{event} STAT,breakpoint,557,57,500,278.5"),
    ] {
        assert!(csv.lines().any(|other| other == line), "{line}\n{csv}");
    }
    let escape = ["taskset", "-c", &second.to_string(), "sh", "-c", "seq 999999 >/dev/null"];
    assert!(stat(&format!("-C {first}"), &escape).succeeds().stderr.contains("left its CPUs"));
}

#[test]
fn a_group_file_gives_known_answers_however_it_is_saved() {
    let folder = scratch();
    let clean = format!(
        "SHORT Writes\n\nEVENTSET\nPMC0 {}\nPMC1 MERGE\nPMC2 task-clock\nPMC3 TEMP_CORE\n\nMETRICS\nTwice [MBytes] 1.0E-06*(PMC0+PMC0)*64.0\nRate PMC0/time\nHeat PMC3\n\nLONG\nAny text: PMC9 (\n",
        writes()
    );
    let typed = clean
        .replace("METRICS", "# Mine\nmetrics ")
        .replace("PMC0/time", "\tpmc0 / time  # a rate");
    for text in [clean.clone(), format!("\u{feff}{}", typed.replace('\n', "\r\n"))] {
        let path = folder.path().join("own.txt");
        fs::write(&path, text).unwrap();
        let (_, report) = reported(&format!("-g {}", path.display()), &[&writer(), "threads"]);
        assert!((total(&report, "Twice [MBytes]") - 0.071296).abs() < 1e-12);
        assert!(
            (total(&report, "Rate") * report["seconds"].as_f64().unwrap() - 557.0).abs() < 1e-6
        );
        assert!(row(&report, "Heat")["unavailable"].as_str().unwrap().contains("TEMP_CORE"));
    }
    for (old, new, cause) in [
        ("PMC0/time", "PMC7/time", "bad.txt:11: `PMC7` is not a counter"),
        ("PMC0/time", "(PMC0/time", "`)` is missing"),
        ("PMC3 T", "PMC2 T", "two events"),
        ("EVENTSET", "EVENTS", "bad.txt:3"),
    ] {
        fs::write(folder.path().join("bad.txt"), clean.replace(old, new)).unwrap();
        stat("-g bad.txt", &["true"]).current_dir(&folder).outcome().says(2, &[cause]);
    }
}

#[test]
fn a_timeline_adds_up_to_the_whole() {
    let event = writes();
    let (outcome, report) = reported(&format!("-t 20ms -e {event}"), &[&writer(), "slowly"]);
    let intervals = items(&report["timeline"]);
    assert!(intervals.len() > 2 && outcome.stderr.lines().count() > intervals.len(), "{outcome:?}");
    assert_eq!(intervals.iter().map(|interval| total(interval, &event)).sum::<f64>(), 300.0);
    let seconds: f64 =
        intervals.iter().map(|interval| interval["interval_s"].as_f64().unwrap()).sum();
    assert!((seconds - report["seconds"].as_f64().unwrap()).abs() < 1e-9);

    let folder = scratch();
    stat("-t 20ms -o line.csv", &[&writer(), "slowly"]).current_dir(&folder).succeeds();
    let csv = fs::read_to_string(folder.path().join("line.csv")).unwrap();
    assert!(
        csv.starts_with("# HWThreads,") && csv.lines().skip(2).all(|line| line.starts_with("1,4,")),
        "{csv}"
    );
}

/// The clock ticks at one rate, so each interval must show that rate, however late it ends.
#[test]
fn rates_are_over_the_true_interval() {
    if !has_pmu("msr") || !is_root() {
        return skip_anywhere("there is no msr PMU, or only root may count it");
    }
    let folder = scratch();
    fs::write(
        folder.path().join("g"),
        "EVENTSET\nPMC0 msr/tsc/\nMETRICS\nRatio PMC0*inverseClock/time",
    )
    .unwrap();
    let cpu = raddle_topology::affinity::current().unwrap().first().unwrap();
    let (_, report) =
        reported(&format!("-c {cpu} -S 300ms -t 7ms -g {}/g", folder.path().display()), &[]);
    let mut ratios: Vec<_> =
        items(&report["timeline"]).iter().map(|interval| total(interval, "Ratio")).collect();
    ratios.sort_by(f64::total_cmp);
    assert!((ratios[ratios.len() / 2] - 1.0).abs() < 0.05, "{ratios:?}");
}

#[test]
fn a_running_process_is_counted_until_it_ends() {
    let mut program = std::process::Command::new(writer())
        .arg("later")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(program.stdout.take().unwrap()).lines().next();
    let (event, folder) = (writes(), scratch());
    let mut watch = stat(&format!("-p {} -t 5ms -e {event} --json out", program.id()), &[]);
    let mut watch = watch.current_dir(&folder).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stderr.take().unwrap()).lines();
    lines.next();
    program.stdin.take().unwrap().write_all(b"\n").unwrap();
    lines.for_each(drop);
    assert!(watch.wait().unwrap().success() && program.wait().unwrap().success());
    let report: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("out")).unwrap()).unwrap();
    assert!(
        total(&report, &event) == 33.0 && report["threads"][0]["id"] == program.id(),
        "{report}"
    );
    stat("-p 4194303", &[]).outcome().says(2, &["no such process"]);
}

#[test]
fn a_hardware_pmu_is_used_where_there_is_one_and_missed_where_not() {
    let script = ["sh", "-c", "touch started; seq 1000000 >/dev/null"];
    if has_hardware_pmu() {
        let (_, report) = reported("-g CLOCK", &script);
        assert!(
            total(&report, "instructions") > 1e6 && (0.05..50.0).contains(&total(&report, "CPI"))
        );
        let (_, report) = reported("-m -e instructions", &[&writer(), "threads"]);
        assert!(total(&report["regions"][1], "instructions") > 550.0);
    } else {
        let folder = scratch();
        stat("-g FLOPS_DP", &script)
            .current_dir(&folder)
            .outcome()
            .says(2, &["FLOPS_DP", "no hardware PMU", "virtual machine"]);
        assert!(!folder.path().join("started").exists());
    }
}

#[test]
fn an_ordinary_user_is_told_what_the_kernel_forbids() {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    if !is_root() || level.trim() != "2" {
        return skip_anywhere("it needs root, to give up its rights, and perf_event_paranoid at 2");
    }
    let without_rights = |options: &[&str]| {
        command("setpriv")
            .args(["--bounding-set=-all", "--inh-caps=-all", RADDLE, "stat"])
            .args(options)
            .outcome()
    };
    without_rights(&["-a", "-e", "page-faults", "true"])
        .says(2, &["perf_event_paranoid is 2", "perf_event_paranoid=0"]);
    let report = serde_json::from_str(&without_rights(&["--json", "-", "true"]).stdout).unwrap();
    assert!(
        total(&report, "page-faults") > 10.0 && row(&report, "context-switches")["total"].is_null(),
        "{report}"
    );
}

#[test]
fn mistakes_are_refused_before_the_program_starts() {
    let cases = [
        ("-g FLOPS_PD", "did you mean `FLOPS_DP`"),
        ("-e page-fault", "did you mean `page-faults`"),
        ("-e nosuch/x=1/", "no PMU `nosuch`"),
        ("-e mem:zz", "mem:ADDRESS"),
        ("-g ./none.txt", "none.txt"),
        ("-o /no/such/file", "/no/such"),
    ];
    for (options, cause) in cases {
        assert_eq!(stat(options, &["echo", "started"]).outcome().says(2, &[cause]).stdout, "");
    }
}

/// Software events stand in for a unit's and a core's, in a sysfs of the test's own.
#[test]
fn shared_units_are_counted_once_for_a_run_and_for_a_region() {
    if !is_root() || command("unshare").args(["--mount", "true"]).outcome().status != 0 {
        return skip_anywhere("it needs root, and a mount namespace");
    }
    let script = r#"
        cd /sys/bus/event_source/devices; mount -t tmpfs none .; cd $PWD
        for pmu in unit_0 unit_3 cpu; do mkdir -p $pmu/events; echo 1 > $pmu/type; done
        for pmu in unit_0 unit_3; do
            echo 0 > $pmu/cpumask; echo config=0 > $pmu/events/ticks; echo 1e-9 > $pmu/events/ticks.scale
        done
        exec "$@""#;
    let program = writer();
    let counted = |options: &[&str]| -> serde_json::Value {
        let mut run = command("unshare");
        run.args([
            "--mount",
            "sh",
            "-ec",
            script,
            "sh",
            RADDLE,
            "stat",
            "--json",
            "-",
            "-e",
            "ticks,cpu/config=1/",
        ]);
        serde_json::from_str(&run.args(options).args([&program, "slowly"]).succeeds().stdout)
            .unwrap()
    };
    for counted in [&counted(&[]), &counted(&["-m"])["regions"][0]] {
        let units = total(counted, "ticks") / counted["seconds"].as_f64().unwrap();
        assert!(
            (1.8..2.9).contains(&units) && row(counted, "ticks")["shared"] == true,
            "{counted}"
        );
        assert!(
            total(counted, "cpu/config=1/") > 0.0
                && row(counted, "cpu/config=1/")["scaled"] == false,
            "{counted}"
        );
    }
}
