//! raddle's OpenMP runtime: teams, loops, locks and tasks, with no knowledge of either compiler's ABI.
//!
//! A [`Thread`] is an OS thread. It leads a *crew* of workers for each active region that it has
//! open, and arranges them into *teams*. A [`Member`] is one thread's seat in one team, and carries
//! the implicit task's state. Almost everything starts from [`Member::current`].

pub mod affinity_format;
pub mod allocators;
mod arch;
mod cancellation;
mod choice;
mod chunks;
mod crew;
mod display;
mod doacross;
pub mod guard;
mod icvs;
mod layout;
mod league;
mod loops;
mod member;
pub mod message;
mod nest_lock;
mod placement;
mod region;
mod replay;
mod runtime;
mod settings;
mod tasks;
mod team;
mod thread;
pub mod threadprivate;
pub mod tool;

pub use arch::{CALLER_FRAME_SLOT, RETURN_ADDRESS_SLOT};
pub use cancellation::Cancellable;
pub use doacross::Dimension;
pub use icvs::{Icvs, MAX_ACTIVE_LEVELS, Schedule, ScheduleKind};
pub use layout::first_team;
pub use league::{League, LeagueRequest, run_league, run_target};
pub use loops::{Chunk, Dialect, Loop, Order, StaticPart};
pub use member::Member;
pub use nest_lock::NestLock;
pub use placement::{Bind, Seat};
pub use raddle_dependences::{Access, Dependence};
pub use region::{Job, Request, fork, fork_alone, join, run_job};
pub use replay::Intent;
pub use runtime::Runtime;
pub use settings::Environment;
pub use tasks::{Entry, Grain, Group, Reduction, Task, Traits, fulfill_event};
pub use thread::Thread;
