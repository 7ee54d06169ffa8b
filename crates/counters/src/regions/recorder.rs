//! One thread's side.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::path::PathBuf;
use std::time::Instant;

use memmap2::{MmapMut, MmapOptions};
use raddle_topology::affinity;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::own::Own;
use super::{FILE_HEAD, Setup, record};
use crate::kernel;
use crate::{Place, Sheet};

const LONGEST_NAME: usize = 1024;
const MOST_REGIONS: usize = 1 << 16;

struct Entry {
    /// Its record's chunk, where it starts there, and where its counts do.
    chunk: usize,
    start: usize,
    counts: usize,
    /// A region that is entered from within itself counts only its outermost call.
    depth: u32,
    entered: Instant,
    at_entry: Vec<u64>,
}

pub struct Recorder {
    setup: &'static Setup,
    path: PathBuf,
    chunks: Vec<MmapMut>,
    /// The words that are in use in the last chunk.
    used: usize,
    /// With how many words each gives. None could not be opened.
    own: Vec<(Option<Own>, usize)>,
    own_words: usize,
    numbers: FxHashMap<Box<[u8]>, usize>,
    entries: Vec<Entry>,
    open: Vec<usize>,
    now: Vec<u64>,
}

fn words(chunk: &mut MmapMut) -> &mut [u64] {
    // SAFETY: any bytes make a word.
    unsafe { chunk.align_to_mut().1 }
}

/// A batch that cannot be read leaves zeros. The thread's own are read nearest to the region.
#[inline]
fn read(
    setup: &Setup,
    own: &[(Option<Own>, usize)],
    own_words: usize,
    words: &mut [u64],
    is_entry: bool,
) {
    let (mut ours, mut theirs) = words.split_at_mut(own_words);
    let mut read_shared = || {
        for &(bundle, descriptor, _) in &setup.shared {
            let Some(words) = theirs.split_off_mut(..setup.words_of(bundle)) else { break };
            // SAFETY: it was found to be that counter, and is not closed here.
            let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
            kernel::read(&file, words).unwrap_or_else(|_| words.fill(0));
        }
    };
    if is_entry {
        read_shared();
    }
    for (batch, length) in own {
        let words = ours.split_off_mut(..*length).expect("there is room for each");
        batch.as_ref().and_then(|batch| batch.read(words).ok()).unwrap_or_else(|| words.fill(0));
    }
    if !is_entry {
        read_shared();
    }
}

impl Recorder {
    pub fn new(setup: &'static Setup) -> io::Result<Self> {
        let (_, path) =
            tempfile::Builder::new().prefix("thread").tempfile_in(&setup.folder)?.keep()?;
        let mut errno = 0;
        let open = |bundle| {
            let batch = Own::open(&setup.plan, bundle)
                .inspect_err(|error| errno = error.raw_os_error().unwrap_or(libc::EIO));
            (batch.ok(), setup.words_of(bundle))
        };
        let own: Vec<_> = setup.own_bundles().map(open).collect();
        let own_words = own.iter().map(|own| own.1).sum();
        let (numbers, entries, open, now) = Default::default();
        let mut recorder = Self {
            setup,
            path,
            chunks: Vec::new(),
            used: 0,
            own,
            own_words,
            numbers,
            entries,
            open,
            now,
        };
        let cpu =
            affinity::current().ok().filter(|cpus| cpus.len() == 1).and_then(|cpus| cpus.first());
        // SAFETY: the call has no arguments.
        let id = unsafe { libc::syscall(libc::SYS_gettid) };
        recorder.allocate(FILE_HEAD)?.copy_from_slice(&[
            id as u64,
            cpu.map_or(0, |cpu| u64::from(cpu) + 1),
            errno as u64,
        ]);
        Ok(recorder)
    }

    pub fn is_for(&self, setup: &Setup) -> bool {
        std::ptr::eq(self.setup, setup)
    }

    fn allocate(&mut self, length: usize) -> io::Result<&mut [u64]> {
        if self.chunks.last().is_none_or(|last| 8 * (self.used + length) > last.len()) {
            let so_far: usize = self.chunks.iter().map(|chunk| chunk.len()).sum();
            // SAFETY: it takes no pointer.
            let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
            let bytes = (8 * length).max(so_far).next_multiple_of(page);
            let mut file = File::options().read(true).append(true).open(&self.path)?;
            file.set_len(so_far as u64)?;
            // Real blocks, as a store to a hole in a full file system would kill the program.
            file.write_all(&vec![0; bytes])?;
            // SAFETY: the file is this thread's own.
            self.chunks.push(unsafe {
                MmapOptions::new().offset(so_far as u64).len(bytes).map_mut(&file)
            }?);
            self.used = 0;
        }
        self.used += length;
        Ok(&mut words(self.chunks.last_mut().expect("there is one"))[self.used - length..self.used])
    }

