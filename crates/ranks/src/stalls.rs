//! Telling a rank that waits for another one behind MPI's back from one that is merely busy.
//!
//! Other ranks may overtake the first kind, or the run would hang. They must not overtake the second,
//! or runs would differ.

use std::fs;

use crate::maps::{self, field};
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
    let status = fs::read(format!("/proc/{process}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    field(&status, "State") == Some("S")
        && field(&status, "Threads") == Some("1")
        && field(&status, "TracerPid") == Some("0")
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

/// Whether there are several, and one does anything but wait on a futex with no time limit.
pub(crate) fn has_live_threads(process: i32) -> bool {
    let (calls, futex) = (of_each_thread(process, "syscall"), libc::SYS_futex.to_string());
    let is_at_rest = |call: &String| matches!(call.split(' ').collect::<Vec<_>>()[..], [number, _, _, _, "0x0", ..] if number == futex);
    calls.len() > 1 && !calls.iter().all(is_at_rest)
}
