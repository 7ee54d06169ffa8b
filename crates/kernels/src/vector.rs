//! What the loops need of an instruction set, and the choice of one at run time.

use crate::arch;
use crate::loops::Sweep;

/// A register of doubles. Every method needs a CPU that has the instruction set.
pub(crate) trait Vector: Copy {
    const LANES: usize = size_of::<Self>() / size_of::<f64>();

    unsafe fn splat(value: f64) -> Self;

    /// Adds the lanes as integers, which is no floating-point operation.
    unsafe fn add_bits(self, other: Self) -> Self;

    /// `self * factor + addend`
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
    sweep: unsafe fn(&Sweep) -> u64,
}

/// A name, whether this CPU has the set, its lanes, and the loops as compiled for it.
pub(crate) type Candidate = (&'static str, bool, usize, unsafe fn(&Sweep) -> u64);

impl InstructionSet {
    /// From the narrowest to the widest.
    pub fn available() -> impl Iterator<Item = Self> {
        let candidates = arch::candidates().into_iter();
        candidates.filter_map(|(name, is_present, lanes, sweep)| {
            is_present.then_some(Self { name, lanes, sweep })
        })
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
