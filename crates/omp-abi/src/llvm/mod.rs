//! The calls that clang, flang and Intel's compilers emit (libomp's `kmp.h`).
//!
//! Most take a source location and the caller's thread id first. The runtime reads only the
//! location's flags, and seldom, so some that take nothing else are aliases of gcc's entry points.

mod atomics;
mod loops;
mod parallel;
mod reductions;
mod sync;
mod tasks;
mod threadprivate;

/// The start of `ident_t`.
#[repr(C)]
struct Ident {
    reserved: i32,
    flags: i32,
}

type Location<'a> = Option<&'a Ident>;

#[inline]
fn flags_of(location: Location) -> i32 {
    location.map_or(0, |location| location.flags)
}

/// The end of a construct that leaves nothing to undo.
#[unsafe(no_mangle)]
extern "C" fn __kmpc_end() {}

aliases! {
    __kmpc_end =>
        __kmpc_begin, __kmpc_pop_num_threads, __kmpc_dispatch_fini_4, __kmpc_dispatch_fini_4u,
        __kmpc_dispatch_fini_8, __kmpc_dispatch_fini_8u;
}
