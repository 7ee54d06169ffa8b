//! Making, comparing and freeing communicators.

use std::rc::Rc;

use raddle_mpi_table::constants::*;

use super::{Comm, Group, Handle, Int};
use crate::collectives::Founded;
use crate::comm::{self, Dimension};
use crate::errors::Result;
use crate::rank::Rank;

impl Rank<'_> {
    /// The new communicator inherits the error handler.
    pub(super) fn adopt(
        &self,
        parent: &Comm,
        founded: Founded,
        grid: Option<Rc<[Dimension]>>,
    ) -> Result<Option<Comm>> {
        let Some((context, rank)) = founded else { return Ok(None) };
        let comm = Rc::new(comm::Comm {
            grid,
            handler: parent.handler.clone(),
            ..comm::Comm::new(context, rank)
        });
        comm.handle.set(self.objects().comms.insert(comm.clone())?);
        Ok(Some(comm))
    }

    pub(super) fn give_comm(&self, comm: Option<Comm>, new: Handle) -> Result {
        self.set(new, comm.map_or(COMM_NULL, |comm| comm.handle.get()))
    }
}

pub(crate) fn comm_size(rank: &Rank, comm: Comm, size: Int) -> Result {
    rank.set(size, comm.size as i32)
}

pub(crate) fn comm_rank(rank: &Rank, comm: Comm, own: Int) -> Result {
    rank.set(own, comm.rank as i32)
}

pub(crate) fn comm_compare(rank: &Rank, comm: Comm, other: Comm, result: Int) -> Result {
    let likeness = comm.context.group.compare(&other.context.group);
    rank.set(
        result,
        if likeness == IDENT && !Rc::ptr_eq(&comm, &other) { CONGRUENT } else { likeness },
    )
}

pub(crate) fn comm_test_inter(rank: &Rank, _: Comm, flag: Int) -> Result {
    rank.set(flag, 0)
}

pub(crate) fn comm_get_parent(rank: &Rank, parent: Handle) -> Result {
    rank.set(parent, COMM_NULL)
}

pub(crate) async fn comm_dup(rank: &Rank<'_>, comm: Comm, new: Handle) -> Result {
    let founded = rank.found(&comm, Some(0), 0, false).await?;
    let copy = rank.adopt(&comm, founded, comm.grid.clone())?.expect("every rank is in it");
    let outcome = rank.copy_attributes(&comm.labels, comm.handle.get(), &copy.labels).await;
    if outcome.is_err() {
        let _ = rank.delete_attributes(&copy.labels, copy.handle.get()).await;
        rank.objects().comms.remove(copy.handle.get());
    }
    rank.give_comm(outcome.is_ok().then_some(copy), new).and(outcome)
}

pub(crate) async fn comm_dup_with_info(rank: &Rank<'_>, comm: Comm, _: u32, new: Handle) -> Result {
    comm_dup(rank, comm, new).await
}

pub(crate) async fn comm_split(
    rank: &Rank<'_>,
    comm: Comm,
    color: i32,
    key: i32,
    new: Handle,
) -> Result {
    ensure!(color >= 0 || color == UNDEFINED, ERR_ARG, "the colour is {color}");
    let founded = rank.found(&comm, color.try_into().ok(), key, true).await?;
    rank.give_comm(rank.adopt(&comm, founded, None)?, new)
}

/// Nothing is known of the hardware inside a node, so other kinds give null.
pub(crate) async fn comm_split_type(
    rank: &Rank<'_>,
    comm: Comm,
    kind: i32,
    key: i32,
    _: u32,
    new: Handle,
) -> Result {
    let host = rank.traffic().host_of(rank.id);
    comm_split(rank, comm, if kind == COMM_TYPE_SHARED { host as i32 } else { UNDEFINED }, key, new)
        .await
}

fn check_subgroup(comm: &Comm, group: &Group) -> Result {
    let is_inside = comm.handle.get() == COMM_WORLD
        || group.members.iter().all(|&member| comm.context.group.position(member).is_some());
    ensure!(is_inside, ERR_GROUP, "the group has ranks that the communicator lacks");
    Ok(())
}

/// Ranks may give different groups if those are disjoint, so the first member tells them apart.
pub(crate) async fn comm_create(rank: &Rank<'_>, comm: Comm, group: Group, new: Handle) -> Result {
    check_subgroup(&comm, &group)?;
    let position = group.position(rank.id);
    let founded = rank
        .found(&comm, position.map(|_| group.members[0]), position.unwrap_or(0) as i32, false)
        .await?;
    ensure!(
        founded.as_ref().is_none_or(|(context, _)| Rc::ptr_eq(&context.group, &group)),
        ERR_GROUP,
        "the ranks of the group gave different groups"
    );
    rank.give_comm(rank.adopt(&comm, founded, None)?, new)
}

pub(crate) async fn comm_create_group(
    rank: &Rank<'_>,
    comm: Comm,
    group: Group,
    tag: i32,
    new: Handle,
) -> Result {
    ensure!(tag >= 0, ERR_TAG, "the tag is {tag}");
    check_subgroup(&comm, &group)?;
    let founded = rank.found_among(&comm, &group, tag).await?;
    rank.give_comm(rank.adopt(&comm, founded, None)?, new)
}

pub(crate) async fn comm_free(rank: &Rank<'_>, freed: Handle) -> Result {
    let handle = rank.get(freed)?;
    let comm = rank.comm(handle)?;
    let outcome = async {
        ensure!(
            handle != COMM_WORLD && handle != COMM_SELF,
            ERR_COMM,
            "a predefined communicator cannot be freed"
        );
        rank.delete_attributes(&comm.labels, handle).await
    };
    outcome.await.map_err(|error| error.on(Some(comm.clone())))?;
    rank.objects().comms.remove(handle);
    rank.set(freed, COMM_NULL)
}
