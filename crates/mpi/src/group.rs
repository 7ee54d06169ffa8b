//! Ordered sets of ranks. Equal ones are kept once, however many ranks make them.

use std::cell::OnceCell;
use std::rc::Rc;

use raddle_mpi_table::classes::ERR_GROUP;
use raddle_mpi_table::constants::{IDENT, SIMILAR, UNEQUAL};
use raddle_mpi_table::handles::{GROUP_EMPTY, GROUP_NULL};
use rustc_hash::FxHashMap;

use crate::arguments::Argument;
use crate::errors::Result;
use crate::handles::Table;
use crate::rank::Rank;
use crate::world::World;

pub(crate) type GroupTable = Table<Rc<Group>, GROUP_NULL>;

pub(crate) struct Group {
    /// Each one's rank in the world.
    pub(crate) members: Rc<[u32]>,
    positions: OnceCell<FxHashMap<u32, u32>>,
}

impl Group {
    pub(crate) fn position(&self, member: u32) -> Option<u32> {
        self.positions
            .get_or_init(|| self.members.iter().copied().zip(0..).collect())
            .get(&member)
            .copied()
    }

    pub(crate) fn compare(self: &Rc<Self>, other: &Rc<Self>) -> i32 {
        let has_the_same = || {
            self.members.len() == other.members.len()
                && self.members.iter().all(|&member| other.position(member).is_some())
        };
        if Rc::ptr_eq(self, other) {
            IDENT
        } else if has_the_same() {
            SIMILAR
        } else {
            UNEQUAL
        }
    }
}

#[derive(Default)]
pub(crate) struct Groups {
    known: FxHashMap<Rc<[u32]>, Rc<Group>>,
    /// When there are this many, the unused ones are dropped.
    next_sweep: usize,
}

impl Groups {
    fn of(&mut self, members: &[u32]) -> Rc<Group> {
        if let Some(group) = self.known.get(members) {
            return group.clone();
        }
        if self.known.len() >= self.next_sweep {
            self.known.retain(|_, group| Rc::strong_count(group) > 1);
            self.next_sweep = 2 * self.known.len() + 16;
        }
        let group = Rc::new(Group { members: members.into(), positions: OnceCell::new() });
        self.known.insert(group.members.clone(), group.clone());
        group
    }
}

impl World {
    pub(crate) fn group_of(&self, members: &[u32]) -> Rc<Group> {
        self.groups.borrow_mut().of(members)
    }
}

impl Argument for Rc<Group> {
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        match word as u32 {
            GROUP_EMPTY => Ok(rank.world.group_of(&[])),
            handle => rank
                .objects()
                .groups
                .get(handle)
                .cloned()
                .ok_or_else(|| GroupTable::fault(ERR_GROUP, "group", handle)),
        }
    }
}
