//! Where the ranks of one collective call leave their data.

use std::any::Any;
use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use raddle_mpi_table::Function;
use raddle_rank_link::Place;

use super::Steps;
use crate::comm::Comm;
use crate::errors::{Error, Result};
use crate::rank::Rank;
use crate::world::FINDING;

/// One rank's packed data.
#[derive(Default)]
pub(crate) struct Part {
    pub(crate) data: Vec<u8>,
    /// Where the piece for each rank ends. Empty if they are all equally long.
    pub(crate) ends: Vec<usize>,
    /// Where the data is instead, and its length.
    pub(crate) lent: Option<(Place, usize)>,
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
    /// How many there were on the communicator before it.
    pub(super) number: u64,
    root: Cell<Option<u32>>,
    /// In the world.
    first_to_come: u32,
    present: Cell<u32>,
    /// By seat, once any has left one.
    parts: RefCell<Vec<Option<Part>>>,
    /// How many each group has left.
    pub(super) parts_left: [Cell<u32>; 2],
    /// What the root hands out, or what was made of each group's parts.
    pub(super) results: [OnceCell<Part>; 2],
    /// How many of a scan's parts have been replaced with their prefixes.
    pub(super) prefixes: Cell<u32>,
    shared: OnceCell<Rc<dyn Any>>,
}

impl Meeting {
    pub(crate) fn leave(&self, comm: &Comm, part: Part) {
        let count = &self.parts_left[comm.side()];
        count.set(count.get() + 1);
        self.parts.borrow_mut().resize_with(comm.context.seats.members.len(), || None);
        self.put_back(comm.seat, part);
    }

    pub(super) fn take(&self, seat: u32) -> Option<Part> {
        self.parts.borrow_mut().get_mut(seat as usize)?.take()
    }

    pub(super) fn put_back(&self, seat: u32, part: Part) {
        self.parts.borrow_mut()[seat as usize] = Some(part);
    }

    #[inline]
    pub(crate) fn part(&self, seat: u32) -> Result<Ref<'_, Part>> {
        Ref::filter_map(self.parts.borrow(), |parts| parts.get(seat as usize)?.as_ref())
            .map_err(|_| disagreement())
    }

    pub(super) fn result(&self, side: usize) -> Result<&Part> {
        self.results[side].get().ok_or_else(disagreement)
    }

    /// What the first rank to get here made.
    pub(crate) fn once<T: Any>(&self, make: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        if self.shared.get().is_none() {
            let _ = self.shared.set(Rc::new(make()?));
        }
        Ok(self
            .shared
            .get()
            .cloned()
            .and_then(|shared| shared.downcast().ok())
            .expect("a function has one type"))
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
}

impl Rank {
    pub(crate) fn meet(&self, comm: &Comm) -> Result<Rc<Meeting>> {
        self.meet_as(self.called(), comm, None)
    }

    /// Meets, and takes the time of a barrier.
    pub(crate) async fn synchronize(&self, function: Function, comm: &Comm) -> Result {
        Steps::all(self, comm, &*self.meet_as(function, comm, None)?).barrier().await
    }

    /// Joins the rank's next collective on `comm`, which must be the one that the others called.
    pub(crate) fn meet_as(
        &self,
        function: Function,
        comm: &Comm,
        root: Option<u32>,
    ) -> Result<Rc<Meeting>> {
        self.note_progress();
        let mut meetings = comm.context.meetings.borrow_mut();
        let number = comm.collectives.replace(comm.collectives.get() + 1);
        let index = (number - meetings.closed) as usize;
        if index == meetings.open.len() {
            meetings.open.push_back(Rc::new(Meeting {
                function,
                number,
                root: Cell::new(root),
                first_to_come: self.id,
                present: Cell::new(0),
                parts: RefCell::default(),
                parts_left: Default::default(),
                results: Default::default(),
                prefixes: Cell::new(0),
                shared: OnceCell::new(),
            }));
        }
        let meeting = meetings.open[index].clone();
        meeting.root.set(meeting.root.get().or(root));
        if meeting.function != function || root.is_some() && meeting.root.get() != root {
            let call = |function: Function, root: Option<u32>| {
                format!(
                    "{}{}",
                    function.name(),
                    root.map_or(String::new(), |root| format!(" with root {root}"))
                )
            };
            let (ours, theirs) = (call(function, root), call(meeting.function, meeting.root.get()));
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
        if meeting.present.get() as usize == comm.context.seats.members.len() {
            meetings.open.pop_front();
            meetings.closed += 1;
        }
        Ok(meeting)
    }
}
