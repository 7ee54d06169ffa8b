//! Finding the line that a serial phase spends its time on, with the kernel's timer. The kernel writes the samples
//! into a ring, so the program gets no signal.

use std::cell::Cell;
use std::fs::File;
use std::os::fd::FromRawFd;

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::{self as perf, perf_event_attr, perf_event_mmap_page};
use raddle_trace::tally::{Kind, State};

use super::{Recorder, THREADS};

const PERIOD_NANOSECONDS: u64 = 4_000_000;
/// The kernel writes over the oldest samples, so this holds the last four seconds at least.
const PAGES: usize = 4;
/// A header and an address.
const SAMPLE_BYTES: u64 = 16;

thread_local!(static UNCLAIMED: Cell<Option<Samples>> = const { Cell::new(None) });

pub(super) struct Samples {
    ring: MmapRaw,
    read: u64,
}

/// Starts on this thread if the process has come to use OpenMP, since the code before the first region counts too.
pub(crate) fn sample_if_parallel() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    let mut is_parallel = false;
    raddle_binaries::for_each_loaded_object(|object| {
        is_parallel |= !ONCE.is_completed()
            && object
                .dynamic()
                .is_some_and(|dynamic| dynamic.needed().any(raddle_omp_table::is_replaced_runtime));
    });
    if is_parallel {
        ONCE.call_once(|| match super::RECORDER.get().is_null() {
            true if THREADS.load(std::sync::atomic::Ordering::Relaxed) > 0 => {}
            true => UNCLAIMED.set(Samples::open()),
            false => {
                _ = super::record(|thread| {
                    thread.samples = thread.is_first.then(Samples::open).flatten()
                })
            }
        });
    }
}

pub(super) fn take() -> Option<Samples> {
    UNCLAIMED.try_with(Cell::take).ok()?
}

impl Samples {
    fn open() -> Option<Self> {
        let mut attributes = perf_event_attr::default();
        (attributes.size, attributes.type_) =
            (size_of_val(&attributes) as u32, perf::PERF_TYPE_SOFTWARE);
        (attributes.config, attributes.sample_type) =
            (perf::PERF_COUNT_SW_CPU_CLOCK.into(), perf::PERF_SAMPLE_IP.into());
        attributes.__bindgen_anon_1.sample_period = PERIOD_NANOSECONDS;
        attributes.set_exclude_kernel(1);
        // SAFETY: the attributes are whole, and a new descriptor is ours. The mapping keeps the event once it is closed.
        let (file, page) = unsafe {
            let descriptor = perf_event_open_sys::perf_event_open(
                &mut attributes,
                0,
                -1,
                -1,
                perf::PERF_FLAG_FD_CLOEXEC.into(),
            );
            (
                (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?,
                libc::sysconf(libc::_SC_PAGESIZE) as usize,
            )
        };
        Some(Self {
            ring: MmapOptions::new().len((1 + PAGES) * page).map_raw_read_only(&file).ok()?,
            read: 0,
        })
    }

    #[inline(always)]
    fn written(&self) -> u64 {
        // SAFETY: the ring starts with this page.
        unsafe {
            (&raw const (*self.ring.as_ptr().cast::<perf_event_mmap_page>()).data_head)
                .read_volatile()
        }
    }

    #[inline(always)]
    pub(super) fn has_news(&self) -> bool {
        self.written() != self.read
    }

    /// The kernel writes only while it has interrupted this thread, so no fence is needed.
    fn drain(&mut self) -> Vec<usize> {
        let (page, written) = (self.ring.len() / (1 + PAGES), self.written());
        let (bytes, read) = ((PAGES * page) as u64, std::mem::replace(&mut self.read, written));
        // SAFETY: the data follows the first page, and the offset is within it and aligned.
        let word = |at: u64| unsafe {
            self.ring.as_ptr().add(page + (at % bytes) as usize).cast::<u64>().read_volatile()
        };
        let is_sample = |&at: &u64| {
            word(at) as u32 == perf::PERF_RECORD_SAMPLE && word(at) >> 48 == SAMPLE_BYTES
        };
        (read.max(written.saturating_sub(bytes))..written)
            .step_by(SAMPLE_BYTES as usize)
            .take_while(is_sample)
            .map(|at| word(at + 8) as usize)
            .collect()
    }
}

impl Recorder {
    /// They are kept if the open stretch is serial work.
    #[cold]
    pub(super) fn file_samples(&mut self) {
        let (head, records) = self.tally.parts();
        let (serial, is_serial) = (
            head.record,
            head.state() == State::Working && records[head.record as usize].is(Kind::Serial),
        );
        for code in
            self.samples.as_mut().map(Samples::drain).into_iter().flatten().filter(|_| is_serial)
        {
            let sample = self.number(Kind::Sample, 0, serial, code);
            self.at(sample).count += 1;
        }
    }
}
