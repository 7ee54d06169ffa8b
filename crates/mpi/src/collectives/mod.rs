//! What all collectives have in common.
//!
//! Their data and their time are kept apart. Each rank leaves its part at a `Meeting`, goes through
//! an algorithm's messages without any data, and then takes its result from the parts. Every algorithm
//! lets a rank finish only after those whose parts it needs have begun. So results never depend on the
//! algorithm, and a reduction is computed once rather than by every rank.

mod algorithms;
mod founding;
mod meeting;
mod schedules;
mod steps;

pub use self::algorithms::Algorithms;
pub(crate) use self::algorithms::Collective;
pub(crate) use self::founding::Founded;
pub(crate) use self::meeting::{Meeting, Meetings, Part};
pub(crate) use self::steps::Steps;
