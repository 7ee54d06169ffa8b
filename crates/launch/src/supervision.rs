//! Running the program as a child, for a command that has something to say after it. Its streams,
//! signals and status are still its own.

use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::ptr;

use crate::Error;
use crate::run::Prepared;

/// Sent to us, they are meant for the program.
const FORWARDED: [i32; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Status(i32),
    Signal(i32),
}

impl Ending {
    /// Returns the status to exit with, or ends this process by the program's signal.
    pub fn imitate(self) -> i32 {
        let Self::Signal(signal) = self else { return self.shell_status() };
        // SAFETY: they only change this process, which is about to end. A core of ours would replace
        // the program's.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        self.shell_status()
    }

    pub fn shell_status(self) -> i32 {
        match self {
            Self::Status(status) => status,
            Self::Signal(signal) => 128 + signal,
        }
    }
}

/// Holds the forwarded signals back while it lives, so that what the run leaves is cleaned up.
pub(crate) struct Supervisor {
    signals: libc::sigset_t,
    earlier_mask: libc::sigset_t,
    earlier_child_action: libc::sighandler_t,
}

impl Supervisor {
    pub(crate) fn new() -> Self {
        let (mut signals, mut earlier_mask) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
        // SAFETY: each set is filled before it is read.
        unsafe {
            libc::sigemptyset(signals.as_mut_ptr());
            for signal in FORWARDED.into_iter().chain([libc::SIGCHLD]) {
                libc::sigaddset(signals.as_mut_ptr(), signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, signals.as_ptr(), earlier_mask.as_mut_ptr());
            // If it were ignored, the kernel would keep no status for us.
            let earlier_child_action = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            Self {
                signals: signals.assume_init(),
                earlier_mask: earlier_mask.assume_init(),
                earlier_child_action,
            }
        }
    }

    fn restore(&self) {
        // SAFETY: both are what the process had before.
        unsafe {
            libc::signal(libc::SIGCHLD, self.earlier_child_action);
            libc::sigprocmask(libc::SIG_SETMASK, &self.earlier_mask, ptr::null_mut());
        }
    }

    /// The caller must have no other threads.
    pub(crate) fn run(&self, program: &Prepared) -> Result<Ending, Error> {
        let (mut failures, mut report) = io::pipe().map_err(|error| program.failure(error))?;
        // SAFETY: there are no other threads, so the child may do anything.
        let child = match unsafe { libc::fork() } {
            -1 => return Err(program.failure(io::Error::last_os_error())),
            0 => {
                self.restore();
                // SAFETY: it only affects this process: if we are killed, the program must not linger.
                unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
                let _ = report.write_all(
                    &program.replace_process().raw_os_error().unwrap_or(0).to_ne_bytes(),
                );
                // SAFETY: the parent does the cleaning up.
                unsafe { libc::_exit(1) }
            }
            child => child,
        };
        drop(report);
        let mut errno = [0; 4];
        let has_failed = failures.read_exact(&mut errno).is_ok();
        let ending = self.wait_for(child);
        if has_failed {
            Err(program.failure(io::Error::from_raw_os_error(i32::from_ne_bytes(errno))))
        } else {
            Ok(ending)
        }
    }

    fn wait_for(&self, child: libc::pid_t) -> Ending {
        let (mut status, mut about) = (0, MaybeUninit::<libc::siginfo_t>::zeroed());
        // SAFETY: they write only the status and the signal's details, and the child is ours.
        unsafe {
            while libc::waitpid(child, &mut status, libc::WNOHANG) == 0 {
                let signal = libc::sigwaitinfo(&self.signals, about.as_mut_ptr());
                // What the terminal sends reaches the program by itself, and so does its own `kill(0, ...)`.
                let about = about.assume_init_ref();
                if FORWARDED.contains(&signal) && about.si_code <= 0 && about.si_pid() != child {
                    libc::kill(child, signal);
                }
            }
            // The one that ended the program may be pending here too.
            while libc::sigtimedwait(
                &self.signals,
                ptr::null_mut(),
                &libc::timespec { tv_sec: 0, tv_nsec: 0 },
            ) > 0
            {}
        }
        if libc::WIFSIGNALED(status) {
            Ending::Signal(libc::WTERMSIG(status))
        } else {
            Ending::Status(libc::WEXITSTATUS(status))
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.restore();
    }
}
