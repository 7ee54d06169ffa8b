//! A rank's posted receives, or the messages that have come for it unexpectedly, in order.
//!
//! A short queue is searched from its start. A long one gets an index by context and source, so that
//! receiving from thousands of ranks in any order takes linear time.

use std::collections::VecDeque;

use raddle_mpi_table::constants::{ANY_SOURCE, ANY_TAG};
use rustc_hash::FxHashMap;

const SHORT: usize = 16;
const GONE: u32 = u32::MAX;

/// Of a message, or with wildcards, of a receive.
#[derive(Clone, Copy, Default)]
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
    by_source: FxHashMap<(u32, i32), VecDeque<usize>>,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.len() == self.index.as_ref().map_or(0, |index| index.gone)
    }

    #[inline]
    pub(super) fn push(&mut self, envelope: Envelope, item: u32) {
        if let Some(index) = &mut self.index {
            index
                .by_source
                .entry((envelope.context, envelope.source))
                .or_default()
                .push_back(index.first + self.entries.len());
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

    /// Returns whether it was there.
    pub(super) fn remove(&mut self, item: u32) -> bool {
        self.entries
            .iter()
            .position(|entry| entry.item == item)
            .map(|position| self.take_at(position))
            .is_some()
    }

    #[inline(always)]
    fn find(&mut self, envelope: Envelope) -> Option<usize> {
        if self.entries.front()?.matches(envelope) {
            return Some(0);
        }
        if self.entries.len() <= SHORT || envelope.source == ANY_SOURCE {
            return self.entries.iter().position(|entry| entry.matches(envelope));
        }
        self.find_by_index(envelope)
    }

    fn find_by_index(&mut self, envelope: Envelope) -> Option<usize> {
        let index = self.index.get_or_insert_with(|| {
            let mut index = Box::<Index>::default();
            for (number, Entry { envelope, .. }) in self.entries.iter().enumerate() {
                index
                    .by_source
                    .entry((envelope.context, envelope.source))
                    .or_default()
                    .push_back(number);
            }
            index
        });
        let first_from = |source| {
            let positions = index
                .by_source
                .get(&(envelope.context, source))?
                .iter()
                .map(|number| number - index.first);
            positions.into_iter().find(|&position| self.entries[position].matches(envelope))
        };
        [envelope.source, ANY_SOURCE].into_iter().filter_map(first_from).min()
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
        let numbers = index
            .by_source
            .get_mut(&(entry.envelope.context, entry.envelope.source))
            .expect("all are listed");
        numbers.remove(numbers.partition_point(|&number| number < index.first + position));
        (entry.item, index.gone) = (GONE, index.gone + 1);
        while self.entries.pop_front_if(|entry| entry.item == GONE).is_some() {
            (index.first, index.gone) = (index.first + 1, index.gone - 1);
        }
        if 2 * index.gone >= self.entries.len() {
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
            steps in prop::collection::vec((0..5, 0..2u32, -1..12, -1..3), 0..600),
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
