//! The plan of each collective, from its arguments.

use raddle_mpi_table::constants::IN_PLACE;

use super::{Comm, Handle, Long};
use crate::buffer::Buffer;
use crate::collectives::Pattern::{self, *};
use crate::collectives::{Blocks, Plan, Reduction};
use crate::errors::Result;
use crate::rank::Rank;

/// A buffer's arguments, which are checked only on the ranks where they count.
#[derive(Clone, Copy)]
enum Layout {
    One(i64, u32),
    Even(i64, u32),
    Listed(Long, Long, u32),
    Mixed(Long, Long, Handle),
}

use Layout::*;

impl Layout {
    fn at(self, rank: &Rank, peers: u32, address: u64) -> Result<Blocks> {
        match self {
            One(count, datatype) => rank.one(address, count, datatype),
            Even(count, datatype) => rank.even(peers, address, count, datatype),
            Listed(counts, places, datatype) => {
                rank.listed(peers, address, counts, places, datatype)
            }
            Mixed(counts, places, datatypes) => {
                rank.mixed(peers, address, counts, places, datatypes)
            }
        }
    }
}

type Side = (u64, Layout);

fn check_apart(first: &Blocks, second: &Blocks, [first_index, second_index]: [u32; 2]) -> Result {
    let [first, second] = [first.of(first_index)?, second.of(second_index)?];
    ensure!(
        !first.starts_as(&second),
        ERR_BUFFER,
        "the two buffers are the same; use MPI_IN_PLACE"
    );
    Ok(())
}

/// `all` is the root's side, and `own` everyone's.
fn rooted(
    rank: &Rank,
    pattern: Pattern,
    all: Side,
    own: Side,
    root: i32,
    comm: Comm,
) -> Result<Plan> {
    let (peers, position) = (comm.peer_count(), comm.rank);
    let (mut plan, is_root, is_served) = Plan::rooted(rank, pattern, comm, root)?;
    let all = is_root.then(|| all.1.at(rank, peers, all.0)).transpose()?;
    let own = (is_served && !(is_root && own.0 == IN_PLACE))
        .then(|| own.1.at(rank, peers, own.0))
        .transpose()?;
    if let Some((all, own)) = all.as_ref().zip(own.as_ref()) {
        check_apart(all, own, [position; 2])?;
    }
    (plan.sent, plan.received) =
        if matches!(pattern, Gather | Gatherv) { (own, all) } else { (all, own) };
    Ok(plan)
}

fn among_all(
    rank: &Rank,
    pattern: Pattern,
    sent: Side,
    received: Side,
    comm: Comm,
) -> Result<Plan> {
    let received = received.1.at(rank, comm.peer_count(), received.0)?;
    let is_in_place = sent.0 == IN_PLACE;
    let sent = match sent {
        (IN_PLACE, One(..)) if !comm.is_inter() => Blocks::One(received.of(comm.rank)?),
        (IN_PLACE, _) if !comm.is_inter() => received.clone(),
        (address, layout) => {
            let sent = layout.at(rank, comm.peer_count(), address)?;
            check_apart(&sent, &received, [if comm.is_inter() { 0 } else { comm.rank }; 2])?;
            sent
        }
    };
    let mut plan = Plan::new(rank, pattern, comm);
    (plan.sent, plan.received, plan.is_in_place) = (Some(sent), Some(received), is_in_place);
    Ok(plan)
}

fn among_neighbours(
    rank: &Rank,
    pattern: Pattern,
    sent: Side,
    received: Side,
    comm: Comm,
) -> Result<Plan> {
    let [sources, destinations] = comm.neighbours()?.map(|peers| peers.len() as u32);
    let mut plan = Plan::new(rank, pattern, comm);
    plan.sent = Some(sent.1.at(rank, destinations, sent.0)?);
    plan.received = Some(received.1.at(rank, sources, received.0)?);
    Ok(plan)
}

/// Each function has two buffers, with the parameters that their layouts name.
macro_rules! exchanges {
    ($($name:ident = $way:ident($pattern:ident, $sent:ident $first:tt, $received:ident $second:tt);)*) => {$(
        exchanges!($name $way $pattern $sent $first $received $second);
    )*};
    ($name:ident $way:ident $pattern:ident $sent:ident($($a:ident: $a_type:ty),*) $received:ident($($b:ident: $b_type:ty),*)) => {
        pub(crate) fn $name(rank: &Rank, sent: u64, $($a: $a_type,)* buffer: u64, $($b: $b_type,)* comm: Comm) -> Result<Plan> {
            $way(rank, $pattern, (sent, $sent($($a),*)), (buffer, $received($($b),*)), comm)
        }
    };
}

