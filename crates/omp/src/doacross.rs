//! Doacross loops: turning iteration vectors into waits on a [`Progress`].
//!
//! The iterations of the whole nest are numbered in order; those numbers are *points* here. The
//! worksharing loop covers the outer dimensions, so each of its chunks is a range of points.

use std::ops::Range;

use raddle_omp_sync::{Progress, Share};

use crate::Member;
use crate::chunks::Chunks;

/// With chunks taken on demand, a member may be this many ahead of one that is held up.
const SLOTS_PER_MEMBER: u64 = 4;

/// One loop of the nest. Its variable takes `count` values, from `first` on by `step`.
#[derive(Clone, Copy)]
pub struct Dimension {
    pub first: i64,
    pub step: i64,
    pub count: u64,
}

#[derive(Default)]
pub(crate) struct Doacross {
    /// Empty outside a doacross loop.
    dimensions: Vec<Dimension>,
    running: Option<Running>,
}

struct Running {
    progress: &'static Progress,
    chunks: Chunks,
    points_per_iteration: u64,
    /// In a static loop, the member's index and the team's size, which tell its own chunks.
    round_robin: Option<(u64, u64)>,
    /// The member's current chunk. In a static loop any of its chunks will do, as they share a slot.
    own_chunk: u64,
    own_points: Range<u64>,
    /// The chunk last waited for, its points, and how far it was seen to be.
    watched: (u64, Range<u64>, u64),
}

impl Member {
    /// Says that the loop which starts next is a doacross loop over this nest.
    pub fn declare_doacross(&self, dimensions: impl Iterator<Item = Dimension>) {
        self.with_worksharing(|state| {
            state.doacross.dimensions.clear();
            state.doacross.dimensions.extend(dimensions);
        });
    }

    /// Lets the caller correct the declared nest before the loop starts.
    #[inline]
    pub fn amend_doacross(&self, amend: impl FnOnce(&mut [Dimension])) {
        self.with_worksharing(|state| {
            if state.doacross.is_declared() {
                out_of_line(|| amend(&mut state.doacross.dimensions));
            }
        });
    }

    /// Says that the iteration whose `n`th value is `vector(n)` has passed its source.
    #[inline]
    pub fn post_iteration(&self, vector: impl Fn(usize) -> i64) {
        self.with_point(vector, |running, point| {
            running.progress.report(running.own_chunk, point + 1)
        });
    }

    /// Waits for that iteration, unless it lies outside the nest.
    #[inline]
    pub fn await_iteration(&self, vector: impl Fn(usize) -> i64) {
        self.with_point(vector, Running::wait_for);
    }

    /// Ends the member's part in the doacross loop that it is in, if any.
    #[inline]
    pub fn end_doacross(&self) {
        self.with_worksharing(|state| {
            state.doacross.dimensions.clear();
            // Later chunks may never have reached their source.
            if let Some(Running { progress, round_robin: Some((index, _)), .. }) =
                state.doacross.running
            {
                progress.report(index, u64::MAX);
            }
            state.doacross.running = None;
        });
    }

    #[inline]
    fn with_point(&self, vector: impl Fn(usize) -> i64, action: impl FnOnce(&mut Running, u64)) {
        self.with_worksharing(|state| {
            let Doacross { dimensions, running } = &mut state.doacross;
            let running = running.as_mut()?;
            let point = dimensions.iter().enumerate().try_fold(0u64, |point, (n, dimension)| {
                let distance = vector(n).wrapping_sub(dimension.first);
                let index = match dimension.step {
                    1 => distance,
                    step => distance.checked_div(step).filter(|index| index * step == distance)?,
                } as u64;
                (index < dimension.count)
                    .then(|| point.wrapping_mul(dimension.count).wrapping_add(index))
            });
            point.map(|point| action(running, point))
        });
    }
}

#[cold]
#[inline(never)]
fn out_of_line(action: impl FnOnce()) {
    action();
}

impl Doacross {
    #[inline]
    pub(crate) fn is_declared(&self) -> bool {
        !self.dimensions.is_empty()
    }

    /// `static_index` is the member's index if the loop is static.
    #[cold]
    pub(crate) fn begin(
        &mut self,
        share: Share<'static>,
        chunks: Chunks,
        static_index: Option<u64>,
        members: u64,
    ) {
        let points =
            self.dimensions.iter().fold(1u64, |points, loop_| points.saturating_mul(loop_.count));
        let slots = if static_index.is_some() { members } else { members * SLOTS_PER_MEMBER };
        self.running = Some(Running {
            progress: share.progress(slots as usize),
            chunks,
            points_per_iteration: points / chunks.iterations.max(1),
            round_robin: static_index.map(|index| (index, members)),
            own_chunk: static_index.unwrap_or(0),
            own_points: 0..0,
            watched: (0, 0..0, 0),
        });
    }

    #[inline]
    pub(crate) fn start_chunk(&mut self, chunk: u64, iterations: &Range<u64>) {
        let Some(running) = &mut self.running else { return };
        if let Some(earlier) = running.progress.predecessor(chunk) {
            let end = running.points_of(earlier).end;
            running.progress.wait_for(earlier, end);
        }
        let scale = running.points_per_iteration;
        (running.own_chunk, running.own_points) =
            (chunk, iterations.start * scale..iterations.end * scale);
    }

    #[inline]
    pub(crate) fn finish_chunk(&mut self) {
        if let Some(running) =
            self.running.as_mut().filter(|running| !running.own_points.is_empty())
        {
            running.progress.finish(running.own_chunk, std::mem::take(&mut running.own_points).end);
        }
    }
}

impl Running {
    #[inline]
    fn wait_for(&mut self, point: u64) {
        if self.own_points.contains(&point) {
            return;
        }
        if !self.watched.1.contains(&point) {
            let chunk = self.chunks.holding(point / self.points_per_iteration);
            if self.round_robin.is_some_and(|(index, members)| chunk % members == index) {
                return;
            }
            self.watched = (chunk, self.points_of(chunk), 0);
        }
        let (chunk, _, reached) = &mut self.watched;
        if point >= *reached {
            *reached = self.progress.wait_for(*chunk, point + 1);
        }
    }

    fn points_of(&mut self, chunk: u64) -> Range<u64> {
        let iterations = self.chunks.range(chunk).unwrap_or_default();
        iterations.start * self.points_per_iteration..iterations.end * self.points_per_iteration
    }
}
