//! Choosing the team for a region (OpenMP 5.2, section 10.1.1), and what its members inherit.

use std::sync::atomic::Ordering::Relaxed;

use crate::crew::Crew;
use crate::team::{Formation, Inheritance, Role, Team, update};
use crate::{Icvs, League, Member, Request, Thread};

/// The team that a thread chose for its last outermost region. Most regions repeat that choice.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    parent: *const Member,
    request: Request,
    icvs: Icvs,
    /// Valid until the thread next chooses from its crews, or gives them up.
    pub(crate) team: &'static Team,
}

impl Choice {
    #[inline(always)]
    pub(crate) fn applies(&self, parent: &Member, request: Request) -> bool {
        std::ptr::eq(self.parent, parent)
            && self.request == request
            && self.icvs == parent.icvs.get()
            && self.team.is_fit()
    }
}

/// The team is ready for a region of `parent`'s.
#[inline(never)]
pub(crate) fn choose_team(thread: &Thread, parent: &Member, request: Request) -> &'static Team {
    let icvs = parent.icvs.get();
    let mut inheritance = inherit(thread, parent, request);
    let outer_threads = inheritance.outer_threads;
    let mut size = if request.threads == 0 { icvs.threads } else { request.threads };
    let is_league = inheritance.role == Role::League;
    if is_league {
        // It is no region to the program, so no limit applies.
    } else if parent.active_level() >= icvs.max_active_levels.into() {
        size = 1;
    } else if icvs.dynamic {
        size = size.min(thread.runtime.cpus / outer_threads);
    }
    let mut reserved = 0;
    if size > 1 && icvs.thread_limit != Icvs::NO_LIMIT && !is_league {
        reserved = reserve(&inheritance, size - 1, icvs.thread_limit - 1);
        size = reserved + 1;
    }
    if size <= 1 {
        return solo_team(thread, parent, inheritance);
    }

    let bind = || request.bind.unwrap_or(thread.runtime.layout.bind_at(parent.level()));
    let formation =
        Formation { size, outer_threads, binding: parent.seat().map(|seat| (bind(), seat)) };
    let (mut crews, depth) = (thread.crews.borrow_mut(), thread.crews_in_use.get());
    if depth == crews.len() {
        crews.push(Crew::default());
    }
    let team = crews[depth].team(thread.runtime, formation).leader().team();
    inheritance.active_level += u32::from(team.formation.size > 1);
    update(&team.inheritance, inheritance);
    team.leadership.reserved.set(reserved);
    let is_repeatable = parent.parent().is_none() && reserved == 0;
    thread.last_choice.set(is_repeatable.then_some(Choice { parent, request, icvs, team }));
    team
}

fn inherit(thread: &Thread, parent: &Member, request: Request) -> Inheritance {
    if request.teams > 0 {
        let league = League { team: 0, teams: request.teams };
        return Inheritance { league, ..Inheritance::of_child(parent, Role::League) };
    }
    let mut inheritance = Inheritance::of_child(parent, Role::Team);
    if let Some(&threads) = thread.runtime.settings.threads.get(inheritance.level as usize) {
        inheritance.icvs.threads = threads;
    }
    inheritance
}

/// Counts up to `wanted` more workers against the limit, and returns how many fit.
#[cold]
fn reserve(inheritance: &Inheritance, wanted: u32, limit: u32) -> u32 {
    let granted = |busy: u32| wanted.min(limit.saturating_sub(busy));
    // SAFETY: the count belongs to the team at level 0, which encloses this region.
    let busy = unsafe { &*inheritance.busy };
    let (Ok(before) | Err(before)) =
        busy.try_update(Relaxed, Relaxed, |busy| Some(busy + granted(busy)));
    granted(before)
}

pub(crate) fn solo_team(
    thread: &Thread,
    parent: &Member,
    inheritance: Inheritance,
) -> &'static Team {
    let mut teams = thread.solo_teams.borrow_mut();
    let depth = thread.solo_teams_in_use.replace(thread.solo_teams_in_use.get() + 1);
    if depth == teams.len() {
        teams.push(Team::home(thread.runtime));
    }
    let member = teams[depth].leader();
    member.team().inheritance.set(inheritance);
    member.seat.set(parent.seat());
    member.team()
}
