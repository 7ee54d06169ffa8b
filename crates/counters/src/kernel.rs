//! `perf_event_open`, and why it refuses.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use perf_event_open_sys::bindings::*;
use perf_event_open_sys::{ioctls, perf_event_open};
use serde::{Deserialize, Serialize};

/// What a counter counts, in the kernel's terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    pub type_number: u32,
    /// A breakpoint's address and length share their places with `config1` and `config2`.
    pub config: [u64; 4],
    pub breakpoint: u32,
    pub excludes_user: bool,
    pub excludes_kernel: bool,
}

/// A thread and a CPU. -1 is any, and thread 0 is the caller.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) thread: i32,
    pub(crate) cpu: i32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Manner {
    /// Later threads and children count too.
    pub(crate) inherits: bool,
    pub(crate) awaits_exec: bool,
    /// It is never multiplexed.
    pub(crate) is_pinned: bool,
    pub(crate) is_trial: bool,
}

/// Counters that count at the same times. Reading them gives [`HEAD`] words, and then a word for each.
pub(crate) struct Batch(pub(crate) Vec<File>);

/// The number of counters, and the nanoseconds for which they were to count and did.
pub(crate) const HEAD: usize = 3;

impl Batch {
    pub(crate) fn open(
        codes: impl IntoIterator<Item = Code>,
        target: Target,
        manner: Manner,
    ) -> io::Result<Self> {
        let mut files: Vec<File> = Vec::new();
        for code in codes {
            let leader = files.first().map(File::as_raw_fd);
            let mut attributes = perf_event_attr::default();
            attributes.size = size_of_val(&attributes) as u32;
            (attributes.type_, attributes.bp_type) = (code.type_number, code.breakpoint);
            [
                attributes.config,
                attributes.__bindgen_anon_3.config1,
                attributes.__bindgen_anon_4.config2,
                attributes.config3,
            ] = code.config;
            attributes.read_format = (PERF_FORMAT_GROUP
                | PERF_FORMAT_TOTAL_TIME_ENABLED
                | PERF_FORMAT_TOTAL_TIME_RUNNING)
                .into();
            attributes.set_exclude_user(code.excludes_user.into());
            attributes.set_exclude_kernel(code.excludes_kernel.into());
            attributes.set_inherit(manner.inherits.into());
            attributes.set_disabled(leader.is_none().into());
            attributes.set_pinned((leader.is_none() && manner.is_pinned).into());
            attributes.set_enable_on_exec((leader.is_none() && manner.awaits_exec).into());
            // SAFETY: the attributes have their stated size, and a descriptor that comes back is new.
            files.push(unsafe {
                match perf_event_open(
                    &mut attributes,
                    target.thread,
                    target.cpu,
                    leader.unwrap_or(-1),
                    PERF_FLAG_FD_CLOEXEC.into(),
                ) {
                    -1 => return Err(io::Error::last_os_error()),
                    descriptor => File::from_raw_fd(descriptor),
                }
            });
        }
        // SAFETY: it takes no pointer.
        let enable = || unsafe { ioctls::ENABLE(files[0].as_raw_fd(), 0) };
        if !manner.awaits_exec && !manner.is_trial && enable() != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(files))
    }

    pub(crate) fn leader(&self) -> &File {
        &self.0[0]
    }
}

#[inline]
pub(crate) fn read(mut leader: &File, words: &mut [u64]) -> io::Result<()> {
    // SAFETY: any bytes make a word.
    let bytes = unsafe { words.align_to_mut::<u8>().1 };
    // The kernel refuses for a moment while a thread that has inherited the batch is made or ends.
    for _ in 0..1000 {
        match leader.read(bytes) {
            Err(error) if error.raw_os_error() == Some(libc::ECHILD) => std::thread::yield_now(),
            Ok(filled) if filled < bytes.len() => break,
            outcome => return outcome.map(drop),
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// The kernel's number for a counter. None if that is not what the descriptor is.
pub(crate) fn id_of(descriptor: RawFd) -> Option<u64> {
    let (link, mut id) = (fs::read_link(format!("/proc/self/fd/{descriptor}")).ok()?, 0);
    // SAFETY: a counter writes one word.
    (link.as_os_str() == "anon_inode:[perf_event]"
        && unsafe { ioctls::ID(descriptor, &mut id) } == 0)
        .then_some(id)
}

pub(crate) fn setting(name: &str) -> Option<i32> {
    fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

/// Each counter takes a descriptor. Returns a function that restores the limit.
pub fn allow_many_files() -> impl Fn() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: they read and write only the limits that they are given.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
    }
    // SAFETY: as above.
    move || _ = unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }
}

/// `allowed` is the highest `perf_event_paranoid` under which it could be opened.
pub(crate) fn explain(error: &io::Error, allowed: i32) -> String {
    match (error.raw_os_error().unwrap_or(0), setting("perf_event_paranoid")) {
        (libc::EACCES | libc::EPERM, Some(level)) if level > allowed => format!(
            "perf_event_paranoid is {level}; ask for `sudo sysctl kernel.perf_event_paranoid={allowed}`, or for CAP_PERFMON"
        ),
        (libc::EACCES | libc::EPERM, _) => "the kernel forbids it; another user's process needs CAP_PERFMON, and a container must allow perf_event_open".into(),
        (libc::ENOSYS, _) => "this kernel or sandbox has no perf_event_open".into(),
        (libc::EMFILE | libc::ENFILE, _) => "each counter needs a file descriptor; raise `ulimit -Hn`, or count less".into(),
        (libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV, _) => "this machine's PMU does not have it".into(),
        (libc::ENOSPC, _) => "all the hardware's breakpoints are in use".into(),
        (libc::ESRCH, _) => "there is no such process".into(),
        _ => format!("the kernel refuses it: {error}"),
    }
}
