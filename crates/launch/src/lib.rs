//! Carries raddle's shared libraries, and starts programs with them.

mod cache;
mod carried;
mod environment;
mod files;
mod install;
mod mpi;
mod placement;
mod preview;
pub mod profiling;
mod rank;
mod recording;
mod run;
mod signals;
mod stolen;
mod supervision;
mod verdict;
mod watching;

use std::io;
use std::path::{Path, PathBuf};

pub use cache::runtime_library;
pub use carried::PROBE_LIBRARY;
pub use environment::asked_threads;
pub use files::{check_writable, write_whole};
pub use install::install;
pub use mpi::{Wishes, with_simulated_mpi};
pub use placement::{Placement, openmp_places};
pub use preview::Preview;
pub use rank::{Rank, Share};
pub use recording::Recording;
pub use run::{Launch, OpenMp};
pub use signals::without_write_signals;
pub use supervision::{Ending, Supervisor, Watcher};
pub use watching::{Instruments, api_library};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad input, or a placement that the kernel refused.
    #[error("{0}")]
    Input(String),
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("{}: command not found", .0.display())]
    NotFound(PathBuf),
    #[error("cannot run {}: its interpreter does not exist", .0.display())]
    NoInterpreter(PathBuf),
    #[error("cannot run {}: {source}", path.display())]
    CannotRun { path: PathBuf, source: io::Error },
}

impl Error {
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Write { path: path.into(), source }
    }

    /// 126 and 127 are as in a shell.
    pub fn exit_status(&self) -> i32 {
        match self {
            Self::Input(_) | Self::Write { .. } => 2,
            Self::NoInterpreter(_) | Self::CannotRun { .. } => 126,
            Self::NotFound(_) => 127,
        }
    }
}
