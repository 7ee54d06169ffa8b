//! `parallel`, alone and combined with a loop or sections.

use std::ffi::c_void;

use raddle_omp::{Bind, Job, Loop, Member, Request, Thread, fork, join, run_job};

use super::loops::{Code, sections, signed_loop};
use super::reductions::Reductions;

pub(super) type Body = unsafe extern "C" fn(*mut c_void);

/// The bits of `flags` that hold the `proc_bind` clause.
const BIND_BITS: u32 = 7;

unsafe extern "C" fn run(&[body, data, ..]: &[usize; 5]) {
    // SAFETY: `job` put a `Body` and its argument here.
    unsafe { std::mem::transmute::<usize, Body>(body)(data as *mut c_void) }
}

#[inline(always)]
pub(super) fn job(body: Body, data: *mut c_void) -> Job {
    Thread::current().vouch_for(body as usize);
    Job { run, words: [body as usize, data as usize, 0, 0, 0] }
}

/// Before gcc 4.9, the program ran the body itself between a `_start` and `GOMP_parallel_end`.
#[inline(always)]
unsafe fn start(job: Job, threads: u32, _flags: u32, opening_loop: Option<&Loop>) {
    // SAFETY: the compiler outlined the body to run on every thread with its data.
    unsafe {
        fork(Request { threads, is_run_by_program: true, ..Request::default() }, opening_loop, job)
    }
}

#[inline(always)]
unsafe fn region(job: Job, threads: u32, flags: u32, opening_loop: Option<&Loop>) {
    let request =
        Request { threads, bind: Bind::of_clause(flags & BIND_BITS), ..Request::default() };
    // SAFETY: as in `start`.
    unsafe {
        fork(request, opening_loop, job);
        run_job(&job);
    }
    join();
}

unsafe extern "C" fn parallel(body: Body, data: *mut c_void, threads: u32, flags: u32) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { region(job(body, data), threads, flags, None) }
}

/// The data starts with the region's task reductions. Returns the size of the team.
unsafe extern "C" fn parallel_with_reductions(
    body: Body,
    data: *mut c_void,
    threads: u32,
    flags: u32,
) -> u32 {
    unsafe extern "C" fn run_in_group(words @ &[_, data, size, ..]: &[usize; 5]) {
        let member = Member::current();
        // SAFETY: the words are those of `job`, and the address of the leader's variable.
        unsafe {
            let reductions = *(data as *const Reductions);
            if member.index() == 0 {
                reductions.allocate(member);
                *(size as *mut u32) = member.team_size();
            }
            member.pass_barrier();
            reductions.begin_implicit_group(member);
            run(words);
        }
        member.end_group();
    }
    let (mut size, mut words) = (0, job(body, data).words);
    words[2] = &raw mut size as usize;
    // SAFETY: the arguments are passed on as they came.
    unsafe { region(Job { run: run_in_group, words }, threads, flags, None) };
    size
}

unsafe extern "C" fn parallel_sections(
    body: Body,
    data: *mut c_void,
    threads: u32,
    count: u32,
    flags: u32,
) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { region(job(body, data), threads, flags, Some(&sections(count))) }
}

unsafe extern "C" fn start_parallel(body: Body, data: *mut c_void, threads: u32) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { start(job(body, data), threads, 0, None) }
}

unsafe extern "C" fn start_parallel_sections(
    body: Body,
    data: *mut c_void,
    threads: u32,
    count: u32,
) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { start(job(body, data), threads, 0, Some(&sections(count))) }
}

extern "C" fn end_parallel() {
    join();
}

located! {
    parallel => GOMP_parallel;
    parallel_with_reductions => GOMP_parallel_reductions;
    parallel_sections => GOMP_parallel_sections;
    start_parallel => GOMP_parallel_start;
    start_parallel_sections => GOMP_parallel_sections_start;
    end_parallel => GOMP_parallel_end, __kmpc_end_serialized_parallel;
}

/// Entry points that differ in their schedule, and in whether they take a chunk size and flags.
macro_rules! parallel_loops {
    ($($name:ident($($chunk:ident)?; $($flags:ident)?) => $action:ident, $code:ident;)+) => {$(
        const _: () = {
            unsafe extern "C" fn entry(
                body: Body, data: *mut c_void, threads: u32, first: i64, end: i64, step: i64,
                $($chunk: i64,)? $($flags: u32,)?
            ) {
                let spec = signed_loop(first, end, step, Code::$code, 0 $(+ $chunk)?);
                // SAFETY: the arguments are passed on as they came.
                unsafe { $action(job(body, data), threads, 0 $(| $flags)?, Some(&spec)) }
            }

            located!(entry => $name;);
        };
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
