//! Builds the shared library that the `raddle` binary carries.
//!
//! `cargo install` installs only binaries, and a `cdylib` cannot have symbol versions. So a nested
//! Cargo builds a static library, and the C compiler links it with a version script.

mod exports;
mod nested;

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use raddle_omp_table::LIBRARY;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let library = out.join("runtime.so");
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    if env::var_os("CLIPPY_ARGS").is_some() {
        // Nothing that clippy builds is run.
        fs::write(&library, [])?;
    } else {
        link(&nested::build_archive(&out)?, &out, &library)?;
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(&fs::read(&library)?);
    println!("cargo::rustc-env=CARRIED_HASH={:016x}", hasher.finish());
    Ok(())
}

fn link(archive: &Path, out: &Path, library: &Path) -> Result<()> {
    let scripts = exports::scripts(&fs::read(archive)?)?;
    fs::write(out.join("versions.map"), scripts.versions)?;
    fs::write(out.join("aliases.ld"), scripts.aliases)?;
    let mut command = Command::new(cc::Build::new().try_get_compiler()?.path());
    command.current_dir(out).args(["-shared", "-o"]).arg(library).arg("aliases.ld").arg(archive);
    command.args(["-static-libgcc", "-Wl,--as-needed", "-lpthread", "-ldl"]);
    command.arg(format!("-Wl,-soname,{LIBRARY},--version-script=versions.map"));
    // `nodelete`: worker threads outlive a `dlclose`.
    run(command.arg("-Wl,-z,nodelete,-z,defs,-z,now,-z,relro,-z,noexecstack,-Bsymbolic,--gc-sections,--strip-debug,-O1"))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}
