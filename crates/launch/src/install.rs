//! Laying the library out for programs that link against it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, carried, write_whole};

/// It names no absolute path, so the prefix can be moved and can have any name.
const PKG_CONFIG: &str = concat!(
    "libdir=${pcfiledir}/../raddle\n\n",
    "Name: raddle-omp\n",
    "Description: raddle's OpenMP runtime\n",
    "Version: ",
    env!("CARGO_PKG_VERSION"),
    "\nCflags: -fopenmp\n",
    "Libs: -L${libdir} -Wl,-rpath,${libdir} -lgomp\n",
);

/// Returns the folder of the libraries. It is not `lib` itself, where they would replace the
/// system's runtimes for every program.
pub fn install(prefix: &Path) -> Result<PathBuf, Error> {
    let folder = prefix.join("lib/raddle");
    carried::lay_out(&folder)?;
    let settings = prefix.join("lib/pkgconfig");
    fs::create_dir_all(&settings)
        .map_err(|source| Error::Write { path: settings.clone(), source })?;
    write_whole(&settings.join("raddle-omp.pc"), PKG_CONFIG.as_bytes(), 0o644)?;
    Ok(folder)
}
