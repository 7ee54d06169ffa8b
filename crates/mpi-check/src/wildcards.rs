//! What each receive or probe from any source took, and what else it could have taken.
//!
//! Another message is an *alternative* if it fits, if no receive that started earlier took it, and if its
//! send is not after the match. A match is known to have been made once its receive is complete, or a later
//! one whose message it would have taken, or its synchronous send.

use std::collections::VecDeque;

use raddle_mpi::{Caller, Envelope};
use raddle_mpi_table::constants::ANY_SOURCE;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::clocks::{Mark, Stamp};
use crate::ledger::Ledger;
use crate::messages::{Message, Messages};
use crate::sites::Site;
use crate::{Location, Rule, Schedule};

/// A run that is not explored needs only an example for each place in the program.
const EXAMPLES_A_SITE: u32 = 256;
/// Limits on the work of a run that is not explored, and of one that is.
const STEPS: [usize; 2] = [1 << 20, 1 << 25];
const MOST_DECISIONS: usize = 1 << 16;
const MOST_TIMES: usize = 1 << 22;

pub(crate) type DecisionId = u32;

/// A decision, as a later run needs it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Choice {
    pub(crate) rank: u32,
    /// Among the rank's.
    pub(crate) index: u32,
    /// In the communicator.
    pub(crate) source: i32,
    pub(crate) alternatives: Vec<Alternative>,
    /// What the receiver and the sender did after the match.
    pub(crate) ends: [Mark; 2],
    pub(crate) stamp: Stamp,
    pub(crate) location: Option<Location>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Alternative {
    pub(crate) source: i32,
    /// It is the same for the same two places and ranks.
    pub(crate) kind: u64,
}

struct Decision {
    choice: Choice,
    caller: Caller,
    pattern: Envelope,
    order: u64,
    sender: Option<Caller>,
    /// The first message of each source that it might have had, even its own source.
    offers: Vec<(Alternative, Caller)>,
}

#[derive(Default)]
struct Own {
    count: u32,
    /// In the order in which they started, and in which they ended.
    open: VecDeque<DecisionId>,
    ended: Vec<DecisionId>,
}

/// A wildcard that the schedule keeps for one source, until it is matched.
#[derive(PartialEq, Eq, Hash)]
enum Kept {
    /// A rank's probe, or its receive that has no request yet.
    ByRank(u32),
    ByRequest(u32),
}

pub(crate) struct Wildcards {
    schedule: Schedule,
    is_explored: bool,
    by_rank: Vec<Own>,
    decisions: Vec<Decision>,
    examples: FxHashMap<Site, u32>,
    /// The rank and the pattern of each.
    kept: FxHashMap<Kept, (u32, Envelope)>,
    steps_left: usize,
    /// Whether any were not followed.
    pub(crate) is_cut: bool,
    /// Whether the schedule made the run do what MPI would not.
    pub(crate) is_astray: bool,
}

impl Wildcards {
    pub(crate) fn new(ranks: usize, schedule: Schedule, is_explored: bool) -> Self {
        Self {
            schedule,
            is_explored,
            by_rank: (0..ranks).map(|_| Own::default()).collect(),
            decisions: Vec::new(),
            examples: FxHashMap::default(),
            kept: FxHashMap::default(),
            steps_left: STEPS[usize::from(is_explored)],
            is_cut: false,
            is_astray: false,
        }
    }

    fn source_of_next(&self, rank: u32) -> Option<i32> {
        self.schedule.0.get(&(rank, self.by_rank[rank as usize].count)).copied()
    }

    pub(crate) fn steer(&mut self, caller: Caller, pattern: Envelope) -> Option<i32> {
        self.source_of_next(caller.rank)
            .inspect(|_| _ = self.kept.insert(Kept::ByRank(caller.rank), (caller.rank, pattern)))
    }

    /// Whether one that is kept for a source has passed over a message.
    pub(crate) fn is_starved(&self, messages: &Messages) -> bool {
        let has_offer = |&(rank, pattern): &(u32, Envelope)| {
            messages
                .unmatched()
                .any(|message| message.destination == rank && pattern.matches(message.envelope))
        };
        self.kept.values().any(has_offer)
    }

