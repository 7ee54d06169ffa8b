//! Conflicting accesses to the memory of windows.
//!
//! Each rank's memory has a record of recent accesses. A new one races with a recorded one that it overlaps
//! and clashes with, unless that has ended and the new one's rank knows so.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use raddle_mpi::{Buffer, Caller, Effect};
use raddle_mpi_table::handles::{NO_OP, REPLACE};
use rustc_hash::FxHashMap;

use crate::Rule;
use crate::clocks::{End, Stamp};
use crate::footprints::Footprints;
use crate::ledger::Ledger;
use crate::spans::Spans;

/// For all ranks together, and at least for each. Older records are forgotten.
const MOST_RECORDS: usize = 1 << 18;
const FEWEST_RECORDS: usize = 1024;

/// What an access does, as a group of [`Spans`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Kind(u32);

impl Kind {
    const WRITES: u32 = 1;
    /// By the rank whose memory it is, and not through a window.
    const IS_LOCAL: u32 = 2;
    const IS_ATOMIC: u32 = 4;
    /// An atomic access has its datatype and its alignment here, and its operation above.
    const ELEMENT: u32 = 0xff_ff00;

    pub(crate) fn local(writes: bool) -> Self {
        Self(Self::IS_LOCAL | u32::from(writes))
    }

    pub(crate) fn remote(effect: Effect, buffer: &Buffer) -> Self {
        let Effect::Atomic(op) = effect else { return Self(u32::from(effect == Effect::Write)) };
        let letter = buffer.letter();
        let element =
            u32::from(letter.number()) << 8 | ((buffer.hull().start % letter.bytes()) as u32) << 16;
        Self(Self::IS_ATOMIC | u32::from(op != NO_OP) | element | op << 24)
    }

    fn is(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    #[inline]
    fn clash(self, other: Self) -> Option<Rule> {
        let (either, both) = (Self(self.0 | other.0), Self(self.0 & other.0));
        if !either.is(Self::WRITES) || both.is(Self::IS_LOCAL) {
            return None;
        }
        if !both.is(Self::IS_ATOMIC) || (self.0 ^ other.0) & Self::ELEMENT != 0 {
            return Some(Rule::RmaRace);
        }
        let computes = |kind: Self| ![REPLACE, NO_OP].iter().any(|op| kind.0 >> 24 == op & 0xff);
        (self != other && computes(self) && computes(other)).then_some(Rule::MixedAccumulates)
    }
}

#[derive(Clone)]
pub(crate) struct Record {
    pub(crate) buffer: Buffer,
    /// A load or a store has no function.
    pub(crate) caller: Caller,
    pub(crate) kind: Kind,
    pub(crate) end: End,
    /// Whether it is made under a lock, so that its target takes no part.
    pub(crate) is_passive: bool,
}

#[derive(Default)]
struct Memory {
    /// Each has its window, and whether other ranks map it.
    exposed: BTreeMap<u32, (Range<u64>, u32, bool)>,
    exposed_spans: Spans,
    /// Each has its position as its id, counted from the first that there was.
    records: VecDeque<Option<Record>>,
    first: u32,
    spans: Spans,
    /// MPI lets a rank poll its window for a value that is put there, and that orders what follows.
    polls: bool,
    /// The races that polling would excuse, by their two addresses.
    doubtful: BTreeMap<[u64; 2], [Record; 2]>,
}

pub(crate) struct Races {
    by_rank: FxHashMap<u32, Memory>,
    most_records: usize,
}

impl Record {
    fn deed(&self) -> String {
        let verb = match self.kind {
            kind if kind.is(Kind::IS_ATOMIC) && kind.is(Kind::WRITES) => "updates",
            kind if kind.is(Kind::WRITES) => "writes",
            _ => "reads",
        };
        match self.caller.function {
            None => format!("rank {} {verb} it directly", self.caller.rank),
            Some(_) => format!(
                "{} on rank {} {verb} it as {}",
                self.caller.name(),
                self.caller.rank,
                self.buffer
            ),
        }
    }
}

impl Memory {
    fn remove(&mut self, id: u32) {
        if let Some(record) = self.records[id.wrapping_sub(self.first) as usize].take() {
            self.spans.remove(record.buffer.hull(), record.kind.0, id);
        }
    }

    fn forget_while(&mut self, is_old: impl Fn(&Record, usize) -> bool) {
        while self.records.front().is_some_and(|oldest| {
            oldest.as_ref().is_none_or(|oldest| is_old(oldest, self.records.len()))
        }) {
            self.remove(self.first);
            self.records.pop_front();
            self.first = self.first.wrapping_add(1);
        }
    }
}

fn report(
    ledger: &mut Ledger,
    memory: &Memory,
    rule: Rule,
    target: u32,
    [earlier, later]: [&Record; 2],
) {
    let first = earlier.buffer.hull().start.max(later.buffer.hull().start);
    let window = memory
        .exposed_spans
        .find(first..first + 1, |_| true)
        .first()
        .map(|id| memory.exposed[id].0.start);
    let (byte, name) = (
        first - window.unwrap_or(first),
        std::fmt::from_fn(|out| write!(out, "{}, and {}", later.deed(), earlier.deed())),
    );
    let message = format_args!(
        "nothing orders two accesses to byte {byte} of the window of rank {target}: {name}"
    );
    let label = std::fmt::from_fn(|out| write!(out, "here {}", earlier.deed()));
    let finding = ledger.report_at(
        rule,
        message,
        &[(later.caller, &""), (earlier.caller, &format_args!("{label}"))],
        0..2,
    );
    finding.map(|finding| finding.ranks.insert(target));
}

impl Races {
    pub(crate) fn new(ranks: usize) -> Self {
        Self {
            by_rank: FxHashMap::default(),
            most_records: (MOST_RECORDS / ranks).max(FEWEST_RECORDS),
        }
    }

