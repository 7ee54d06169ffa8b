//! Performance events, groups and formulas, and counting them through `perf_event_open`.
//!
//! A [`Catalog`] knows a machine's events by name. A [`Plan`] says which counters serve some groups, and which
//! of them count together. A [`Counting`] has those open, and a [`Sheet`] is what follows from its readings.

mod catalog;
mod counting;
mod encoding;
mod fitting;
mod formula;
mod group_files;
mod kernel;
mod perf_tables;
mod plan;
mod planner;
pub mod regions;
mod sheet;
mod tables;
mod traffic;

pub use catalog::{Catalog, Entry, Listing};
pub use counting::{Counting, Scope, Snapshot};
pub use encoding::{Counter, Reach};
pub use kernel::{Code, allow_many_files};
pub use plan::{Event, Group, Metric, Plan, Request};
pub use sheet::{Column, Place, Row, Sheet};
pub use traffic::{Meter, Traffic};
