//! Choosing the next run, so that each way for the wildcards to match is run once.
//!
//! A candidate is an earlier run with one choice changed, and without the choices that came after that one.
//! It is run unless some run has made all of its choices. That reaches every execution: take the run that
//! agrees with it most, and its first choice that differs. The run has the same receive and the same
//! message, so it has that alternative, and the candidate keeps all that agreed.

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use rustc_hash::FxHashSet;

use crate::{Choice, Location, Schedule};

/// In all runs together.
const MOST_CHOICES: usize = 1 << 21;

#[derive(Clone, Default)]
pub struct Plan {
    pub schedule: Schedule,
    /// Only the choices that were changed on the way to it. They often lead to the same run.
    pub changes: Schedule,
}

struct Run {
    choices: Vec<Choice>,
    made: Schedule,
    changes: Schedule,
}

/// A run, one of its choices, and another source.
type Candidate = (u32, u32, i32);

#[derive(Default)]
pub struct Explorer {
    runs: Vec<Run>,
    /// Those between new places or ranks go first, since a long run has far more than can be tried.
    new: VecDeque<Candidate>,
    familiar: VecDeque<Candidate>,
    kinds: FxHashSet<u64>,
    tried: FxHashSet<u64>,
    choices: usize,
    /// Whether some runs were too large to keep.
    pub is_cut: bool,
}

impl Plan {
    /// Where a run of it differs from the first, or could.
    pub fn turning_points(&self, choices: &[Choice]) -> Vec<Location> {
        let is_turn = |choice: &&Choice| {
            self.changes.0.is_empty() || self.changes.0.contains_key(&(choice.rank, choice.index))
        };
        let mut seen = BTreeSet::new();
        let locations = choices.iter().filter(is_turn).filter_map(|choice| choice.location.clone());
        locations
            .filter(|location| seen.insert((location.object.clone(), location.offset)))
            .take(3)
            .collect()
    }
}

impl Explorer {
    pub fn add(&mut self, plan: Plan, choices: Vec<Choice>) {
        self.choices += choices.iter().map(|choice| 1 + choice.alternatives.len()).sum::<usize>();
        if self.choices > MOST_CHOICES && !self.runs.is_empty() {
            return self.is_cut = true;
        }
        for (position, choice) in (0..).zip(&choices) {
            for alternative in &choice.alternatives {
                let queue = if self.kinds.insert(alternative.kind) {
                    &mut self.new
                } else {
                    &mut self.familiar
                };
                queue.push_back((self.runs.len() as u32, position, alternative.source));
            }
        }
        self.runs.push(Run { made: Schedule::of(&choices), choices, changes: plan.changes });
    }

    /// Whether every candidate has been looked at.
    pub fn is_done(&self) -> bool {
        self.new.is_empty() && self.familiar.is_empty()
    }

    pub fn next(&mut self, deadline: Option<Instant>) -> Option<Plan> {
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            let (run, position, source) =
                self.new.pop_front().or_else(|| self.familiar.pop_front())?;
            let Run { choices, changes, .. } = &self.runs[run as usize];
            let changed = &choices[position as usize];
            let key = (changed.rank, changed.index);
            let is_kept =
                |choice: &&Choice| !changed.ends.iter().any(|&end| choice.stamp.knows(end));
            let mut schedule = Schedule::of(choices.iter().filter(is_kept));
            schedule.0.insert(key, source);
            let covers =
                |run: &Run| run.made.0.get(&key) == Some(&source) && schedule.is_part_of(&run.made);
            if !self.runs.iter().any(covers)
                && self
                    .tried
                    .insert(std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, &schedule))
            {
                let mut changes = changes.clone();
                changes.0.retain(|key, _| schedule.0.contains_key(key));
                changes.0.insert(key, source);
                return Some(Plan { schedule, changes });
            }
        }
        None
    }
}
