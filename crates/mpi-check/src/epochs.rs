//! When one-sided operations end, and what a window's synchronisation tells each rank of the others.

use std::collections::BTreeMap;

use raddle_mpi::{Access, Caller, Effect, WindowStep};
use raddle_mpi_table::Function;
use raddle_mpi_table::constants::{MODE_NOPRECEDE, MODE_NOPUT, MODE_NOSUCCEED};
use rustc_hash::FxHashMap;

use crate::Rule;
use crate::buffers::ClaimId;
use crate::checker::State;
use crate::clocks::{End, Join, Stamp};
use crate::messages::compare;
use crate::races::{Kind, Record};

/// The operations of one origin on one target that have not ended.
#[derive(Default)]
struct Batch {
    first: Caller,
    claims: Vec<ClaimId>,
    /// Of those that fetch, and so end at the target when they do at the origin. The first is shared.
    fetches: Vec<End>,
    writes: Option<End>,
}

/// One rank's part in a window.
#[derive(Default)]
struct Member {
    /// By target.
    batches: BTreeMap<u32, Batch>,
    /// The locks that it holds, with whether they are exclusive.
    locks: BTreeMap<Option<u32>, (Caller, bool)>,
    /// Its open exposure epoch.
    posted: Option<(Caller, Stamp)>,
    /// The ends of its origins' access epochs.
    arrivals: Vec<(Stamp, Option<End>)>,
    /// Its last fence, with the assertion.
    fence: Option<(Caller, i32)>,
    fences: u64,
    /// What those knew who have held its lock alone, or with others, and those who have written to it.
    after_exclusive: Stamp,
    after_shared: Join,
    writers: Join,
}

/// What those knew who have held any lock alone, or all of them, and those who have synced shared memory.
#[derive(Default)]
struct Window {
    members: usize,
    is_shared: bool,
    after_exclusive: Join,
    after_all: Join,
    synced: Stamp,
    /// The number, the call and the assertion of the latest fence.
    fence: Option<(u64, Caller, i32)>,
}

#[derive(Default)]
pub(crate) struct Epochs {
    windows: FxHashMap<u32, Window>,
    /// By window and rank.
    members: FxHashMap<(u32, u32), Member>,
    pub(crate) last_syncs: FxHashMap<u32, Caller>,
}

impl Epochs {
    fn member(&mut self, window: u32, rank: u32) -> &mut Member {
        self.members.entry((window, rank)).or_default()
    }

    fn window(&mut self, window: u32) -> &mut Window {
        self.windows.entry(window).or_default()
    }
}

impl State {
    pub(crate) fn on_window(&mut self, caller: Caller, window: u32, step: &WindowStep) {
        let rank = caller.rank;
        match *step {
            WindowStep::Access(access) => return self.access(caller, window, access),
            WindowStep::Exposed { ref memory, is_shared } => {
                if caller.function != Some(Function::Win_attach) {
                    let all = self.epochs.window(window);
                    (all.members, all.is_shared) = (all.members + 1, is_shared);
                }
                return self.races.expose(rank, window, memory.clone(), is_shared);
            }
            WindowStep::Detached { start } => {
                return self.races.withdraw(rank, window, Some(start));
            }
            WindowStep::Freed => return self.free_window(caller, window),
            WindowStep::Fence { assertion } => self.fence(caller, window, assertion),
            WindowStep::Locked { target, is_exclusive } => {
                self.lock(caller, window, target, is_exclusive)
            }
            WindowStep::Unlocked { target } => self.unlock(rank, window, target),
            WindowStep::Flushed { target, is_local } => {
                self.end_operations(rank, window, target, is_local);
                if target == Some(rank) {
                    self.see_writes(rank, window);
                }
            }
            WindowStep::Posted => {
                self.epochs.member(window, rank).posted =
                    Some((caller, self.ledger.clocks.of(rank).clone()))
            }
            WindowStep::Completed { targets } => {
                self.end_operations(rank, window, None, true);
                for &target in targets {
                    let writes = self
                        .epochs
                        .member(window, rank)
                        .batches
                        .remove(&target)
                        .and_then(|batch| batch.writes);
                    self.epochs
                        .member(window, target)
                        .arrivals
                        .push((self.ledger.clocks.of(rank).clone(), writes));
                }
            }
            WindowStep::Waited => {
                let (own, end) = (self.epochs.member(window, rank), self.ledger.clocks.mark(rank));
                own.posted = None;
                for (stamp, writes) in own.arrivals.drain(..) {
                    self.ledger.clocks.of(rank).absorb(&stamp);
                    writes.inspect(|writes| writes.set(end));
                }
            }
            WindowStep::Synced => {
                self.races.note_polling(rank);
                self.see_writes(rank, window);
                let (all, clock) = (self.epochs.window(window), self.ledger.clocks.of(rank));
                if all.is_shared {
                    all.synced.absorb(clock);
                    clock.absorb(&all.synced);
                }
            }
        }
        self.epochs.last_syncs.insert(rank, caller);
    }

