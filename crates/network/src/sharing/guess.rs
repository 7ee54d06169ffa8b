//! A first level for each arriving bundle, from the sums on its links alone.

use super::{Link, Sharing, TOLERANCE};
use crate::NONE;

impl Link {
    /// The level that an arriving bundle may expect of it.
    #[inline]
    fn offer(&self) -> f64 {
        if self.members > 0 {
            return self.level;
        }
        // Where only rounding tells them apart, the even level keeps equal bundles equal.
        let room = self.capacity - self.load;
        let has_more =
            room * self.weight > self.capacity * self.unplaced_weight * (1.0 + TOLERANCE);
        if has_more { room / self.unplaced_weight.abs() } else { self.even_level() }
    }
}

impl Sharing {
    #[inline]
    pub(super) fn guess(&mut self) {
        for index in 0..self.arrivals.len() {
            self.enter(self.arrivals[index]);
        }
        for index in 0..self.arrivals.len() {
            let id = self.arrivals[index];
            let bundle = &self.bundles[id as usize];
            let (mut bottleneck, mut level) = (NONE, bundle.cap);
            for term in &self.terms[bundle.terms()] {
                let mut offer = self.links[term.link as usize].offer();
                // A link that only seats a crowd should not take it over from its bottleneck.
                if let Some(crowd) = self.seated_crowd(term.link)
                    && self.links[term.link as usize].members == 0
                {
                    offer = offer.max(crowd.level * (1.0 + TOLERANCE));
                }
                if offer < level * (1.0 - TOLERANCE / 4.0) {
                    (bottleneck, level) = (term.link, offer);
                }
            }
            self.place(id, bottleneck, level);
        }
        self.arrivals.clear();
    }
}
