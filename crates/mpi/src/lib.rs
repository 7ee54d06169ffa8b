//! MPI in simulated time.
//!
//! The engine holds all of MPI's state for all ranks. Each rank is a future that serves the calls of
//! its program, one at a time, and the network's clock decides which goes on next.

#[macro_use]
mod errors;

mod arguments;
mod attributes;
mod buffer;
mod calls;
mod collectives;
mod comm;
mod deadlock;
mod dispatch;
mod group;
mod handles;
mod observer;
mod polling;
mod rank;
mod traffic;
mod types;
mod world;

pub use collectives::Algorithms;
pub use observer::Observer;
pub use rank::Split;
pub use world::{Failure, Outcome, Progress, Settings, simulate};
