//! Tallying each thread's time for `raddle stat`.
//!
//! Only outermost regions are followed: one inside another is work of the thread that opens it.

mod counting;
pub(crate) mod openmp;
mod phases;
mod samples;

use std::cell::Cell;
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, OnceLock, PoisonError};

use raddle_trace::census::Census;
use raddle_trace::tally::{CENSUS_PREFIX, Kind, NO_PATH, NOTE_PREFIX, Record, State, Tally};
use raddle_trace::ticks;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{START, SeenLoads};

/// For the first thread, and for each other.
const RECORDS: [usize; 2] = [8192, 1024];
/// With less room, further places share a record for each kind.
const RESERVE: usize = 256;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
static IS_ON: AtomicBool = AtomicBool::new(false);
static THREADS: AtomicU32 = AtomicU32::new(0);
/// Those of threads that have ended, so that the files are only as many as the threads at one time.
static SPARE: Mutex<Vec<Recorder>> = Mutex::new(Vec::new());

thread_local!(static RECORDER: Cell<*mut Recorder> = const { Cell::new(std::ptr::null_mut()) });

pub(crate) struct Recorder {
    pub(crate) tally: Tally,
    /// By kind, detail, link and address.
    numbers: FxHashMap<(Kind, u32, u32, usize), u32>,
    /// The same, by the file and the address in it, which outlast a library.
    places: FxHashMap<(Kind, u32, u32, u32, u64), u32>,
    loads: SeenLoads,
    is_first: bool,
    seat: openmp::Seat,
    phases: phases::Pending,
    counting: counting::Budgets,
    samples: Option<samples::Samples>,
    pub(crate) requests: crate::mpi::Requests,
}

pub(crate) fn begin(folder: PathBuf) {
    /// The child of a `fork` is in the middle of stretches that it did not begin, and shares their files.
    extern "C" fn in_child() {
        IS_ON.store(false, Relaxed);
        RECORDER.take();
    }
    FOLDER.get_or_init(|| folder);
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    IS_ON.store(unsafe { libc::pthread_atfork(None, None, Some(in_child)) } == 0, Relaxed);
}

pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub(crate) fn observe_new_objects() {
    samples::sample_if_parallel();
    crate::mpi::wrap_new_objects();
}

/// For the report to show.
pub(crate) fn note(text: &str) {
    let _ = FOLDER.get().map(|folder| {
        std::fs::write(
            folder.join(format!("{NOTE_PREFIX}{:x}", FxBuildHasher.hash_one(text))),
            text,
        )
    });
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn end() {
        if let Some(folder) = FOLDER.get().filter(|_| is_on() && THREADS.load(Relaxed) > 0) {
            IS_ON.store(false, Relaxed);
            record(Recorder::end);
            let process = std::process::id();
            let _ = Census::take(process).write(&folder.join(format!("{CENSUS_PREFIX}{process}")));
        }
    }
    end
};

#[inline(always)]
pub(crate) fn record<R>(action: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
    // SAFETY: the pointer is null or this thread's own, and no action calls the program or its runtimes.
    unsafe { RECORDER.get().as_mut() }.or_else(begin_thread).map(action)
}

#[cold]
fn begin_thread() -> Option<&'static mut Recorder> {
    let folder = FOLDER.get().filter(|_| is_on())?;
    let spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner).pop();
    let recorder = spare.map(Ok).unwrap_or_else(|| Recorder::new(folder)).inspect_err(|error| {
        if IS_ON.swap(false, Relaxed) {
            crate::warn(format_args!(
                "the profile lacks some threads, as {} has no room for them: {error}",
                folder.display()
            ));
        }
    });
    let recorder = Box::leak(Box::new(recorder.ok()?));
    RECORDER.set(recorder);
    Some(recorder)
}

