//! `libraddle` from each language, and its interface.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{PREFIX, reported, with_library, writer};
use crate::support::{GCC, RADDLE, Run, checkout, command, compile, scratch};

fn julia_program() -> String {
    format!("{}/.tools/julia/bin/julia", checkout().display())
}

fn with_raddle_on_path(mut command: Command) -> Command {
    command.env("PATH", format!("{}:/usr/bin:/bin", Path::new(RADDLE).parent().unwrap().display()));
    command
}

fn python(arguments: &[&str]) -> Command {
    let mut python = with_raddle_on_path(command("/usr/bin/python3"));
    python.args(arguments).env("PYTHONPATH", checkout().join("bindings/python"));
    python
}

fn julia(arguments: &[&str]) -> Command {
    let mut julia = with_raddle_on_path(command(julia_program()));
    julia.arg(format!("--project={}/bindings/julia", checkout().display())).args(arguments);
    julia
}

fn fortran_program() -> String {
    let (module, folder) = (PREFIX.join("include/raddle/raddle.f90"), PREFIX.to_str().unwrap());
    let object = compile("gfortran", module.to_str().unwrap(), &["-c", "-std=f2008", "-J", folder]);
    with_library("gfortran", "stat/regions.F90", &[&object, "-I", folder])
}

/// With the version that a message must name.
fn other_releases() -> [(String, &'static str); 2] {
    [("-DVERSION=9", "0.9"), ("-DVERSION=2000", "2.0")]
        .map(|(version, name)| (compile(GCC, "stat/other_library.c", &["-shared", version]), name))
}

#[track_caller]
fn refuses_other_libraries(mut load: impl FnMut() -> Command) {
    let mut failure = |name: &str, value: &str, found: &str| {
        let outcome = load().env(name, value).outcome();
        assert!(
            outcome.status != 0
                && outcome.stderr.contains(found)
                && outcome.stderr.contains("needs interface 1.0 or a later 1.x"),
            "{outcome:?}"
        );
    };
    for (library, version) in other_releases() {
        failure("RADDLE_LIBRARY", &library, &format!("{library} has interface {version}"));
    }
    failure("RADDLE_LIBRARY", "/no/such.so", "found no libraddle at");
    failure("PATH", "/usr/bin", "no raddle on PATH");
}

#[test]
fn c_has_sessions_and_the_machine() {
    assert!(
        command(writer()).arg("session").prints().starts_with("12 1 1 1 unknown group `NOSUCH`")
    );
}

#[test]
fn fortran_has_them_and_regions() {
    require!("gfortran");
    let (outcome, report) = reported("-m", &[&fortran_program()]);
    assert!(
        outcome.stdout == "task-clock T T\n" && report["regions"][0]["calls"] == 1,
        "{outcome:?}"
    );
}

#[test]
fn c_and_fortran_refuse_another_release() {
    require!("gfortran");
    for program in [writer(), fortran_program()] {
        for (library, version) in other_releases() {
            let outcome = command(&program).arg("address").env("LD_PRELOAD", library).outcome();
            assert!(
                outcome.status == 127
                    && outcome
                        .stderr
                        .contains(&format!("interface {version}, and this program needs 1.0")),
                "{outcome:?}"
            );
        }
    }
}

#[test]
fn python_has_it_all() {
    require!("/usr/bin/python3");
    python(&[
        "-m",
        "unittest",
        "discover",
        checkout().join("bindings/python/tests").to_str().unwrap(),
    ])
    .succeeds();
    refuses_other_libraries(|| python(&["-c", "import raddle"]));
    let script = format!(
        "import sys; sys.path[:0] = [{:?}]\nimport raddle\nwith raddle.region('é'): pass",
        checkout().join("bindings/python")
    );
    assert_eq!(reported("-m", &["/usr/bin/python3", "-c", &script]).1["regions"][0]["name"], "é");
}

#[test]
fn julia_has_it_all() {
    require!(julia_program());
    julia(&["-t", "2", checkout().join("bindings/julia/test/runtests.jl").to_str().unwrap()])
        .succeeds();
    refuses_other_libraries(|| julia(&["-e", "using Raddle"]));
    let project = format!("--project={}/bindings/julia", checkout().display());
    let (_, report) = reported(
        "-m --omp native",
        &[&julia_program(), &project, "-e", "using Raddle; @marker \"own\" sleep(0)"],
    );
    assert_eq!(report["regions"][0]["calls"], 1);
}

/// The compiler finds a declaration that differs, and the linker a function that is gone.
#[test]
fn the_interface_is_the_headers_and_keeps_all_of_version_1() {
    let (folder, mut real) = (scratch(), Vec::new());
    let source = checkout().join("crates/api/src/lib.rs");
    cbindgen::Builder::new()
        .with_src(source)
        .with_config(cbindgen::Config {
            language: cbindgen::Language::C,
            usize_is_size_t: true,
            ..Default::default()
        })
        .generate()
        .unwrap()
        .write(&mut real);
    let (real, stored) =
        (String::from_utf8(real).unwrap(), include_str!("../../stored/interface-1.h"));
    let names = |text: &str| -> Vec<String> {
        text.split('(')
            .filter_map(|before| before.rsplit([' ', '*', '\n']).next())
            .filter(|name| name.starts_with("raddle_"))
            .map(Into::into)
            .collect()
    };
    assert!(names(stored).len() > 25 && names(&real).len() >= names(stored).len(), "{real}");
    let uses = [names(stored), names(&real)].concat().join(", ");
    // Only the header has been seen where the functions are used.
    let text = format!(
        "#include <raddle/raddle.h>\nvoid *all[] = {{{uses}}};\n{stored}\n{real}\nint main(void) {{ return 0; }}\n"
    );
    fs::write(folder.path().join("all.c"), text).unwrap();
    let mut flags = command("pkg-config");
    let flags = flags
        .args(["--cflags", "--libs", "raddle"])
        .env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig"))
        .prints();
    command(GCC).arg("all.c").args(flags.split_whitespace()).current_dir(&folder).succeeds();
    command("./a.out").current_dir(&folder).succeeds();
}
