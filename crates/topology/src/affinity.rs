//! The affinity mask of the calling thread.

use std::io;

use crate::{CpuSet, MAX_CPUS};

// The kernel takes an array of `long`. On a little-endian machine that is an even number of `u32`.
const _: () = assert!(cfg!(target_endian = "little"));

/// The CPUs that the calling thread may run on. The kernel has applied the cpuset to it.
pub fn current() -> io::Result<CpuSet> {
    let mut words = vec![0u32; MAX_CPUS as usize / 32];
    // SAFETY: the kernel writes at most the stated number of bytes, which `words` has.
    let filled = unsafe {
        libc::syscall(libc::SYS_sched_getaffinity, 0, size_of_val(&*words), words.as_mut_ptr())
    };
    let filled = usize::try_from(filled).map_err(|_| io::Error::last_os_error())?;
    Ok(CpuSet::from_words(&words[..filled / 4]))
}

/// Confines the calling thread, and the threads and processes it goes on to start, to `cpus`.
pub fn bind(cpus: &CpuSet) -> io::Result<()> {
    let mut words = vec![0u32; (cpus.last().unwrap_or(0) as usize / 64 + 1) * 2];
    for cpu in cpus.iter() {
        words[cpu as usize / 32] |= 1 << (cpu % 32);
    }
    // SAFETY: the kernel reads at most the stated number of bytes, which `words` has.
    let status = unsafe {
        libc::syscall(libc::SYS_sched_setaffinity, 0, size_of_val(&*words), words.as_ptr())
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
