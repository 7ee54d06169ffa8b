//! `teams` and `target` on the host. Each team of a league, like a `target` region, is an initial
//! task: it starts again at level 0, with a thread limit of its own.

use std::sync::atomic::Ordering::Relaxed;

use crate::choice::solo_team;
use crate::region::{begin_region, run_job};
use crate::team::{Inheritance, Role};
use crate::{Bind, Icvs, Job, Member, Request, Thread, fork, join};

#[derive(Clone, Copy, PartialEq)]
pub struct League {
    pub team: u32,
    pub teams: u32,
}

impl League {
    pub(crate) const NONE: Self = Self { team: 0, teams: 1 };
}

/// The clauses of `teams`. Zero stands for none.
#[derive(Clone, Copy, Default)]
pub struct LeagueRequest {
    pub teams: u32,
    pub thread_limit: u32,
}

impl LeagueRequest {
    /// The number of teams, and the variables that each starts with.
    fn settle(self, icvs: Icvs) -> (u32, Icvs) {
        let runtime = Thread::current().runtime;
        let first_set =
            |values: [u32; 3]| values.into_iter().find(|&value| value != 0).unwrap_or(1);
        let thread_limit = first_set([
            self.thread_limit,
            runtime.teams_thread_limit.load(Relaxed),
            icvs.thread_limit,
        ]);
        let teams = first_set([self.teams, runtime.teams.load(Relaxed), 1]);
        (teams, Icvs { thread_limit: thread_limit.min(Icvs::NO_LIMIT), ..icvs })
    }
}

unsafe fn run_initial_task(icvs: Icvs, league: League, job: &Job) {
    let (parent, thread) = (Member::current(), Thread::current());
    let outer = Inheritance::of_child(parent, Role::Initial);
    let inheritance = Inheritance { level: 0, active_level: 0, icvs, league, ..outer };
    // SAFETY: there is no other member, and our caller vouches for the job.
    unsafe {
        begin_region(
            thread,
            parent,
            solo_team(thread, parent, inheritance),
            Request::default(),
            None,
            *job,
        );
        run_job(job);
    }
    join();
}

/// A `target` region. A `thread_limit` of zero stands for none.
///
/// # Safety
/// `job` must be sound to run.
pub unsafe fn run_target(thread_limit: u32, job: &Job) {
    let icvs = Thread::current().runtime.initial_icvs();
    let thread_limit =
        if thread_limit == 0 { icvs.thread_limit } else { thread_limit.min(Icvs::NO_LIMIT) };
    // SAFETY: the caller's promise is passed on.
    unsafe { run_initial_task(Icvs { thread_limit, ..icvs }, League::NONE, job) }
}

/// Runs as many teams at once as there are CPUs, which they share out. Teams may not wait for each
/// other, so the rest can follow in turn.
///
/// # Safety
/// `job` must be sound to run once for each team, on any thread.
pub unsafe fn run_league(request: LeagueRequest, job: &Job) {
    unsafe extern "C" fn run_teams(&[job, icvs, ..]: &[usize; 5]) {
        let member = Member::current();
        // SAFETY: both are `run_league`'s, which outlasts the region.
        let (job, icvs) = unsafe { (&*(job as *const Job), *(icvs as *const Icvs)) };
        let icvs = Icvs { threads: (icvs.threads / member.team_size()).max(1), ..icvs };
        let teams = member.league().teams;
        for team in (member.index()..teams).step_by(member.team_size() as usize) {
            // SAFETY: the caller of `run_league` vouched for the job.
            unsafe { run_initial_task(icvs, League { team, teams }, job) };
        }
    }
    let (teams, icvs) = request.settle(Member::current().icvs.get());
    let threads = teams.min(Thread::current().runtime.cpus);
    let request = Request { threads, teams, bind: Some(Bind::Spread), ..Request::default() };
    let words = [std::ptr::from_ref(job) as usize, &raw const icvs as usize, 0, 0, 0];
    // SAFETY: `run_teams` gets what it expects.
    unsafe {
        fork(request, None, Job { run: run_teams, words });
        run_teams(&words);
    }
    join();
}

impl Member {
    #[inline]
    pub fn league(&self) -> League {
        self.inheritance().league
    }

    /// For a `target` region that runs its teams in a loop of its own: makes its initial task the
    /// first team, or with no `request` the next one, and says whether there is such a team.
    pub fn take_next_team(&self, request: Option<LeagueRequest>) -> bool {
        let mut league = League { team: self.league().team + 1, ..self.league() };
        let mut icvs = self.inheritance().icvs;
        if let Some(request) = request {
            (league.teams, icvs) = request.settle(self.icvs.get());
            league.team = 0;
        }
        self.await_descendants();
        if league.team < league.teams {
            self.team().inheritance.update(|inheritance| Inheritance {
                league,
                icvs,
                ..inheritance
            });
            self.icvs.set(icvs);
        }
        league.team < league.teams
    }
}
