//! Messages that take turns, as those of one connection do, instead of sharing its bandwidth.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::Departure;

struct Lane {
    /// The token whose turn it is.
    flowing: u64,
    waiting: VecDeque<Departure>,
}

#[derive(Default)]
pub struct Lanes {
    /// Of each message that is in one, by its token.
    lane_of: FxHashMap<u64, u64>,
    busy: FxHashMap<u64, Lane>,
}

impl Lanes {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.lane_of.is_empty()
    }

    pub fn assign(&mut self, token: u64, lane: u64) {
        self.lane_of.insert(token, lane);
    }

    /// Returns whether the message may flow now. If not, it is kept.
    pub fn admit(&mut self, departure: Departure) -> bool {
        let Some(&lane) = self.lane_of.get(&departure.token) else { return true };
        let Lane { flowing, waiting } = self
            .busy
            .entry(lane)
            .or_insert(Lane { flowing: departure.token, waiting: VecDeque::new() });
        if *flowing != departure.token {
            waiting.push_back(departure);
        }
        *flowing == departure.token
    }

    /// Returns the message whose turn comes when this one's flow has ended.
    pub fn leave(&mut self, token: u64) -> Option<Departure> {
        let lane = self.lane_of.remove(&token)?;
        let Lane { flowing, waiting } = self.busy.get_mut(&lane)?;
        let next = waiting.pop_front();
        match next {
            Some(next) => *flowing = next.token,
            None => _ = self.busy.remove(&lane),
        }
        next
    }
}
