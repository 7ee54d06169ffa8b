//! The groups and events that were asked for, with the counters that serve them.

use serde::{Deserialize, Serialize};

use crate::fitting::Bundle;
use crate::formula::Formula;
use crate::{Counter, Reach};

#[derive(Clone, Default)]
pub struct Request {
    /// Names, files, or lists of events.
    pub groups: Vec<String>,
    /// Lists.
    pub events: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Event {
    pub name: String,
    /// What a LIKWID file calls its counter.
    pub label: Option<String>,
    /// Whose sum it is.
    pub counters: Vec<usize>,
    pub problem: Option<String>,
}

#[derive(Clone)]
pub struct Metric {
    pub name: String,
    pub(crate) formula: Formula,
    /// Why it is only that.
    pub estimate: Option<String>,
    pub problem: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub about: String,
    pub events: Vec<usize>,
    #[serde(skip)]
    pub metrics: Vec<Metric>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub groups: Vec<Group>,
    pub events: Vec<Event>,
    pub counters: Vec<Counter>,
    pub(crate) bundles: Vec<Bundle>,
    pub(crate) kinds_of_core: usize,
}

impl Plan {
    pub(crate) fn number_of(&mut self, counter: &Counter) -> usize {
        self.counters.iter().position(|known| known == counter).unwrap_or_else(|| {
            self.counters.push(counter.clone());
            self.counters.len() - 1
        })
    }

    /// The sets of counters that count together, each with how many sets take turns on its unit.
    pub fn sets(&self) -> impl Iterator<Item = (&[usize], usize)> {
        let unit = |bundle: &Bundle| {
            (&self.counters[bundle.counters[0]].pmu, &self.counters[bundle.counters[0]].reach)
        };
        let wanted = || self.bundles.iter().filter(|bundle| !bundle.is_clock);
        wanted().map(move |bundle| {
            let rivals = wanted()
                .filter(|other| unit(other) == unit(bundle) && *unit(other).1 != Reach::Thread)
                .count();
            (&bundle.counters[..], rivals.max(1))
        })
    }

    pub(crate) fn most_turns(&self) -> usize {
        self.sets()
            .filter(|set| matches!(self.counters[set.0[0]].reach, Reach::Core(_)))
            .map(|set| set.1)
            .max()
            .unwrap_or(0)
    }
}
