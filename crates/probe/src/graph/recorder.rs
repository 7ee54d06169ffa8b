//! Each thread's file, and the numbers that it gives to sites, tasks and regions.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use raddle_trace::{Event, Id, Writer, ticks};

use crate::{START, SeenLoads};

const RECENT_SITES: usize = 64;
const NO_RECENT_SITES: [(usize, u32); RECENT_SITES] = [(usize::MAX, 0); _];
/// A shorter wait for a lock is not worth an event.
const SHORTEST_STALL: u64 = 1000;

pub(crate) static FOLDER: OnceLock<PathBuf> = OnceLock::new();
/// The child of a `fork` is in the middle of tasks that it did not begin, and shares their files.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

thread_local!(static RECORDER: Cell<*mut Recorder> = const { Cell::new(std::ptr::null_mut()) });

pub(crate) fn stop_at_fork() {
    extern "C" fn in_child() {
        IS_FORKED.store(true, Relaxed);
        RECORDER.take();
    }
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

#[inline(always)]
pub(crate) fn now() -> u64 {
    ticks().saturating_sub(START.load(Relaxed))
}

pub(crate) struct Recorder {
    /// `None` if its file could not be made.
    writer: Option<Writer>,
    number: u32,
    tasks: u32,
    regions: u32,
    /// By the file and the address in it, which outlast a library.
    places: BTreeMap<(PathBuf, u64), u32>,
    loads: SeenLoads,
    sites: BTreeMap<usize, u32>,
    recent_sites: [(usize, u32); RECENT_SITES],
    stalled_since: u64,
}

#[inline(always)]
pub(crate) fn record(action: impl FnOnce(&mut Recorder)) {
    // SAFETY: the pointer is null or this thread's own, and callbacks do not nest.
    if let Some(recorder) = unsafe { RECORDER.get().as_mut() }.or_else(begin_thread) {
        action(recorder);
    }
}

#[cold]
fn begin_thread() -> Option<&'static mut Recorder> {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    let (folder, number) =
        (FOLDER.get().filter(|_| !IS_FORKED.load(Relaxed))?, THREADS.fetch_add(1, Relaxed));
    let writer = Writer::create(folder, (std::process::id(), START.load(Relaxed)), number);
    let recorder = Box::leak(Box::new(Recorder {
        writer: writer
            .map_err(|error| {
                crate::warn(format_args!("cannot record a thread in {}: {error}", folder.display()))
            })
            .ok(),
        number,
        tasks: 0,
        regions: 0,
        places: BTreeMap::new(),
        loads: SeenLoads::default(),
        sites: BTreeMap::new(),
        recent_sites: NO_RECENT_SITES,
        stalled_since: 0,
    }));
    RECORDER.set(recorder);
    Some(recorder)
}

pub(crate) extern "C" fn end_thread() {
    let recorder = RECORDER.take();
    if !recorder.is_null() {
        // SAFETY: `begin_thread` leaked this box.
        drop(unsafe { Box::from_raw(recorder) });
    }
}

pub(crate) extern "C" fn begin_stall() {
    record(|thread| thread.stalled_since = now());
}

pub(crate) extern "C" fn end_stall() {
    record(|thread| thread.report_stall(thread.stalled_since));
}

impl Recorder {
    #[inline(always)]
    pub(crate) fn write(&mut self, event: Event) {
        if let Some(writer) = &mut self.writer {
            writer.write(&event);
        }
    }

    fn report_stall(&mut self, since: u64) {
        if let ticks @ SHORTEST_STALL.. = now().saturating_sub(since) {
            self.write(Event::Stall { ticks });
        }
    }

    #[inline(always)]
    pub(crate) fn new_task(&mut self) -> Id {
        self.tasks = self.tasks.wrapping_add(1);
        Id { thread: self.number, number: self.tasks.wrapping_sub(1) }
    }

    pub(crate) fn new_region(&mut self) -> Id {
        self.regions = self.regions.wrapping_add(1);
        Id { thread: self.number, number: self.regions.wrapping_sub(1) }
    }

    #[inline(always)]
    pub(crate) fn site(&mut self, code: usize) -> u32 {
        if self.loads.are_outdated() {
            std::hint::cold_path();
            (self.sites, self.recent_sites) = (BTreeMap::new(), NO_RECENT_SITES);
        }
        let slot = code / 4 % RECENT_SITES;
        if self.recent_sites[slot].0 != code {
            self.recent_sites[slot] = (code, self.look_up(code));
        }
        self.recent_sites[slot].1
    }

    /// A new site is resolved at once, as its library may be gone by the end.
    #[cold]
    fn look_up(&mut self, code: usize) -> u32 {
        self.sites.get(&code).copied().unwrap_or_else(|| {
            let (start, next) = (now(), self.places.len() as u32);
            let (path, address) =
                raddle_binaries::locate(code).unwrap_or((PathBuf::new(), code as u64));
            let site = *self.places.entry((path.clone(), address)).or_insert(next);
            self.sites.insert(code, site);
            if site == next {
                self.write(Event::Site { path, address });
            }
            self.report_stall(start);
            site
        })
    }
}