exchanges! {
    allgather = among_all(Allgather, One(a: i64, b: u32), Even(c: i64, d: u32));
    allgatherv = among_all(Allgatherv, One(a: i64, b: u32), Listed(c: Long, d: Long, e: u32));
    alltoall = among_all(Alltoall, Even(a: i64, b: u32), Even(c: i64, d: u32));
    alltoallv = among_all(Alltoallv, Listed(a: Long, b: Long, c: u32), Listed(d: Long, e: Long, f: u32));
    alltoallw = among_all(Alltoallv, Mixed(a: Long, b: Long, c: Handle), Mixed(d: Long, e: Long, f: Handle));
    neighbor_allgather = among_neighbours(Neighbours, One(a: i64, b: u32), Even(c: i64, d: u32));
    neighbor_allgatherv = among_neighbours(Neighbours, One(a: i64, b: u32), Listed(c: Long, d: Long, e: u32));
    neighbor_alltoall = among_neighbours(Neighbours, Even(a: i64, b: u32), Even(c: i64, d: u32));
    neighbor_alltoallv = among_neighbours(Neighbours, Listed(a: Long, b: Long, c: u32), Listed(d: Long, e: Long, f: u32));
    neighbor_alltoallw = among_neighbours(Neighbours, Mixed(a: Long, b: Long, c: Handle), Mixed(d: Long, e: Long, f: Handle));
}

pub(crate) fn barrier(rank: &Rank, comm: Comm) -> Result<Plan> {
    Ok(Plan::new(rank, Barrier, comm))
}

pub(crate) fn bcast(
    rank: &Rank,
    buffer: u64,
    count: i64,
    datatype: u32,
    root: i32,
    comm: Comm,
) -> Result<Plan> {
    let (mut plan, is_root, is_served) = Plan::rooted(rank, Bcast, comm, root)?;
    let blocks = (is_root || is_served).then(|| rank.one(buffer, count, datatype)).transpose()?;
    *(if is_root { &mut plan.sent } else { &mut plan.received }) = blocks;
    Ok(plan)
}

pub(crate) fn gather(
    rank: &Rank,
    sent: u64,
    sent_count: i64,
    sent_type: u32,
    buffer: u64,
    count: i64,
    datatype: u32,
    root: i32,
    comm: Comm,
) -> Result<Plan> {
    rooted(
        rank,
        Gather,
        (buffer, Even(count, datatype)),
        (sent, One(sent_count, sent_type)),
        root,
        comm,
    )
}

pub(crate) fn gatherv(
    rank: &Rank,
    sent: u64,
    sent_count: i64,
    sent_type: u32,
    buffer: u64,
    counts: Long,
    places: Long,
    datatype: u32,
    root: i32,
    comm: Comm,
) -> Result<Plan> {
    rooted(
        rank,
        Gatherv,
        (buffer, Listed(counts, places, datatype)),
        (sent, One(sent_count, sent_type)),
        root,
        comm,
    )
}

pub(crate) fn scatter(
    rank: &Rank,
    sent: u64,
    sent_count: i64,
    sent_type: u32,
    buffer: u64,
    count: i64,
    datatype: u32,
    root: i32,
    comm: Comm,
) -> Result<Plan> {
    rooted(
        rank,
        Scatter,
        (sent, Even(sent_count, sent_type)),
        (buffer, One(count, datatype)),
        root,
        comm,
    )
}

pub(crate) fn scatterv(
    rank: &Rank,
    sent: u64,
    counts: Long,
    places: Long,
    sent_type: u32,
    buffer: u64,
    count: i64,
    datatype: u32,
    root: i32,
    comm: Comm,
) -> Result<Plan> {
    rooted(
        rank,
        Scatterv,
        (sent, Listed(counts, places, sent_type)),
        (buffer, One(count, datatype)),
        root,
        comm,
    )
}

