//! `raddle report`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::profiles::*;
use crate::support::*;

const CHROMIUM: &str = "chromium";
/// A command, and words that each form of its report has.
const RESULTS: [(&str, &str); 5] = [
    ("stat", "Imbalance"),
    ("graph", "Critical path"),
    ("sim", "Waiting"),
    ("check", "deadlock"),
    ("sweep", "Efficiency"),
];

/// Each command's result as NAME.json, and what it said as NAME.txt.
static SAVED: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("saved-results");
    fs::create_dir_all(&folder).unwrap();
    let (ranks, graphs, threads) = (ranks(MPIS[0].0), with_tasks(GCC, "graphs.c"), threads(GCC));
    let runs: [(&str, &[&str]); 6] = [
        ("sweep", &["sim", "-n", "1", "--threads", "2,4", "--repeat", "1", &threads, "imbalance"]),
        ("stat", &["stat", &threads, "odd_name"]),
        ("other", &["stat", &threads, "imbalance"]),
        ("graph", &["graph", &graphs, "odd_name"]),
        ("sim", &["sim", "-n", "2", &ranks, "late_sender"]),
        ("check", &["check", "-n", "2", &ranks, "stuck"]),
    ];
    for (name, words) in runs {
        let mut run =
            raddle(&[&[words[0], "--json", &format!("{name}.json")], &words[1..]].concat());
        fs::write(
            folder.join(format!("{name}.txt")),
            run.current_dir(&folder).env("OMP_NUM_THREADS", "2").outcome().stderr,
        )
        .unwrap();
    }
    folder
});

fn report(arguments: &[&str]) -> std::process::Command {
    let mut report = raddle(&[&["report"], arguments].concat());
    report.current_dir(&*SAVED);
    report
}

#[test]
fn text_is_what_the_run_said() {
    require!(GCC, MPIS[0].0);
    for (name, words) in RESULTS {
        let text = report(&[&format!("{name}.json")]).succeeds().stdout;
        assert!(text.contains(words) && !text.contains('\x1b'), "{text}");
        let said = fs::read_to_string(SAVED.join(format!("{name}.txt"))).unwrap();
        assert_eq!(text, said.rsplit_once("run 1 of 1\n").map_or(&*said, |parts| parts.1));
    }
}

#[test]
fn csv_is_even_and_has_no_formula() {
    require!(GCC, MPIS[0].0);
    for (name, words) in RESULTS {
        let text = report(&[&format!("{name}.json"), "--format", "csv"]).prints();
        let rows: Vec<_> = csv::ReaderBuilder::new()
            .has_headers(false)
            .from_reader(text.as_bytes())
            .into_records()
            .map(Result::unwrap)
            .collect();
        let cells = || rows.iter().flatten();
        assert!(
            cells().any(|cell| cell.contains(words))
                && cells().all(|cell| !cell.starts_with(['=', '+', '@'])),
            "{text}"
        );
        assert_eq!(
            name == "stat",
            cells().any(|cell| cell.starts_with("'=<img src=x onerror=alert(1)>\",&amp;")),
            "{text}"
        );
    }
}

#[test]
fn timelines_open_as_traces() {
    require!(GCC, MPIS[0].0);
    for (name, start) in [("stat", "parallel =<img"), ("graph", "task a\"b"), ("sim", "MPI_Recv")] {
        let trace: Value = serde_json::from_str(
            &report(&[&format!("{name}.json"), "--format", "perfetto"]).prints(),
        )
        .unwrap();
        let mut slices =
            trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
        assert!(
            slices.any(|slice| slice["name"].as_str().unwrap().starts_with(start)
                && slice["dur"].as_f64().unwrap() > 0.0),
            "{trace}"
        );
    }
    report(&["check.json", "--format", "perfetto"])
        .outcome()
        .says(2, &["check.json has no timeline"]);
}

/// The page as the browser has built it.
pub fn browsed(page: &Path) -> String {
    let profile = scratch();
    let mut browser = command(CHROMIUM);
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args([
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--enable-logging=stderr",
        "--dump-dom",
    ]);
    browser.args((command("id").arg("-u").prints() == "0").then_some("--no-sandbox"));
    let outcome =
        browser.arg(format!("--user-data-dir={}", profile.path().display())).arg(page).succeeds();
    // The page's policy makes any load or script an error on the console.
    assert!(!outcome.stderr.contains(":CONSOLE"), "{}", outcome.stderr);
    outcome.stdout
}

#[test]
fn pages_show_in_a_browser_with_names_as_text() {
    require!(GCC, MPIS[0].0, CHROMIUM);
    let folder = scratch();
    let pages: [(&[&str], &[&str], usize); 6] = [
        (&["sweep.json"], &["<h2>Efficiency</h2>", "<td>1 x 4</td>"], 2),
        (
            &["stat.json"],
            &[
                "<td>=&lt;img src=x onerror=alert(1)&gt;\",&amp;amp;?.c:2</td>",
                "<h2>Timeline</h2>",
                "<h2>Machine</h2>",
            ],
            2,
        ),
        (&["graph.json"], &["<h2>Task graph</h2>", "&lt;i&gt;&amp;amp;"], 2),
        (&["sim.json"], &["<title>MPI_Recv: "], 1),
        (&["check.json"], &["<li class=\"error\"><h3>deadlock at "], 0),
        (&["stat.json", "other.json"], &["Change</th>", "=&lt;img"], 0),
    ];
    for (files, parts, pictures) in pages {
        let path = folder.path().join("page.html");
        report(files).arg("-o").arg(&path).prints();
        let page = browsed(&path);
        assert!(
            parts.iter().all(|part| page.contains(part))
                && ["<img", "<script", "<i>"].iter().all(|tag| !page.contains(tag)),
            "{page}"
        );
        assert_eq!(page.matches("</svg>").count(), pictures, "{files:?}");
    }
}

