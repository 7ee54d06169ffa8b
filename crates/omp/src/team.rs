//! A team: its members, the tree that links them, and what they share. It outlives its regions.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
use std::time::Duration;

use raddle_omp_sync::ticks::uptime;
use raddle_omp_sync::{Barrier, Padded, Shares, Tree};
use raddle_topology::{CpuSet, Machine};

use crate::arch::FloatControl;
use crate::cancellation::Cancellations;
use crate::placement::{Bind, Seat};
use crate::region::Letterbox;
use crate::tasks::Board;
use crate::tool::RegionRecord;
use crate::{Icvs, League, Loop, Member, Runtime, Traits};

/// A team up to this size gains too little from the cache hierarchy to pay for reading it.
const SMALL_TEAM: u32 = 8;
/// The kernel places an unbound team, so its tree is rebuilt this often if its threads have moved.
const SURVEY_INTERVAL: Duration = Duration::from_millis(500);
const REGIONS_PER_CLOCK_READING: u32 = 64;

/// Everything that decides a team's structure.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Formation {
    pub(crate) size: u32,
    /// The product of the sizes of the enclosing teams.
    pub(crate) outer_threads: u32,
    /// The policy and the leader's seat, if threads are bound.
    pub(crate) binding: Option<(Bind, Seat)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Team,
    /// Its members carry the teams of a league.
    League,
    /// The one member of a team at level 0.
    Initial,
}

/// What the members of the current region inherit from its leader.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Inheritance {
    pub(crate) parent: *const Member,
    pub(crate) level: u32,
    pub(crate) active_level: u32,
    pub(crate) outer_threads: u32,
    /// The count that the thread limit applies to. Unused at level 0, where it is the team's own.
    pub(crate) busy: *const AtomicU32,
    pub(crate) icvs: Icvs,
    pub(crate) role: Role,
    pub(crate) league: League,
}

impl Inheritance {
    pub(crate) fn of_child(parent: &Member, role: Role) -> Self {
        let outer = parent.inheritance();
        Self {
            parent,
            level: outer.level + 1,
            outer_threads: outer.outer_threads.saturating_mul(parent.team_size()),
            busy: if outer.level == 0 { &*parent.team().busy } else { outer.busy },
            icvs: parent.icvs.get(),
            role,
            ..*outer
        }
    }
}

/// State that only the leader touches, away from the lines that the others read.
#[derive(Default)]
pub(crate) struct Leadership {
    /// Set when the members' counts of constructs have parted, or their CPUs have changed.
    pub(crate) is_spent: Cell<bool>,
    /// The threads counted against the thread limit for the current region.
    pub(crate) reserved: Cell<u32>,
    regions: Cell<u32>,
    surveyed_at: Cell<Option<Duration>>,
}

/// Cells are written by the leader alone, between regions. The fork publishes them.
pub(crate) struct Team {
    pub(crate) formation: Formation,
    /// Whether it was drawn from a crew, even one that could start no worker.
    pub(crate) has_crew: bool,
    pub(crate) members: Box<[Member]>,
    /// Member `n`'s is at `n - 1`.
    pub(crate) letterboxes: Box<[Arc<Letterbox>]>,
    pub(crate) barrier: Barrier,
    /// The CPUs that the tree was built for, if it follows unbound threads. Empty before a survey.
    pub(crate) surveyed_cpus: Option<Vec<u32>>,
    pub(crate) inheritance: Cell<Inheritance>,
    pub(crate) float_control: Cell<Option<FloatControl>>,
    /// The loop of a combined construct.
    pub(crate) opening_loop: Cell<Option<Loop>>,
    pub(crate) shares: Shares,
    pub(crate) broadcast: Padded<AtomicPtr<c_void>>,
    pub(crate) leadership: Padded<Leadership>,
    /// The traits that its implicit tasks give their children.
    pub(crate) bequest: Traits,
    pub(crate) board: Board,
    pub(crate) cancellations: Padded<Cancellations>,
    /// At level 0, the workers in use under it, counted when there is a thread limit.
    busy: Padded<AtomicU32>,
    pub(crate) record: Padded<RegionRecord>,
}

impl Team {
    /// A team of one, as a thread has outside any region.
    pub(crate) fn home(runtime: &Runtime) -> Rc<Self> {
        let binding = runtime.layout.initial_seat().map(|seat| (Bind::Primary, seat));
        Self::form(runtime, Formation { size: 1, outer_threads: 1, binding }, None, None)
    }

