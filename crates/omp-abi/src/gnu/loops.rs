//! Worksharing loops and sections. A loop's variable is a `long`, or with `ull` an unsigned one.

use raddle_omp::tool::Sync;
use raddle_omp::{Dialect, Dimension, Loop, Member, Order, Schedule, ScheduleKind};

use super::reductions::Reductions;
use crate::Out;
use crate::arch::Arguments;

/// A schedule as `GOMP_loop_start` takes it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Code(i64);

impl Code {
    const MONOTONIC: i64 = 1 << 31;
    pub(super) const RUNTIME: Self = Self(0);
    pub(super) const STATIC: Self = Self(1);
    pub(super) const DYNAMIC: Self = Self(2);
    pub(super) const GUIDED: Self = Self(3);
    pub(super) const MONOTONIC_RUNTIME: Self = Self(Self::RUNTIME.0 | Self::MONOTONIC);
    pub(super) const MONOTONIC_DYNAMIC: Self = Self(Self::DYNAMIC.0 | Self::MONOTONIC);

    #[inline]
    fn schedule(self, chunk: u64) -> Schedule {
        let schedule = match self.0 & 0xff {
            1 => Schedule::new(ScheduleKind::Static, chunk),
            2 => Schedule::new(ScheduleKind::Dynamic, chunk),
            3 => Schedule::new(ScheduleKind::Guided, chunk),
            _ => Member::current().runtime_schedule(Dialect::Gnu),
        };
        Schedule { monotonic: schedule.monotonic || self.0 & Self::MONOTONIC != 0, ..schedule }
    }
}

#[inline]
pub(super) fn signed_loop(first: i64, end: i64, step: i64, code: Code, chunk: i64) -> Loop {
    // Flipping the sign bit keeps the order and the distance of the bounds.
    let unsigned = |bound: i64| (bound ^ i64::MIN) as u64;
    let spec = unsigned_loop(
        step > 0,
        unsigned(first),
        unsigned(end),
        step as u64,
        code,
        chunk.max(0) as u64,
    );
    Loop { first: first as u64, ..spec }
}

#[inline]
pub(super) fn unsigned_loop(
    upwards: bool,
    first: u64,
    end: u64,
    step: u64,
    code: Code,
    chunk: u64,
) -> Loop {
    let (distance, stride) = match upwards {
        true => (end.saturating_sub(first), step),
        false => (first.saturating_sub(end), step.wrapping_neg()),
    };
    let iterations = if stride <= 1 { distance } else { distance.div_ceil(stride) };
    Loop {
        first,
        step,
        iterations,
        schedule: code.schedule(chunk),
        granule: 1,
        order: Order::Any,
        dialect: Dialect::Gnu,
    }
}

/// Sections are numbered from 1.
#[inline]
pub(super) fn sections(count: u32) -> Loop {
    Loop {
        order: Order::Sections,
        ..signed_loop(1, i64::from(count) + 1, 1, Code::MONOTONIC_DYNAMIC, 1)
    }
}

#[inline]
fn ordered(spec: Loop) -> Loop {
    Loop { order: Order::Ordered, ..spec }
}

/// Declares the nest, whose first count is that of the worksharing loop, and returns that loop.
unsafe fn doacross(dimensions: u32, counts: *const u64, code: Code, chunk: u64) -> Loop {
    // SAFETY: the compiler passes a count for each dimension, and there is at least one.
    let counts = unsafe { std::slice::from_raw_parts(counts, dimensions as usize) };
    Member::current().declare_doacross(counts.iter().map(|&count| Dimension {
        first: 0,
        step: 1,
        count,
    }));
    unsigned_loop(true, 0, counts[0], 1, code, chunk)
}

#[inline]
fn start(spec: Loop, first: Out<u64>, end: Out<u64>) -> bool {
    Member::current().start_loop(&spec);
    GOMP_loop_dynamic_next(first, end)
}

/// What the entry points of OpenMP 5 take beyond the older ones.
struct Extras<'a> {
    task_reductions: Reductions,
    /// A size on the way in, and zeroed memory that the team shares on the way out.
    scratch: Option<&'a mut usize>,
}

