//! Where the ranks of one collective call leave their data.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use raddle_mpi_table::Function;
use rustc_hash::FxHashMap;

use super::Founded;
use crate::comm::{Comm, Context};
use crate::errors::{Error, Result};
use crate::rank::Rank;
use crate::world::FINDING;

/// One rank's packed data.
#[derive(Default)]
pub(crate) struct Part {
    pub(crate) data: Vec<u8>,
    /// Where the piece for each rank ends. Empty if they are all equally long.
    pub(crate) ends: Vec<usize>,
}

impl Part {
    #[inline]
    pub(crate) fn piece(&self, rank: u32, ranks: u32) -> &[u8] {
        let (rank, each) = (rank as usize, self.data.len() / ranks as usize);
        match self.ends.get(rank) {
            Some(&end) => {
                &self.data[rank.checked_sub(1).map_or(0, |before| self.ends[before])..end]
            }
            None => &self.data[rank * each..][..each],
        }
    }
}

pub(crate) struct Meeting {
    function: Function,
    root: Option<u32>,
    /// In the world.
    first_to_come: u32,
    present: Cell<u32>,
    /// Each rank's, once any has left one.
    parts: RefCell<Vec<Option<Part>>>,
    /// What the root hands out, or what the first rank to finish made of all the parts.
    pub(crate) result: OnceCell<Part>,
    /// Of a scan.
    pub(crate) prefixes: RefCell<Vec<Vec<u8>>>,
    pub(super) founded: OnceCell<Vec<Founded>>,
}

impl Meeting {
    pub(crate) fn leave(&self, comm: &Comm, part: Part) {
        let mut parts = self.parts.borrow_mut();
        parts.resize_with(comm.size as usize, || None);
        parts[comm.rank as usize] = Some(part);
    }

    #[inline]
    pub(crate) fn part(&self, rank: u32) -> Result<Ref<'_, Part>> {
        Ref::filter_map(self.parts.borrow(), |parts| parts.get(rank as usize)?.as_ref())
            .map_err(|_| disagreement())
    }

    pub(crate) fn roots_part(&self) -> Result<&Part> {
        self.result.get().ok_or_else(disagreement)
    }
}

fn disagreement() -> Error {
    error!(ERR_OTHER, "the ranks' counts or datatypes do not agree")
}

/// The calls on a communicator that some of its ranks have made, and others not yet.
#[derive(Default)]
pub(crate) struct Meetings {
    open: VecDeque<Rc<Meeting>>,
    closed: u64,
    /// For `MPI_Comm_create_group`, by the group's address and the tag: what is being made, and how many
    /// have come.
    pub(super) among: FxHashMap<(usize, i32), (Rc<Context>, u32)>,
}

impl Rank<'_> {
    /// Joins the rank's next collective on `comm`, which must be the one that the others called.
    pub(crate) fn meet(&self, comm: &Comm, root: Option<i32>) -> Result<Rc<Meeting>> {
        ensure!(
            root.is_none_or(|root| (root as u32) < comm.size),
            ERR_ROOT,
            "there is no rank {} among {}",
            root.unwrap_or(0),
            comm.size
        );
        let (function, root) =
            (self.function.get().expect("it is in a call"), root.map(|root| root as u32));
        self.note_progress();
        let mut meetings = comm.context.meetings.borrow_mut();
        let number = comm.collectives.replace(comm.collectives.get() + 1);
        let index = (number - meetings.closed) as usize;
        if index == meetings.open.len() {
            meetings.open.push_back(Rc::new(Meeting {
                function,
                root,
                first_to_come: self.id,
                present: Cell::new(0),
                parts: RefCell::default(),
                result: OnceCell::new(),
                prefixes: RefCell::default(),
                founded: OnceCell::new(),
            }));
        }
        let meeting = meetings.open[index].clone();
        if (meeting.function, meeting.root) != (function, root) {
            let call = |function: Function, root: Option<u32>| {
                format!(
                    "{}{}",
                    function.name(),
                    root.map_or(String::new(), |root| format!(" with root {root}"))
                )
            };
            let (ours, theirs) = (call(function, root), call(meeting.function, meeting.root));
            let (id, other, comm) = (self.id, meeting.first_to_come, comm.describe());
            return Err(Error::ending(
                FINDING,
                format!(
                    "rank {id} called {ours} where rank {other} called {theirs}, as collective {} on {comm}",
                    number + 1
                ),
            ));
        }
        meeting.present.set(meeting.present.get() + 1);
        if meeting.present.get() == comm.size {
            meetings.open.pop_front();
            meetings.closed += 1;
        }
        Ok(meeting)
    }
}
