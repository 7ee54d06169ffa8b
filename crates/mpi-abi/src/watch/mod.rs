//! Seeing the program's loads and stores in some spans of memory, from one call to the next.
//!
//! Their pages are protected. A fault is noted, and its instruction is then stepped with the page open.
//! The kernel hands us each system call first, so that none meets a protected page: a plain one is made
//! with all pages open, and any other ends the watch. The engine asks for a watch only while the rank's
//! other threads sleep, and waking one takes such a call. So all of this runs on one thread, and in the
//! handlers of that thread's own faults.

mod signals;

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize};

use libc::{PROT_NONE, PROT_READ, PROT_WRITE, SYS_mprotect};
use raddle_rank_link::system_call;
use raddle_rank_link::watch::{MOST_SPANS, Span, Touch};

use self::signals::{ALLOW, BLOCK, Handlers};
use crate::{callers, engine};

const PAGE: u64 = 4096;
/// A watch ends after so many faults, and gives up a page after a third of them.
const MOST_FAULTS: usize = 600;
/// What pausing and resuming cost, counted in faults.
const PAUSE_FAULTS: usize = 8;

/// The thread that has a watch, or 0.
static THREAD: AtomicUsize = AtomicUsize::new(0);
static WATCH: AtomicPtr<Watch> = AtomicPtr::new(std::ptr::null_mut());

/// It has pages of its own, and starts as zeros.
#[repr(C)]
struct Watch {
    spans: [Cell<Span>; MOST_SPANS],
    span_count: Cell<usize>,
    touches: [Cell<Touch>; MOST_FAULTS],
    touch_count: Cell<usize>,
    faults: Cell<usize>,
    /// Some pages, with their faults.
    tallies: [Cell<(u64, usize)>; 16],
    /// The pages that the instruction which is being stepped needs.
    opened: [Cell<u64>; 4],
    /// The instruction of the last fault that was outside the spans.
    last_stray: Cell<u64>,
    is_on: Cell<bool>,
    /// While our own code turns it on or off.
    is_switching: AtomicBool,
    /// The kernel reads it at each system call.
    dispatch: AtomicU8,
    handlers: Handlers,
}

#[inline]
fn of(thread: usize) -> Option<&'static Watch> {
    // SAFETY: a thread is set only once the watch is mapped, and it is never unmapped.
    (THREAD.load(Relaxed) == thread).then(|| unsafe { &*WATCH.load(Relaxed) })
}

