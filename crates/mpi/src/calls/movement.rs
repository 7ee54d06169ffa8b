//! The collectives that only move data. One that moves none returns at once, as MPICH's does.

use std::rc::Rc;

use raddle_datatypes::Datatype;
use raddle_mpi_table::constants::IN_PLACE;

use super::{Comm, Handle, Int};
use crate::buffer::Buffer;
use crate::collectives::{Meeting, Part, Steps};
use crate::errors::Result;
use crate::rank::Rank;

/// A buffer with a block for each rank.
enum Blocks {
    Even { address: u64, count: i32, datatype: Rc<Datatype>, whole: Option<Buffer> },
    Listed(Vec<Buffer>),
}

impl Blocks {
    fn of(&self, rank: u32) -> Result<Buffer> {
        match self {
            Self::Even { address, count, datatype, .. } => {
                let offset = datatype.extent().wrapping_mul(i64::from(*count) * i64::from(rank));
                Buffer::new(address.wrapping_add_signed(offset), *count, datatype)
            }
            Self::Listed(buffers) => Ok(buffers[rank as usize].clone()),
        }
    }

    fn bytes(&self, rank: u32) -> u64 {
        match self {
            Self::Even { count, datatype, .. } => *count as u64 * datatype.size(),
            Self::Listed(buffers) => buffers[rank as usize].bytes,
        }
    }
}

/// The sums of the first 0, 1, 2 and so on of `sizes`.
pub(super) fn sums(sizes: impl Iterator<Item = u64>) -> Vec<u64> {
    let running = sizes.scan(0, |sum, bytes| {
        *sum += bytes;
        Some(*sum)
    });
    [0].into_iter().chain(running).collect()
}

