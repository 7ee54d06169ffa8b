//! The calls that gcc, g++ and gfortran emit (libgomp's `libgomp_g.h`).

mod loops;
mod parallel;
mod reductions;
mod sync;
mod target;
mod tasks;

pub(crate) use tasks::DependObject;
