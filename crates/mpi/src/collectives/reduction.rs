//! Applying an operation to the parts of a meeting.

use std::rc::Rc;

use raddle_datatypes::{Datatype, Kernel, Operation};
use raddle_mpi_table::handles::{MAX, Object};

use super::agreement::Identity;
use super::{Meeting, Part};
use crate::arguments::{Pointer, count_of};
use crate::buffer::{Buffer, reserve};
use crate::comm::Comm;
use crate::errors::{Convention, Result};
use crate::observer::Blame;
use crate::rank::Rank;

/// Large operands are combined so much at a time, in the cache. Every packed element's size divides it.
const SLICE: usize = 480 * 128;

fn check_length(one: usize, other: usize) -> Result {
    ensure!(one == other, ERR_TRUNCATE, "the ranks' operands have {one} and {other} bytes");
    Ok(())
}

#[derive(Clone, Copy)]
pub(crate) struct UserOperation {
    pub(crate) function: u64,
    pub(crate) commutes: bool,
    pub(crate) convention: Convention,
    /// The most items that one call can be given.
    pub(crate) most: i64,
}

enum Rule {
    Predefined(Kernel),
    User(UserOperation),
}

/// An operation on `count` items of a datatype.
pub(crate) struct Reduction {
    rule: Rule,
    op: u32,
    handle: u32,
    datatype: Rc<Datatype>,
    count: i64,
}

impl Rank {
    /// None if it is not one of MPI's.
    pub(crate) fn kernel(&self, op: u32, datatype: &Datatype) -> Option<Result<Kernel>> {
        let operation = Operation::ALL.get(op.wrapping_sub(MAX) as usize)?;
        let kernel = datatype.kind().and_then(|kind| operation.kernel(kind));
        Some(kernel.ok_or_else(|| error!(ERR_OP, "the operation is not defined for the datatype")))
    }

    pub(crate) fn user_operation(&self, op: u32) -> Result<UserOperation> {
        let operation = self.objects().operations.get(op).copied();
        operation.ok_or_else(|| {
            error!(ERR_OP, "the operation is null, has been freed, or is not for reductions")
                .blaming(Blame::Handle(op))
        })
    }
}

impl Reduction {
    pub(crate) fn new(rank: &Rank, count: i64, handle: u32, op: u32) -> Result<Self> {
        count_of(count)?;
        let datatype = rank.committed(handle)?;
        let rule = match rank.kernel(op, &datatype) {
            Some(kernel) => Rule::Predefined(kernel?),
            None => Rule::User(rank.user_operation(op)?),
        };
        Ok(Self { rule, op, handle, datatype, count })
    }

    pub(crate) fn buffer(&self, address: u64) -> Result<Buffer> {
        Buffer::new(address, self.count, &self.datatype)
    }

    pub(super) fn identity(&self) -> Identity {
        match self.rule {
            Rule::Predefined(_) => Identity::Predefined(self.op),
            Rule::User(UserOperation { function, commutes, .. }) => {
                Identity::User { function, commutes }
            }
        }
    }

    /// MPICH splits the data only for its own operations.
    pub(super) fn divisible(&self) -> u64 {
        if matches!(self.rule, Rule::Predefined(_)) { self.count as u64 } else { 0 }
    }

    pub(super) fn commutes(&self) -> bool {
        !matches!(self.rule, Rule::User(UserOperation { commutes: false, .. }))
    }

    /// Sets `later` to `earlier` combined with it.
    pub(crate) async fn combine(&self, rank: &Rank, earlier: &[u8], later: &mut [u8]) -> Result {
        check_length(earlier.len(), later.len())?;
        match self.rule {
            Rule::Predefined(kernel) => kernel(earlier, later),
            Rule::User(_) if earlier.is_empty() => {}
            Rule::User(operation) => {
                let most = operation.most.min(self.count) as usize * self.datatype.size() as usize;
                for (earlier, later) in earlier.chunks(most).zip(later.chunks_mut(most)) {
                    Box::pin(self.combine_in_program(rank, operation, earlier, later)).await?;
                }
            }
        }
        Ok(())
    }

