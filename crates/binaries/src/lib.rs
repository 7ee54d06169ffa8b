//! What an ELF program needs from the dynamic loader, read from files or from this process.

mod dynamic;
mod file;
mod ld_cache;
mod loaded;
mod search;

pub use dynamic::{Dynamic, Import, Requirement};
pub use file::{ElfFile, NotLoadable};
pub use loaded::{LoadedObject, for_each_loaded_object, load_count, locate, source_file_of};
pub use search::visit_dependencies;
