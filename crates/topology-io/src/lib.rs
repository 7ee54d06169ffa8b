//! The sources and formats of a machine that programs under raddle never need: archives of a
//! root, hwloc's XML and hwloc's synthetic descriptions.

mod archive;
mod source;
pub mod synthetic;
pub mod xml;

pub use source::load;
