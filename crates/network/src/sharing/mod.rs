//! Weighted max-min fairness, kept up to date as bundles come and go.
//!
//! A bundle's rate is its weight times its *level*, and it loads each of its links with a fixed
//! share of that rate. The levels are max-min fair exactly when no link is overloaded and each bundle
//! is either at its cap or has a *bottleneck*: a full link on which no level is higher (Bertsekas and
//! Gallager, *Data Networks*, 6.5.2). The bundles that a link holds back are its *members*, and all
//! have the link's level.
//!
//! That condition can be checked link by link from running sums, so a solve visits only the links
//! where it may have broken. A link with room to spare passes no change on. There are three steps:
//!
//! 1. `guess` gives each new bundle the lowest level that its links offer. For a lone message, or a
//!    regular round of them, that is already the answer.
//! 2. `repair` takes the unsound links, lowest level first, and shares out each one afresh. That
//!    changes the load on others, which are checked in turn, until none is unsound.
//! 3. `refill` solves the whole connected component by progressive filling. It takes over if repairs
//!    have cost about as much as it would, which bounds the worst case and ensures an end.
//!
//! A link with thousands of members changes its level whenever one leaves. `crowds` spares it from
//! visiting them all.

mod crowds;
mod guess;
mod ledger;
mod refill;
mod repair;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use raddle_platform::LinkId;

use crate::{BundleId, NONE};
use crowds::{Crowd, Seat};
use repair::Claim;

pub type CrowdId = u32;

/// Loads and levels this close, relatively, are equal. It is above the rounding error in a sum over
/// a hundred thousand bundles.
const TOLERANCE: f64 = 1e-10;

pub enum Pace {
    Level(f64),
    /// Whatever level this crowd has.
    Crowd(CrowdId),
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Link {
    capacity: f64,
    /// What its bundles have booked.
    load: f64,
    /// The load that a level of 1 would make: of all its bundles, and of those without a level yet.
    weight: f64,
    unplaced_weight: f64,
    /// Infinite if it has no members.
    level: f64,
    /// No booking on it is at a higher level.
    highest: f64,
    /// The list of its bundles, but for those in its seat.
    first_term: u32,
    members: u32,
    /// The crowd that has its seat, or `NONE`.
    crowd: CrowdId,
    /// Whether it is in `suspects` or `unsound`.
    is_suspect: bool,
}

/// A bundle's use of a link.
#[derive(Clone, Copy, Default)]
struct Term {
    share: f64,
    link: LinkId,
    bundle: BundleId,
    next: u32,
    previous: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Absent,
    /// In `arrivals`, without a level.
    Arriving,
    Placed,
    /// Placed, and in its bottleneck's crowd.
    Crowded,
}

#[derive(Clone, Copy, Default)]
struct Bundle {
    weight: f64,
    /// The highest level it may have.
    cap: f64,
    /// The level at which its links count it. That is its true level, unless it is in a crowd.
    booked: f64,
    /// `NONE` if it is at its cap.
    bottleneck: LinkId,
    first_term: u32,
    term_count: u32,
    /// How many terms fit in its part of `terms`.
    term_room: u32,
    state: State,
    is_changed: bool,
}

#[derive(Default)]
pub struct Sharing {
    links: Vec<Link>,
    bundles: Vec<Bundle>,
    terms: Vec<Term>,
    crowds: Vec<Crowd>,
    free_crowds: Vec<CrowdId>,
    /// By link.
    seats: Vec<Seat>,
    /// By term, for crowded bundles.
    is_seated: Vec<bool>,
    is_stale: bool,
    /// How many terms the bundles on the links have.
    terms_in_use: usize,
    arrivals: Vec<BundleId>,
    /// Links to check.
    suspects: Vec<LinkId>,
    /// Links that failed the check, by the bits of a level.
    unsound: BinaryHeap<Reverse<(u64, LinkId)>>,
    /// Kept for its memory.
    claims: Vec<Claim>,
    changed_bundles: Vec<BundleId>,
    changed_crowds: Vec<CrowdId>,
}

impl Link {
    fn idle(capacity: f64) -> Self {
        Self {
            capacity,
            load: 0.0,
            weight: 0.0,
            unplaced_weight: 0.0,
            level: f64::INFINITY,
            highest: 0.0,
            first_term: NONE,
            members: 0,
            crowd: NONE,
            is_suspect: false,
        }
    }

