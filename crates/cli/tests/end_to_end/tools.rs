//! OMPT, through a tool that checks the events as they come.

use std::path::Path;

use crate::support::*;

fn tool() -> String {
    compile(CLANG, "tool.c", &["-shared", "-fPIC", "-fopenmp", "-nodefaultlibs", "-lc"])
}

#[test]
fn events_nest_in_every_construct() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        for program in ["tasks.c", "host_device.c", "cancellation.c", "regions.c"] {
            let settings = [
                ("OMP_NUM_THREADS", "3"),
                ("OMP_MAX_TASK_PRIORITY", "9"),
                ("OMP_TOOL_LIBRARIES", &tool()),
            ];
            let mut command = run(&[&with_tasks(compiler, program)]);
            command
                .envs(settings)
                .env("OMP_CANCELLATION", (program == "cancellation.c").to_string());
            assert!(command.is_served().contains("regions "));
        }
    }
}

#[test]
fn a_tool_hears_the_same_from_both_compilers() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        let mut command = run(&[&with_tasks(compiler, "graphs.c"), "diamond"]);
        let counts = command
            .envs([
                ("OMP_NUM_THREADS", "3"),
                ("OMP_TOOL_LIBRARIES", &format!("/no/such.so:libm.so.6:{}", tool())),
            ])
            .prints();
        assert!(
            counts.starts_with(
                "threads 3\nregions 1\nleagues 0\nimplicit_tasks 4\ntasks 5\ndependences 9\n"
            ),
            "{counts}"
        );
    }
}

#[test]
fn a_tool_hears_the_hints_of_locks_from_every_language() {
    require!(CLANG);
    let heard = run(&[&openmp(CLANG, "hints.c")]).env("OMP_TOOL_LIBRARIES", tool()).prints();
    let hints = "lock 1\nnest_lock 2\nlock 4\nnest_lock 8\nlock 5\nnest_lock 10\n";
    assert!(heard.starts_with(hints), "{heard}");
}

#[test]
fn a_tool_is_found_wherever_it_is_and_only_if_it_is_wanted() {
    require!(GCC, CLANG);
    let (program, tool) = (with_tasks(GCC, "graphs.c"), tool());
    let with = |settings: &[(&str, &str)]| {
        run(&[&program, "odd_name"]).envs(settings.iter().copied()).outcome()
    };
    assert!(with(&[("LD_PRELOAD", &tool)]).stdout.contains("tasks 1\n"));
    assert_eq!(with(&[("OMP_TOOL_LIBRARIES", &tool), ("OMP_TOOL", "Disabled")]).stdout, "");
    with(&[("OMP_TOOL_LIBRARIES", "/no/such.so")]).says(0, &["cannot load a tool", "/no/such.so"]);
    let log = with(&[("OMP_TOOL_LIBRARIES", &tool), ("OMP_TOOL_VERBOSE_INIT", "stderr")]).stderr;
    assert!(
        log.contains(Path::new(&tool).file_name().unwrap().to_str().unwrap())
            && log.contains("is started"),
        "{log}"
    );
    let folder = scratch();
    let log = run(&["sh", "-c", "\"$0\" odd_name >log; cat log", &program])
        .envs([("OMP_TOOL_LIBRARIES", &*tool), ("OMP_TOOL_VERBOSE_INIT", "stdout")])
        .current_dir(&folder)
        .prints();
    assert!(log.starts_with("raddle: the program has no") && log.contains("tasks 1\n"), "{log}");
    let built_in = compile(CLANG, "graphs.c", &["-fopenmp", source("tool.c").to_str().unwrap()]);
    assert!(run(&[&built_in, "odd_name"]).prints().contains("tasks 1\n"));
}
