//! Making derived datatypes.

use std::cell::Cell;
use std::rc::Rc;

use raddle_datatypes::{Axis, Block, DEEPEST, Datatype, Distribution, TooLarge, array_part};
use raddle_mpi_table::constants::*;

use super::{Handle, Int, Long};
use crate::arguments::{Argument, natural};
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

impl Rank<'_> {
    fn derive(
        &self,
        layout: Datatype,
        combiner: Combiner,
        integers: &[&[i32]],
        addresses: &[i64],
        types: Vec<Type>,
    ) -> Result<u32> {
        let recipe =
            Recipe { combiner, integers: integers.concat(), addresses: addresses.into(), types };
        self.objects().types.insert(Rc::new(Derived {
            layout: Rc::new(layout),
            recipe,
            is_committed: Cell::new(false),
        }))
    }
}

fn count_of(count: i32) -> Result<usize> {
    ensure!(count >= 0, ERR_COUNT, "the count is {count}");
    Ok(count as usize)
}

fn block(place: i64, length: i32, old: &Type) -> Result<Block> {
    Ok(Block {
        place,
        count: natural(length, "a block's length")? as u64,
        inner: old.layout.clone(),
    })
}

fn in_bytes(items: i32, old: &Type) -> Result<i64> {
    Ok(old.layout.extent().checked_mul(items.into()).ok_or(TooLarge)?)
}

fn strided(count: i32, length: i32, stride: i64, old: &Type) -> Result<Datatype> {
    Ok(Datatype::of(vec![block(0, length, old)?], count_of(count)? as u64, stride)?)
}

fn listed(
    lengths: impl IntoIterator<Item = i32>,
    places: impl IntoIterator<Item = Result<i64>>,
    old: &Type,
) -> Result<Datatype> {
    let blocks = lengths.into_iter().zip(places).map(|(length, place)| block(place?, length, old));
    Ok(Datatype::of(blocks.collect::<Result<_>>()?, 1, 0)?)
}

pub(crate) fn type_contiguous(rank: &Rank, count: i32, old: Type, new: Handle) -> Result {
    let layout = strided(1, count_of(count)? as i32, 0, &old)?;
    rank.set(new, rank.derive(layout, Combiner::Contiguous, &[&[count]], &[], vec![old])?)
}

pub(crate) fn type_vector(
    rank: &Rank,
    count: i32,
    length: i32,
    stride: i32,
    old: Type,
    new: Handle,
) -> Result {
    let layout = strided(count, length, in_bytes(stride, &old)?, &old)?;
    rank.set(
        new,
        rank.derive(layout, Combiner::Vector, &[&[count, length, stride]], &[], vec![old])?,
    )
}

pub(crate) fn type_create_hvector(
    rank: &Rank,
    count: i32,
    length: i32,
    stride: i64,
    old: Type,
    new: Handle,
) -> Result {
    let layout = strided(count, length, stride, &old)?;
    rank.set(
        new,
        rank.derive(layout, Combiner::Hvector, &[&[count, length]], &[stride], vec![old])?,
    )
}

pub(crate) fn type_indexed(
    rank: &Rank,
    count: i32,
    lengths: Int,
    places: Int,
    old: Type,
    new: Handle,
) -> Result {
    let (lengths, places) =
        (rank.get_all(lengths, count_of(count)?)?, rank.get_all(places, count as usize)?);
    let layout =
        listed(lengths.iter().copied(), places.iter().map(|&place| in_bytes(place, &old)), &old)?;
    rank.set(
        new,
        rank.derive(layout, Combiner::Indexed, &[&[count], &lengths, &places], &[], vec![old])?,
    )
}

pub(crate) fn type_create_hindexed(
    rank: &Rank,
    count: i32,
    lengths: Int,
    places: Long,
    old: Type,
    new: Handle,
) -> Result {
    let (lengths, places) =
        (rank.get_all(lengths, count_of(count)?)?, rank.get_all(places, count as usize)?);
    let layout = listed(lengths.iter().copied(), places.iter().copied().map(Ok), &old)?;
    rank.set(
        new,
        rank.derive(layout, Combiner::Hindexed, &[&[count], &lengths], &places, vec![old])?,
    )
}

pub(crate) fn type_create_indexed_block(
    rank: &Rank,
    count: i32,
    length: i32,
    places: Int,
    old: Type,
    new: Handle,
) -> Result {
    let places = rank.get_all(places, count_of(count)?)?;
    let layout =
        listed(std::iter::repeat(length), places.iter().map(|&place| in_bytes(place, &old)), &old)?;
    rank.set(
        new,
        rank.derive(layout, Combiner::IndexedBlock, &[&[count, length], &places], &[], vec![old])?,
    )
}

pub(crate) fn type_create_hindexed_block(
    rank: &Rank,
    count: i32,
    length: i32,
    places: Long,
    old: Type,
    new: Handle,
) -> Result {
    let places = rank.get_all(places, count_of(count)?)?;
    let layout = listed(std::iter::repeat(length), places.iter().copied().map(Ok), &old)?;
    rank.set(
        new,
        rank.derive(layout, Combiner::HindexedBlock, &[&[count, length]], &places, vec![old])?,
    )
}

pub(crate) fn type_create_struct(
    rank: &Rank,
    count: i32,
    lengths: Int,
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
    rank.set(new, rank.derive(layout, Combiner::Struct, &[&[count], &lengths], &places, olds)?)
}

pub(crate) fn type_create_resized(
    rank: &Rank,
    old: Type,
    lower: i64,
    extent: i64,
    new: Handle,
) -> Result {
    rank.set(
        new,
        rank.derive(
            old.layout.resized(lower, extent)?,
            Combiner::Resized,
            &[],
            &[lower, extent],
            vec![old],
        )?,
    )
}

pub(crate) async fn type_dup(rank: &Rank<'_>, old: Type, new: Handle) -> Result {
    let handle =
        rank.derive(Datatype::clone(&old.layout), Combiner::Dup, &[], &[], vec![old.clone()])?;
    let is_committed = old.derived.is_none_or(|derived| derived.is_committed.get());
    rank.objects().types.get(handle).expect("it was just made").is_committed.set(is_committed);
    let outcome = rank
        .copy_attributes(&rank.type_labels(old.handle), old.handle, &rank.type_labels(handle))
        .await;
    rank.set(new, if outcome.is_ok() { handle } else { DATATYPE_NULL }).and(outcome)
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
    sizes: Int,
    subsizes: Int,
    starts: Int,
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
    rank.set(
        new,
        rank.derive(
            layout,
            Combiner::Subarray,
            &[&[dimensions], &sizes, &subsizes, &starts, &[order]],
            &[],
            vec![old],
        )?,
    )
}

pub(crate) fn type_create_darray(
    rank: &Rank,
    processes: i32,
    process: i32,
    dimensions: i32,
    sizes: Int,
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
    let [sizes, kinds, blocks, grid] =
        [sizes, kinds, blocks, grid].map(|array| rank.get_all(array, dimensions as usize));
    let (sizes, kinds, blocks, grid) = (sizes?, kinds?, blocks?, grid?);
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
    let integers =
        [&[processes, process, dimensions], &sizes[..], &kinds, &blocks, &grid, &[order]];
    rank.set(new, rank.derive(layout, Combiner::Darray, &integers, &[], vec![old])?)
}
