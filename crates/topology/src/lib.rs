//! The machine model, its sources, place expressions and binding.

pub mod affinity;
mod cpuset;
mod machine;
pub mod places;
mod sysfs;

pub use cpuset::{CpuSet, MAX_CPUS, parse_cpu_list};
pub use machine::{Kind, Machine, Object};
