//! Rules that watch a simulated MPI run and yield findings.
//!
//! A [`Checker`] observes one run. An [`Explorer`] chooses further runs, whose wildcards match otherwise.

mod buffers;
mod calls;
mod checker;
mod clocks;
mod deadlocks;
mod epochs;
mod explorer;
mod findings;
mod footprints;
mod ledger;
mod meetings;
mod messages;
mod objects;
mod races;
mod rules;
mod schedule;
mod sites;
mod spans;
mod suppressions;
mod watching;
mod wildcards;

pub use checker::{Checker, Settings, Trial};
pub use explorer::{Explorer, Plan};
pub use findings::{Finding, Location, locate};
pub use rules::{Rule, Severity};
pub use schedule::Schedule;
pub use suppressions::Suppression;
pub use wildcards::Choice;
