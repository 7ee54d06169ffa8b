//! Simulated time, and flows that share a cluster's links.
//!
//! The model is SimGrid's. A message first waits out its route's latency, using no bandwidth. Then
//! it is a *flow*, and shares the links with other flows by weighted max-min fairness. Flows between
//! the same two hosts always get the same share, so they travel as one *bundle*.
//!
//! `routes` turns two hosts into a bundle, `sharing` finds the rate of each bundle, and `transfers`
//! finds when its flows end at that rate. The same calls always give the same results, to the bit.

mod heap;
mod lanes;
mod routes;
mod sharing;
#[cfg(test)]
mod tests;
mod timers;
mod transfers;

use std::collections::VecDeque;

use raddle_platform::{Fabric, HostId, Model, Path};

use lanes::Lanes;
use routes::Routes;
use sharing::Sharing;
use timers::Timers;
use transfers::Transfers;

/// Numbered densely from 0, and used again.
type BundleId = u32;

/// Stands for no index, where an `Option` would double the size.
const NONE: u32 = u32::MAX;

/// The platform has no route between two hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoRoute;

#[derive(Clone, Copy)]
enum Timer {
    /// A sleep ends, or a message that needs no bandwidth arrives.
    Wake { token: u64 },
    /// A message has waited out its latency.
    Start(Departure),
}

#[derive(Clone, Copy)]
struct Departure {
    bundle: BundleId,
    work: f64,
    token: u64,
}

pub struct Network<F: Fabric> {
    fabric: F,
    model: Model,
    now: f64,
    timers: Timers<Timer>,
    routes: Routes,
    lanes: Lanes,
    sharing: Sharing,
    transfers: Transfers,
    /// Tokens whose time is `now`.
    ready: VecDeque<u64>,
}

/// Events from `time` to this differ only by rounding, and happen together at the last of them.
/// A picosecond is a hundred-thousandth of the shortest messages; the rest is a few last bits.
fn end_of_instant(time: f64) -> f64 {
    time + (1e-12 + time * (4.0 * f64::EPSILON))
}

impl<F: Fabric> Network<F> {
    pub fn new(fabric: F, model: &Model) -> Self {
        Self {
            sharing: Sharing::new(fabric.links().iter().map(|link| link.bandwidth)),
            fabric,
            model: model.clone(),
            now: 0.0,
            timers: Timers::default(),
            routes: Routes::default(),
            lanes: Lanes::default(),
            transfers: Transfers::default(),
            ready: VecDeque::new(),
        }
    }

    pub fn fabric(&self) -> &F {
        &self.fabric
    }

    pub fn now(&self) -> f64 {
        self.now
    }

    /// Makes `token` an event at `time`, or now if that has passed.
    pub fn wake_at(&mut self, time: f64, token: u64) {
        if time > self.now {
            self.timers.push(time, Timer::Wake { token });
        } else {
            self.ready.push_back(token);
        }
    }

    /// Starts a message now, in the model's envelope. Its arrival is an event with `token`. On a path that
    /// keeps order, the messages of one `lane` flow one after another.
    pub fn send_in_lane(
        &mut self,
        from: HostId,
        to: HostId,
        bytes: u64,
        token: u64,
        lane: u64,
    ) -> Result<(), NoRoute> {
        let bundle = self.routes.acquire(from, to, &self.fabric, &self.model, &mut self.sharing)?;
        let route = self.routes.get(bundle);
        let bytes = bytes.saturating_add(self.model.envelope_bytes);
        let costs = self.model.on(Path::between(from, to));
        let start = self.now + route.latency * costs.latency_factor.at(bytes);
        let timer = if bytes == 0 || route.is_unlimited {
            self.routes.release(bundle, 1);
            Timer::Wake { token }
        } else {
            let work = bytes as f64 / (costs.bandwidth_factor.at(bytes) * route.weight);
            if costs.is_in_order {
                self.lanes.assign(token, lane);
            }
            Timer::Start(Departure { bundle, work, token })
        };
        self.timers.push(start, timer);
        Ok(())
    }

    /// Moves the clock to the next event and returns its token, or `None` if nothing is pending.
    ///
    /// Within an instant, flows arrive in the order they started, and then timers ring in the order
    /// they were set.
    pub fn next_event(&mut self) -> Option<u64> {
        while self.ready.is_empty() && self.run_instant(f64::MAX) {}
        self.ready.pop_front()
    }

    /// The next event that is due already, so that the clock stays.
    pub fn due_event(&mut self) -> Option<u64> {
        self.ready.pop_front()
    }

    /// Moves the clock to `time` and returns true, unless a token is due by then. In that case the
    /// clock goes no further than that token's time.
    pub fn try_advance(&mut self, time: f64) -> bool {
        while self.ready.is_empty() {
            if !self.run_instant(time) {
                self.now = self.now.max(time);
                return true;
            }
        }
        false
    }

    /// Moves to the next instant and runs its events, if there is one by `limit`.
    fn run_instant(&mut self, limit: f64) -> bool {
        let next_timer = self.timers.next_time();
        if self.sharing.is_stale() {
            // More may change in this instant, so the rates wait until the clock has to move.
            if next_timer.min(limit) <= self.now {
                return self.ring_timers(self.now);
            }
            self.sharing.solve();
            self.transfers.follow(&mut self.sharing, self.now);
        }
        let next_end = self.transfers.next_time();
        let first = next_timer.min(next_end);
        if first > limit {
            return false;
        }
        let last = end_of_instant(first).min(limit);
        if next_end <= last {
            self.end_flows(last);
        }
        self.ring_timers(last);
        true
    }

    fn end_flows(&mut self, last: f64) {
        let ready_before = self.ready.len();
        let time = self.transfers.end_through(last, &mut self.ready, |bundle, ended, left| {
            self.sharing.set_weight(bundle, f64::from(left) * self.routes.get(bundle).weight);
            self.routes.release(bundle, ended);
        });
        self.now = self.now.max(time);
        if !self.lanes.is_empty() {
            // They start with the timers of this instant.
            for &token in self.ready.range(ready_before..) {
                if let Some(next) = self.lanes.leave(token) {
                    self.timers.push(self.now, Timer::Start(next));
                }
            }
        }
    }

    /// Returns whether any rang.
    fn ring_timers(&mut self, last: f64) -> bool {
        let any = self.timers.next_time() <= last;
        while self.timers.next_time() <= last {
            self.now = self.now.max(self.timers.next_time());
            self.timers.take_next(|timer| match timer {
                Timer::Wake { token } => self.ready.push_back(token),
                Timer::Start(departure)
                    if !self.lanes.is_empty() && !self.lanes.admit(departure) => {}
                Timer::Start(Departure { bundle, work, token }) => {
                    let flows = self.transfers.start(bundle, work, token, self.now);
                    self.sharing
                        .set_weight(bundle, f64::from(flows) * self.routes.get(bundle).weight);
                }
            });
        }
        any
    }
}
