//! Deciding, before it starts, whether raddle's runtime can serve a program.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use raddle_binaries::{ElfFile, NotLoadable, visit_dependencies};
use raddle_omp_table::{LIBRARY, Need, is_replaced_runtime, stem, unmet_need};

use crate::carried;

/// Text in libgomp's and libomp's constants, which survives stripping.
const RUNTIME_MARKS: [&str; 2] = ["\nlibgomp: \0", "__KMP_REGISTERED_LIB_"];

/// Libraries that nearly every program loads, and that never use OpenMP.
const PLAIN_LIBRARIES: [&str; 8] =
    ["ld", "libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"];

/// Why a program must keep its own runtime.
pub(crate) struct Obstacle {
    /// A clause with its subject.
    pub(crate) cause: String,
    /// Whether no library at all can be brought into it.
    pub(crate) bars_preloads: bool,
}

pub(crate) fn obstacle(program: &Path, library_path: Option<&OsStr>) -> Option<Obstacle> {
    let cause = |object: &Path, what: &dyn Display| {
        format!("{} {what}", object.display().to_string().escape_debug())
    };
    let about =
        |object: &Path, need: &Need| Obstacle { cause: cause(object, need), bars_preloads: false };
    if let Some(seal) = seal(program) {
        return Some(Obstacle { cause: cause(program, &seal), bars_preloads: true });
    }
    // A script's needs show once it runs, and the runtime checks them then.
    let file = ElfFile::open(program).ok()?;
    // raddle itself has the marks too, right here.
    let has_marks = || file.mentions_any(&RUNTIME_MARKS) && !file.mentions_any(&[LIBRARY]);
    if !file.dynamic()?.needed().any(is_replaced_runtime) && has_marks() {
        return Some(about(program, &Need::BuiltInRuntime));
    }

    let carried = ElfFile::new(carried::runtime()).expect("the carried library is ELF");
    let runtime = carried.dynamic().expect("the carried library is shared");
    let skip =
        |library: &str| is_replaced_runtime(library) || PLAIN_LIBRARIES.contains(&stem(library));
    let outcome = visit_dependencies(program, &file, library_path, skip, |path, object| {
        unmet_need(object, &runtime)
            .map_or(ControlFlow::Continue(()), |need| ControlFlow::Break(about(path, &need)))
    });
    outcome.break_value()
}

/// Why no library can be brought into a program.
pub(crate) fn seal(program: &Path) -> Option<&'static str> {
    let file = match ElfFile::open(program) {
        Err(NotLoadable::OtherArchitecture) => return Some("is built for another architecture"),
        Err(NotLoadable::NotElf) => return None,
        file => file.ok(),
    };
    if gains_privileges(program) {
        return Some("is setuid, setgid or has capabilities");
    }
    let file = file?;
    let Some(interpreter) = file.interpreter() else { return Some("is statically linked") };
    let loader = interpreter.rsplit(|&byte| byte == b'/').next()?;
    (!loader.starts_with(b"ld-linux")).then_some("does not use glibc")
}

/// The loader ignores our variables for such a program.
fn gains_privileges(program: &Path) -> bool {
    fs::metadata(program).is_ok_and(|file| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0)
        || rustix::fs::getxattr(program, "security.capability", &mut [0u8; 0]).is_ok()
}
