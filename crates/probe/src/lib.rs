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
            __gmon_start__();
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
    static LOADS: AtomicU64 = AtomicU64::new(0);
    let is_new = || {
        let loads = raddle_binaries::load_count();
        LOADS.swap(loads, Relaxed) != loads
    };
    if profile::is_on() && is_new() {
        profile::sample_if_parallel();
        mpi::wrap_new_objects();
    }
}