extern "C" fn end_thread() {
    let recorder = RECORDER.take();
    if !recorder.is_null() {
        // SAFETY: `begin_thread` leaked this box.
        let mut recorder = *unsafe { Box::from_raw(recorder) };
        recorder.end();
        // SAFETY: it takes no arguments.
        let (process, id) = (std::process::id(), unsafe { libc::syscall(libc::SYS_gettid) } as u32);
        let path = FOLDER.get().map(|folder| folder.join(format!("{CENSUS_PREFIX}{process}-{id}")));
        let _ = path.map(|path| Census::of_one(process, id).write(&path));
        SPARE
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend((!recorder.is_first).then_some(recorder));
    }
}

impl Recorder {
    fn new(folder: &std::path::Path) -> std::io::Result<Self> {
        let number = THREADS.fetch_add(1, Relaxed);
        let is_first = number == 0;
        let tally = Tally::create(
            folder,
            (std::process::id(), START.load(Relaxed)),
            number,
            RECORDS[usize::from(!is_first)],
        )?;
        let (numbers, places, loads, seat, phases, counting, requests) = Default::default();
        let mut recorder = Self {
            tally,
            numbers,
            places,
            loads,
            is_first,
            seat,
            phases,
            counting,
            requests,
            samples: is_first.then(samples::take).flatten(),
        };
        recorder.resume_serial(0);
        Ok(recorder)
    }

    fn end(&mut self) {
        self.settle_phases(0);
        self.switch(ticks(), State::Idle);
        self.tally.parts_mut().0.record = 0;
    }

    /// The open stretch is of the code after the region at this address.
    fn resume_serial(&mut self, after: usize) {
        let record = if self.is_first { self.number(Kind::Serial, 0, 0, after) } else { 0 };
        self.tally.parts_mut().0.record = record;
        self.at(record).count += 1;
    }

    #[inline(always)]
    pub(crate) fn at(&mut self, number: u32) -> &mut Record {
        &mut self.tally.parts_mut().1[number as usize]
    }

    pub(crate) fn is_aside(&self) -> bool {
        !self.is_first || self.seat.is_taken()
    }

    /// [`Tally::switch`], for where the stretch that ends may be serial.
    #[inline(always)]
    pub(crate) fn switch(&mut self, now: u64, state: State) {
        if self.samples.as_ref().is_some_and(samples::Samples::has_news) {
            self.file_samples();
        }
        self.tally.switch(now, state);
    }

    #[inline(always)]
    pub(crate) fn number(&mut self, kind: Kind, detail: u32, link: u32, code: usize) -> u32 {
        if self.loads.are_outdated() {
            std::hint::cold_path();
            self.numbers.clear();
        }
        self.numbers
            .get(&(kind, detail, link, code))
            .copied()
            .unwrap_or_else(|| self.add(kind, detail, link, code))
    }

    /// A new place is resolved at once, as its library may be gone by the end.
    #[cold]
    fn add(&mut self, kind: Kind, detail: u32, link: u32, code: usize) -> u32 {
        let (room, plenty) =
            (self.tally.room(), if kind == Kind::Sample { RECORDS[0] / 2 } else { RESERVE });
        // Samples fall on ever new addresses, which are not worth looking up in vain.
        if room < plenty && kind == Kind::Sample {
            return 0;
        }
        let place = (code != 0).then(|| raddle_binaries::locate(code)).flatten();
        let (path, address) = place.map_or((NO_PATH, code as u64), |(path, address)| {
            (self.tally.parts_mut().0.add_path(&path), address)
        });
        let key = (kind, detail, link, path, address);
        let number = match self.places.get(&key) {
            Some(&number) => number,
            None if room == 0 => 0,
            None if room < plenty && code != 0 => self.number(kind, detail, link, 0),
            None => self.tally.push(Record {
                kind: kind as u32,
                detail,
                link,
                path,
                address,
                ..Record::default()
            }),
        };
        self.places.insert(key, number);
        self.numbers.insert((kind, detail, link, code), number);
        number
    }
}
