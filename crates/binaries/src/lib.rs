//! What an ELF program needs from the dynamic loader, read from files or from this process,
//! and the source lines of its code.

mod dynamic;
mod file;
mod ld_cache;
#[cfg(feature = "lines")]
mod lines;
mod loaded;
mod search;

pub use dynamic::{Dynamic, Import, Requirement};
pub use file::{ElfFile, Layout, Load, NotLoadable};
#[cfg(feature = "lines")]
pub use lines::{Position, positions};
pub use loaded::{LoadedObject, for_each_loaded_object, load_count, locate};
pub use search::visit_dependencies;
