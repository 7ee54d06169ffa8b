//! The nested Cargo build. It is always optimised, whatever the outer profile.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::{Result, run};

/// The crates that go into the libraries.
const CRATES: [&str; 18] = [
    "api",
    "binaries",
    "counters",
    "dependences",
    "fold",
    "mpi-abi",
    "mpi-table",
    "omp",
    "omp-abi",
    "omp-sync",
    "omp-table",
    "pin",
    "probe",
    "rank-link",
    "taskgraph",
    "text",
    "topology",
    "trace",
];

/// As variables, which win over the user's own settings. The linker must find each library's code in one object.
const PROFILE: [(&str, &str); 3] = [("LTO", "fat"), ("CODEGEN_UNITS", "1"), ("PANIC", "abort")];

const MANIFEST: &str = r#"
[workspace]
members = ["carried-*"]
resolver = "3"

[patch.crates-io]
"#;

/// Returns a static library for each of the crates `roots`.
pub fn build(out: &Path, roots: &[&str]) -> Result<Vec<PathBuf>> {
    let workspace = out.join("nested");
    for root in roots {
        let folder = workspace.join(format!("carried-{root}"));
        let manifest = format!(
            "[package]\nname = 'carried-{root}'\nedition = '2024'\n\
             [lib]\npath = 'lib.rs'\ncrate-type = ['staticlib']\n\
             [dependencies]\nroot = {{ package = 'raddle-{root}', version = '*' }}\n"
        );
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(folder.join("lib.rs"), "extern crate root;\n")?;
    }
    let mut manifest = MANIFEST.to_owned();
    for name in CRATES {
        let source =
            env::var(format!("DEP_RADDLE_{}_SOURCE", name.to_uppercase().replace('-', "_")))?;
        println!("cargo::rerun-if-changed={source}/src");
        println!("cargo::rerun-if-changed={source}/Cargo.toml");
        let quoted = source.replace('\\', "\\\\").replace('"', "\\\"");
        manifest += &format!("raddle-{name} = {{ path = \"{quoted}\" }}\n");
    }
    fs::write(workspace.join("Cargo.toml"), manifest)?;
    let own_folder = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    if let Some(lock) =
        own_folder.ancestors().map(|folder| folder.join("Cargo.lock")).find(|lock| lock.exists())
    {
        fs::write(workspace.join("Cargo.lock"), fs::read(lock)?)?;
    }

    let (program, target, folder) =
        (env::var("CARGO")?, env::var("TARGET")?, workspace.join("target"));
    let cargo = |action: &str| {
        let mut cargo = Command::new(&program);
        cargo.args([action, "--target", &target]).current_dir(&workspace);
        // The outer Cargo holds the locks of its own folders.
        cargo.env("CARGO_TARGET_DIR", &folder).env("CARGO_BUILD_BUILD_DIR", &folder);
        cargo.envs(PROFILE.map(|(name, value)| (format!("CARGO_PROFILE_RELEASE_{name}"), value)));
        cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
        cargo
    };
    // `cargo install` ignores the lock file, and so may not have fetched the locked versions.
    let is_fetched = cargo("fetch").arg("--offline").output()?.status.success();
    run(cargo("build").arg("--release").args(is_fetched.then_some("--offline")))?;
    let archive = |root: &&str| {
        folder.join(&target).join(format!("release/libcarried_{}.a", root.replace('-', "_")))
    };
    Ok(roots.iter().map(archive).collect())
}
