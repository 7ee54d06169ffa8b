//! Whether buffers with gaps share a byte. Halo exchanges ask the same every step, so answers are kept.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use raddle_datatypes::Datatype;
use raddle_mpi::Buffer;
use rustc_hash::FxHashMap;

/// In all that is kept. A buffer with more is taken to overlap nothing.
const MOST_RUNS: usize = 1 << 22;
/// What an entry of either table counts as.
const RUNS_AN_ENTRY: usize = 16;
/// Where runs are measured from, so that none is negative.
const ORIGIN: u64 = 1 << 62;

/// A datatype's address, and a length.
type Shape = (usize, u64);

struct Footprint {
    /// It keeps its address from being reused.
    _datatype: Rc<Datatype>,
    /// In order, and apart.
    runs: Vec<Range<u64>>,
    overlaps_itself: bool,
}

#[derive(Default)]
pub(crate) struct Footprints {
    known: FxHashMap<Shape, Rc<Footprint>>,
    /// By the two shapes and their distance.
    answers: FxHashMap<(Shape, Shape, u64), bool>,
    runs: usize,
}

impl Footprint {
    fn new(datatype: &Rc<Datatype>, bytes: u64) -> Self {
        let mut runs = Vec::new();
        let outcome = datatype.visit(ORIGIN, 0..bytes, &mut |start, length| {
            runs.push(start..start + length);
            if runs.len() > MOST_RUNS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if outcome.is_break() {
            runs = Vec::new();
        }
        runs.sort_unstable_by_key(|run| run.start);
        let mut overlaps_itself = false;
        runs.dedup_by(|next, run| {
            overlaps_itself |= next.start < run.end;
            let joins = next.start <= run.end;
            run.end = if joins { run.end.max(next.end) } else { run.end };
            joins
        });
        Self { _datatype: datatype.clone(), runs, overlaps_itself }
    }

    fn meets(&self, range: &Range<u64>, shift: u64) -> bool {
        let [start, end] = [range.start, range.end].map(|at| at.wrapping_add(shift));
        self.runs
            .get(self.runs.partition_point(|run| run.end <= start))
            .is_some_and(|run| run.start < end)
    }
}

impl Footprints {
    fn of(&mut self, datatype: &Rc<Datatype>, bytes: u64) -> (Shape, Rc<Footprint>) {
        let shape = (Rc::as_ptr(datatype) as usize, bytes);
        let footprint = self.known.entry(shape).or_insert_with(|| {
            let footprint = Footprint::new(datatype, bytes);
            self.runs += footprint.runs.len() + RUNS_AN_ENTRY;
            Rc::new(footprint)
        });
        (shape, footprint.clone())
    }

    fn forget_if_full(&mut self) {
        if self.runs > MOST_RUNS {
            *self = Self::default();
        }
    }

    #[inline]
    pub(crate) fn overlaps_itself(&mut self, buffer: &Buffer) -> bool {
        buffer.layout().is_some_and(|(datatype, _)| {
            self.forget_if_full();
            self.of(datatype, buffer.bytes).1.overlaps_itself
        })
    }

    /// For two whose hulls overlap.
    pub(crate) fn overlap(&mut self, one: &Buffer, other: &Buffer) -> bool {
        self.forget_if_full();
        let (one, other) = if one.layout().is_some() { (one, other) } else { (other, one) };
        let Some((datatype, address)) = one.layout() else { return true };
        let (shape, footprint) = self.of(datatype, one.bytes);
        let Some((datatype, other_address)) = other.layout() else {
            return footprint.meets(&other.hull(), ORIGIN.wrapping_sub(address));
        };
        let ((other_shape, other), distance) =
            (self.of(datatype, other.bytes), other_address.wrapping_sub(address));
        *self.answers.entry((shape, other_shape, distance)).or_insert_with(|| {
            self.runs += RUNS_AN_ENTRY;
            other.runs.iter().any(|run| footprint.meets(run, distance))
        })
    }
}
