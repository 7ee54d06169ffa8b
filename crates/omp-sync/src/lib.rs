//! The concurrent protocols of raddle's OpenMP runtime.
//!
//! Each module argues its protocol once, at its top, and ends with a loom model of it. Under
//! `cargo test` the `os` module is replaced by loom's atomics, so the models run the real code.

mod barrier;
mod batches;
mod deque;
mod gate;
mod idlers;
mod lock;
mod mailbox;
mod owned_lock;
mod progress;
mod share;
mod signal;
mod tally;
mod tree;
mod turn;

#[cfg(not(test))]
pub mod cpu;
#[cfg_attr(test, path = "model.rs")]
mod os;
#[cfg(not(test))]
pub mod spin;
#[cfg(not(test))]
pub mod ticks;

pub use barrier::Barrier;
pub use batches::Batcher;
pub use deque::Deque;
pub use gate::{Countdown, Gate, Successor, Ticket};
pub use idlers::Idlers;
pub use lock::{Lock, Mutex};
pub use mailbox::Mailbox;
pub use owned_lock::OwnedLock;
pub use progress::Progress;
pub use share::{Counter, Position, Share, Shares};
pub use signal::{Awaited, Diversion};
pub use tally::Tally;
pub use tree::{Branch, Tree};
pub use turn::Turn;

/// Keeps a value on cache lines of its own. Intel CPUs fetch lines in pairs, and some Arm CPUs
/// have lines of 128 bytes.
#[derive(Default)]
#[repr(align(128))]
pub struct Padded<T>(pub T);

impl<T> std::ops::Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
