//! What the loops need of an instruction set, and the choice of one at run time.

use std::iter::once;

use crate::loops::Sweep;
use crate::{Kernel, arch};

/// A register of doubles. Every method needs a CPU that has the instruction set.
pub(crate) trait Vector: Copy {
    const LANES: usize = size_of::<Self>() / size_of::<f64>();

    unsafe fn splat(value: f64) -> Self;

    /// Adds the lanes as integers, which is no floating-point operation.
    unsafe fn add_bits(self, other: Self) -> Self;

    unsafe fn add(self, other: Self) -> Self;

    unsafe fn multiply(self, other: Self) -> Self;

    /// `self * factor + addend`, in one instruction if there is one.
    unsafe fn multiply_add(self, factor: Self, addend: Self) -> Self;

    /// Adds one, given `ones`, by a multiplication and an addition in their fastest form.
    unsafe fn count_up(self, ones: Self) -> Self;

    /// The same, with the lanes taken as twice as many singles.
    unsafe fn count_up_singles(self, ones: Self) -> Self;

    /// `to` must be valid for both. Arm has streaming stores only for pairs.
    unsafe fn stream(to: *mut Self, pair: [Self; 2]);
}

/// One that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet {
    name: &'static str,
    lanes: usize,
    /// Whether `stream` and `triad` multiply and add in one instruction.
    pub(crate) is_fused: bool,
    sweep: unsafe fn(&Sweep) -> u64,
}

impl InstructionSet {
    /// `sweep` is the loops as compiled for `V`, which the CPU must have.
    pub(crate) unsafe fn of<V: Vector>(
        name: &'static str,
        is_fused: bool,
        sweep: unsafe fn(&Sweep) -> u64,
    ) -> Self {
        Self { name, lanes: V::LANES, is_fused, sweep }
    }

    /// From the narrowest to the widest.
    pub fn available() -> impl Iterator<Item = Self> {
        arch::instruction_sets().into_iter().flatten()
    }

    /// Itself, and without fusing if that makes a difference to the kernel.
    pub(crate) fn forms(self, kernel: Kernel) -> impl Iterator<Item = Self> {
        let has_choice = self.is_fused && matches!(kernel, Kernel::Stream(_) | Kernel::Triad(_));
        once(self).chain(has_choice.then_some(Self { is_fused: false, ..self }))
    }

    pub fn widest() -> Self {
        Self::available().last().expect("each architecture has one in its baseline")
    }

    pub fn named(name: &str) -> Result<Self, String> {
        let known = ["sse2", "avx2", "avx512", "neon"].map(|name| (name, name));
        let name = raddle_text::choose("instruction set", name, &known)?;
        Self::available().find(|set| set.name == name).ok_or_else(|| {
            let present: Vec<_> = Self::available().map(Self::name).collect();
            format!("this CPU has no {name}; it has {}", present.join(", "))
        })
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub(crate) fn lanes(self) -> usize {
        self.lanes
    }

    /// The sweep's arrays must be as [`Sweep`] says.
    pub(crate) unsafe fn run(self, sweep: &Sweep) -> u64 {
        // SAFETY: a value of this type is made only for a set that the CPU has.
        unsafe { (self.sweep)(sweep) }
    }
}
