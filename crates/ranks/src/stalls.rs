//! Telling a rank that waits for another one behind MPI's back from one that is merely busy.
//!
//! Other ranks may overtake the first kind, or the run would hang. They must not overtake the second,
//! or runs would differ.

use std::fs;

use raddle_topology::sysfs::word_after;

use crate::maps;
use crate::memory::FOLD_NAME;
use crate::processes::{MAILBOXES_NAME, children_of};

/// Whether the process can write memory that another rank may map. `others` are some other ranks'.
pub(crate) fn shares_memory(process: i32, others: impl Iterator<Item = i32>) -> bool {
    let shared = |process| -> Vec<String> {
        let mappings = maps::of(process).unwrap_or_default().into_iter();
        let paths = mappings.filter(|mapping| mapping.access == "rw-s").map(|mapping| mapping.path);
        // libomp registers itself in shared memory.
        paths
            .filter(|path| {
                ![MAILBOXES_NAME, FOLD_NAME, "__KMP_", "/dev/zero"]
                    .iter()
                    .any(|part| path.contains(part))
            })
            .collect()
    };
    let own = shared(process);
    let is_for_sharing = |path: &String| {
        ["/dev/shm/", "/SYSV", "/memfd:"].iter().any(|start| path.starts_with(start))
    };
    let is_in_both = |theirs: Vec<String>| theirs.iter().any(|path| own.contains(path));
    own.iter().any(is_for_sharing) || !own.is_empty() && others.map(shared).any(is_in_both)
}

/// Whether the process sleeps in the kernel, and not for its threads, its children or the user.
pub(crate) fn is_blocked(process: i32) -> bool {
    let status = status_of(process);
    word_after(&status, "State") == Some("S")
        && word_after(&status, "Threads") == Some("1")
        && word_after(&status, "TracerPid") == Some("0")
        && !reads_input(process)
        && children_of(process).is_empty()
}

pub(crate) fn reads_input(process: i32) -> bool {
    let call = fs::read_to_string(format!("/proc/{process}/syscall")).unwrap_or_default();
    call.starts_with(&format!("{} 0x0 ", libc::SYS_read))
}

fn of_each_thread(process: i32, file: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    threads.filter_map(|thread| fs::read_to_string(thread.path().join(file)).ok()).collect()
}

pub(crate) fn are_all_asleep(process: i32) -> bool {
    of_each_thread(process, "syscall").iter().all(|call| !call.starts_with("running"))
}

/// The number of threads, and whether all wait on a futex with no time limit.
fn rest(process: i32) -> (usize, bool) {
    let (calls, futex) = (of_each_thread(process, "syscall"), libc::SYS_futex.to_string());
    let is_at_rest = |call: &String| matches!(call.split(' ').collect::<Vec<_>>()[..], [number, _, _, _, "0x0", ..] if number == futex);
    (calls.len(), !calls.is_empty() && calls.iter().all(is_at_rest))
}

/// Whether there are several, and one is not at rest.
pub(crate) fn has_live_threads(process: i32) -> bool {
    matches!(rest(process), (2.., false))
}

/// A process that waits for a page or is ending is asleep, but not this.
pub(crate) fn is_at_rest(process: i32) -> bool {
    rest(process).1
}

/// Whether nothing but its present thread can run, unless that makes a system call or the run is ended.
pub(crate) fn is_undisturbed(process: i32) -> bool {
    use libc::{SIGHUP, SIGINT, SIGTERM};
    let status = status_of(process);
    // Threads spin for a while before they sleep.
    let others_rest = |_| {
        let is_quiet = !has_live_threads(process);
        if !is_quiet {
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
        is_quiet
    };
    word_after(&status, "TracerPid") == Some("0")
        && handles_only_crashes(&status, &[SIGHUP, SIGINT, SIGTERM])
        && (word_after(&status, "Threads") == Some("1") || (0..5).any(others_rest))
}

pub(crate) fn status_of(process: i32) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{process}/status")).unwrap_or_default()).into()
}

/// Whether a process's handlers only report a crash, as gfortran's do, but for those of `others`.
pub(crate) fn handles_only_crashes(status: &str, others: &[i32]) -> bool {
    use libc::*;
    let crashes = [
        SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGQUIT, SIGSEGV, SIGSTKFLT, SIGSYS, SIGTRAP, SIGXCPU,
        SIGXFSZ,
    ];
    // The C library keeps two for its threads.
    let harmless = crashes
        .iter()
        .chain(&[32, 33])
        .chain(others)
        .fold(0, |mask, signal| mask | 1 << (signal - 1));
    let handled = word_after(status, "SigCgt").and_then(|mask| u64::from_str_radix(mask, 16).ok());
    handled.is_some_and(|handled| handled & !harmless == 0)
}
