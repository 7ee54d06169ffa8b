//! A collective's buffer, with a block for each peer.

use std::rc::Rc;

use raddle_datatypes::{Datatype, Typing};
use raddle_mpi_table::constants::IN_PLACE;

use super::{Meeting, Part};
use crate::arguments::{Pointer, count_of};
use crate::buffer::Buffer;
use crate::errors::Result;
use crate::rank::Rank;

#[derive(Clone)]
pub(crate) enum Blocks {
    /// The same for all.
    One(Buffer),
    Even {
        address: u64,
        count: i64,
        datatype: Rc<Datatype>,
        whole: Buffer,
    },
    Listed(Rc<Vec<Buffer>>),
}

impl Blocks {
    pub(crate) fn of(&self, peer: u32) -> Result<Buffer> {
        match self {
            Self::One(buffer) => Ok(buffer.clone()),
            Self::Even { address, count, datatype, .. } => {
                let offset = datatype.extent().wrapping_mul(count * i64::from(peer));
                Buffer::new(address.wrapping_add_signed(offset), *count, datatype)
            }
            Self::Listed(buffers) => Ok(buffers[peer as usize].clone()),
        }
    }

    #[inline]
    pub(crate) fn bytes(&self, peer: u32) -> u64 {
        match self {
            Self::One(buffer) => buffer.bytes,
            Self::Even { count, datatype, .. } => *count as u64 * datatype.size(),
            Self::Listed(buffers) => buffers[peer as usize].bytes,
        }
    }

    #[inline(always)]
    pub(super) fn signature(&self, peer: u32) -> (u64, Typing<'_>) {
        let typing = match self {
            Self::One(buffer) | Self::Even { whole: buffer, .. } => buffer.typing(),
            Self::Listed(buffers) => buffers[peer as usize].typing(),
        };
        (self.bytes(peer), typing)
    }

    /// Gives all its memory, in few pieces.
    pub(super) fn for_each_piece(&self, mut take: impl FnMut(&Buffer)) {
        match self {
            Self::One(buffer) | Self::Even { whole: buffer, .. } => take(buffer),
            Self::Listed(buffers) => {
                // A block that only has a size is at address 0.
                let mut pieces = buffers
                    .iter()
                    .filter(|buffer| buffer.bytes > 0 && buffer.hull().start > 0)
                    .peekable();
                while let Some(mut piece) = pieces.next().cloned() {
                    while pieces.next_if(|next| piece.take_in(next)).is_some() {}
                    take(&piece);
                }
            }
        }
    }

    /// Of each block if they are listed, and otherwise of one.
    pub(super) fn sizes(&self) -> Vec<u64> {
        match self {
            Self::Listed(buffers) => buffers.iter().map(|buffer| buffer.bytes).collect(),
            _ => vec![self.bytes(0)],
        }
    }

    /// The sums of the first 0, 1, 2 and so on of the sizes, if they are listed.
    pub(super) fn sums(&self) -> Option<Vec<u64>> {
        let Self::Listed(buffers) = self else { return None };
        let running = buffers.iter().scan(0, |sum, buffer| {
            *sum += buffer.bytes;
            Some(*sum)
        });
        Some([0].into_iter().chain(running).collect())
    }

    pub(super) fn pack(&self, rank: &Rank) -> Result<Part> {
        let mut part = Part::default();
        match self {
            Self::One(buffer) | Self::Even { whole: buffer, .. } => {
                part.data = rank.pack(buffer)?
            }
            Self::Listed(buffers) => {
                for buffer in buffers.iter() {
                    buffer.append_to(rank.world.host, rank.id, &mut part.data)?;
                    part.ends.push(part.data.len());
                }
            }
        }
        Ok(part)
    }

    /// Fills the block of each of `seats`, but for `skipped`, with what `piece` picks from its part.
    pub(super) fn unpack(
        &self,
        rank: &Rank,
        meeting: &Meeting,
        seats: std::ops::Range<u32>,
        skipped: Option<u32>,
        piece: impl Fn(&Part) -> &[u8],
    ) -> Result {
        /// Smaller blocks are quicker to join first.
        const SMALL: u64 = 512;
        let (each, mut seats) = (self.bytes(0), seats.zip(0..));
        if let (Self::Even { whole, .. }, None, 1..SMALL) = (self, skipped, each) {
            let mut joined = Vec::with_capacity(whole.bytes as usize);
            let mut are_even = true;
            for (seat, peer) in seats.clone() {
                joined.extend_from_slice(piece(&*meeting.part(seat)?));
                are_even &= joined.len() as u64 == each * u64::from(peer + 1);
            }
            if are_even {
                return rank.unpack(whole, &joined);
            }
        }
        seats.try_for_each(|(seat, peer)| match Some(seat) != skipped && self.bytes(peer) > 0 {
            true => rank.unpack(&self.of(peer)?, piece(&*meeting.part(seat)?)),
            false => Ok(()),
        })
    }
}

impl Rank {
    pub(crate) fn one(&self, address: u64, count: i64, datatype: u32) -> Result<Blocks> {
        self.buffer(address, count, datatype).map(Blocks::One)
    }

    pub(crate) fn even(
        &self,
        peers: u32,
        address: u64,
        count: i64,
        datatype: u32,
    ) -> Result<Blocks> {
        count_of(count)?;
        let datatype = self.committed(datatype)?;
        let whole = Buffer::new(address, count.saturating_mul(peers.into()), &datatype)?;
        Ok(Blocks::Even { address, count, datatype, whole })
    }

    /// The places are in the datatype's extents.
    pub(crate) fn listed(
        &self,
        peers: u32,
        address: u64,
        counts: Pointer<i64>,
        places: Pointer<i64>,
        datatype: u32,
    ) -> Result<Blocks> {
        let datatype = self.committed(datatype)?;
        self.blocks_at(peers, address, counts, places, |_, count, place| {
            Buffer::new(
                address.wrapping_add_signed(place.wrapping_mul(datatype.extent())),
                count,
                &datatype,
            )
        })
    }

    /// The places are in bytes.
    pub(crate) fn mixed(
        &self,
        peers: u32,
        address: u64,
        counts: Pointer<i64>,
        places: Pointer<i64>,
        datatypes: Pointer<u32>,
    ) -> Result<Blocks> {
        let datatypes = self.get_all(datatypes, peers as usize)?;
        self.blocks_at(peers, address, counts, places, |peer, count, place| {
            self.buffer(address.wrapping_add_signed(place), count, datatypes[peer])
        })
    }

    fn blocks_at(
        &self,
        peers: u32,
        address: u64,
        counts: Pointer<i64>,
        places: Pointer<i64>,
        block: impl Fn(usize, i64, i64) -> Result<Buffer>,
    ) -> Result<Blocks> {
        let (counts, places) =
            (self.get_all(counts, peers as usize)?, self.get_all(places, peers as usize)?);
        let block = |peer: usize| match counts[peer] {
            0 => Ok(Buffer::default()),
            _ if address == IN_PLACE => Err(error!(ERR_BUFFER, "MPI_IN_PLACE is not allowed here")),
            count => block(peer, count, places[peer]),
        };
        Ok(Blocks::Listed(Rc::new((0..counts.len()).map(block).collect::<Result<_>>()?)))
    }
}
