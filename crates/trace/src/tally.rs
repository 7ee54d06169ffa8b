//! Where one thread's time has gone, in a file that the thread has mapped.
//!
//! The thread is always in one [`State`] on behalf of one record, and adds the time to that record when the state
//! changes. The open stretch is in the file too, so a reader can close it, whatever has become of the process. A
//! reader that copies the file while the thread runs may miss one stretch or count it twice.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use memmap2::{Mmap, MmapMut};

/// Names the folder for the files.
pub const FOLDER_VARIABLE: &str = "RADDLE_PROFILE";
/// Names libraddle, if regions are to be counted with it.
pub const COUNTER_VARIABLE: &str = "RADDLE_PROFILE_COUNTER";
/// How the name of a file starts that has a thread's tally.
pub const TALLY_PREFIX: &str = "tally-";
/// The same for a process's last census.
pub const CENSUS_PREFIX: &str = "census-";
/// The same for a remark to the user.
pub const NOTE_PREFIX: &str = "note-";

const SLICES: usize = 512;
const PATH_BYTES: usize = 8192;
/// The path of a record whose file is not known.
pub const NO_PATH: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Working,
    /// In the runtime, with nothing to run.
    Idle,
    Locked,
    InMpi,
}

/// What a record is of, and what its fields mean beside `spent`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Record 0, for time that belongs to nothing.
    Nothing,
    /// The code after the region at its address, or before any. `link` is the region that first came next.
    Serial,
    /// On a team of `detail` threads. `count` is of barriers, `amount` of tasks, and `lost` of the calls that this
    /// thread led. `link` is 1 unless the first thread led them.
    Region,
    /// The barriers of the region `link`. `lost` is the ticks that its threads were less busy than the busiest.
    Barrier,
    /// The same, where the busiest ran a `single` construct.
    Single,
    /// In the region `link`.
    Lock,
    /// Of the MPI function `detail`. `amount` is the bytes sent, `lost` the nanoseconds that their transfer does not
    /// explain, and `peer` the other rank of the longest call, plus 1. `link` is 1 inside regions.
    Call,
    /// `MPI_Init` and `MPI_Finalize`.
    Setup,
    /// Where the thread was found during the serial code `link`.
    Sample,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Record {
    pub kind: u32,
    pub detail: u32,
    pub link: u32,
    /// Where its file's path starts among the paths.
    pub path: u32,
    /// In that file.
    pub address: u64,
    pub count: u64,
    /// Ticks, by state.
    pub spent: [u64; 4],
    pub lost: u64,
    pub amount: u64,
    pub longest: u64,
    pub peer: u64,
}

/// A stretch, or short ones in a row. It has the record of the longest of those.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    pub working: u64,
    pub in_mpi: u64,
    longest: u64,
    pub record: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Head {
    pub process: u32,
    /// The tick at which the process began, since `exec` keeps its id.
    pub start: u64,
    /// Threads are numbered by their first events. The first one's time is the process's.
    pub number: u32,
    /// In `MPI_COMM_WORLD`, plus 1.
    pub rank: u32,
    /// The open stretch: its record, a lock or a call that it counts for too, its state and its start.
    pub record: u32,
    pub site: u32,
    state: u32,
    pub since: u64,
    records: u32,
    path_bytes: u32,
    slice_count: u32,
    /// Slices are joined up to this many ticks. It doubles whenever they run out.
    grain: u64,
    slices: [Slice; SLICES],
    paths: [u8; PATH_BYTES],
}

pub struct Tally {
    memory: MmapMut,
}

/// What a region is called for the counters.
pub fn counted_name(process: u32, path: &Path, address: u64) -> String {
    format!("{process} {address:x} {:.200}", path.file_name().unwrap_or_default().to_string_lossy())
}

impl Record {
    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind as u32
    }

    /// Whatever the state.
    pub fn ticks(&self) -> u64 {
        self.spent.iter().sum()
    }

    pub fn busy(&self) -> u64 {
        self.ticks() - self.spent[State::Idle as usize]
    }
}

impl Slice {
    #[inline]
    fn absorb(&mut self, next: &Self) {
        (self.end, self.working, self.in_mpi) =
            (next.end, self.working + next.working, self.in_mpi + next.in_mpi);
        if next.longest > self.longest {
            (self.longest, self.record) = (next.longest, next.record);
        }
    }

    pub fn is_one_stretch(&self) -> bool {
        self.longest == self.end.wrapping_sub(self.start)
    }
}

impl Head {
    #[inline]
    pub fn state(&self) -> State {
        [State::Working, State::Idle, State::Locked, State::InMpi][self.state as usize % 4]
    }

    pub fn slices(&self) -> &[Slice] {
        &self.slices[..SLICES.min(self.slice_count as usize)]
    }

    #[inline]
    fn add(&mut self, slice: Slice) {
        let count = self.slices().len();
        match self.slices[..count].last_mut() {
            Some(last) if slice.end.wrapping_sub(last.start) <= self.grain => last.absorb(&slice),
            _ if count < SLICES => {
                (self.slices[count], self.slice_count) = (slice, count as u32 + 1)
            }
            _ => self.coarsen(slice),
        }
    }

    #[cold]
    fn coarsen(&mut self, next: Slice) {
        (self.grain, self.slice_count) = (self.grain.saturating_mul(2).max(1024), 0);
        // Each is read before anything is written in its place.
        (0..SLICES).for_each(|index| self.add(self.slices[index]));
        self.add(next);
    }

    pub fn path(&self, record: &Record) -> &Path {
        let rest = self.paths.get(record.path as usize..).unwrap_or_default();
        Path::new(OsStr::from_bytes(rest.split(|&byte| byte == 0).next().unwrap_or_default()))
    }

