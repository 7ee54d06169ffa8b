//! A rank's posted receives, or the messages that have come for it unexpectedly, in order.
//!
//! A short queue is searched from its start. A long one gets an index for each kind of search, so that
//! receiving thousands of sources or tags in any order takes linear time.

use std::collections::VecDeque;

use raddle_mpi_table::constants::{ANY_SOURCE, ANY_TAG};
use rustc_hash::FxHashMap;

const SHORT: usize = 16;
const GONE: u32 = u32::MAX;

/// Of a message, or with wildcards, of a receive.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Envelope {
    /// It is a multiple of 4 for a communicator's plain messages.
    pub context: u32,
    /// In the communicator.
    pub source: i32,
    pub tag: i32,
}

impl Envelope {
    #[inline(always)]
    pub fn matches(self, other: Self) -> bool {
        let Self { context, source, tag } = self;
        context == other.context
            && (source == other.source || source == ANY_SOURCE || other.source == ANY_SOURCE)
            && (tag == other.tag || tag == ANY_TAG || other.tag == ANY_TAG)
    }

    /// One bit for the source, and one for the tag.
    fn wildcards(self) -> usize {
        usize::from(self.source == ANY_SOURCE) | usize::from(self.tag == ANY_TAG) << 1
    }

    fn with(self, wildcards: usize) -> Self {
        let source = if wildcards & 1 == 0 { self.source } else { ANY_SOURCE };
        Self { source, tag: if wildcards & 2 == 0 { self.tag } else { ANY_TAG }, ..self }
    }
}

#[derive(Clone, Copy)]
struct Entry {
    envelope: Envelope,
    item: u32,
}

impl Entry {
    #[inline(always)]
    fn matches(&self, other: Envelope) -> bool {
        self.envelope.matches(other) && self.item != GONE
    }
}

#[derive(Default)]
pub(super) struct Queue {
    entries: VecDeque<Entry>,
    index: Option<Box<Index>>,
}

/// While there is one, entries that are taken stay in place, marked as gone.
#[derive(Default)]
struct Index {
    /// Entries are numbered from the first that there was.
    first: usize,
    gone: usize,
    /// By the wildcards that are sought with.
    lists: [Option<Lists>; 4],
}

/// The numbers of the entries that are alike in all that a search names. Some may be gone.
type Lists = FxHashMap<Envelope, VecDeque<usize>>;

fn enlist(lists: &mut Lists, wildcards: usize, envelope: Envelope, number: usize) {
    lists.entry(envelope.with(wildcards)).or_default().push_back(number);
}

impl Index {
    #[inline(never)]
    fn add(&mut self, envelope: Envelope, position: usize) {
        for (wildcards, lists) in self.lists.iter_mut().enumerate() {
            if let Some(lists) = lists {
                enlist(lists, wildcards, envelope, self.first + position);
            }
        }
    }
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.len() == self.index.as_ref().map_or(0, |index| index.gone)
    }

    #[inline]
    pub(super) fn push(&mut self, envelope: Envelope, item: u32) {
        if let Some(index) = &mut self.index {
            index.add(envelope, self.entries.len());
        }
        self.entries.push_back(Entry { envelope, item });
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        raddle_rank_link::prefetch(self.entries.as_slices().0.as_ptr() as usize, 1);
    }

    #[inline]
    pub(super) fn peek(&mut self, envelope: Envelope) -> Option<u32> {
        self.find(envelope).map(|position| self.entries[position].item)
    }

    #[inline]
    pub(super) fn take(&mut self, envelope: Envelope) -> Option<u32> {
        self.find(envelope).map(|position| self.take_at(position))
    }

    /// Takes the first item that `is_sought`, whatever its envelope.
    pub(super) fn remove(&mut self, is_sought: impl Fn(u32) -> bool) -> Option<u32> {
        self.entries
            .iter()
            .position(|entry| entry.item != GONE && is_sought(entry.item))
            .map(|position| self.take_at(position))
    }

    #[inline(always)]
    fn find(&mut self, envelope: Envelope) -> Option<usize> {
        if self.entries.front()?.matches(envelope) {
            return Some(0);
        }
        if self.entries.len() <= SHORT {
            return self.entries.iter().position(|entry| entry.matches(envelope));
        }
        self.find_by_index(envelope)
    }

    fn find_by_index(&mut self, sought: Envelope) -> Option<usize> {
        let (entries, wildcards) = (&self.entries, sought.wildcards());
        let Index { first, lists, .. } = &mut **self.index.get_or_insert_default();
        let lists = lists[wildcards].get_or_insert_with(|| {
            let mut lists = Lists::default();
            for (number, entry) in (*first..).zip(entries) {
                enlist(&mut lists, wildcards, entry.envelope, number);
            }
            lists
        });
        let position_of = |number: usize| {
            number.checked_sub(*first).filter(|&position| entries[position].item != GONE)
        };
        // An entry may have wildcards of its own.
        let first_with = |its_wildcards| {
            let numbers = lists.get_mut(&sought.with(its_wildcards))?;
            while numbers.pop_front_if(|number| position_of(*number).is_none()).is_some() {}
            position_of(*numbers.front()?)
        };
        (0..4).filter(|its| its & wildcards == 0).filter_map(first_with).min()
    }

    #[inline(always)]
    fn take_at(&mut self, position: usize) -> u32 {
        let item = self.entries[position].item;
        match &self.index {
            None if position == 0 => _ = self.entries.pop_front(),
            None => _ = self.entries.remove(position),
            Some(_) => self.mark_gone(position),
        }
        item
    }

    fn mark_gone(&mut self, position: usize) {
        let (entry, index) =
            (&mut self.entries[position], self.index.as_mut().expect("it has one"));
        (entry.item, index.gone) = (GONE, index.gone + 1);
        while self.entries.pop_front_if(|entry| entry.item == GONE).is_some() {
            (index.first, index.gone) = (index.first + 1, index.gone - 1);
        }
        // The lists still have those that have left the front.
        if 2 * index.gone >= self.entries.len() || index.first > 4 * self.entries.len() {
            self.entries.retain(|entry| entry.item != GONE);
            self.index = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// Wildcards are on one side only: in a queue of receives, or in what is sought among messages.
        #[test]
        fn takes_what_a_plain_list_would(
            holds_receives: bool,
            steps in prop::collection::vec((0..5, 0..2u32, -1..12, -1..3), 0..900),
        ) {
            let (mut queue, mut list) = (Queue::default(), Vec::<Entry>::new());
            for (item, (action, context, source, tag)) in (0..).zip(steps) {
                let is_push = action < 3;
                let envelope = match is_push == holds_receives {
                    true => Envelope { context, source: if source < 0 { ANY_SOURCE } else { source }, tag },
                    false => Envelope { context, source: source.max(0), tag: tag.max(0) },
                };
                if is_push {
                    queue.push(envelope, item);
                    list.push(Entry { envelope, item });
                } else {
                    let expected = list.iter().position(|entry| entry.matches(envelope));
                    prop_assert_eq!(queue.take(envelope), expected.map(|position| list.remove(position).item));
                }
            }
        }
    }
}
