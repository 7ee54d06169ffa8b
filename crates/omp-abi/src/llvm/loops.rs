//! Worksharing loops. Bounds are inclusive, and each entry point exists for four integer types.

use std::mem::MaybeUninit;

use raddle_omp::tool::Work;
use raddle_omp::{
    Chunk, Dialect, Dimension, Loop, Member, Order, Schedule, ScheduleKind, StaticPart,
};

use super::{Location, flags_of};
use crate::Out;

/// `KMP_IDENT_WORK_SECTIONS`: the loop stands for `sections`.
const IS_SECTIONS: i32 = 0x400;

/// The values of `enum sched_type`.
mod code {
    pub const STATIC_CHUNKED: u32 = 33;
    pub const STATIC: u32 = 34;
    pub const DYNAMIC: u32 = 35;
    pub const RUNTIME: u32 = 37;
    pub const AUTO: u32 = 38;
    pub const STATIC_GREEDY: u32 = 40;
    pub const STATIC_BALANCED: u32 = 41;
    pub const STATIC_STEAL: u32 = 44;
    pub const STATIC_SIMD: u32 = 45;
    pub const GUIDED_SIMD: u32 = 46;
    pub const RUNTIME_SIMD: u32 = 47;
    pub const DISTRIBUTE_CHUNKED: u32 = 91;
    pub const DISTRIBUTE: u32 = 92;
    /// An ordered loop's code is this much above the plain one's.
    pub const ORDERED: u32 = 32;
    /// The bits that are left without the modifiers and the "no merge" flag.
    pub const KIND: u32 = 0x7f;
    pub const MONOTONIC: u32 = 1 << 29;
    pub const NONMONOTONIC: u32 = 1 << 30;
}

#[inline]
fn decode(member: &Member, bits: u32, first: u64, step: u64, iterations: u64, chunk: u64) -> Loop {
    let (kind, order) = match bits & code::KIND {
        kind @ 64.. => (kind - code::ORDERED, Order::Ordered),
        kind => (kind, Order::Any),
    };
    let schedule = match kind {
        code::STATIC_CHUNKED | code::STATIC_SIMD => {
            Schedule::new(ScheduleKind::Static, chunk.max(1))
        }
        code::STATIC | code::STATIC_GREEDY | code::STATIC_BALANCED => {
            Schedule::new(ScheduleKind::Static, 0)
        }
        code::DYNAMIC | code::STATIC_STEAL => Schedule::new(ScheduleKind::Dynamic, chunk),
        code::AUTO => Schedule::new(ScheduleKind::Auto, 0),
        code::RUNTIME => member.runtime_schedule(Dialect::Llvm),
        // The chunk size passed is the vector length.
        code::RUNTIME_SIMD => {
            let schedule = member.runtime_schedule(Dialect::Llvm);
            match (schedule.kind, schedule.chunk) {
                (ScheduleKind::Static | ScheduleKind::Auto, 0) => Schedule::new(
                    ScheduleKind::Static,
                    whole_vectors_each(member, iterations, chunk),
                ),
                (_, vectors) => {
                    Schedule { chunk: vectors.max(1).saturating_mul(chunk.max(1)), ..schedule }
                }
            }
        }
        _ => Schedule::new(ScheduleKind::Guided, chunk),
    };
    // Compilers before OpenMP 5 give no modifier, and their loops are monotonic.
    let may_reorder = bits & (code::MONOTONIC | code::NONMONOTONIC) == code::NONMONOTONIC;
    let schedule = Schedule { monotonic: schedule.monotonic || !may_reorder, ..schedule };
    let granule =
        if matches!(kind, code::GUIDED_SIMD | code::RUNTIME_SIMD) { schedule.chunk } else { 1 };
    Loop { first, step, iterations, schedule, granule, order, dialect: Dialect::Llvm }
}

/// The chunk size that gives each member one chunk of whole vectors.
fn whole_vectors_each(member: &Member, iterations: u64, vector: u64) -> u64 {
    iterations.div_ceil(member.team_size().into()).next_multiple_of(vector.max(1))
}

/// The bounds are wide enough for every loop variable.
#[inline]
pub(super) fn iterations(lower: i128, upper: i128, step: i64) -> u64 {
    let distance = if step < 0 { lower - upper } else { upper - lower };
    match (u64::try_from(distance), step.unsigned_abs()) {
        (Err(_), _) => 0,
        (Ok(distance), 0 | 1) => distance.saturating_add(1),
        (Ok(distance), stride) => distance / stride + 1,
    }
}