impl Rank<'_> {
    fn even(&self, comm: &Comm, address: u64, count: i32, datatype: u32) -> Result<Blocks> {
        let datatype = self.committed(datatype)?;
        Buffer::new(address, count, &datatype)?;
        let whole = count
            .checked_mul(comm.size as i32)
            .map(|count| Buffer::new(address, count, &datatype))
            .transpose()?;
        Ok(Blocks::Even { address, count, datatype, whole })
    }

    /// With one datatype, places are in its extents. With one for each rank, they are in bytes.
    fn listed(
        &self,
        comm: &Comm,
        address: u64,
        counts: Int,
        places: Int,
        datatypes: &[u32],
        are_bytes: bool,
    ) -> Result<Blocks> {
        let (counts, places) =
            (self.get_all(counts, comm.size as usize)?, self.get_all(places, comm.size as usize)?);
        let common = (!are_bytes).then(|| self.committed(datatypes[0])).transpose()?;
        let block = |rank: usize| {
            let place = i64::from(places[rank]);
            match &common {
                _ if counts[rank] == 0 => Ok(Buffer::default()),
                _ if address == IN_PLACE => {
                    Err(error!(ERR_BUFFER, "MPI_IN_PLACE is not allowed here"))
                }
                Some(datatype) => Buffer::new(
                    address.wrapping_add_signed(place.wrapping_mul(datatype.extent())),
                    counts[rank],
                    datatype,
                ),
                None => {
                    self.buffer(address.wrapping_add_signed(place), counts[rank], datatypes[rank])
                }
            }
        };
        Ok(Blocks::Listed((0..counts.len()).map(block).collect::<Result<_>>()?))
    }

    pub(super) fn part(&self, buffer: &Buffer) -> Result<Part> {
        Ok(Part { data: self.pack(buffer)?, ends: Vec::new() })
    }

    fn pack_blocks(&self, comm: &Comm, blocks: &Blocks) -> Result<Part> {
        if let Blocks::Even { whole: Some(whole), .. } = blocks {
            return self.part(whole);
        }
        let mut part = Part::default();
        for rank in 0..comm.size {
            blocks.of(rank)?.append_to(self.world.host, self.id, &mut part.data)?;
            part.ends.push(part.data.len());
        }
        Ok(part)
    }

    /// Fills each rank's block, but for `skipped`, with what `piece` picks from its part.
    fn unpack_blocks(
        &self,
        comm: &Comm,
        meeting: &Meeting,
        blocks: &Blocks,
        skipped: Option<u32>,
        piece: impl Fn(&Part) -> &[u8],
    ) -> Result {
        /// Smaller blocks are quicker to join first.
        const SMALL: u64 = 512;
        let each = blocks.bytes(0);
        if let (Blocks::Even { whole: Some(whole), .. }, None, ..SMALL) = (blocks, skipped, each) {
            let mut joined = Vec::with_capacity(whole.bytes as usize);
            let mut are_even = true;
            for rank in 0..comm.size {
                joined.extend_from_slice(piece(&*meeting.part(rank)?));
                are_even &= joined.len() as u64 == each * u64::from(rank + 1);
            }
            if are_even {
                return self.unpack(whole, &joined);
            }
        }
        let mut needed =
            (0..comm.size).filter(|&rank| Some(rank) != skipped && blocks.bytes(rank) > 0);
        needed.try_for_each(|rank| self.unpack(&blocks.of(rank)?, piece(&*meeting.part(rank)?)))
    }

    /// None for `MPI_IN_PLACE`, where that is allowed.
    pub(super) fn unless_in_place(
        &self,
        is_allowed: bool,
        address: u64,
        count: i32,
        datatype: u32,
    ) -> Result<Option<Buffer>> {
        (address != IN_PLACE || !is_allowed)
            .then(|| self.buffer(address, count, datatype))
            .transpose()
    }

    /// `blocks` are the root's.
    async fn gather(
        &self,
        comm: &Comm,
        root: i32,
        sent: Option<Buffer>,
        blocks: Option<Blocks>,
        is_even: bool,
    ) -> Result {
        let meeting = self.meet(comm, Some(root))?;
        sent.as_ref()
            .map(|sent| self.part(sent))
            .transpose()?
            .into_iter()
            .for_each(|part| meeting.leave(comm, part));
        let bytes = |rank| {
            blocks.as_ref().map_or_else(
                || sent.as_ref().map_or(0, |sent| sent.bytes),
                |blocks| blocks.bytes(rank),
            )
        };
        match bytes(comm.rank) {
            _ if !is_even => Steps::new(self, comm).collect(root as u32, bytes).await?,
            0 => return Ok(()),
            each => Steps::new(self, comm).gather(root as u32, each).await?,
        }
        blocks.map_or(Ok(()), |blocks| {
            self.unpack_blocks(
                comm,
                &meeting,
                &blocks,
                sent.is_none().then_some(comm.rank),
                |part| &part.data,
            )
        })
    }

    async fn scatter(
        &self,
        comm: &Comm,
        root: i32,
        blocks: Option<Blocks>,
        buffer: Option<Buffer>,
        is_even: bool,
    ) -> Result {
        let meeting = self.meet(comm, Some(root))?;
        if let Some(blocks) = &blocks {
            let _ = meeting.result.set(self.pack_blocks(comm, blocks)?);
        }
        let bytes = |rank| {
            blocks.as_ref().map_or_else(
                || buffer.as_ref().map_or(0, |buffer| buffer.bytes),
                |blocks| blocks.bytes(rank),
            )
        };
        match bytes(comm.rank) {
            _ if !is_even => Steps::new(self, comm).spread(root as u32, bytes).await?,
            0 => return Ok(()),
            each => Steps::new(self, comm).scatter(root as u32, each).await?,
        }
        let buffer = buffer.filter(|buffer| buffer.bytes > 0);
        buffer.map_or(Ok(()), |buffer| {
            self.unpack(&buffer, meeting.roots_part()?.piece(comm.rank, comm.size))
        })
    }

    async fn allgather(&self, comm: &Comm, sent: Option<Buffer>, blocks: Blocks) -> Result {
        let meeting = self.meet(comm, None)?;
        meeting.leave(comm, self.part(&sent.map_or_else(|| blocks.of(comm.rank), Ok)?)?);
        let sums = matches!(blocks, Blocks::Listed(_))
            .then(|| sums((0..comm.size).map(|rank| blocks.bytes(rank))));
        if sums.as_ref().map_or(blocks.bytes(0), |sums| sums[comm.size as usize]) == 0 {
            return Ok(());
        }
        Steps::new(self, comm).allgather(blocks.bytes(0), sums.as_deref()).await?;
        // Joined once, it is one copy for each rank.
        if let Blocks::Even { whole: Some(whole), .. } = &blocks {
            if meeting.result.get().is_none() {
                let mut joined = Part::default();
                (0..comm.size).try_for_each(|rank| {
                    meeting.part(rank).map(|part| joined.data.extend(&part.data))
                })?;
                let _ = meeting.result.set(joined);
            }
            if let Some(joined) =
                meeting.result.get().filter(|joined| joined.data.len() as u64 == whole.bytes)
            {
                return self.unpack(whole, &joined.data);
            }
        }
        self.unpack_blocks(comm, &meeting, &blocks, None, |part| &part.data)
    }

    async fn alltoall(&self, comm: &Comm, sent: Option<Blocks>, blocks: Blocks) -> Result {
        let (meeting, sent) = (self.meet(comm, None)?, sent.as_ref().unwrap_or(&blocks));
        meeting.leave(comm, self.pack_blocks(comm, sent)?);
        match blocks {
            Blocks::Listed(_) => {
                Steps::new(self, comm)
                    .alltoallv(|to| sent.bytes(to), |from| blocks.bytes(from))
                    .await?
            }
            _ if blocks.bytes(0) == 0 => return Ok(()),
            _ => Steps::new(self, comm).alltoall(blocks.bytes(0)).await?,
        }
        self.unpack_blocks(comm, &meeting, &blocks, None, |part| part.piece(comm.rank, comm.size))
    }
}

