//! A recorded task graph: its critical path, and its schedule on any number of cores.
//!
//! A task is cut into *strands* wherever it creates or waits for something. Strands are the nodes,
//! and are numbered so that every edge goes from a lower number to a higher one.

mod builder;
mod graph;
mod merge;
mod outline;
mod phase;
mod schedule;
mod summary;
mod timeline;

pub use graph::{Edge, Graph, Kind, Site, Task};
pub use merge::{Clock, TooLarge};
pub use outline::{Link, Node, Outline};
pub use phase::{Log, Step, seconds_of_phase};
pub use raddle_trace::Wait;
pub use schedule::Scheduler;
pub use summary::{Line, SMALL_TASK_SECONDS, Summary};
pub use timeline::{Activity, Slice, Timeline};
