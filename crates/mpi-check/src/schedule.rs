//! The sources that some wildcards of a run are to take, and the token that stands for them.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::Choice;

/// By the rank, and the wildcard's number among the rank's.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Schedule(pub(crate) BTreeMap<(u32, u32), i32>);

impl Schedule {
    pub fn of<'a>(choices: impl IntoIterator<Item = &'a Choice>) -> Self {
        Self(
            choices
                .into_iter()
                .map(|choice| ((choice.rank, choice.index), choice.source))
                .collect(),
        )
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn ranks(&self) -> impl Iterator<Item = u32> {
        self.0.keys().map(|key| key.0)
    }

    /// Whether a run made all its choices.
    pub fn is_part_of(&self, whole: &Self) -> bool {
        self.0.iter().all(|(key, source)| whole.0.get(key) == Some(source))
    }

    /// The number of ranks, and then each rank with the number of a wildcard, and the sources from there on.
    pub fn token(&self, ranks: u32) -> String {
        let (mut token, mut next) = (format!("n{ranks}"), None);
        for (&(rank, index), source) in &self.0 {
            if next.replace((rank, index + 1)) != Some((rank, index)) {
                let _ = write!(token, "-{rank}.{index}");
            }
            let _ = write!(token, ".{source}");
        }
        token
    }

    /// With the number of ranks.
    pub fn parse(token: &str) -> Result<(u32, Self), &'static str> {
        let read = || {
            let mut groups = token.trim().strip_prefix(['n', 'N'])?.split('-');
            let (ranks, mut sources) = (groups.next()?.parse::<u32>().ok()?, BTreeMap::new());
            for group in groups {
                let numbers = group
                    .split('.')
                    .map(|number| number.parse().ok())
                    .collect::<Option<Vec<u32>>>()?;
                let [rank, first, ref rest @ ..] = numbers[..] else { return None };
                (rank < ranks && !rest.is_empty() && rest.iter().all(|&source| source < ranks))
                    .then_some(())?;
                sources.extend(
                    (first..=u32::MAX)
                        .zip(rest)
                        .map(|(index, &source)| ((rank, index), source as i32)),
                );
            }
            Some((ranks, Self(sources)))
        };
        read().ok_or("expected a token that a finding printed, such as n4-0.0.2")
    }
}
