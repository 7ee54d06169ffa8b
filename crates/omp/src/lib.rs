//! raddle's OpenMP runtime: teams, loops and locks, with no knowledge of either compiler's ABI.
//!
//! A [`Thread`] is an OS thread. It leads a *crew* of workers for each active region that it has
//! open, and arranges them into *teams*. A [`Member`] is one thread's seat in one team, and carries
//! the implicit task's state. Almost everything starts from [`Member::current`].

pub mod affinity_format;
mod arch;
mod choice;
mod chunks;
mod crew;
mod display;
mod doacross;
pub mod guard;
mod icvs;
mod layout;
mod loops;
mod member;
pub mod message;
mod nest_lock;
mod placement;
mod region;
mod runtime;
mod settings;
mod team;
mod thread;
pub mod threadprivate;

pub use doacross::Dimension;
pub use icvs::{Icvs, MAX_ACTIVE_LEVELS, Schedule, ScheduleKind};
pub use layout::first_team;
pub use loops::{Chunk, Dialect, Loop, Order, StaticPart};
pub use member::Member;
pub use nest_lock::NestLock;
pub use placement::{Bind, Seat};
pub use region::{Job, Request, fork, fork_alone, join};
pub use runtime::Runtime;
pub use settings::Environment;
pub use thread::Thread;
