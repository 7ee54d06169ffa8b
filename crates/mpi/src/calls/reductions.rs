//! Operations, and the collectives that apply them.

use std::rc::Rc;

use raddle_datatypes::{Datatype, Kernel, Operation};
use raddle_mpi_table::constants::{FIRST_OP, IN_PLACE, OP_NULL};

use super::{Comm, Handle, Int, sums};
use crate::arguments::Pointer;
use crate::buffer::Buffer;
use crate::collectives::{Meeting, Part, Steps};
use crate::errors::Result;
use crate::rank::Rank;

#[derive(Clone, Copy)]
pub(crate) struct UserOperation {
    function: u64,
    commutes: bool,
}

enum Rule {
    Predefined(Kernel),
    User(UserOperation),
}

/// An operation on `count` items of a datatype.
struct Reduction {
    rule: Rule,
    handle: u32,
    datatype: Rc<Datatype>,
    count: i32,
}

impl Reduction {
    fn buffer(&self, address: u64) -> Result<Buffer> {
        Buffer::new(address, self.count, &self.datatype)
    }

    fn bytes(&self) -> u64 {
        self.count as u64 * self.datatype.size()
    }

    /// MPICH splits the data only for its own operations.
    fn divisible(&self) -> u64 {
        if matches!(self.rule, Rule::Predefined(_)) { self.count as u64 } else { 0 }
    }
}

fn predefined(op: u32) -> Option<Operation> {
    Operation::ALL.get(op.wrapping_sub(FIRST_OP) as usize).copied()
}

