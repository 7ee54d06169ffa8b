//! `MPI_*`. The build picks those that exist, and gives them their other names.

use std::ffi::{c_int, c_void};

use raddle_mpi_table::handles::Object;
use raddle_mpi_table::{Function, constants, functions, refused, signatures};
use raddle_rank_link::ask;

use crate::engine;

macro_rules! export {
    ($($part:expr),*; $parameters:tt -> $result:ty $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!($($part),*))]
            extern "C" fn entry $parameters -> $result $body
        };
    };
}

/// Rust cannot find a function's return address. Passed as a real number, it moves no other argument.
macro_rules! go_on_with_caller {
    () => {
        cfg_select! {
            target_arch = "x86_64" => "movq xmm0, [rsp]; jmp {}",
            target_arch = "aarch64" => "fmov d0, x30; b {}",
        }
    };
}

/// Every parameter is an integer or a pointer, so a word holds it. The engine drops what an `int`
/// leaves undefined.
macro_rules! forward {
    ($($name:ident($($parameter:ident)*))*) => {$(
        forward!($name "" 0; $($parameter)*);
        forward!($name "_large" ask::LARGE_COUNTS; $($parameter)*);
    )*};
    ($name:ident $suffix:literal $form:expr; $($parameter:ident)*) => {
        const _: () = {
            #[unsafe(export_name = concat!("raddle_MPI_", stringify!($name), $suffix))]
            #[unsafe(naked)]
            extern "C" fn entry() {
                std::arch::naked_asm!(".cfi_startproc", go_on_with_caller!(), ".cfi_endproc", sym forward)
            }

            extern "C" fn forward($($parameter: u64,)* caller: f64) -> c_int {
                let asked = (ask::FIRST_FUNCTION + Function::$name as u64) | $form;
                engine::call(&mut [asked, $($parameter,)* caller.to_bits()]) as c_int
            }
        };
    };
}

functions!(signatures, forward);

macro_rules! refuse {
    ($($name:ident $(($comm:literal))?)*) => {$(
        export!(stringify!($name); (_a: u64, _b: u64, _c: u64, _d: u64, _e: u64, _f: u64 $(, _g: refuse!(@word $comm))?) -> c_int {
            refuse(stringify!($name), [0 $(, [_a, _b, _c, _d, _e, _f, _g][$comm])?].into_iter().sum())
        });
    )*};
    (@word $comm:literal) => { u64 };
}

refused!(refuse);

#[inline(never)]
fn refuse(name: &str, comm: u64) -> c_int {
    engine::call(&mut [ask::REFUSED, name.as_ptr() as u64, name.len() as u64, comm]) as c_int
}

macro_rules! conversions {
    ($($name:literal $object:ident)*) => {$(
        conversions!(@ $name $object "_c2f" TO_INTEGER);
        conversions!(@ $name $object "_toint" TO_INTEGER);
        conversions!(@ $name $object "_f2c" FROM_INTEGER);
        conversions!(@ $name $object "_fromint" FROM_INTEGER);
    )*};
    (@ $name:literal $object:ident $suffix:literal $way:ident) => {
        export!("MPI_", $name, $suffix; (handle: u64) -> u64 {
            engine::call(&mut [ask::$way, Object::$object as u64, handle])
        });
    };
}

conversions! {
    "Comm" Comm "Type" Datatype "Errhandler" Errhandler "File" File "Group" Group "Info" Info
    "Message" Message "Op" Op "Request" Request "Session" Session "Win" Win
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

/// Open MPI's functions for attributes that are not copied, and that need no deleting.
#[unsafe(no_mangle)]
extern "C" fn MPIR_Null_copy_fn(
    _: u64,
    _: u64,
    _: u64,
    _: u64,
    _: u64,
    is_copied: &mut c_int,
) -> c_int {
    *is_copied = 0;
    0
}

#[unsafe(no_mangle)]
extern "C" fn MPIR_Null_delete_fn() -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn MPIX_GPU_query_support(_: c_int, is_supported: &mut c_int) -> c_int {
    *is_supported = 0;
    0
}

/// Variables that `mpi.h` declares, or that MPICH's Fortran library needs.
macro_rules! variables {
    ($($name:ident: $type:ty = $value:expr;)*) => {$(
        #[unsafe(no_mangle)]
        static mut $name: $type = $value;
    )*};
}

variables! {
    MPI_UNWEIGHTED: u64 = constants::UNWEIGHTED;
    MPI_WEIGHTS_EMPTY: u64 = constants::WEIGHTS_EMPTY;
    MPI_F_STATUS_IGNORE: u64 = 0;
    MPI_F_STATUSES_IGNORE: u64 = 0;
    MPI_F08_STATUS_IGNORE: u64 = 0;
    MPI_F08_STATUSES_IGNORE: u64 = 0;
    MPI_T_PVAR_ALL_HANDLES: u64 = 0;
    MPIR_fortran_true: c_int = 1;
    MPIR_fortran_false: c_int = 0;
}
