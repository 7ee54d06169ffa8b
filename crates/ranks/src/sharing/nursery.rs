//! Giving each rank an image, in a part of the address space that nothing else uses.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{fs, io, iter, ptr};

use super::cpu::PAGE;
use super::loader::{Image, Loader, map};
use super::survey::Survey;
use super::template::Template;
use super::thread::EngineThread;
use crate::{Program, maps};

/// The kernel puts nothing of its own accord this low.
pub(super) const RANKS: Range<usize> = 1 << 40..20 << 40;
/// Below each stack, as the kernel leaves it.
const GUARD: usize = 1 << 20;
/// Up to this many ranks are all loaded, which is as quick as making a template.
const FEW: u32 = 6;
/// Above this many, it is worth having a second thread make copies, and saving memory.
const MANY: u32 = 128;
const ENGINE_BYTES_A_RANK: usize = 8 << 10;
const SPARE_MAPPINGS: usize = 4096;

pub(super) struct Nursery {
    loader: Loader,
    plots: Arc<Plots>,
    template: Option<Arc<Template>>,
    /// The images that are made already, by us or by a second thread.
    ready: Receiver<io::Result<Image>>,
    /// The first copy, and where that thread is to send its own. None once it is started.
    helper: Cell<Option<(Image, Sender<io::Result<Image>>)>>,
}

/// Hands out where images start.
struct Plots {
    taken: AtomicUsize,
    count: usize,
    stride: usize,
}

impl Plots {
    fn take(&self) -> Option<usize> {
        let number = self.taken.fetch_add(1, Relaxed);
        (number < self.count).then(|| RANKS.start + number * self.stride)
    }
}

impl Nursery {
    pub(super) fn new(
        program: &Program,
        survey: &Survey,
        count: u32,
        thread: &EngineThread,
    ) -> io::Result<Self> {
        if count > MANY {
            reserve_huge_heap(count as usize * ENGINE_BYTES_A_RANK);
        }
        freeze_break()?;
        let loader = Loader::new(program, &survey.interpreter)?;
        let mut images = vec![loader.load(thread, RANKS.start)?];
        // An odd number of pages spreads the ranks over the TLB's sets.
        let stride = ((images[0].range.len() + GUARD) | PAGE).next_multiple_of(survey.alignment);
        if RANKS.len() / stride <= count as usize {
            return Err(io::Error::other("their images do not fit in one address space"));
        }
        let mut template = None;
        if count > FEW {
            images.push(loader.load(thread, RANKS.start + stride)?);
            let limit: usize = fs::read_to_string("/proc/sys/vm/max_map_count")?
                .trim()
                .parse()
                .map_err(io::Error::other)?;
            // The other half is for the ranks' own mappings.
            let allowance = limit / 2 / count as usize;
            // A hardened system refuses to run code from memory that can be written.
            if let Ok(Some(made)) = Template::new(&images[0], &images[1], allowance)
                && let Ok(copy) = made.copy_to(RANKS.start + 2 * stride)
            {
                images.push(copy);
                template = Some(Arc::new(made));
            }
            let loaded = || {
                Ok::<_, io::Error>(
                    maps::of("self")?
                        .iter()
                        .filter(|mapping| images[0].range.contains(&mapping.range.start))
                        .count(),
                )
            };
            if count as usize + SPARE_MAPPINGS > limit
                || template.is_none() && loaded()? > allowance
            {
                return Err(io::Error::other(
                    "they would need more mappings than vm.max_map_count",
                ));
            }
        }
        let first_copy = images.get(2).cloned();
        let plots = Arc::new(Plots { taken: images.len().into(), count: count as usize, stride });
        let (made, ready) = mpsc::channel();
        images.into_iter().for_each(|image| _ = made.send(Ok(image)));
        if count > MANY {
            keep_pages_small();
        }
        let helper = Cell::new(first_copy.filter(|_| count > MANY).map(|copy| (copy, made)));
        Ok(Self { loader, plots, template, ready, helper })
    }

    /// By now the first copy has run for a while.
    fn start_helper(&self) {
        let Some(((copy, made), template)) = self.helper.take().zip(self.template.clone()) else {
            return;
        };
        let plots = self.plots.clone();
        let copy_all = move || {
            iter::from_fn(|| plots.take()).try_for_each(|start| made.send(template.copy_to(start)))
        };
        // Both only save time.
        let _ = self.template.as_ref().map(|template| template.learn_from(&copy));
        let _ = std::thread::Builder::new().spawn(copy_all);
    }

    /// Frees the images' pages on two threads, where our exit would use one.
    ///
    /// # Safety
    /// No rank may run again.
    pub(super) unsafe fn clear(&self) {
        let half = self.plots.count.div_ceil(2) * self.plots.stride;
        // SAFETY: only images lie in the range.
        let free = |start: usize| unsafe { libc::madvise(start as _, half, libc::MADV_DONTNEED) };
        if self.plots.count > MANY as usize {
            std::thread::scope(|scope| {
                let _ =
                    std::thread::Builder::new().spawn_scoped(scope, || free(RANKS.start + half));
                free(RANKS.start);
            });
        }
    }

    /// How far the image that an address is in lies from the first. It is 0 outside the images.
    pub(super) fn distance_from_first(&self, address: usize) -> usize {
        let number = address.wrapping_sub(RANKS.start) / self.plots.stride;
        if number < self.plots.count { number * self.plots.stride } else { 0 }
    }

    pub(super) fn make(&self, thread: &EngineThread) -> io::Result<Image> {
        if let Ok(image) = self.ready.try_recv() {
            return image;
        }
        self.start_helper();
        match (self.plots.take(), &self.template) {
            (Some(start), Some(template)) => template.copy_to(start),
            (Some(start), None) => self.loader.load(thread, start),
            (None, _) => self.ready.recv().expect("the other thread has taken the last plot"),
        }
    }
}

/// Where huge pages are the default, the first bytes of each rank's heap would take a whole one.
fn keep_pages_small() {
    if fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled")
        .is_ok_and(|modes| modes.contains("[always]"))
    {
        // SAFETY: it only changes how pages are allocated.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1, 0, 0, 0) };
    }
}

/// The engine jumps about in its state of many ranks, which in small pages would miss the TLB each time.
fn reserve_huge_heap(bytes: usize) {
    // SAFETY: the allocator keeps the freed block at the end of its heap, and the advice is only a hint.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
        libc::mallopt(libc::M_MMAP_MAX, 0);
        let block = std::hint::black_box(libc::malloc(bytes));
        libc::madvise(block.map_addr(|start| start & !(PAGE - 1)), bytes, libc::MADV_HUGEPAGE);
        libc::free(block);
        libc::mallopt(libc::M_MMAP_MAX, 1 << 16);
    }
}

/// An address space has one program break, and each C library would think it its own. With a mapping in
/// its way it cannot grow, and they all map their heaps instead.
fn freeze_break() -> io::Result<()> {
    // SAFETY: the break only grows, to the end of its page, and the mapping replaces nothing. Our own
    // allocator must never lower it again.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
        // That froze this one, at a size that would have every large message mapped afresh.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        let end = libc::sbrk(0) as usize;
        let end = end.next_multiple_of(PAGE);
        if libc::brk(ptr::without_provenance_mut(end)) != 0 {
            return Err(io::Error::last_os_error());
        }
        map(
            end..end + PAGE,
            libc::PROT_NONE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE,
            -1,
            0,
        )
    }
}
