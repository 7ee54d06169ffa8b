//! Laying the library out for programs that link against it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, carried, write_whole};

/// It names no absolute path, so the prefix can be moved and can have any name.
const PKG_CONFIG: &str = concat!(
    "libdir=${pcfiledir}/../raddle\n",
    "includedir=${pcfiledir}/../../include\n\n",
    "Name: raddle-omp\n",
    "Description: raddle's OpenMP runtime\n",
    "Version: ",
    env!("CARGO_PKG_VERSION"),
    "\nCflags: -fopenmp -I${includedir}\n",
    "Libs: -L${libdir} -Wl,-rpath,${libdir} -lgomp\n",
);

const TEXTS: [(&str, &str); 3] = [
    ("lib/pkgconfig/raddle-omp.pc", PKG_CONFIG),
    ("include/raddle/taskgraph.h", include_str!("../include/raddle/taskgraph.h")),
    ("include/raddle/taskgraph.f90", include_str!("../include/raddle/taskgraph.f90")),
];

/// Returns the folder of the libraries. It is not `lib` itself, where they would replace the
/// system's runtimes for every program.
pub fn install(prefix: &Path) -> Result<PathBuf, Error> {
    let folder = prefix.join("lib/raddle");
    carried::lay_out(&folder)?;
    for (name, text) in TEXTS {
        let path = prefix.join(name);
        let parent = path.parent().unwrap_or(prefix);
        fs::create_dir_all(parent)
            .map_err(|source| Error::Write { path: parent.into(), source })?;
        write_whole(&path, text.as_bytes(), 0o644)?;
    }
    Ok(folder)
}
