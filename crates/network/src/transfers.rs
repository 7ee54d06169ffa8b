//! When flows end, given the levels that `sharing` finds.
//!
//! A flow's *work* is its bytes over its weight, so all flows of a bundle work at the bundle's level.
//! The bundle has a virtual clock that runs at that level, and a flow ends at a fixed reading of it.
//! The bundles of a crowd run off the crowd's clock, so a new level for them all changes one clock.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::heap::Heap;
use crate::sharing::{CrowdId, Pace, Sharing};
use crate::{BundleId, NONE};

/// A linear function of another clock, its driver.
#[derive(Clone, Copy, Default)]
struct Clock {
    reading: f64,
    /// The driver's reading at that moment.
    since: f64,
    speed: f64,
}

impl Clock {
    fn at(&self, driver: f64) -> f64 {
        self.reading + self.speed * (driver - self.since)
    }

    /// What the driver will read when this clock has that reading.
    fn driver_at(&self, reading: f64) -> f64 {
        self.since + (reading - self.reading) / self.speed
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Flow {
    /// The bits of a reading of its bundle's clock, which is never negative.
    end: u64,
    /// How many flows started before it.
    order: u64,
    token: u64,
}

struct Bundle {
    clock: Clock,
    /// The crowd that drives the clock, or `NONE` for simulated time.
    crowd: CrowdId,
    flows: u32,
    /// The flow that ends first. Most bundles have no other.
    first: Flow,
    others: BinaryHeap<Reverse<Flow>>,
}

#[derive(Default)]
struct Crowd {
    clock: Clock,
    /// Its bundles, by the reading at which their first flow ends.
    ends: Heap,
}

#[derive(Default)]
pub struct Transfers {
    bundles: Vec<Bundle>,
    crowds: Vec<Crowd>,
    /// The bundles outside crowds, and the crowds, by the time at which their first flow ends.
    bundle_ends: Heap,
    crowd_ends: Heap,
    bundle_places: Vec<u32>,
    crowd_places: Vec<u32>,
    started: u64,
    /// The order and token of the flows that are ending. Kept for its memory.
    ended: Vec<(u64, u64)>,
}

impl Bundle {
    fn new() -> Self {
        Self {
            clock: Clock::default(),
            crowd: NONE,
            flows: 0,
            first: Flow::default(),
            others: BinaryHeap::new(),
        }
    }

    /// The driver's reading at which the first flow ends.
    fn next_end(&self) -> f64 {
        self.clock.driver_at(f64::from_bits(self.first.end))
    }

    fn reading(&self, crowds: &[Crowd], now: f64) -> f64 {
        self.clock
            .at(crowds.get(self.crowd as usize).map_or(now, |crowd| crowd.clock.at(now)))
            .max(0.0)
    }

    /// Ends the first flow, and any more that end by a reading of the driver. Returns the last
    /// one's reading and how many there were.
    #[inline]
    fn end_through(&mut self, limit: f64, ended: &mut Vec<(u64, u64)>) -> (f64, u32) {
        let (flows, mut end) = (self.flows, self.next_end());
        loop {
            ended.push((self.first.order, self.first.token));
            self.flows -= 1;
            let Some(Reverse(next)) = self.others.pop() else { break };
            self.first = next;
            match self.next_end() {
                next_end if next_end <= limit => end = next_end,
                _ => break,
            }
        }
        (end, flows - self.flows)
    }
}

impl Transfers {
    /// Adds a flow, and returns how many the bundle now has.
    #[inline]
    pub fn start(&mut self, id: BundleId, work: f64, token: u64, now: f64) -> u32 {
        if self.bundles.len() <= id as usize {
            self.bundles.resize_with(id as usize + 1, Bundle::new);
            self.bundle_places.resize(id as usize + 1, NONE);
        }
        let bundle = &mut self.bundles[id as usize];
        let order = self.started;
        self.started += 1;
        if bundle.flows == 0 {
            (bundle.clock, bundle.crowd) = (Clock::default(), NONE);
            bundle.first = Flow { end: work.to_bits(), order, token };
        } else {
            let flow =
                Flow { end: (bundle.reading(&self.crowds, now) + work).to_bits(), order, token };
            bundle.others.push(Reverse(flow.max(bundle.first)));
            bundle.first = flow.min(bundle.first);
        }
        bundle.flows += 1;
        bundle.flows
    }

    /// Takes up what the last solve changed.
    #[inline]
    pub fn follow(&mut self, sharing: &mut Sharing, now: f64) {
        if self.crowds.len() < sharing.crowd_count() {
            self.crowds.resize_with(sharing.crowd_count(), Crowd::default);
            self.crowd_places.resize(sharing.crowd_count(), NONE);
        }
        sharing.take_changed_bundles(|id, pace| self.set_pace(id, pace, now));
        sharing.take_changed_crowds(|id, level| {
            let crowd = &mut self.crowds[id as usize];
            if crowd.ends.least_key().is_finite() {
                crowd.clock = Clock { reading: crowd.clock.at(now), since: now, speed: level };
                self.crowd_ends.set(
                    id,
                    crowd.clock.driver_at(crowd.ends.least_key()),
                    &mut self.crowd_places,
                );
            } else {
                crowd.clock = Clock::default();
                self.crowd_ends.remove(id, &mut self.crowd_places);
            }
        });
    }

    #[inline]
    fn set_pace(&mut self, id: BundleId, pace: Pace, now: f64) {
        let bundle = &mut self.bundles[id as usize];
        let reading = bundle.reading(&self.crowds, now);
        let (crowd, since, speed) = match pace {
            Pace::Level(level) => (NONE, now, level),
            Pace::Crowd(crowd) => (crowd, self.crowds[crowd as usize].clock.at(now), 1.0),
        };
        if crowd != bundle.crowd {
            let ends = self
                .crowds
                .get_mut(bundle.crowd as usize)
                .map_or(&mut self.bundle_ends, |it| &mut it.ends);
            ends.remove(id, &mut self.bundle_places);
        }
        (bundle.clock, bundle.crowd) = (Clock { reading, since, speed }, crowd);
        let ends =
            self.crowds.get_mut(crowd as usize).map_or(&mut self.bundle_ends, |it| &mut it.ends);
        ends.set(id, bundle.next_end(), &mut self.bundle_places);
    }

    /// When the next flow ends. Infinite if there is none.
    #[inline]
    pub fn next_time(&self) -> f64 {
        self.bundle_ends.least_key().min(self.crowd_ends.least_key())
    }

    /// Ends the flows due by `limit`, queues their tokens, and returns the time of the last. Tells
    /// `shrink` of each bundle, how many flows it lost, and how many it has left.
    #[inline]
    pub fn end_through(
        &mut self,
        limit: f64,
        tokens: &mut VecDeque<u64>,
        mut shrink: impl FnMut(BundleId, u32, u32),
    ) -> f64 {
        let mut end_bundle = |id: BundleId, limit: f64| {
            let bundle = &mut self.bundles[id as usize];
            let (end, count) = bundle.end_through(limit, &mut self.ended);
            shrink(id, count, bundle.flows);
            end
        };
        let mut last = 0f64;
        self.bundle_ends.take_through(limit, &mut self.bundle_places, |id| {
            last = last.max(end_bundle(id, limit))
        });
        self.crowd_ends.take_through(limit, &mut self.crowd_places, |id| {
            let Crowd { clock, ends } = &mut self.crowds[id as usize];
            // Rounding must not keep back the flow that made the crowd due.
            let limit = clock.at(limit).max(ends.least_key());
            ends.take_through(limit, &mut self.bundle_places, |id| {
                last = last.max(clock.driver_at(end_bundle(id, limit)));
            });
        });
        self.ended.sort_by_key(|&(order, _)| order);
        tokens.extend(self.ended.drain(..).map(|(_, token)| token));
        last.min(limit)
    }
}
