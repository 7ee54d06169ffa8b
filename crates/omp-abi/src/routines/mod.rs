//! The routines that programs call by name: `omp_*`, and libomp's `kmp_*`.
//!
//! Each has a Fortran form that ends in `_` and takes its arguments by reference. gfortran calls
//! one that ends in `_8_` for 64-bit integers and logicals.

/// The Fortran forms of routines that take one integer or logical.
macro_rules! fortran_forms {
    ($($routine:ident $(-> $result:ty)? => $narrow:ident $(, $wide:ident)?;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $narrow(value: &i32) $(-> $result)? {
            $routine(*value)
        }

        fortran_forms!(@wide $routine ($(-> $result)?) $($wide)?);
    )+};
    (@wide $routine:ident $result:tt) => {};
    (@wide $routine:ident ($($result:tt)*) $wide:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $wide(value: &i64) $($result)* {
            $routine($crate::routines::narrow(*value))
        }
    };
}

mod affinity_format;
mod allocators;
mod control;
mod device_memory;
mod kmp;
mod locks;
mod places;
mod queries;
mod tasks;

fn narrow(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}
