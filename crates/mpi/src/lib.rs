//! MPI in simulated time.
//!
//! The engine holds all of MPI's state for all ranks. Each rank is a future that serves the calls of
//! its program, one at a time, and the network's clock decides which goes on next. What goes on beside
//! that, such as a nonblocking collective, is a further future, or *strand*, of the rank.

#[macro_use]
mod errors;

mod abi;
mod arguments;
mod attributes;
mod buffer;
mod calls;
mod collectives;
mod comm;
mod conversation;
mod deadlock;
mod dispatch;
mod files;
mod group;
mod handles;
mod observer;
mod polling;
mod rank;
mod replay;
mod steering;
mod threads;
mod traffic;
mod types;
mod windows;
mod world;

pub use buffer::Buffer;
pub use collectives::{Algorithms, Pattern};
pub use deadlock::{Outlook, Standstill, Wait};
pub use observer::{Access, Blame, Caller, Effect, Event, Observer, Sizes, WindowStep};
pub use rank::Split;
pub use replay::{Action, Script};
pub use steering::Steering;
pub use traffic::{Envelope, Mode};
pub use world::{FINDING, Failure, MemoryLimit, Outcome, Progress, Settings, Source, simulate};