impl Rank<'_> {
    fn user_operation(&self, op: u32) -> Result<UserOperation> {
        self.objects().operations.get(op).copied().ok_or_else(|| {
            error!(ERR_OP, "the operation is null, has been freed, or is not for reductions")
        })
    }

    fn reduction(&self, count: i32, handle: u32, op: u32) -> Result<Reduction> {
        ensure!(count >= 0, ERR_COUNT, "the count is {count}");
        let datatype = self.committed(handle)?;
        let rule = match predefined(op) {
            None => Rule::User(self.user_operation(op)?),
            Some(operation) => {
                let kernel = datatype.kind().and_then(|kind| operation.kernel(kind));
                Rule::Predefined(kernel.ok_or_else(|| {
                    error!(ERR_OP, "the operation is not defined for the datatype")
                })?)
            }
        };
        Ok(Reduction { rule, handle, datatype, count })
    }

    /// Sets `later` to `earlier` combined with it.
    async fn combine(&self, reduction: &Reduction, earlier: &[u8], later: &mut [u8]) -> Result {
        match reduction.rule {
            Rule::Predefined(kernel) => kernel(earlier, later),
            Rule::User(operation) => {
                Box::pin(self.combine_in_program(reduction, operation, earlier, later)).await?
            }
        }
        Ok(())
    }

    /// One rank does this for all, which a real MPI shares out, so it takes no time.
    async fn combine_in_program(
        &self,
        reduction: &Reduction,
        operation: UserOperation,
        earlier: &[u8],
        later: &mut [u8],
    ) -> Result {
        const ALIGNMENT: i64 = 16;
        let (datatype, _untimed) = (&reduction.datatype, self.stop_timing());
        let (data, reach) =
            (datatype.data(), datatype.extent().saturating_mul(i64::from(reduction.count) - 1));
        // The function may touch all of each item's extent, padding included.
        let start = (data.start.min(datatype.lower()) + reach.min(0)) & -ALIGNMENT;
        let end = data.end.max(datatype.lower() + datatype.extent()).saturating_add(reach.max(0));
        let span = (end.abs_diff(start)).next_multiple_of(ALIGNMENT as u64);
        let scratch =
            self.allocate(span.saturating_mul(2).saturating_add(ALIGNMENT as u64)).await?;
        let [first, second] = [0, span]
            .map(|offset| (scratch + ALIGNMENT as u64 + offset).wrapping_sub(start as u64));
        self.set(Pointer::new(scratch), [reduction.count as u32, reduction.handle])?;
        self.unpack(&reduction.buffer(first)?, earlier)?;
        self.unpack(&reduction.buffer(second)?, later)?;
        self.call_back(operation.function, [first, second, scratch, scratch + 4]).await;
        reduction.buffer(second)?.read(self.world.host, self.id, later)?;
        self.free(scratch).await;
        Ok(())
    }

    fn operand(&self, reduction: &Reduction, meeting: &Meeting, rank: u32) -> Result<Vec<u8>> {
        let data = meeting.part(rank)?.data.clone();
        ensure!(
            data.len() as u64 == reduction.bytes(),
            ERR_OTHER,
            "rank {rank} gave {} bytes, and this rank {}",
            data.len(),
            reduction.bytes()
        );
        Ok(data)
    }

    /// All the parts combined. They are paired as recursive doubling pairs them, so that sums round as
    /// MPICH's short ones do. If a callback lets another rank get here too, both do the work.
    async fn total<'m>(
        &self,
        reduction: &Reduction,
        comm: &Comm,
        meeting: &'m Meeting,
    ) -> Result<&'m [u8]> {
        if meeting.result.get().is_none() {
            let (core, mut next) = (1 << comm.size.ilog2(), 0);
            let mut subtotals: Vec<Vec<u8>> = Vec::new();
            for place in 0..core {
                let is_pair = place < comm.size - core;
                for _ in 0..=u32::from(is_pair) {
                    subtotals.push(self.operand(reduction, meeting, next)?);
                    next += 1;
                }
                for _ in 0..u32::from(is_pair) + place.trailing_ones() {
                    let earlier = subtotals.remove(subtotals.len() - 2);
                    self.combine(
                        reduction,
                        &earlier,
                        subtotals.last_mut().expect("there were two"),
                    )
                    .await?;
                }
            }
            let _ = meeting
                .result
                .set(Part { data: subtotals.pop().expect("there is one"), ends: Vec::new() });
        }
        Ok(&meeting.roots_part()?.data)
    }

    /// Leaves the rank's operand. None if there is nothing to reduce.
    fn bring(
        &self,
        reduction: &Reduction,
        comm: &Comm,
        root: Option<i32>,
        sent: u64,
        address: Option<u64>,
    ) -> Result<Option<Rc<Meeting>>> {
        ensure!(
            Some(sent) != address || reduction.bytes() == 0 || sent == 0,
            ERR_BUFFER,
            "the two buffers are the same; use MPI_IN_PLACE"
        );
        let operand = reduction.buffer(address.filter(|_| sent == IN_PLACE).unwrap_or(sent))?;
        let meeting = self.meet(comm, root)?;
        meeting.leave(comm, self.part(&operand)?);
        Ok((operand.bytes > 0).then_some(meeting))
    }

    /// Combines the operands up to and with that of rank `last`.
    async fn scan(
        &self,
        reduction: Reduction,
        sent: u64,
        address: u64,
        comm: &Comm,
        last: Option<u32>,
    ) -> Result {
        let buffer = last.map(|_| reduction.buffer(address)).transpose()?;
        let Some(meeting) = self.bring(&reduction, comm, None, sent, Some(address))? else {
            return Ok(());
        };
        Steps::new(self, comm).scan(reduction.bytes()).await?;
        let Some((last, buffer)) = last.zip(buffer) else { return Ok(()) };
        let known = || meeting.prefixes.borrow().len() as u32;
        while known() <= last {
            let (next, earlier) = (known(), meeting.prefixes.borrow().last().cloned());
            let mut prefix = self.operand(&reduction, &meeting, next)?;
            if let Some(earlier) = earlier {
                self.combine(&reduction, &earlier, &mut prefix).await?;
            }
            if known() == next {
                meeting.prefixes.borrow_mut().push(prefix);
            }
        }
        self.unpack(&buffer, &meeting.prefixes.borrow()[last as usize])
    }

    /// Each rank gets `count` items, unless there are `counts`.
    async fn reduce_scatter(
        &self,
        sent: u64,
        address: u64,
        count: i32,
        counts: Option<Vec<i32>>,
        datatype: u32,
        op: u32,
        comm: &Comm,
    ) -> Result {
        ensure!(
            counts.iter().flatten().chain([&count]).all(|&count| count >= 0),
            ERR_COUNT,
            "a count is negative"
        );
        let items = counts.as_ref().map_or(count as u64 * u64::from(comm.size), |counts| {
            counts.iter().map(|&count| count as u64).sum()
        });
        let reduction = self.reduction(
            items.try_into().map_err(|_| error!(ERR_COUNT, "the counts add up to {items}"))?,
            datatype,
            op,
        )?;
        let (buffer, size) = (self.buffer(address, count, datatype)?, reduction.datatype.size());
        let Some(meeting) = self.bring(&reduction, comm, None, sent, Some(address))? else {
            return Ok(());
        };
        let sums = counts.map(|counts| sums(counts.into_iter().map(|count| count as u64 * size)));
        let commutes = !matches!(reduction.rule, Rule::User(UserOperation { commutes: false, .. }));
        Steps::new(self, comm).reduce_scatter(buffer.bytes, sums.as_deref(), commutes).await?;
        let start = sums
            .map_or(buffer.bytes * u64::from(comm.rank), |sums| sums[comm.rank as usize])
            as usize;
        let piece =
            self.total(&reduction, comm, &meeting).await?.get(start..start + buffer.bytes as usize);
        self.unpack(
            &buffer,
            piece.ok_or_else(|| error!(ERR_OTHER, "the ranks' counts do not agree"))?,
        )
    }
}

