//! Holding signals back from this thread, so that they do not end it with work half done.

use std::mem::MaybeUninit;
use std::time::Instant;
use std::{io, ptr};

/// They ask for an end.
pub(crate) const ENDING: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// What has come and has not been taken is delivered when it is dropped.
pub(crate) struct Held {
    signals: libc::sigset_t,
    earlier_mask: libc::sigset_t,
}

impl Held {
    pub(crate) fn new(held: impl IntoIterator<Item = i32>) -> Self {
        let (mut signals, mut earlier_mask) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: zeros are an empty set, and the calls only fill the sets in.
        unsafe {
            for signal in held {
                libc::sigaddset(signals.as_mut_ptr(), signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, signals.as_ptr(), earlier_mask.as_mut_ptr());
            Self { signals: signals.assume_init(), earlier_mask: earlier_mask.assume_init() }
        }
    }

    /// Waits for one of them. Returns it, with the process that sent it if one did.
    pub(crate) fn take(&self, until: Option<Instant>) -> Option<(i32, Option<libc::pid_t>)> {
        let wait = until.map(|until| until.saturating_duration_since(Instant::now()));
        let wait = wait.map(|wait| libc::timespec {
            tv_sec: wait.as_secs() as _,
            tv_nsec: wait.subsec_nanos().into(),
        });
        let mut about = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: it writes only the signal's details, and the time may be null.
        unsafe {
            let wait = wait.as_ref().map_or(ptr::null(), ptr::from_ref);
            let signal = libc::sigtimedwait(&self.signals, about.as_mut_ptr(), wait);
            let about = about.assume_init_ref();
            (signal > 0).then(|| (signal, (about.si_code <= 0).then(|| about.si_pid())))
        }
    }

    pub(crate) fn release(&self) {
        // SAFETY: it is the mask that the thread had before.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.earlier_mask, ptr::null_mut()) };
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.release();
    }
}

/// Makes a closed pipe, or the limit on a file's size, an error of `write` and not the end of the process.
/// Ignoring those signals would do that too, but programs would inherit it.
pub fn without_write_signals(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let held = Held::new([libc::SIGPIPE, libc::SIGXFSZ]);
    write().inspect_err(|_| _ = held.take(Some(Instant::now())))
}
