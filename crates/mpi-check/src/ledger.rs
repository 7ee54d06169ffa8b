//! What all rules share: the findings so far, the places in the program, and the clocks.

use std::fmt::{Arguments, Display};

use raddle_mpi::Caller;
use raddle_rank_link::Host;
use rustc_hash::FxHashMap;

use crate::clocks::Clocks;
use crate::sites::{Site, Sites};
use crate::{Finding, Rule};

/// A place, and what happens there.
pub(crate) type Note<'a> = (Caller, &'a dyn Display);

pub(crate) struct Ledger {
    pub(crate) host: &'static dyn Host,
    pub(crate) sites: Sites,
    pub(crate) clocks: Clocks,
    /// Each rank's present call, or its last.
    pub(crate) calls: Vec<Caller>,
    pub(crate) findings: Vec<Finding>,
    positions: FxHashMap<(Rule, Vec<Site>), usize>,
    /// After some errors, further ones are only their consequences.
    pub(crate) is_closed: bool,
    on_finding: Box<dyn Fn(&Finding)>,
}

impl Ledger {
    pub(crate) fn new(
        host: &'static dyn Host,
        ranks: usize,
        on_finding: Box<dyn Fn(&Finding)>,
    ) -> Self {
        Self {
            host,
            sites: Sites::new(host, ranks),
            clocks: Clocks::new(ranks),
            calls: vec![Caller::default(); ranks],
            findings: Vec::new(),
            positions: FxHashMap::default(),
            is_closed: false,
            on_finding,
        }
    }

    /// It is a repeat of any finding of the rule at the same places.
    pub(crate) fn report(&mut self, rule: Rule, message: Arguments, at: Caller, notes: &[Note]) {
        let places = [&[(at, &"" as &dyn Display)], notes].concat();
        self.report_at(rule, message, &places, 0..places.len());
    }

    /// Only the `telling` places make it another finding.
    #[cold]
    pub(crate) fn report_at(
        &mut self,
        rule: Rule,
        message: Arguments,
        places: &[Note],
        telling: std::ops::Range<usize>,
    ) -> Option<&mut Finding> {
        let sites: Vec<Site> = places.iter().map(|place| self.sites.of(place.0)).collect();
        let mut key = (rule, sites[telling.clone()].to_vec());
        key.1.sort_unstable();
        key.1.dedup();
        let ranks = places.iter().map(|place| place.0.rank);
        if let Some(&position) = self.positions.get(&key) {
            let finding = &mut self.findings[position];
            finding.ranks.extend(ranks);
            finding.count += 1;
            return Some(finding);
        }
        if self.is_closed {
            return None;
        }
        self.positions.insert(key, self.findings.len());
        let locations = sites
            .iter()
            .zip(places)
            .map(|(&site, place)| self.sites.location(site, place.1.to_string()));
        let finding = self.findings.push_mut(Finding {
            ranks: ranks.collect(),
            locations: locations.collect(),
            telling: telling.collect(),
            ..Finding::new(rule, message.to_string())
        });
        (self.on_finding)(finding);
        Some(finding)
    }
}

/// Grows the table to have the entry.
#[inline]
pub(crate) fn entry<T: Default>(table: &mut Vec<T>, number: u32) -> &mut T {
    if number as usize >= table.len() {
        table.resize_with(number as usize + 1, T::default);
    }
    &mut table[number as usize]
}
