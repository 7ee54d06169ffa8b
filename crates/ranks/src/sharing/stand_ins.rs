//! The system calls that every C program makes, served without giving the rank a process.

use std::ffi::c_int;

use super::cpu;
use super::loader::FIRST_HEAP;
use crate::console::Stream;
use crate::remote;

/// A longer write is cut short, as any write may be. More would be held in memory at once.
const LONGEST_WRITE: usize = 64 << 20;

pub(super) enum Outcome {
    Result(isize),
    Written(Stream, Vec<u8>),
    Exit(i32),
    NeedsProcess,
}

/// Whether the call maps what `malloc` first asks for.
pub(super) fn is_heap(number: i64, [address, bytes, access, flags, ..]: [usize; 6]) -> bool {
    (number, address, bytes) == (libc::SYS_mmap, 0, FIRST_HEAP)
        && access as c_int == libc::PROT_READ | libc::PROT_WRITE
        && flags as c_int == libc::MAP_PRIVATE | libc::MAP_ANONYMOUS
}

/// A rank that has a process may have changed its files, so it gets less. `streams` gives the files that
/// its standard ones stand for.
pub(super) fn serve(
    number: i64,
    mut arguments: [usize; 6],
    has_process: bool,
    streams: impl FnOnce() -> Option<[c_int; 3]>,
) -> Outcome {
    let [first, second, third, fourth, ..] = arguments;
    let stream = [Stream::Output, Stream::Errors]
        .into_iter()
        .find(|&stream| stream as c_int == first as c_int);
    let is_private_memory =
        fourth as c_int & (libc::MAP_ANONYMOUS | libc::MAP_SHARED) == libc::MAP_ANONYMOUS;
    match (number, stream) {
        (libc::SYS_mmap, _) if is_private_memory => {}
        (libc::SYS_mprotect, _) => {}
        (libc::SYS_futex, _) if second as c_int == libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG => {}
        _ if has_process => return Outcome::NeedsProcess,
        (libc::SYS_exit_group, _) => return Outcome::Exit(first as i32 & 0xff),
        (libc::SYS_write, Some(stream)) => return written(stream, &[[second, third]]),
        (libc::SYS_writev, Some(stream)) if third <= libc::UIO_MAXIOV as usize => {
            let mut bytes = vec![0; 16 * third];
            if !read(second, &mut bytes) {
                return Outcome::NeedsProcess;
            }
            let words: Vec<_> =
                bytes.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word)).collect();
            return written(stream, words.as_chunks().0);
        }
        (libc::SYS_fstat | libc::SYS_lseek, Some(stream))
        | (libc::SYS_newfstatat, Some(stream)) => {
            let Some(streams) = streams() else { return Outcome::NeedsProcess };
            arguments[0] = streams[stream as usize] as usize;
        }
        (libc::SYS_ioctl, Some(_)) if second as u32 == libc::TCGETS as u32 => {
            return Outcome::Result(-libc::ENOTTY as isize);
        }
        (libc::SYS_prlimit64, _) if third == 0 => {}
        (libc::SYS_getrusage | libc::SYS_times | libc::SYS_sched_getaffinity, _) => {}
        (libc::SYS_getuid | libc::SYS_geteuid | libc::SYS_getgid | libc::SYS_getegid, _) => {}
        _ => return Outcome::NeedsProcess,
    }
    // SAFETY: these calls touch only the memory that the rank names, as they would in its own process.
    Outcome::Result(unsafe { cpu::system_call(number, arguments) })
}

/// Through the kernel, since a fault would overwrite the trap's frame.
fn read(address: usize, to: &mut [u8]) -> bool {
    remote::read(std::process::id() as i32, address as u64, to)
}

fn written(stream: Stream, pieces: &[[usize; 2]]) -> Outcome {
    let mut bytes = Vec::new();
    for &[address, length] in pieces {
        let (start, length) = (bytes.len(), length.min(LONGEST_WRITE - bytes.len()));
        bytes.resize(start + length, 0);
        if !read(address, &mut bytes[start..]) {
            return Outcome::NeedsProcess;
        }
    }
    Outcome::Written(stream, bytes)
}
