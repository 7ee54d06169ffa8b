//! `parallel`, alone and combined with a loop or sections.

use std::ffi::c_void;

use raddle_omp::{Bind, Job, Loop, Request, Thread, fork, join};

use super::loops::{Code, sections, signed_loop};

type Body = unsafe extern "C" fn(*mut c_void);

/// The bits of `flags` that hold the `proc_bind` clause.
const BIND_BITS: u32 = 7;

unsafe fn run(&[body, data, ..]: &[usize; 5]) {
    // SAFETY: `start` put a `Body` and its argument here.
    unsafe { std::mem::transmute::<usize, Body>(body)(data as *mut c_void) }
}

#[inline(always)]
unsafe fn start(
    body: Body,
    data: *mut c_void,
    threads: u32,
    flags: u32,
    opening_loop: Option<&Loop>,
) {
    Thread::current().vouch_for(body as usize);
    let request =
        Request { threads, bind: Bind::of_clause(flags & BIND_BITS), ..Request::default() };
    // SAFETY: the compiler outlined `body` to run on every thread with `data`.
    unsafe {
        fork(request, opening_loop, Job { run, words: [body as usize, data as usize, 0, 0, 0] })
    }
}

#[inline(always)]
unsafe fn region(
    body: Body,
    data: *mut c_void,
    threads: u32,
    flags: u32,
    opening_loop: Option<&Loop>,
) {
    // SAFETY: as in `start`.
    unsafe {
        start(body, data, threads, flags, opening_loop);
        body(data);
    }
    join();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_parallel(body: Body, data: *mut c_void, threads: u32, flags: u32) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { region(body, data, threads, flags, None) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_parallel_sections(
    body: Body,
    data: *mut c_void,
    threads: u32,
    count: u32,
    flags: u32,
) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { region(body, data, threads, flags, Some(&sections(count))) }
}

// Before gcc 4.9, the program ran the body itself between a `_start` and `GOMP_parallel_end`.

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_parallel_start(body: Body, data: *mut c_void, threads: u32) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { start(body, data, threads, 0, None) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_parallel_sections_start(
    body: Body,
    data: *mut c_void,
    threads: u32,
    count: u32,
) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { start(body, data, threads, 0, Some(&sections(count))) }
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_parallel_end() {
    join();
}

/// Entry points that differ in their schedule, and in whether they take a chunk size and flags.
macro_rules! parallel_loops {
    ($($name:ident($($chunk:ident)?; $($flags:ident)?) => $action:ident, $code:ident;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            body: Body, data: *mut c_void, threads: u32, first: i64, end: i64, step: i64,
            $($chunk: i64,)? $($flags: u32,)?
        ) {
            let spec = signed_loop(first, end, step, Code::$code, 0 $(+ $chunk)?);
            // SAFETY: the arguments are passed on as they came.
            unsafe { $action(body, data, threads, 0 $(| $flags)?, Some(&spec)) }
        }
    )+};
}

parallel_loops! {
    GOMP_parallel_loop_static(chunk; flags) => region, STATIC;
    GOMP_parallel_loop_dynamic(chunk; flags) => region, MONOTONIC_DYNAMIC;
    GOMP_parallel_loop_nonmonotonic_dynamic(chunk; flags) => region, DYNAMIC;
    GOMP_parallel_loop_guided(chunk; flags) => region, GUIDED;
    GOMP_parallel_loop_nonmonotonic_guided(chunk; flags) => region, GUIDED;
    GOMP_parallel_loop_runtime(; flags) => region, MONOTONIC_RUNTIME;
    GOMP_parallel_loop_nonmonotonic_runtime(; flags) => region, RUNTIME;
    GOMP_parallel_loop_maybe_nonmonotonic_runtime(; flags) => region, RUNTIME;
    GOMP_parallel_loop_static_start(chunk;) => start, STATIC;
    GOMP_parallel_loop_dynamic_start(chunk;) => start, MONOTONIC_DYNAMIC;
    GOMP_parallel_loop_guided_start(chunk;) => start, GUIDED;
    GOMP_parallel_loop_runtime_start(;) => start, MONOTONIC_RUNTIME;
}
