//! Making a rank's image by copying another's, which is several times as fast as loading it.
//!
//! Two images that were loaded a distance apart show where the pointers are: in the words that differ by
//! that distance. A copy is one private mapping of a file that holds the whole image, with those words
//! adjusted. So ranks share every other page, and each needs one of the kernel's 65,530 mappings.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::{io, slice};

use libc::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_PRIVATE, PROT_EXEC,
    PROT_READ, PROT_WRITE,
};

use super::cpu::PAGE;
use super::loader::{Image, map};
use crate::maps::{self, Mapping};
use crate::memory::file_of_zeros;

/// Zeros from this size on get anonymous memory, which is quicker to touch.
const LARGE_ZEROS: usize = 256 << 10;
/// More pages than these are the program's data, which other ranks may not have.
const MOST_LEARNED: usize = 16;
/// Bits of an entry of `/proc/self/pagemap`.
const IS_IN_MEMORY_OR_SWAP: u64 = 3 << 62;
const IS_THE_FILES: u64 = 1 << 61;

/// All ranges are offsets into the image.
pub(super) struct Template {
    image: Image,
    file: File,
    pointers: Vec<usize>,
    /// Runs of the pages that hold pointers.
    written: Vec<Range<usize>>,
    /// Runs of the pages that a rank writes soon after it starts, with those, once that is known.
    soon_written: OnceLock<Vec<Range<usize>>>,
    read_only: Vec<Range<usize>>,
    zeros: Vec<(Range<usize>, i32)>,
}

impl Template {
    /// None if the images differ in more than their pointers. Code and constants are protected from
    /// writes only if a copy may take that many `mappings`.
    pub(super) fn new(first: &Image, second: &Image, mappings: usize) -> io::Result<Option<Self>> {
        let all = maps::of("self")?;
        let parts_of = |image: &Image| -> Vec<(Range<usize>, &Mapping)> {
            let within = all.iter().filter(|mapping| image.range.contains(&mapping.range.start));
            let offset = |address: usize| address - image.range.start;
            within
                .map(|mapping| (offset(mapping.range.start)..offset(mapping.range.end), mapping))
                .collect()
        };
        let (parts, others) = (parts_of(first), parts_of(second));
        let is_alike = parts
            .iter()
            .map(|part| (&part.0, &part.1.path))
            .eq(others.iter().map(|part| (&part.0, &part.1.path)));
        if !is_alike {
            return Ok(None);
        }
        // `realloc` may stretch a mapping of the image's end, and must find zeros there.
        let file = File::from(file_of_zeros("raddle-rank", 1 << 46)?);
        let mut template = Self {
            image: first.clone(),
            file,
            pointers: Vec::new(),
            written: Vec::new(),
            soon_written: OnceLock::new(),
            read_only: Vec::new(),
            zeros: Vec::new(),
        };
        let pagemap = File::open("/proc/self/pagemap")?;
        let live_stack = (first.stack - first.range.start) / PAGE * PAGE;
        let mut follows_read_only = false;
        for (part, mapping) in parts.into_iter().filter(|part| part.1.access.starts_with('r')) {
            let changed = changed_pages(&pagemap, first, part.start.max(live_stack)..part.end)?;
            if mapping.path.is_empty() {
                changed.iter().try_for_each(|&page| template.save(page..page + PAGE))?;
                template.note_zeros(&part, &changed, mapping);
            } else {
                template.save(part.clone())?;
            }
            let is_read_only = changed.is_empty() && !mapping.access.contains('w');
            match template.read_only.last_mut() {
                Some(last) if is_read_only && follows_read_only => last.end = part.end,
                _ => template.read_only.extend(is_read_only.then_some(part)),
            }
            follows_read_only = is_read_only;
            if !changed.into_iter().all(|page| template.find_pointers(page, second)) {
                return Ok(None);
            }
        }
        if 1 + 2 * (template.read_only.len() + template.zeros.len()) > mappings {
            (template.read_only, template.zeros) = Default::default();
        }
        Ok(Some(template))
    }

    fn save(&self, part: Range<usize>) -> io::Result<()> {
        // SAFETY: the part is mapped and readable, and its rank is not running.
        let bytes = unsafe {
            slice::from_raw_parts((self.image.range.start + part.start) as *const u8, part.len())
        };
        self.file.write_all_at(bytes, part.start as u64)
    }

