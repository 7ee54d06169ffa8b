//! What the engine has a rank do in the middle of a call.

use std::ffi::{CString, c_int};

use raddle_mpi_table::{Abi, handles};
use raddle_rank_link::{MAILBOXES_VARIABLE, Reply, map_file, tell};

use crate::{start, watch};

/// # Safety
/// The reply must be the engine's. It passes only functions that the program gave it, with the arguments
/// that MPI promises them, and frees only what it had allocated or was told to free.
pub(crate) unsafe fn run(reply: &Reply) -> u64 {
    type Callback = extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> c_int;
    let [first, a, b, c, d, e, f, g, h] = reply.words;
    // SAFETY: as above. A function ignores arguments beyond its own.
    unsafe {
        match reply.kind {
            tell::CALL => {
                std::mem::transmute::<u64, Callback>(first)(a, b, c, d, e, f, g, h) as u64
            }
            tell::ALLOCATE => libc::malloc(first as usize) as u64,
            tell::FREE => {
                libc::free(first as _);
                0
            }
            tell::FIND_HANDLES => find_handles().leak().as_ptr() as u64,
            tell::WATCH => watch::prepare(first as usize),
            tell::MAP => map(first, a as usize).unwrap_or(0),
            _ => libc::munmap(first as _, a as usize) as u64,
        }
    }
}

/// The program's own copy of a variable comes before the library's.
fn find_handles() -> Vec<usize> {
    let name = CString::new(Abi::OpenMpi.library()).unwrap_or_default();
    // SAFETY: nothing is loaded, and the names are terminated.
    unsafe {
        let scopes = [std::ptr::null(), name.as_ptr()]
            .map(|name| libc::dlopen(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD));
        let find = |handle: &handles::Handle| {
            let name = CString::new(["ompi_", handle.variable].concat()).ok()?;
            let scopes = scopes.iter().filter(|_| !handle.variable.is_empty());
            scopes
                .map(|&scope| libc::dlsym(scope, name.as_ptr()) as usize)
                .find(|&found| found != 0)
        };
        handles::predefined().map(|handle| find(handle).unwrap_or(0)).collect()
    }
}

/// The engine's files are beside its mailboxes.
fn map(file: u64, bytes: usize) -> Option<u64> {
    let (folder, _) = start::variable(MAILBOXES_VARIABLE)?.to_str().ok()?.rsplit_once('/')?;
    let path = CString::new(format!("{folder}/{file}")).ok()?;
    map_file(&path, bytes).map(|address| address as u64)
}
