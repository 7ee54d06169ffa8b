//! SSE2, AVX2 with FMA, and AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use crate::loops::Sweep;
use crate::vector::{InstructionSet, Vector};

pub(crate) fn instruction_sets() -> [Option<InstructionSet>; 3] {
    #[target_feature(enable = "avx2,fma")]
    unsafe fn avx2(sweep: &Sweep) -> u64 {
        // SAFETY: the caller has checked the CPU and the arrays.
        unsafe { sweep.run::<__m256d>() }
    }

    #[target_feature(enable = "avx512f")]
    unsafe fn avx512(sweep: &Sweep) -> u64 {
        // SAFETY: the caller has checked the CPU and the arrays.
        unsafe { sweep.run::<__m512d>() }
    }

    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    let has_avx512 = is_x86_feature_detected!("avx512f");
    // SAFETY: every x86-64 CPU has SSE2, and the others are made only if they were detected.
    unsafe {
        [
            Some(InstructionSet::of::<__m128d>("sse2", false, Sweep::run::<__m128d>)),
            has_avx2.then(|| InstructionSet::of::<__m256d>("avx2", true, avx2)),
            has_avx512.then(|| InstructionSet::of::<__m512d>("avx512", true, avx512)),
        ]
    }
}

/// Orders streaming stores before later accesses.
pub(crate) fn finish_streaming() {
    // SAFETY: every x86-64 CPU has it.
    unsafe { _mm_sfence() }
}

/// `$double` and `$single` multiply and add. `$count` says how they take a count and the ones.
macro_rules! vector {
    (
        $vector:ty: $splat:ident $add_bits:ident $add:ident $multiply:ident $stream:ident
        $double:ident $single:ident $count:ident
    ) => {
        #[allow(clippy::missing_transmute_annotations, reason = "the intrinsics give the types")]
        impl Vector for $vector {
            #[inline(always)]
            unsafe fn splat(value: f64) -> Self {
                // SAFETY: the caller's CPU has the instruction set.
                unsafe { $splat(value) }
            }

            #[inline(always)]
            unsafe fn add_bits(self, other: Self) -> Self {
                // SAFETY: as for `splat`, and any bits make a valid vector.
                unsafe { transmute($add_bits(transmute(self), transmute(other))) }
            }

            #[inline(always)]
            unsafe fn add(self, other: Self) -> Self {
                // SAFETY: as for `splat`.
                unsafe { $add(self, other) }
            }

            #[inline(always)]
            unsafe fn multiply(self, other: Self) -> Self {
                // SAFETY: as for `splat`.
                unsafe { $multiply(self, other) }
            }

            #[inline(always)]
            unsafe fn multiply_add(self, factor: Self, addend: Self) -> Self {
                // SAFETY: as for `splat`.
                unsafe { $double(self, factor, addend) }
            }

            #[inline(always)]
            unsafe fn count_up(self, ones: Self) -> Self {
                let [left, right, addend] = $count(self, ones);
                // SAFETY: as for `splat`.
                unsafe { $double(left, right, addend) }
            }

            #[inline(always)]
            unsafe fn count_up_singles(self, ones: Self) -> Self {
                let [left, right, addend] = $count(self, ones);
                // SAFETY: as for `add_bits`.
                unsafe { transmute($single(transmute(left), transmute(right), transmute(addend))) }
            }

            #[inline(always)]
            unsafe fn stream(to: *mut Self, pair: [Self; 2]) {
                // SAFETY: as for `splat`, and `to` is valid for both.
                unsafe {
                    $stream(to.cast(), pair[0]);
                    $stream(to.add(1).cast(), pair[1]);
                }
            }
        }
    };
}

vector! { __m128d: _mm_set1_pd _mm_add_epi64 _mm_add_pd _mm_mul_pd _mm_stream_pd
    unfused_pd unfused_ps as_factor
}
vector! { __m256d: _mm256_set1_pd _mm256_add_epi64 _mm256_add_pd _mm256_mul_pd _mm256_stream_pd
    _mm256_fmadd_pd _mm256_fmadd_ps as_addend
}
vector! { __m512d: _mm512_set1_pd _mm512_add_epi64 _mm512_add_pd _mm512_mul_pd _mm512_stream_pd
    _mm512_fmadd_pd _mm512_fmadd_ps as_addend
}

#[inline(always)]
fn as_addend<V: Copy>(count: V, ones: V) -> [V; 3] {
    [ones, ones, count]
}

/// Without fusing, the compiler would multiply the ones once for all counts.
#[inline(always)]
fn as_factor<V: Copy>(count: V, ones: V) -> [V; 3] {
    [count, ones, ones]
}

#[inline]
#[target_feature(enable = "sse2")]
fn unfused_pd(left: __m128d, right: __m128d, addend: __m128d) -> __m128d {
    _mm_add_pd(_mm_mul_pd(left, right), addend)
}

#[inline]
#[target_feature(enable = "sse2")]
fn unfused_ps(left: __m128, right: __m128, addend: __m128) -> __m128 {
    _mm_add_ps(_mm_mul_ps(left, right), addend)
}