    /// `earlier` is a team in the same formation, which knows where the threads last ran.
    pub(crate) fn form(
        runtime: &Runtime,
        formation: Formation,
        letterboxes: Option<Box<[Arc<Letterbox>]>>,
        earlier: Option<&Self>,
    ) -> Rc<Self> {
        let size = formation.size as usize;
        let seat =
            |index| formation.binding.map(|(bind, leader)| leader.of_member(bind, index, size));
        let places: Vec<_> =
            (0..size).filter_map(seat).map(|seat| &runtime.layout.places[seat.place]).collect();
        let threads = formation.size.saturating_mul(formation.outer_threads);
        runtime.expect_threads(threads);
        let is_crowded = threads as usize > runtime.layout.allowed.len()
            || formation.binding.is_some() && CpuSet::union_of(places.iter().copied()).len() < size;

        let follows_hierarchy = formation.size > SMALL_TEAM && !is_crowded;
        let surveyed_cpus = (follows_hierarchy && formation.binding.is_none())
            .then(|| earlier.map(Self::last_cpus).unwrap_or_default());
        let cpus = match &surveyed_cpus {
            Some(cpus) => cpus.clone(),
            None => places.iter().filter_map(|place| place.first()).collect(),
        };
        let tree = if follows_hierarchy && !cpus.is_empty() {
            tree_over(runtime.machine(), &cpus)
        } else {
            // Each level of a tree costs a crowded team a round of the scheduler.
            Tree::new(&vec![&[][..]; size], if is_crowded { Tree::MAX_WIDTH } else { 2 })
        };

        let icvs = runtime.initial_icvs();
        // Numbers for its regions that another team's will not have.
        static TEAMS: AtomicU64 = AtomicU64::new(1);
        let first_region = TEAMS.fetch_add(1, Relaxed) << 32;
        let team = Rc::new_cyclic(|team: &Weak<Self>| Self {
            formation,
            has_crew: letterboxes.is_some(),
            letterboxes: letterboxes.unwrap_or_default(),
            barrier: Barrier::new(&tree),
            members: (tree.branches.into_iter().enumerate())
                .map(|(index, branch)| {
                    Member::new(
                        team.as_ptr(),
                        index as u32,
                        branch,
                        seat(index),
                        icvs,
                        first_region,
                    )
                })
                .collect(),
            surveyed_cpus,
            inheritance: Cell::new(Inheritance {
                parent: ptr::null(),
                level: 0,
                active_level: 0,
                outer_threads: 1,
                busy: ptr::null(),
                icvs,
                role: Role::Initial,
                league: League::NONE,
            }),
            float_control: Cell::new(None),
            opening_loop: Cell::new(None),
            shares: Shares::new(size),
            broadcast: Padded::default(),
            leadership: Padded::default(),
            bequest: Traits::ALONE.when(size == 1)
                | Traits::WATCHED.when(runtime.settings.cancellation),
            board: Board::new(size),
            cancellations: Padded::default(),
            busy: Padded::default(),
            record: Padded::default(),
        });
        for member in &team.leader().team().members {
            member.tasks.settle(team.bequest);
        }
        team
    }

    #[inline]
    pub(crate) fn leader(&self) -> &Member {
        &self.members[0]
    }

    /// Whether the team can take another region as it is.
    #[inline]
    pub(crate) fn is_fit(&self) -> bool {
        if let Some(cpus) = &self.surveyed_cpus {
            self.survey(cpus);
        }
        !self.leadership.is_spent.get()
    }

    #[inline(never)]
    fn survey(&self, assumed_cpus: &[u32]) {
        let Leadership { regions, surveyed_at, is_spent, .. } = &*self.leadership;
        if regions.replace(regions.get().wrapping_add(1)).is_multiple_of(REGIONS_PER_CLOCK_READING)
        {
            match surveyed_at.get() {
                Some(time) if uptime() - time < SURVEY_INTERVAL => return,
                Some(_) if self.last_cpus() != assumed_cpus => is_spent.set(true),
                _ => {}
            }
            surveyed_at.set(Some(uptime()));
        }
    }

    fn last_cpus(&self) -> Vec<u32> {
        self.members.iter().map(|member| member.last_cpu.load(Relaxed)).collect()
    }
}

/// Sets one of a team's cells. Writing the same again would take the line from every member's cache.
#[inline(always)]
pub(crate) fn update<T: Copy + PartialEq>(cell: &Cell<T>, value: T) {
    if cell.get() != value {
        cell.set(value);
    }
}

/// Two parts meet at each node, so that every line has one waiter and a hand-over costs a single
/// transfer.
fn tree_over(machine: &Machine, cpus: &[u32]) -> Tree {
    let paths: Vec<Vec<u32>> = cpus.iter().map(|&cpu| machine.path(cpu)).collect();
    Tree::new(&paths.iter().map(Vec::as_slice).collect::<Vec<_>>(), 2)
}

#[cfg(test)]
mod tests {
    use raddle_topology::{CacheUse, Description, Kind, Object};

    use super::*;

    #[test]
    fn a_large_team_crosses_each_cache_boundary_once() {
        // Four caches whose CPUs are interleaved, and threads in no useful order.
        let cache = |first| {
            Object::new(Kind::Cache(3, CacheUse::Unified), None, (first..32).step_by(4).collect())
        };
        let facts = Description {
            cpus: (0..32).collect(),
            objects: (0..4).map(cache).collect(),
            ..Description::default()
        };
        let machine = Machine::new(facts, drop).unwrap();
        let cpus: Vec<u32> = (0..32).map(|member| member * 7 % 32).collect();
        let tree = tree_over(&machine, &cpus);
        let edges = tree.branches.iter().zip(&cpus).flat_map(|(branch, parent)| {
            branch.children.iter().map(|&child| cpus[child] % 4 != *parent % 4).collect::<Vec<_>>()
        });
        assert_eq!(edges.filter(|&crosses| crosses).count(), 3);
    }
}
