//! From what a run has left to a result, and what follows from results.

mod advice;
pub mod counts;
mod crowds;
mod efficiency;
pub mod graph;
mod merging;
mod rooflines;
mod runs;
mod shares;
mod sources;
mod summary;
mod tallies;

pub use rooflines::Rooflines;
pub use runs::{part_name, runs};
pub use sources::Sources;
pub use summary::profile;
pub use tallies::{Reader, Setting};
