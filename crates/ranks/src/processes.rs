//! The ranks' processes and mailboxes, which the engine and the keeper share.
//!
//! The engine's thread may have a system-call filter, which children would inherit. So a thread
//! without one starts them. It holds `living` until the child is listed, and the keeper holds it while
//! it reaps, so every child that ends is known.

use std::collections::HashMap;
use std::os::fd::IntoRawFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Mutex, MutexGuard, mpsc};
use std::{fs, io, mem, ptr, slice, thread};

use raddle_rank_link::{Ending, Mailbox};
use rustix::process::{
    WaitId, WaitIdOptions, WaitOptions, getpid, set_child_subreaper, wait, waitid,
};

use crate::memory::Memory;

pub(crate) const MAILBOXES_NAME: &str = "raddle-mailboxes";
/// No status from `wait` is this.
const ALIVE: i32 = -1;

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Processes {
    pub(crate) mailboxes: &'static [Mailbox],
    own_id: i32,
    /// The signals that were blocked when raddle started, as they must be in a rank.
    first_mask: libc::sigset_t,
    statuses: Vec<AtomicI32>,
    /// The rank of each child.
    living: Mutex<HashMap<i32, u32>>,
    /// Ranks whose processes have ended since the engine last looked.
    ended: Mutex<Vec<u32>>,
    has_ended: AtomicBool,
    is_reporting: AtomicBool,
    /// Children from before the `exec` of raddle, such as the reader of a shell's `>(...)`.
    strangers: Vec<i32>,
    starter: mpsc::Sender<Job>,
}

impl Processes {
    /// Blocks the keeper's signals. Returns the path of the mailboxes too.
    pub(crate) fn new(count: u32) -> io::Result<(&'static Self, String)> {
        // Otherwise a file of ours could take the number of a closed standard stream.
        while let Some(file) = fs::File::options()
            .read(true)
            .write(true)
            .open("/dev/null")
            .ok()
            .filter(|file| std::os::fd::AsRawFd::as_raw_fd(file) < 3)
        {
            // SAFETY: it only clears the file's close-on-exec flag.
            unsafe { libc::fcntl(file.into_raw_fd(), libc::F_SETFD, 0) };
        }
        let memory = Memory::new(MAILBOXES_NAME, count as usize * size_of::<Mailbox>())?.keep();
        // SAFETY: the memory is zeros, which is an array of mailboxes, and is never unmapped.
        let mailboxes = unsafe { slice::from_raw_parts(memory.address as _, count as usize) };
        // SAFETY: an empty set is zeros. If `SIGCHLD` were ignored, the kernel would keep no statuses.
        let first_mask = unsafe {
            let mut first_mask = mem::zeroed();
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_BLOCK, &crate::keeper::signals(), &mut first_mask);
            first_mask
        };
        let strangers = children();
        set_child_subreaper(Some(getpid()))?;
        let (starter, jobs) = mpsc::channel::<Job>();
        thread::Builder::new().spawn(move || jobs.into_iter().for_each(|job| job()))?;
        let processes = Self {
            mailboxes,
            own_id: getpid().as_raw_pid(),
            first_mask,
            statuses: (0..count).map(|_| AtomicI32::new(ALIVE)).collect(),
            living: Mutex::default(),
            ended: Mutex::default(),
            has_ended: AtomicBool::new(false),
            is_reporting: AtomicBool::new(true),
            strangers,
            starter,
        };
        Ok((Box::leak(Box::new(processes)), memory.path()))
    }

    /// Runs `start` on a thread that has no filter and never ends. It returns a child's id.
    pub(crate) fn start(
        &'static self,
        rank: u32,
        start: impl FnOnce() -> io::Result<i32> + Send + 'static,
    ) -> io::Result<i32> {
        let (sender, outcome) = mpsc::sync_channel(1);
        let job = move || {
            let mut living = lock(&self.living);
            let _ = sender.send(start().inspect(|&child| _ = living.insert(child, rank)));
        };
        self.starter.send(Box::new(job)).expect("the starter never ends");
        outcome.recv().expect("the starter answers")
    }

    /// For a new child: makes it a rank's process, with these standard streams.
    pub(crate) fn settle_in(&self, streams: [i32; 3]) {
        // SAFETY: they change only this process, which must not outlive raddle.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            // No signal comes for a death before that request.
            if libc::getppid() != self.own_id {
                libc::_exit(1);
            }
            for (stream, number) in streams.into_iter().zip(0..) {
                libc::dup2(stream, number);
            }
            libc::sigprocmask(libc::SIG_SETMASK, &self.first_mask, ptr::null_mut());
        }
    }

    pub(crate) fn ending(&self, rank: u32) -> Option<Ending> {
        match self.statuses[rank as usize].load(Acquire) {
            ALIVE => None,
            status if libc::WIFSIGNALED(status) => Some(Ending::Signal(libc::WTERMSIG(status))),
            status => Some(Ending::Status(libc::WEXITSTATUS(status))),
        }
    }

    #[inline]
    pub(crate) fn next_ended(&self) -> Option<u32> {
        self.has_ended.load(Relaxed).then(|| {
            let mut ended = lock(&self.ended);
            self.has_ended.store(ended.len() > 1, Relaxed);
            ended.pop()
        })?
    }

    /// For the keeper.
    pub(crate) fn reap(&self) {
        let mut living = lock(&self.living);
        while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
            let Some(rank) = living.remove(&child.as_raw_nonzero().get()) else { continue };
            if !self.is_reporting.load(Relaxed) {
                continue;
            }
            self.statuses[rank as usize].store(status.as_raw(), Release);
            self.mailboxes[rank as usize].alert();
            let mut ended = lock(&self.ended);
            ended.push(rank);
            self.has_ended.store(true, Relaxed);
        }
    }

    /// From now on the engine hears of no ending, since the keeper is about to end the run itself.
    pub(crate) fn stop_reporting(&self) {
        self.is_reporting.store(false, Relaxed);
    }

    /// For the engine, before it says how the run ended.
    pub(crate) fn give_way_to_keeper(&self) {
        while !self.is_reporting.load(Relaxed) {
            thread::park();
        }
    }

    pub(crate) fn signal_all(&self, signal: i32) {
        let living = lock(&self.living);
        // SAFETY: each is a child that has not been reaped, so its id is still its own.
        living.keys().for_each(|&child| _ = unsafe { libc::kill(child, signal) });
    }

    pub(crate) fn are_any_alive(&self) -> bool {
        !lock(&self.living).is_empty()
    }

    /// Kills the ranks, and then their children, which become ours. Nothing can be started after it.
    pub(crate) fn kill_all(&self) {
        let living = lock(&self.living);
        loop {
            let mut children = children();
            children.retain(|child| !self.strangers.contains(child));
            // SAFETY: each is a child that has not been reaped, since we hold the keeper's lock.
            children.retain(|&child| unsafe { libc::kill(child, libc::SIGKILL) } == 0);
            if children.is_empty() {
                return mem::forget(living);
            }
            for child in children {
                // SAFETY: it writes nothing.
                unsafe { libc::waitpid(child, ptr::null_mut(), 0) };
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

fn children() -> Vec<i32> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if waitid(WaitId::All, options).is_ok() {
        children_of(std::process::id() as i32)
    } else {
        Vec::new()
    }
}

pub(crate) fn children_of(parent: i32) -> Vec<i32> {
    let child = |entry: fs::DirEntry| {
        let process = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        let its_parent = std::str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?;
        (its_parent.parse() == Ok(parent)).then_some(process)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
