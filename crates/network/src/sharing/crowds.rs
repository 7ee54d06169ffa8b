//! Members that follow their link's level without being visited.
//!
//! A link without members needs no exact load, only proof that it is not overloaded. So a member of
//! a busy link, if its other links are all of that kind, books a higher level than it has and joins
//! the link's *crowd*. The link then knows the crowd only by its total weight, and its level moves
//! freely below the lowest of those bookings, the *ceiling*. Above it the crowd is dispersed, and
//! forms again. A link that seems overloaded first singles out the crowded bundles on it, which
//! restores their true bookings, so the levels stay exact.

use raddle_platform::LinkId;

use super::ledger::{push_term, remove_term};
use super::repair::Claim;
use super::{CrowdId, Sharing, State};
use crate::{BundleId, NONE};

/// Fewer members are quicker to visit.
const FEWEST_MEMBERS: u32 = if cfg!(test) { 3 } else { 12 };
/// A booking is at most this many times the level.
const MOST_HEADROOM: f64 = 8.0;

#[derive(Clone, Copy)]
pub(super) struct Crowd {
    level: f64,
    ceiling: f64,
    /// Its load on the link at a level of 1.
    weight: f64,
    /// The list of its bundles' terms for the link.
    first_term: u32,
    is_changed: bool,
}

impl Sharing {
    /// Reports the crowds whose level or bundles have changed since the last call.
    #[inline]
    pub fn take_changed_crowds(&mut self, mut report: impl FnMut(CrowdId, f64)) {
        for id in self.changed_crowds.drain(..) {
            let crowd = &mut self.crowds[id as usize];
            crowd.is_changed = false;
            report(id, crowd.level);
        }
    }

    pub(super) fn crowd_weight(&self, link: LinkId) -> f64 {
        self.crowds.get(self.links[link as usize].crowd as usize).map_or(0.0, |crowd| crowd.weight)
    }

    /// Gives the link's crowd its new level, and adds the members that qualify.
    pub(super) fn update_crowd(&mut self, id: LinkId, level: f64, claims: &[Claim]) {
        let link = &mut self.links[id as usize];
        let (crowd, members) = (link.crowd, link.members);
        if crowd != NONE {
            link.level = level;
            self.change_crowd(crowd).level = level;
        }
        if members >= FEWEST_MEMBERS {
            // With less headroom the crowd would be dispersed more often than it is worth.
            let least = level * (1.0 + 1.0 / f64::from(members).sqrt());
            for claim in claims {
                if self.bundles[claim.bundle as usize].bottleneck == id
                    && let Some(booking) = self.booking(claim.bundle, least, level * MOST_HEADROOM)
                {
                    self.join_crowd(claim.bundle, booking);
                }
            }
        }
    }

    /// Returns whether the link had a crowd whose ceiling is below `level`.
    pub(super) fn disperse_crowd_below(&mut self, link: LinkId, level: f64) -> bool {
        let crowd = self.links[link as usize].crowd as usize;
        let is_below = self.crowds.get(crowd).is_some_and(|crowd| crowd.ceiling < level);
        while is_below && let Some(term) = self.terms.get(self.crowds[crowd].first_term as usize) {
            self.single_out(term.bundle);
        }
        is_below
    }

    /// Takes a bundle out of its crowd and books its true level.
    pub(super) fn single_out(&mut self, id: BundleId) {
        self.leave_crowd(id);
        let level = self.links[self.bundles[id as usize].bottleneck as usize].level;
        self.book(id, level, State::Placed);
    }

    /// The level between `least` and `most` that a member can book on its other links, if any.
    fn booking(&self, id: BundleId, least: f64, most: f64) -> Option<f64> {
        let bundle = &self.bundles[id as usize];
        let mut booking = most.min(bundle.cap);
        for term in self.terms[bundle.terms()].iter().filter(|term| term.link != bundle.bottleneck)
        {
            let link = &self.links[term.link as usize];
            if link.members > 0 {
                return None;
            }
            // Half of what it could have, to leave room for bundles to come.
            let room = (link.capacity - link.load) / (term.share * bundle.weight);
            booking =
                booking.min(bundle.booked + room.min(link.even_level() - bundle.booked) / 2.0);
        }
        (booking >= least).then_some(booking)
    }

    fn join_crowd(&mut self, id: BundleId, booking: f64) {
        let (index, weight) = self.bottleneck_term(id);
        let bottleneck = self.terms[index].link as usize;
        if self.links[bottleneck].crowd == NONE {
            self.links[bottleneck].crowd = self.new_crowd(self.links[bottleneck].level);
        }
        let highest = self.links[bottleneck].highest;
        self.book(id, booking, State::Crowded);
        // None of its other links may pass for a bottleneck on the strength of this booking.
        for term in &self.terms[self.bundles[id as usize].terms()] {
            self.links[term.link as usize].highest = f64::INFINITY;
        }
        let link = &mut self.links[bottleneck];
        (link.load, link.highest) = (link.load - weight * booking, highest);
        remove_term(&mut self.terms, &mut link.first_term, index);
        let crowd = &mut self.crowds[link.crowd as usize];
        (crowd.weight, crowd.ceiling) = (crowd.weight + weight, crowd.ceiling.min(booking));
        push_term(&mut self.terms, &mut crowd.first_term, index);
    }

    /// Puts the bundle back on its bottleneck's list, at the level it has booked.
    pub(super) fn leave_crowd(&mut self, id: BundleId) {
        let (index, weight) = self.bottleneck_term(id);
        let bottleneck = self.terms[index].link as usize;
        self.change_crowd(self.links[bottleneck].crowd).weight -= weight;
        let link = &mut self.links[bottleneck];
        let crowd = &mut self.crowds[link.crowd as usize];
        remove_term(&mut self.terms, &mut crowd.first_term, index);
        push_term(&mut self.terms, &mut link.first_term, index);
        link.load += weight * self.bundles[id as usize].booked;
        if crowd.first_term == NONE {
            self.free_crowds.push(std::mem::replace(&mut link.crowd, NONE));
        }
    }

    /// A member's term for its bottleneck, and its load there at a level of 1.
    fn bottleneck_term(&self, id: BundleId) -> (usize, f64) {
        let bundle = &self.bundles[id as usize];
        let index = bundle.terms().find(|&index| self.terms[index].link == bundle.bottleneck);
        let index = index.expect("a bottleneck is on the route");
        (index, self.terms[index].share * bundle.weight)
    }

    fn new_crowd(&mut self, level: f64) -> CrowdId {
        let empty = Crowd {
            level,
            ceiling: f64::INFINITY,
            weight: 0.0,
            first_term: NONE,
            is_changed: false,
        };
        let id = self.free_crowds.pop().unwrap_or_else(|| {
            self.crowds.push(empty);
            self.crowds.len() as CrowdId - 1
        });
        *self.change_crowd(id) = Crowd { is_changed: true, ..empty };
        id
    }

    fn change_crowd(&mut self, id: CrowdId) -> &mut Crowd {
        let crowd = &mut self.crowds[id as usize];
        if !crowd.is_changed {
            crowd.is_changed = true;
            self.changed_crowds.push(id);
        }
        crowd
    }
}