#[inline(always)]
fn static_part(location: Location, bits: u32, iterations: u64, chunk: u64) -> StaticPart {
    let member = Member::current();
    let chunk = match bits & code::KIND {
        code::DISTRIBUTE => return league_part(member, iterations, 0),
        code::DISTRIBUTE_CHUNKED => return league_part(member, iterations, chunk.max(1)),
        code::STATIC_CHUNKED => chunk.max(1),
        code::STATIC_SIMD => whole_vectors_each(member, iterations, chunk),
        _ => 0,
    };
    settle_doacross_counts(member, iterations);
    let part = member.start_static_loop(iterations, chunk);
    let work =
        || if flags_of(location) & IS_SECTIONS != 0 { Work::Sections } else { Work::StaticLoop };
    member.report_static_loop(work, iterations, &part);
    part
}

#[inline(never)]
fn league_part(member: &Member, iterations: u64, chunk: u64) -> StaticPart {
    let league = member.league();
    let part = StaticPart::new(iterations, chunk, league.team.into(), league.teams.into());
    member.report_static_loop(|| Work::Distribute, iterations, &part);
    part
}

macro_rules! loops {
    ($(
        $variable:ty, $step:ty: $static_init:ident, $dispatch_init:ident, $dispatch_next:ident,
        $team_static_init:ident, $both_static_init:ident, $both_dispatch_init:ident;
    )+) => {$(const _: () = {
        extern "C" fn static_init(
            location: Location, _: i32, bits: u32, is_last: Option<Out<i32>>, lower: &mut $variable,
            upper: &mut $variable, stride: Out<$step>, step: $step, chunk: $step,
        ) {
            let count = iterations((*lower).into(), (*upper).into(), step.into());
            let part = static_part(location, bits, count, chunk.max(0) as u64);
            let first = *lower;
            let value = |index: u64| first.wrapping_add((index as $variable).wrapping_mul(step as $variable));
            match part.first_chunk {
                Some(chunk) => (*lower, *upper) = (value(chunk.start), value(chunk.end - 1)),
                // Bounds that have crossed tell the thread that it has nothing to do.
                None if count > 0 => *lower = upper.wrapping_add(step.signum() as $variable),
                None => {}
            }
            stride.write((part.stride.max(1) as $step).wrapping_mul(step));
            if let Some(is_last) = is_last { is_last.write(part.has_final_chunk.into()); }
        }

        extern "C" fn dispatch_init(
            _: Location, _: i32, bits: u32, lower: $variable, upper: $variable, step: $step, chunk: $step,
        ) {
            let member = Member::current();
            let iterations = iterations(lower.into(), upper.into(), step.into());
            let spec = decode(member, bits, lower as u64, step as u64, iterations, chunk.max(0) as u64);
            settle_doacross_counts(member, iterations);
            member.start_loop(&spec);
        }

        extern "C" fn team_static_init(
            location: Location, id: i32, is_last: Option<Out<i32>>, lower: &mut $variable, upper: &mut $variable,
            stride: Out<$step>, step: $step, chunk: $step,
        ) {
            static_init(location, id, code::DISTRIBUTE_CHUNKED, is_last, lower, upper, stride, step, chunk);
        }

        /// Narrows the bounds to the team's, and says whether it has the last iteration.
        fn distribute(lower: &mut $variable, upper: &mut $variable, step: $step) -> i32 {
            let (mut is_last, mut stride) = (MaybeUninit::new(0), MaybeUninit::uninit());
            static_init(None, 0, code::DISTRIBUTE, Some(&mut is_last), lower, upper, &mut stride, step, 0);
            // SAFETY: it was initialised from the start.
            unsafe { is_last.assume_init() }
        }

        /// For `distribute parallel for` in one call.
        extern "C" fn both_static_init(
            location: Location, id: i32, bits: u32, is_last: Option<Out<i32>>, lower: &mut $variable,
            upper: &mut $variable, team_upper: Out<$variable>, stride: Out<$step>, step: $step, chunk: $step,
        ) {
            let is_last_team = distribute(lower, upper, step) != 0;
            team_upper.write(*upper);
            let is_last = is_last.and_then(|is_last| {
                is_last.write(0);
                is_last_team.then_some(is_last)
            });
            static_init(location, id, bits, is_last, lower, upper, stride, step, chunk);
        }

        extern "C" fn both_dispatch_init(
            location: Location, id: i32, bits: u32, is_last: Option<Out<i32>>, mut lower: $variable,
            mut upper: $variable, step: $step, chunk: $step,
        ) {
            let is_last_team = distribute(&mut lower, &mut upper, step);
            if let Some(is_last) = is_last { is_last.write(is_last_team); }
            dispatch_init(location, id, bits, lower, upper, step, chunk);
        }

        located! {
            static_init => $static_init;
            dispatch_init => $dispatch_init;
            team_static_init => $team_static_init;
            both_static_init => $both_static_init;
            both_dispatch_init => $both_dispatch_init;
        }

        #[unsafe(no_mangle)]
        extern "C" fn $dispatch_next(
            _: Location, _: i32, is_last: Option<Out<i32>>, lower: Out<$variable>, upper: Out<$variable>,
            step: Option<Out<$step>>,
        ) -> i32 {
            let deliver = move |chunk: Chunk| {
                lower.write(chunk.first as $variable);
                upper.write(chunk.end.wrapping_sub(chunk.step) as $variable);
                if let Some(step) = step { step.write(chunk.step as $step); }
                if let Some(is_last) = is_last { is_last.write(chunk.is_final.into()); }
            };
            Member::current().next_chunk(deliver).into()
        }
    };)+};
}

