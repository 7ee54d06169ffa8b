//! The events of regions and their implicit tasks.
//!
//! A league is one region with an initial task for each team. The threads that carry those are not
//! reported, and a `target` region is an initial task alone.

use super::callbacks::{self, BEGIN, END};
use super::constructs::report_region;
use super::{Sync, tasks};
use crate::team::{Role, Team};
use crate::{Member, Request, Thread, Traits};

const RUN_BY_PROGRAM: u32 = 0x1;
const RUN_BY_RUNTIME: u32 = 0x2;
const LEAGUE: u32 = 0x4000_0000;
const TEAM: u32 = 0x8000_0000;

/// The parent stays in the runtime until [`region_ended`].
#[cold]
pub(crate) fn region_begun(parent: &Member, team: &Team, request: Request, body: usize) {
    let (task, region) = (parent.record(), &team.record);
    task.enter();
    region.data.set(0);
    region.code.set(task.code.get());
    let invoker = if request.is_run_by_program { RUN_BY_PROGRAM } else { RUN_BY_RUNTIME };
    let (kind, size) = match (team.leader().inheritance().role, request.threads) {
        (Role::Initial, _) => return,
        (Role::League, _) => (LEAGUE, team.leader().league().teams),
        (Role::Team, 0) => (TEAM, parent.icvs.get().threads),
        (Role::Team, threads) => (TEAM, threads),
    };
    region.flags.set(kind | invoker);
    Thread::current().record.newest_body.set(if kind == TEAM { body } else { 0 });
    callbacks::parallel_begin(
        Some(&task.data),
        &task.frame,
        Some(&region.data),
        size,
        kind | invoker,
        region.code.get(),
    );
}

#[cold]
pub(crate) fn region_ended(parent: &Member, team: &Team) {
    let region = &team.record;
    if team.leader().inheritance().role != Role::Initial {
        callbacks::parallel_end(
            Some(&region.data),
            parent.task_data(),
            region.flags.get(),
            region.code.get(),
        );
    }
    parent.record().leave();
}

/// The size of the member's team or league, its number in that, and its flags.
fn identity(member: &Member) -> Option<(u32, u32, u32)> {
    let is_in_league =
        member.parent().is_some_and(|parent| parent.inheritance().role == Role::League);
    match member.inheritance().role {
        Role::League => None,
        Role::Team => Some((member.team_size(), member.index(), tasks::IMPLICIT)),
        Role::Initial if is_in_league => {
            Some((member.league().teams, member.league().team, tasks::INITIAL))
        }
        Role::Initial => Some((1, 1, tasks::INITIAL)),
    }
}

#[cold]
pub(crate) fn implicit_task_begun(member: &Member) {
    member.running().bequest.update(|bequest| bequest | Traits::WATCHED);
    member.record().data.set(0);
    if member.index() == 0 && member.team().record.flags.get() & RUN_BY_PROGRAM != 0 {
        member.record().begin_in_caller();
    }
    if let Some((size, index, flags)) = identity(member) {
        callbacks::implicit_task(
            BEGIN,
            member.region_data(),
            member.task_data(),
            size,
            index,
            flags,
        );
    }
}

/// A tool is promised that the team's tasks run before this ends, so here a region has a real barrier.
#[cold]
pub(crate) fn implicit_task_ending(member: &Member) {
    let Some((size, index, flags)) = identity(member) else { return };
    member.close_work();
    member.record().end_body();
    if flags == tasks::INITIAL {
        callbacks::implicit_task(END, member.region_data(), member.task_data(), 0, index, flags);
        return;
    }
    member.record().code.set(if index == 0 { member.team().record.code.get() } else { 0 });
    report_region(member, Sync::Region, || member.pass_barrier());
    callbacks::implicit_task(END, None, member.task_data(), size, index, flags);
}
