//! Explicit tasks.
//!
//! A task is always queued, never run in place for being small: its size is not known until it has
//! run, and a large one run in place would hold up the creation of those after it. Instead the queues
//! are made cheap, thieves leave small tasks alone (`stealing`), and a producer that gets far ahead
//! runs its older tasks (`throttle`). Untied tasks stay on their thread, as OpenMP allows.

mod ancestry;
mod board;
mod completion;
mod creation;
mod events;
mod execution;
mod groups;
mod ordering;
pub(crate) mod pool;
mod running;
mod splitting;
mod stealing;
mod task;
mod throttle;
mod undeferred;
mod waiting;

pub(crate) use board::Board;
pub use events::fulfill_event;
pub use groups::{Group, Reduction};
pub(crate) use ordering::Tables;
pub(crate) use running::Scheduler;
use running::{CHILD, SUBTREE};
pub use splitting::Grain;
pub use task::{Entry, Task, Traits};
pub(crate) use task::{Extra, Lineage, do_nothing};
pub(crate) use waiting::{Goal, Helping};
