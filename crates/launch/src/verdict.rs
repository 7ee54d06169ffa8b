//! Deciding, before it starts, whether raddle's runtime can serve a program.

use std::ffi::OsStr;
use std::fs;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use raddle_binaries::{ElfFile, NotLoadable, visit_dependencies};
use raddle_omp_table::{Need, is_replaced_runtime, stem, unmet_need};

use crate::carried;

/// Text in libgomp's and libomp's constants, which survives stripping.
const RUNTIME_MARKS: [&str; 2] = ["\nlibgomp: \0", "__KMP_REGISTERED_LIB_"];

/// Libraries that nearly every program loads, and that never use OpenMP.
const PLAIN_LIBRARIES: [&str; 8] =
    ["ld", "libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"];

/// Why `program` must keep its own runtime, as a clause with its subject.
pub(crate) fn obstacle(program: &Path, library_path: Option<&OsStr>) -> Option<String> {
    let about = |object: &Path, what: &dyn std::fmt::Display| {
        format!("{} {what}", object.display().to_string().escape_debug())
    };
    let file = match ElfFile::open(program) {
        Err(NotLoadable::OtherArchitecture) => {
            return Some(about(program, &"is built for another architecture"));
        }
        // A script's needs show once it runs, and the runtime checks them then.
        Err(NotLoadable::NotElf) => return None,
        file => file.ok(),
    };
    if gains_privileges(program) {
        return Some(about(program, &"is setuid, setgid or has capabilities"));
    }
    let file = file?;
    let Some(interpreter) = file.interpreter() else {
        return Some(about(program, &"is statically linked"));
    };
    if !interpreter.rsplit(|&byte| byte == b'/').next()?.starts_with(b"ld-linux") {
        return Some(about(program, &"does not use glibc"));
    }
    if !file.dynamic()?.needed().any(is_replaced_runtime) && file.mentions_any(&RUNTIME_MARKS) {
        return Some(about(program, &Need::BuiltInRuntime));
    }

    let carried = ElfFile::new(carried::bytes()).expect("the carried library is ELF");
    let runtime = carried.dynamic().expect("the carried library is shared");
    let skip =
        |library: &str| is_replaced_runtime(library) || PLAIN_LIBRARIES.contains(&stem(library));
    let outcome = visit_dependencies(program, &file, library_path, skip, |path, object| {
        unmet_need(object, &runtime)
            .map_or(ControlFlow::Continue(()), |need| ControlFlow::Break(about(path, &need)))
    });
    outcome.break_value()
}

/// The loader ignores our variables for such a program.
fn gains_privileges(program: &Path) -> bool {
    fs::metadata(program).is_ok_and(|file| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0)
        || rustix::fs::getxattr(program, "security.capability", &mut [0u8; 0]).is_ok()
}
