//! The machine model, its sources, place expressions and binding.
//!
//! A source yields a [`Description`]: plain facts, perhaps at odds with each other.
//! [`Machine::new`] settles them into a tree whose objects nest by their CPU sets.

pub mod affinity;
mod cpuset;
mod description;
pub mod file;
pub mod headroom;
mod invariants;
mod live;
mod machine;
pub mod measurements;
pub mod memory;
mod nesting;
pub mod pin;
pub mod places;
mod root;
mod stored;
pub mod sysfs;

pub use cpuset::{CpuSet, MAX_CPUS, NodeSet};
pub use description::{
    Cache, CacheUse, CoreKind, Description, Device, DeviceKind, Kind, Node, Object, Pci, Pmu,
    Processor,
};
pub use live::TOPOLOGY_VARIABLE;
pub use machine::{MAX_DEPTH, MAX_NODES, MAX_OBJECTS, MAX_RANGES, Machine};
pub use measurements::Measurements;
pub use root::{Folder, Root};
pub use stored::cache_folder;