    /// A probe has no request.
    #[inline]
    pub(crate) fn post(
        &mut self,
        ledger: &mut Ledger,
        caller: Caller,
        pattern: Envelope,
        order: u64,
        request: Option<u32>,
    ) -> Option<DecisionId> {
        (pattern.source == ANY_SOURCE)
            .then(|| self.post_wildcard(ledger, caller, pattern, order, request))?
    }

    fn post_wildcard(
        &mut self,
        ledger: &mut Ledger,
        caller: Caller,
        pattern: Envelope,
        order: u64,
        request: Option<u32>,
    ) -> Option<DecisionId> {
        let rank = caller.rank;
        if self.source_of_next(rank).is_some() {
            self.kept.remove(&Kept::ByRank(rank));
            self.kept.extend(request.map(|request| (Kept::ByRequest(request), (rank, pattern))));
        }
        let (own, id) = (&mut self.by_rank[rank as usize], self.decisions.len());
        own.count = own.count.wrapping_add(1);
        self.is_cut |= id >= MOST_DECISIONS || id * ledger.clocks.lanes as usize > MOST_TIMES;
        if self.is_cut {
            return None;
        }
        if !self.is_explored {
            let examples = self.examples.entry(ledger.sites.of(caller)).or_default();
            *examples = Some(*examples + 1).filter(|&count| count <= EXAMPLES_A_SITE)?;
        }
        own.open.push_back(id as DecisionId);
        let choice = Choice {
            rank,
            index: own.count - 1,
            source: ANY_SOURCE,
            alternatives: Vec::new(),
            ends: Default::default(),
            stamp: Stamp::default(),
            location: None,
        };
        self.decisions.push(Decision {
            choice,
            caller,
            pattern,
            order,
            sender: None,
            offers: Vec::new(),
        });
        Some(id as DecisionId)
    }

    /// The message goes to a receive that started at `order`. Those before might have had it.
    #[inline]
    pub(crate) fn offer(&mut self, ledger: &mut Ledger, message: &Message, order: u64) {
        if self.decisions.is_empty() || self.steps_left == 0 {
            return;
        }
        let own = &self.by_rank[message.destination as usize];
        let unknown =
            own.ended.iter().rev().take_while(|&&id| {
                !message.stamp.knows(self.decisions[id as usize].choice.ends[0])
            });
        let earlier = own.open.iter().take_while(|&&id| self.decisions[id as usize].order < order);
        let candidates: Vec<DecisionId> = earlier.chain(unknown).copied().collect();
        self.steps_left = self.steps_left.saturating_sub(candidates.len());
        self.is_cut |= self.steps_left == 0;
        for id in candidates {
            let Decision { choice, caller, pattern, order: its_order, .. } =
                &self.decisions[id as usize];
            if *its_order < order
                && pattern.matches(message.envelope)
                && !message.stamp.knows(choice.ends[1])
            {
                let sites =
                    [*caller, message.caller].map(|caller| (ledger.sites.of(caller), caller.rank));
                let kind = std::hash::BuildHasher::hash_one(
                    &rustc_hash::FxBuildHasher,
                    sites.map(|(site, rank)| (site.offset(), rank)),
                );
                let offers = &mut self.decisions[id as usize].offers;
                if offers.len() < 2 || self.is_explored {
                    if !offers.iter().any(|known| known.0.source == message.envelope.source) {
                        offers.push((
                            Alternative { source: message.envelope.source, kind },
                            message.caller,
                        ));
                    }
                    self.steps_left = self
                        .steps_left
                        .saturating_sub(offers.len() / 16)
                        .max(usize::from(!self.is_cut));
                }
            }
        }
    }

    #[inline]
    pub(crate) fn decide(
        &mut self,
        decision: Option<DecisionId>,
        request: Option<u32>,
        message: &Message,
    ) {
        if let Some(request) = request.filter(|_| !self.kept.is_empty()) {
            self.kept.remove(&Kept::ByRequest(request));
        }
        if let Some(Decision { choice, sender, .. }) =
            decision.map(|id| &mut self.decisions[id as usize])
        {
            self.is_astray |= message.stamp.knows(choice.ends[0]);
            (choice.source, *sender) = (message.envelope.source, Some(message.caller));
            choice.stamp.absorb(&message.stamp);
        }
    }