loops! {
    i32, i32: __kmpc_for_static_init_4, __kmpc_dispatch_init_4, __kmpc_dispatch_next_4,
        __kmpc_team_static_init_4, __kmpc_dist_for_static_init_4, __kmpc_dist_dispatch_init_4;
    u32, i32: __kmpc_for_static_init_4u, __kmpc_dispatch_init_4u, __kmpc_dispatch_next_4u,
        __kmpc_team_static_init_4u, __kmpc_dist_for_static_init_4u, __kmpc_dist_dispatch_init_4u;
    i64, i64: __kmpc_for_static_init_8, __kmpc_dispatch_init_8, __kmpc_dispatch_next_8,
        __kmpc_team_static_init_8, __kmpc_dist_for_static_init_8, __kmpc_dist_dispatch_init_8;
    u64, i64: __kmpc_for_static_init_8u, __kmpc_dispatch_init_8u, __kmpc_dispatch_next_8u,
        __kmpc_team_static_init_8u, __kmpc_dist_for_static_init_8u, __kmpc_dist_dispatch_init_8u;
}

/// `struct kmp_dim`.
#[repr(C)]
struct Bounds {
    lower: i64,
    upper: i64,
    step: i64,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_doacross_init(
    _: Location,
    _: i32,
    dimensions: i32,
    bounds: *const Bounds,
) {
    // SAFETY: the compiler passes bounds for each dimension.
    let bounds = unsafe { std::slice::from_raw_parts(bounds, dimensions as usize) };
    Member::current().declare_doacross(bounds.iter().map(|&Bounds { lower, upper, step }| {
        Dimension { first: lower, step, count: iterations(lower.into(), upper.into(), step) }
    }));
}

/// libomp documents a doacross nest's upper bounds as inclusive, but clang passes loops from zero
/// with their counts there. The worksharing loop, which covers the outer dimensions, tells which.
#[inline]
fn settle_doacross_counts(member: &Member, iterations: u64) {
    member.amend_doacross(|dimensions| {
        let mut products = dimensions.iter().scan(1u64, |product, dimension| {
            *product = product.saturating_mul(dimension.count.saturating_sub(1));
            Some(*product)
        });
        let from_zero =
            dimensions.iter().all(|dimension| (dimension.first, dimension.step) == (0, 1));
        if from_zero && products.any(|product| product == iterations) {
            dimensions
                .iter_mut()
                .for_each(|dimension| dimension.count = dimension.count.saturating_sub(1));
        }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_doacross_wait(_: Location, _: i32, vector: *const i64) {
    // SAFETY: the vector has a value for each dimension.
    Member::current().await_iteration(|dimension| unsafe { *vector.add(dimension) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_doacross_post(_: Location, _: i32, vector: *const i64) {
    // SAFETY: the vector has a value for each dimension.
    Member::current().post_iteration(|dimension| unsafe { *vector.add(dimension) });
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_doacross_fini() {
    Member::current().end_doacross();
}
