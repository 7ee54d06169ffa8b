//! Builds the shared libraries that the `raddle` binary carries.
//!
//! `cargo install` installs only binaries, and a `cdylib` cannot have symbol versions. So a nested
//! Cargo builds static libraries, and the C compiler links each with a version script.

mod companions;
mod exports;
mod header;
mod nested;

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use raddle_mpi_table::Abi;

use crate::exports::Scripts;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type MakeScripts = fn(&[u8]) -> Result<Scripts>;

const ALLOCATOR: [&str; 9] = [
    "aligned_alloc",
    "calloc",
    "free",
    "malloc",
    "malloc_usable_size",
    "memalign",
    "posix_memalign",
    "raddle_start_folding",
    "realloc",
];

/// Each library's crate, its soname, and what it exports.
const LIBRARIES: [(&str, &str, MakeScripts); 6] = [
    ("omp-abi", raddle_omp_table::LIBRARY, exports::openmp),
    ("pin", "libraddle-pin.so", |_| exports::only(&["pthread_create"])),
    ("probe", "libraddle-probe.so", |_| exports::only(&["ompt_start_tool", "__gmon_start__"])),
    ("mpi-abi", raddle_mpi_table::STAND_INS[0], exports::mpi),
    ("fold", "libraddle-fold.so", |_| exports::only(&ALLOCATOR)),
    ("api", "libraddle.so.1", |_| {
        exports::all_with(&["raddle_", "likwid_"], "raddle_interface_version")
    }),
];

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    // Nothing that clippy builds is run.
    let is_needed = env::var_os("CLIPPY_ARGS").is_none();
    let archives =
        is_needed.then(|| nested::build(&out, &LIBRARIES.map(|library| library.0))).transpose()?;
    let mut hasher = DefaultHasher::new();
    for (index, (name, soname, scripts)) in LIBRARIES.into_iter().enumerate() {
        let library = out.join(format!("{name}.so"));
        match &archives {
            Some(archives) => link(&archives[index], soname, scripts, &library)?,
            None => fs::write(&library, [])?,
        }
        hasher.write(&fs::read(&library)?);
    }
    for abi in [Abi::Standard, Abi::OpenMpi] {
        let (source, library) = (out.join("companion.c"), out.join(format!("{abi:?}.so")));
        fs::write(&source, companions::source(abi))?;
        let mut command = Command::new(cc::Build::new().try_get_compiler()?.path());
        command.args(["-shared", "-nostdlib", "-fPIC", "-o"]).args([&library, &source]);
        run(command.arg(format!("-Wl,-soname,{}", abi.library())))?;
        hasher.write(&fs::read(&library)?);
    }
    fs::write(out.join("mpi.h"), header::mpi()?)?;
    println!("cargo::rustc-env=FOLD_LIBRARY={}", LIBRARIES[4].1);
    println!("cargo::rustc-env=API_LIBRARY={}", LIBRARIES[5].1);
    println!("cargo::rustc-env=CARRIED_HASH={:016x}", hasher.finish());
    println!("cargo::rustc-env=PIN_LIBRARY={}", LIBRARIES[1].1);
    println!("cargo::rustc-env=PROBE_LIBRARY={}", LIBRARIES[2].1);
    Ok(())
}

fn link(archive: &Path, soname: &str, scripts: MakeScripts, library: &Path) -> Result<()> {
    let (folder, scripts) = (library.parent().ok_or("no folder")?, scripts(&fs::read(archive)?)?);
    fs::write(folder.join("versions.map"), scripts.versions)?;
    fs::write(folder.join("aliases.ld"), scripts.aliases)?;
    let mut command = Command::new(cc::Build::new().try_get_compiler()?.path());
    command.current_dir(folder).args(["-shared", "-o"]).arg(library).arg("aliases.ld").arg(archive);
    command.args(["-static-libgcc", "-Wl,--as-needed", "-lpthread", "-ldl"]);
    command.arg(format!("-Wl,-soname,{soname},--version-script=versions.map"));
    command.args(scripts.flags);
    // `nodelete`: worker threads outlive a `dlclose`.
    command.arg("-Wl,-z,nodelete,-z,defs,-z,now,-z,relro,-z,noexecstack");
    run(command.arg("-Wl,-Bsymbolic-functions,--gc-sections,--strip-debug,-O1"))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}