    fn access(&mut self, caller: Caller, window: u32, access: Access) {
        let (Access { target, remote, effect, sent, compared, fetched, request, is_locked }, rank) =
            (access, caller.rank);
        if remote.bytes == 0 {
            return;
        }
        if request.is_some() && !is_locked {
            let message = format_args!(
                "rank {rank} calls {} without a lock, and operations with a request need one",
                caller.name()
            );
            self.ledger.report(Rule::UnlockedRequest, message, caller, &[]);
        }
        sent.inspect(|sent| _ = compare(&mut self.ledger, (caller, sent), (caller, remote)));
        fetched
            .inspect(|fetched| _ = compare(&mut self.ledger, (caller, remote), (caller, fetched)));
        let (kind, fences) =
            (Kind::remote(effect, remote), self.epochs.member(window, rank).fences);
        let writes = sent.is_some();
        let there = self.epochs.member(window, target);
        if let Some((_, stamp)) = there.posted.as_ref().filter(|_| !is_locked) {
            self.ledger.clocks.of(rank).absorb(stamp);
        } else if let Some((fence, _)) = there.fence.filter(|fence| {
            writes && !is_locked && there.fences == fences && fence.1 & MODE_NOPUT != 0
        }) {
            let message = format_args!(
                "{} on rank {rank} writes to the window of rank {target}, which asserted MPI_MODE_NOPUT",
                caller.name()
            );
            self.ledger.report(Rule::Epoch, message, caller, &[(fence, &"it asserts that here")]);
        }

        let batch = self
            .epochs
            .member(window, rank)
            .batches
            .entry(target)
            .or_insert_with(|| Batch { first: caller, ..Batch::default() });
        let end = match (fetched, request) {
            (None, _) => batch.writes.get_or_insert_default().clone(),
            (_, None) if !batch.fetches.is_empty() => batch.fetches[0].clone(),
            (_, None) => batch.fetches.push_mut(End::default()).clone(),
            (_, Some(request)) => {
                batch.fetches.resize_with(batch.fetches.len().max(1), End::default);
                self.fetches.insert(request, batch.fetches.push_mut(End::default()).clone());
                self.fetches[&request].clone()
            }
        };
        let record = Record { buffer: remote.clone(), caller, kind, end, is_passive: is_locked };
        self.races.access(&mut self.ledger, &mut self.buffers.footprints, target, record);
        if writes {
            self.buffers.fill_all_in(&mut self.ledger, target, remote);
        }
        // Atomic operations are how locks and flags are built.
        if is_locked {
            let (writers, clock) =
                (&mut self.epochs.member(window, target).writers, self.ledger.clocks.of(rank));
            if fetched.is_some() && matches!(effect, Effect::Atomic(_)) {
                clock.absorb(&writers.stamp);
            }
            if writes {
                writers.add(clock);
            }
        }

        let compared = compared
            .filter(|compared| fetched.is_none_or(|fetched| fetched.hull() != compared.hull()));
        for (buffer, writes) in [(sent, false), (compared, false), (fetched, true)] {
            if let Some(id) = buffer.and_then(|buffer| self.claim(caller, buffer, writes, true)) {
                self.epochs
                    .member(window, rank)
                    .batches
                    .get_mut(&target)
                    .expect("it was just made")
                    .claims
                    .push(id);
                request.inspect(|&request| self.hold_until(request, id));
            }
        }
    }

    /// A target of None stands for all. If that `is_local`, writes may still be on their way.
    fn end_operations(&mut self, rank: u32, window: u32, target: Option<u32>, is_local: bool) {
        let batches = &mut self.epochs.member(window, rank).batches;
        let ended = batches.extract_if(
            target.map_or(0..=u32::MAX, |target| target..=target),
            |_, batch| {
                batch.claims.drain(..).for_each(|id| self.buffers.release(&mut self.ledger, id));
                let (mark, writes) =
                    (self.ledger.clocks.mark(rank), batch.writes.take_if(|_| !is_local));
                batch
                    .fetches
                    .drain(..)
                    .chain(writes)
                    .filter(|end| !end.get().has_happened())
                    .for_each(|end| end.set(mark));
                batch.writes.is_none()
            },
        );
        ended.for_each(drop);
    }