    /// Returns where it starts.
    pub fn add_path(&mut self, path: &Path) -> u32 {
        let (path, mut start) = (path.as_os_str().as_bytes(), 0);
        for known in self.paths[..self.path_bytes as usize].split_inclusive(|&byte| byte == 0) {
            if known.strip_suffix(&[0]) == Some(path) {
                return start as u32;
            }
            start += known.len();
        }
        let Some(room) = self.paths.get_mut(start..=start + path.len()) else { return NO_PATH };
        room[..path.len()].copy_from_slice(path);
        self.path_bytes = (start + path.len() + 1) as u32;
        start as u32
    }
}

impl Tally {
    /// It starts with record 0. It keeps no descriptor open, since programs close those that they do not know.
    pub fn create(
        folder: &Path,
        (process, start): (u32, u64),
        number: u32,
        capacity: usize,
    ) -> io::Result<Self> {
        let path = folder.join(format!("{TALLY_PREFIX}{process}-{start}-{number}"));
        let file = File::options().read(true).write(true).create_new(true).open(path)?;
        let bytes = size_of::<Head>() + capacity * size_of::<Record>();
        crate::check_file_size(bytes)?;
        // SAFETY: it takes no pointer. Real blocks, as a store to a hole in a full file system would kill the program.
        if let errno @ 1.. = unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, bytes as _) } {
            return Err(io::Error::from_raw_os_error(errno));
        }
        // SAFETY: the file is this thread's own.
        let mut tally = Self { memory: unsafe { MmapMut::map_mut(&file) }? };
        let head = tally.parts_mut().0;
        (head.process, head.start, head.number, head.since, head.records) =
            (process, start, number, start, 1);
        Ok(tally)
    }

    /// A copy, unless the file is still being made.
    pub fn read(path: &Path) -> Option<Self> {
        // SAFETY: the file never shrinks, and any bytes make a tally.
        let file = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        let count = file
            .get(std::mem::offset_of!(Head, records)..)?
            .first_chunk()
            .copied()
            .map(u32::from_ne_bytes)?;
        let used = file
            .get(..size_of::<Head>() + count as usize * size_of::<Record>())
            .filter(|_| count > 0)?;
        let mut memory = MmapMut::map_anon(used.len()).ok()?;
        memory.copy_from_slice(used);
        Some(Self { memory })
    }

    /// With the room for records too.
    #[inline(always)]
    pub fn parts_mut(&mut self) -> (&mut Head, &mut [Record]) {
        let (start, bytes) =
            (self.memory.as_mut_ptr().cast::<Head>(), self.memory.len() - size_of::<Head>());
        // SAFETY: the mapping is aligned and has a head, and any bytes make one, or a record.
        unsafe {
            (
                &mut *start,
                std::slice::from_raw_parts_mut(start.add(1).cast(), bytes / size_of::<Record>()),
            )
        }
    }

    #[inline(always)]
    pub fn parts(&self) -> (&Head, &[Record]) {
        let (start, bytes) =
            (self.memory.as_ptr().cast::<Head>(), self.memory.len() - size_of::<Head>());
        // SAFETY: as above.
        unsafe {
            (&*start, std::slice::from_raw_parts(start.add(1).cast(), bytes / size_of::<Record>()))
        }
    }

    /// How many more records fit.
    pub fn room(&self) -> usize {
        self.parts().1.len() - self.parts().0.records as usize
    }

    /// There must be room. Returns its number.
    pub fn push(&mut self, record: Record) -> u32 {
        let (head, records) = self.parts_mut();
        records[head.records as usize] = record;
        head.records += 1;
        head.records - 1
    }

    /// Ends the open stretch, and begins another in `state`, for the same records.
    #[inline(always)]
    pub fn switch(&mut self, now: u64, state: State) {
        let (head, records) = self.parts_mut();
        let (ticks, old) = (now.saturating_sub(head.since), head.state());
        for number in [head.record, head.site] {
            if let Some(record) = records.get_mut(number as usize) {
                record.spent[old as usize] += ticks;
            }
        }
        let in_mpi = if old == State::InMpi { ticks } else { 0 };
        let working = if old == State::Working && head.record != 0 { ticks } else { 0 };
        if working + in_mpi > 0 {
            let record =
                if old == State::InMpi && head.site != 0 { head.site } else { head.record };
            head.add(Slice {
                start: head.since,
                end: now,
                working,
                in_mpi,
                longest: ticks,
                record: record.into(),
            });
        }
        (head.since, head.state) = (head.since.max(now), state as u32);
    }
}

#[test]
fn a_long_run_keeps_all_its_time_in_few_slices() {
    let folder = tempfile::tempdir().unwrap();
    let mut tally = Tally::create(folder.path(), (7, 100), 0, 2).unwrap();
    tally.parts_mut().0.record =
        tally.push(Record { kind: Kind::Serial as u32, ..Record::default() });
    for step in 1..=100_000 {
        tally.switch(100 * step + 70, State::InMpi);
        tally.switch(100 * step + 100, State::Working);
    }
    let path = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let mut copy = Tally::read(&path).unwrap();
    copy.switch(10_000_105, State::Idle);
    let (head, records) = copy.parts();
    assert_eq!(records[1].spent, [7_000_005, 0, 0, 3_000_000]);
    assert_eq!(
        head.slices().iter().map(|slice| slice.working + slice.in_mpi).sum::<u64>(),
        10_000_005
    );
    assert!(
        head.slices().len() >= SLICES / 2 && head.slices().is_sorted_by(|a, b| a.end <= b.start)
    );
}