pub(crate) async fn barrier(rank: &Rank<'_>, comm: Comm) -> Result {
    rank.meet(&comm, None)?;
    Steps::new(rank, &comm).barrier().await
}

pub(crate) async fn bcast(
    rank: &Rank<'_>,
    address: u64,
    count: i32,
    datatype: u32,
    root: i32,
    comm: Comm,
) -> Result {
    let (buffer, is_root) = (rank.buffer(address, count, datatype)?, comm.rank as i32 == root);
    let meeting = rank.meet(&comm, Some(root))?;
    if buffer.bytes == 0 || comm.size == 1 {
        return Ok(());
    }
    if is_root {
        let _ = meeting.result.set(rank.part(&buffer)?);
    }
    Steps::new(rank, &comm).bcast(root as u32, buffer.bytes).await?;
    if is_root { Ok(()) } else { rank.unpack(&buffer, &meeting.roots_part()?.data) }
}

pub(crate) async fn gather(
    rank: &Rank<'_>,
    sent: u64,
    sent_count: i32,
    sent_type: u32,
    address: u64,
    count: i32,
    datatype: u32,
    root: i32,
    comm: Comm,
) -> Result {
    let blocks = (comm.rank as i32 == root)
        .then(|| rank.even(&comm, address, count, datatype))
        .transpose()?;
    rank.gather(
        &comm,
        root,
        rank.unless_in_place(blocks.is_some(), sent, sent_count, sent_type)?,
        blocks,
        true,
    )
    .await
}

pub(crate) async fn gatherv(
    rank: &Rank<'_>,
    sent: u64,
    sent_count: i32,
    sent_type: u32,
    address: u64,
    counts: Int,
    places: Int,
    datatype: u32,
    root: i32,
    comm: Comm,
) -> Result {
    let blocks = (comm.rank as i32 == root)
        .then(|| rank.listed(&comm, address, counts, places, &[datatype], false))
        .transpose()?;
    rank.gather(
        &comm,
        root,
        rank.unless_in_place(blocks.is_some(), sent, sent_count, sent_type)?,
        blocks,
        false,
    )
    .await
}

