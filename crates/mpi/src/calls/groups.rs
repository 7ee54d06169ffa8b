//! The functions for groups.

use raddle_mpi_table::constants::{PROC_NULL, UNDEFINED};
use raddle_mpi_table::handles::{GROUP_EMPTY, GROUP_NULL, Object};

use super::{Comm, Group, Handle, Int};
use crate::arguments::{Argument, Pointer, natural};
use crate::errors::Result;
use crate::rank::Rank;

type Ranges = Pointer<[i32; 3]>;

impl Rank {
    pub(super) fn give_group(&self, group: Group, new: Handle) -> Result {
        let handle = if group.members.is_empty() {
            GROUP_EMPTY
        } else {
            self.register(Object::Group, |all| &mut all.groups, group)?
        };
        self.set(new, handle)
    }

    fn give_members(&self, members: impl Iterator<Item = u32>, new: Handle) -> Result {
        let group = self.world.group_of(&members.collect::<Vec<_>>());
        self.give_group(group, new)
    }

    /// The group of those at `positions`, or of the others.
    fn select(&self, group: &Group, positions: &[i32], are_kept: bool, new: Handle) -> Result {
        let mut is_named = vec![false; group.members.len()];
        for &position in positions {
            ensure!(
                !std::mem::replace(&mut is_named[index(group, position)?], true),
                ERR_RANK,
                "rank {position} is named twice"
            );
        }
        match are_kept {
            true => self.give_members(
                positions.iter().map(|&position| group.members[position as usize]),
                new,
            ),
            false => self.give_members(
                group
                    .members
                    .iter()
                    .zip(is_named)
                    .filter(|(_, is_named)| !is_named)
                    .map(|(&member, _)| member),
                new,
            ),
        }
    }

    fn expand(&self, group: &Group, count: i32, ranges: Ranges) -> Result<Vec<i32>> {
        let mut positions = Vec::new();
        for [first, last, stride] in self.get_all(ranges, natural(count, "the count")?)? {
            let span = i64::from(last) - i64::from(first);
            ensure!(
                stride != 0 && span * i64::from(stride) >= 0,
                ERR_ARG,
                "steps of {stride} do not lead from {first} to {last}"
            );
            for step in 0..=span / i64::from(stride) {
                let position = (i64::from(first) + step * i64::from(stride)) as i32;
                ensure!(
                    index(group, position).is_ok() && positions.len() < group.members.len(),
                    ERR_ARG,
                    "rank {position} is outside the group, or is named twice"
                );
                positions.push(position);
            }
        }
        Ok(positions)
    }
}

fn index(group: &Group, position: i32) -> Result<usize> {
    ensure!(
        (position as usize) < group.members.len(),
        ERR_RANK,
        "there is no rank {position} among {}",
        group.members.len()
    );
    Ok(position as usize)
}

fn position_or_undefined(group: &Group, member: u32) -> i32 {
    group.position(member).map_or(UNDEFINED, |position| position as i32)
}

/// The members of `group` that are in `other`, or that are not.
fn members_by(group: &Group, other: &Group, are_in: bool) -> impl Iterator<Item = u32> {
    group.members.iter().copied().filter(move |&member| other.position(member).is_some() == are_in)
}

pub(crate) fn comm_group(rank: &Rank, comm: Comm, group: Handle) -> Result {
    rank.give_group(comm.group(), group)
}

pub(crate) fn group_size(rank: &Rank, group: Group, size: Int) -> Result {
    rank.set(size, group.members.len() as i32)
}

pub(crate) fn group_rank(rank: &Rank, group: Group, position: Int) -> Result {
    rank.set(position, position_or_undefined(&group, rank.id))
}

pub(crate) fn group_translate_ranks(
    rank: &Rank,
    group: Group,
    count: i32,
    ranks: Int,
    other: Group,
    translated: Int,
) -> Result {
    let translate = |position| match position {
        PROC_NULL => Ok(PROC_NULL),
        _ => Ok(position_or_undefined(&other, group.members[index(&group, position)?])),
    };
    let ranks = rank.get_all(ranks, natural(count, "the count")?)?;
    rank.set_all(translated, &ranks.into_iter().map(translate).collect::<Result<Vec<_>>>()?)
}

pub(crate) fn group_compare(rank: &Rank, group: Group, other: Group, result: Int) -> Result {
    rank.set(result, group.compare(&other))
}

pub(crate) fn group_union(rank: &Rank, group: Group, other: Group, new: Handle) -> Result {
    rank.give_members(group.members.iter().copied().chain(members_by(&other, &group, false)), new)
}

pub(crate) fn group_intersection(rank: &Rank, group: Group, other: Group, new: Handle) -> Result {
    rank.give_members(members_by(&group, &other, true), new)
}

pub(crate) fn group_difference(rank: &Rank, group: Group, other: Group, new: Handle) -> Result {
    rank.give_members(members_by(&group, &other, false), new)
}

pub(crate) fn group_incl(rank: &Rank, group: Group, count: i32, ranks: Int, new: Handle) -> Result {
    rank.select(&group, &rank.get_all(ranks, natural(count, "the count")?)?, true, new)
}

pub(crate) fn group_excl(rank: &Rank, group: Group, count: i32, ranks: Int, new: Handle) -> Result {
    rank.select(&group, &rank.get_all(ranks, natural(count, "the count")?)?, false, new)
}

pub(crate) fn group_range_incl(
    rank: &Rank,
    group: Group,
    count: i32,
    ranges: Ranges,
    new: Handle,
) -> Result {
    rank.select(&group, &rank.expand(&group, count, ranges)?, true, new)
}

pub(crate) fn group_range_excl(
    rank: &Rank,
    group: Group,
    count: i32,
    ranges: Ranges,
    new: Handle,
) -> Result {
    rank.select(&group, &rank.expand(&group, count, ranges)?, false, new)
}

pub(crate) fn group_free(rank: &Rank, group: Handle) -> Result {
    let handle = rank.get(group)?;
    Group::from_word(handle.into(), rank)?;
    rank.unregister(|all| &mut all.groups, handle);
    rank.set(group, GROUP_NULL)
}
