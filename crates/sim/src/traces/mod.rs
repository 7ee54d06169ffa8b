//! SimGrid's time-independent traces. Each line has a rank, an action and its numbers.

mod reader;
mod writer;

pub use reader::Trace;
pub(crate) use writer::TraceWriter;

use raddle_mpi::Pattern::{self, *};

/// For a host of no stated speed, in flop/s.
pub(crate) const USUAL_SPEED: f64 = 1e9;
/// So much of each rank's file is kept in memory. None is kept open, since there may be too many.
const CHUNK: usize = 16 << 10;

/// A number in a collective's line.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Sent,
    Received,
    /// One for each rank.
    AllSent,
    AllReceived,
    /// The sum of the list that follows.
    Total,
    Flops,
    /// It may be left out, as may the datatypes of both sides that follow it.
    Root,
}

use Field::*;

const COLLECTIVES: [(&str, Pattern, &[Field]); 15] = [
    ("barrier", Barrier, &[]),
    ("bcast", Bcast, &[Sent, Root]),
    ("gather", Gather, &[Sent, Received, Root]),
    ("gatherv", Gatherv, &[Sent, AllReceived, Root]),
    ("scatter", Scatter, &[Sent, Received, Root]),
    ("scatterv", Scatterv, &[AllSent, Received, Root]),
    ("allgather", Allgather, &[Sent, Received]),
    ("allgatherv", Allgatherv, &[Sent, AllReceived]),
    ("alltoall", Alltoall, &[Sent, Received]),
    ("alltoallv", Alltoallv, &[Total, AllSent, Total, AllReceived]),
    ("reduce", Reduce, &[Sent, Flops, Root]),
    ("allreduce", Allreduce, &[Sent, Flops]),
    ("reducescatter", ReduceScatter, &[AllReceived, Flops]),
    ("scan", Scan, &[Sent, Flops]),
    ("exscan", Exscan, &[Sent, Flops]),
];
