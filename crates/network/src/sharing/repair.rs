//! Makes links sound one at a time.

use std::cmp::Reverse;
use std::mem;

use raddle_platform::LinkId;

use super::{Sharing, State, TOLERANCE};
use crate::{BundleId, NONE};

/// Repairs may visit each term in use about this often before a refill takes over.
const VISITS_PER_TERM: f64 = if cfg!(test) { 0.3 } else { 2.0 };

/// What a bundle asks of the link under repair.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    /// Its load at a level of 1.
    weight: f64,
    /// Its cap if it is a member, and otherwise the level to which something else holds it.
    limit: f64,
    /// `NONE` for a seat.
    bundle: BundleId,
    is_member: bool,
}

impl Claim {
    fn is_held_at(&self, level: f64) -> bool {
        self.limit > level * (1.0 + TOLERANCE / 2.0)
    }
}

/// The level that fills `capacity` if each claim takes it, or its limit where that is lower.
/// Infinite if there is none.
fn water_level(capacity: f64, claims: &[Claim]) -> f64 {
    // Newton's method on a concave polyline: the level rises until it passes no further limit.
    let mut level = 0.0;
    loop {
        let (mut room, mut weight, mut next_limit) = (capacity, 0.0, f64::INFINITY);
        for claim in claims {
            if claim.limit < level {
                room -= claim.weight * claim.limit;
            } else {
                weight += claim.weight;
                next_limit = if claim.limit < next_limit { claim.limit } else { next_limit };
            }
        }
        if weight == 0.0 {
            return f64::INFINITY;
        }
        level = level.max(room / weight);
        if level <= next_limit {
            return level;
        }
    }
}

impl Sharing {
    /// Returns false if it gave up, with links left in `unsound`.
    #[inline]
    pub(super) fn repair(&mut self) -> bool {
        let mut visits = 0;
        loop {
            self.check_suspects();
            if visits as f64 > VISITS_PER_TERM * self.terms_in_use as f64 {
                return self.unsound.is_empty();
            }
            let Some(Reverse((_, id))) = self.unsound.pop() else { return true };
            if !self.links[id as usize].is_sound() {
                self.share_out(id);
                visits += 1 + self.claims.len();
            }
            self.links[id as usize].is_suspect = false;
        }
    }

    #[inline]
    fn check_suspects(&mut self) {
        for id in self.suspects.drain(..) {
            let link = &mut self.links[id as usize];
            if link.is_sound() {
                link.is_suspect = false;
            } else {
                let level = if link.members > 0 { link.level } else { link.even_level() };
                // A seated crowd may yet be lowered by its bottleneck, which must come first.
                let seated =
                    self.crowds.get(link.crowd as usize).filter(|crowd| crowd.bottleneck != id);
                let level = seated.map_or(level, |crowd| level.max(crowd.level.next_up()));
                self.unsound.push(Reverse((level.to_bits(), id)));
            }
        }
    }

    /// Finds the link's level, gives it to its members, and makes members of the bundles above it.
    fn share_out(&mut self, id: LinkId) {
        let level = self.find_level(id);
        let claims = mem::take(&mut self.claims);
        let (mut load, mut weight, mut highest) = (0.0, 0.0, 0.0);
        for claim in &claims {
            let is_held = claim.is_held_at(level);
            let booked = if is_held { level } else { claim.limit };
            if is_held && claim.bundle == NONE {
                self.set_crowd_level(self.links[id as usize].crowd, level);
            } else if is_held || claim.is_member {
                self.place(claim.bundle, if is_held { id } else { NONE }, booked);
            }
            load += claim.weight * booked;
            weight += claim.weight;
            highest = if booked > highest { booked } else { highest };
        }
        let link = &mut self.links[id as usize];
        (link.load, link.weight, link.highest) = (load, weight, highest);
        self.gather_crowd(
            id,
            claims.iter().map(|claim| claim.bundle).filter(|&bundle| bundle != NONE),
        );
        self.claims = claims;
    }

    /// Leaves the link's claims in `claims`.
    fn find_level(&mut self, id: LinkId) -> f64 {
        loop {
            self.claims.clear();
            let mut index = self.links[id as usize].first_term;
            while let Some(&term) = self.terms.get(index as usize) {
                if self.bundles[term.bundle as usize].state == State::Crowded {
                    self.single_out(term.bundle);
                }
                let bundle = &self.bundles[term.bundle as usize];
                let is_member = bundle.bottleneck == id;
                let limit = if is_member { bundle.cap } else { bundle.booked };
                self.claims.push(Claim {
                    weight: term.share * bundle.weight,
                    limit,
                    bundle: term.bundle,
                    is_member,
                });
                index = term.next;
            }
            let seat = self.seated_crowd(id).map(|crowd| {
                let is_member = crowd.bottleneck == id;
                let limit = if is_member { crowd.ceiling } else { crowd.level };
                Claim { weight: self.seats[id as usize].weight, limit, bundle: NONE, is_member }
            });
            self.claims.extend(seat);
            let level = water_level(self.links[id as usize].capacity, &self.claims);
            // A crowd stays together only while its own bottleneck, and no other, holds it back.
            if seat.is_none_or(|seat| seat.is_held_at(level) == seat.is_member) {
                return level;
            }
            self.clear_seat(id);
        }
    }
}
