//! Cartesian topologies. Ranks are never reordered.

use std::cmp::Reverse;
use std::rc::Rc;

use raddle_mpi_table::constants::{PROC_NULL, UNDEFINED};

use super::{Comm, Handle, Int};
use crate::comm::{self, Dimension, Topology};
use crate::errors::Result;
use crate::rank::Rank;

impl comm::Comm {
    pub(crate) fn grid(&self) -> Result<&[Dimension]> {
        match self.topology.as_deref() {
            Some(Topology::Grid(grid)) => Ok(grid),
            _ => Err(error!(ERR_TOPOLOGY, "the communicator has no Cartesian topology")),
        }
    }
}

/// The rank that is `distance` from `own` in one direction.
pub(super) fn shifted(grid: &[Dimension], own: u32, direction: usize, distance: i64) -> i32 {
    let mut place: Vec<i64> = coordinates(grid, own).into_iter().map(i64::from).collect();
    place[direction] += distance;
    rank_at(grid.iter().zip(place)).unwrap_or(PROC_NULL)
}

/// The last varies fastest.
fn coordinates(grid: &[Dimension], mut rank: u32) -> Vec<i32> {
    let mut coordinates = vec![0; grid.len()];
    for (coordinate, dimension) in coordinates.iter_mut().zip(grid).rev() {
        (*coordinate, rank) = ((rank % dimension.size as u32) as i32, rank / dimension.size as u32);
    }
    coordinates
}

/// None if a coordinate is past the edge of a dimension that is not periodic.
fn rank_at<'a>(mut places: impl Iterator<Item = (&'a Dimension, i64)>) -> Option<i32> {
    places.try_fold(0, |rank, (&Dimension { size, is_periodic }, coordinate)| {
        let wrapped = coordinate.rem_euclid(size.into());
        (is_periodic || wrapped == coordinate).then_some(rank * size + wrapped as i32)
    })
}

impl Rank {
    /// With its number of cells.
    fn read_grid(
        &self,
        comm: &Comm,
        dimensions: i32,
        sizes: Int,
        periods: Int,
    ) -> Result<(Vec<Dimension>, u32)> {
        comm.check_intra()?;
        ensure!(dimensions >= 0, ERR_DIMS, "there are {dimensions} dimensions");
        let (sizes, periods) = (
            self.get_all(sizes, dimensions as usize)?,
            self.get_all(periods, dimensions as usize)?,
        );
        ensure!(sizes.iter().all(|&size| size > 0), ERR_DIMS, "a dimension is not positive");
        let cells = sizes.iter().fold(1u64, |cells, &size| cells.saturating_mul(size as u64));
        ensure!(
            cells <= comm.size.into(),
            ERR_ARG,
            "the grid has {cells} cells, and there are {} ranks",
            comm.size
        );
        let grid = sizes
            .into_iter()
            .zip(periods)
            .map(|(size, period)| Dimension { size, is_periodic: period != 0 });
        Ok((grid.collect(), cells as u32))
    }
}

pub(crate) async fn cart_create(
    rank: &Rank,
    comm: Comm,
    dimensions: i32,
    sizes: Int,
    periods: Int,
    _: i32,
    new: Handle,
) -> Result {
    let (grid, cells) = rank.read_grid(&comm, dimensions, sizes, periods)?;
    rank.give_topology(&comm, Rc::new(Topology::Grid(grid)), cells, new).await
}

pub(crate) fn cart_map(
    rank: &Rank,
    comm: Comm,
    dimensions: i32,
    sizes: Int,
    periods: Int,
    mapped: Int,
) -> Result {
    let (_, cells) = rank.read_grid(&comm, dimensions, sizes, periods)?;
    rank.set(mapped, if comm.rank < cells { comm.rank as i32 } else { UNDEFINED })
}

pub(crate) async fn cart_sub(rank: &Rank, comm: Comm, kept: Int, new: Handle) -> Result {
    let grid = comm.grid()?;
    let (kept, own) = (rank.get_all(kept, grid.len())?, coordinates(grid, comm.rank));
    let dropped = (0..grid.len())
        .filter(|&index| kept[index] == 0)
        .map(|index| (&grid[index], own[index].into()));
    let color = rank_at(dropped).expect("the rank is in its grid");
    let founded = rank.found(&comm, Some(color as u32), 0, true).await?;
    let part = grid
        .iter()
        .zip(&kept)
        .filter(|&(_, &is_kept)| is_kept != 0)
        .map(|(&dimension, _)| dimension);
    rank.give_comm(rank.adopt(&comm, founded, Some(Rc::new(Topology::Grid(part.collect()))))?, new)
}

pub(crate) fn cartdim_get(rank: &Rank, comm: Comm, dimensions: Int) -> Result {
    rank.set(dimensions, comm.grid()?.len() as i32)
}

