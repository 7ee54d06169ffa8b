//! Getting a program ready to run on the simulator's MPI library.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use raddle_binaries::{ElfFile, visit_dependencies};
use raddle_mpi_table::{Abi, foreign_mpi};
use raddle_omp_table::is_replaced_runtime;

use crate::environment::{Environment, LIBRARY_PATH};
use crate::{Error, cache, run, verdict};

/// Text in the constants of MPICH, of Open MPI, and of their launchers.
const MPI_MARKS: [&str; 2] = ["MPIR_CVAR_", "OMPI_MCA_"];

#[derive(Clone, Copy, Default)]
pub struct Wishes {
    pub folds_memory: bool,
    /// Of each rank. Otherwise its OpenMP sees this machine.
    pub cores: Option<u32>,
    pub times_teams: bool,
}

/// Returns the program's file and its environment.
pub fn with_simulated_mpi(
    command: &[OsString],
    Wishes { folds_memory, cores, times_teams }: Wishes,
    warn: impl Fn(String),
) -> Result<(PathBuf, Vec<(OsString, OsString)>), Error> {
    let program = run::locate(&command[0])?;
    let mut environment = Environment::default();
    if let Some(cause) = obstacle(&program, &environment) {
        return Err(Error::Input(format!(
            "{} {cause}",
            program.display().to_string().escape_debug()
        )));
    }
    let folder = cache::library_folder().map_err(Error::Input)?;
    environment.remove_runtime();
    environment.remove_probe();
    if may_use_openmp(&program, &environment) {
        match verdict::obstacle(&program, environment.get(LIBRARY_PATH).as_deref()) {
            None => {
                environment.add_runtime(&folder);
                times_teams.then(|| environment.time_teams(&folder));
            }
            Some(obstacle) if times_teams && cores > Some(1) => {
                return Err(Error::Input(format!(
                    "{}, so its threads cannot be simulated",
                    obstacle.cause
                )));
            }
            Some(obstacle) => {
                warn(format!("{}, so the program keeps its own OpenMP runtime", obstacle.cause))
            }
        }
    }
    cores.inspect(|&cores| environment.give_simulated_cores(cores));
    environment.keep_blas_serial();
    environment.shorten_spinning();
    environment.add_mpi(&folder, folds_memory);
    Ok((program, environment.variables().collect()))
}

/// Others are spared a copy of the runtime in each rank. One that loads its MPI late may load anything.
fn may_use_openmp(program: &Path, environment: &Environment) -> bool {
    let Ok(file) = ElfFile::open(program) else { return true };
    let (is_mpi, mut has_mpi) = (|library: &str| Abi::of_library(library).is_some(), false);
    let library_path = environment.get(LIBRARY_PATH);
    let found = visit_dependencies(program, &file, library_path.as_deref(), is_mpi, |_, object| {
        has_mpi |= object.needed().any(is_mpi);
        match object.needed().any(is_replaced_runtime) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    });
    found.is_break() || !has_mpi
}

fn obstacle(program: &Path, environment: &Environment) -> Option<String> {
    let file = ElfFile::open(program).ok();
    let foreign = file.as_ref().and_then(|file| {
        let is_replaced = |library: &str| Abi::of_library(library).is_some();
        let found = visit_dependencies(
            program,
            file,
            environment.get(LIBRARY_PATH).as_deref(),
            is_replaced,
            |_, object| {
                let foreign = object
                    .needed()
                    .find_map(|library| Some(format!("{} ({library})", foreign_mpi(library)?)));
                foreign.map_or(ControlFlow::Continue(()), ControlFlow::Break)
            },
        );
        found.break_value()
    });
    let is_dynamic_mpi = |file: &ElfFile| {
        file.dynamic().is_some_and(|dynamic| {
            dynamic.needed().any(|library| Abi::of_library(library).is_some())
        })
    };
    if let Some(mpi) = foreign {
        Some(format!("is built for {mpi}, whose ABI raddle lacks; build it with MPICH"))
    } else if let Some(seal) = verdict::seal(program) {
        Some(format!("{seal}, so its MPI cannot be replaced"))
    } else {
        let has_own =
            file.is_some_and(|file| !is_dynamic_mpi(&file) && file.mentions_any(&MPI_MARKS));
        has_own.then(|| "is an MPI launcher, or has an MPI linked into it; give the program itself, linked with MPICH's shared library".into())
    }
}
