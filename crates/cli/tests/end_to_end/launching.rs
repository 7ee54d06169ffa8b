//! `raddle run` as a launcher: statuses, signals, streams, and the folder of the library.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn status_signals_and_arguments_are_the_programs_own() {
    assert_eq!(run(&["sh", "-c", "exit 41"]).outcome().status, 41);
    assert_eq!(run(&["--", "sh", "-c", "kill -USR1 $$"]).outcome().status, -10);
    assert_eq!(
        run(&["printf", "[%s]", "--pin", "a b", "", "--", "-h"]).prints(),
        "[--pin][a b][][--][-h]"
    );
    for set_up in ["true", "trap '' PIPE INT", "exec <&-"] {
        let inherited = |launcher: &[&str]| {
            let report =
                r#"exec "$@" sh -c 'grep -E "^Sig(Ign|Blk)" /proc/self/status; ls /proc/$$/fd'"#;
            command("sh").args(["-c", &format!("{set_up}; {report}"), "sh"]).args(launcher).prints()
        };
        assert_eq!(inherited(&[RADDLE, "run"]), inherited(&[]));
    }
}

#[test]
fn a_program_that_cannot_run_is_reported_as_a_shell_does() {
    let folder = scratch();
    let plain = folder.path().join("plain");
    fs::write(&plain, "").unwrap();
    run(&["no-such-program"]).outcome().says(127, &["no-such-program: command not found"]);
    run(&["./no/such"]).outcome().says(127, &["./no/such"]);
    run(&[plain.to_str().unwrap()]).outcome().says(126, &["Permission denied"]);
    run(&["/"]).outcome().says(126, &["not a file"]);
    run(&[&write_script(&folder.path().join("orphan"), "#!/no/such\n")])
        .outcome()
        .says(126, &["interpreter"]);
    assert_eq!(run(&[&write_script(&folder.path().join("bare"), "echo hello")]).prints(), "hello");
}

#[test]
fn bad_usage_exits_with_2() {
    for arguments in [
        &[][..],
        &["run"],
        &["run", "--fast", "true"],
        &["run", "--omp", "intel", "true"],
        &["install"],
    ] {
        let outcome = raddle(arguments).outcome();
        assert!(
            outcome.status == 2 && outcome.stdout.is_empty() && !outcome.stderr.is_empty(),
            "{outcome:?}"
        );
    }
    run(&["--pin", "0,x", "true"]).outcome().says(2, &["--pin", "x"]);
    run(&["--pin", "", "true"]).outcome().says(2, &["--pin"]);
    run(&["--pin", "60000", "true"]).outcome().says(2, &["60000", "may be used"]);
}

#[test]
fn many_first_launches_at_once_and_a_purged_cache() {
    require!(GCC);
    let (cache, program) = (scratch(), openmp(GCC, "probe.c"));
    let launch = || run(&[&program, "threads"]).env("XDG_CACHE_HOME", cache.path()).is_served();
    std::thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(launch);
        }
    });
    let files = entries(&entries(&cache.path().join("raddle"))[0]);
    assert_eq!(files.len(), 10, "{files:?}");
    for file in &files {
        fs::remove_file(file).or_else(|_| fs::remove_dir_all(file)).unwrap();
        launch();
    }
    fs::write(&files[1], "cut off").unwrap();
    launch();
}

#[test]
fn an_unfit_cache_folder_is_passed_over() {
    require!(GCC);
    let (folder, program) = (scratch(), openmp(GCC, "probe.c"));
    let shared = folder.path().join("shared/raddle");
    fs::create_dir_all(&shared).unwrap();
    fs::set_permissions(&shared, fs::Permissions::from_mode(0o777)).unwrap();
    for cache in
        [folder.path().join("shared"), folder.path().join("with space"), "/dev/null/x".into()]
    {
        run(&[&program, "threads"])
            .env("XDG_CACHE_HOME", cache)
            .env("TMPDIR", folder.path())
            .is_served();
    }
    assert_eq!(entries(&shared), [""; 0].map(std::path::PathBuf::from));

    require_that!(can_have_own_mounts(), "it needs a mount namespace");
    let script = r#"mount -t tmpfs -o noexec none "$XDG_CACHE_HOME"; exec "$@""#;
    let mut unusable = with_own_mounts(script, &[RADDLE, "run", &program, "threads"]);
    unusable.env("XDG_CACHE_HOME", &shared).env("TMPDIR", folder.path()).is_served();
}

#[test]
fn a_damaged_program_does_not_upset_the_inspection() {
    require!(GCC);
    let (folder, whole) = (scratch(), openmp(GCC, "probe.c"));
    let cut = folder.path().join("cut");
    for length in [0, 5, 64, 100, 700, 1000, 2000] {
        command("sh")
            .args(["-c", r#"head -c "$1" "$2" > "$0"; chmod +x "$0""#])
            .arg(&cut)
            .args([&length.to_string(), &whole])
            .succeeds();
        let outcome = run(&[cut.to_str().unwrap()]).outcome();
        assert!(
            !outcome.stderr.contains("panicked") && outcome.status != -6,
            "{length}: {outcome:?}"
        );
    }
}
