//! One thread's arrays for a kernel: filling them, sweeping them, and checking the result.
//!
//! Long arrays are cut into slices, and each pass takes the next slice. An element still comes round
//! only after all the others, but a sample can be short whatever the size.

use std::array::from_fn;
use std::ops::Range;

use crate::InstructionSet;
use crate::crew::Work;
use crate::kernel::{CHAINS, Kernel};
use crate::loops::{BLOCK, SCALAR, Sweep, counted_to};
use crate::pages::Pages;

const LONGEST_SLICE: usize = 1 << 17;
const PAGE_WORDS: usize = 512;
/// Each array starts this much further into a page than the one before. A load whose offset in its
/// page is that of a store just before it would wait for that store.
const STAGGER: usize = BLOCK;
/// Of the values. It shares no factor with the vectors' sizes, so an element in the wrong place shows.
const PERIOD: usize = 509;

/// Of one array.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// In doubles.
    pub slice: usize,
    pub slices: usize,
}

impl Shape {
    /// As long as it can be within `most` doubles, which must be a [`BLOCK`] at least.
    pub(crate) fn within(most: usize) -> Self {
        let slices = most.div_ceil(LONGEST_SLICE);
        Self { slice: most / slices / BLOCK * BLOCK, slices }
    }

    pub(crate) fn length(self) -> usize {
        self.slice * self.slices
    }

    fn range_of(self, pass: u64) -> Range<usize> {
        let start = (pass % self.slices as u64) as usize * self.slice;
        start..start + self.slice
    }
}

pub(crate) struct Arrays {
    kernel: Kernel,
    set: InstructionSet,
    pages: Pages,
    shape: Shape,
    /// From the start of one array to that of the next.
    stride: usize,
    /// Those that have been made with `set`.
    passes: Range<u64>,
    checksum: u64,
    was_right: bool,
}

/// The bits of values that repeat.
struct Pattern([u64; PERIOD]);

/// Whole numbers, so that results are exact whether or not operations are fused.
fn initial(array: usize, at: usize) -> f64 {
    (1 + (array * 101 + at) % PERIOD) as f64
}

impl Pattern {
    fn new(value: impl Fn(usize) -> f64) -> Self {
        Self(from_fn(|at| value(at).to_bits()))
    }

    fn starting_at(mut self, start: usize) -> Self {
        self.0.rotate_left(start % PERIOD);
        self
    }

    fn write(&self, words: &mut [u64]) {
        words.chunks_mut(PERIOD).for_each(|part| part.copy_from_slice(&self.0[..part.len()]));
    }

    fn matches(&self, words: &[u64]) -> bool {
        words.chunks(PERIOD).all(|part| *part == self.0[..part.len()])
    }

    fn sum_of_first(&self, count: usize) -> u64 {
        let sum = |words: &[u64]| words.iter().fold(0u64, |sum, &word| sum.wrapping_add(word));
        sum(&self.0)
            .wrapping_mul((count / PERIOD) as u64)
            .wrapping_add(sum(&self.0[..count % PERIOD]))
    }
}

impl Arrays {
    pub(crate) fn new(kernel: Kernel, set: InstructionSet, shape: Shape) -> Result<Self, String> {
        assert!(shape.length() > 0 && shape.slice.is_multiple_of(BLOCK));
        let stride = shape.length().next_multiple_of(PAGE_WORDS) + STAGGER;
        let mut pages = Pages::new(stride * kernel.arrays())?;
        for (array, words) in pages.words().chunks_mut(stride).enumerate() {
            let value = |at| match kernel {
                Kernel::PeakFlops(precision) => counted_to(1, precision),
                _ => initial(array, at),
            };
            Pattern::new(value).write(words);
        }
        Ok(Self { kernel, set, pages, shape, stride, passes: 0..0, checksum: 0, was_right: true })
    }

    /// What the first array must hold after a pass. None if it is only read.
    fn result(&self) -> Option<fn(usize) -> f64> {
        match self.kernel {
            Kernel::Store(_) => Some(|_| SCALAR),
            Kernel::Copy(_) => Some(|at| initial(1, at)),
            Kernel::Stream(_) => Some(|at| initial(1, at) * SCALAR + initial(2, at)),
            Kernel::Triad(_) => Some(|at| initial(1, at) * initial(2, at) + initial(3, at)),
            Kernel::Load | Kernel::PeakFlops(_) | Kernel::Latency => None,
        }
    }