    /// A rank that polls its own window may go on from what it finds there.
    fn see_writes(&mut self, rank: u32, window: u32) {
        self.ledger.clocks.of(rank).absorb(&self.epochs.member(window, rank).writers.stamp);
    }

    fn fence(&mut self, caller: Caller, window: u32, assertion: i32) {
        let (own, rank) = (self.epochs.member(window, caller.rank), caller.rank);
        (own.fence, own.fences) = (Some((caller, assertion)), own.fences + 1);
        if let Some(batch) = own.batches.values().next().filter(|_| assertion & MODE_NOPRECEDE != 0)
        {
            let message = format_args!(
                "rank {rank} asserts MPI_MODE_NOPRECEDE in a fence that completes operations"
            );
            self.ledger.report(Rule::Epoch, message, caller, &[(batch.first, &"one starts here")]);
        }
        let number = own.fences;
        match &mut self.epochs.window(window).fence {
            Some((latest, other, theirs)) if *latest == number => {
                if (assertion ^ *theirs) & (MODE_NOPRECEDE | MODE_NOSUCCEED) != 0 {
                    let message = format_args!(
                        "ranks {rank} and {} disagree on MPI_MODE_NOPRECEDE or MPI_MODE_NOSUCCEED in a fence",
                        other.rank
                    );
                    self.ledger.report(
                        Rule::Epoch,
                        message,
                        caller,
                        &[(*other, &format_args!("rank {} made this call", other.rank))],
                    );
                }
            }
            latest => *latest = Some((number, caller, assertion)),
        }
        self.end_operations(rank, window, None, false);
    }

    fn lock(&mut self, caller: Caller, window: u32, target: Option<u32>, is_exclusive: bool) {
        self.epochs.member(window, caller.rank).locks.insert(target, (caller, is_exclusive));
        let clock = self.ledger.clocks.of(caller.rank);
        let Some(target) = target else {
            return clock.absorb(&self.epochs.window(window).after_exclusive.stamp);
        };
        let there = self.epochs.member(window, target);
        clock.absorb(&there.after_exclusive);
        if is_exclusive {
            clock.absorb(&there.after_shared.stamp);
            clock.absorb(&self.epochs.window(window).after_all.stamp);
        }
        if target == caller.rank {
            self.see_writes(target, window);
        }
    }

    fn unlock(&mut self, rank: u32, window: u32, target: Option<u32>) {
        self.end_operations(rank, window, target, false);
        let was_exclusive =
            self.epochs.member(window, rank).locks.remove(&target).is_some_and(|lock| lock.1);
        let clock = self.ledger.clocks.of(rank);
        match target {
            None => self.epochs.window(window).after_all.add(clock),
            Some(target) if was_exclusive => {
                self.epochs.member(window, target).after_exclusive = clock.clone();
                self.epochs.window(window).after_exclusive.add(clock);
            }
            Some(target) => self.epochs.member(window, target).after_shared.add(clock),
        }
    }

    fn free_window(&mut self, caller: Caller, window: u32) {
        self.check_closed(window, caller.rank);
        self.end_operations(caller.rank, window, None, false);
        self.races.settle_doubts(&mut self.ledger, caller.rank);
        self.races.withdraw(caller.rank, window, None);
        self.epochs.members.remove(&(window, caller.rank));
        self.epochs.window(window).members -= 1;
        if self.epochs.window(window).members == 0 {
            self.epochs.windows.remove(&window);
        }
    }

    fn check_closed(&mut self, window: u32, rank: u32) {
        let own = self.epochs.member(window, rank);
        let opening =
            own.locks.values().map(|lock| lock.0).chain(own.posted.as_ref().map(|posted| posted.0));
        if let Some(call) = opening.chain(own.batches.values().map(|batch| batch.first)).next() {
            self.ledger.report(
                Rule::Epoch,
                format_args!("rank {rank} never closes the epoch of this {}", call.name()),
                call,
                &[],
            );
        }
    }

    pub(crate) fn check_all_closed(&mut self) {
        let mut members: Vec<_> = self.epochs.members.keys().copied().collect();
        members.sort_unstable();
        members.into_iter().for_each(|(window, rank)| self.check_closed(window, rank));
    }
}