impl Extras<'_> {
    fn provide(self) {
        if self.scratch.is_some() || !self.task_reductions.is_empty() {
            let bytes = self.scratch.as_deref().copied().unwrap_or(0);
            let memory = self.task_reductions.share(Member::current(), bytes, true);
            if let Some(scratch) = self.scratch {
                *scratch = memory;
            }
        }
    }

    /// Without the bounds, the compiler divides a static loop by itself.
    fn start(self, spec: Loop, first: Option<Out<u64>>, end: Option<Out<u64>>) -> bool {
        self.provide();
        Member::current().start_loop(&spec);
        first.zip(end).is_none_or(|(first, end)| GOMP_loop_dynamic_next(first, end))
    }
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_loop_dynamic_next(first: Out<u64>, end: Out<u64>) -> bool {
    Member::current().next_chunk(move |chunk| {
        first.write(chunk.first);
        end.write(chunk.end);
    })
}

extern "C" fn end() {
    end_nowait();
    Member::current().barrier(Sync::Workshare);
}

/// Says whether the region has been cancelled.
extern "C" fn cancellable_end() -> bool {
    end();
    Member::current().is_region_cancelled()
}

extern "C" fn end_nowait() {
    Member::current().end_doacross();
    Member::current().end_work();
}

/// The older entry points, which have the schedule in their names.
macro_rules! loops {
    ($($($signed:ident)+, $($unsigned:ident)+($($chunk:ident)?) => $code:ident $(, $ordered:ident)?;)+) => {$(
        const _: () = {
            extern "C" fn signed(
                first: i64, end: i64, step: i64, $($chunk: i64,)? from: Out<u64>, to: Out<u64>,
            ) -> bool {
                start($($ordered)?(signed_loop(first, end, step, Code::$code, 0 $(+ $chunk)?)), from, to)
            }

            extern "C" fn unsigned(
                upwards: bool, first: u64, end: u64, step: u64, $($chunk: u64,)? from: Out<u64>, to: Out<u64>,
            ) -> bool {
                let spec = unsigned_loop(upwards, first, end, step, Code::$code, 0 $(+ $chunk)?);
                start($($ordered)?(spec), from, to)
            }

            located!(signed => $($signed),+; unsigned => $($unsigned),+;);
        };
    )+};
}

loops! {
    GOMP_loop_static_start, GOMP_loop_ull_static_start(chunk) => STATIC;
    GOMP_loop_dynamic_start, GOMP_loop_ull_dynamic_start(chunk) => MONOTONIC_DYNAMIC;
    GOMP_loop_nonmonotonic_dynamic_start, GOMP_loop_ull_nonmonotonic_dynamic_start(chunk) => DYNAMIC;
    GOMP_loop_guided_start GOMP_loop_nonmonotonic_guided_start,
        GOMP_loop_ull_guided_start GOMP_loop_ull_nonmonotonic_guided_start(chunk) => GUIDED;
    GOMP_loop_runtime_start, GOMP_loop_ull_runtime_start() => MONOTONIC_RUNTIME;
    GOMP_loop_nonmonotonic_runtime_start GOMP_loop_maybe_nonmonotonic_runtime_start,
        GOMP_loop_ull_nonmonotonic_runtime_start GOMP_loop_ull_maybe_nonmonotonic_runtime_start() => RUNTIME;
    GOMP_loop_ordered_static_start, GOMP_loop_ull_ordered_static_start(chunk) => STATIC, ordered;
    GOMP_loop_ordered_dynamic_start, GOMP_loop_ull_ordered_dynamic_start(chunk) => DYNAMIC, ordered;
    GOMP_loop_ordered_guided_start, GOMP_loop_ull_ordered_guided_start(chunk) => GUIDED, ordered;
    GOMP_loop_ordered_runtime_start, GOMP_loop_ull_ordered_runtime_start() => RUNTIME, ordered;
}

macro_rules! doacross_loops {
    ($($($name:ident)+($($chunk:ident)?) => $code:ident;)+) => {$(
        const _: () = {
            unsafe extern "C" fn entry(
                dimensions: u32, counts: *const u64, $($chunk: u64,)? from: Out<u64>, to: Out<u64>,
            ) -> bool {
                // SAFETY: the arguments are passed on as they came.
                start(unsafe { doacross(dimensions, counts, Code::$code, 0 $(+ $chunk)?) }, from, to)
            }

            located!(entry => $($name),+;);
        };
    )+};
}

doacross_loops! {
    GOMP_loop_doacross_static_start GOMP_loop_ull_doacross_static_start(chunk) => STATIC;
    GOMP_loop_doacross_dynamic_start GOMP_loop_ull_doacross_dynamic_start(chunk) => DYNAMIC;
    GOMP_loop_doacross_guided_start GOMP_loop_ull_doacross_guided_start(chunk) => GUIDED;
    GOMP_loop_doacross_runtime_start GOMP_loop_ull_doacross_runtime_start() => RUNTIME;
}

