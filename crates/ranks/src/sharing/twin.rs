//! A rank's own process, which shares our memory but has its own id, files, directory and signals.
//!
//! A rank gets one when it first does something that needs one. The twin takes over at the trapped
//! instruction, by returning from a copy of the signal frame, and the kernel does the rest natively.
//! Later it may park, and the rank goes on as a coroutine again.
//!
//! The engine writes a twin's frame only while the twin is parked, and the mailbox orders the two.

use std::ffi::{CString, c_int, c_void};
use std::os::fd::RawFd;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io, ptr};

use libc::ucontext_t;
use raddle_rank_link::{Mailbox, ask, switch};
use raddle_topology::sysfs::word_after;

use super::cpu;
use super::loader::Image;
use super::thread::TRAPS;
use crate::mail::Mail;
use crate::processes::Processes;
use crate::stalls;

/// Half is its stack, and half is for a signal frame.
const MEMORY: usize = 64 << 10;
const FRAME_ALIGNMENT: usize = 64;
const ROBUST_LIST_BYTES: usize = 24;

/// What all twins are set up with.
pub(super) struct Inheritance {
    /// The files beyond the standard ones that raddle was given, in order.
    files: Vec<u32>,
    name: CString,
}

impl Inheritance {
    pub(super) fn new(name: &[u8]) -> io::Result<&'static Self> {
        let open = fs::read_dir("/proc/self/fd")?
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        // SAFETY: it only reads a file's flags.
        let mut files: Vec<u32> = open
            .filter(|&file| file > 2 && unsafe { libc::fcntl(file as c_int, libc::F_GETFD) } == 0)
            .collect();
        files.sort();
        Ok(Box::leak(Box::new(Self { files, name: CString::new(name)? })))
    }
}

pub(super) struct Twin {
    /// The stack pointer of whichever of the twin's loop and the rank is not running.
    pub(super) parking: AtomicUsize,
    memory: usize,
    image: Image,
    streams: [RawFd; 3],
    inheritance: &'static Inheritance,
    processes: &'static Processes,
    pub(super) mailbox: &'static Mailbox,
}

impl Twin {
    /// It starts parked.
    pub(super) fn start(
        mail: &Mail,
        rank: u32,
        image: Image,
        inheritance: &'static Inheritance,
    ) -> io::Result<&'static Self> {
        let twin: &Self = Box::leak(Box::new(Self {
            parking: AtomicUsize::new(0),
            memory: Box::leak(Box::<[u8]>::new_uninit_slice(MEMORY)).as_mut_ptr() as usize,
            image,
            streams: mail.pipes.streams(rank)?,
            inheritance,
            processes: mail.processes,
            mailbox: &mail.processes.mailboxes[rank as usize],
        }));
        let process = mail.processes.start(rank, move || {
            let (stack, argument) =
                ((twin.memory + MEMORY / 2) as *mut c_void, &raw const *twin as *mut c_void);
            // SAFETY: the stack is the twin's alone, and neither it nor the twin is ever freed.
            match unsafe {
                libc::clone(Self::live, stack, libc::CLONE_VM | libc::SIGCHLD, argument)
            } {
                -1 => Err(io::Error::last_os_error()),
                process => Ok(process),
            }
        })?;
        mail.adopt(rank, process);
        Ok(twin)
    }

    /// Copies the signal frame that starts with a trap's context. Returns the stack for the twin to
    /// switch to.
    ///
    /// # Safety
    /// The twin must be parked.
    pub(super) unsafe fn hand_over(&self, frame: &[u8]) -> usize {
        let room = (self.memory + MEMORY - frame.len() - FRAME_ALIGNMENT) & !(FRAME_ALIGNMENT - 1);
        let copy = room + frame.as_ptr() as usize % FRAME_ALIGNMENT;
        assert!(copy - 8 >= self.memory + MEMORY / 2, "the signal frame is too large");
        // SAFETY: the copy lies in the half that is for it, and is aligned as the frame was.
        unsafe {
            ptr::copy(frame.as_ptr(), copy as *mut u8, frame.len());
            cpu::follow_move(
                &mut *(copy as *mut ucontext_t),
                copy.wrapping_sub(frame.as_ptr() as usize),
            );
            *((copy - 8) as *mut usize) = cpu::return_from_signal as *const () as usize;
        }
        copy - 8
    }

    /// It has no thread-local data of its own, so it must not allocate.
    extern "C" fn live(twin: *mut c_void) -> c_int {
        // SAFETY: `start` passes the twin. Until the thread pointer is set, a failure would only change
        // the `errno` of the thread that made us. Each reply has a stack from `hand_over`.
        unsafe {
            let twin = &*twin.cast::<Self>();
            twin.settle_in();
            cpu::set_thread_pointer(twin.image.thread_pointer);
            let mut reply = twin.mailbox.await_reply();
            loop {
                let stack = reply.words[0] as usize;
                // Returning from a signal restores these two, and they must stay the twin's.
                let context = (stack + 8) as *mut ucontext_t;
                cpu::system_call(
                    libc::SYS_rt_sigprocmask,
                    [0, 0, &raw mut (*context).uc_sigmask as usize, 8, 0, 0],
                );
                cpu::system_call(
                    libc::SYS_sigaltstack,
                    [0, &raw mut (*context).uc_stack as usize, 0, 0, 0, 0],
                );
                twin.parking.store(stack, Relaxed);
                switch(twin.parking.as_ptr(), 0, 0);
                reply = twin.mailbox.exchange(&[ask::PARKED, twin.parking.load(Relaxed) as u64]);
            }
        }
    }

    /// # Safety
    /// It must run in the twin's own process, since it closes files and resets signals.
    unsafe fn settle_in(&self) {
        // SAFETY: they change only this process. An older kernel leaves our files open until an `exec`.
        unsafe {
            for signal in TRAPS {
                libc::signal(signal, libc::SIG_DFL);
            }
            self.processes.settle_in(self.streams);
            let mut first = 3;
            for &kept in self.inheritance.files.iter().chain(&[u32::MAX]) {
                if first < kept {
                    libc::syscall(libc::SYS_close_range, first, kept - 1, 0);
                }
                first = kept.saturating_add(1);
            }
            libc::prctl(libc::PR_SET_NAME, self.inheritance.name.as_ptr());
            libc::syscall(libc::SYS_set_tid_address, self.image.thread_id);
            libc::syscall(libc::SYS_set_robust_list, self.image.robust_list, ROBUST_LIST_BYTES);
        }
    }
}

/// Whether nothing would be missed if the process parked: it has no threads, and handles no signal that
/// could arrive meanwhile.
pub(super) fn may_park(process: i32) -> bool {
    let status = stalls::status_of(process);
    word_after(&status, "Threads") == Some("1") && stalls::handles_only_crashes(&status, &[])
}
