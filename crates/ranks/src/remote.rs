//! The memory of a rank in another address space. Each function returns whether it copied everything.

use libc::iovec;

type Transfer =
    unsafe extern "C" fn(libc::pid_t, *const iovec, u64, *const iovec, u64, u64) -> isize;

pub(crate) fn read(process: i32, address: u64, to: &mut [u8]) -> bool {
    // SAFETY: the kernel writes only `to`.
    unsafe { transfer(libc::process_vm_readv, process, address, to.as_mut_ptr(), to.len()) }
}

pub(crate) fn write(process: i32, address: u64, from: &[u8]) -> bool {
    // SAFETY: the kernel only reads `from`.
    unsafe {
        transfer(libc::process_vm_writev, process, address, from.as_ptr().cast_mut(), from.len())
    }
}

/// An address and a length are laid out as an `iovec` is. It fails for more than 1,024 of them.
pub(crate) fn gather(process: i32, pieces: &[[u64; 2]], to: &mut [u8]) -> bool {
    let ours = iovec { iov_base: to.as_mut_ptr().cast(), iov_len: to.len() };
    // SAFETY: the kernel writes only `to`.
    unsafe {
        libc::process_vm_readv(process, &ours, 1, pieces.as_ptr().cast(), pieces.len() as _, 0)
            == to.len() as isize
    }
}

pub(crate) fn scatter(process: i32, pieces: &[[u64; 2]], from: &[u8]) -> bool {
    let ours = iovec { iov_base: from.as_ptr() as _, iov_len: from.len() };
    // SAFETY: the kernel only reads `from`.
    unsafe {
        libc::process_vm_writev(process, &ours, 1, pieces.as_ptr().cast(), pieces.len() as _, 0)
            == from.len() as isize
    }
}

/// One call moves less than 2 GiB.
///
/// # Safety
/// `ours` must have so many bytes, for `call` to read or to write.
unsafe fn transfer(
    call: Transfer,
    process: i32,
    address: u64,
    ours: *mut u8,
    bytes: usize,
) -> bool {
    let mut done = 0;
    while done < bytes {
        let rest = |start: u64| iovec {
            iov_base: start.wrapping_add(done as u64) as _,
            iov_len: bytes - done,
        };
        // SAFETY: the caller vouches for our side, and the kernel checks the other.
        match unsafe { call(process, &rest(ours as u64), 1, &rest(address), 1, 0) } {
            ..=0 => return false,
            moved => done += moved as usize,
        }
    }
    true
}