    fn is_overloaded(&self) -> bool {
        self.load > self.capacity * (1.0 + TOLERANCE)
    }

    /// Whether its sums prove that it meets the condition.
    fn is_sound(&self) -> bool {
        let is_full = self.load >= self.capacity * (1.0 - TOLERANCE);
        let is_bottleneck = is_full && self.highest <= self.level * (1.0 + TOLERANCE);
        !self.is_overloaded() && (self.members == 0 || is_bottleneck)
    }

    /// The level that fills it if all its bundles have it. Its own level is never lower.
    fn even_level(&self) -> f64 {
        self.capacity / self.weight
    }
}

impl Bundle {
    fn terms(&self) -> Range<usize> {
        self.first_term as usize..self.first_term as usize + self.term_count as usize
    }
}

impl Sharing {
    pub fn new(capacities: impl Iterator<Item = f64>) -> Self {
        let links: Vec<_> = capacities.map(Link::idle).collect();
        Self { seats: vec![Seat::EMPTY; links.len()], links, ..Self::default() }
    }

    /// Gives a bundle of no weight its links, each once, and its cap.
    pub fn define(&mut self, id: BundleId, shares: &[(LinkId, f64)], cap: f64) {
        if self.bundles.len() <= id as usize {
            self.bundles.resize(id as usize + 1, Bundle::default());
        }
        let bundle = &mut self.bundles[id as usize];
        (bundle.cap, bundle.term_count) = (cap, shares.len() as u32);
        if bundle.term_room < bundle.term_count {
            // Doubling bounds the room that is left behind.
            bundle.term_room = bundle.term_count.max(2 * bundle.term_room);
            bundle.first_term =
                u32::try_from(self.terms.len()).expect("too many messages in flight");
            self.terms.resize(self.terms.len() + bundle.term_room as usize, Term::default());
            self.is_seated.resize(self.terms.len(), false);
        }
        for (term, &(link, share)) in self.terms[bundle.terms()].iter_mut().zip(shares) {
            *term = Term { share, link, bundle: id, next: NONE, previous: NONE };
        }
    }

    /// A weight of 0 takes the bundle away, which must have been through a solve.
    #[inline]
    pub fn set_weight(&mut self, id: BundleId, weight: f64) {
        self.is_stale = true;
        if matches!(self.bundles[id as usize].state, State::Placed | State::Crowded) {
            self.withdraw(id);
        }
        let bundle = &mut self.bundles[id as usize];
        bundle.weight = weight;
        if weight > 0.0 && bundle.state == State::Absent {
            bundle.state = State::Arriving;
            self.arrivals.push(id);
        }
    }

    /// Whether a weight was set since the last solve.
    #[inline]
    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    #[inline]
    pub fn solve(&mut self) {
        self.is_stale = false;
        self.guess();
        if !self.repair() {
            self.refill();
        }
    }

    #[inline]
    pub fn crowd_count(&self) -> usize {
        self.crowds.len()
    }

    /// Reports the bundles whose weight or pace has changed since the last call.
    #[inline]
    pub fn take_changed_bundles(&mut self, mut report: impl FnMut(BundleId, Pace)) {
        for id in self.changed_bundles.drain(..) {
            let bundle = &mut self.bundles[id as usize];
            bundle.is_changed = false;
            let pace = match bundle.state {
                State::Crowded => Pace::Crowd(self.links[bundle.bottleneck as usize].crowd),
                _ => Pace::Level(bundle.booked),
            };
            report(id, pace);
        }
    }
}
