//! Giving each event of a run to the rules that it concerns.

use std::cell::RefCell;

use raddle_mpi::{Buffer, Caller, Envelope, Event, Mode, Observer, Outcome, Steering};
use raddle_mpi_table::Function::{self, *};
use raddle_mpi_table::classes::ERR_BUFFER;
use raddle_rank_link::watch::{Span, Touch};
use raddle_rank_link::{Host, ask};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::buffers::{Buffers, ClaimId};
use crate::calls::Calls;
use crate::clocks::End;
use crate::epochs::Epochs;
use crate::ledger::{Ledger, entry};
use crate::meetings::Meetings;
use crate::messages::{Message, Messages};
use crate::objects::Objects;
use crate::races::{Kind, Races, Record};
use crate::sites::Site;
use crate::watching::Watching;
use crate::wildcards::Wildcards;
use crate::{Choice, Finding, Rule, Schedule, deadlocks};

/// A load that is repeated so often, with no store between, is taken for polling.
const POLLS: usize = 8;

pub struct Settings {
    pub schedule: Schedule,
    /// Whether all wildcards must be followed, for later runs.
    pub is_explored: bool,
    pub assumes_buffering: bool,
    /// For the first occurrence of each.
    pub on_finding: Box<dyn Fn(&Finding)>,
}

/// What one run showed.
#[derive(Default, Serialize, Deserialize)]
pub struct Trial {
    pub findings: Vec<Finding>,
    pub choices: Vec<Choice>,
    /// Whether it had more wildcards than could be followed.
    pub is_cut: bool,
    /// Whether its schedule could not be kept, so that it shows nothing.
    pub is_astray: bool,
    /// Why some loads and stores were not watched.
    pub unwatched: Option<String>,
    pub used_mpi: bool,
    /// As `raddle sim` would end.
    pub status: i32,
    pub failure: Option<String>,
    /// Whether a finding says as much as the failure does.
    pub is_explained: bool,
}

pub struct Checker(RefCell<State>);

pub(crate) struct State {
    pub(crate) ledger: Ledger,
    pub(crate) calls: Calls,
    pub(crate) objects: Objects,
    pub(crate) messages: Messages,
    pub(crate) wildcards: Wildcards,
    pub(crate) buffers: Buffers,
    pub(crate) races: Races,
    pub(crate) epochs: Epochs,
    meetings: Meetings,
    watching: Watching,
    /// The claims that end with each request, and with each rank's call.
    request_claims: Vec<Vec<ClaimId>>,
    call_claims: Vec<Vec<ClaimId>>,
    /// The ends of the one-sided fetches that have requests.
    pub(crate) fetches: FxHashMap<u32, End>,
    assumes_buffering: bool,
    pub(crate) buffered_sites: FxHashSet<Site>,
}

impl Checker {
    pub fn new(host: &'static dyn Host, ranks: usize, settings: Settings) -> Self {
        Self(RefCell::new(State {
            ledger: Ledger::new(host, ranks, settings.on_finding),
            calls: Calls::default(),
            objects: Objects::default(),
            messages: Messages::default(),
            wildcards: Wildcards::new(ranks, settings.schedule, settings.is_explored),
            buffers: Buffers::new(ranks),
            races: Races::new(ranks),
            epochs: Epochs::default(),
            meetings: Meetings::default(),
            watching: Watching::new(),
            request_claims: Vec::new(),
            call_claims: vec![Vec::new(); ranks],
            fetches: FxHashMap::default(),
            assumes_buffering: settings.assumes_buffering,
            buffered_sites: FxHashSet::default(),
        }))
    }

