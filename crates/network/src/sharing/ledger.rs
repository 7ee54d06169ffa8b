//! Keeps each link's list and sums in step with its bundles, and notes the links to check.

use raddle_platform::LinkId;

use super::{Bundle, Link, Sharing, State, Term};
use crate::{BundleId, NONE};

#[inline]
pub(super) fn push_term(terms: &mut [Term], first: &mut u32, index: usize) {
    (terms[index].previous, terms[index].next) = (NONE, *first);
    if let Some(next) = terms.get_mut(*first as usize) {
        next.previous = index as u32;
    }
    *first = index as u32;
}

#[inline]
pub(super) fn remove_term(terms: &mut [Term], first: &mut u32, index: usize) {
    let Term { previous, next, .. } = terms[index];
    *terms.get_mut(previous as usize).map_or(first, |previous| &mut previous.next) = next;
    if let Some(next) = terms.get_mut(next as usize) {
        next.previous = previous;
    }
}

impl Link {
    /// Changes its load, for bundles that are now at `level`.
    #[inline]
    pub(super) fn add_load(
        &mut self,
        id: LinkId,
        load: f64,
        level: f64,
        suspects: &mut Vec<LinkId>,
    ) {
        self.load += load;
        self.highest = if level > self.highest { level } else { self.highest };
        if !self.is_suspect && (self.members > 0 || self.is_overloaded()) {
            self.is_suspect = true;
            suspects.push(id);
        }
    }
}

impl Bundle {
    #[inline]
    pub(super) fn note_change(&mut self, id: BundleId, changed: &mut Vec<BundleId>) {
        if !self.is_changed {
            self.is_changed = true;
            changed.push(id);
        }
    }
}

impl Sharing {
    /// Puts an arriving bundle on its links.
    #[inline]
    pub(super) fn enter(&mut self, id: BundleId) {
        let bundle = &mut self.bundles[id as usize];
        (bundle.booked, bundle.bottleneck) = (0.0, NONE);
        self.terms_in_use += bundle.terms().len();
        for index in bundle.terms() {
            let term = self.terms[index];
            let link = &mut self.links[term.link as usize];
            link.weight += term.share * bundle.weight;
            link.unplaced_weight += term.share * bundle.weight;
            push_term(&mut self.terms, &mut link.first_term, index);
        }
    }

    /// Takes a placed bundle off its links.
    #[inline]
    pub(super) fn withdraw(&mut self, id: BundleId) {
        if self.bundles[id as usize].state == State::Crowded {
            self.leave_crowd(id);
        }
        self.set_bottleneck(id, NONE);
        let bundle = &mut self.bundles[id as usize];
        bundle.state = State::Absent;
        self.terms_in_use -= bundle.terms().len();
        for index in bundle.terms() {
            let term = self.terms[index];
            let link = &mut self.links[term.link as usize];
            remove_term(&mut self.terms, &mut link.first_term, index);
            if link.first_term == NONE && link.crowd == NONE {
                // Rounding errors end here.
                (link.load, link.weight, link.unplaced_weight, link.highest) = (0.0, 0.0, 0.0, 0.0);
            } else {
                link.weight -= term.share * bundle.weight;
                link.add_load(
                    term.link,
                    -term.share * bundle.weight * bundle.booked,
                    0.0,
                    &mut self.suspects,
                );
            }
        }
    }

    /// Gives a bundle outside any crowd a level, which is also its bottleneck's.
    #[inline]
    pub(super) fn place(&mut self, id: BundleId, bottleneck: LinkId, level: f64) {
        self.set_bottleneck(id, bottleneck);
        if let Some(link) = self.links.get_mut(bottleneck as usize) {
            link.level = level;
        }
        let bundle = &mut self.bundles[id as usize];
        let rate_change = bundle.weight * (level - bundle.booked);
        let placed_weight = if bundle.state == State::Arriving { bundle.weight } else { 0.0 };
        (bundle.booked, bundle.state) = (level, State::Placed);
        for term in &self.terms[bundle.terms()] {
            let link = &mut self.links[term.link as usize];
            link.unplaced_weight -= term.share * placed_weight;
            link.add_load(term.link, term.share * rate_change, level, &mut self.suspects);
        }
        bundle.note_change(id, &mut self.changed_bundles);
    }

    #[inline]
    fn set_bottleneck(&mut self, id: BundleId, bottleneck: LinkId) {
        let old = std::mem::replace(&mut self.bundles[id as usize].bottleneck, bottleneck);
        if let Some(link) = self.links.get_mut(bottleneck as usize) {
            link.members += 1;
        }
        if let Some(link) = self.links.get_mut(old as usize) {
            link.members -= 1;
            if link.members == 0 {
                link.level = f64::INFINITY;
            }
        }
    }
}
