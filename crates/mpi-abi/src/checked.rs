//! What a call of a checked run says besides its arguments.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use raddle_rank_link::ask;

use crate::{callers, engine, watch};

pub(crate) static IS_ON: AtomicBool = AtomicBool::new(false);
/// A thread that is in an MPI function, or 0. Two that come at the same instant may miss each other.
static INSIDE: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn start() {
    IS_ON.store(true, Relaxed);
    callers::survey();
}

#[inline(never)]
pub(crate) fn call(words: &mut [u64]) -> u64 {
    let thread = engine::this_thread();
    watch::pause(thread);
    let (inside, is_function) = (INSIDE.load(Relaxed), words[0] >= ask::FIRST_FUNCTION);
    if is_function {
        if inside == 0 {
            INSIDE.store(thread, Relaxed);
        }
        if let Some([touches, count, faults]) = watch::finish(thread) {
            engine::forward(&mut [ask::TOUCHED, touches, count, faults]);
        }
        if let [_, .., caller] = words {
            *caller = callers::of_call(caller);
        }
        if !engine::is_on_engine_thread() {
            words[0] |= circumstances(thread, inside);
        }
    }
    let result = engine::forward(words);
    if is_function && inside == 0 {
        INSIDE.store(0, Relaxed);
    }
    // A callback returns to the engine without a call.
    if inside != thread {
        watch::resume(thread);
    }
    result
}

fn circumstances(thread: usize, inside: usize) -> u64 {
    type Question = extern "C" fn() -> c_int;
    static IN_PARALLEL: OnceLock<Option<Question>> = OnceLock::new();
    let in_parallel = IN_PARALLEL.get_or_init(|| {
        // SAFETY: the name is terminated, and OpenMP gives the function this type.
        unsafe {
            let function = libc::dlsym(libc::RTLD_DEFAULT, c"omp_in_parallel".as_ptr());
            std::mem::transmute::<*mut c_void, Option<Question>>(function)
        }
    });
    let facts = [
        (ask::NOT_MAIN, !engine::is_main_thread()),
        (ask::OVERLAPPING, inside != 0 && inside != thread),
        (ask::IN_TEAM, in_parallel.is_some_and(|in_parallel| in_parallel() != 0)),
    ];
    facts.into_iter().filter(|fact| fact.1).map(|fact| fact.0).sum()
}