pub(crate) fn op_create(rank: &Rank, function: u64, commutes: i32, op: Handle) -> Result {
    ensure!(function != 0, ERR_ARG, "the function is a null pointer");
    let handle =
        rank.objects().operations.insert(UserOperation { function, commutes: commutes != 0 })?;
    rank.set(op, handle)
}

pub(crate) fn op_free(rank: &Rank, op: Handle) -> Result {
    let handle = rank.get(op)?;
    rank.user_operation(handle)?;
    rank.objects().operations.remove(handle);
    rank.set(op, OP_NULL)
}

pub(crate) fn op_commutative(rank: &Rank, op: u32, flag: Int) -> Result {
    rank.set(flag, (predefined(op).is_some() || rank.user_operation(op)?.commutes).into())
}

pub(crate) async fn reduce(
    rank: &Rank<'_>,
    sent: u64,
    address: u64,
    count: i32,
    datatype: u32,
    op: u32,
    root: i32,
    comm: Comm,
) -> Result {
    let (reduction, address) =
        (rank.reduction(count, datatype, op)?, (comm.rank as i32 == root).then_some(address));
    let buffer = address.map(|address| reduction.buffer(address)).transpose()?;
    let Some(meeting) = rank.bring(&reduction, &comm, Some(root), sent, address)? else {
        return Ok(());
    };
    Steps::new(rank, &comm).reduce(root as u32, reduction.bytes(), reduction.divisible()).await?;
    let Some(buffer) = buffer else { return Ok(()) };
    rank.unpack(&buffer, rank.total(&reduction, &comm, &meeting).await?)
}

pub(crate) async fn allreduce(
    rank: &Rank<'_>,
    sent: u64,
    address: u64,
    count: i32,
    datatype: u32,
    op: u32,
    comm: Comm,
) -> Result {
    let reduction = rank.reduction(count, datatype, op)?;
    let buffer = reduction.buffer(address)?;
    let Some(meeting) = rank.bring(&reduction, &comm, None, sent, Some(address))? else {
        return Ok(());
    };
    Steps::new(rank, &comm).allreduce(reduction.bytes(), reduction.divisible()).await?;
    rank.unpack(&buffer, rank.total(&reduction, &comm, &meeting).await?)
}

pub(crate) async fn reduce_scatter(
    rank: &Rank<'_>,
    sent: u64,
    address: u64,
    counts: Int,
    datatype: u32,
    op: u32,
    comm: Comm,
) -> Result {
    let counts = rank.get_all(counts, comm.size as usize)?;
    rank.reduce_scatter(
        sent,
        address,
        counts[comm.rank as usize],
        Some(counts),
        datatype,
        op,
        &comm,
    )
    .await
}

pub(crate) async fn reduce_scatter_block(
    rank: &Rank<'_>,
    sent: u64,
    address: u64,
    count: i32,
    datatype: u32,
    op: u32,
    comm: Comm,
) -> Result {
    rank.reduce_scatter(sent, address, count, None, datatype, op, &comm).await
}

pub(crate) async fn scan(
    rank: &Rank<'_>,
    sent: u64,
    address: u64,
    count: i32,
    datatype: u32,
    op: u32,
    comm: Comm,
) -> Result {
    rank.scan(rank.reduction(count, datatype, op)?, sent, address, &comm, Some(comm.rank)).await
}

pub(crate) async fn exscan(
    rank: &Rank<'_>,
    sent: u64,
    address: u64,
    count: i32,
    datatype: u32,
    op: u32,
    comm: Comm,
) -> Result {
    rank.scan(rank.reduction(count, datatype, op)?, sent, address, &comm, comm.rank.checked_sub(1))
        .await
}

pub(crate) async fn reduce_local(
    rank: &Rank<'_>,
    sent: u64,
    address: u64,
    count: i32,
    datatype: u32,
    op: u32,
) -> Result {
    let reduction = rank.reduction(count, datatype, op)?;
    let (earlier, buffer) = (reduction.buffer(sent)?, reduction.buffer(address)?);
    if buffer.bytes == 0 {
        return Ok(());
    }
    ensure!(sent != address, ERR_BUFFER, "the two buffers are the same");
    let mut later = rank.pack(&buffer)?;
    rank.combine(&reduction, &rank.pack(&earlier)?, &mut later).await?;
    rank.unpack(&buffer, &later)
}
