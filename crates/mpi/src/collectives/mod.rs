//! What all collectives have in common.
//!
//! Their data and their time are kept apart. Each rank leaves its part at a `Meeting`, goes through
//! an algorithm's messages without any data, and then takes its result from the parts. Every algorithm
//! lets a rank finish only after those whose parts it needs have begun. So results never depend on the
//! algorithm, and a reduction is computed once, by the rank that brings the last operand.

mod agreement;
mod algorithms;
mod blocks;
mod direct;
mod founding;
mod meeting;
mod order;
mod plan;
mod reduction;
mod schedules;
mod steps;
mod timing;

pub use self::algorithms::Algorithms;
pub(crate) use self::blocks::Blocks;
pub(crate) use self::founding::{Appointment, Founded};
pub(crate) use self::meeting::{Meeting, Part};
pub(crate) use self::order::Meetings;
pub use self::plan::Pattern;
pub(crate) use self::plan::Plan;
pub(crate) use self::reduction::{Reduction, UserOperation};
pub(crate) use self::steps::Steps;
