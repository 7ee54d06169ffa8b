//! The kernels by name, and what each counts for an element.

use std::fmt;

use crate::InstructionSet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    Load,
    /// `a[i] = s`
    Store(Stores),
    /// `a[i] = b[i]`
    Copy(Stores),
    /// `a[i] = b[i] * s + c[i]`
    Stream(Stores),
    /// `a[i] = b[i] * c[i] + d[i]`
    Triad(Stores),
    PeakFlops(Precision),
    /// Each load gives the address of the next.
    Latency,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stores {
    Cached,
    /// They go around the caches, and so do not read a line before they write it.
    Streaming,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Double,
    Single,
}

/// The multiply-adds of `peakflops` for each load. With the operand they fill 16 registers.
pub(crate) const CHAINS: usize = 15;

/// What likwid-bench adds to a kernel's name for an instruction set.
const SUFFIXES: [(&str, &str); 3] = [("_sse", "sse2"), ("_avx", "avx2"), ("_avx512", "avx512")];

impl Kernel {
    pub const NAMED: [(&str, Self); 12] = [
        ("load", Self::Load),
        ("store", Self::Store(Stores::Cached)),
        ("store_mem", Self::Store(Stores::Streaming)),
        ("copy", Self::Copy(Stores::Cached)),
        ("copy_mem", Self::Copy(Stores::Streaming)),
        ("stream", Self::Stream(Stores::Cached)),
        ("stream_mem", Self::Stream(Stores::Streaming)),
        ("triad", Self::Triad(Stores::Cached)),
        ("triad_mem", Self::Triad(Stores::Streaming)),
        ("peakflops", Self::PeakFlops(Precision::Double)),
        ("peakflops_sp", Self::PeakFlops(Precision::Single)),
        ("latency", Self::Latency),
    ];

    /// A name such as likwid-bench's `triad_mem_avx_fma` gives an instruction set too.
    pub fn parse(name: &str) -> Result<(Self, Option<InstructionSet>), String> {
        let lower = name.to_ascii_lowercase();
        let unfused = lower.strip_suffix("_fma").unwrap_or(&lower);
        let (stem, set) = SUFFIXES
            .iter()
            .find_map(|&(suffix, set)| Some((unfused.strip_suffix(suffix)?, Some(set))))
            .unwrap_or((name, None));
        let kernel = raddle_text::choose("kernel", stem, &Self::NAMED)?;
        Ok((kernel, set.map(InstructionSet::named).transpose()?))
    }

    pub(crate) fn arrays(self) -> usize {
        match self {
            Self::Load | Self::Store(_) | Self::PeakFlops(_) | Self::Latency => 1,
            Self::Copy(_) => 2,
            Self::Stream(_) => 3,
            Self::Triad(_) => 4,
        }
    }

    /// For eight bytes of each array.
    pub(crate) fn flops(self) -> usize {
        match self {
            Self::Load | Self::Store(_) | Self::Copy(_) | Self::Latency => 0,
            Self::Stream(_) | Self::Triad(_) => 2,
            Self::PeakFlops(Precision::Double) => 2 * CHAINS,
            Self::PeakFlops(Precision::Single) => 4 * CHAINS,
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(Self::NAMED.iter().find(|named| named.1 == *self).map_or("", |named| named.0))
    }
}
