//! Laying the library out for programs that link against it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, carried, write_whole};

/// They name no absolute path, so the prefix can be moved and can have any name.
macro_rules! pkg_config {
    ($name:literal, $description:literal, $libraries:literal, $flags:literal, $library:literal) => {
        concat!(
            "libdir=${pcfiledir}/../",
            $libraries,
            "\nincludedir=${pcfiledir}/../../include\n\n",
            "Name: ",
            $name,
            "\nDescription: ",
            $description,
            "\nVersion: ",
            env!("CARGO_PKG_VERSION"),
            "\nCflags: ",
            $flags,
            "\nLibs: -L${libdir} -Wl,-rpath,${libdir} -l",
            $library,
            "\n",
        )
    };
}

const OPENMP: &str = pkg_config!(
    "raddle-omp",
    "raddle's OpenMP runtime",
    "raddle",
    "-fopenmp -I${includedir}",
    "gomp"
);
const MPI: &str = pkg_config!(
    "raddle-mpi",
    "raddle's MPI simulator",
    "raddle/mpi",
    "-I${includedir}/raddle/mpi",
    "mpi"
);
const API: &str = pkg_config!(
    "raddle",
    "raddle's topology, pinning, counters and regions",
    "raddle/api",
    "-I${includedir}",
    "raddle"
);
const COMPILER: &str = include_str!("../scripts/mpicc");
const LAUNCHER: &str = include_str!("../scripts/mpiexec");

const TEXTS: [(&str, &str); 10] = [
    ("share/modulefiles/raddle", include_str!("../scripts/raddle.module")),
    ("share/modulefiles/raddle-build", include_str!("../scripts/raddle-build.module")),
    ("lib/pkgconfig/raddle.pc", API),
    ("include/raddle/raddle.h", include_str!("../include/raddle/raddle.h")),
    ("include/raddle/raddle.f90", include_str!("../include/raddle/raddle.f90")),
    ("lib/pkgconfig/raddle-omp.pc", OPENMP),
    ("lib/pkgconfig/raddle-mpi.pc", MPI),
    ("include/raddle/mpi/mpi.h", include_str!(concat!(env!("OUT_DIR"), "/mpi.h"))),
    ("include/raddle/taskgraph.h", include_str!("../include/raddle/taskgraph.h")),
    ("include/raddle/taskgraph.f90", include_str!("../include/raddle/taskgraph.f90")),
];

/// Another MPI may have these names.
const SHARED_NAMES: [(&str, &str); 8] = [
    ("bin/mpicc", COMPILER),
    ("bin/mpicxx", COMPILER),
    ("bin/mpic++", COMPILER),
    ("bin/mpiexec", LAUNCHER),
    ("bin/mpirun", LAUNCHER),
    ("lib/pkgconfig/mpi.pc", MPI),
    ("lib/pkgconfig/mpi-c.pc", MPI),
    ("lib/pkgconfig/mpi-cxx.pc", MPI),
];

/// Returns the folder of the libraries. It is not `lib` itself, where they would replace the
/// system's runtimes for every program.
pub fn install(prefix: &Path, further_files: &[(String, Vec<u8>)]) -> Result<PathBuf, Error> {
    let is_foreign = |path: &PathBuf| {
        path.symlink_metadata().is_ok()
            && !fs::read_to_string(path).is_ok_and(|text| text.contains("raddle"))
    };
    if let Some(path) = SHARED_NAMES.iter().map(|(name, _)| prefix.join(name)).find(is_foreign) {
        return Err(Error::Input(format!(
            "{path:?} belongs to another MPI; choose a prefix of raddle's own"
        )));
    }
    let folder = prefix.join("lib/raddle");
    carried::lay_out(&folder)?;
    let texts = TEXTS.into_iter().chain(SHARED_NAMES).map(|(name, text)| (name, text.as_bytes()));
    for (name, text) in texts.chain(further_files.iter().map(|(name, text)| (&**name, &**text))) {
        let path = prefix.join(name);
        let parent = path.parent().unwrap_or(prefix);
        fs::create_dir_all(parent).map_err(Error::writing(parent))?;
        write_whole(&path, text, if name.starts_with("bin") { 0o755 } else { 0o644 })?;
    }
    let program = folder.join("raddle");
    let own = fs::read("/proc/self/exe").map_err(Error::writing(&program))?;
    write_whole(&program, &own, 0o755)?;
    Ok(folder)
}
