//! The inner loops, each written once for any [`Vector`].
//!
//! All of it is inlined into one function for each instruction set, which enables that set. A
//! closure would not inherit it, so the bodies are macros and plain loops.

use std::arch::asm;
use std::hint::black_box;

use crate::arch::finish_streaming;
use crate::kernel::{CHAINS, Kernel, Precision, Stores};
use crate::vector::Vector;

/// The vectors of an array in one round of a loop.
const UNROLL: usize = 8;
/// Arrays are a multiple of this many doubles, which is a round of the widest vectors.
pub(crate) const BLOCK: usize = UNROLL * 8;
/// The `s` of `store` and `stream`.
pub(crate) const SCALAR: f64 = 3.0;

/// Some passes of a kernel over its arrays.
pub(crate) struct Sweep {
    pub kernel: Kernel,
    pub is_fused: bool,
    /// The first is the one that is written. Those that the kernel has are aligned to 64 bytes,
    /// and nothing else uses them meanwhile.
    pub arrays: [*mut f64; 4],
    /// A multiple of [`BLOCK`], and not zero.
    pub length: usize,
    pub passes: u64,
}

/// The lanes that a chain of `peakflops` holds after `count` steps from zero. A single counts to 2²⁴.
pub(crate) fn counted_to(count: usize, precision: Precision) -> f64 {
    match precision {
        Precision::Double => count as f64,
        Precision::Single => {
            let single = u64::from((count as f32).to_bits());
            f64::from_bits(single << 32 | single)
        }
    }
}

/// Makes the compiler take all memory as changed, so that it does every pass.
#[inline(always)]
fn forget_memory() {
    // SAFETY: it has no instructions.
    unsafe { asm!("", options(nostack, preserves_flags)) }
}

impl Sweep {
    /// Kernels that write nothing return the integer sum of the bits of their results.
    /// The CPU must have `V`, and the fields must be as they say.
    #[inline(always)]
    pub(crate) unsafe fn run<V: Vector>(&self) -> u64 {
        let [a, b, c, d] = self.arrays.map(<*mut f64>::cast::<V>);
        let (vectors, passes) = (self.length / V::LANES, self.passes);
        // SAFETY: the CPU has `V`.
        let scalar = unsafe { V::splat(black_box(SCALAR)) };

        macro_rules! write_all {
            ($stores:expr, |$at:ident| $value:expr, times $factor:expr, plus $addend:expr) => {
                match self.is_fused {
                    true => write_all!($stores, |$at| $value.multiply_add($factor, $addend)),
                    false => write_all!($stores, |$at| $value.multiply($factor).add($addend)),
                }
            };
            ($stores:expr, |$at:ident| $value:expr) => {{
                match $stores {
                    Stores::Cached => write_all!(write_pair, $at, $value),
                    Stores::Streaming => write_all!(V::stream, $at, $value),
                }
                finish_streaming();
                0
            }};
            ($write:path, $at:ident, $value:expr) => {
                for _ in 0..passes {
                    for round in 0..vectors / UNROLL {
                        for pair in 0..UNROLL / 2 {
                            let first = round * UNROLL + 2 * pair;
                            let mut values = [scalar; 2];
                            for ($at, value) in (first..).zip(&mut values) {
                                *value = $value;
                            }
                            $write(a.add(first), values);
                        }
                    }
                    forget_memory();
                }
            };
        }

        // SAFETY: the CPU has `V`, and each index is below the length of the kernel's arrays.
        unsafe {
            match self.kernel {
                Kernel::Load => load(a, vectors, passes),
                Kernel::Store(stores) => write_all!(stores, |_at| scalar),
                Kernel::Copy(stores) => write_all!(stores, |at| *b.add(at)),
                Kernel::Stream(stores) => {
                    write_all!(stores, |at| *b.add(at), times scalar, plus *c.add(at))
                }
                Kernel::Triad(stores) => {
                    write_all!(stores, |at| *b.add(at), times * c.add(at), plus * d.add(at))
                }
                Kernel::PeakFlops(Precision::Double) => peak::<V, false>(a, vectors, passes),
                Kernel::PeakFlops(Precision::Single) => peak::<V, true>(a, vectors, passes),
                Kernel::Latency => unreachable!("it follows a chain, not arrays"),
            }
        }
    }
}

/// Volatile, or the compiler would make a copy into a call of `memcpy`.
#[inline(always)]
unsafe fn write_pair<V: Vector>(to: *mut V, pair: [V; 2]) {
    // SAFETY: `to` is valid for both.
    unsafe {
        to.write_volatile(pair[0]);
        to.add(1).write_volatile(pair[1]);
    }
}

#[inline(always)]
unsafe fn load<V: Vector>(array: *const V, vectors: usize, passes: u64) -> u64 {
    // SAFETY: the CPU has `V`, and the array has that many vectors.
    unsafe {
        let mut sums = [V::splat(0.0); UNROLL];
        for _ in 0..passes {
            for round in 0..vectors / UNROLL {
                for (at, sum) in (round * UNROLL..).zip(&mut sums) {
                    *sum = sum.add_bits(array.add(at).read_volatile());
                }
            }
            forget_memory();
        }
        sum_of_bits(&sums)
    }
}

/// The array holds ones, so each chain counts the vectors.
#[inline(always)]
unsafe fn peak<V: Vector, const IS_SINGLE: bool>(
    array: *const V,
    vectors: usize,
    passes: u64,
) -> u64 {
    // SAFETY: the CPU has `V`, and the array has that many vectors.
    unsafe {
        let mut sum = V::splat(0.0);
        // The compiler must not see that the chains are alike.
        let zeros = black_box([sum; CHAINS]);
        for _ in 0..passes {
            let mut chains = zeros;
            for at in 0..vectors {
                let ones = array.add(at).read_volatile();
                for chain in &mut chains {
                    *chain =
                        if IS_SINGLE { chain.count_up_singles(ones) } else { chain.count_up(ones) };
                }
            }
            for chain in chains {
                sum = sum.add_bits(chain);
            }
        }
        sum_of_bits(&[sum])
    }
}

#[inline(always)]
fn sum_of_bits<V: Vector>(vectors: &[V]) -> u64 {
    // SAFETY: a vector is plain lanes of 64 bits, and at least as aligned as one.
    let (_, lanes, _) = unsafe { vectors.align_to::<u64>() };
    lanes.iter().fold(0, |sum, &lane| sum.wrapping_add(lane))
}
