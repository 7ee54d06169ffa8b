//! How a schedule cuts iterations `0..n` into numbered chunks. It is pure arithmetic, so threads
//! need to agree only on who takes which number.

use std::ops::Range;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Chunks {
    pub(crate) iterations: u64,
    cut: Cut,
}

#[derive(Clone, Copy, Debug)]
enum Cut {
    Fixed { size: u64 },
    Even { parts: u64 },
    Guided(Guide),
}

impl Default for Cut {
    fn default() -> Self {
        Self::Fixed { size: 1 }
    }
}

/// Each guided chunk depends on the ones before, so this remembers the last one worked out.
#[derive(Clone, Copy, Debug)]
struct Guide {
    least: u64,
    granule: u64,
    divisor: u64,
    chunk: u64,
    start: u64,
}

impl Chunks {
    #[inline]
    pub(crate) fn fixed(iterations: u64, size: u64) -> Self {
        Self { iterations, cut: Cut::Fixed { size: size.max(1) } }
    }

    /// One chunk for each of `members` if `size` is zero, as `schedule(static)` has it.
    #[inline]
    pub(crate) fn for_static(iterations: u64, size: u64, members: u64) -> Self {
        match size {
            0 => Self { iterations, cut: Cut::Even { parts: members } },
            _ => Self::fixed(iterations, size),
        }
    }

    /// Each chunk is what is left over `divisor`, but at least `least` and a multiple of `granule`.
    #[inline]
    pub(crate) fn guided(iterations: u64, least: u64, granule: u64, divisor: u64) -> Self {
        Self {
            iterations,
            cut: Cut::Guided(Guide { least: least.max(1), granule, divisor, chunk: 0, start: 0 }),
        }
    }

    /// The iterations of `chunk`, or `None` past the end.
    #[inline(always)]
    pub(crate) fn range(&mut self, chunk: u64) -> Option<Range<u64>> {
        let iterations = self.iterations;
        let range = match &mut self.cut {
            Cut::Fixed { size } => {
                let start = chunk.checked_mul(*size)?;
                start..iterations.min(start.saturating_add(*size))
            }
            Cut::Even { parts } if chunk >= *parts => return None,
            Cut::Even { parts } => {
                even_part_start(chunk, iterations, *parts)
                    ..even_part_start(chunk + 1, iterations, *parts)
            }
            Cut::Guided(guide) => {
                guide.rewind_if(chunk < guide.chunk);
                guide.walk(iterations, |at, _| at == chunk)
            }
        };
        (!range.is_empty()).then_some(range)
    }

    /// The chunk that holds `iteration`.
    #[inline]
    pub(crate) fn holding(&mut self, iteration: u64) -> u64 {
        match &mut self.cut {
            Cut::Fixed { size } => iteration / *size,
            Cut::Even { parts } => even_part_holding(iteration, self.iterations, *parts),
            Cut::Guided(guide) => {
                guide.rewind_if(iteration < guide.start);
                guide.walk(self.iterations, |_, end| iteration < end);
                guide.chunk
            }
        }
    }
}

impl Guide {
    fn rewind_if(&mut self, is_past: bool) {
        if is_past {
            (self.chunk, self.start) = (0, 0);
        }
    }

    /// Goes on to the first chunk whose number and end are `wanted`, or to the end of the loop.
    #[inline]
    fn walk(&mut self, iterations: u64, wanted: impl Fn(u64, u64) -> bool) -> Range<u64> {
        loop {
            let left = iterations - self.start;
            let mut size = left.div_ceil(self.divisor).max(self.least);
            if self.granule > 1 {
                size = size.checked_next_multiple_of(self.granule).unwrap_or(left);
            }
            let end = self.start + size.min(left);
            if left == 0 || wanted(self.chunk, end) {
                return self.start..end;
            }
            (self.chunk, self.start) = (self.chunk + 1, end);
        }
    }
}

/// Where `part` starts when `items` are dealt evenly into `parts`, the larger parts first.
#[inline]
pub(crate) fn even_part_start(part: u64, items: u64, parts: u64) -> u64 {
    part * (items / parts) + part.min(items % parts)
}

/// The inverse of [`even_part_start`].
#[inline]
pub(crate) fn even_part_holding(item: u64, items: u64, parts: u64) -> u64 {
    let (size, larger_parts) = (items / parts, items % parts);
    if item < larger_parts * size + larger_parts {
        item / (size + 1)
    } else {
        (item - larger_parts) / size
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn chunks_tile_the_loop(iterations in 0..300u64, size in 0..12u64, members in 1..20u64, scale in 0..2u32) {
            // The large scale takes the iterations close to 2^64.
            let (iterations, size) = (iterations << (55 * scale), size << (55 * scale));
            for mut chunks in [Chunks::for_static(iterations, size, members), Chunks::guided(iterations, size, size / 2, members)] {
                let (mut count, mut end) = (0, 0);
                while let Some(range) = chunks.range(count) {
                    prop_assert_eq!(range.start, end);
                    prop_assert_eq!([chunks.holding(range.end - 1), chunks.holding(range.start)], [count; 2]);
                    prop_assert_eq!(chunks.holding(0), 0);
                    (count, end) = (count + 1, range.end);
                }
                prop_assert_eq!(end, iterations);
                prop_assert_eq!(chunks.range(count + 1000), None);
            }
        }
    }
}
