//! Running the program as a child, for a command that has something to say after it. Its streams,
//! signals and status are still its own.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::os::unix::process::parent_id;
use std::time::{Duration, Instant};

use crate::Error;
use crate::run::Prepared;
use crate::signals::{ENDING, Held};

/// Sent to us, these are meant for the program, as are those that ask for an end.
const MESSAGES: [i32; 3] = [libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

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

/// What goes on beside a program.
pub trait Watcher {
    /// In the child, which has yet to become the program.
    fn prepare_child(&self) {}

    /// The child waits for this, and does not start if it fails.
    fn attach(&mut self, _child: libc::pid_t) -> Result<(), String> {
        Ok(())
    }

    /// It is called now and then, and at the latest at the time that it has returned.
    fn wake(&mut self) -> Option<Instant> {
        None
    }
}

impl Watcher for () {}

/// Holds the forwarded signals back while it lives, so that what the run leaves is cleaned up.
pub struct Supervisor {
    held: Held,
    earlier_child_action: libc::sighandler_t,
    interruption: Cell<Option<i32>>,
    /// The process that stands in for this one.
    shield: Option<u32>,
}

impl Supervisor {
    #[allow(clippy::new_without_default, reason = "it changes the process")]
    pub fn new() -> Self {
        let held = Held::new(ENDING.into_iter().chain(MESSAGES).chain([libc::SIGCHLD]));
        // SAFETY: it is the default action. If it were ignored, the kernel would keep no status for us.
        let earlier_child_action = unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        Self { held, earlier_child_action, interruption: Cell::new(None), shield: None }
    }

    /// Does `work` in a child, and stands in for that. A launcher kills a rank's process group, which the child leaves
    /// once it has started the program in it, so that it can still save what was measured. If only this process is
    /// killed, the child kills the program.
    pub fn shielded(work: impl FnOnce(Self) -> i32) -> io::Result<Ending> {
        let (outer, shield) = (Self::new(), std::process::id());
        let child = outer.fork(|| {
            let mut inner = Self::new();
            inner.shield = Some(shield);
            // SAFETY: it only changes this process. That signal ends any wait of ours.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGCHLD) };
            work(inner)
        })?;
        Ok(outer.wait_for(child, None))
    }

    fn restore(&self) {
        // SAFETY: it is what the process had before.
        unsafe { libc::signal(libc::SIGCHLD, self.earlier_child_action) };
        self.held.release();
    }

    /// A signal that has come, and is meant to end us.
    pub fn interruption(&self) -> Option<Ending> {
        self.interruption.get().map(Ending::Signal)
    }

    /// Does `work` in a child, which exits with its result. The caller must have no other threads.
    pub fn fork(&self, work: impl FnOnce() -> i32) -> io::Result<libc::pid_t> {
        let parent = std::process::id();
        // SAFETY: there are no other threads, so the child may do anything. If we are killed, it must not
        // linger, and when it ends, the parent does the cleaning up.
        unsafe {
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => {
                    self.restore();
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                    // No signal comes for a death before that request.
                    libc::_exit(if parent_id() == parent { work() } else { 1 })
                }
                child => Ok(child),
            }
        }
    }

    pub(crate) fn run(
        &self,
        program: &Prepared,
        watcher: &mut dyn Watcher,
    ) -> Result<Ending, Error> {
        let pipe = || io::pipe().map_err(|error| program.failure(error));
        let ((mut failures, mut report), (mut gate, mut opener)) = (pipe()?, pipe()?);
        let start = || {
            watcher.prepare_child();
            if gate.read_exact(&mut [0]).is_ok() {
                let _ = report.write_all(
                    &program.replace_process().raw_os_error().unwrap_or(0).to_ne_bytes(),
                );
            }
            1
        };
        let child = self.fork(start).map_err(|error| program.failure(error))?;
        drop(report);
        if self.shield.is_some() {
            // SAFETY: it only changes this process.
            unsafe { libc::setpgid(0, 0) };
        }
        let attachment = watcher.attach(child);
        if attachment.is_err() || opener.write_all(&[0]).is_err() {
            // SAFETY: the child is ours.
            unsafe { libc::kill(child, libc::SIGKILL) };
        }
        let mut errno = [0; 4];
        let has_failed = failures.read_exact(&mut errno).is_ok();
        let ending = self.wait_with(child, || watcher.wake().filter(|_| !has_failed));
        attachment.map_err(Error::Input)?;
        if has_failed {
            Err(program.failure(io::Error::from_raw_os_error(i32::from_ne_bytes(errno))))
        } else {
            Ok(ending)
        }
    }

    fn take_signal(&self, until: Option<Instant>) -> Option<(i32, Option<libc::pid_t>)> {
        self.held.take(until).inspect(|&(signal, _)| {
            self.interruption
                .update(|earlier| earlier.or(ENDING.contains(&signal).then_some(signal)))
        })
    }

    /// With no child: until `wake` names no further time, or there is an interruption.
    pub fn idle(&self, mut wake: impl FnMut() -> Option<Instant>) {
        while let Some(until) = wake().filter(|_| self.interruption().is_none()) {
            self.take_signal(Some(until));
        }
    }

    /// Once the `limit` has passed, the child is sent `SIGTERM`.
    pub fn wait_for(&self, child: libc::pid_t, limit: Option<Duration>) -> Ending {
        let mut deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        self.wait_with(child, || {
            if deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
                // SAFETY: the child is ours.
                unsafe { libc::kill(child, libc::SIGTERM) };
            }
            deadline
        })
    }

    fn wait_with(&self, child: libc::pid_t, mut wake: impl FnMut() -> Option<Instant>) -> Ending {
        let mut status = 0;
        // SAFETY: it writes only the status.
        while unsafe { libc::waitpid(child, &mut status, libc::WNOHANG) } == 0 {
            if self.shield.is_some_and(|shield| shield != parent_id()) {
                // SAFETY: the child is ours.
                unsafe { libc::kill(child, libc::SIGKILL) };
            }
            // What the terminal sends reaches the program by itself, and so does its own `kill(0, ...)`.
            if let Some((signal, Some(sender))) = self.take_signal(wake())
                && signal != libc::SIGCHLD
                && sender != child
            {
                // SAFETY: the child is ours.
                unsafe { libc::kill(child, signal) };
            }
        }
        // The one that ended the program may be pending here too.
        while self.take_signal(Some(Instant::now())).is_some() {}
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