/// The entry points of OpenMP 5, which take the schedule as an argument.
macro_rules! general_loops {
    ($($($name:ident)+($($bound:ident: $type:ty),+; $chunk:ty) => $spec:expr;)+) => {$(
        const _: () = {
            unsafe extern "C" fn entry(
                $($bound: $type,)+ code: Code, chunk: $chunk, from: Option<Out<u64>>, to: Option<Out<u64>>,
                task_reductions: Reductions, scratch: Option<&mut usize>,
            ) -> bool {
                Extras { task_reductions, scratch }.start($spec(code, chunk), from, to)
            }

            located!(entry => $($name),+;);
        };
    )+};
}

general_loops! {
    GOMP_loop_start(first: i64, end: i64, step: i64; i64)
        => |code, chunk| signed_loop(first, end, step, code, chunk);
    GOMP_loop_ordered_start(first: i64, end: i64, step: i64; i64)
        => |code, chunk| ordered(signed_loop(first, end, step, code, chunk));
    GOMP_loop_ull_start(upwards: bool, first: u64, end: u64, step: u64; u64)
        => |code, chunk| unsigned_loop(upwards, first, end, step, code, chunk);
    GOMP_loop_ull_ordered_start(upwards: bool, first: u64, end: u64, step: u64; u64)
        => |code, chunk| ordered(unsigned_loop(upwards, first, end, step, code, chunk));
    GOMP_loop_doacross_start GOMP_loop_ull_doacross_start(dimensions: u32, counts: *const u64; u64)
        // SAFETY: the arguments are passed on as they came.
        => |code, chunk| unsafe { doacross(dimensions, counts, code, chunk) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_doacross_post(vector: *const i64) {
    // SAFETY: the vector has a value for each dimension.
    Member::current().post_iteration(|dimension| unsafe { *vector.add(dimension) });
}

variadic!(#[unsafe(no_mangle)] GOMP_doacross_wait => doacross_wait);
variadic!(#[unsafe(no_mangle)] GOMP_doacross_ull_wait => doacross_wait);

unsafe extern "C" fn doacross_wait(vector: &Arguments) {
    // SAFETY: there is an argument for each dimension.
    Member::current().await_iteration(|dimension| unsafe { vector.get(dimension) } as i64);
}

extern "C" fn start_sections(count: u32) -> u32 {
    Member::current().start_loop(&sections(count));
    GOMP_sections_next()
}

extern "C" fn start_general_sections(
    count: u32,
    task_reductions: Reductions,
    scratch: Option<&mut usize>,
) -> u32 {
    Extras { task_reductions, scratch }.provide();
    start_sections(count)
}

#[unsafe(no_mangle)]
extern "C" fn GOMP_sections_next() -> u32 {
    let mut section = 0;
    Member::current().next_chunk(|chunk| section = chunk.first as u32);
    section
}

located! {
    end => GOMP_loop_end, GOMP_sections_end;
    cancellable_end => GOMP_loop_end_cancel, GOMP_sections_end_cancel;
    end_nowait => GOMP_loop_end_nowait, GOMP_sections_end_nowait;
    start_sections => GOMP_sections_start;
    start_general_sections => GOMP_sections2_start;
}

aliases! {
    GOMP_loop_dynamic_next =>
        GOMP_loop_static_next, GOMP_loop_guided_next, GOMP_loop_runtime_next,
        GOMP_loop_nonmonotonic_dynamic_next, GOMP_loop_nonmonotonic_guided_next,
        GOMP_loop_nonmonotonic_runtime_next, GOMP_loop_maybe_nonmonotonic_runtime_next,
        GOMP_loop_ordered_static_next, GOMP_loop_ordered_dynamic_next,
        GOMP_loop_ordered_guided_next, GOMP_loop_ordered_runtime_next,
        GOMP_loop_ull_static_next, GOMP_loop_ull_dynamic_next, GOMP_loop_ull_guided_next,
        GOMP_loop_ull_runtime_next, GOMP_loop_ull_nonmonotonic_dynamic_next,
        GOMP_loop_ull_nonmonotonic_guided_next, GOMP_loop_ull_nonmonotonic_runtime_next,
        GOMP_loop_ull_maybe_nonmonotonic_runtime_next, GOMP_loop_ull_ordered_static_next,
        GOMP_loop_ull_ordered_dynamic_next, GOMP_loop_ull_ordered_guided_next,
        GOMP_loop_ull_ordered_runtime_next;
    GOMP_doacross_post => GOMP_doacross_ull_post;
}
