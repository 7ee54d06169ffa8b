//! Memory that is mapped here, and that ranks' processes can map too.

use std::os::fd::{AsRawFd, OwnedFd};
use std::{io, ptr};

use raddle_rank_link::FOLD_BYTES;
use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::process::{Resource, getrlimit};

pub(crate) const FOLD_NAME: &str = "raddle-folded";

pub(crate) struct Memory {
    pub(crate) file: OwnedFd,
    pub(crate) address: usize,
    bytes: usize,
}

/// The limit on a file's size holds for one in memory too, and the kernel would answer with a signal.
pub(crate) fn file_of_zeros(name: &str, bytes: u64) -> io::Result<OwnedFd> {
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < bytes) {
        let cause = io::Error::from_raw_os_error(libc::EFBIG);
        return Err(io::Error::other(format!("{cause}; raise `ulimit -f`")));
    }
    let file = memfd_create(name, MemfdFlags::CLOEXEC)?;
    ftruncate(&file, bytes)?;
    Ok(file)
}

impl Memory {
    pub(crate) fn new(name: &str, bytes: usize) -> io::Result<Self> {
        let file = file_of_zeros(name, bytes as u64)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: it replaces nothing.
        match unsafe {
            libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_SHARED, file.as_raw_fd(), 0)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            address => Ok(Self { file, address: address as usize, bytes }),
        }
    }

    pub(crate) fn keep(self) -> &'static Self {
        Box::leak(Box::new(self))
    }

    pub(crate) fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: nothing of ours refers to it.
        unsafe { libc::munmap(self.address as _, self.bytes) };
    }
}

/// Makes the memory that all ranks' large allocations lie in, and returns what tells them of it.
pub(crate) fn fold(least: u64) -> io::Result<String> {
    let memory = Memory::new(FOLD_NAME, FOLD_BYTES)?.keep();
    Ok(format!("{least} {} {}", memory.address, memory.path()))
}
