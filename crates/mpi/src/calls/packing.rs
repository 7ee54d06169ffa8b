//! Packing, in the machine's own form and in `external32`.

use super::{Comm, Long, Representation, Text, or_undefined};
use crate::arguments::{count_of, natural};
use crate::buffer::Buffer;
use crate::errors::Result;
use crate::rank::Rank;
use crate::types::Type;

impl Rank {
    /// The next `bytes` of a packed buffer. It moves the position past them.
    fn claim(&self, packed: u64, size: i64, position: Long, bytes: u64) -> Result<Buffer> {
        let start = natural(self.get(position)?, "the position")? as u64;
        ensure!(
            start + bytes <= natural(size, "the size")? as u64,
            ERR_ARG,
            "{bytes} bytes at position {start} do not fit in {size}"
        );
        ensure!(packed != 0 || bytes == 0, ERR_ARG, "the packed buffer is a null pointer");
        self.set(position, (start + bytes) as i64)?;
        Ok(Buffer::run(packed.wrapping_add(start), bytes))
    }

    fn external_bytes(&self, name: Text, count: i64, datatype: &Type) -> Result<u64> {
        ensure!(
            matches!(*self.representation(name)?, Representation::External),
            ERR_UNSUPPORTED_DATAREP,
            "it must be external32"
        );
        Ok(datatype.layout.external_size().saturating_mul(count_of(count)? as u64))
    }
}

pub(crate) fn pack(
    rank: &Rank,
    address: u64,
    count: i64,
    datatype: u32,
    packed: u64,
    size: i64,
    position: Long,
    _: Comm,
) -> Result {
    let buffer = rank.buffer(address, count, datatype)?;
    buffer.copy_to(
        rank.world.host,
        rank.id,
        &rank.claim(packed, size, position, buffer.bytes)?,
        rank.id,
    )
}

pub(crate) fn unpack(
    rank: &Rank,
    packed: u64,
    size: i64,
    position: Long,
    address: u64,
    count: i64,
    datatype: u32,
    _: Comm,
) -> Result {
    let buffer = rank.buffer(address, count, datatype)?;
    rank.claim(packed, size, position, buffer.bytes)?.copy_to(
        rank.world.host,
        rank.id,
        &buffer,
        rank.id,
    )
}

pub(crate) fn pack_size(rank: &Rank, count: i64, datatype: Type, _: Comm, size: Long) -> Result {
    rank.set(size, or_undefined(datatype.layout.size().checked_mul(count_of(count)? as u64)))
}

pub(crate) fn pack_external(
    rank: &Rank,
    name: Text,
    address: u64,
    count: i64,
    datatype: Type,
    packed: u64,
    size: i64,
    position: Long,
) -> Result {
    let data = rank.pack(&rank.buffer(address, count, datatype.handle)?)?;
    let room = rank.claim(packed, size, position, rank.external_bytes(name, count, &datatype)?)?;
    rank.unpack(&room, &datatype.layout.to_external(&data))
}

pub(crate) fn unpack_external(
    rank: &Rank,
    name: Text,
    packed: u64,
    size: i64,
    position: Long,
    address: u64,
    count: i64,
    datatype: Type,
) -> Result {
    let buffer = rank.buffer(address, count, datatype.handle)?;
    let data = rank.pack(&rank.claim(
        packed,
        size,
        position,
        rank.external_bytes(name, count, &datatype)?,
    )?)?;
    rank.unpack(&buffer, &datatype.layout.to_native(&data))
}

pub(crate) fn pack_external_size(
    rank: &Rank,
    name: Text,
    count: i64,
    datatype: Type,
    size: Long,
) -> Result {
    rank.set(size, or_undefined(Some(rank.external_bytes(name, count, &datatype)?)))
}
