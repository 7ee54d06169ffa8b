//! Members that follow their link's level without being visited: its *crowd*.
//!
//! The other links of a crowded bundle count it in one of two ways.
//!
//! - A link that carries many of them gives the crowd a *seat*, as the bottleneck itself does. It
//!   knows them only by their total weight, and each new level updates its load exactly.
//! - A link without members needs no exact load, only proof that it is not overloaded. There the
//!   bundle books a higher level than it has, and the crowd moves freely below the lowest such
//!   booking, its *ceiling*. Above that it is dispersed, and forms again.
//!
//! A link under repair singles out the bundles that booked too much, and those of a seat that it has
//! to hold back. So the levels stay exact.

use raddle_platform::LinkId;

use super::ledger::{push_term, remove_term};
use super::{CrowdId, Sharing, State, Term};
use crate::{BundleId, NONE};

/// Fewer bundles are quicker to visit.
const FEWEST_BUNDLES: u32 = if cfg!(test) { 3 } else { 12 };
/// A booking is at most this many times the level.
const MOST_HEADROOM: f64 = 8.0;
/// A link that cannot book this many times the level gives a seat instead, if it may.
const AMPLE_HEADROOM: f64 = 2.0;

#[derive(Default)]
pub(super) struct Crowd {
    pub bottleneck: LinkId,
    pub level: f64,
    pub ceiling: f64,
    /// The links on which it has a seat.
    seats: Vec<LinkId>,
    is_changed: bool,
}

/// The bundles of one crowd on one link.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    /// Their load at a level of 1.
    pub weight: f64,
    first_term: u32,
}

impl Seat {
    pub const EMPTY: Self = Self { weight: 0.0, first_term: NONE };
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

    /// The crowd with a seat on the link, which may be its own.
    #[inline]
    pub(super) fn seated_crowd(&self, link: LinkId) -> Option<&Crowd> {
        self.crowds.get(self.links[link as usize].crowd as usize)
    }

    pub(super) fn set_crowd_level(&mut self, id: CrowdId, level: f64) {
        let change = level - std::mem::replace(&mut self.change_crowd(id).level, level);
        let crowd = &self.crowds[id as usize];
        self.links[crowd.bottleneck as usize].level = level;
        for &link in &crowd.seats {
            let load = self.seats[link as usize].weight * change;
            self.links[link as usize].add_load(link, load, level, &mut self.suspects);
        }
    }

    /// Adds those of the candidates that qualify to the link's crowd.
    pub(super) fn gather_crowd(
        &mut self,
        link: LinkId,
        candidates: impl Iterator<Item = BundleId>,
    ) {
        let members = self.links[link as usize].members;
        if members < FEWEST_BUNDLES {
            return;
        }
        // With less headroom the crowd would be dispersed more often than it is worth.
        let least = self.links[link as usize].level * (1.0 + 1.0 / f64::from(members).sqrt());
        for id in candidates {
            if self.bundles[id as usize].bottleneck == link
                && let Some(booking) = self.plan_booking(id, least)
            {
                self.join_crowd(id, booking);
            }
        }
    }

    /// Singles out every bundle of the link's seat. For a bottleneck's own, that disperses the crowd.
    pub(super) fn clear_seat(&mut self, link: LinkId) {
        while let Some(term) = self.terms.get(self.seats[link as usize].first_term as usize) {
            self.single_out(term.bundle);
        }
    }

    pub(super) fn single_out(&mut self, id: BundleId) {
        self.leave_crowd(id);
        self.bundles[id as usize].note_change(id, &mut self.changed_bundles);
    }

