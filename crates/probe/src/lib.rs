//! raddle's observer inside a program: an OMPT client, and a timer of MPI calls. It records tasks for
//! `raddle graph`, tallies time for `raddle stat`, or times teams for `raddle sim`.
//!
//! `raddle-launch` links this crate into a shared library that exports only `ompt_start_tool` and `__gmon_start__`.

mod graph;
mod mpi;
mod ompt;
mod profile;
mod teams;

use std::env::var_os;
use std::io::{Write, stderr};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The serial time before the first OpenMP call counts too.
static START: AtomicU64 = AtomicU64::new(0);

/// How many objects had been loaded when the last one was.
static LOADS: AtomicU64 = AtomicU64::new(0);

/// A new library may lie where an unloaded one did, so what a thread knows of addresses holds only until the next load.
#[derive(Default)]
struct SeenLoads(u64);

impl SeenLoads {
    /// Says so once. The program itself orders a load before any use of the library.
    #[inline(always)]
    fn are_outdated(&mut self) -> bool {
        let loads = LOADS.load(Relaxed);
        std::mem::replace(&mut self.0, loads) != loads
    }
}

/// `eprintln!` would end the program if standard error could not be written.
fn warn(message: std::fmt::Arguments) {
    let _ = writeln!(stderr(), "raddle: {message}");
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn begin() {
        START.store(raddle_trace::ticks(), Relaxed);
        if let Some(folder) = var_os(raddle_trace::FOLDER_VARIABLE) {
            graph::FOLDER.get_or_init(|| folder.into());
        } else if let Some(folder) = var_os(raddle_trace::tally::FOLDER_VARIABLE) {
            profile::begin(folder.into());
            profile::observe_new_objects();
        } else if var_os(raddle_rank_link::teams::VARIABLE).is_some() {
            teams::begin();
        }
    }
    begin
};

/// glibc's start-up code in each library calls this hook for profilers, once the library is relocated. So a program
/// that loads MPI or OpenMP late is seen too.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    let loads = raddle_binaries::load_count();
    if LOADS.swap(loads, Relaxed) != loads && profile::is_on() {
        profile::observe_new_objects();
    }
}
