//! Using datatypes: committing, freeing, asking about them, and packing.

use raddle_mpi_table::constants::*;
use raddle_mpi_table::datatypes::PREDEFINED;

use super::{Comm, Handle, Int, Long, or_undefined};
use crate::arguments::{Argument, Pointer, natural};
use crate::errors::Result;
use crate::rank::Rank;
use crate::types::Type;

pub(crate) fn type_commit(rank: &Rank, datatype: Handle) -> Result {
    Type::from_word(rank.get(datatype)?.into(), rank)?
        .derived
        .inspect(|derived| derived.is_committed.set(true));
    Ok(())
}

pub(crate) async fn type_free(rank: &Rank<'_>, datatype: Handle) -> Result {
    let Type { handle, derived, .. } = Type::from_word(rank.get(datatype)?.into(), rank)?;
    ensure!(derived.is_some(), ERR_TYPE, "a predefined datatype cannot be freed");
    let labels = rank.objects().type_labels.get(&handle).cloned();
    if let Some(labels) = labels {
        rank.delete_attributes(&labels, handle).await?;
        rank.objects().type_labels.remove(&handle);
    }
    rank.objects().types.remove(handle);
    rank.set(datatype, DATATYPE_NULL)
}

pub(crate) fn type_size(rank: &Rank, datatype: Type, size: Int) -> Result {
    rank.set(size, or_undefined(Some(datatype.layout.size())))
}

pub(crate) fn type_size_x(rank: &Rank, datatype: Type, size: Long) -> Result {
    rank.set(size, datatype.layout.size() as i64)
}

pub(crate) fn type_get_extent(rank: &Rank, datatype: Type, lower: Long, extent: Long) -> Result {
    rank.set(lower, datatype.layout.lower())?;
    type_extent(rank, datatype, extent)
}

pub(crate) fn type_get_true_extent(
    rank: &Rank,
    datatype: Type,
    lower: Long,
    extent: Long,
) -> Result {
    let data = datatype.layout.data();
    rank.set(lower, data.start)?;
    rank.set(extent, data.end - data.start)
}

pub(crate) fn type_extent(rank: &Rank, datatype: Type, extent: Long) -> Result {
    rank.set(extent, datatype.layout.extent())
}

pub(crate) fn type_lb(rank: &Rank, datatype: Type, lower: Long) -> Result {
    rank.set(lower, datatype.layout.lower())
}

pub(crate) fn type_ub(rank: &Rank, datatype: Type, upper: Long) -> Result {
    rank.set(upper, datatype.layout.lower() + datatype.layout.extent())
}

pub(crate) fn type_get_envelope(
    rank: &Rank,
    datatype: Type,
    integers: Int,
    addresses: Int,
    types: Int,
    combiner: Int,
) -> Result {
    let values = datatype.derived.as_ref().map(|derived| &derived.recipe).map_or(
        [0, 0, 0, Combiner::Named as usize],
        |recipe| {
            [
                recipe.integers.len(),
                recipe.addresses.len(),
                recipe.types.len(),
                recipe.combiner as usize,
            ]
        },
    );
    [integers, addresses, types, combiner]
        .into_iter()
        .zip(values)
        .try_for_each(|(pointer, value)| rank.set(pointer, value as i32))
}

pub(crate) fn type_get_contents(
    rank: &Rank,
    datatype: Type,
    most_integers: i32,
    most_addresses: i32,
    most_types: i32,
    integers: Int,
    addresses: Long,
    types: Handle,
) -> Result {
    let derived = datatype
        .derived
        .ok_or_else(|| error!(ERR_TYPE, "a predefined datatype has no contents"))?;
    let recipe = &derived.recipe;
    let lengths = [
        (recipe.integers.len(), most_integers),
        (recipe.addresses.len(), most_addresses),
        (recipe.types.len(), most_types),
    ];
    ensure!(
        lengths.iter().all(|&(length, room)| length as i64 <= room.into()),
        ERR_ARG,
        "an array is too short"
    );
    let handle = |part: &Type| {
        part.derived.clone().map_or(Ok(part.handle), |derived| rank.objects().types.insert(derived))
    };
    rank.set_all(integers, &recipe.integers)?;
    rank.set_all(addresses, &recipe.addresses)?;
    rank.set_all(types, &recipe.types.iter().map(handle).collect::<Result<Vec<_>>>()?)
}

pub(crate) fn type_match_size(rank: &Rank, class: i32, size: i32, datatype: Handle) -> Result {
    let name = match class {
        TYPECLASS_REAL => format!("REAL{size}"),
        TYPECLASS_INTEGER => format!("INTEGER{size}"),
        TYPECLASS_COMPLEX => format!("COMPLEX{size}"),
        _ => return Err(error!(ERR_ARG, "there is no class {class} of datatypes")),
    };
    let found = PREDEFINED.iter().find(|entry| entry.1 == name);
    rank.set(
        datatype,
        found.ok_or_else(|| error!(ERR_ARG, "no datatype of that class has {size} bytes"))?.0,
    )
}

/// Where the next `bytes` of a packed buffer are. It moves the position past them.
fn claim(rank: &Rank, packed: u64, size: i32, position: Int, bytes: u64) -> Result<Pointer<u8>> {
    let start = natural(rank.get(position)?, "the position")?;
    let end = start as u64 + bytes;
    ensure!(
        end <= natural(size, "the size")? as u64,
        ERR_ARG,
        "{bytes} bytes at position {start} do not fit in {size}"
    );
    rank.set(position, end as i32)?;
    Ok(Pointer::new(packed).at(start))
}

pub(crate) fn pack(
    rank: &Rank,
    address: u64,
    count: i32,
    datatype: u32,
    packed: u64,
    size: i32,
    position: Int,
    _: Comm,
) -> Result {
    let buffer = rank.buffer(address, count, datatype)?;
    rank.set_all(claim(rank, packed, size, position, buffer.bytes)?, &rank.pack(&buffer)?)
}

pub(crate) fn unpack(
    rank: &Rank,
    packed: u64,
    size: i32,
    position: Int,
    address: u64,
    count: i32,
    datatype: u32,
    _: Comm,
) -> Result {
    let buffer = rank.buffer(address, count, datatype)?;
    let mut data = vec![0; buffer.bytes.min(i32::MAX as u64) as usize];
    let start = claim(rank, packed, size, position, buffer.bytes)?;
    crate::buffer::Buffer::run(start.address, buffer.bytes).read(
        rank.world.host,
        rank.id,
        &mut data,
    )?;
    rank.unpack(&buffer, &data)
}

pub(crate) fn pack_size(rank: &Rank, count: i32, datatype: Type, _: Comm, size: Int) -> Result {
    ensure!(count >= 0, ERR_COUNT, "the count is {count}");
    rank.set(size, or_undefined(datatype.layout.size().checked_mul(count as u64)))
}
