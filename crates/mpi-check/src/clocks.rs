//! Which events MPI orders before which: vector clocks, with a lane only for ranks whose events are asked
//! about. A run with no wildcards and no windows has none, and equal clocks share their memory.

use std::cell::Cell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

/// An event of a rank's. The default has not happened, and so is known to nobody.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    lane: u32,
    time: u32,
}

/// The end of an operation, once it has one.
pub(crate) type End = Rc<Cell<Mark>>;

/// The events that are before some moment.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Stamp {
    times: Option<Rc<Vec<u32>>>,
    /// It is kept apart, so that a rank's own events leave `times` shared.
    latest: Mark,
}

impl Mark {
    pub(crate) fn has_happened(self) -> bool {
        self.time > 0
    }
}

impl Stamp {
    fn times(&self) -> &[u32] {
        self.times.as_deref().map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.times.is_none() && !self.latest.has_happened()
    }

    #[inline]
    pub(crate) fn knows(&self, Mark { lane, time }: Mark) -> bool {
        time > 0
            && (lane == self.latest.lane && time <= self.latest.time
                || self.times().get(lane as usize).is_some_and(|&known| time <= known))
    }

    #[inline]
    pub(crate) fn shares_with(&self, other: &Self) -> bool {
        self.times.as_ref().map(Rc::as_ptr) == other.times.as_ref().map(Rc::as_ptr)
    }

    #[inline]
    pub(crate) fn absorb(&mut self, other: &Self) {
        if other.times.is_some() && !self.shares_with(other) {
            self.absorb_times(other);
        }
        self.learn(other.latest);
    }

    fn absorb_times(&mut self, other: &Self) {
        // Without a branch for each lane, these become vector instructions.
        let covers = |one: &[u32], other: &[u32]| {
            one.len() >= other.len()
                && one.iter().zip(other).fold(true, |so_far, (one, other)| so_far & (one >= other))
        };
        if covers(other.times(), self.times()) {
            self.times = other.times.clone();
        } else if !covers(self.times(), other.times()) {
            let times = self.lanes(other.times().len());
            times
                .iter_mut()
                .zip(other.times())
                .for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
        }
    }

    #[inline]
    fn learn(&mut self, mark: Mark) {
        if mark.has_happened() && !self.knows(mark) {
            self.lanes(mark.lane as usize + 1)[mark.lane as usize] = mark.time;
        }
    }

    fn lanes(&mut self, at_least: usize) -> &mut [u32] {
        let times = Rc::make_mut(self.times.get_or_insert_default());
        times.resize(times.len().max(at_least), 0);
        times
    }

    /// For a `join` that has absorbed a stamp which shares with this one.
    pub(crate) fn give_way_to(&mut self, join: &Self) {
        self.times = join.times.clone();
    }
}

/// Of many stamps, most of which share with the one before.
#[derive(Default)]
pub(crate) struct Join {
    pub(crate) stamp: Stamp,
    last: Stamp,
}

impl Join {
    pub(crate) fn add(&mut self, other: &Stamp) {
        if self.last.shares_with(other) {
            return self.stamp.learn(other.latest);
        }
        self.stamp.absorb(other);
        self.last = other.clone();
    }
}

pub(crate) struct Clocks {
    pub(crate) by_rank: Vec<Stamp>,
    pub(crate) lanes: u32,
}

impl Clocks {
    pub(crate) fn new(ranks: usize) -> Self {
        Self { by_rank: vec![Stamp::default(); ranks], lanes: 0 }
    }

    #[inline]
    pub(crate) fn of(&mut self, rank: u32) -> &mut Stamp {
        &mut self.by_rank[rank as usize]
    }

    /// A new event of the rank's.
    pub(crate) fn mark(&mut self, rank: u32) -> Mark {
        let latest = &mut self.by_rank[rank as usize].latest;
        if !latest.has_happened() {
            (latest.lane, self.lanes) = (self.lanes, self.lanes + 1);
        }
        latest.time = latest.time.saturating_add(1);
        *latest
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_rank_knows_what_reaches_it(steps in prop::collection::vec((0..3usize, 0..5u32, 0..5u32, 0..5u32), 0..60)) {
            let (mut clocks, mut marks) = (Clocks::new(5), Vec::new());
            let mut known = [0u64; 5];
            for (action, rank, first, second) in steps {
                if action == 0 {
                    known[rank as usize] |= 1 << marks.len();
                    marks.push(clocks.mark(rank));
                } else {
                    let mut join = Join::default();
                    for other in [first, second].into_iter().take(action) {
                        join.add(clocks.of(other));
                        known[rank as usize] |= known[other as usize];
                    }
                    clocks.of(rank).absorb(&join.stamp);
                }
                for (number, &mark) in marks.iter().enumerate() {
                    prop_assert_eq!(clocks.of(rank).knows(mark), known[rank as usize] >> number & 1 == 1);
                }
            }
        }
    }
}