pub(crate) async fn scatter(
    rank: &Rank<'_>,
    sent: u64,
    sent_count: i32,
    sent_type: u32,
    address: u64,
    count: i32,
    datatype: u32,
    root: i32,
    comm: Comm,
) -> Result {
    let blocks = (comm.rank as i32 == root)
        .then(|| rank.even(&comm, sent, sent_count, sent_type))
        .transpose()?;
    let buffer = rank.unless_in_place(blocks.is_some(), address, count, datatype)?;
    rank.scatter(&comm, root, blocks, buffer, true).await
}

pub(crate) async fn scatterv(
    rank: &Rank<'_>,
    sent: u64,
    counts: Int,
    places: Int,
    sent_type: u32,
    address: u64,
    count: i32,
    datatype: u32,
    root: i32,
    comm: Comm,
) -> Result {
    let blocks = (comm.rank as i32 == root)
        .then(|| rank.listed(&comm, sent, counts, places, &[sent_type], false))
        .transpose()?;
    let buffer = rank.unless_in_place(blocks.is_some(), address, count, datatype)?;
    rank.scatter(&comm, root, blocks, buffer, false).await
}

pub(crate) async fn allgather(
    rank: &Rank<'_>,
    sent: u64,
    sent_count: i32,
    sent_type: u32,
    address: u64,
    count: i32,
    datatype: u32,
    comm: Comm,
) -> Result {
    rank.allgather(
        &comm,
        rank.unless_in_place(true, sent, sent_count, sent_type)?,
        rank.even(&comm, address, count, datatype)?,
    )
    .await
}

pub(crate) async fn allgatherv(
    rank: &Rank<'_>,
    sent: u64,
    sent_count: i32,
    sent_type: u32,
    address: u64,
    counts: Int,
    places: Int,
    datatype: u32,
    comm: Comm,
) -> Result {
    let blocks = rank.listed(&comm, address, counts, places, &[datatype], false)?;
    rank.allgather(&comm, rank.unless_in_place(true, sent, sent_count, sent_type)?, blocks).await
}

pub(crate) async fn alltoall(
    rank: &Rank<'_>,
    sent: u64,
    sent_count: i32,
    sent_type: u32,
    address: u64,
    count: i32,
    datatype: u32,
    comm: Comm,
) -> Result {
    let sent =
        (sent != IN_PLACE).then(|| rank.even(&comm, sent, sent_count, sent_type)).transpose()?;
    rank.alltoall(&comm, sent, rank.even(&comm, address, count, datatype)?).await
}

pub(crate) async fn alltoallv(
    rank: &Rank<'_>,
    sent: u64,
    sent_counts: Int,
    sent_places: Int,
    sent_type: u32,
    address: u64,
    counts: Int,
    places: Int,
    datatype: u32,
    comm: Comm,
) -> Result {
    let sent = (sent != IN_PLACE)
        .then(|| rank.listed(&comm, sent, sent_counts, sent_places, &[sent_type], false))
        .transpose()?;
    rank.alltoall(&comm, sent, rank.listed(&comm, address, counts, places, &[datatype], false)?)
        .await
}

pub(crate) async fn alltoallw(
    rank: &Rank<'_>,
    sent: u64,
    sent_counts: Int,
    sent_places: Int,
    sent_types: Handle,
    address: u64,
    counts: Int,
    places: Int,
    datatypes: Handle,
    comm: Comm,
) -> Result {
    let blocks = |address, counts, places, types| {
        rank.listed(&comm, address, counts, places, &rank.get_all(types, comm.size as usize)?, true)
    };
    let sent = (sent != IN_PLACE)
        .then(|| blocks(sent, sent_counts, sent_places, sent_types))
        .transpose()?;
    rank.alltoall(&comm, sent, blocks(address, counts, places, datatypes)?).await
}
