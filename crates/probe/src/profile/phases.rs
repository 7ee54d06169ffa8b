//! Imbalance, as how much less busy than the busiest each thread is between two barriers.
//!
//! Comparing at each barrier would cost the leader a cache miss for each thread. So each member writes its busy
//! time into a ring of its own as it leaves a barrier, and the leader reads the rings now and then. Once the leader
//! has left a barrier, all members have come to it, and so have written for all earlier ones; after the join they
//! have for the last too. Those barriers order the accesses. No member can leave a barrier that the leader has not
//! reached, and the leader settles every half ring, so no entry is replaced before it is read.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use raddle_trace::tally::Kind;

use super::Recorder;

const RING: usize = 1 << u8::BITS;
/// A larger team's imbalance is judged by its totals alone.
const MOST_MEMBERS: usize = 4096;
/// So that a kill loses little.
const LONGEST_DELAY: u64 = 2_000_000;

#[repr(align(128))]
struct Ring([AtomicU64; RING]);

static RINGS: [Ring; MOST_MEMBERS] = [const { Ring([const { AtomicU64::new(0) }; RING]) }; _];

pub(super) struct Phase {
    pub(super) region: u32,
    pub(super) size: u32,
    pub(super) barrier: usize,
    pub(super) single: usize,
}

/// The phases that the leader has yet to compare.
#[derive(Default)]
pub(super) struct Pending {
    phases: Vec<Phase>,
    /// The place of the first in the rings.
    first: u8,
    due: u64,
}

#[inline(always)]
pub(super) fn report(index: u32, phase: u8, busy: u64, has_run_single: bool) {
    if let Some(ring) = RINGS.get(index as usize) {
        ring.0[usize::from(phase)].store(busy << 1 | u64::from(has_run_single), Relaxed);
    }
}

impl Pending {
    pub(super) fn next(&self) -> u8 {
        self.first.wrapping_add(self.phases.len() as u8)
    }

    pub(super) fn push(&mut self, phase: Phase) {
        self.phases.push(phase);
    }
}

impl Recorder {
    #[inline(always)]
    pub(super) fn settle_phases_if_due(&mut self, now: u64, unfinished: usize) {
        if self.phases.phases.len() >= RING / 2
            || self.phases.phases.len() > unfinished && now >= self.phases.due
        {
            self.phases.due = now + LONGEST_DELAY;
            self.settle_phases(unfinished);
        }
    }

    /// But for the last `unfinished` ones.
    #[inline(never)]
    pub(super) fn settle_phases(&mut self, unfinished: usize) {
        let mut phases = std::mem::take(&mut self.phases.phases);
        for Phase { region, size, barrier, single } in
            phases.drain(..phases.len().saturating_sub(unfinished))
        {
            let entries = RINGS
                .get(..size as usize)
                .unwrap_or_default()
                .iter()
                .map(|ring| ring.0[usize::from(self.phases.first)].load(Relaxed));
            let (most, sum) =
                entries.fold((0, 0), |(most, sum), entry| (entry.max(most), sum + (entry >> 1)));
            let (kind, code) =
                if most & 1 == 1 { (Kind::Single, single) } else { (Kind::Barrier, barrier) };
            let site = self.number(kind, 0, region, code);
            self.at(site).lost += (most >> 1) * u64::from(size) - sum;
            self.phases.first = self.phases.first.wrapping_add(1);
        }
        self.phases.phases = phases;
    }
}
