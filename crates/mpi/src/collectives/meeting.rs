//! Where the ranks of one collective call leave their data.

use std::any::Any;
use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::rc::Rc;

use raddle_rank_link::Place;

use super::agreement::Terms;
use crate::comm::Comm;
use crate::errors::{Error, Result};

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
    pub(super) terms: Terms,
    /// How many there were on the communicator before it.
    pub(super) number: u64,
    pub(super) absent: Cell<u32>,
    /// The strands that wait for all to come.
    pub(super) held: Cell<Vec<u32>>,
    /// The observer's.
    pub(super) note: OnceCell<Rc<dyn Any>>,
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
    pub(super) fn new(terms: Terms, number: u64, seats: usize) -> Self {
        Self {
            terms,
            number,
            absent: Cell::new(seats as u32),
            held: Cell::default(),
            note: OnceCell::new(),
            parts: RefCell::default(),
            parts_left: Default::default(),
            results: Default::default(),
            prefixes: Cell::new(0),
            shared: OnceCell::new(),
        }
    }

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