    fn swept(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let shape = self.shape;
        self.passes.clone().take(shape.slices).map(move |pass| shape.range_of(pass))
    }

    /// What the checksum would be after so many passes from the start.
    fn checksum_after(&self, passes: u64) -> u64 {
        if let Kernel::PeakFlops(precision) = self.kernel {
            let lane = counted_to(self.shape.slice / self.set.lanes(), precision).to_bits();
            return lane.wrapping_mul((CHAINS * self.set.lanes()) as u64).wrapping_mul(passes);
        }
        let (values, laps) = (Pattern::new(|at| initial(0, at)), passes / self.shape.slices as u64);
        let rest = values.sum_of_first(self.shape.range_of(passes).start);
        values.sum_of_first(self.shape.length()).wrapping_mul(laps).wrapping_add(rest)
    }
}

impl Work for Arrays {
    fn run(&mut self, passes: u64) {
        let (sweeps, passes) = if self.shape.slices == 1 { (1, passes) } else { (passes, 1) };
        let start = self.pages.words().as_mut_ptr().cast::<f64>();
        for _ in 0..sweeps {
            let offset = self.shape.range_of(self.passes.end).start;
            let arrays = from_fn(|array| start.wrapping_add(array * self.stride + offset));
            let (kernel, is_fused, length) = (self.kernel, self.set.is_fused, self.shape.slice);
            let sweep = Sweep { kernel, is_fused, arrays, length, passes };
            // SAFETY: the pages hold the kernel's arrays. Strides and slices are multiples of a block,
            // as `new` has checked, from an aligned start.
            self.checksum = self.checksum.wrapping_add(unsafe { self.set.run(&sweep) });
            self.passes.end += passes;
        }
    }

    /// It undoes what was written, so that each set is checked by its own results.
    fn switch_to(&mut self, set: InstructionSet) {
        self.was_right = self.is_right();
        if self.result().is_some() {
            for slice in self.swept() {
                Pattern::new(|at| initial(0, at))
                    .starting_at(slice.start)
                    .write(&mut self.pages.words()[slice]);
            }
        }
        (self.set, self.passes.start, self.checksum) = (set, self.passes.end, 0);
    }

    fn is_right(&mut self) -> bool {
        let is_right = match self.result() {
            Some(result) => self.swept().all(|slice| {
                Pattern::new(result).starting_at(slice.start).matches(&self.pages.words()[slice])
            }),
            None => {
                let [from, to] =
                    [self.passes.start, self.passes.end].map(|pass| self.checksum_after(pass));
                self.checksum == to.wrapping_sub(from)
            }
        };
        self.was_right && is_right
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn every_case() -> impl Iterator<Item = (Arrays, String)> {
        let kernels = Kernel::NAMED.into_iter().filter(|named| named.1 != Kernel::Latency);
        let shapes = [Shape::within(BLOCK), Shape { slice: 37 * BLOCK, slices: 3 }];
        kernels.flat_map(move |(name, kernel)| {
            InstructionSet::available().flat_map(move |set| set.forms(kernel)).flat_map(
                move |set| {
                    shapes.map(|shape| {
                        let case = format!("{name} of {} with {set:?}", shape.length());
                        (Arrays::new(kernel, set, shape).unwrap(), case)
                    })
                },
            )
        })
    }

    #[test]
    fn every_kernel_is_right_with_every_instruction_set() {
        for (mut arrays, case) in every_case() {
            arrays.run(1);
            arrays.run(4);
            assert!(arrays.is_right(), "{case}");
            arrays.switch_to(InstructionSet::widest());
            arrays.run(2);
            assert!(arrays.is_right(), "{case}");
        }
    }

    #[test]
    fn one_wrong_element_is_noticed_and_remembered() {
        for (mut arrays, case) in every_case() {
            let last = (arrays.kernel.arrays() - 1) * arrays.stride + arrays.shape.length() - 1;
            let spoil = |arrays: &mut Arrays| arrays.pages.words()[last] = 1000f64.to_bits();
            spoil(&mut arrays);
            arrays.run(3);
            spoil(&mut arrays);
            arrays.switch_to(arrays.set);
            assert!(!arrays.is_right(), "{case}");
        }
    }

    #[test]
    fn a_pass_that_was_not_made_is_noticed_even_after_another_set_has_made_it() {
        for (mut arrays, case) in every_case() {
            arrays.run(3);
            arrays.switch_to(arrays.set);
            arrays.passes.end += 1;
            assert!(!arrays.is_right(), "{case}");
        }
    }
}
