//! Sets of CPUs, and the kernel's two ways of writing them.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use raddle_text::quote;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// CPU numbers are below this. Linux itself stops at 8,192.
pub const MAX_CPUS: u32 = 65_536;

/// A set of OS CPU numbers, stored as runs so that its size does not grow with the machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CpuSet {
    /// Ascending, with a gap between any two.
    runs: Vec<Range<u32>>,
}

/// A set of NUMA node numbers, which the kernel writes like CPUs.
pub type NodeSet = CpuSet;

impl CpuSet {
    pub fn single(cpu: u32) -> Self {
        Self::from_runs(std::iter::once(cpu..cpu + 1))
    }

    pub fn from_runs(runs: impl IntoIterator<Item = Range<u32>>) -> Self {
        let mut runs: Vec<_> = runs.into_iter().filter(|run| !run.is_empty()).collect();
        runs.sort_unstable_by_key(|run| run.start);
        runs.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        Self { runs }
    }

    pub fn union_of<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::from_runs(sets.into_iter().flat_map(|set| set.runs.iter().cloned()))
    }

    pub fn runs(&self) -> &[Range<u32>] {
        &self.runs
    }

    pub fn len(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn first(&self) -> Option<u32> {
        self.runs.first().map(|run| run.start)
    }

    pub fn last(&self) -> Option<u32> {
        self.runs.last().map(|run| run.end - 1)
    }

    pub fn contains(&self, cpu: u32) -> bool {
        self.parts_of(cpu..cpu.saturating_add(1)).next().is_some()
    }

    /// The CPUs in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.runs.iter().cloned().flatten()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let (few, many) =
            if self.runs.len() <= other.runs.len() { (self, other) } else { (other, self) };
        Self { runs: few.runs.iter().flat_map(|run| many.parts_of(run.clone())).collect() }
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.runs.iter().any(|run| other.parts_of(run.clone()).next().is_some())
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.runs.iter().all(|run| other.parts_of(run.clone()).next().as_ref() == Some(run))
    }

    pub fn difference(&self, other: &Self) -> Self {
        Self::from_runs(self.runs.iter().flat_map(|run| {
            let mut start = run.start;
            let holes = other.parts_of(run.clone()).chain(std::iter::once(run.end..run.end));
            holes.map(move |hole| std::mem::replace(&mut start, hole.end)..hole.start)
        }))
    }

    /// The parts of `range` that are in the set.
    fn parts_of(&self, range: Range<u32>) -> impl Iterator<Item = Range<u32>> + '_ {
        let later = &self.runs[self.runs.partition_point(|run| run.end <= range.start)..];
        let overlapping = later.iter().take_while(move |run| run.start < range.end);
        overlapping.map(move |run| run.start.max(range.start)..run.end.min(range.end))
    }

    /// Reads a mask as the kernel or hwloc writes it: 32-bit hexadecimal words, highest first,
    /// joined by commas. hwloc starts words with `0x`, leaves out zeros, and has `0xf...f` for all
    /// the higher ones.
    pub fn from_mask(text: &str) -> Option<Self> {
        let mut words = Vec::new();
        for word in text.trim_matches(|c: char| c.is_whitespace() || c == '\0').rsplit(',') {
            match word.strip_prefix("0x").or(word.strip_prefix("0X")).unwrap_or(word) {
                "" => words.push(0),
                "f...f" => words.resize(words.len().max(MAX_CPUS as usize / 32), u32::MAX),
                digits => words.push(u32::from_str_radix(digits, 16).ok()?),
            }
        }
        words
            .iter()
            .skip(MAX_CPUS as usize / 32)
            .all(|&word| word == 0)
            .then(|| Self::from_words(&words))
    }

    /// The set bits of `words`, lowest word first.
    pub(crate) fn from_words(words: &[u32]) -> Self {
        Self::from_runs(words.iter().zip(0..MAX_CPUS / 32).flat_map(|(&word, index)| {
            let mut rest = u64::from(word);
            std::iter::from_fn(move || {
                let start = (rest != 0).then(|| rest.trailing_zeros())?;
                let end = start + (rest >> start).trailing_ones();
                rest &= u64::MAX << end;
                Some(index * 32 + start..index * 32 + end)
            })
        }))
    }

    /// The inverse of [`Self::from_words`], in as few words as hold the set, but at least one.
    pub fn to_words(&self) -> Vec<u32> {
        let mut words = vec![0; self.last().unwrap_or(0) as usize / 32 + 1];
        self.iter().for_each(|cpu| words[cpu as usize / 32] |= 1 << (cpu % 32));
        words
    }
}

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        let mut set = Self::from_runs(cpus.into_iter().map(|cpu| cpu..cpu + 1));
        set.runs.shrink_to_fit();
        set
    }
}

/// The kernel's list format, such as `0-3,8`.
impl fmt::Display for CpuSet {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (index, run) in self.runs.iter().enumerate() {
            write!(out, "{}{}", if index == 0 { "" } else { "," }, run.start)?;
            if run.len() > 1 {
                write!(out, "-{}", run.end - 1)?;
            }
        }
        Ok(())
    }
}

impl FromStr for CpuSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let items =
            text.trim_end_matches('\0').split(',').map(str::trim).filter(|item| !item.is_empty());
        let runs = items.map(|item| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            match (first.parse::<u32>(), last.parse::<u32>()) {
                (Ok(first), Ok(last @ ..MAX_CPUS)) if first <= last => Ok(first..last + 1),
                (Ok(_), Ok(MAX_CPUS..)) => {
                    Err(format!("{item} is past the limit of {MAX_CPUS} CPUs"))
                }
                _ => Err(format!("{} is not a number or a range such as 0-3", quote(item))),
            }
        });
        Ok(Self::from_runs(runs.collect::<Result<Vec<_>, _>>()?))
    }
}

impl Serialize for CpuSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for CpuSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn masks_put_the_highest_word_first() {
        let list = |mask| CpuSet::from_mask(mask).map(|set| set.to_string());
        assert_eq!(list("00000001,8000000f\n").unwrap(), "0-3,31-32");
        assert_eq!(list("0x2,,0x0").unwrap(), "65");
        assert_eq!(list("0xf...f,0x1").unwrap(), "0,32-65535");
        assert_eq!(list(&format!("1{}", ",".repeat(2048))), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn sets_behave_like_their_members(
            a in prop::collection::btree_set(0..80u32, 0..70),
            b in prop::collection::btree_set(0..80u32, 0..70),
        ) {
            let (x, y): (CpuSet, CpuSet) = (a.iter().rev().chain(&a).copied().collect(), b.iter().copied().collect());
            prop_assert_eq!(x.len(), a.len());
            prop_assert!((0..90).all(|cpu| x.contains(cpu) == a.contains(&cpu)));
            prop_assert_eq!(x.intersection(&y), a.intersection(&b).copied().collect());
            prop_assert_eq!(x.difference(&y), a.difference(&b).copied().collect());
            prop_assert_eq!(CpuSet::union_of([&x, &y]), a.union(&b).copied().collect());
            prop_assert_eq!((x.is_subset(&y), x.intersects(&y)), (a.is_subset(&b), !a.is_disjoint(&b)));
            prop_assert_eq!(&x.to_string().parse::<CpuSet>().unwrap(), &x);
            prop_assert_eq!(CpuSet::from_words(&x.to_words()), x);
        }
    }
}
