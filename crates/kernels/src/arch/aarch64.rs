//! NEON, which every AArch64 CPU has.

use std::arch::aarch64::*;
use std::arch::asm;

use crate::loops::Sweep;
use crate::vector::{InstructionSet, Vector};

pub(crate) fn instruction_sets() -> [Option<InstructionSet>; 1] {
    // SAFETY: the CPU has NEON.
    [Some(unsafe { InstructionSet::of::<float64x2_t>("neon", true, Sweep::run::<float64x2_t>) })]
}

/// Waits until streaming stores are done.
pub(crate) fn finish_streaming() {
    // SAFETY: a barrier changes no state.
    unsafe { asm!("dmb ish", options(nostack, preserves_flags)) }
}

impl Vector for float64x2_t {
    #[inline(always)]
    unsafe fn splat(value: f64) -> Self {
        // SAFETY: the CPU has NEON.
        unsafe { vdupq_n_f64(value) }
    }

    #[inline(always)]
    unsafe fn add_bits(self, other: Self) -> Self {
        // SAFETY: the CPU has NEON.
        unsafe {
            let sum = vaddq_u64(vreinterpretq_u64_f64(self), vreinterpretq_u64_f64(other));
            vreinterpretq_f64_u64(sum)
        }
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        // SAFETY: the CPU has NEON.
        unsafe { vaddq_f64(self, other) }
    }

    #[inline(always)]
    unsafe fn multiply(self, other: Self) -> Self {
        // SAFETY: the CPU has NEON.
        unsafe { vmulq_f64(self, other) }
    }

    #[inline(always)]
    unsafe fn multiply_add(self, factor: Self, addend: Self) -> Self {
        // SAFETY: the CPU has NEON.
        unsafe { vfmaq_f64(addend, self, factor) }
    }

    #[inline(always)]
    unsafe fn count_up(self, ones: Self) -> Self {
        // SAFETY: the CPU has NEON.
        unsafe { vfmaq_f64(self, ones, ones) }
    }

    #[inline(always)]
    unsafe fn count_up_singles(self, ones: Self) -> Self {
        // SAFETY: the CPU has NEON.
        unsafe {
            let ones = vreinterpretq_f32_f64(ones);
            vreinterpretq_f64_f32(vfmaq_f32(vreinterpretq_f32_f64(self), ones, ones))
        }
    }

    #[inline(always)]
    unsafe fn stream(to: *mut Self, pair: [Self; 2]) {
        // SAFETY: `to` is valid for both.
        unsafe {
            asm!(
                "stnp {:q}, {:q}, [{}]",
                in(vreg) pair[0],
                in(vreg) pair[1],
                in(reg) to,
                options(nostack, preserves_flags),
            )
        }
    }
}
