//! Many ranks in few processes. It knows nothing of what their calls mean.
//!
//! Only one rank runs at a time. Where it can, each is a coroutine in this process (`sharing`).
//! Otherwise each is a process of its own (`mail`).

#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "some is only for sharing"))]

mod atlas;
mod console;
mod keeper;
mod mail;
mod maps;
mod memory;
mod pipes;
mod processes;
mod remote;
#[cfg_attr(target_arch = "x86_64", path = "sharing/mod.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "sharing/absent.rs")]
mod sharing;
mod stalls;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use raddle_rank_link::teams::Ledger;
use raddle_rank_link::{
    BadAddress, Call, Digest, Ending, Host, Mapping, Place, Reply, SharedMemory, Stop,
};

use crate::atlas::Atlas;
use crate::console::{Console, Stream};
use crate::mail::Mail;
use crate::memory::Memory;
use crate::processes::Processes;
use crate::sharing::Sharing;

/// Each holds the rank's number. Wrapper scripts know MPICH's.
const RANK_VARIABLES: [&str; 2] = [raddle_rank_link::RANK_VARIABLE, "PMI_RANK"];

/// A timed rank gives way after so long without a call, since it may be waiting to be aborted.
const LONGEST_TURN: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Program {
    pub path: PathBuf,
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    /// The names of the library that links a rank to us. The environment brings it in.
    pub libraries: &'static [&'static str],
    /// Ranks share their allocations from this size on, if the environment brings in that library too.
    pub folds_from: Option<u64>,
}

/// Says in a few words how far the run has come.
pub type Progress = Arc<dyn Fn() -> String + Send + Sync>;

pub struct Ranks {
    sharing: Result<Sharing, String>,
    mail: Mail,
    atlas: Atlas,
}

impl Ranks {
    /// It takes over this process's signals, children and memory layout for good, so there can be one
    /// only. The caller must have no other threads. With a `reason_to_isolate`, no ranks share.
    pub fn new(
        mut program: Program,
        count: u32,
        reason_to_isolate: Option<String>,
        progress: Progress,
    ) -> io::Result<Self> {
        // A rank's process may read this clock where it cannot allocate.
        raddle_rank_link::clocks::wall();
        let (processes, mailboxes_path) = Processes::new(count)?;
        let added = [
            (raddle_rank_link::MAILBOXES_VARIABLE, mailboxes_path),
            ("PMI_SIZE", count.to_string()),
        ];
        program.environment.retain(|(name, _)| {
            !added.iter().map(|added| &added.0).chain(&RANK_VARIABLES).any(|ours| name == ours)
        });
        program.environment.extend(added.map(|(name, value)| (name.into(), value.into())));

        if let Some(least) = program.folds_from {
            program
                .environment
                .push((raddle_rank_link::FOLD_VARIABLE.into(), memory::fold(least)?.into()));
        }

        let console = Console::start(progress.clone())?;
        keeper::start(processes, console, progress)?;
        let mail = Mail::new(program, count, processes, console)?;
        let sharing = reason_to_isolate.map_or_else(|| Sharing::new(&mail), Err);
        Ok(Self { sharing, mail, atlas: Atlas::default() })
    }

    /// Why each rank has a process of its own, if it has.
    pub fn reason_for_processes(&self) -> Option<&str> {
        self.sharing.as_ref().err().map(String::as_str)
    }

    pub fn ledger(&self, rank: usize) -> &Ledger {
        &self.mail.processes.mailboxes[rank].ledger
    }

    /// Writes a line of our own to standard error, among the ranks'.
    pub fn say(&self, line: &str) {
        self.mail.console.hold(u32::MAX, Stream::Errors, line.into());
        self.mail.console.release(u32::MAX);
    }

    /// Shows all remaining output. If the run `was_cut_short`, it first kills all that the ranks started.
    pub fn finish(&self, was_cut_short: bool) -> io::Result<()> {
        self.mail.processes.give_way_to_keeper();
        if was_cut_short {
            self.mail.processes.kill_all();
        } else if let Ok(sharing) = &self.sharing {
            sharing.clear();
        }
        self.mail.pipes.collect_all();
        self.mail.console.finish()
    }

    /// A rank that has been overtaken may have protected pages in order to watch them. This file ignores that.
    #[cold]
    fn memory_while_running(&self, rank: u32) -> Option<File> {
        let path =
            self.mail.is_running(rank).then(|| format!("/proc/{}/mem", self.mail.process(rank)))?;
        File::options().read(true).write(true).open(path).ok()
    }

    /// `sharing`, if the rank's memory is ours.
    #[inline]
    fn near(&self, rank: u32) -> Option<&Sharing> {
        self.sharing.as_ref().ok().filter(|_| !self.mail.is_remote(rank))
    }
}