pub(crate) fn cart_get(
    rank: &Rank,
    comm: Comm,
    room: i32,
    sizes: Int,
    periods: Int,
    own: Int,
) -> Result {
    cart_coords(rank, comm.clone(), comm.rank as i32, room, own)?;
    let (all_sizes, all_periods): (Vec<_>, Vec<_>) = comm
        .grid()?
        .iter()
        .map(|dimension| (dimension.size, i32::from(dimension.is_periodic)))
        .unzip();
    rank.set_all(sizes, &all_sizes)?;
    rank.set_all(periods, &all_periods)
}

pub(crate) fn cart_coords(rank: &Rank, comm: Comm, other: i32, room: i32, found: Int) -> Result {
    let grid = comm.grid()?;
    ensure!(
        grid.len() as i32 <= room,
        ERR_ARG,
        "there is room for {room} of {} dimensions",
        grid.len()
    );
    rank.set_all(found, &coordinates(grid, comm.check_rank(other)?))
}

pub(crate) fn cart_rank(rank: &Rank, comm: Comm, coordinates: Int, found: Int) -> Result {
    let grid = comm.grid()?;
    let coordinates = rank.get_all(coordinates, grid.len())?;
    let other = rank_at(grid.iter().zip(coordinates.iter().map(|&coordinate| coordinate.into())));
    rank.set(found, other.ok_or_else(|| error!(ERR_ARG, "{coordinates:?} is outside the grid"))?)
}

pub(crate) fn cart_shift(
    rank: &Rank,
    comm: Comm,
    direction: i32,
    distance: i32,
    source: Int,
    destination: Int,
) -> Result {
    let grid = comm.grid()?;
    ensure!(
        (direction as usize) < grid.len(),
        ERR_ARG,
        "there is no dimension {direction} among {}",
        grid.len()
    );
    rank.set(source, shifted(grid, comm.rank, direction as usize, -i64::from(distance)))?;
    rank.set(destination, shifted(grid, comm.rank, direction as usize, distance.into()))
}

pub(crate) fn dims_create(rank: &Rank, cells: i32, dimensions: i32, pointer: Int) -> Result {
    ensure!(
        cells > 0 && dimensions >= 0,
        ERR_ARG,
        "{cells} cells cannot have {dimensions} dimensions"
    );
    let mut sizes = rank.get_all(pointer, dimensions as usize)?;
    let fixed = sizes
        .iter()
        .try_fold(1i32, |product, &size| product.checked_mul(size.max(1)).filter(|_| size >= 0));
    let free = sizes.iter().filter(|&&size| size == 0).count();
    let rest = fixed.filter(|fixed| cells % fixed == 0).map(|fixed| (cells / fixed) as u32);
    let factors = rest
        .and_then(|rest| evenest_factors(rest, free))
        .ok_or_else(|| error!(ERR_DIMS, "{cells} cells do not fit the sizes {sizes:?}"))?;
    sizes
        .iter_mut()
        .filter(|size| **size == 0)
        .zip(factors)
        .for_each(|(size, factor)| *size = factor as i32);
    rank.set_all(pointer, &sizes)
}

/// `count` factors of `product`, the largest first, with the least difference between it and the last.
/// Of two with the same difference, MPICH takes the one whose small factors are larger.
fn evenest_factors(product: u32, count: usize) -> Option<Vec<u32>> {
    fn search(
        rest: u32,
        count: usize,
        divisors: &[u32],
        chosen: &mut Vec<u32>,
        best: &mut Option<Vec<u32>>,
    ) {
        let spread = |factors: &[u32]| {
            factors.first().map_or(0, |first| first - factors.get(count - 1).unwrap_or(&1))
        };
        if rest == 1 {
            let merit = |factors: &[u32]| {
                let from_the_end: Vec<u32> = factors.iter().rev().copied().collect();
                (Reverse(spread(factors)), factors.len(), from_the_end)
            };
            if best.as_deref().is_none_or(|best| merit(chosen) > merit(best)) {
                *best = Some(chosen.clone());
            }
            return;
        }
        let left = (count - chosen.len()) as u32;
        for (index, &factor) in divisors.iter().enumerate() {
            let is_hopeless =
                |best: &Vec<u32>| chosen.first().is_some_and(|first| first - factor > spread(best));
            if rest.is_multiple_of(factor)
                && factor.saturating_pow(left) >= rest
                && !best.as_ref().is_some_and(is_hopeless)
            {
                chosen.push(factor);
                search(rest / factor, count, &divisors[..=index], chosen, best);
                chosen.pop();
            }
        }
    }
    let small = (1..=product.isqrt()).filter(|&divisor| product.is_multiple_of(divisor));
    let mut divisors: Vec<u32> = small
        .flat_map(|divisor| [divisor, product / divisor])
        .filter(|&divisor| divisor > 1)
        .collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut best = None;
    search(product, count, &divisors, &mut Vec::new(), &mut best);
    best.map(|mut factors| {
        factors.resize(count, 1);
        factors
    })
}
