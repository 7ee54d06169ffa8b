//! On this architecture, ranks do not share a process.

use raddle_rank_link::{Call, Digest, Place, Reply, Stop};

use crate::mail::Mail;

pub(crate) enum Sharing {}

impl Sharing {
    pub(crate) fn new(_: &Mail) -> Result<Self, String> {
        Err("ranks can share one only on x86-64".into())
    }

    pub(crate) fn run(&self, _: &Mail, _: u32, _: &Reply, _: bool, _: &mut Call) -> (Stop, f64) {
        match *self {}
    }

    pub(crate) fn clear(&self) {}

    pub(crate) fn distance_from_first(&self, _: u64) -> u64 {
        match *self {}
    }

    pub(crate) fn prefetch(&self, _: u32) {}

    pub(crate) fn note_buffer(&self, _: Place, _: u64, _: usize) {}

    pub(crate) fn digest(&self, _: u64, _: usize, _: Digest) -> Option<u64> {
        match *self {}
    }

    pub(crate) fn copy(&self, _: u64, _: u64, _: usize) -> bool {
        match *self {}
    }
}
