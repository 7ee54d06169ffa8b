//! Finding a folder from which the loader can take the carried library.

use std::env;
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use raddle_omp_table::LIBRARY;
use rustix::fs::{Access, access};

use crate::carried;

/// The folder with the library and its stand-ins, or why each candidate would not do.
pub(crate) fn library_folder() -> Result<PathBuf, String> {
    let user = rustix::process::geteuid().as_raw();
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let temporary =
        [absolute("TMPDIR"), Some("/tmp".into()), Some("/var/tmp".into())].into_iter().flatten();
    let candidates = raddle_topology::cache_folder().into_iter();

    let mut failures = Vec::new();
    for base in candidates.chain(temporary.map(|folder| folder.join(format!("raddle-{user}")))) {
        match prepare(&base, user) {
            Ok(folder) => return Ok(folder),
            Err(cause) => failures.push(format!("{}: {cause}", base.display())),
        }
    }
    Err(format!("raddle's libraries have no place to go ({})", failures.join("; ")))
}

/// Where this build's OpenMP runtime is.
pub fn runtime_library() -> Result<PathBuf, String> {
    library_folder().map(|folder| folder.join(LIBRARY))
}

fn prepare(base: &Path, user: u32) -> Result<PathBuf, Box<dyn std::error::Error>> {
    // The loader splits its lists at these, and expands `$`, with no way to escape them.
    if base.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte)) {
        return Err("the loader cannot take this path".into());
    }
    let found = fs::symlink_metadata(base).or_else(|_| {
        DirBuilder::new().recursive(true).mode(0o755).create(base)?;
        fs::symlink_metadata(base)
    })?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
        return Err("not a folder that only you can write to".into());
    }
    let folder = base.join(carried::HASH);
    if !carried::is_complete(&folder) {
        DirBuilder::new().recursive(true).mode(0o755).create(&folder)?;
        carried::lay_out(&folder)?;
    }
    access(folder.join(LIBRARY), Access::EXEC_OK).map_err(|_| "code cannot be run from there")?;
    Ok(folder)
}
