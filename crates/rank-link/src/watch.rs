//! Memory that a rank watches between two calls, and what it saw there.

pub const MOST_SPANS: usize = 64;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Span {
    pub start: u64,
    pub end: u64,
    /// The protection that its pages have, as `mprotect` takes it.
    pub access: u32,
    /// 0 if only writes are of interest.
    pub minds_reads: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Touch {
    pub address: u64,
    /// Of an instruction, only the first byte is known.
    pub bytes: u64,
    /// Just after the start of the instruction, as a return address is just after its call.
    pub code: u64,
    /// 0 for a read.
    pub writes: u64,
}