#[test]
fn two_runs_are_compared() {
    require!(GCC, MPIS[0].0);
    let folder = scratch();
    let mut slower: Value =
        serde_json::from_slice(&fs::read(SAVED.join("other.json")).unwrap()).unwrap();
    let region = &mut slower["profile"]["regions"][0];
    let place = format!("threads.c:{} ", region["source"]["line"]);
    region["seconds"] = (1.5 * region["seconds"].as_f64().unwrap()).into();
    slower["profile"]["advice"] = serde_json::json!([{ "fault": "locks", "source": null, "saving_s": 1, "finding": "So.", "remedy": "" }]);
    fs::write(folder.path().join("slower.json"), slower.to_string()).unwrap();
    let text = report(&["other.json"]).arg(folder.path().join("slower.json")).prints();
    let changes = |name: &str, change: &str| {
        text.lines().any(|line| line.trim_start().starts_with(name) && line.ends_with(change))
    };
    assert!(
        changes("Time", "+0.0%")
            && changes(&place, "+50.0%")
            && text.contains("New: Contended lock"),
        "{text}"
    );
    report(&["stat.json", "sim.json"]).outcome().says(2, &["cannot be compared"]);
    report(&["stat.json", "other.json", "stat.json"]).outcome().says(2, &["3 runs"]);
    report(&["stat.json", "-o", "./stat.json"]).outcome().says(2, &["would be replaced"]);
}

#[test]
fn a_damaged_or_newer_file_is_refused_with_the_cause() {
    require!(GCC, MPIS[0].0);
    let (folder, whole) = (scratch(), fs::read_to_string(SAVED.join("graph.json")).unwrap());
    let path = folder.path().join("result");
    let cases = [
        (whole[..whole.len() / 2].to_owned(), "cut off at line"),
        (
            whole.replace("\"version\": 1", "\"version\": 2").replace("\"tasks\"", "\"jobs\""),
            "version 2, from a newer raddle",
        ),
        (whole.replace("\"to\": ", "\"to\": 99999"), "do not fit"),
        (whole.replace("\"work_s\": ", "\"work_s\": [], \"x\": "), "malformed"),
        (whole.replace("raddle-graph", "raddle-places"), "not a result"),
        ("time,calls\n".into(), "not a result"),
        (String::new(), "empty"),
    ];
    for (text, cause) in cases {
        fs::write(&path, text).unwrap();
        raddle(&["report"]).arg(&path).outcome().says(2, &["result: ", cause]);
    }
    fs::write(&path, format!("\u{feff}{}", whole.replace('\n', "\r\n"))).unwrap();
    assert_eq!(raddle(&["report"]).arg(&path).prints(), report(&["graph.json"]).prints());
    raddle(&["report"]).arg(folder.path()).outcome().says(2, &["no result of"]);
    raddle(&["report", "nothing"]).outcome().says(2, &["nothing: No such file"]);
}

#[test]
fn stored_results_open_whole() {
    let stored = entries(&checkout().join("crates/cli/tests/stored/results-1"));
    assert!(stored.len() >= RESULTS.len());
    for path in stored {
        assert_eq!(
            report_of(&path),
            serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap()
        );
        assert!(raddle(&["report", "--format", "html"]).arg(&path).prints().ends_with("</html>"));
    }
}

fn stored(name: &str) -> Value {
    let path = checkout().join(format!("crates/cli/tests/stored/results-1/{name}.json"));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn a_rank_and_a_whole_run_are_compared_in_the_order_given() {
    let (folder, mut result) = (scratch(), stored("stat"));
    result["part"] = Value::Null;
    fs::write(folder.path().join("whole"), result.to_string()).unwrap();
    result["part"] = serde_json::json!({ "rank": 0, "ranks": 2, "finished": true });
    fs::write(folder.path().join("part"), result.to_string()).unwrap();
    for [first, second] in [["part", "whole"], ["whole", "part"]] {
        let text = raddle(&["report", first, second]).current_dir(&folder).prints();
        assert!(text.starts_with(&format!("raddle: {second} against {first}")), "{text}");
    }
}

#[test]
fn results_are_read_where_no_thread_can_start() {
    let path = checkout().join("crates/cli/tests/stored/results-1/sim.json");
    let text = |stack: &str| raddle(&["report"]).arg(&path).env("RUST_MIN_STACK", stack).prints();
    assert_eq!(text("1000000000000000"), text("1000000"));
}

#[test]
fn counts_too_large_to_add_do_not_wrap_round() {
    let (folder, mut result) = (scratch(), stored("stat"));
    result["regions"] = serde_json::json!([{
        "name": "a", "calls": u64::MAX, "unfinished": u64::MAX, "sockets": [], "threads": [], "groups": []
    }]);
    result["processes"][0]["threads"][0]["migrations"] = u64::MAX.into();
    for rank in 0..8 {
        result["part"] = serde_json::json!({ "rank": rank, "ranks": 8, "finished": true });
        result["processes"][0]["rank"] = rank.into();
        fs::write(folder.path().join(format!("rank-{rank}.json")), result.to_string()).unwrap();
    }
    raddle(&["report", ".", "--json", "merged"]).current_dir(&folder).prints();
    let merged: Value =
        serde_json::from_slice(&fs::read(folder.path().join("merged")).unwrap()).unwrap();
    assert_eq!(merged["regions"][0]["calls"], u64::MAX);
}
