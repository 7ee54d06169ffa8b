//! `MPI_*`. The build gives each a `PMPI_` name too.

use std::ffi::{c_int, c_void};

use raddle_mpi_table::{Function, functions, unserved};
use raddle_rank_link::ask;

use crate::engine;

/// Every parameter is an integer or a pointer, so a word holds it. The engine drops what an `int`
/// leaves undefined.
macro_rules! forward {
    ($($group:ident { $($name:ident $served:ident($($parameter:ident)*))* })*) => {$($(
        #[unsafe(export_name = concat!("MPI_", stringify!($name)))]
        extern "C" fn $served($($parameter: u64),*) -> c_int {
            engine::call(&[ask::FIRST_FUNCTION + Function::$name as u64, $($parameter),*]) as c_int
        }
    )*)*};
}

functions!(forward);

macro_rules! refuse {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            refuse(stringify!($name));
        }
    )*};
}

unserved!(refuse);

#[inline(never)]
fn refuse(name: &str) {
    engine::call(&[ask::UNSERVED, name.as_ptr() as u64, name.len() as u64]);
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Wtime() -> f64 {
    engine::attach();
    engine::seconds()
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Wtick() -> f64 {
    1e-9
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Is_thread_main(flag: &mut c_int) -> c_int {
    *flag = engine::is_main_thread().into();
    0
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Aint_add(base: isize, offset: isize) -> isize {
    base.wrapping_add(offset)
}

#[unsafe(no_mangle)]
extern "C" fn MPI_Aint_diff(first: isize, second: isize) -> isize {
    first.wrapping_sub(second)
}

/// `MPI_COMM_DUP_FN` and its kin.
#[unsafe(no_mangle)]
extern "C" fn MPIR_Dup_fn(
    _: c_int,
    _: c_int,
    _: *mut c_void,
    value: usize,
    copy: &mut usize,
    is_copied: &mut c_int,
) -> c_int {
    (*copy, *is_copied) = (value, 1);
    0
}

/// Variables that `mpi.h` declares. A program that mentions one would not load without it.
macro_rules! variables {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        static mut $name: usize = 0;
    )*};
}

variables! {
    MPI_UNWEIGHTED MPI_WEIGHTS_EMPTY MPI_F_STATUS_IGNORE MPI_F_STATUSES_IGNORE MPI_F08_STATUS_IGNORE
    MPI_F08_STATUSES_IGNORE
}
