//! Data in a rank's memory.

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use raddle_datatypes::{Datatype, Letter, Typing};
use raddle_mpi_table::constants::IN_PLACE;
use raddle_mpi_table::handles::DATATYPE_NULL;
use raddle_rank_link::{BadAddress, Host, Place};
use rustix::mm::{Advice, madvise};

use crate::arguments::count_of;
use crate::errors::Result;
use crate::rank::Rank;

/// The most that the kernel takes in one call.
const PIECES_AT_ONCE: usize = 1024;
const HUGE_PAGE: usize = 2 << 20;
/// Linux maps nothing below this.
const LOWEST_ADDRESS: u64 = 4096;
/// A larger buffer is more than any rank has, so its count is garbage.
const LARGEST: u64 = 1 << 40;

/// Makes room for so many more bytes.
pub(crate) fn reserve(data: &mut Vec<u8>, bytes: usize) -> Result {
    ensure!(
        data.try_reserve(bytes).is_ok(),
        ERR_NO_MEM,
        "there is no memory for {bytes} bytes of data"
    );
    if bytes >= 2 * HUGE_PAGE {
        let start =
            data.as_mut_ptr_range().end.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        // SAFETY: the range is within the new room, and the advice changes no contents. It saves most
        // of the faults.
        let _ = unsafe { madvise(start.cast(), bytes - HUGE_PAGE, Advice::LinuxHugepage) };
    }
    Ok(())
}

#[derive(Clone, Default)]
pub struct Buffer {
    address: u64,
    pub bytes: u64,
    /// None if the data is one run of one letter.
    datatype: Option<Rc<Datatype>>,
    letter: Letter,
    is_scattered: bool,
}

impl Buffer {
    #[inline]
    pub(crate) fn new(address: u64, count: i64, datatype: &Rc<Datatype>) -> Result<Self> {
        let items = count_of(count)? as u64;
        let (bytes, first) = (
            datatype.size().saturating_mul(items),
            address.wrapping_add_signed(datatype.data().start),
        );
        ensure!(bytes <= LARGEST, ERR_COUNT, "the buffer has {bytes} bytes");
        ensure!(bytes == 0 || first >= LOWEST_ADDRESS, ERR_BUFFER, "the buffer is a null pointer");
        ensure!(bytes == 0 || address != IN_PLACE, ERR_BUFFER, "MPI_IN_PLACE is not allowed here");
        let is_scattered = bytes > 0 && !datatype.is_one_run(items);
        Ok(match datatype.typing() {
            Typing::Uniform(letter) if !is_scattered => Self { letter, ..Self::run(first, bytes) },
            _ => Self {
                address: if is_scattered { address } else { first },
                bytes,
                datatype: Some(datatype.clone()),
                letter: Letter::UNKNOWN,
                is_scattered,
            },
        })
    }

    #[inline]
    pub fn run(address: u64, bytes: u64) -> Self {
        Self { address, bytes, ..Self::default() }
    }

