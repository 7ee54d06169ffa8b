//! The affinity masks of threads.

use std::io;

use crate::{CpuSet, MAX_CPUS};

// The kernel takes an array of `long`. On a little-endian machine that is an even number of `u32`.
const _: () = assert!(cfg!(target_endian = "little"));

/// The CPUs that the calling thread may run on. The kernel has applied the cpuset to it.
pub fn current() -> io::Result<CpuSet> {
    of_thread(0)
}

pub(crate) fn of_main_thread() -> io::Result<CpuSet> {
    of_thread(std::process::id())
}

pub fn is_main_thread() -> bool {
    // SAFETY: the call has no arguments and no preconditions.
    i64::from(std::process::id()) == unsafe { libc::syscall(libc::SYS_gettid) }
}

pub fn of_thread(id: u32) -> io::Result<CpuSet> {
    let mut words = vec![0u32; MAX_CPUS as usize / 32];
    // SAFETY: the kernel writes at most the stated number of bytes, which `words` has.
    let filled = checked(unsafe {
        libc::syscall(libc::SYS_sched_getaffinity, id, size_of_val(&*words), words.as_mut_ptr())
    })?;
    Ok(CpuSet::from_words(&words[..filled / 4]))
}

/// Confines the calling thread, and the threads and processes it goes on to start, to `cpus`.
pub fn bind(cpus: &CpuSet) -> io::Result<()> {
    let mask = kernel_mask(cpus);
    // SAFETY: the kernel reads at most the stated number of bytes, which `mask` has.
    checked(unsafe {
        libc::syscall(libc::SYS_sched_setaffinity, 0, size_of_val(&*mask), mask.as_ptr())
    })
    .map(drop)
}

/// A set in the layout of `cpu_set_t` and of node masks.
pub fn kernel_mask(set: &CpuSet) -> Vec<u32> {
    let mut words = set.to_words();
    words.resize(words.len().next_multiple_of(2), 0);
    words
}

pub(crate) fn checked(result: libc::c_long) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}
