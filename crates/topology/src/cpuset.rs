//! Sets of CPUs, and the kernel's two ways of writing them.

use std::fmt;
use std::ops::Range;

/// CPU numbers are below this. Linux itself stops at 8,192.
pub const MAX_CPUS: u32 = 65_536;

/// A set of OS CPU numbers, stored as runs so that its size does not grow with the machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CpuSet {
    /// Ascending, with a gap between any two.
    runs: Vec<Range<u32>>,
}

impl CpuSet {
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
        let candidate = self.runs.partition_point(|run| run.end <= cpu);
        self.runs.get(candidate).is_some_and(|run| run.start <= cpu)
    }

    /// The CPUs in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.runs.iter().cloned().flatten()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.iter().filter(|&cpu| other.contains(cpu)).collect()
    }

    /// Reads the kernel's mask format: 32-bit hexadecimal words, highest first, joined by commas.
    pub(crate) fn from_mask(text: &str) -> Option<Self> {
        let words = text.trim().rsplit(',').map(|word| u32::from_str_radix(word, 16).ok());
        Some(Self::from_words(&words.collect::<Option<Vec<_>>>()?))
    }

    /// The set bits of `words`, lowest word first.
    pub(crate) fn from_words(words: &[u32]) -> Self {
        let occupied = words.iter().zip(0..MAX_CPUS / 32).filter(|&(&word, _)| word != 0);
        occupied
            .flat_map(|(&word, index)| {
                (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| index * 32 + bit)
            })
            .collect()
    }
}

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        let mut cpus: Vec<u32> = cpus.into_iter().collect();
        cpus.sort_unstable();
        let runs = cpus.chunk_by(|a, b| b - a <= 1).map(|run| run[0]..run[run.len() - 1] + 1);
        Self { runs: runs.collect() }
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

/// Reads a list such as `0,4-6 8-14:2`, keeping its order and its repeats.
pub fn parse_cpu_list(text: &str) -> Result<Vec<u32>, String> {
    let mut cpus = Vec::new();
    for item in text.split([',', ' ', '\t', '\r', '\n']).filter(|item| !item.is_empty()) {
        let number = |digits: &str| match digits.parse::<u32>() {
            Ok(number) if number < MAX_CPUS => Ok(number),
            Ok(_) => Err(format!("`{item}` is past the limit of {MAX_CPUS} CPUs")),
            Err(_) => Err(format!("`{item}` is not a CPU number or a range such as 0-3")),
        };
        let (range, stride) = item.split_once(':').unwrap_or((item, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last, stride) = (number(first)?, number(last)?, number(stride)? as usize);
        if stride == 0 {
            return Err(format!("`{item}` has a stride of 0"));
        }
        if first <= last {
            cpus.extend((first..=last).step_by(stride));
        } else {
            cpus.extend((last..=first).rev().step_by(stride));
        }
        if cpus.len() > MAX_CPUS as usize {
            return Err(format!("the list is longer than the limit of {MAX_CPUS} CPUs"));
        }
    }
    Ok(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn lists_keep_order_and_repeats() {
        assert_eq!(
            parse_cpu_list("4-6, 0 0,8-12:2,3-1\n"),
            Ok(vec![4, 5, 6, 0, 0, 8, 10, 12, 3, 2, 1])
        );
    }

    #[test]
    fn bad_lists_name_the_item() {
        for item in ["x", "1-", "-1", "0-4:0", "70000", "1-2-3"] {
            let error = parse_cpu_list(&format!("0,{item}")).unwrap_err();
            assert!(error.contains(&format!("`{item}`")), "{error}");
        }
        assert!(parse_cpu_list("0-60000,0-60000").unwrap_err().contains("limit"));
    }

    #[test]
    fn masks_put_the_highest_word_first() {
        assert_eq!(CpuSet::from_mask("00000001,8000000f\n").unwrap().to_string(), "0-3,31-32");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_set_behaves_like_its_members(cpus in prop::collection::btree_set(0..80u32, 0..60)) {
            let set: CpuSet = cpus.iter().rev().chain(&cpus).copied().collect();
            prop_assert_eq!(set.len(), cpus.len());
            prop_assert!((0..90).all(|cpu| set.contains(cpu) == cpus.contains(&cpu)));
            prop_assert_eq!(parse_cpu_list(&set.to_string()).unwrap(), Vec::from_iter(cpus));
        }
    }
}
