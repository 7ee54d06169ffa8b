//! Only on x86-64 can a program step over one of its own instructions.

pub(crate) fn prepare(_: usize) -> u64 {
    0
}

pub(crate) fn resume(_: usize) {}

pub(crate) fn pause(_: usize) {}

pub(crate) fn finish(_: usize) -> Option<[u64; 3]> {
    None
}
