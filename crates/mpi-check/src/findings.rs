//! What was found, and where.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use raddle_binaries::{ElfFile, positions};
use serde::{Deserialize, Serialize};

use crate::Rule;

/// All occurrences at the same places. The words are those of the first.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub rule: Rule,
    pub message: String,
    pub ranks: BTreeSet<u32>,
    pub count: u64,
    /// The first is where it shows.
    pub locations: Vec<Location>,
    /// The positions of the locations that tell it from others of its rule.
    pub(crate) telling: Vec<usize>,
    /// It is set if the finding depends on how wildcards match.
    pub token: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Location {
    /// The executable or the library. Empty if the code is in neither.
    pub object: String,
    /// Of the last byte of a call, or the first of another instruction, in that file.
    pub offset: u64,
    /// What happens there.
    pub label: String,
    pub line: Option<(String, u32)>,
    /// With the offset into it.
    pub function: Option<(String, u64)>,
}

impl Finding {
    pub fn new(rule: Rule, message: String) -> Self {
        Self {
            rule,
            message,
            ranks: BTreeSet::new(),
            count: 1,
            locations: Vec::new(),
            telling: Vec::new(),
            token: None,
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        fn places(finding: &Finding) -> BTreeSet<(&str, u64)> {
            finding
                .telling
                .iter()
                .map(|&at| (&*finding.locations[at].object, finding.locations[at].offset))
                .collect()
        }
        self.rule == other.rule && places(self) == places(other)
    }
}

/// Fills in the lines and the functions. Findings that turn out to be at the same lines, as in a loop that
/// was unrolled, become one.
pub fn locate(findings: &mut Vec<Finding>) {
    let mut by_object = BTreeMap::<String, Vec<&mut Location>>::new();
    for location in findings.iter_mut().flat_map(|finding| &mut finding.locations) {
        by_object.entry(location.object.clone()).or_default().push(location);
    }
    for (object, locations) in by_object {
        let Some(layout) = ElfFile::open(Path::new(&object)).ok().and_then(|file| file.layout())
        else {
            continue;
        };
        let address = |offset: u64| {
            let within = |load: &raddle_binaries::Load| {
                (offset as usize).checked_sub(load.offset).filter(|&into| into < load.file_bytes)
            };
            layout
                .loads
                .iter()
                .find_map(|load| Some((load.address + within(load)?) as u64))
                .unwrap_or(offset)
        };
        let positions = positions(
            Path::new(&object),
            locations.iter().map(|location| address(location.offset)),
        );
        for location in locations {
            let position = &positions[&address(location.offset)];
            (location.line, location.function) = (position.line.clone(), position.function.clone());
        }
    }
    let mut firsts = BTreeMap::new();
    let mut merged = Vec::<Finding>::new();
    for finding in findings.drain(..) {
        let place = |&at: &usize| {
            let Location { object, offset, line, .. } = finding.locations[at].clone();
            line.map_or((object, offset), |(file, line)| (file, line.into()))
        };
        let key = (finding.rule.name(), finding.telling.iter().map(place).collect::<BTreeSet<_>>());
        let position = *firsts.entry(key).or_insert(merged.len());
        match merged.get_mut(position) {
            Some(first) => {
                first.ranks.extend(finding.ranks);
                first.count += finding.count;
            }
            None => merged.push(finding),
        }
    }
    *findings = merged;
}
