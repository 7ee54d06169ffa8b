//! `raddle graph`.

use std::fs;

use serde_json::Value;

use crate::support::*;

/// What the tasks of `graphs.c` sleep in.
const UNIT: f64 = 0.02;

struct Graphed {
    outcome: Outcome,
    json: Value,
    folder: tempfile::TempDir,
}

impl Graphed {
    fn of(command: &[&str], threads: &str) -> Self {
        let (folder, temporary) = (scratch(), scratch());
        let files = ["--json", "json", "--dot", "dot", "--svg", "svg", "--perfetto", "perfetto"];
        let mut graph =
            raddle(&[&["graph", "--cores", "1,2, 64"][..], &files, &["--"], command].concat());
        graph.current_dir(&folder).env("OMP_NUM_THREADS", threads).env("TMPDIR", temporary.path());
        let outcome = graph.env("OMP_MAX_TASK_PRIORITY", "9").outcome();
        assert_eq!(entries(temporary.path()).len(), 0);
        let json = fs::read(folder.path().join("json")).unwrap_or_else(|_| panic!("{outcome:?}"));
        Self { outcome, json: serde_json::from_slice(&json).unwrap(), folder }
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn seconds(&self, pointer: &str) -> f64 {
        self.json.pointer(pointer).unwrap().as_f64().unwrap()
    }

    /// The work of the tasks from the line of `graphs.c` that has this comment, and their part of the
    /// critical path.
    fn line(&self, comment: &str) -> (f64, f64) {
        let text = fs::read_to_string(source("graphs.c")).unwrap();
        let number =
            text.lines().position(|line| line.ends_with(&format!("/* {comment} */"))).unwrap() + 1;
        let lines = self.json["lines"].as_array().unwrap();
        let line = lines
            .iter()
            .find(|line| line["source"] == format!("graphs.c:{number}"))
            .unwrap_or_else(|| panic!("{lines:?}"));
        (line["work_s"].as_f64().unwrap(), line["critical_s"].as_f64().unwrap())
    }
}

fn graphs(compiler: &str) -> String {
    with_tasks(compiler, "graphs.c")
}

#[test]
fn dependences_give_the_critical_path_whatever_the_threads() {
    require!(GCC, CLANG, "dot");
    for (compiler, threads) in [(GCC, "1"), (GCC, "4"), (CLANG, "1"), (CLANG, "2")] {
        let graphed = Graphed::of(&[&graphs(compiler), "diamond"], threads);
        let [top, left, right, bottom] =
            ["top", "left", "right", "bottom"].map(|comment| graphed.line(comment));
        let (work, span) = (graphed.seconds("/work_s"), graphed.seconds("/span_s"));
        assert_eq!((&graphed.json["tasks"], &graphed.json["complete"]), (&5.into(), &true.into()));
        assert!(top.1 >= UNIT && bottom.1 >= UNIT && left.0 >= 4.0 * UNIT && right.0 >= 4.0 * UNIT);
        // Only one of the middle three is on the path.
        assert!(
            (left.1 == 0.0) != (right.1 == 0.0) && span >= 6.0 * UNIT && span <= work - 4.0 * UNIT,
            "{}",
            graphed.json
        );
        assert_eq!(graphed.seconds("/predicted_s/1"), work);
        assert!(
            (graphed.seconds("/predicted_s/64") - span).abs() < 1e-6
                && graphed.seconds("/predicted_s/2") < work
        );

        let dot = graphed.file("dot");
        let dependences = || dot.lines().filter(|line| line.contains("dependence"));
        assert_eq!(
            (dependences().count(), dependences().filter(|line| line.contains("penwidth")).count()),
            (6, 2)
        );
        command("dot").args(["-Tplain", "dot"]).current_dir(&graphed.folder).prints();
        let timeline: Value = serde_json::from_str(&graphed.file("perfetto")).unwrap();
        let events = timeline["traceEvents"].as_array().unwrap().iter();
        assert_eq!(
            events
                .filter(|event| event["name"].as_str().unwrap().starts_with("task graphs.c:"))
                .count(),
            5
        );
    }
}

#[test]
fn every_kind_of_wait_is_an_edge() {
    require!(GCC, CLANG);
    for (compiler, threads) in [(GCC, "1"), (GCC, "3"), (CLANG, "1"), (CLANG, "3")] {
        let graphed = Graphed::of(&[&graphs(compiler), "waits"], threads);
        let (work, span) = (graphed.seconds("/work_s"), graphed.seconds("/span_s"));
        assert!(
            graphed.json["tasks"] == 11 && span >= 8.0 * UNIT && span <= work - 5.0 * UNIT,
            "{}",
            graphed.json
        );
    }
}

#[test]
fn every_construct_is_recorded_whole() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        let programs: [&[&str]; 3] =
            [&["tasks.c"], &["random_graphs.c", "0", "9"], &["replay.c", "without_a_warning"]];
        for arguments in programs {
            let graphed = Graphed::of(
                &[&[&*with_tasks(compiler, arguments[0])], &arguments[1..]].concat(),
                "3",
            );
            assert!(
                graphed.outcome.status == 0 && graphed.json["complete"] == true,
                "{:?}",
                graphed.outcome
            );
        }
    }
}

