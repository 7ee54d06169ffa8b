//! Giving each rank an image, in a part of the address space that nothing else uses.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::{fs, io, ptr};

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
/// Above this many, huge pages are turned off, since they would multiply each rank's memory.
const MANY: u32 = 256;

pub(super) struct Nursery {
    loader: Loader,
    template: Option<Template>,
    is_faithful: bool,
    /// Those that were made in order to see whether it works.
    ready: RefCell<Vec<Image>>,
    next: Cell<usize>,
    stride: usize,
}

impl Nursery {
    pub(super) fn new(
        program: &Program,
        survey: &Survey,
        count: u32,
        thread: &EngineThread,
    ) -> io::Result<Self> {
        freeze_break()?;
        let loader = Loader::new(program, &survey.interpreter)?;
        let first = loader.load(thread, RANKS.start)?;
        // An odd number of pages spreads the ranks over the TLB's sets.
        let stride = ((first.range.len() + GUARD) | PAGE).next_multiple_of(survey.alignment);
        let mut nursery = Self {
            loader,
            template: None,
            is_faithful: true,
            ready: RefCell::default(),
            next: Cell::new(RANKS.start + stride),
            stride,
        };
        let mut ready = vec![first];
        if count > FEW {
            // The other half is for the ranks' own mappings.
            let limit =
                fs::read_to_string("/proc/sys/vm/max_map_count")?.trim().parse().unwrap_or(0)
                    / count as usize;
            let loaded_mappings = maps::of("self")?
                .iter()
                .filter(|mapping| ready[0].range.contains(&mapping.range.start))
                .count();
            ready.push(nursery.make(thread)?);
            nursery.template = Template::new(&ready[0], &ready[1]).unwrap_or(None);
            nursery.is_faithful = nursery
                .template
                .as_ref()
                .is_some_and(|template| 2 * template.faithful_mappings() <= limit);
            // A hardened system refuses to run code from memory that can be written.
            match nursery.make(thread) {
                Ok(image) => ready.push(image),
                Err(_) => nursery.template = None,
            }
            if RANKS.len() / stride <= count as usize {
                return Err(io::Error::other("their images do not fit in one address space"));
            }
            if limit == 0 || nursery.template.is_none() && 2 * loaded_mappings > limit {
                return Err(io::Error::other(
                    "they would need more mappings than vm.max_map_count",
                ));
            }
        }
        if count > MANY {
            // SAFETY: it only changes how pages are allocated.
            unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1, 0, 0, 0) };
        }
        ready.reverse();
        nursery.ready = ready.into();
        Ok(nursery)
    }

    pub(super) fn make(&self, thread: &EngineThread) -> io::Result<Image> {
        if let Some(image) = self.ready.borrow_mut().pop() {
            return Ok(image);
        }
        let start = self.next.replace(self.next.get() + self.stride);
        match &self.template {
            Some(template) => template.copy_to(start, self.is_faithful),
            None => self.loader.load(thread, start),
        }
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
