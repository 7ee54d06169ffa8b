//! MPI's functions, and the constants of each ABI, as data.
//!
//! The engine knows only MPICH's values. Each table gives the other ABIs' beside them.

mod abi;
pub mod classes;
pub mod constants;
pub mod datatypes;
mod functions;
pub mod handles;
mod parameters;
mod refused;
mod signatures;

pub use abi::{Abi, LIBRARY, STAND_INS, foreign_mpi};
pub use parameters::{Meaning, Parameter};
pub use signatures::Function;
