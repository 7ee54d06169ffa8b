//! MPI's datatypes and predefined operations.

mod arrays;
mod datatype;
mod external;
mod long_double;
mod operations;
mod signature;

pub use arrays::{Axis, Distribution, array_part};
pub use datatype::{Block, DEEPEST, Datatype, TooLarge};
pub use external::external_bytes;
pub use operations::{Kernel, Operation};
pub use signature::{Difference, Letter, Typing};