    /// Notes which of a member's terms would be seated, and returns the level that it could book on
    /// the others, if that is at least `least`.
    fn plan_booking(&mut self, id: BundleId, least: f64) -> Option<f64> {
        let bundle = &self.bundles[id as usize];
        let level = bundle.booked;
        let mut booking = bundle.cap.min(level * MOST_HEADROOM);
        for index in bundle.terms() {
            let term = &self.terms[index];
            let (link, weight) = (&self.links[term.link as usize], term.share * bundle.weight);
            // Half of what it could have, to leave room for bundles to come.
            let rise = ((link.capacity - link.load) / weight).min(link.even_level() - level) / 2.0;
            let offer = if link.members == 0 { level + rise } else { level };
            self.is_seated[index] = term.link == bundle.bottleneck
                || match self.seated_crowd(term.link) {
                    Some(crowd) => crowd.bottleneck == bundle.bottleneck,
                    None => {
                        offer < level * AMPLE_HEADROOM
                            && link.weight >= weight * f64::from(FEWEST_BUNDLES)
                    }
                };
            if !self.is_seated[index] {
                booking = booking.min(offer);
            }
            if booking < least {
                return None;
            }
        }
        Some(booking)
    }

    fn join_crowd(&mut self, id: BundleId, booking: f64) {
        let bundle = self.bundles[id as usize];
        let crowd = self.own_crowd(bundle.bottleneck);
        for index in bundle.terms() {
            let Term { link: link_id, share, .. } = self.terms[index];
            let (link, weight) = (&mut self.links[link_id as usize], share * bundle.weight);
            if self.is_seated[index] {
                if std::mem::replace(&mut link.crowd, crowd) == NONE {
                    self.crowds[crowd as usize].seats.push(link_id);
                }
                let seat = &mut self.seats[link_id as usize];
                seat.weight += weight;
                remove_term(&mut self.terms, &mut link.first_term, index);
                push_term(&mut self.terms, &mut seat.first_term, index);
            } else {
                // The infinite level keeps the link from passing for a bottleneck on this booking.
                link.add_load(
                    link_id,
                    weight * (booking - bundle.booked),
                    f64::INFINITY,
                    &mut self.suspects,
                );
            }
        }
        let crowd = self.change_crowd(crowd);
        crowd.ceiling = crowd.ceiling.min(booking);
        let bundle = &mut self.bundles[id as usize];
        (bundle.booked, bundle.state) = (booking, State::Crowded);
        bundle.note_change(id, &mut self.changed_bundles);
    }

    /// Puts the bundle back on its links' lists, at its true level.
    pub(super) fn leave_crowd(&mut self, id: BundleId) {
        let bundle = self.bundles[id as usize];
        let crowd = self.links[bundle.bottleneck as usize].crowd;
        let level = self.change_crowd(crowd).level;
        let seats = &mut self.crowds[crowd as usize].seats;
        for index in bundle.terms() {
            let Term { link: link_id, share, .. } = self.terms[index];
            let (link, weight) = (&mut self.links[link_id as usize], share * bundle.weight);
            if self.is_seated[index] {
                let seat = &mut self.seats[link_id as usize];
                seat.weight -= weight;
                remove_term(&mut self.terms, &mut seat.first_term, index);
                push_term(&mut self.terms, &mut link.first_term, index);
                if seat.first_term == NONE {
                    (*seat, link.crowd) = (Seat::EMPTY, NONE);
                    seats.retain(|&link| link != link_id);
                }
            } else {
                link.add_load(link_id, weight * (level - bundle.booked), level, &mut self.suspects);
            }
        }
        if seats.is_empty() {
            self.free_crowds.push(crowd);
        }
        let bundle = &mut self.bundles[id as usize];
        (bundle.booked, bundle.state) = (level, State::Placed);
    }

    /// The link's crowd, or a new one. A link has one seat, so another's crowd has to give way.
    fn own_crowd(&mut self, link: LinkId) -> CrowdId {
        if self.seated_crowd(link).is_some_and(|crowd| crowd.bottleneck == link) {
            return self.links[link as usize].crowd;
        }
        self.clear_seat(link);
        let id = self.free_crowds.pop().unwrap_or_else(|| {
            self.crowds.push(Crowd::default());
            self.crowds.len() as CrowdId - 1
        });
        let crowd = &mut self.crowds[id as usize];
        (crowd.bottleneck, crowd.level, crowd.ceiling) =
            (link, self.links[link as usize].level, f64::INFINITY);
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