    pub fn finish(&self, outcome: &Outcome) -> Trial {
        let (state, is_whole) = (&mut *self.0.borrow_mut(), outcome.failure.is_none());
        let is_stuck = state.ledger.is_closed
            || state
                .ledger
                .findings
                .iter()
                .any(|finding| matches!(finding.rule, Rule::Deadlock | Rule::ThreadLevel));
        state.messages.finish(&mut state.ledger, &mut state.wildcards, is_whole);
        state.objects.finish(&mut state.ledger, is_whole);
        (0..state.call_claims.len() as u32)
            .for_each(|rank| state.races.settle_doubts(&mut state.ledger, rank));
        if is_whole {
            state.check_all_closed();
        }
        state.ledger.is_closed = false;
        let choices = state.wildcards.finish(&mut state.ledger);
        let mut findings = std::mem::take(&mut state.ledger.findings);
        deadlocks::drop_echoes(&mut findings);
        let (status, failure) = outcome.status();
        Trial {
            findings,
            choices,
            is_cut: state.wildcards.is_cut,
            is_astray: state.wildcards.is_astray,
            unwatched: state.watching.obstacle.map(str::to_owned),
            used_mpi: outcome.used_mpi,
            status,
            is_explained: !is_whole
                && (is_stuck && status == raddle_mpi::FINDING
                    || state.calls.causes.values().any(|cause| Some(cause) == failure.as_ref())),
            failure,
        }
    }
}

fn is_among(caller: Caller, functions: &[Function]) -> bool {
    caller.function.is_some_and(|function| functions.contains(&function))
}

impl State {
    /// Unless it `outlasts` the call, it must be released before the program runs.
    #[inline]
    pub(crate) fn claim(
        &mut self,
        caller: Caller,
        buffer: &Buffer,
        writes: bool,
        outlasts: bool,
    ) -> Option<ClaimId> {
        if buffer.bytes == 0 {
            return None;
        }
        let end = self.races.is_exposed(caller.rank, buffer).then(End::default);
        if let Some(end) = end.clone() {
            let record = Record {
                buffer: buffer.clone(),
                caller,
                kind: Kind::local(writes),
                end,
                is_passive: false,
            };
            self.races.access(&mut self.ledger, &mut self.buffers.footprints, caller.rank, record);
        }
        Some(self.buffers.claim(&mut self.ledger, caller, buffer, writes, outlasts, end))
    }

    #[inline]
    pub(crate) fn hold_until(&mut self, request: u32, id: ClaimId) {
        entry(&mut self.request_claims, request).push(id);
    }

    #[inline]
    fn claim_for_message(&mut self, caller: Caller, request: u32, buffer: &Buffer, writes: bool) {
        let outlasts = !is_among(caller, &[Send, Recv, Sendrecv, Ssend]);
        if let Some(id) = self.claim(caller, buffer, writes, outlasts) {
            self.hold_until(request, id);
        }
    }

    #[inline]
    fn release_claims(&mut self, request: u32) {
        if let Some(claims) = self.request_claims.get_mut(request as usize) {
            claims.drain(..).for_each(|id| self.buffers.release(&mut self.ledger, id));
        }
    }

    /// The program learns that the request is complete, and `keeps` it or not.
    #[inline]
    fn complete(&mut self, caller: Caller, request: u32, keeps: bool) {
        self.messages.conclude(&mut self.ledger, &mut self.wildcards, caller.rank, request);
        if let Some(hearing) = self.meetings.take_of_request(request) {
            hearing.conclude(self.ledger.clocks.of(caller.rank));
        }
        if let Some(end) = (!self.fetches.is_empty())
            .then(|| self.fetches.remove(&request))
            .flatten()
            .filter(|end| !end.get().has_happened())
        {
            end.set(self.ledger.clocks.mark(caller.rank));
        }
        self.release_claims(request);
        self.objects.complete(caller, request, keeps);
    }

    fn probe(&mut self, caller: Caller, message: u32, pattern: Envelope) {
        let order = self.messages.next_order();
        let decision = self.wildcards.post(&mut self.ledger, caller, pattern, order, None);
        if let Some(message) = self.messages.get(message) {
            self.wildcards.decide(decision, None, message);
            self.wildcards.offer(&mut self.ledger, message, order);
            self.wildcards.conclude(
                &mut self.ledger,
                caller.rank,
                (message.envelope, &message.stamp),
                order,
                decision,
            );
        }
    }

