//! Ranges of addresses, found by what they overlap. Each is in a group, and a search skips whole groups.

use std::collections::BTreeMap;
use std::ops::Range;

/// So many are kept in a plain list.
const FEW: usize = 32;

#[derive(Default)]
pub(crate) struct Spans {
    few: Vec<Entry>,
    /// By group and length's power of two, which bounds how far before a range an overlap can start. Then
    /// the end, by the start and the id.
    many: BTreeMap<(u32, u32), BTreeMap<(u64, u32), u64>>,
}

struct Entry {
    range: Range<u64>,
    group: u32,
    id: u32,
}

fn power(range: &Range<u64>) -> u32 {
    (range.end.saturating_sub(range.start) | 1).ilog2()
}

impl Spans {
    #[inline]
    pub(crate) fn insert(&mut self, range: Range<u64>, group: u32, id: u32) {
        if self.few.len() < FEW {
            return self.few.push(Entry { range, group, id });
        }
        self.many.entry((group, power(&range))).or_default().insert((range.start, id), range.end);
    }

    #[inline]
    pub(crate) fn remove(&mut self, range: Range<u64>, group: u32, id: u32) {
        if let Some(position) = self.few.iter().position(|entry| entry.id == id) {
            self.few.swap_remove(position);
        } else if let Some(alike) = self.many.get_mut(&(group, power(&range))) {
            alike.remove(&(range.start, id));
            if alike.is_empty() {
                self.many.remove(&(group, power(&range)));
            }
        }
    }

    /// The ids of those that overlap `range`.
    #[inline]
    pub(crate) fn find(&self, range: Range<u64>, is_wanted: impl Fn(u32) -> bool) -> Vec<u32> {
        let mut found = Vec::new();
        for entry in &self.few {
            if (entry.range.start < range.end) & (range.start < entry.range.end)
                && is_wanted(entry.group)
            {
                found.push(entry.id);
            }
        }
        for (&(_, power), alike) in
            self.many.iter().filter(|alike| is_wanted(alike.0.0) && !range.is_empty())
        {
            let earliest = range.start.saturating_sub(u64::MAX >> (63 - power));
            let near = alike.range((earliest, 0)..(range.end, 0));
            found.extend(near.filter(|&(_, &end)| end > range.start).map(|(key, _)| key.1));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn finds_what_a_plain_list_would(steps in prop::collection::vec((0..4usize, 0..500u64, 1..70u64, 0..3u32), 0..300)) {
            let (mut spans, mut list) = (Spans::default(), Vec::<Entry>::new());
            for (id, (action, start, length, group)) in (0..).zip(steps) {
                let range = start..start + length;
                let mut found = spans.find(range.clone(), |other| other != group);
                found.sort_unstable();
                let overlapping = list.iter().filter(|entry| entry.group != group && entry.range.start < range.end && start < entry.range.end);
                prop_assert_eq!(found, overlapping.map(|entry| entry.id).collect::<Vec<_>>());
                if action == 0 && !list.is_empty() {
                    let Entry { range, group, id } = list.remove(start as usize % list.len());
                    spans.remove(range, group, id);
                } else {
                    spans.insert(range.clone(), group, id);
                    list.push(Entry { range, group, id });
                }
            }
        }
    }
}