    /// A receive or a probe that started at `order` is complete, with a message of this envelope and stamp.
    #[inline]
    pub(crate) fn conclude(
        &mut self,
        ledger: &mut Ledger,
        rank: u32,
        (envelope, stamp): (Envelope, &Stamp),
        order: u64,
        decision: Option<DecisionId>,
    ) {
        if !self.decisions.is_empty() && self.steps_left > 0 {
            let open = &mut self.by_rank[rank as usize].open;
            let mut earlier =
                open.partition_point(|&id| self.decisions[id as usize].order <= order);
            self.steps_left = self.steps_left.saturating_sub(earlier).max(1);
            let mut position = 0;
            while position < earlier {
                let id = self.by_rank[rank as usize].open[position];
                if Some(id) == decision || self.decisions[id as usize].pattern.matches(envelope) {
                    self.by_rank[rank as usize].open.remove(position);
                    self.end(ledger, id);
                    earlier -= 1;
                } else {
                    position += 1;
                }
            }
        }
        ledger.clocks.of(rank).absorb(stamp);
    }

    fn end(&mut self, ledger: &mut Ledger, id: DecisionId) {
        let choice = &mut self.decisions[id as usize].choice;
        ledger.clocks.of(choice.rank).absorb(&choice.stamp);
        choice.ends[0] = ledger.clocks.mark(choice.rank);
        choice.stamp = ledger.clocks.of(choice.rank).clone();
        self.by_rank[choice.rank as usize].ended.push(id);
    }

    /// Its synchronous send is complete.
    pub(crate) fn confirm(
        &mut self,
        ledger: &mut Ledger,
        decision: Option<DecisionId>,
        sender: u32,
    ) {
        if let Some(id) = decision {
            self.decisions[id as usize].choice.ends[1] = ledger.clocks.mark(sender);
        }
    }

    pub(crate) fn withdraw(&mut self, decision: Option<DecisionId>, request: u32) {
        self.kept.remove(&Kept::ByRequest(request));
        if let Some(id) = decision {
            self.by_rank[self.decisions[id as usize].choice.rank as usize]
                .open
                .retain(|&open| open != id);
        }
    }

    /// Notes the places that had alternatives, and returns the decisions that were made.
    pub(crate) fn finish(&mut self, ledger: &mut Ledger) -> Vec<Choice> {
        let open: Vec<DecisionId> =
            self.by_rank.iter_mut().flat_map(|own| own.open.drain(..)).collect();
        open.into_iter().for_each(|id| self.end(ledger, id));
        let mut choices = Vec::new();
        for Decision { mut choice, caller, sender, mut offers, .. } in self.decisions.drain(..) {
            let Some(sender) = sender else { continue };
            offers.retain(|other| other.0.source != choice.source);
            if let Some(&(_, other)) = offers.first() {
                let (rank, name) = (caller.rank, caller.name());
                let words = format_args!(
                    "{name} on rank {rank} took the message of rank {}, and could have taken that of rank {}",
                    sender.rank, other.rank
                );
                let finding = ledger.report_at(
                    Rule::Wildcard,
                    words,
                    &[(caller, &""), (other, &format_args!("rank {} sends that here", other.rank))],
                    0..1,
                );
                finding.map(|finding| finding.ranks.insert(sender.rank));
            }
            let (site, label) = (
                ledger.sites.of(caller),
                format!(
                    "in this order, rank {} takes the message of rank {} here",
                    caller.rank, sender.rank
                ),
            );
            let is_of_interest =
                !offers.is_empty() || self.schedule.0.contains_key(&(choice.rank, choice.index));
            choice.location = is_of_interest.then(|| ledger.sites.location(site, label));
            choice.alternatives = offers.into_iter().map(|other| other.0).collect();
            choices.push(choice);
        }
        choices
    }
}
