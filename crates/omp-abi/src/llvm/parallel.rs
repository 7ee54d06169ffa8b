//! `parallel` and `teams`. The outlined body takes pointers to two thread numbers, then the shared variables.

use std::cell::Cell;
use std::ffi::c_char;

use raddle_omp::{
    Bind, Icvs, Job, LeagueRequest, Member, Request, Runtime, Thread, fork, fork_alone, join,
    run_job, run_league, tool,
};

use super::Location;
use crate::arch::{self, Arguments, REGISTER_ARGUMENTS};
use crate::{c_text, error_directive};

/// The arguments of `__kmpc_fork_call` before the body's own.
const FIXED_ARGUMENTS: usize = 3;
/// As many as a job has room for beside the body.
const INLINE_ARGUMENTS: usize = 4;
const SEVERITY_WARNING: i32 = 1;

type ShortBody = unsafe extern "C" fn(&mut i32, &mut i32, usize, usize, usize, usize);

#[inline]
fn thread_numbers() -> (i32, i32) {
    (__kmpc_global_thread_num(), __kmpc_bound_thread_num())
}

#[inline(always)]
unsafe extern "C" fn run_short(&[body, a, b, c, d]: &[usize; 5]) {
    let (mut global, mut bound) = thread_numbers();
    // SAFETY: these all go in registers, where a body that takes fewer ignores the rest.
    unsafe { std::mem::transmute::<usize, ShortBody>(body)(&mut global, &mut bound, a, b, c, d) }
}

unsafe extern "C" fn run_long(&[body, count, arguments, ..]: &[usize; 5]) {
    const IN_REGISTERS: usize = REGISTER_ARGUMENTS - 2;
    let (mut global, mut bound) = thread_numbers();
    let mut registers = [0; REGISTER_ARGUMENTS];
    registers[..2].copy_from_slice(&[&raw mut global as usize, &raw mut bound as usize]);
    // SAFETY: the leader's call of `__kmpc_fork_call` lasts as long as the region, and has `count`
    // arguments for the body.
    unsafe {
        let arguments = &*(arguments as *const Arguments);
        for index in 0..count.min(IN_REGISTERS) {
            registers[2 + index] = arguments.get(FIXED_ARGUMENTS + index);
        }
        let rest = arguments.stack_from(FIXED_ARGUMENTS + IN_REGISTERS);
        let unread = Cell::new(0);
        let frame = tool::exit_frame().unwrap_or(&unread);
        arch::call(body, &registers, rest, count.saturating_sub(IN_REGISTERS), frame.as_ptr());
    }
}

#[inline(always)]
unsafe fn region(job: Job) {
    let thread = Thread::current();
    thread.vouch_for(job.words[0]);
    let request = Request { shares_float_control: true, ..thread.next_request.take() };
    // SAFETY: the compiler outlined the body to run on every thread with these arguments.
    unsafe {
        fork(request, None, job);
        check_strict_size(request);
        run_job(&job);
    }
    join();
}

/// Passes the job of a variadic entry point to `run`.
#[inline(always)]
unsafe fn with_job(arguments: &Arguments, run: unsafe fn(Job)) {
    // SAFETY: the second argument says how many follow the third.
    unsafe {
        let (count, body) = (arguments.get(1) as u32 as usize, arguments.get(2));
        let shared = |index| if index < count { arguments.get(FIXED_ARGUMENTS + index) } else { 0 };
        // A tool is shown the frame that calls the body, which only the long way has.
        if count <= INLINE_ARGUMENTS && !tool::is_on() {
            run(Job { run: run_short, words: [body, shared(0), shared(1), shared(2), shared(3)] });
        } else {
            run(Job {
                run: run_long,
                words: [body, count, std::ptr::from_ref(arguments) as usize, 0, 0],
            });
        }
    }
}

variadic!(variadic_fork_call => fork_call);
variadic!(variadic_fork_teams => fork_teams);

