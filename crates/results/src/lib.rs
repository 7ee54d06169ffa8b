//! The results that commands save, as the JSON that scripts read. All that is shown of a run is made from these.

pub mod bench;
pub mod check;
pub mod counts;
mod file;
pub mod graph;
pub mod profile;
pub mod sim;
mod source;
mod stat;
pub mod sweep;
pub mod timeline;

pub use file::Saved;
pub use source::Source;
pub use stat::{Interval, Part, Stat};
pub use timeline::Timeline;
