//! A thread's own memory, whose pages are placed when it first touches them.

use memmap2::{Advice, MmapMut};

const HUGE_PAGE: usize = 2 << 20;

pub(crate) struct Pages {
    mapping: MmapMut,
    words: usize,
}

impl Pages {
    /// The most memory that so many bytes can take.
    pub(crate) fn footprint(bytes: u64) -> u64 {
        bytes.saturating_add(HUGE_PAGE as u64)
    }

    /// Huge pages keep the TLB and the colouring of pages out of the figures, where there are any.
    pub(crate) fn new(words: usize) -> Result<Self, String> {
        let bytes = (words * size_of::<u64>()).next_multiple_of(HUGE_PAGE);
        let mapping = MmapMut::map_anon(bytes + HUGE_PAGE)
            .map_err(|error| format!("cannot map {bytes} bytes of memory: {error}"))?;
        let _ = mapping.advise(Advice::HugePage);
        Ok(Self { mapping, words })
    }

    /// They start on the boundary of a huge page.
    pub(crate) fn words(&mut self) -> &mut [u64] {
        let start = self.mapping.as_ptr().align_offset(HUGE_PAGE);
        // SAFETY: any eight bytes are a valid `u64`.
        let (_, words, _) = unsafe { self.mapping[start..].align_to_mut() };
        &mut words[..self.words]
    }
}