    pub(crate) fn expose(&mut self, rank: u32, window: u32, range: Range<u64>, is_shared: bool) {
        let memory = self.by_rank.entry(rank).or_default();
        let id = memory.exposed.last_key_value().map_or(0, |last| last.0 + 1);
        if !range.is_empty() {
            memory.exposed_spans.insert(range.clone(), 0, id);
            memory.exposed.insert(id, (range, window, is_shared));
        }
    }

    /// All of the window's memory, or the part with this start.
    pub(crate) fn withdraw(&mut self, rank: u32, window: u32, start: Option<u64>) {
        let memory = self.by_rank.entry(rank).or_default();
        let candidates = match start {
            Some(start) => memory.exposed_spans.find(start..start.saturating_add(1), |_| true),
            None => memory.exposed.keys().copied().collect(),
        };
        for id in candidates {
            let (range, its_window, _) = memory.exposed[&id].clone();
            if its_window == window && start.is_none_or(|start| start == range.start) {
                memory.exposed.remove(&id);
                memory.exposed_spans.remove(range, 0, id);
            }
        }
    }

    #[inline]
    pub(crate) fn is_exposed(&self, rank: u32, buffer: &Buffer) -> bool {
        !self.by_rank.is_empty()
            && self.by_rank.get(&rank).is_some_and(|memory| {
                !memory.exposed_spans.find(buffer.hull(), |_| true).is_empty()
            })
    }

    /// Its windows, but for those in which loads and stores are how ranks synchronise.
    #[inline]
    pub(crate) fn worth_watching(&self, rank: u32) -> Option<impl Iterator<Item = Range<u64>>> {
        let memory = (!self.by_rank.is_empty()).then(|| self.by_rank.get(&rank))??;
        (!memory.exposed.is_empty())
            .then(|| memory.exposed.values().filter(|part| !part.2).map(|part| part.0.clone()))
    }

    pub(crate) fn note_polling(&mut self, rank: u32) {
        let memory = self.by_rank.entry(rank).or_default();
        memory.polls = true;
        memory.doubtful.clear();
    }

    pub(crate) fn access(
        &mut self,
        ledger: &mut Ledger,
        footprints: &mut Footprints,
        target: u32,
        new: Record,
    ) {
        let (memory, hull) = (self.by_rank.entry(target).or_default(), new.buffer.hull());
        let mut is_racy = false;
        for id in memory.spans.find(hull.clone(), |kind| new.kind.clash(Kind(kind)).is_some()) {
            let old = memory.records[id.wrapping_sub(memory.first) as usize]
                .as_ref()
                .expect("it is listed");
            let rule = new.kind.clash(old.kind).expect("it clashes");
            let is_ordered = ledger.clocks.of(new.caller.rank).knows(old.end.get())
                || rule == Rule::MixedAccumulates && old.caller.rank == new.caller.rank;
            if !is_ordered && footprints.overlap(&old.buffer, &new.buffer) {
                let [direct, other] =
                    if old.caller.function.is_none() { [old, &new] } else { [&new, old] };
                if direct.caller.function.is_some() || !other.is_passive {
                    report(ledger, memory, rule, target, [old, &new]);
                    is_racy = true;
                } else if !memory.polls
                    && (direct.kind.is(Kind::WRITES) || !other.kind.is(Kind::IS_ATOMIC))
                {
                    let pair = [old.clone(), new.clone()];
                    memory.doubtful.entry([old.caller.address, new.caller.address]).or_insert(pair);
                }
            }
            // What races with the old one would mostly race with the new one too.
            let old = memory.records[id.wrapping_sub(memory.first) as usize]
                .as_ref()
                .expect("it is listed");
            let Range { start, end } = old.buffer.hull();
            let is_covered = hull.start <= start
                && end <= hull.end
                && (new.buffer.layout().is_none()
                    || new.buffer.bytes == old.buffer.bytes && hull == (start..end));
            let is_stronger = !old.kind.is(Kind::WRITES)
                || new.kind.is(Kind::WRITES) && !new.kind.is(Kind::IS_ATOMIC);
            if is_covered && (is_ordered && is_stronger || is_racy) {
                memory.remove(id);
            }
        }
        memory.spans.insert(
            hull,
            new.kind.0,
            memory.first.wrapping_add(memory.records.len() as u32),
        );
        memory.records.push_back(Some(new));
        memory.forget_while(|_, count| count > self.most_records);
    }

    /// All ranks know of this stamp's events.
    pub(crate) fn forget_known(&mut self, rank: u32, stamp: &Stamp) {
        self.by_rank
            .get_mut(&rank)
            .into_iter()
            .for_each(|memory| memory.forget_while(|record, _| stamp.knows(record.end.get())));
    }

    /// For when the rank has had its chance to show that it polls.
    pub(crate) fn settle_doubts(&mut self, ledger: &mut Ledger, rank: u32) {
        if let Some(memory) = self.by_rank.get_mut(&rank) {
            let doubtful = std::mem::take(&mut memory.doubtful);
            doubtful
                .values()
                .for_each(|pair| report(ledger, memory, Rule::RmaRace, rank, pair.each_ref()));
        }
    }
}