/// Gives the plan its operand, which is in the `result` if it is in place.
fn reducing(
    mut plan: Plan,
    reduction: Reduction,
    sent: Option<u64>,
    result: Option<u64>,
    is_inter: bool,
) -> Result<Plan> {
    let in_place = |sent| result.filter(|_| sent == IN_PLACE && !is_inter).unwrap_or(sent);
    let operand = sent.map(|sent| reduction.buffer(in_place(sent))).transpose()?;
    let is_aliased = sent == result
        && sent != Some(0)
        && operand.as_ref().is_some_and(|operand| operand.bytes > 0);
    ensure!(!is_aliased, ERR_BUFFER, "the two buffers are the same; use MPI_IN_PLACE");
    plan.is_in_place = sent == Some(IN_PLACE);
    (plan.sent, plan.reduction) = (operand.map(Blocks::One), Some(reduction));
    Ok(plan)
}

pub(crate) fn reduce(
    rank: &Rank,
    sent: u64,
    buffer: u64,
    count: i64,
    datatype: u32,
    op: u32,
    root: i32,
    comm: Comm,
) -> Result<Plan> {
    let is_inter = comm.is_inter();
    let (mut plan, is_root, is_served) = Plan::rooted(rank, Reduce, comm, root)?;
    if !is_root && !is_served {
        return Ok(plan);
    }
    let (reduction, result) =
        (Reduction::new(rank, count, datatype, op)?, is_root.then_some(buffer));
    plan.received = result.map(|buffer| reduction.buffer(buffer).map(Blocks::One)).transpose()?;
    reducing(plan, reduction, is_served.then_some(sent), result, is_inter)
}

/// All ranks have a result, but for the first of an exclusive scan.
macro_rules! reductions {
    ($($name:ident $pattern:ident)*) => {$(
        pub(crate) fn $name(rank: &Rank, sent: u64, buffer: u64, count: i64, datatype: u32, op: u32, comm: Comm) -> Result<Plan> {
            if $pattern != Allreduce {
                comm.check_intra()?;
            }
            let (reduction, is_inter) = (Reduction::new(rank, count, datatype, op)?, comm.is_inter());
            let received = ($pattern != Exscan || comm.rank > 0).then(|| reduction.buffer(buffer)).transpose()?;
            let mut plan = Plan::new(rank, $pattern, comm);
            plan.received = received.map(Blocks::One);
            reducing(plan, reduction, Some(sent), Some(buffer), is_inter)
        }
    )*};
}

reductions!(allreduce Allreduce scan Scan exscan Exscan);

pub(crate) fn reduce_scatter(
    rank: &Rank,
    sent: u64,
    buffer: u64,
    counts: Long,
    datatype: u32,
    op: u32,
    comm: Comm,
) -> Result<Plan> {
    let (counts, size) =
        (rank.get_all(counts, comm.size as usize)?, rank.committed(datatype)?.size());
    ensure!(counts.iter().all(|&count| count >= 0), ERR_COUNT, "a count is negative");
    let total = counts.iter().fold(0i64, |total, &count| total.saturating_add(count));
    // Of the other ranks' blocks, only the sizes matter.
    let mut blocks: Vec<_> =
        counts.iter().map(|&count| Buffer::run(0, size.saturating_mul(count as u64))).collect();
    blocks[comm.rank as usize] = rank.buffer(buffer, counts[comm.rank as usize], datatype)?;
    scattering(
        rank,
        sent,
        buffer,
        Reduction::new(rank, total, datatype, op)?,
        Blocks::Listed(blocks.into()),
        comm,
    )
}

pub(crate) fn reduce_scatter_block(
    rank: &Rank,
    sent: u64,
    buffer: u64,
    count: i64,
    datatype: u32,
    op: u32,
    comm: Comm,
) -> Result<Plan> {
    let reduction = Reduction::new(rank, count.saturating_mul(comm.size.into()), datatype, op)?;
    scattering(rank, sent, buffer, reduction, rank.one(buffer, count, datatype)?, comm)
}

fn scattering(
    rank: &Rank,
    sent: u64,
    buffer: u64,
    reduction: Reduction,
    received: Blocks,
    comm: Comm,
) -> Result<Plan> {
    let (is_inter, mut plan) = (comm.is_inter(), Plan::new(rank, ReduceScatter, comm));
    plan.received = Some(received);
    reducing(plan, reduction, Some(sent), Some(buffer), is_inter)
}
