//! Deciding from its files whether a program's ranks can share a process.

use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use raddle_binaries::{ElfFile, visit_dependencies};

use crate::Program;

/// These read `/proc/self` only for backtraces and for the bounds of the stack.
const TRUSTED: [&str; 4] = ["ld-linux", "libc.so", "libgfortran.so", "libstdc++.so"];

/// With these, a program can show its main thread's id to the kernel or to other processes. The C
/// library keeps that id in its locks, so it cannot be changed once the program runs.
const NEED_TRUE_ID: [&str; 18] = [
    "dlmopen",
    "dlopen",
    "pthread_cancel",
    "pthread_getaffinity_np",
    "pthread_getattr_np",
    "pthread_getcpuclockid",
    "pthread_getname_np",
    "pthread_getschedparam",
    "pthread_kill",
    "pthread_mutexattr_setprotocol",
    "pthread_mutexattr_setpshared",
    "pthread_mutexattr_setrobust",
    "pthread_rwlockattr_setpshared",
    "pthread_setaffinity_np",
    "pthread_setname_np",
    "pthread_setschedparam",
    "pthread_setschedprio",
    "pthread_sigqueue",
];

pub(super) struct Survey {
    pub(super) interpreter: PathBuf,
    pub(super) needs_true_id: bool,
    /// The greatest that any of its segments asks for.
    pub(super) alignment: usize,
    /// Where in the program its calls into libraries find their targets.
    pub(super) function_table: usize,
}

/// The error says why they cannot.
pub(super) fn survey(program: &Program) -> Result<Survey, String> {
    let file = ElfFile::open(&program.path).map_err(|_| "the program is a script")?;
    if !file.is_position_independent() {
        return Err("the program is not position-independent".into());
    }
    let interpreter = OsStr::from_bytes(file.interpreter().ok_or("the program is static")?).into();
    let function_table =
        file.dynamic().and_then(|dynamic| dynamic.function_table()).unwrap_or(0) as usize;
    let mut survey = Survey { interpreter, function_table, needs_true_id: false, alignment: 1 };
    let library_path = program.environment.iter().find(|(name, _)| name == "LD_LIBRARY_PATH");
    let is_trusted = |name: &str| TRUSTED.iter().any(|start| name.starts_with(start));
    let (is_ours, mut is_linked) = (|name: &str| program.libraries.contains(&name), false);
    let library_path = library_path.map(|(_, folders)| folders.as_os_str());
    let is_single_threaded =
        program.environment.iter().any(|(name, value)| name == "OMP_NUM_THREADS" && value == "1");
    let outcome =
        visit_dependencies(&program.path, &file, library_path, is_ours, |path, dynamic| {
            let Ok(object) = ElfFile::open(path) else { return ControlFlow::Continue(()) };
            let loads = object.layout().into_iter().flat_map(|layout| layout.loads);
            survey.alignment = loads.map(|load| load.alignment).fold(survey.alignment, usize::max);
            if dynamic.soname().is_some_and(is_trusted) {
                return ControlFlow::Continue(());
            }
            survey.needs_true_id |=
                dynamic.imports().any(|import| NEED_TRUE_ID.contains(&import.name));
            is_linked |= dynamic.needed().any(is_ours);
            match dynamic.soname() {
                // It reads only the control groups there, which a twin has too.
                Some(raddle_omp_table::LIBRARY) if is_single_threaded => ControlFlow::Continue(()),
                // All ranks' stacks would count against one process's mappings.
                Some(raddle_omp_table::LIBRARY) => {
                    ControlFlow::Break("it has OpenMP threads".into())
                }
                _ if object.mentions_any(&["/proc/self/"]) => {
                    let name = path.file_name().unwrap_or_default().to_string_lossy();
                    ControlFlow::Break(format!("{} reads /proc/self", name.escape_debug()))
                }
                _ => ControlFlow::Continue(()),
            }
        });
    match outcome.break_value() {
        Some(reason) => Err(reason),
        None if !is_linked => Err("the program is not linked with MPI".into()),
        None => Ok(survey),
    }
}