    fn wins_shared_units(&self, name: &[u8]) -> bool {
        let shared = &self.setup.shared;
        !shared.is_empty()
            && shared
                .iter()
                .all(|&(_, descriptor, id)| id.is_some() && kernel::id_of(descriptor) == id)
            && File::create_new(
                self.setup.folder.join(format!("claim-{:x}", FxBuildHasher.hash_one(name))),
            )
            .is_ok()
    }

    #[cold]
    fn add(&mut self, name: &[u8], reads_shared: bool) -> io::Result<usize> {
        if name.len() > LONGEST_NAME || self.entries.len() >= MOST_REGIONS {
            return Err(io::Error::other(
                "a thread has at most 65,536 regions, with names of up to 1,024 bytes",
            ));
        }
        let shared = self
            .setup
            .shared
            .iter()
            .filter(|_| reads_shared)
            .map(|shared| self.setup.words_of(shared.0));
        let (counts, head) =
            (self.own_words + shared.sum::<usize>(), record::HEAD + name.len().div_ceil(8));
        let parent = self.open.last().map_or(0, |parent| parent + 1);
        let words = self.allocate(head + counts)?;
        // SAFETY: any word is bytes.
        (unsafe { words[record::HEAD..].align_to_mut::<u8>() }).1[..name.len()]
            .copy_from_slice(name);
        (words[record::NAME_BYTES], words[record::PARENT]) = (name.len() as u64, parent as u64);
        words[record::WORDS] = (head + counts) as u64;
        let start = self.used - head - counts;
        self.entries.push(Entry {
            chunk: self.chunks.len() - 1,
            start,
            counts: start + head,
            depth: 0,
            entered: Instant::now(),
            at_entry: vec![0; counts],
        });
        self.now.resize(self.now.len().max(counts), 0);
        self.numbers.insert(name.into(), self.entries.len() - 1);
        Ok(self.entries.len() - 1)
    }

    fn known(&self, name: &[u8]) -> io::Result<usize> {
        self.numbers
            .get(name)
            .copied()
            .ok_or_else(|| io::Error::other("this thread has not started it"))
    }

    #[inline]
    pub fn start(&mut self, name: &[u8]) -> io::Result<()> {
        let number = match self.numbers.get(name) {
            Some(&number) => number,
            None => self.add(name, self.wins_shared_units(name))?,
        };
        let entry = &mut self.entries[number];
        entry.depth += 1;
        if entry.depth == 1 {
            self.open.push(number);
            words(&mut self.chunks[entry.chunk])[entry.start + record::IS_OPEN] = 1;
            read(self.setup, &self.own, self.own_words, &mut entry.at_entry, true);
            entry.entered = Instant::now();
        }
        Ok(())
    }

    #[inline]
    pub fn stop(&mut self, name: &[u8]) -> io::Result<()> {
        let (ended, number) = (Instant::now(), self.known(name)?);
        let entry = &mut self.entries[number];
        entry.depth = entry
            .depth
            .checked_sub(1)
            .ok_or_else(|| io::Error::other("this thread is not in it"))?;
        if entry.depth > 0 {
            return Ok(());
        }
        let now = &mut self.now[..entry.at_entry.len()];
        read(self.setup, &self.own, self.own_words, now, false);
        let words = words(&mut self.chunks[entry.chunk]);
        let mut totals = &mut words[entry.counts..][..now.len()];
        totals
            .iter_mut()
            .zip(now.iter().zip(&entry.at_entry))
            .for_each(|(total, (now, then))| *total += now.saturating_sub(*then));
        // Each batch starts with its number of counters, which shows that it has been read.
        let lengths = self
            .own
            .iter()
            .map(|own| own.1)
            .chain(self.setup.shared.iter().map(|shared| self.setup.words_of(shared.0)));
        let mut now = &now[..];
        for (total, now) in
            lengths.map_while(|length| totals.split_off_mut(..length).zip(now.split_off(..length)))
        {
            total[0] |= now[0];
        }
        let head = &mut words[entry.start..][..record::HEAD];
        head[record::NANOSECONDS] += (ended - entry.entered).as_nanos() as u64;
        (head[record::CALLS], head[record::IS_OPEN]) = (head[record::CALLS] + 1, 0);
        if self.open.pop_if(|last| *last == number).is_none() {
            self.open.retain(|&other| other != number);
        }
        Ok(())
    }

    pub fn reset(&mut self, name: &[u8]) -> io::Result<()> {
        let entry = &self.entries[self.known(name)?];
        let words = words(&mut self.chunks[entry.chunk]);
        words[entry.counts..][..entry.at_entry.len()].fill(0);
        (words[entry.start + record::CALLS], words[entry.start + record::NANOSECONDS]) = (0, 0);
        Ok(())
    }

    /// What this thread has counted in the region so far.
    pub fn sheet(&mut self, name: &[u8]) -> io::Result<Sheet> {
        let entry = &self.entries[self.known(name)?];
        let record =
            &words(&mut self.chunks[entry.chunk])[entry.start..entry.counts + entry.at_entry.len()];
        let (own, shared) = self.setup.parts(Place::Total, record);
        Ok(self.setup.sheet(vec![own], shared))
    }
}