/// Returns where the engine is to write the spans.
pub(crate) fn prepare(count: usize) -> u64 {
    // Stopping what has not begun tells whether the kernel has it.
    if WATCH.load(Relaxed).is_null() && signals::stop_dispatch() {
        let (access, flags) = (PROT_READ | PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: it replaces nothing.
        let memory =
            unsafe { libc::mmap(std::ptr::null_mut(), size_of::<Watch>(), access, flags, -1, 0) };
        WATCH.store(
            if memory == libc::MAP_FAILED { std::ptr::null_mut() } else { memory.cast() },
            Relaxed,
        );
    }
    // SAFETY: zeros are a watch.
    let Some(watch) = (unsafe { WATCH.load(Relaxed).as_ref() }) else { return 0 };
    THREAD.store(engine::this_thread(), Relaxed);
    watch.span_count.set(count);
    watch.touch_count.set(0);
    watch.faults.set(0);
    watch.tallies.iter().for_each(|tally| tally.set((0, 0)));
    watch.spans.as_ptr() as u64
}

#[inline]
pub(crate) fn resume(thread: usize) {
    of(thread).inspect(|watch| watch.turn_on(thread as u64));
}

#[inline]
pub(crate) fn pause(thread: usize) {
    if let Some(watch) = of(thread) {
        watch.is_switching.store(true, SeqCst);
        watch.turn_off();
    }
}

/// For a watch that is paused. Returns the address of the touches, their number, and the faults.
#[inline]
pub(crate) fn finish(thread: usize) -> Option<[u64; 3]> {
    let watch = of(thread)?;
    THREAD.store(0, Relaxed);
    Some(
        [watch.touches.as_ptr() as usize, watch.touch_count.get(), watch.faults.get()]
            .map(|word| word as u64),
    )
}

fn pages(span: Span) -> Range<u64> {
    span.start & !(PAGE - 1)..span.end.next_multiple_of(PAGE)
}

fn protect(Range { start, end }: Range<u64>, access: u32) {
    // SAFETY: each fault that this causes is handled. It leaves `errno` alone.
    unsafe {
        system_call(
            SYS_mprotect,
            [start as usize, (end - start) as usize, access as usize, 0, 0, 0],
        )
    };
}

fn watching_access(span: Span) -> u32 {
    if span.minds_reads != 0 { PROT_NONE as u32 } else { span.access & !(PROT_WRITE as u32) }
}

impl Watch {
    fn spans(&self) -> impl Iterator<Item = Span> + Clone {
        self.spans[..self.span_count.get()].iter().map(Cell::get)
    }

    fn span_on(&self, page: u64) -> Option<Span> {
        self.spans().find(|&span| pages(span).contains(&page))
    }

    fn turn_on(&self, thread_data: u64) {
        self.faults.set(self.faults.get() + PAUSE_FAULTS);
        // The kernel writes beside the thread's own data whenever it is scheduled.
        let is_apart = |span: &Span| {
            pages(*span).end + PAGE <= thread_data || pages(*span).start > thread_data + PAGE
        };
        let mut kept = 0;
        for span in self.spans().filter(is_apart) {
            self.spans[kept].set(span);
            kept += 1;
        }
        self.span_count.set(kept);
        if kept > 0 && self.faults.get() < MOST_FAULTS && self.handlers.install(&self.dispatch) {
            self.is_on.set(true);
            self.is_switching.store(true, SeqCst);
            self.close_all();
            self.dispatch.store(BLOCK, SeqCst);
            self.is_switching.store(false, SeqCst);
        }
    }

    fn turn_off(&self) {
        if self.is_on.replace(false) {
            self.dispatch.store(ALLOW, SeqCst);
            self.open_all();
            self.opened.iter().for_each(|page| page.set(0));
            self.handlers.remove();
        }
    }

    fn open_all(&self) {
        self.spans().for_each(|span| protect(pages(span), span.access));
    }

    /// Where spans share a page, the stricter comes last.
    fn close_all(&self) {
        for minds_reads in [false, true] {
            let alike = self.spans().filter(|span| (span.minds_reads != 0) == minds_reads);
            alike.for_each(|span| protect(pages(span), watching_access(span)));
        }
        for page in self.opened.iter().map(Cell::get) {
            self.span_on(page).inspect(|span| protect(page..page + PAGE, span.access));
        }
    }

    /// Lets the instruction at `code` go on, or returns false if the watch must end.
    fn on_fault(&self, address: u64, code: u64, writes: bool) -> bool {
        let (page, is_switching) = (address & !(PAGE - 1), self.is_switching.load(SeqCst));
        let Some(span) = self.span_on(page) else {
            return false;
        };
        self.faults.set(self.faults.get() + 1);
        if self.opened.iter().any(|open| open.get() == page)
            || self.faults.get() > MOST_FAULTS && !is_switching
        {
            return false;
        }
        if !is_switching
            && (writes || !self.may_be_spare(address, code))
            && !self.note(address, 1, code, writes)
        {
            self.last_stray.set(code);
        }
        protect(page..page + PAGE, span.access);
        let tally = &self.tallies[(page / PAGE) as usize % self.tallies.len()];
        tally.set((page, if tally.get().0 == page { tally.get().1 + 1 } else { 1 }));
        let room = self.opened.iter().find(|open| open.get() == 0);
        room.filter(|_| tally.get().1 < MOST_FAULTS / 3).inspect(|room| room.set(page));
        true
    }

    fn after_step(&self) {
        for page in self.opened.iter().map(Cell::take).filter(|&page| page != 0) {
            let sharers = self.spans().filter(|&span| pages(span).contains(&page));
            sharers
                .map(watching_access)
                .min()
                .inspect(|&access| protect(page..page + PAGE, access));
        }
    }

    /// The C library's string functions read whole vectors beyond a string's ends, within its pages. That
    /// follows a read of the string itself, unless it starts near the end of a page.
    fn may_be_spare(&self, address: u64, code: u64) -> bool {
        const REACH: u64 = 1024;
        let is_rounded = address.is_multiple_of(16) && address % PAGE >= PAGE - 256;
        callers::is_in_c_library(code)
            && (is_rounded || code.abs_diff(self.last_stray.get()) < REACH)
    }

    /// Returns whether it is of interest.
    fn note(&self, address: u64, bytes: u64, code: u64, writes: bool) -> bool {
        let is_in = |span: Span| {
            address < span.end
                && address.saturating_add(bytes) > span.start
                && (writes || span.minds_reads != 0)
        };
        let Some(room) =
            self.touches.get(self.touch_count.get()).filter(|_| self.spans().any(is_in))
        else {
            return false;
        };
        let mut code = code + 1;
        if callers::is_in_library(code) {
            self.open_all();
            code = callers::first_of_program().map_or(code, |found| found.0);
            self.close_all();
        }
        room.set(Touch { address, bytes, code, writes: writes.into() });
        self.touch_count.set(self.touch_count.get() + 1);
        true
    }

    /// Makes the call, and returns its result, unless the watch must end first.
    fn on_system_call(&self, number: i64, arguments: [usize; 6], code: u64) -> Option<isize> {
        use libc::*;
        let moves_data = [SYS_read, SYS_pread64, SYS_write, SYS_pwrite64]
            .iter()
            .position(|&call| call == number);
        let is_plain = [
            SYS_readv,
            SYS_writev,
            SYS_openat,
            SYS_close,
            SYS_fstat,
            SYS_newfstatat,
            SYS_lseek,
            SYS_brk,
            SYS_getpid,
            SYS_getrandom,
            SYS_clock_gettime,
        ]
        .contains(&number)
            || number == SYS_mmap && arguments[3] as i32 & MAP_FIXED == 0;
        self.faults.set(self.faults.get() + PAUSE_FAULTS);
        if moves_data.is_none() && !is_plain || self.faults.get() > MOST_FAULTS {
            return None;
        }
        self.open_all();
        // SAFETY: it is the program's own call, and none of these depends on its stack or its signals.
        let result = unsafe { system_call(number, arguments) };
        self.close_all();
        if let Some(position) = moves_data.filter(|_| result > 0) {
            self.note(arguments[1] as u64, result as u64, code, position < 2);
        }
        Some(result)
    }
}
