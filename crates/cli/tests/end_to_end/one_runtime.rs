//! A process gets raddle's runtime or its own, and never parts of both.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const KEEPS: &str = "so the program keeps its own OpenMP runtime";

fn plugin(compiler: &str, flags: &[&str]) -> String {
    compile(compiler, "plugin.c", &[&["-fopenmp", "-shared", "-fPIC"], flags].concat())
}

fn program(flags: &[&str]) -> String {
    compile(GCC, "plugin.c", &[&["-fopenmp", "-DMAIN"], flags].concat())
}

/// It needs an extension of libomp's that raddle does not have.
fn lacking(flags: &[&str]) -> String {
    compile(CLANG, "plugin.c", &[&["-fopenmp", "-DLACKING"], flags].concat())
}

fn host() -> String {
    compile(GCC, "host.c", &[])
}

#[test]
fn gcc_and_clang_code_share_one_pool() {
    require!(GCC, CLANG);
    let (gnu, llvm) = (plugin(GCC, &[]), plugin(CLANG, &[]));
    let output = run(&[&host(), &gnu, &llvm, &gnu]).env("OMP_NUM_THREADS", "3").is_served();
    let teams: Vec<&str> = output.lines().map(str::trim).collect();
    assert_eq!(teams, [teams[0]; 3]);
    assert_eq!(teams[0].split(' ').count(), 3);
}

#[test]
fn what_cannot_be_served_keeps_its_own_runtime() {
    require!(GCC, CLANG);
    let folder = scratch();
    let setuid = folder.path().join("setuid");
    command("cp").arg(program(&[])).arg(&setuid).succeeds();
    fs::set_permissions(&setuid, fs::Permissions::from_mode(0o4755)).unwrap();
    let library = lacking(&["-shared", "-fPIC"]);
    // The library is found only by the rules for `$ORIGIN`, from behind a symbolic link.
    let relative = format!("-l:{}", library.rsplit('/').next().unwrap());
    let link = folder.path().join("link");
    std::os::unix::fs::symlink(
        compile(GCC, "caller.c", &["-L.", &relative, "-Wl,-rpath,$ORIGIN"]),
        &link,
    )
    .unwrap();

    for (program, cause) in [
        (program(&["-DOPENACC", "-fopenacc"]), "uses OpenACC"),
        (program(&["-DOFFLOAD"]), "has offload images"),
        (lacking(&["-DMAIN"]), "needs the entry point kmp_get_library"),
        (lacking(&["-DMAIN", "-no-pie", "-Wl,--hash-style=sysv"]), "kmp_get_library"),
        (link.display().to_string(), &format!("{} needs the entry point", &relative[3..])),
        (program(&["-static"]), "is statically linked"),
        (
            program(&["-l:libgomp.a", "-Wl,--as-needed", "-s"]),
            "has an OpenMP runtime linked into it",
        ),
        (setuid.display().to_string(), "is setuid"),
    ] {
        let outcome =
            run(&[&program]).env("OMP_NUM_THREADS", "3").outcome().says(0, &[cause, KEEPS]);
        assert_eq!(outcome.stdout.split_whitespace().count(), 3);
        assert!(
            !run(&[&program]).env("OMP_DISPLAY_ENV", "true").succeeds().stderr.contains(BANNER)
        );
    }
}

#[test]
fn a_need_that_shows_later_stops_the_program() {
    require!(GCC, CLANG);
    for (plain, library, cause, runtime) in [
        (
            plugin(GCC, &[]),
            plugin(GCC, &["-DOPENACC", "-fopenacc"]),
            "uses OpenACC",
            "libgomp.so.1",
        ),
        (plugin(CLANG, &[]), lacking(&["-shared", "-fPIC"]), "kmp_get_library", "libomp.so.5"),
    ] {
        let stopped = run(&[&host(), &plain, &library])
            .outcome()
            .says(126, &[&library, cause, "--omp native"]);
        assert_eq!(stopped.stdout.lines().count(), 1, "the output so far is kept");
        // Preloaded, since libgomp crashes if `dlclose` unmaps it under its spinning threads.
        let mut native = run(&["--omp", "native", &host(), &plain, &library]);
        assert_eq!(native.env("LD_PRELOAD", runtime).prints().lines().count(), 2);
    }
    let child = lacking(&["-DMAIN"]);
    run(&["env", &child]).outcome().says(126, &[&child, "--omp native"]);
    run(&["env", RADDLE, "run", "--omp", "native", &child]).prints();
}

#[test]
fn a_bundled_runtime_is_never_mixed_in() {
    require!(GCC);
    let soname = "libgomp-0123abcd.so.1";
    let bundled =
        compile(GCC, "future_runtime.c", &["-shared", "-fPIC", &format!("-Wl,-soname,{soname}")]);
    let folder = scratch();
    fs::copy(&bundled, folder.path().join(soname)).unwrap();
    let wheel =
        plugin(GCC, &["-DFUTURE", &bundled, &format!("-Wl,-rpath,{}", folder.path().display())]);
    let stopped = run(&[&host(), &plugin(GCC, &[]), &wheel])
        .outcome()
        .says(126, &["GOMP_from_the_future", "--omp native"]);
    assert!(!stopped.stdout.contains("mixed"));
}

#[test]
fn an_idle_libgomp_does_not_narrow_the_placement() {
    require!(GCC);
    let Some([a, b]) = two_cpus() else { return skip("it needs two CPUs") };
    let libgomp = command(GCC).arg("-print-file-name=libgomp.so.1").prints();
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", libgomp.rsplit_once('/').unwrap().0);
    let program = compile(GCC, "probe.c", &["-fopenmp", "-lm", &rpath]);
    assert_eq!(
        run(&["--pin", &format!("{b},{a}"), &program, "cpus"]).is_served(),
        format!("{b} {a}")
    );
}

#[test]
fn a_preloaded_peer_does_not_take_over() {
    require!(GCC);
    let libgomp = command(GCC).arg("-print-file-name=libgomp.so.1").prints();
    run(&[&program(&[])]).env("LD_PRELOAD", libgomp).is_served();
}

#[test]
fn the_installed_library_can_be_linked_and_loaded() {
    require!(GCC, CLANG, "pkg-config");
    let folder = scratch();
    let prefix = folder.path().join("prefix");
    for _ in 0..2 {
        assert!(
            raddle(&["install", "--prefix"]).arg(&prefix).prints().ends_with("prefix/lib/raddle")
        );
    }
    let mut query = command("pkg-config");
    let flags = query
        .args(["--cflags", "--libs", "raddle-omp"])
        .env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"))
        .prints();
    let flags: Vec<&str> = flags.split(' ').chain(["-DMAIN"]).collect();
    for compiler in [GCC, CLANG] {
        command(compile(compiler, "plugin.c", &flags)).is_served();
    }
    // No preload here: the runtime arrives by `dlopen`, and its threads outlive the `dlclose`.
    let library = plugin(CLANG, &[]);
    command(host()).args([&library]).env("LD_LIBRARY_PATH", prefix.join("lib/raddle")).is_served();

    let file = prefix.join("lib/pkgconfig/raddle-omp.pc");
    raddle(&["install", "--prefix"])
        .arg(file)
        .outcome()
        .says(2, &["cannot write", "Not a directory"]);
}
