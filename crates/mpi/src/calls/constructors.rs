//! Making derived datatypes.

use std::cell::Cell;
use std::rc::Rc;

use raddle_datatypes::{Axis, Block, DEEPEST, Datatype, Distribution, TooLarge, array_part};
use raddle_mpi_table::Meaning;
use raddle_mpi_table::constants::*;
use raddle_mpi_table::datatypes::named;
use raddle_mpi_table::handles::{DATATYPE_NULL, Object};

use super::{Handle, Int, Long};
use crate::arguments::{Argument, count_of, natural};
use crate::errors::{Error, Result};
use crate::rank::Rank;
use crate::types::{Derived, Recipe, Type};

impl From<TooLarge> for Error {
    fn from(_: TooLarge) -> Self {
        error!(
            ERR_ARG,
            "the datatype is larger than any memory, or nested more than {DEEPEST} deep"
        )
    }
}

/// Arguments of a constructor, by where `MPI_Type_get_contents` gives them.
enum Given<'a> {
    Integers(&'a [i32]),
    Constants(Family, &'a [i32]),
    /// These two are large counts if the function was for those.
    Counts(&'a [i64]),
    Addresses(&'a [i64]),
}

use Given::*;

impl Rank {
    fn derive(
        &self,
        layout: Datatype,
        combiner: i32,
        arguments: &[Given],
        types: Vec<Type>,
    ) -> Result<u32> {
        let mut recipe = Recipe {
            combiner,
            integers: Vec::new(),
            addresses: Vec::new(),
            counts: Vec::new(),
            types,
        };
        for given in arguments {
            match *given {
                Integers(values) => {
                    recipe.integers.extend(values.iter().map(|&value| i64::from(value)))
                }
                Constants(family, values) => {
                    recipe.integers.extend(
                        values.iter().map(|&value| {
                            self.outward(Meaning::Named(family), value as u64) as i64
                        }),
                    );
                }
                Counts(values) | Addresses(values) if self.is_large.get() => {
                    recipe.counts.extend(values)
                }
                Counts(values) => recipe.integers.extend(values),
                Addresses(values) => recipe.addresses.extend(values),
            }
        }
        self.register(
            Object::Datatype,
            |all| &mut all.types,
            Rc::new(Derived { layout: Rc::new(layout), recipe, is_committed: Cell::new(false) }),
        )
    }

    /// The first of `kinds` that has the precision and the range.
    fn give_kind(
        &self,
        combiner: i32,
        needed: &[i32],
        kinds: &[(&str, [i32; 2])],
        new: Handle,
    ) -> Result {
        let key: Vec<i64> = [combiner].iter().chain(needed).map(|&value| value.into()).collect();
        let known = self.objects().kinds.get(&key).copied();
        if let Some(handle) = known {
            return self.set(new, handle);
        }
        let kind =
            kinds.iter().find(|(_, has)| needed.iter().zip(has).all(|(needed, has)| needed <= has));
        let basic = kind
            .and_then(|kind| named(kind.0))
            .ok_or_else(|| error!(ERR_ARG, "no kind has that precision and range"))?;
        let handle = self.derive(
            Datatype::clone(&*self.committed(basic)?),
            combiner,
            &[Integers(needed)],
            Vec::new(),
        )?;
        let mut objects = self.objects();
        objects.types.get(handle).expect("it was just made").is_committed.set(true);
        objects.kinds.insert(key, handle);
        self.set(new, handle)
    }
}

fn block(place: i64, length: i64, old: &Type) -> Result<Block> {
    Ok(Block {
        place,
        count: natural(length, "a block's length")? as u64,
        inner: old.layout.clone(),
        is_scaled: false,
    })
}

fn in_bytes(items: i64, old: &Type) -> Result<i64> {
    Ok(old.layout.extent().checked_mul(items).ok_or(TooLarge)?)
}

/// If it `is_scaled`, the stride is in the old datatype's extents.
fn strided(count: i64, length: i64, stride: i64, old: &Type, is_scaled: bool) -> Result<Datatype> {
    let stride = if is_scaled { in_bytes(stride, old)? } else { stride };
    Ok(Datatype::of(
        vec![Block { is_scaled, ..block(0, length, old)? }],
        count_of(count)? as u64,
        stride,
    )?)
}

fn listed(
    lengths: impl IntoIterator<Item = i64>,
    places: &[i64],
    old: &Type,
    is_scaled: bool,
) -> Result<Datatype> {
    let block = |(length, &place)| {
        Ok(Block {
            is_scaled,
            ..block(if is_scaled { in_bytes(place, old)? } else { place }, length, old)?
        })
    };
    Ok(Datatype::of(lengths.into_iter().zip(places).map(block).collect::<Result<_>>()?, 1, 0)?)
}

pub(crate) fn type_contiguous(rank: &Rank, count: i64, old: Type, new: Handle) -> Result {
    let layout = strided(1, count_of(count)? as i64, 0, &old, true)?;
    rank.set(new, rank.derive(layout, COMBINER_CONTIGUOUS, &[Counts(&[count])], vec![old])?)
}

/// Each takes its places in extents, and has a twin that takes them in bytes.
macro_rules! twins {
    ($($vector:ident $indexed:ident $block:ident: $places:ident $is_scaled:literal $combiners:expr;)*) => {$(
        pub(crate) fn $vector(rank: &Rank, count: i64, length: i64, stride: i64, old: Type, new: Handle) -> Result {
            let layout = strided(count, length, stride, &old, $is_scaled)?;
            rank.set(new, rank.derive(layout, $combiners[0], &[Counts(&[count, length]), $places(&[stride])], vec![old])?)
        }

        pub(crate) fn $indexed(rank: &Rank, count: i64, lengths: Long, places: Long, old: Type, new: Handle) -> Result {
            let (lengths, places) = (rank.get_all(lengths, count_of(count)?)?, rank.get_all(places, count as usize)?);
            let layout = listed(lengths.iter().copied(), &places, &old, $is_scaled)?;
            rank.set(new, rank.derive(layout, $combiners[1], &[Counts(&[count]), Counts(&lengths), $places(&places)], vec![old])?)
        }

        pub(crate) fn $block(rank: &Rank, count: i64, length: i64, places: Long, old: Type, new: Handle) -> Result {
            let places = rank.get_all(places, count_of(count)?)?;
            let layout = listed(std::iter::repeat(length), &places, &old, $is_scaled)?;
            rank.set(new, rank.derive(layout, $combiners[2], &[Counts(&[count, length]), $places(&places)], vec![old])?)
        }
    )*};
}

twins! {
    type_vector type_indexed type_create_indexed_block:
        Counts true [COMBINER_VECTOR, COMBINER_INDEXED, COMBINER_INDEXED_BLOCK];
    type_create_hvector type_create_hindexed type_create_hindexed_block:
        Addresses false [COMBINER_HVECTOR, COMBINER_HINDEXED, COMBINER_HINDEXED_BLOCK];
}

pub(crate) fn type_create_struct(
    rank: &Rank,
    count: i64,
    lengths: Long,
    places: Long,
    olds: Handle,
    new: Handle,
) -> Result {
    let (lengths, places) =
        (rank.get_all(lengths, count_of(count)?)?, rank.get_all(places, count as usize)?);
    let olds = rank
        .get_all(olds, count as usize)?
        .into_iter()
        .map(|handle| Type::from_word(handle.into(), rank));
    let olds = olds.collect::<Result<Vec<_>>>()?;
    let blocks = (0..olds.len()).map(|index| block(places[index], lengths[index], &olds[index]));
    let layout = Datatype::structure(blocks.collect::<Result<_>>()?)?;
    rank.set(
        new,
        rank.derive(
            layout,
            COMBINER_STRUCT,
            &[Counts(&[count]), Counts(&lengths), Addresses(&places)],
            olds,
        )?,
    )
}

pub(crate) fn type_create_resized(
    rank: &Rank,
    old: Type,
    lower: i64,
    extent: i64,
    new: Handle,
) -> Result {
    let layout = old.layout.resized(lower, extent)?;
    rank.set(new, rank.derive(layout, COMBINER_RESIZED, &[Addresses(&[lower, extent])], vec![old])?)
}

pub(crate) async fn type_dup(rank: &Rank, old: Type, new: Handle) -> Result {
    let handle = rank.derive(Datatype::clone(&old.layout), COMBINER_DUP, &[], vec![old.clone()])?;
    let is_committed = old.derived.is_none_or(|derived| derived.is_committed.get());
    rank.objects().types.get(handle).expect("it was just made").is_committed.set(is_committed);
    let outcome =
        rank.copy_attributes(&rank.type_bearer(old.handle), &rank.type_bearer(handle)).await;
    rank.set(new, if outcome.is_ok() { handle } else { DATATYPE_NULL }).and(outcome)
}

pub(crate) fn type_create_f90_integer(rank: &Rank, range: i32, new: Handle) -> Result {
    let kinds = [
        ("INTEGER1", [2, 0]),
        ("INTEGER2", [4, 0]),
        ("INTEGER4", [9, 0]),
        ("INTEGER8", [18, 0]),
        ("INTEGER16", [38, 0]),
    ];
    rank.give_kind(COMBINER_F90_INTEGER, &[range], &kinds, new)
}

/// The decimal digits and the range of `float`, `double`, `long double` and quadruple precision.
const REALS: [[i32; 2]; 4] = [[6, 37], [15, 307], [18, 4931], [33, 4931]];

pub(crate) fn type_create_f90_real(rank: &Rank, precision: i32, range: i32, new: Handle) -> Result {
    let kinds: Vec<_> =
        ["REAL4", "REAL8", "LONG_DOUBLE", "REAL16"].into_iter().zip(REALS).collect();
    rank.give_kind(COMBINER_F90_REAL, &[precision, range], &kinds, new)
}

pub(crate) fn type_create_f90_complex(
    rank: &Rank,
    precision: i32,
    range: i32,
    new: Handle,
) -> Result {
    let kinds: Vec<_> = ["COMPLEX8", "COMPLEX16", "C_LONG_DOUBLE_COMPLEX", "COMPLEX32"]
        .into_iter()
        .zip(REALS)
        .collect();
    rank.give_kind(COMBINER_F90_COMPLEX, &[precision, range], &kinds, new)
}

/// The axes are in the order of the arguments.
fn array(old: &Type, order: i32, mut axes: Vec<Axis>) -> Result<Datatype> {
    ensure!(
        order == ORDER_C || order == ORDER_FORTRAN,
        ERR_ARG,
        "the order is neither C's nor Fortran's"
    );
    if order == ORDER_C {
        axes.reverse();
    }
    Ok(array_part(&old.layout, axes.into_iter())?)
}

pub(crate) fn type_create_subarray(
    rank: &Rank,
    dimensions: i32,
    sizes: Long,
    subsizes: Long,
    starts: Long,
    order: i32,
    old: Type,
    new: Handle,
) -> Result {
    ensure!(dimensions > 0, ERR_DIMS, "there are {dimensions} dimensions");
    let [sizes, subsizes, starts] =
        [sizes, subsizes, starts].map(|array| rank.get_all(array, dimensions as usize));
    let (sizes, subsizes, starts) = (sizes?, subsizes?, starts?);
    let axis = |index: usize| {
        let (size, length, start) = (sizes[index], subsizes[index], starts[index]);
        let fits = size > 0 && (0..=size).contains(&length) && (0..=size - length).contains(&start);
        ensure!(fits, ERR_ARG, "in dimension {index}, {length} from {start} do not fit in {size}");
        Ok(Axis {
            size: size as u64,
            part: Distribution { start: start as u64, length: length as u64, period: size as u64 },
        })
    };
    let layout = array(&old, order, (0..sizes.len()).map(axis).collect::<Result<_>>()?)?;
    let given = [
        Integers(&[dimensions]),
        Counts(&sizes),
        Counts(&subsizes),
        Counts(&starts),
        Constants(Family::Order, &[order]),
    ];
    rank.set(new, rank.derive(layout, COMBINER_SUBARRAY, &given, vec![old])?)
}

pub(crate) fn type_create_darray(
    rank: &Rank,
    processes: i32,
    process: i32,
    dimensions: i32,
    sizes: Long,
    kinds: Int,
    blocks: Int,
    grid: Int,
    order: i32,
    old: Type,
    new: Handle,
) -> Result {
    ensure!(dimensions > 0, ERR_DIMS, "there are {dimensions} dimensions");
    ensure!(
        (0..processes).contains(&process),
        ERR_ARG,
        "there is no rank {process} among {processes}"
    );
    let [kinds, blocks, grid] =
        [kinds, blocks, grid].map(|array| rank.get_all(array, dimensions as usize));
    let (sizes, kinds, blocks, grid) =
        (rank.get_all(sizes, dimensions as usize)?, kinds?, blocks?, grid?);
    let product = grid
        .iter()
        .try_fold(1i32, |product, &width| product.checked_mul(width).filter(|_| width > 0));
    ensure!(product == Some(processes), ERR_ARG, "the grid does not have {processes} processes");
    let axis = |index: usize| {
        let (size, width) = (natural(sizes[index], "a size")? as u64, grid[index] as u64);
        let coordinate = (process / grid[index + 1..].iter().product::<i32>()) as u64 % width;
        let length = match (kinds[index], blocks[index]) {
            (DISTRIBUTE_NONE, _) if width == 1 => size,
            (DISTRIBUTE_BLOCK, DISTRIBUTE_DFLT_DARG) => size.div_ceil(width),
            (DISTRIBUTE_CYCLIC, DISTRIBUTE_DFLT_DARG) => 1,
            (DISTRIBUTE_BLOCK, length @ 1..) if length as u64 * width >= size => length as u64,
            (DISTRIBUTE_CYCLIC, length @ 1..) => length as u64,
            _ => {
                return Err(error!(
                    ERR_ARG,
                    "the distribution of dimension {index} is not a valid one"
                ));
            }
        };
        Ok(Axis {
            size,
            part: Distribution {
                start: coordinate * length,
                length,
                period: (length * width).max(1),
            },
        })
    };
    let layout = array(&old, order, (0..sizes.len()).map(axis).collect::<Result<_>>()?)?;
    let given = [
        Integers(&[processes, process, dimensions]),
        Counts(&sizes),
        Constants(Family::Distribution, &kinds),
        Constants(Family::BlockLength, &blocks),
        Integers(&grid),
        Constants(Family::Order, &[order]),
    ];
    rank.set(new, rank.derive(layout, COMBINER_DARRAY, &given, vec![old])?)
}
