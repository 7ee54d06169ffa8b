//! MPI's functions, each as `raddle_mpi_table::functions` names it. A parameter's type says how its
//! argument is checked and converted.

#![allow(clippy::too_many_arguments, reason = "the parameters are MPI's")]

mod attached;
mod collectives;
mod communicators;
mod completion;
mod constructors;
mod datatypes;
mod environment;
mod epochs;
mod file_access;
mod file_control;
mod graphs;
mod grids;
mod groups;
mod handlers;
mod info;
mod labels;
mod one_sided;
mod operations;
mod packing;
mod partitioned;
mod point_to_point;
mod probes;
mod representations;
mod requests;
mod sessions;
mod statuses;
mod window_control;

pub(crate) use self::attached::*;
pub(crate) use self::collectives::*;
pub(crate) use self::communicators::*;
pub(crate) use self::completion::*;
pub(crate) use self::constructors::*;
pub(crate) use self::datatypes::*;
pub(crate) use self::environment::*;
pub(crate) use self::epochs::*;
pub(crate) use self::file_access::*;
pub(crate) use self::file_control::*;
pub(crate) use self::graphs::*;
pub(crate) use self::grids::*;
pub(crate) use self::groups::*;
pub(crate) use self::handlers::*;
pub(crate) use self::info::*;
pub(crate) use self::labels::*;
pub(crate) use self::one_sided::*;
pub(crate) use self::operations::*;
pub(crate) use self::packing::*;
pub(crate) use self::partitioned::*;
pub(crate) use self::point_to_point::*;
pub(crate) use self::probes::*;
pub(crate) use self::representations::*;
pub(crate) use self::requests::*;
pub(crate) use self::sessions::*;
pub(crate) use self::statuses::*;
pub(crate) use self::window_control::*;

type Int = crate::arguments::Pointer<i32>;
/// To a 64-bit integer, or to a count of either width.
type Long = crate::arguments::Pointer<i64>;
type Handle = crate::arguments::Pointer<u32>;
type Text = crate::arguments::Pointer<u8>;
type Comm = std::rc::Rc<crate::comm::Comm>;
type Group = std::rc::Rc<crate::group::Group>;
type Win = std::rc::Rc<crate::windows::Window>;
type File = std::rc::Rc<crate::files::File>;