unsafe extern "C" fn fork_call(arguments: &Arguments) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { with_job(arguments, region) }
}

unsafe extern "C" fn fork_teams(arguments: &Arguments) {
    // SAFETY: the compiler outlined the body to run once for each team.
    unsafe {
        with_job(arguments, |job| {
            let thread = Thread::current();
            thread.vouch_for(job.words[0]);
            run_league(thread.next_league.take(), &job)
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_push_num_teams(_: Location, _: i32, teams: i32, thread_limit: i32) {
    __kmpc_push_num_teams_51(None, 0, teams, teams, thread_limit);
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_push_num_teams_51(
    _: Location,
    _: i32,
    fewest: i32,
    most: i32,
    thread_limit: i32,
) {
    let teams = if fewest > 0 { (Runtime::get().cpus as i32).min(most).max(fewest) } else { most };
    Thread::current().next_league.set(LeagueRequest {
        teams: teams.max(0) as u32,
        thread_limit: thread_limit.max(0) as u32,
    });
}

/// For `target thread_limit(...)`, from inside the target task.
#[unsafe(no_mangle)]
extern "C" fn __kmpc_set_thread_limit(_: Location, _: i32, limit: i32) {
    let member = Member::current();
    if limit > 0 {
        member.set_icvs(Icvs { thread_limit: limit as u32, ..member.icvs() });
    }
}

unsafe extern "C" fn fork_call_if(_: Location, _: i32, body: usize, condition: i32, shared: usize) {
    if condition == 0 {
        Thread::current().next_request.set(Request { threads: 1, ..Request::default() });
    }
    // SAFETY: the body takes one argument or none.
    unsafe { region(Job { run: run_short, words: [body, shared, 0, 0, 0] }) }
}

extern "C" fn serialized_parallel() {
    Thread::current().next_request.take();
    fork_alone();
}

located! {
    variadic_fork_call => __kmpc_fork_call;
    variadic_fork_teams => __kmpc_fork_teams;
    fork_call_if => __kmpc_fork_call_if;
    serialized_parallel => __kmpc_serialized_parallel;
    error => __kmpc_error;
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_push_num_threads(_: Location, _: i32, threads: i32) {
    Thread::current()
        .next_request
        .update(|request| Request { threads: threads.max(0) as u32, ..request });
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_push_num_threads_strict(
    _: Location,
    _: i32,
    threads: i32,
    severity: i32,
    text: *const c_char,
) {
    __kmpc_push_num_threads(None, 0, threads);
    STRICT_FAILURE.set((severity, text));
    Thread::current().next_request.update(|request| Request { is_strict: true, ..request });
}

thread_local! {
    /// The severity and message for a `strict` team size that cannot be had.
    static STRICT_FAILURE: Cell<(i32, *const c_char)> = const { Cell::new((0, std::ptr::null())) };
}

#[inline]
fn check_strict_size(request: Request) {
    if request.is_strict && Member::current().team_size() < request.threads {
        let (severity, text) = STRICT_FAILURE.get();
        // SAFETY: the clause's message is null or terminated, and lasts as long as its construct.
        let text =
            unsafe { c_text(text) }.unwrap_or(b"a team is smaller than num_threads(strict) asks");
        error_directive(severity != SEVERITY_WARNING, Some(text));
    }
}

unsafe extern "C" fn error(_: Location, severity: i32, text: *const c_char) {
    // SAFETY: the message is null or terminated.
    error_directive(severity != SEVERITY_WARNING, unsafe { c_text(text) });
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_push_proc_bind(_: Location, _: i32, policy: u32) {
    Thread::current()
        .next_request
        .update(|request| Request { bind: Bind::of_clause(policy), ..request });
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_global_thread_num() -> i32 {
    Thread::current().id() as i32
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_bound_thread_num() -> i32 {
    Member::current().index() as i32
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_ok_to_fork() -> i32 {
    1
}