#[test]
fn a_large_graph_is_folded() {
    require!(GCC);
    let graphed = Graphed::of(&[&graphs(GCC), "large"], "2");
    assert_eq!((&*graphed.outcome.stdout, &graphed.json["tasks"]), ("75025\n", &242_784.into()));
    assert!(graphed.json["recorded_bytes"].as_u64().unwrap() < 100 * 242_784);
    let are_tiny = graphed.seconds("/work_s") < 242_784.0 * 500e-9;
    assert_eq!(graphed.outcome.stderr.contains("times are too long"), are_tiny);
    assert!(graphed.file("dot").contains("121,392 × ") && graphed.file("svg").len() < 20_000);
    graphed
        .outcome
        .says(0, &["242,784 tasks on 2 threads", "Too small to pay", "of 121,392 tasks"]);
}

#[test]
fn a_crash_leaves_what_was_recorded() {
    require!(GCC);
    let graphed = Graphed::of(&[&graphs(GCC), "crash"], "2");
    assert_eq!(
        (&graphed.json["tasks"], &graphed.json["complete"]),
        (&21_891.into(), &false.into())
    );
    graphed.outcome.says(-9, &["Signal 9 ended the program, with 1 task unfinished"]);
    Graphed::of(&[&graphs(GCC), "hangs"], "2").outcome.says(-15, &["4 tasks", "Signal 15"]);
}

#[test]
fn a_program_without_tasks_gets_a_sentence() {
    require!(GCC);
    let graphed = Graphed::of(&[&graphs(GCC), "no_tasks"], "2");
    assert_eq!((&graphed.json["tasks"], graphed.outcome.stderr.lines().count()), (&0.into(), 1));
    graphed.outcome.says(3, &["no OpenMP tasks"]);
    let graphed = Graphed::of(&["true"], "2");
    assert!(graphed.json["work_s"].is_null());
    graphed.outcome.says(0, &["no OpenMP tasks"]);
}

#[test]
fn of_several_processes_the_largest_is_shown() {
    require!(GCC);
    Graphed::of(&[&graphs(GCC), "forks"], "2").outcome.says(0, &["4 tasks"]);
    let script = ["sh", "-c", "$0 odd_name; $0 diamond; exec $0 odd_name", &graphs(GCC)];
    Graphed::of(&script, "2").outcome.says(0, &["5 tasks", "3 processes created tasks"]);
}

#[test]
fn libraries_that_take_turns_at_one_address_keep_their_lines() {
    require!(GCC);
    let [first, second] = profiles::reloaded_libraries(GCC, "-fopenmp");
    let graphed = Graphed::of(&[&openmp(GCC, "profile/reloading.c"), &first, &second], "2");
    let lines = graphed.json["lines"].as_array().unwrap();
    let tasks = |number| lines.iter().find(|line| line["line"] == number)?["tasks"].as_u64();
    assert_eq!([100, 200].map(tasks), [Some(3), Some(2)], "{lines:?}");
}

#[test]
fn names_stay_text() {
    require!(GCC, "dot");
    let graphed = Graphed::of(&[&graphs(GCC), "odd_name"], "1");
    let drawn = command("dot").args(["-Tsvg", "dot"]).current_dir(&graphed.folder).prints();
    for svg in [drawn, graphed.file("svg")] {
        assert!(svg.contains(r"task a&quot;b\n&lt;i&gt;&amp;amp;?.c:"), "{svg}");
    }
    serde_json::from_str::<Value>(&graphed.file("perfetto")).unwrap();
    assert!(!graphed.outcome.stderr.contains('\x1b'));
    let bare = compile(GCC, "graphs.c", &["-fopenmp"]);
    Graphed::of(&[&bare, "odd_name"], "1").outcome.says(0, &["task odd_name._omp_fn.1 ", "-g"]);
}

#[test]
fn bad_requests_are_refused_before_the_run() {
    require!(GCC);
    let refused = |arguments: &[&str], status, parts: &[&str]| {
        assert_eq!(
            raddle(&[&["graph"], arguments].concat()).outcome().says(status, parts).stdout,
            ""
        );
    };
    refused(
        &["--dot", "/no/such/folder/dot", "echo", "ran"],
        2,
        &["cannot write /no/such/folder/dot"],
    );
    refused(&["--svg", ".", "echo", "ran"], 2, &["directory"]);
    refused(&["no-such-program"], 127, &["not found"]);
    let folder = scratch();
    refused(&[&write_script(&folder.path().join("script"), "#!/no/such\n")], 126, &["interpreter"]);
    refused(
        &[&compile(GCC, "graphs.c", &["-fopenmp", "-static"]), "large"],
        2,
        &["statically linked", "cannot be recorded"],
    );
    assert!(raddle(&["graph", "--cores", "2,0", "true"]).outcome().stderr.contains("from 1"));
}
