//! The MPI entry points and the clocks of a simulated rank.
//!
//! Every rank has a copy of this library, so it keeps next to nothing: each function forwards its
//! arguments to the engine. It is preloaded into wrapper scripts too, and does nothing there.

#![allow(clippy::missing_safety_doc, reason = "the contracts are MPI's and the C library's")]

mod callers;
mod checked;
mod clocks;
mod deadlines;
mod engine;
mod entry_points;
mod errands;
mod sleeps;
mod start;
mod teams;
#[cfg_attr(target_arch = "x86_64", path = "watch/mod.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "watch/absent.rs")]
mod watch;
