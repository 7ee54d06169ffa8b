//! hwloc's XML. Formats 2 and 3 are read, and format 2 is written.

mod reader;
mod writer;

pub use reader::read;
pub use writer::write;

/// The `kind` bit of a distance matrix that holds latencies.
const LATENCY_KIND: u32 = 4;
