//! Making, comparing and freeing communicators.

use std::rc::Rc;

use raddle_mpi_table::constants::*;
use raddle_mpi_table::handles::*;

use super::{Comm, Group, Handle, Int, Text};
use crate::collectives::{Founded, Pattern, Plan};
use crate::comm::{self, Context, Topology};
use crate::errors::Result;
use crate::rank::Rank;

/// No context has this number.
const NO_PARENT: u32 = u32::MAX;
const LONGEST_STRING_TAG: usize = 1024;

impl Rank {
    /// The new communicator inherits the error handler.
    pub(super) fn adopt(
        &self,
        parent: &Comm,
        founded: Founded,
        topology: Option<Rc<Topology>>,
    ) -> Result<Option<Comm>> {
        let Some((context, seat)) = founded else { return Ok(None) };
        let mut comm = comm::Comm::new(context, seat);
        (comm.topology, comm.handler) = (topology, parent.handler.clone());
        let comm = Rc::new(comm);
        comm.handle.set(self.register(Object::Comm, |all| &mut all.comms, comm.clone())?);
        Ok(Some(comm))
    }

    /// `meeting` has the new context.
    async fn give_copy(
        &self,
        comm: &Comm,
        meeting: &crate::collectives::Meeting,
        info: u32,
        new: Handle,
    ) -> Result {
        let context = Rc::clone(&*meeting.once(|| Ok(self.world.context_like(&comm.context)))?);
        let copy = self
            .adopt(comm, Some((context, comm.seat)), comm.topology.clone())?
            .expect("every rank is in it");
        self.take_hints(&copy, info)?;
        let outcome = self.copy_attributes(&comm.bearer(), &copy.bearer()).await;
        if outcome.is_err() {
            let _ = self.delete_attributes(&copy.bearer()).await;
            self.unregister(|all| &mut all.comms, copy.handle.get());
        }
        self.give_comm(outcome.is_ok().then_some(copy), new).and(outcome)
    }

    /// The two groups of an intercommunicator follow each other in `seats`.
    async fn give_from_groups(
        &self,
        seats: Group,
        divide: u32,
        tag: Text,
        info: u32,
        handler: u32,
        new: Handle,
    ) -> Result {
        let (parent, tag) =
            (self.lone_comm(Object::Comm, COMM_NULL), self.get_text(tag, LONGEST_STRING_TAG)?);
        super::set_errhandler(self, parent.clone(), handler)?;
        let comm =
            self.adopt(&parent, self.found_among(NO_PARENT, seats, divide, tag).await?, None)?;
        comm.iter().try_for_each(|comm| self.take_hints(comm, info))?;
        self.give_comm(comm, new)
    }

