//! OpenMP's constructs and routines, through both ABIs. The programs check themselves.

use crate::support::*;

fn passes_at_several_sizes(program: &str) {
    for threads in ["1", "2", "3", "7"] {
        for policy in ["active", "passive"] {
            run(&[program])
                .env("OMP_NUM_THREADS", threads)
                .env("OMP_WAIT_POLICY", policy)
                .is_served();
        }
    }
}

#[test]
fn loops() {
    require!(GCC, CLANG);
    passes_at_several_sizes(&openmp(GCC, "loops.c"));
    passes_at_several_sizes(&openmp(CLANG, "loops.c"));
}

#[test]
fn regions() {
    require!(GCC, CLANG);
    passes_at_several_sizes(&openmp(GCC, "regions.c"));
    passes_at_several_sizes(&openmp(CLANG, "regions.c"));
    passes_at_several_sizes(&compile(
        CLANG,
        "regions.c",
        &["-fopenmp", "-fnoopenmp-use-tls", "-latomic"],
    ));
}

#[test]
fn cpp_objects() {
    require!("g++", "clang++-22");
    passes_at_several_sizes(&openmp("g++", "objects.cpp"));
    passes_at_several_sizes(&openmp("clang++-22", "objects.cpp"));
    passes_at_several_sizes(&compile(
        "clang++-22",
        "objects.cpp",
        &["-fopenmp", "-fnoopenmp-use-tls"],
    ));
}

#[test]
fn gfortran() {
    require!("gfortran");
    run(&[&openmp("gfortran", "fortran.f90")]).is_served();
    run(&[&compile("gfortran", "fortran.f90", &["-fopenmp", "-fdefault-integer-8"])]).is_served();
}

#[test]
fn flang() {
    require!("flang-22");
    run(&[&openmp("flang-22", "fortran.f90")]).is_served();
}

#[test]
fn calls_of_other_compilers() {
    require!(GCC, CLANG);
    run(&[&openmp(GCC, "old_gcc_calls.c")]).is_served();
    // Debian's libomp has the typed atomics on x86 only.
    if cfg!(target_arch = "x86_64") {
        run(&[&openmp(CLANG, "intel_calls.c")]).is_served();
    }
}

#[test]
fn error_directives() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        let outcome = run(&[&openmp(compiler, "probe.c"), "error_directives"]).outcome();
        let expected = "raddle: error directive reached: first\nraddle: fatal error directive reached: second\n";
        assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (1, "", expected));
    }
}

#[test]
fn stress_with_1_to_256_threads() {
    require!(GCC, CLANG);
    for compiler in [GCC, CLANG] {
        let program = openmp(compiler, "stress.c");
        run(&[&program, "256", "1"]).is_served();
        run(&[&program, "256", "1"]).env("OMP_WAIT_POLICY", "passive").is_served();
        // Spinning that ends at about the time of a hand-over races the sleeps with the wake-ups.
        run(&[&program, "4", "200"]).env("KMP_BLOCKTIME", "2us").is_served();
    }
}