    fn note_zeros(&mut self, part: &Range<usize>, changed: &[usize], mapping: &Mapping) {
        let access =
            PROT_READ | PROT_WRITE | if mapping.access.contains('x') { PROT_EXEC } else { 0 };
        let starts = [part.start].into_iter().chain(changed.iter().map(|page| page + PAGE));
        let gaps =
            starts.zip(changed.iter().copied().chain([part.end])).map(|(start, end)| start..end);
        self.zeros.extend(gaps.filter(|gap| gap.len() >= LARGE_ZEROS).map(|gap| (gap, access)));
    }

    /// Returns whether every difference is explained.
    fn find_pointers(&mut self, page: usize, second: &Image) -> bool {
        let (start, distance) =
            (self.image.range.start, second.range.start - self.image.range.start);
        // The stack has remains of dead values, and the loader notes how long it took.
        let may_have_noise = start + page < self.image.loader_end;
        let known = self.pointers.len();
        for offset in (page..page + PAGE).step_by(8) {
            // SAFETY: both images have this page, and neither runs.
            let [ours, theirs] =
                [0, distance].map(|shift| unsafe { *((start + shift + offset) as *const usize) });
            if theirs.wrapping_sub(ours) == distance {
                self.pointers.push(offset);
            } else if theirs != ours && !may_have_noise {
                return false;
            }
        }
        if self.pointers.len() > known {
            add_page(&mut self.written, page);
        }
        true
    }

    /// Later copies get their own of the pages that this one has written. A page that is read first has
    /// to be replaced, which interrupts each other thread.
    pub(super) fn learn_from(&self, copy: &Image) -> io::Result<()> {
        let pages = changed_pages(&File::open("/proc/self/pagemap")?, copy, 0..copy.range.len())?;
        let known = self.written.iter().map(|run| run.len() / PAGE).sum::<usize>();
        if pages.len() <= known + MOST_LEARNED {
            let mut runs = Vec::new();
            pages.into_iter().for_each(|page| add_page(&mut runs, page));
            let _ = self.soon_written.set(runs);
        }
        Ok(())
    }

    pub(super) fn copy_to(&self, start: usize) -> io::Result<Image> {
        let (image, distance) = (self.image.moved_to(start), start - self.image.range.start);
        let at = |part: &Range<usize>| start + part.start..start + part.end;
        let private = MAP_PRIVATE | MAP_NORESERVE;
        // SAFETY: the first mapping replaces nothing, and all the rest lies within it.
        unsafe {
            map(
                image.range.clone(),
                PROT_READ | PROT_WRITE | PROT_EXEC,
                private | MAP_FIXED_NOREPLACE,
                self.file.as_raw_fd(),
                0,
            )?;
            for (part, access) in &self.zeros {
                map(at(part), *access, private | MAP_ANONYMOUS | MAP_FIXED, -1, 0)?;
            }
            for part in &self.read_only {
                libc::mprotect(at(part).start as _, part.len(), PROT_READ | PROT_EXEC);
            }
            // It only saves the faults, so an older kernel may refuse.
            for part in self.soon_written.get().unwrap_or(&self.written) {
                libc::madvise(at(part).start as _, part.len(), libc::MADV_POPULATE_WRITE);
            }
            for offset in &self.pointers {
                let pointer = (start + offset) as *mut usize;
                *pointer = (*pointer).wrapping_add(distance);
            }
        }
        Ok(image)
    }
}

fn add_page(runs: &mut Vec<Range<usize>>, page: usize) {
    match runs.last_mut() {
        Some(last) if last.end == page => last.end += PAGE,
        _ => runs.push(page..page + PAGE),
    }
}

/// The offsets of the pages in `part` that have been written.
fn changed_pages(pagemap: &File, image: &Image, part: Range<usize>) -> io::Result<Vec<usize>> {
    let mut entries = vec![0; part.len() / PAGE * 8];
    pagemap.read_exact_at(&mut entries, ((image.range.start + part.start) / PAGE * 8) as u64)?;
    let entries = entries.as_chunks().0.iter().map(|&entry| u64::from_ne_bytes(entry));
    let is_changed = |entry: u64| entry & IS_IN_MEMORY_OR_SWAP != 0 && entry & IS_THE_FILES == 0;
    Ok(part
        .step_by(PAGE)
        .zip(entries)
        .filter(|&(_, entry)| is_changed(entry))
        .map(|(page, _)| page)
        .collect())
}
