//! Times messages through a real MPI, and fits a platform to them.
//!
//! `library` finds the MPI and `mpi` calls it. Rank 0 takes a partner through the `experiments` that
//! its `survey` chooses. `fit` turns the times into the simulator's model, which `file` writes.

mod experiments;
mod file;
mod fit;
mod job;
mod library;
mod mpi;
mod survey;
mod table;

pub use file::{Node, PlatformFile};
pub use job::{Calibration, Job};
pub use table::table;
