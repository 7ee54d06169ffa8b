//! Progressive filling: all levels rise together, and each stops at its cap or when a link fills.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use raddle_platform::LinkId;

use super::{Sharing, State, TOLERANCE, Term};
use crate::{BundleId, NONE};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Cap(BundleId),
    Link(LinkId),
}

impl Sharing {
    /// Solves from scratch everything that is connected to an unsound link.
    #[cold]
    pub(super) fn refill(&mut self) {
        let (links, bundles) = self.lift_component();
        for &id in &bundles {
            self.enter(id);
            self.bundles[id as usize].state = State::Arriving;
        }
        let caps = bundles.iter().map(|&id| (self.bundles[id as usize].cap, Stop::Cap(id)));
        let fills = links.iter().map(|&id| (self.links[id as usize].even_level(), Stop::Link(id)));
        let mut stops: BinaryHeap<_> =
            caps.chain(fills).map(|(level, stop)| Reverse((level.to_bits(), stop))).collect();

        let mut unplaced = bundles.len();
        let mut rising = Vec::new();
        while unplaced > 0
            && let Some(Reverse((bits, stop))) = stops.pop()
        {
            let level = f64::from_bits(bits);
            rising.clear();
            let bottleneck = match stop {
                Stop::Cap(id) => {
                    rising
                        .extend((self.bundles[id as usize].state == State::Arriving).then_some(id));
                    NONE
                }
                Stop::Link(id) => {
                    let fills_at = self.fills_at(id, &mut rising);
                    if !rising.is_empty() && fills_at > level * (1.0 + TOLERANCE / 1024.0) {
                        stops.push(Reverse((fills_at.to_bits(), stop)));
                        continue;
                    }
                    id
                }
            };
            unplaced -= rising.len();
            for &id in &rising {
                self.place(id, bottleneck, level);
            }
        }
        for id in links {
            self.links[id as usize].is_suspect = false;
        }
    }

    /// Withdraws the bundles connected to an unsound link. Returns their links, all suspect, and them.
    fn lift_component(&mut self) -> (Vec<LinkId>, Vec<BundleId>) {
        let mut links: Vec<LinkId> = self.unsound.drain().map(|Reverse((_, id))| id).collect();
        let mut bundles = Vec::new();
        let mut visited = 0;
        while let Some(&link) = links.get(visited) {
            visited += 1;
            self.clear_seat(link);
            while let Some(&Term { bundle, .. }) =
                self.terms.get(self.links[link as usize].first_term as usize)
            {
                self.withdraw(bundle);
                bundles.push(bundle);
                for term in &self.terms[self.bundles[bundle as usize].terms()] {
                    if !std::mem::replace(&mut self.links[term.link as usize].is_suspect, true) {
                        links.push(term.link);
                    }
                }
            }
            links.append(&mut self.suspects);
        }
        (links, bundles)
    }

    /// Collects the link's bundles that have no level yet, and returns the level at which they fill it.
    fn fills_at(&self, id: LinkId, rising: &mut Vec<BundleId>) -> f64 {
        let link = &self.links[id as usize];
        let (mut index, mut weight) = (link.first_term, 0.0);
        while let Some(term) = self.terms.get(index as usize) {
            let bundle = &self.bundles[term.bundle as usize];
            if bundle.state == State::Arriving {
                rising.push(term.bundle);
                weight += term.share * bundle.weight;
            }
            index = term.next;
        }
        (link.capacity - link.load) / weight
    }
}
