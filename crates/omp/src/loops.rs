//! Worksharing loops: who takes which chunk, and `ordered`.

use std::ops::Range;

use raddle_omp_sync::{Batcher, Counter, Share, Turn};

use crate::chunks::Chunks;
use crate::doacross::Doacross;
use crate::tool::{self, Mutex, Work};
use crate::{Member, Schedule, ScheduleKind, Traits};

/// The choices that OpenMP leaves open and that the two families of runtimes make differently.
/// A program keeps those it was tuned with.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Gnu,
    Llvm,
}

impl Dialect {
    /// The meaning of `schedule(runtime)` when nothing has set it.
    fn default_schedule(self) -> Schedule {
        match self {
            Self::Gnu => Schedule::new(ScheduleKind::Dynamic, 1),
            Self::Llvm => Schedule::new(ScheduleKind::Static, 0),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Any,
    /// The loop has the `ordered` clause.
    Ordered,
    /// The iterations are sections, which even a team of one takes one at a time.
    Sections,
}

/// A loop whose variable takes the values `first + i * step`, modulo 2^64, for `i` in
/// `0..iterations`.
#[derive(Clone, Copy, PartialEq)]
pub struct Loop {
    pub first: u64,
    pub step: u64,
    pub iterations: u64,
    pub schedule: Schedule,
    /// Guided chunks are multiples of this, for the `simd` modifier.
    pub granule: u64,
    pub order: Order,
    pub dialect: Dialect,
}

impl Loop {
    fn work(&self) -> Work {
        match self.schedule.kind {
            _ if self.order == Order::Sections => Work::Sections,
            ScheduleKind::Static => Work::StaticLoop,
            ScheduleKind::Dynamic => Work::DynamicLoop,
            ScheduleKind::Guided => Work::GuidedLoop,
            ScheduleKind::Auto => Work::OtherLoop,
        }
    }
}

/// The values of the loop variable from `first` up to, but not including, `end`.
pub struct Chunk {
    pub first: u64,
    pub end: u64,
    pub step: u64,
    pub is_final: bool,
}

/// A member's part of a static loop whose chunks the compiler steps through by itself.
pub struct StaticPart {
    pub first_chunk: Option<Range<u64>>,
    /// The iterations from the start of one of the member's chunks to that of the next.
    pub stride: u64,
    pub has_final_chunk: bool,
}

impl StaticPart {
    #[inline(always)]
    pub fn new(iterations: u64, chunk_size: u64, index: u64, members: u64) -> Self {
        let mut chunks = Chunks::for_static(iterations, chunk_size, members);
        let first_chunk = chunks.range(index);
        match (chunk_size, &first_chunk) {
            (1.., Some(chunk)) => {
                let final_chunk = chunks.holding(iterations - 1);
                // No longer than the loop needs, or the compiler's bounds could overflow.
                let stride = chunk_size.saturating_mul(members).min(iterations - chunk.start);
                Self { first_chunk, stride, has_final_chunk: final_chunk % members == index }
            }
            _ => {
                let has_final_chunk =
                    first_chunk.as_ref().is_some_and(|chunk| chunk.end == iterations);
                Self { first_chunk, stride: iterations, has_final_chunk }
            }
        }
    }
}

/// A member's state in the worksharing construct that it is in.
#[derive(Default)]
pub(crate) struct Worksharing {
    source: Source,
    chunks: Chunks,
    first: u64,
    step: u64,
    /// The chunks below this number are of full size, and ask for no waiting.
    plain_chunks: u64,
    /// What such a chunk adds to the loop variable.
    chunk_step: u64,
    ordered: Option<Ordered>,
    /// The share that `shared_scratch` took for the construct that starts next.
    reserved_share: Option<Share<'static>>,
    pub(crate) doacross: Doacross,
}

/// Where the numbers of a member's chunks come from.
#[derive(Default)]
#[repr(u8)]
enum Source {
    #[default]
    Nowhere,
    RoundRobin {
        next: u64,
        stride: u64,
    },
    Counter(&'static Counter),
    Batches(Batcher<'static>),
}

struct Ordered {
    turn: &'static Turn,
    chunk: u64,
    /// The iterations of the chunk that have not run their ordered region. While there are any,
    /// the turn is still to be passed on.
    regions_left: u64,
    has_turn: bool,
    /// The chunks up to the last one that had the turn here.
    known_passed: u64,
}

impl Ordered {
    #[inline]
    fn await_turn(&mut self) {
        if !std::mem::replace(&mut self.has_turn, true) {
            self.turn.wait_for(self.chunk, self.known_passed);
            self.known_passed = self.chunk + 1;
        }
    }
}

impl Member {
    /// Gives the member's own thread its loop state. No caller holds it across a call to the program.
    #[inline(always)]
    pub(crate) fn with_worksharing<R>(&self, access: impl FnOnce(&mut Worksharing) -> R) -> R {
        // SAFETY: only the member's thread gets here, and `access` never comes back in.
        access(unsafe { &mut *self.worksharing.get() })
    }

    /// The schedule of `schedule(runtime)`.
    #[inline]
    pub fn runtime_schedule(&self, dialect: Dialect) -> Schedule {
        self.icvs.get().schedule.unwrap_or(dialect.default_schedule())
    }

    /// Zeroed memory that every member gets alike, for the loop that starts next or else for a
    /// construct of its own. It lasts until the member begins another.
    pub fn shared_scratch(&self, bytes: usize, is_for_loop: bool) -> *mut u8 {
        let share = self.next_share();
        self.with_worksharing(|state| state.reserved_share = is_for_loop.then_some(share));
        share.scratch(bytes)
    }

    #[inline]
    pub fn start_loop(&self, spec: &Loop) {
        let (index, members) = (u64::from(self.index()), u64::from(self.team_size()));
        let Schedule { kind, chunk, monotonic } = spec.schedule;
        self.begin_work(|| (spec.work(), spec.iterations));
        let (kind, chunk) = match (kind, spec.dialect) {
            _ if members == 1 => (ScheduleKind::Static, (spec.order == Order::Sections).into()),
            (ScheduleKind::Auto, Dialect::Gnu) => (ScheduleKind::Static, 0),
            (ScheduleKind::Auto, Dialect::Llvm) => (ScheduleKind::Guided, 1),
            _ => (kind, chunk),
        };
        self.with_worksharing(|state| {
            let is_doacross = state.doacross.is_declared() && members > 1;
            let is_ordered = spec.order == Order::Ordered && members > 1;
            let is_static = kind == ScheduleKind::Static;
            let needs_share = !is_static || is_ordered || is_doacross;
            let share =
                state.reserved_share.take().or_else(|| needs_share.then(|| self.next_share()));

            (state.first, state.step) = (spec.first, spec.step);
            state.chunks = match (kind, spec.dialect) {
                (ScheduleKind::Dynamic, _) => Chunks::fixed(spec.iterations, chunk),
                (ScheduleKind::Guided, Dialect::Gnu) => {
                    Chunks::guided(spec.iterations, chunk, spec.granule, members)
                }
                (ScheduleKind::Guided, Dialect::Llvm) => {
                    Chunks::guided(spec.iterations, chunk, spec.granule, 2 * members)
                }
                _ => Chunks::for_static(spec.iterations, chunk, members),
            };
            // A tool hears of each chunk, and a cancelled loop would leave its batches behind.
            let is_watched = self.running().bequest.get().has(Traits::WATCHED);
            let is_plain =
                kind == ScheduleKind::Dynamic && !is_ordered && !is_doacross && !is_watched;
            let plain_count = if is_plain { spec.iterations.div_ceil(chunk.max(1)) } else { 0 };
            state.plain_chunks = plain_count.saturating_sub(1);
            state.chunk_step = spec.step.wrapping_mul(chunk.max(1));
            state.source = match share.filter(|_| !is_static) {
                None => Source::RoundRobin { next: index, stride: members },
                Some(share) => Batcher::new(share, index as usize, plain_count)
                    .filter(|_| !monotonic)
                    .map_or(Source::Counter(share.counter()), Source::Batches),
            };
            state.ordered = share.filter(|_| is_ordered).map(|share| Ordered {
                turn: share.turn(),
                chunk: 0,
                regions_left: 0,
                has_turn: false,
                known_passed: 0,
            });
            if let Some(share) = share.filter(|_| is_doacross) {
                state.doacross.begin(share, state.chunks, is_static.then_some(index), members);
            }
        });
    }

    /// Passes the member's next chunk to `deliver`, or returns false at the end of the loop.
    ///
    /// The shorter the way from one claim to the next, the more of them a thread makes before
    /// another takes the counter's line. So all but plain chunks are dealt with out of line.
    #[inline(always)]
    pub fn next_chunk(&self, deliver: impl FnOnce(Chunk)) -> bool {
        self.with_worksharing(|state| {
            let drawn = match &state.source {
                _ if state.plain_chunks == 0 => return state.deliver_next(deliver),
                Source::Batches(batcher) => batcher.draw(),
                Source::Counter(counter) => Some(counter.claim()),
                _ => None,
            };
            match drawn {
                Some(chunk) if chunk < state.plain_chunks => {
                    let first = state.first.wrapping_add(chunk.wrapping_mul(state.chunk_step));
                    let end = first.wrapping_add(state.chunk_step);
                    deliver(Chunk { first, end, step: state.step, is_final: false });
                    true
                }
                drawn => state.deliver_drawn(drawn, deliver),
            }
        })
    }

    /// Starts a static loop that makes no call for each chunk.
    #[inline(always)]
    pub fn start_static_loop(&self, iterations: u64, chunk_size: u64) -> StaticPart {
        let (index, members) = (u64::from(self.index()), u64::from(self.team_size()));
        let chunk_size = if members == 1 { 0 } else { chunk_size };
        self.with_worksharing(|state| {
            if state.doacross.is_declared() && members > 1 {
                let chunks = Chunks::for_static(iterations, chunk_size, members);
                state.doacross.begin(self.next_share(), chunks, Some(index), members);
            }
        });
        StaticPart::new(iterations, chunk_size, index, members)
    }

    /// Tells a tool of a loop whose chunks the compiler steps through by itself.
    #[inline(always)]
    pub fn report_static_loop(
        &self,
        work: impl FnOnce() -> Work,
        iterations: u64,
        part: &StaticPart,
    ) {
        if tool::is_on() {
            self.begin_work(|| (work(), iterations));
            if let Some(chunk) = part.first_chunk.as_ref() {
                tool::chunk(self, chunk);
            }
        }
    }

    #[inline]
    pub fn enter_ordered(&self) {
        let enter =
            || self.with_worksharing(|state| state.ordered.as_mut().map(Ordered::await_turn));
        if tool::is_on() {
            tool::acquiring(Mutex::Ordered, std::ptr::from_ref(self.team()) as usize, || {
                enter();
                true
            });
        } else {
            enter();
        }
    }

    /// An iteration runs at most one ordered region, so the turn can go on after the chunk's last
    /// one, without waiting for the rest of that iteration.
    #[inline]
    pub fn leave_ordered(&self) {
        self.with_worksharing(|state| {
            if let Some(ordered) = state.ordered.as_mut().filter(|ordered| ordered.regions_left > 0)
            {
                ordered.regions_left -= 1;
                if ordered.regions_left == 0 {
                    ordered.turn.pass_on(ordered.chunk);
                }
            }
        });
        tool::released(Mutex::Ordered, self.team());
    }
}

impl Worksharing {
    #[inline(never)]
    fn deliver_next(&mut self, deliver: impl FnOnce(Chunk)) -> bool {
        if let Some(ordered) = self.ordered.as_mut().filter(|ordered| ordered.regions_left > 0) {
            ordered.await_turn();
            ordered.turn.pass_on(ordered.chunk);
        }
        self.doacross.finish_chunk();
        let drawn = match &mut self.source {
            Source::Counter(counter) => Some(counter.claim()),
            Source::RoundRobin { next, stride } => Some(std::mem::replace(next, *next + *stride)),
            Source::Batches(_) | Source::Nowhere => None,
        };
        self.deliver_drawn(drawn, deliver)
    }

    #[inline(never)]
    fn deliver_drawn(&mut self, mut drawn: Option<u64>, deliver: impl FnOnce(Chunk)) -> bool {
        if let Source::Batches(batcher) = &mut self.source {
            drawn = drawn.or_else(|| batcher.look_further());
        }
        let Some((chunk, range)) = drawn.and_then(|chunk| Some((chunk, self.chunks.range(chunk)?)))
        else {
            (self.source, self.ordered) = (Source::Nowhere, None);
            if tool::is_on() {
                Member::current().end_work();
            }
            return false;
        };
        // Nothing follows the final chunk, so its taker can spare the counter a visit.
        let is_final = range.end == self.chunks.iterations;
        if is_final {
            self.source = Source::Nowhere;
        }
        if let Some(ordered) = &mut self.ordered {
            (ordered.chunk, ordered.regions_left, ordered.has_turn) =
                (chunk, range.end - range.start, false);
        }
        self.doacross.start_chunk(chunk, &range);
        if tool::is_on() {
            tool::chunk(Member::current(), &range);
        }
        let value = |iteration: u64| self.first.wrapping_add(iteration.wrapping_mul(self.step));
        deliver(Chunk {
            first: value(range.start),
            end: value(range.end),
            step: self.step,
            is_final,
        });
        true
    }
}