    fn check_touches(&mut self, rank: u32, touches: &[Touch]) {
        let at = |touch: &Touch| Caller { address: touch.code, rank, function: None };
        let is_same =
            |a: &Touch, b: &Touch| (a.address, a.code, a.writes) == (b.address, b.code, b.writes);
        let alike = || touches.chunk_by(is_same);
        // Of `x += 1`, the store says more.
        for touch in [1, 0].into_iter().flat_map(|writes| {
            alike().map(|same| &same[0]).filter(move |touch| touch.writes == writes)
        }) {
            self.ledger.sites.of(at(touch));
            self.buffers.check_touch(&mut self.ledger, at(touch), touch);
        }
        let end = End::default();
        for same in alike() {
            let (touch, buffer) = (&same[0], Buffer::run(same[0].address, same[0].bytes));
            if self.races.is_exposed(rank, &buffer) {
                if same.len() >= POLLS && touch.writes == 0 {
                    self.races.note_polling(rank);
                }
                end.set(self.ledger.clocks.mark(rank));
                let record = Record {
                    buffer,
                    caller: at(touch),
                    kind: Kind::local(touch.writes != 0),
                    end: end.clone(),
                    is_passive: false,
                };
                self.races.access(&mut self.ledger, &mut self.buffers.footprints, rank, record);
            }
        }
    }
}

impl Observer for Checker {
    fn enter(&self, caller: Caller, circumstances: u64, _: f64) {
        let state = &mut *self.0.borrow_mut();
        state.ledger.sites.of(caller);
        state.ledger.calls[caller.rank as usize] = caller;
        if circumstances >= ask::NOT_MAIN {
            state.calls.check_thread(&mut state.ledger, caller, circumstances);
        }
    }

    fn leave(&self, caller: Caller, _: f64) {
        let (state, rank) = (&mut *self.0.borrow_mut(), caller.rank);
        while let Some(hearing) = state.meetings.take_of_call(caller) {
            let is_for_all = hearing.hears.len() == state.call_claims.len()
                && is_among(caller, &[Barrier, Win_fence, Allreduce]);
            if let Some(known) =
                hearing.conclude(state.ledger.clocks.of(rank)).filter(|_| is_for_all)
            {
                state.races.forget_known(rank, &known);
            }
        }
        while let Some(id) = state.call_claims[rank as usize].pop() {
            state.buffers.release(&mut state.ledger, id);
        }
        state.buffers.seal(&mut state.ledger, &mut state.watching, rank);
    }