    #[inline]
    pub fn typing(&self) -> Typing<'_> {
        self.datatype.as_deref().map_or(Typing::Uniform(self.letter), Datatype::typing)
    }

    /// It is unknown unless all the data has one.
    #[inline]
    pub fn letter(&self) -> Letter {
        if let Typing::Uniform(letter) = self.typing() { letter } else { Letter::UNKNOWN }
    }

    /// Its datatype and the address of its first item, unless it is one run.
    #[inline]
    pub fn layout(&self) -> Option<(&Rc<Datatype>, u64)> {
        self.datatype
            .as_ref()
            .filter(|_| self.is_scattered)
            .map(|datatype| (datatype, self.address))
    }

    /// From its lowest byte to its highest.
    #[inline]
    pub fn hull(&self) -> Range<u64> {
        let Some((datatype, address)) = self.layout() else {
            return self.address..self.address.saturating_add(self.bytes);
        };
        let (data, across) = (
            datatype.data(),
            datatype.extent().wrapping_mul((self.bytes / datatype.size() - 1) as i64),
        );
        address.wrapping_add_signed(data.start.wrapping_add(across.min(0)))
            ..address.wrapping_add_signed(data.end.wrapping_add(across.max(0)))
    }

    /// Makes it the two together, if `next` follows it at once.
    pub(crate) fn take_in(&mut self, next: &Self) -> bool {
        let follows = !self.is_scattered && !next.is_scattered && self.hull().end == next.address;
        self.bytes += if follows { next.bytes } else { 0 };
        follows
    }

    /// Fills `packed` from its start, and returns whether the memory was there.
    pub fn peek(&self, host: &dyn Host, rank: u32, packed: &mut [u8]) -> bool {
        self.read(host, rank, packed).is_ok()
    }

    pub(crate) fn starts_as(&self, other: &Self) -> bool {
        self.bytes.min(other.bytes) > 0
            && !self.is_scattered
            && !other.is_scattered
            && self.address == other.address
    }

    /// Where the data is, if it is one run.
    #[inline]
    pub fn place(&self, rank: u32) -> Option<Place> {
        (!self.is_scattered).then_some(Place { rank, address: self.address })
    }

    /// Fills `packed`, which may be shorter than the buffer.
    #[inline]
    pub(crate) fn read(&self, host: &dyn Host, rank: u32, packed: &mut [u8]) -> Result {
        match self.place(rank) {
            _ if packed.is_empty() => Ok(()),
            Some(place) => host.read(place, packed),
            None => self.in_batches(packed.len(), |pieces, part| {
                host.gather(rank, pieces, &mut packed[part])
            }),
        }
        .map_err(Into::into)
    }

    #[inline]
    pub(crate) fn write(&self, host: &dyn Host, rank: u32, packed: &[u8]) -> Result {
        match self.place(rank) {
            _ if packed.is_empty() => Ok(()),
            Some(place) => host.write(place, packed),
            None => self
                .in_batches(packed.len(), |pieces, part| host.scatter(rank, pieces, &packed[part])),
        }
        .map_err(Into::into)
    }

    /// Into another that has room, perhaps of another rank.
    pub(crate) fn copy_to(
        &self,
        host: &dyn Host,
        rank: u32,
        other: &Self,
        other_rank: u32,
    ) -> Result {
        match (self.place(rank), other.place(other_rank)) {
            _ if self.bytes == 0 => Ok(()),
            (Some(from), Some(to)) => Ok(host.copy(from, to, self.bytes as usize)?),
            _ => other.write(host, other_rank, &self.pack(host, rank)?),
        }
    }

    pub(crate) fn pack(&self, host: &dyn Host, rank: u32) -> Result<Vec<u8>> {
        let mut packed = Vec::new();
        self.append_to(host, rank, &mut packed)?;
        Ok(packed)
    }

    pub(crate) fn append_to(&self, host: &dyn Host, rank: u32, packed: &mut Vec<u8>) -> Result {
        let (start, bytes) = (packed.len(), self.bytes as usize);
        reserve(packed, bytes)?;
        packed.resize(start + bytes, 0);
        self.read(host, rank, &mut packed[start..])
    }

    /// Gives `transfer` the runs of the first `bytes`, and their range in the packed data.
    fn in_batches(
        &self,
        bytes: usize,
        mut transfer: impl FnMut(&[[u64; 2]], Range<usize>) -> std::result::Result<(), BadAddress>,
    ) -> std::result::Result<(), BadAddress> {
        let layout = self.datatype.as_ref().expect("it is not one run");
        let (mut pieces, mut start, mut end) =
            (Vec::<[u64; 2]>::with_capacity(PIECES_AT_ONCE), 0, 0);
        let outcome = layout.visit(self.address, 0..bytes as u64, &mut |address, length| {
            match pieces.last_mut() {
                Some([last, so_far]) if last.wrapping_add(*so_far) == address => *so_far += length,
                _ => pieces.push([address, length]),
            }
            end += length as usize;
            if end == bytes || pieces.len() == PIECES_AT_ONCE {
                let outcome = transfer(&pieces, start..end);
                if end == bytes || outcome.is_err() {
                    return ControlFlow::Break(outcome);
                }
                pieces.clear();
                start = end;
            }
            ControlFlow::Continue(())
        });
        outcome.break_value().unwrap_or(Ok(()))
    }
}

impl fmt::Display for Buffer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.typing() {
            _ if self.bytes == 0 => write!(out, "no data"),
            Typing::Uniform(letter) if letter != Letter::UNKNOWN => {
                write!(out, "{} {letter}", self.bytes / letter.bytes())
            }
            Typing::Uniform(_) => write!(out, "{} bytes", self.bytes),
            Typing::Mixed(_) => write!(out, "{} bytes of a mixed datatype", self.bytes),
        }
    }
}

impl Rank {
    #[inline]
    pub(crate) fn buffer(&self, address: u64, count: i64, datatype: u32) -> Result<Buffer> {
        match self.world.predefined.get(datatype) {
            Some(datatype) => Buffer::new(address, count, datatype),
            // MPICH allows it, so programs do it.
            None if count == 0 && datatype == DATATYPE_NULL => Ok(Buffer::default()),
            None => Buffer::new(address, count, &self.committed(datatype)?),
        }
    }

    pub(crate) fn pack(&self, buffer: &Buffer) -> Result<Vec<u8>> {
        buffer.pack(self.world.host, self.id)
    }

    /// Less data than the buffer holds is no error.
    pub(crate) fn unpack(&self, buffer: &Buffer, packed: &[u8]) -> Result {
        let room = buffer.bytes as usize;
        buffer.write(self.world.host, self.id, &packed[..packed.len().min(room)])?;
        ensure!(
            packed.len() <= room,
            ERR_TRUNCATE,
            "{} bytes came for a buffer of {room}",
            packed.len()
        );
        Ok(())
    }
}