    /// One rank does this for all, which a real MPI shares out, so it takes no time.
    async fn combine_in_program(
        &self,
        rank: &Rank,
        operation: UserOperation,
        earlier: &[u8],
        later: &mut [u8],
    ) -> Result {
        const ALIGNMENT: i64 = 16;
        let (datatype, _untimed) = (&self.datatype, rank.stop_timing());
        let count = earlier.len() as u64 / datatype.size();
        let (data, reach) = (datatype.data(), datatype.extent().saturating_mul(count as i64 - 1));
        // The function may touch all of each item's extent, padding included.
        let start = (data.start.min(datatype.lower()) + reach.min(0)) & -ALIGNMENT;
        let end = data.end.max(datatype.lower() + datatype.extent()).saturating_add(reach.max(0));
        let span = (end.abs_diff(start)).next_multiple_of(ALIGNMENT as u64);
        let scratch =
            rank.allocate(span.saturating_mul(2).saturating_add(ALIGNMENT as u64)).await?;
        let [first, second] = [0, span]
            .map(|offset| (scratch + ALIGNMENT as u64 + offset).wrapping_sub(start as u64));
        let handle = rank.handle_for_program(Object::Datatype, self.handle);
        rank.set(Pointer::new(scratch), [count, handle])?;
        let buffer = |address| Buffer::new(address, count as i64, datatype);
        rank.unpack(&buffer(first)?, earlier)?;
        rank.unpack(&buffer(second)?, later)?;
        let (function, more) = match operation.convention {
            Convention::C => (operation.function, [scratch, scratch + 8, 0]),
            Convention::Appending(extra) => (operation.function, [scratch, scratch + 8, extra]),
            Convention::ByValue(extra) => (operation.function, [count, handle, extra]),
            Convention::Through(proxy) => (proxy, [count, handle, operation.function]),
        };
        rank.call_back(function, &[&[first, second][..], &more].concat()).await;
        buffer(second)?.read(rank.world.host, rank.id, later)?;
        rank.free(scratch).await;
        Ok(())
    }

    /// Combines the parts of the rank's group, once all are there.
    pub(super) async fn total_if_complete(
        &self,
        rank: &Rank,
        comm: &Comm,
        meeting: &Meeting,
    ) -> Result {
        if meeting.parts_left[comm.side()].get() < comm.size {
            return Ok(());
        }
        let (parts, bytes) = (comm.own_seats().filter_map(|seat| meeting.take(seat)), self.bytes());
        let parts: Vec<Part> = parts.collect();
        parts.iter().try_for_each(|part| {
            check_length(part.lent.map_or(part.data.len(), |lent| lent.1), bytes)
        })?;
        let mut total = Part::default();
        if parts.iter().all(|part| part.lent.is_none()) {
            total.data = self.total(rank, parts.into_iter().map(|part| Ok(part.data))).await?;
        } else {
            reserve(&mut total.data, bytes)?;
            for start in (0..bytes).step_by(SLICE) {
                let slice = |part: &Part| {
                    let Some((place, _)) = part.lent else {
                        return Ok(part.data[start..bytes.min(start + SLICE)].into());
                    };
                    Buffer::run(place.address + start as u64, SLICE.min(bytes - start) as u64)
                        .pack(rank.world.host, place.rank)
                };
                total.data.extend(self.total(rank, parts.iter().map(slice)).await?);
            }
        }
        let _ = meeting.results[comm.side()].set(total);
        Ok(())
    }

    /// They are paired as recursive doubling pairs them, so that sums round as MPICH's short ones do.
    async fn total(
        &self,
        rank: &Rank,
        mut operands: impl ExactSizeIterator<Item = Result<Vec<u8>>>,
    ) -> Result<Vec<u8>> {
        let (count, mut subtotals) = (operands.len(), Vec::new());
        let core = 1 << count.ilog2();
        for place in 0..core {
            let is_pair = place < count - core;
            for operand in operands.by_ref().take(1 + usize::from(is_pair)) {
                subtotals.push(operand?);
            }
            for _ in 0..u32::from(is_pair) + place.trailing_ones() {
                let earlier = subtotals.remove(subtotals.len() - 2);
                self.combine(rank, &earlier, subtotals.last_mut().expect("there were two")).await?;
            }
        }
        Ok(subtotals.pop().expect("there is one"))
    }

    fn bytes(&self) -> usize {
        self.count as usize * self.datatype.size() as usize
    }

    /// For a rank that stays until all have come: a large operand can be left where it is.
    pub(super) fn lend(&self, rank: &Rank, operand: &Buffer) -> Option<Part> {
        let place =
            operand.place(rank.id).filter(|_| self.divisible() > 0 && self.bytes() > SLICE)?;
        Some(Part { lent: Some((place, self.bytes())), ..Part::default() })
    }

    /// Replaces each part with the total up to it, as far as they are all there. No rank can finish with
    /// a prefix before this one has, since that needs this one's messages.
    pub(super) async fn extend_prefixes(&self, rank: &Rank, meeting: &Meeting) -> Result {
        while let Some(mut part) = meeting.take(meeting.prefixes.get()) {
            let seat = meeting.prefixes.get();
            if seat > 0 {
                let earlier = meeting.part(seat - 1)?.data.clone();
                self.combine(rank, &earlier, &mut part.data).await?;
            }
            meeting.put_back(seat, part);
            meeting.prefixes.set(seat + 1);
        }
        Ok(())
    }
}