    /// The first ranks of `parent` take the `places` of a topology, and the others get null.
    pub(super) async fn give_topology(
        &self,
        parent: &Comm,
        topology: Rc<Topology>,
        places: u32,
        new: Handle,
    ) -> Result {
        let founded = self.found(parent, (parent.rank < places).then_some(0), 0, false).await?;
        let is_filled =
            |(context, _): &(Rc<Context>, _)| context.seats.members.len() == places as usize;
        ensure!(
            founded.as_ref().is_none_or(is_filled),
            ERR_TOPOLOGY,
            "the ranks gave topologies of different sizes"
        );
        self.give_comm(self.adopt(parent, founded, Some(topology))?, new)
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
    let likeness = match comm.is_inter() == other.is_inter() {
        true => {
            comm.group().compare(&other.group()).max(comm.peer_group().compare(&other.peer_group()))
        }
        false => UNEQUAL,
    };
    rank.set(
        result,
        if likeness == IDENT && !Rc::ptr_eq(&comm, &other) { CONGRUENT } else { likeness },
    )
}

pub(crate) fn comm_test_inter(rank: &Rank, comm: Comm, flag: Int) -> Result {
    rank.set(flag, comm.is_inter().into())
}

pub(crate) fn comm_remote_size(rank: &Rank, comm: Comm, size: Int) -> Result {
    comm.check_inter()?;
    rank.set(size, comm.peer_count() as i32)
}

pub(crate) fn comm_remote_group(rank: &Rank, comm: Comm, group: Handle) -> Result {
    comm.check_inter()?;
    rank.give_group(comm.peer_group(), group)
}

pub(crate) fn comm_get_parent(rank: &Rank, parent: Handle) -> Result {
    rank.set(parent, COMM_NULL)
}

pub(crate) async fn comm_dup(rank: &Rank, comm: Comm, new: Handle) -> Result {
    comm_dup_with_info(rank, comm, INFO_NULL, new).await
}

pub(crate) async fn comm_dup_with_info(rank: &Rank, comm: Comm, info: u32, new: Handle) -> Result {
    let meeting = rank.meet(&comm)?;
    rank.agree(&comm, &meeting).await?;
    rank.give_copy(&comm, &meeting, info, new).await
}

pub(crate) async fn comm_idup(rank: &Rank, comm: Comm, new: Handle, request: Handle) -> Result {
    comm_idup_with_info(rank, comm, INFO_NULL, new, request).await
}

pub(crate) async fn comm_idup_with_info(
    rank: &Rank,
    comm: Comm,
    info: u32,
    new: Handle,
    request: Handle,
) -> Result {
    let meeting =
        rank.start_plan(Plan::new(rank, Pattern::Agreement, comm.clone()), request).await?;
    rank.give_copy(&comm, &meeting, info, new).await
}

pub(crate) async fn intercomm_create(
    rank: &Rank,
    local: Comm,
    leader: i32,
    bridge: u32,
    other_leader: i32,
    tag: i32,
    new: Handle,
) -> Result {
    local.check_intra()?;
    ensure!(tag >= 0, ERR_TAG, "the tag is {tag}");
    let leader = local.check_rank(leader)?;
    let bridge = (leader == local.rank).then(|| rank.comm(bridge)).transpose()?;
    let bridge = bridge
        .map(|bridge| bridge.check_rank(other_leader).map(|peer| (bridge, peer)))
        .transpose()?;
    let founded = rank.found_between(&local, leader, bridge, tag).await?;
    rank.give_comm(rank.adopt(&local, founded, None)?, new)
}

pub(crate) async fn intercomm_merge(rank: &Rank, comm: Comm, is_high: i32, new: Handle) -> Result {
    comm.check_inter()?;
    rank.give_comm(rank.adopt(&comm, rank.merge(&comm, is_high != 0).await?, None)?, new)
}

pub(crate) async fn comm_create_from_group(
    rank: &Rank,
    group: Group,
    tag: Text,
    info: u32,
    handler: u32,
    new: Handle,
) -> Result {
    rank.give_from_groups(group, 0, tag, info, handler, new).await
}

pub(crate) async fn intercomm_create_from_groups(
    rank: &Rank,
    group: Group,
    _: i32,
    other: Group,
    _: i32,
    tag: Text,
    info: u32,
    handler: u32,
    new: Handle,
) -> Result {
    let mut sides = [&group.members[..], &other.members[..]];
    sides.sort();
    let seats = rank.world.group_of(&if sides[0].is_empty() { Vec::new() } else { sides.concat() });
    rank.give_from_groups(seats, sides[0].len() as u32, tag, info, handler, new).await
}

pub(crate) async fn comm_split(
    rank: &Rank,
    comm: Comm,
    color: i32,
    key: i32,
    new: Handle,
) -> Result {
    ensure!(color >= 0 || color == UNDEFINED, ERR_ARG, "the colour is {color}");
    let founded = rank.found(&comm, color.try_into().ok(), key, true).await?;
    rank.give_comm(rank.adopt(&comm, founded, None)?, new)
}

/// Nothing is known of the hardware inside a node, so finer kinds give null.
pub(crate) async fn comm_split_type(
    rank: &Rank,
    comm: Comm,
    kind: i32,
    key: i32,
    info: u32,
    new: Handle,
) -> Result {
    let hints = rank.lone_comm(Object::Comm, COMM_NULL);
    rank.take_hints(&hints, info)?;
    let hint = |key| hints.labels().hints.get(key).unwrap_or_default();
    let is_guided = matches!(kind, COMM_TYPE_HW_GUIDED | COMM_TYPE_RESOURCE_GUIDED);
    let color = match &hint("mpi_pset_name")[..] {
        b"mpi://WORLD" if kind == COMM_TYPE_RESOURCE_GUIDED => 0,
        b"mpi://SELF" if kind == COMM_TYPE_RESOURCE_GUIDED => rank.id as i32,
        _ if kind == COMM_TYPE_SHARED
            || is_guided
                && matches!(
                    &hint("mpi_hw_resource_type")[..],
                    b"mpi_shared_memory" | b"machine" | b"hwloc://Machine"
                ) =>
        {
            rank.traffic().host_of(rank.id) as i32
        }
        _ => UNDEFINED,
    };
    comm_split(rank, comm, color, key, new).await
}

fn check_subgroup(comm: &Comm, group: &Group) -> Result {
    let own = comm.group();
    let is_inside = comm.handle.get() == COMM_WORLD
        || Rc::ptr_eq(&own, group)
        || group.members.iter().all(|&member| own.position(member).is_some());
    ensure!(is_inside, ERR_GROUP, "the group has ranks that the communicator lacks");
    Ok(())
}

/// Ranks may give different groups if those are disjoint, so the first member tells them apart.
pub(crate) async fn comm_create(rank: &Rank, comm: Comm, group: Group, new: Handle) -> Result {
    check_subgroup(&comm, &group)?;
    let position = group.position(rank.id);
    let founded = rank
        .found(
            &comm,
            position.map(|_| if comm.is_inter() { 0 } else { group.members[0] }),
            position.unwrap_or(0) as i32,
            false,
        )
        .await?;
    let made = rank.adopt(&comm, founded, None)?;
    ensure!(
        made.as_ref().is_none_or(|made| Rc::ptr_eq(&made.group(), &group)),
        ERR_GROUP,
        "the ranks of the group gave different groups"
    );
    rank.give_comm(made, new)
}

pub(crate) async fn comm_create_group(
    rank: &Rank,
    comm: Comm,
    group: Group,
    tag: i32,
    new: Handle,
) -> Result {
    ensure!(tag >= 0, ERR_TAG, "the tag is {tag}");
    check_subgroup(&comm, &group)?;
    let founded = rank.found_among(comm.context.number, group, 0, tag.to_ne_bytes().into()).await?;
    rank.give_comm(rank.adopt(&comm, founded, None)?, new)
}

pub(crate) async fn comm_free(rank: &Rank, freed: Handle) -> Result {
    let handle = rank.get(freed)?;
    let comm = rank.comm(handle)?;
    let outcome = async {
        ensure!(
            handle != COMM_WORLD && handle != COMM_SELF,
            ERR_COMM,
            "a predefined communicator cannot be freed"
        );
        rank.delete_attributes(&comm.bearer()).await
    };
    outcome.await.map_err(|error| error.on(Some(comm.clone())))?;
    rank.unregister(|all| &mut all.comms, handle);
    rank.objects().attached.remove(&handle);
    rank.set(freed, COMM_NULL)
}
