//! What `raddle install` lays out for a site.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::*;

fn install(prefix: &Path) {
    raddle(&["install", "--prefix"]).arg(prefix).prints();
}

#[test]
fn a_moved_read_only_prefix_serves_a_user_without_a_home() {
    require!(GCC, "modulecmd", "man", "setpriv");
    // The scratch folder may be out of another user's reach.
    let folder =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir().unwrap();
    let [first, prefix, program, home, temporary] =
        ["first", "prefix", "program", "home", "tmp"].map(|name| folder.path().join(name));
    install(&first);
    fs::rename(first, &prefix).unwrap();
    fs::copy(openmp(GCC, "hybrid/known.c"), &program).unwrap();
    for (path, mode) in [(&home, 0o555), (&temporary, 0o1777)] {
        fs::create_dir(path).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }
    let script = r#"set -e; eval "$(modulecmd sh load raddle)"; man -w raddle-sim
        OMP_NUM_THREADS=2 OMP_DISPLAY_ENV=true raddle run ./program none; raddle sim -n 1 --threads 8 ./program none"#;
    let mut user = command("setpriv");
    if command("id").arg("-u").prints() == "0" {
        user.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
    }
    user.args(["sh", "-c", script]).current_dir(&folder).env_remove("XDG_CACHE_HOME");
    user.envs([
        ("HOME", &home),
        ("TMPDIR", &temporary),
        ("MODULEPATH", &prefix.join("share/modulefiles")),
    ]);
    let outcome = user.succeeds();
    assert!(
        outcome.stdout.contains("prefix/share/man/man1/raddle-sim.1")
            && outcome.stdout.ends_with("threads 8 8\n"),
        "{outcome:?}"
    );
    assert!(outcome.stderr.contains(BANNER) && entries(&home).is_empty(), "{outcome:?}");
}

#[test]
fn bash_completes_commands_and_options() {
    let folder = scratch();
    install(folder.path());
    let script = r#". share/bash-completion/completions/raddle
        COMP_WORDS=(raddle sim --thr) COMP_CWORD=2; _raddle raddle --thr sim; echo "${COMPREPLY[@]}""#;
    assert_eq!(command("bash").args(["-c", script]).current_dir(&folder).prints(), "--threads");
}

#[test]
fn cmake_finds_the_runtime() {
    require!(GCC, CLANG, "cmake", "pkg-config");
    let folder = scratch();
    install(folder.path());
    let project = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(example C)\nfind_package(OpenMP REQUIRED)\n\
         add_executable(app \"{}\")\ntarget_link_libraries(app OpenMP::OpenMP_C)\n",
        source("hybrid/known.c").display()
    );
    fs::write(folder.path().join("CMakeLists.txt"), project).unwrap();
    let script = r#"LDFLAGS=$(pkg-config --libs-only-L --libs-only-other raddle-omp) cmake -B "$CC" && cmake --build "$CC""#;
    for compiler in [GCC, CLANG] {
        let mut build = command("sh");
        build.args(["-c", script]).env("PKG_CONFIG_PATH", folder.path().join("lib/pkgconfig"));
        build.env("CC", compiler).current_dir(&folder).succeeds();
        command(folder.path().join(compiler).join("app")).arg("none").is_served();
    }
}
