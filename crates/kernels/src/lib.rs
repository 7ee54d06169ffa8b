//! Bandwidth, FLOP and latency kernels, and the characterisation of a machine.
//!
//! A [`Job`] is a [`Kernel`] at one size on some places. A [`Plan`] lists the measurements that
//! [`characterise`] a machine, and [`validate`] runs jobs under the counters.

mod arch;
mod arrays;
mod chain;
mod characterisation;
mod crew;
mod handover;
mod job;
mod kernel;
mod loops;
mod mixture;
pub mod openmp;
mod pages;
mod plan;
mod room;
mod sampling;
mod sizes;
mod spread;
mod validation;
mod vector;

pub use characterisation::{Settings, characterise};
pub use job::{Bed, Job};
pub use kernel::{Kernel, Precision, Stores};
pub use plan::{Plan, Step};
use raddle_topology::CpuSet;
pub use sizes::{Tier, tiers};
pub use spread::spread;
pub use validation::validate;
pub use vector::InstructionSet;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// Bad input, or something that the kernel would not give.
    #[error("{0}")]
    Refused(String),
    #[error(
        "a kernel gave a wrong result on CPUs {0}, so either raddle or the hardware is at fault"
    )]
    WrongResult(CpuSet),
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self::Refused(cause)
    }
}