    fn notice(&self, caller: Caller, event: &Event) {
        let state = &mut *self.0.borrow_mut();
        let State { ledger, objects, messages, wildcards, buffers, .. } = state;
        match *event {
            Event::Sending { request: Some(request), message, peer, envelope, mode, buffer } => {
                let maker = if is_among(caller, &[Start, Startall]) {
                    objects.origin(request).unwrap_or(caller)
                } else {
                    caller
                };
                let record = Message {
                    caller,
                    destination: peer,
                    envelope,
                    buffer: buffer.clone(),
                    stamp: ledger.clocks.of(caller.rank).clone(),
                    order: messages.next_order(),
                    is_ready: is_among(maker, &[Rsend, Irsend, Rsend_init]),
                    synchronous: (mode == Mode::Synchronous).then_some(request),
                };
                messages.send(request, message, record);
                if !is_among(caller, &[Sendrecv_replace, Isendrecv_replace]) {
                    state.claim_for_message(caller, request, buffer, false);
                }
            }
            Event::Receiving { request, pattern, buffer } => {
                messages.receive(ledger, wildcards, caller, request, pattern, buffer);
                // The program may use each part of a partitioned message once it has arrived.
                if pattern.is_none_or(|pattern| pattern.context % 4 == 0) {
                    state.claim_for_message(caller, request, buffer, true);
                }
            }
            Event::Matched { message, request } => {
                let bytes = messages.join(ledger, wildcards, message, request);
                entry(&mut state.request_claims, request)
                    .iter()
                    .for_each(|&id| buffers.fill(ledger, id, bytes));
            }
            Event::Probed { message, pattern } => state.probe(caller, message, pattern),
            Event::Awaiting { request } => entry(&mut state.request_claims, request)
                .iter()
                .for_each(|&id| buffers.settle(ledger, id)),
            Event::Seen { request } => state.complete(caller, request, true),
            Event::Finished { request } | Event::Received { request, .. } => {
                state.complete(caller, request, false)
            }
            Event::Cancelled { request } => {
                messages.cancel(wildcards, request);
                state.complete(caller, request, false);
            }
            Event::Cancelling { request } => objects.cancel(ledger, caller, request),
            Event::Given { request } => objects.give(caller, request),
            Event::Started { request } => objects.start(caller, request),
            Event::FoundInactive { request } => objects.find_inactive(caller, request),
            Event::Dropped { request } => {
                objects.drop_request(ledger, caller, request);
                state.meetings.take_of_request(request);
                state.fetches.remove(&request);
                state.release_claims(request);
            }
            Event::Made(kind, handle) => objects.make(caller, kind, handle),
            Event::Freed(handle) => objects.free(caller, handle),
            Event::Initialized { thread_level } => state.calls.initialize(caller, thread_level),
            Event::Using { request, buffer, writes } => {
                match (state.claim(caller, buffer, writes, request.is_some()), request) {
                    (None, _) => {}
                    (Some(id), Some(request)) => state.hold_until(request, id),
                    (Some(id), None) => state.call_claims[caller.rank as usize].push(id),
                }
            }
            Event::Filling(buffer) => buffers.fill_all_in(ledger, caller.rank, buffer),
            Event::Meeting { note, seat, ref hears, request } => {
                state.meetings.come(&mut ledger.clocks, caller, note, seat, hears.clone(), request)
            }
            Event::Window(window, ref step) => state.on_window(caller, window, step),
            Event::Touched(touches, faults) => {
                state.watching.charge(caller.rank, faults);
                state.check_touches(caller.rank, touches);
            }
            Event::Failed { class, cause, blame } => {
                // The address may be bad because the program has freed a buffer that is in use.
                if class == ERR_BUFFER {
                    buffers.check_mapped(ledger, caller.rank);
                }
                let last_sync = state.epochs.last_syncs.get(&caller.rank).copied();
                state.calls.fail(ledger, objects, caller, (class, cause, blame), last_sync);
            }
            Event::Stuck(standstill) => state.on_standstill(standstill),
            Event::Sending { .. }
            | Event::Computed(_)
            | Event::Slept(_)
            | Event::Collective(_)
            | Event::Other(_) => {}
        }
    }

    fn steering(&self) -> Option<&dyn Steering> {
        Some(self)
    }
}

impl Steering for Checker {
    fn allows_buffering(&self, caller: Caller) -> bool {
        let State { assumes_buffering, buffered_sites, ledger, .. } = &mut *self.0.borrow_mut();
        *assumes_buffering
            || !buffered_sites.is_empty() && buffered_sites.contains(&ledger.sites.of(caller))
    }

    fn source_for(&self, caller: Caller, pattern: Envelope) -> Option<i32> {
        self.0.borrow_mut().wildcards.steer(caller, pattern)
    }

    fn spans_to_watch(&self, caller: Caller) -> Vec<Span> {
        let State { watching, ledger, buffers, races, .. } = &mut *self.0.borrow_mut();
        if caller.function == Some(Finalize) {
            return Vec::new();
        }
        watching.spans(ledger, buffers, caller, races.worth_watching(caller.rank))
    }

    fn cannot_watch(&self) {
        let watching = &mut self.0.borrow_mut().watching;
        (watching.is_possible, watching.obstacle) =
            (false, Some("that needs x86-64 and Linux 5.11 or later"));
    }
}
