//! MPI's functions, each as `raddle_mpi_table::functions` names it. A parameter's type says how its
//! argument is checked and converted.

#![allow(clippy::too_many_arguments, reason = "the parameters are MPI's")]

mod communicators;
mod completion;
mod constructors;
mod datatypes;
mod environment;
mod grids;
mod groups;
mod handlers;
mod info;
mod labels;
mod movement;
mod point_to_point;
mod probes;
mod reductions;
mod statuses;

pub(crate) use self::communicators::*;
pub(crate) use self::completion::*;
pub(crate) use self::constructors::*;
pub(crate) use self::datatypes::*;
pub(crate) use self::environment::*;
pub(crate) use self::grids::*;
pub(crate) use self::groups::*;
pub(crate) use self::handlers::*;
pub(crate) use self::info::*;
pub(crate) use self::labels::*;
pub(crate) use self::movement::*;
pub(crate) use self::point_to_point::*;
pub(crate) use self::probes::*;
pub(crate) use self::reductions::*;
pub(crate) use self::statuses::*;

type Int = crate::arguments::Pointer<i32>;
type Long = crate::arguments::Pointer<i64>;
type Handle = crate::arguments::Pointer<u32>;
type Text = crate::arguments::Pointer<u8>;
type Comm = std::rc::Rc<crate::comm::Comm>;
type Group = std::rc::Rc<crate::group::Group>;
