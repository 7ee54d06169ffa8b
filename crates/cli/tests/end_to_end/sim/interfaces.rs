//! The three ABIs, other languages, and the installed tools.

use std::fs;
use std::path::Path;

use super::{HOSTINGS, MPICC, passes};
use crate::support::{GCC, Run, checkout, command, compile, raddle, scratch, source};

/// All but the one whose old names are MPICH's alone.
const PORTABLE: [&str; 9] = [
    "point_to_point",
    "datatypes",
    "communicators",
    "topologies",
    "collectives",
    "nonblocking",
    "windows",
    "files",
    "threads",
];

fn mpich_5(part: &str) -> String {
    format!("{}/.tools/mpich-5/{part}", checkout().display())
}

fn all_pass(compiler: &str, flags: &[&str]) {
    for (name, hosting) in PORTABLE.iter().zip(HOSTINGS.iter().cycle()) {
        let program =
            compile(compiler, &format!("mpi/{name}.c"), &[&["-w", "-lm"], flags].concat());
        passes("-n 7", &[&program]);
        passes(&format!("-n 2 {hosting}"), &[&program]);
    }
}

#[test]
fn open_mpis_abi() {
    require!("mpicc.openmpi");
    all_pass("mpicc.openmpi", &[]);
}

#[test]
fn the_standard_abi() {
    require!(mpich_5("include/mpi_abi.h"));
    let [headers, library] = ["include", "lib/libmpi_abi.so"].map(mpich_5);
    all_pass(GCC, &["-DMPI_ABI", "-I", &headers, &library, "-Wl,--allow-shlib-undefined"]);
}

#[test]
fn cpp_with_open_mpi() {
    require!("mpicxx.openmpi");
    let program = compile("mpicxx.openmpi", "mpi/objects.cpp", &["-w"]);
    assert_eq!(super::sim("-n 2", &[&program]).succeeds().stdout, "999001\n");
}

#[test]
fn fortran_through_each_interface() {
    require!("mpif90.mpich");
    for interface in ["-DINTERFACE=1", "-DINTERFACE=2", "-DINTERFACE=3"] {
        let modules = scratch();
        let flags =
            [interface, "-w", "-fallow-argument-mismatch", "-J", modules.path().to_str().unwrap()];
        let program = compile("mpif90.mpich", "mpi/fortran.F90", &flags);
        passes("-n 8", &[&program]);
        passes("-n 2 --isolate", &[&program]);
    }
}

#[test]
fn fortran_through_a_newer_library_that_is_found_by_rpath() {
    require!("gfortran", mpich_5("lib/libmpifort.so"));
    let (modules, [headers, libraries]) = (scratch(), ["include", "lib"].map(mpich_5));
    let (folder, rpath) = (modules.path().to_str().unwrap(), format!("-Wl,-rpath,{libraries}"));
    let flags = [
        "-DINTERFACE=1",
        "-w",
        "-fallow-argument-mismatch",
        "-J",
        folder,
        "-I",
        &headers,
        "-L",
        &libraries,
        &rpath,
        "-lmpifort",
        "-lmpi",
    ];
    passes("-n 3", &[&compile("gfortran", "mpi/fortran.F90", &flags)]);
}

#[test]
fn mpi4py_under_debians_python() {
    require!("/usr/lib/python3/dist-packages/mpi4py", "/usr/lib/python3/dist-packages/numpy");
    passes("-n 3", &["/usr/bin/python3", source("mpi/arrays.py").to_str().unwrap()]);
}

fn install(prefix: &Path) {
    raddle(&["install", "--prefix"]).arg(prefix).succeeds();
}

/// A declaration or a constant that differs is an error of the compiler's.
#[test]
fn our_header_agrees_with_mpichs() {
    require!(mpich_5("include/mpi.h"));
    let folder = scratch();
    install(folder.path());
    let ours = fs::read_to_string(folder.path().join("include/raddle/mpi/mpi.h")).unwrap();
    let mut text = "#include <mpi.h>\n".to_owned();
    for line in ours.split_once("#define MPI_UNDEFINED (-32766)").unwrap().1.lines() {
        match line.strip_prefix("#define ").and_then(|rest| rest.split_once(' ')) {
            Some((name, _))
                if name.contains("WEIGHT")
                    || name.contains("THROW")
                    || name.contains("FLOAT16") => {}
            Some((name, value)) => {
                text += &format!("_Static_assert((long){name} == (long){value}, \"{name}\");\n")
            }
            // MPI-1's have no `const` there.
            None if ["_Address", "Type_hindexed", "Type_struct"]
                .iter()
                .any(|name| line.contains(name)) => {}
            None if line.starts_with("int MPI_") => text += &format!("{line}\n"),
            None => {}
        }
    }
    assert!(text.lines().count() > 700, "{text}");
    fs::write(folder.path().join("both.c"), text).unwrap();
    command(GCC)
        .args(["-fsyntax-only", "-w", "both.c", "-I", &mpich_5("include")])
        .current_dir(&folder)
        .succeeds();
}

#[test]
fn cmake_builds_and_tests_a_project_with_the_installed_tools() {
    require!("cmake", "pkg-config", MPICC);
    let folder = scratch();
    let prefix = folder.path().join("a prefix");
    install(&prefix);
    let project = format!(
        r#"cmake_minimum_required(VERSION 3.20)
        project(example C CXX)
        find_package(MPI 4.1 REQUIRED)
        enable_testing()
        add_executable(c "{}")
        add_executable(cxx "{}")
        target_link_libraries(c MPI::MPI_C)
        target_link_libraries(cxx MPI::MPI_CXX)
        foreach(name c cxx)
            add_test(NAME ${{name}} COMMAND ${{MPIEXEC_EXECUTABLE}} ${{MPIEXEC_NUMPROC_FLAG}} 5 $<TARGET_FILE:${{name}}>)
        endforeach()
        add_test(NAME alone COMMAND c)"#,
        source("mpi/nonblocking.c").display(),
        source("mpi/objects.cpp").display()
    );
    fs::write(folder.path().join("CMakeLists.txt"), project).unwrap();
    let path = format!("{}:{}", prefix.join("bin").display(), std::env::var("PATH").unwrap());
    let script = "cmake -B build && cmake --build build && ctest --test-dir build -V";
    let output =
        command("sh").args(["-c", script]).env("PATH", path).current_dir(&folder).succeeds().stdout;
    assert_eq!(
        [" on 5 ranks", " on 1 rank"].map(|part| output.matches(part).count()),
        [2, 1],
        "{output}"
    );

    let mut flags = command("pkg-config");
    assert!(
        flags
            .args(["--libs", "mpi"])
            .env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"))
            .prints()
            .ends_with("-lmpi")
    );
}

#[test]
fn another_mpis_tools_are_not_replaced() {
    let folder = scratch();
    fs::create_dir(folder.path().join("bin")).unwrap();
    fs::write(folder.path().join("bin/mpiexec"), "theirs").unwrap();
    raddle(&["install", "--prefix"])
        .arg(folder.path())
        .outcome()
        .says(2, &["bin/mpiexec", "another MPI"]);
    assert!(!folder.path().join("lib").exists());
}