struct WithRanks(&'static Ranks, Memory);

impl SharedMemory for WithRanks {
    fn address_in(&self, rank: u32) -> Option<u64> {
        self.0.near(rank).map(|_| self.1.address as u64)
    }

    fn file(&self) -> i32 {
        self.1.file.as_raw_fd()
    }
}

impl Host for Ranks {
    fn run(&self, rank: u32, reply: &Reply, is_timed: bool, call: &mut Call) -> (Stop, f64) {
        match &self.sharing {
            Ok(sharing) => sharing.run(&self.mail, rank, reply, is_timed, call),
            Err(_) => self.mail.run(rank, reply, is_timed, call),
        }
    }

    fn expect(&self, rank: u32) {
        if let Ok(sharing) = &self.sharing {
            sharing.prefetch(rank);
        }
    }

    fn expect_spinning(&self, rank: u32, is_likely: bool) {
        self.mail.expect_spinning(rank, is_likely);
    }

    fn allow_parallel_calls(&self, rank: u32) {
        self.mail.allow_parallel_calls(rank);
    }

    fn announce(&self, rank: u32) {
        self.mail.processes.mailboxes[rank as usize].announce();
    }

    fn is_knocking(&self, rank: u32) -> bool {
        self.mail.is_knocking(rank)
    }

    fn has_live_threads(&self, rank: u32) -> bool {
        let process = self.mail.process(rank);
        if self.mail.is_idle(rank) {
            !stalls::is_at_rest(process)
        } else {
            stalls::has_live_threads(process)
        }
    }

    fn is_undisturbed(&self, rank: u32) -> bool {
        let process = self.mail.process(rank);
        process == 0 || !self.mail.needs_process(rank) && stalls::is_undisturbed(process)
    }

    fn mapping(&self, Place { rank, address }: Place) -> Option<Mapping> {
        let Some(sharing) = self.near(rank) else {
            return self.atlas.find(self.mail.process(rank), address);
        };
        let (ours, shift) = (std::process::id() as i32, sharing.distance_from_first(address));
        let own = self.atlas.find(ours, address)?;
        // Only the first image is sure to be made of the files themselves.
        let Some(first) = self.atlas.find(ours, address - shift) else { return Some(own) };
        let start = own.range.start.max(first.range.start + shift);
        Some(Mapping {
            range: start..own.range.end.min(first.range.end + shift),
            offset: first.offset + (start - shift - first.range.start),
            path: first.path,
            ..own
        })
    }

    fn directory(&self, rank: u32) -> PathBuf {
        std::fs::read_link(format!("/proc/{}/cwd", self.mail.process(rank))).unwrap_or_default()
    }

    fn share(&'static self, bytes: u64) -> io::Result<Box<dyn SharedMemory>> {
        Ok(Box::new(WithRanks(self, Memory::new("raddle-window", bytes as usize)?)))
    }

    fn casualty(&self) -> Option<(u32, Ending)> {
        self.mail.casualty()
    }

    fn digest(&self, of: Place, bytes: usize, digest: Digest) -> Option<u64> {
        self.near(of.rank)?.digest(of.address, bytes, digest)
    }

    fn read(&self, from: Place, to: &mut [u8]) -> Result<(), BadAddress> {
        let is_done = match self.near(from.rank) {
            Some(sharing) => {
                sharing.note_buffer(from, 0, to.len());
                sharing.copy(from.address, to.as_mut_ptr() as u64, to.len())
            }
            None => remote::read(self.mail.process(from.rank), from.address, to),
        };
        let is_done = is_done
            || self
                .memory_while_running(from.rank)
                .is_some_and(|memory| memory.read_exact_at(to, from.address).is_ok());
        is_done.then_some(()).ok_or(BadAddress(from))
    }

    fn write(&self, to: Place, from: &[u8]) -> Result<(), BadAddress> {
        let is_done = match self.near(to.rank) {
            Some(sharing) => sharing.copy(from.as_ptr() as u64, to.address, from.len()),
            None => remote::write(self.mail.process(to.rank), to.address, from),
        };
        let is_done = is_done
            || self
                .memory_while_running(to.rank)
                .is_some_and(|memory| memory.write_all_at(from, to.address).is_ok());
        is_done.then_some(()).ok_or(BadAddress(to))
    }

    fn gather(&self, rank: u32, pieces: &[[u64; 2]], mut to: &mut [u8]) -> Result<(), BadAddress> {
        if self.near(rank).is_none() && remote::gather(self.mail.process(rank), pieces, to) {
            return Ok(());
        }
        pieces.iter().try_for_each(|&[address, bytes]| {
            self.read(
                Place { rank, address },
                to.split_off_mut(..bytes as usize).expect("it has room"),
            )
        })
    }

    fn scatter(&self, rank: u32, pieces: &[[u64; 2]], mut from: &[u8]) -> Result<(), BadAddress> {
        if self.near(rank).is_none() && remote::scatter(self.mail.process(rank), pieces, from) {
            return Ok(());
        }
        pieces.iter().try_for_each(|&[address, bytes]| {
            self.write(
                Place { rank, address },
                from.split_off(..bytes as usize).expect("it has enough"),
            )
        })
    }

    fn copy(&self, from: Place, to: Place, bytes: usize) -> Result<(), BadAddress> {
        /// It stays in the cache.
        const PIECE: usize = 256 << 10;
        let sharing = self.near(from.rank).and(self.near(to.rank));
        if let Some(sharing) = sharing {
            sharing.note_buffer(from, to.address, bytes);
            if sharing.copy(from.address, to.address, bytes) {
                return Ok(());
            }
        }
        // After a failure above, this finds which side was bad.
        let mut piece = vec![0; bytes.min(PIECE)];
        (0..bytes).step_by(PIECE).try_for_each(|done| {
            let piece = &mut piece[..(bytes - done).min(PIECE)];
            let on =
                |place: Place| Place { address: place.address.wrapping_add(done as u64), ..place };
            self.read(on(from), piece)?;
            self.write(on(to), piece)
        })
    }
}
