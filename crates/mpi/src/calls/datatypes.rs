//! Using datatypes: committing and freeing them, and asking about them.

use raddle_mpi_table::constants::*;
use raddle_mpi_table::datatypes::{PREDEFINED, Predefined, named};
use raddle_mpi_table::handles::{DATATYPE_NULL, Object};

use super::{Handle, Int, Long};
use crate::arguments::Argument;
use crate::errors::Result;
use crate::rank::Rank;
use crate::types::{Recipe, Type};

impl Rank {
    /// One that the program must free, unless the datatype is predefined.
    pub(super) fn new_handle_of(&self, datatype: &Type) -> Result<u32> {
        let derived = datatype.derived.clone().filter(|_| !datatype.is_permanent());
        derived.map_or(Ok(datatype.handle), |derived| {
            self.register(Object::Datatype, |all| &mut all.types, derived)
        })
    }
}

impl Type {
    fn is_permanent(&self) -> bool {
        let combiner = self.recipe().map(|recipe| recipe.combiner);
        matches!(
            combiner,
            None | Some(COMBINER_F90_INTEGER | COMBINER_F90_REAL | COMBINER_F90_COMPLEX)
        )
    }

    fn recipe(&self) -> Option<&Recipe> {
        self.derived.as_ref().map(|derived| &derived.recipe)
    }

    /// Of its integers, addresses, large counts and datatypes.
    fn lengths(&self) -> [i64; 4] {
        let lengths = |recipe: &Recipe| {
            [recipe.integers.len(), recipe.addresses.len(), recipe.counts.len(), recipe.types.len()]
        };
        self.recipe().map_or([0; 4], lengths).map(|length| length as i64)
    }

    fn combiner(&self) -> i32 {
        self.recipe().map_or(COMBINER_NAMED, |recipe| recipe.combiner)
    }
}

pub(crate) fn type_commit(rank: &Rank, datatype: Handle) -> Result {
    Type::from_word(rank.get(datatype)?.into(), rank)?
        .derived
        .inspect(|derived| derived.is_committed.set(true));
    Ok(())
}

pub(crate) async fn type_free(rank: &Rank, datatype: Handle) -> Result {
    let freed = Type::from_word(rank.get(datatype)?.into(), rank)?;
    ensure!(!freed.is_permanent(), ERR_TYPE, "a predefined datatype cannot be freed");
    let handle = freed.handle;
    if rank.objects().type_labels.contains_key(&handle) {
        rank.delete_attributes(&rank.type_bearer(handle)).await?;
        rank.objects().type_labels.remove(&handle);
    }
    rank.unregister(|all| &mut all.types, handle);
    rank.set(datatype, DATATYPE_NULL)
}

pub(crate) fn type_size(rank: &Rank, datatype: Type, size: Long) -> Result {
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
    let lengths = datatype.lengths();
    ensure!(
        lengths[2] == 0,
        ERR_OTHER,
        "the datatype has large counts; use MPI_Type_get_envelope_c"
    );
    [(integers, 0), (addresses, 1), (types, 3)]
        .into_iter()
        .try_for_each(|(pointer, index)| rank.set(pointer, lengths[index] as i32))?;
    rank.set(combiner, datatype.combiner())
}

pub(crate) fn type_get_envelope_c(
    rank: &Rank,
    datatype: Type,
    integers: Long,
    addresses: Long,
    counts: Long,
    types: Long,
    combiner: Int,
) -> Result {
    [integers, addresses, counts, types]
        .into_iter()
        .zip(datatype.lengths())
        .try_for_each(|(pointer, length)| rank.set(pointer, length))?;
    rank.set(combiner, datatype.combiner())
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
    type_get_contents_c(
        rank,
        datatype,
        most_integers.into(),
        most_addresses.into(),
        0,
        most_types.into(),
        integers,
        addresses,
        Long::new(0),
        types,
    )
}

pub(crate) fn type_get_contents_c(
    rank: &Rank,
    datatype: Type,
    most_integers: i64,
    most_addresses: i64,
    most_counts: i64,
    most_types: i64,
    integers: Int,
    addresses: Long,
    counts: Long,
    types: Handle,
) -> Result {
    let recipe = datatype
        .recipe()
        .ok_or_else(|| error!(ERR_TYPE, "a predefined datatype has no contents"))?;
    let rooms = [most_integers, most_addresses, most_counts, most_types];
    ensure!(
        datatype.lengths().into_iter().zip(rooms).all(|(length, room)| length <= room),
        ERR_ARG,
        "an array is too short"
    );
    rank.set_all(
        integers,
        &recipe.integers.iter().map(|&integer| integer as i32).collect::<Vec<_>>(),
    )?;
    rank.set_all(addresses, &recipe.addresses)?;
    rank.set_all(counts, &recipe.counts)?;
    rank.set_all(
        types,
        &recipe.types.iter().map(|part| rank.new_handle_of(part)).collect::<Result<Vec<_>>>()?,
    )
}

/// Only the named pairs exist.
pub(crate) fn type_get_value_index(rank: &Rank, value: Type, index: Type, pair: Handle) -> Result {
    let name = |datatype: &Type| {
        PREDEFINED.iter().find(|entry| entry.0.mpich == datatype.handle).map(|entry| entry.0.name)
    };
    let found = name(&value).zip(name(&index)).and_then(|(value, index)| {
        let name = if value == index { format!("2{value}") } else { format!("{value}_{index}") };
        PREDEFINED
            .iter()
            .find(|entry| entry.0.name == name && matches!(entry.1, Predefined::Pair(..)))
    });
    rank.set(pair, found.map_or(DATATYPE_NULL, |entry| entry.0.mpich))
}

pub(crate) fn type_match_size(rank: &Rank, class: i32, size: i32, datatype: Handle) -> Result {
    let name = match class {
        TYPECLASS_REAL => format!("REAL{size}"),
        TYPECLASS_INTEGER => format!("INTEGER{size}"),
        TYPECLASS_COMPLEX => format!("COMPLEX{size}"),
        _ => return Err(error!(ERR_ARG, "there is no class {class} of datatypes")),
    };
    rank.set(
        datatype,
        named(&name)
            .ok_or_else(|| error!(ERR_ARG, "no datatype of that class has {size} bytes"))?,
    )
}
