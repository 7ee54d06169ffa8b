//! The order of a communicator's collectives. A call is kept only until all ranks have made it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use raddle_mpi_table::Function;

use super::agreement::Terms;
use super::{Meeting, Steps};
use crate::comm::{Comm, Context};
use crate::errors::Result;
use crate::observer::{Caller, Event};
use crate::rank::{Park, Rank};
use crate::traffic::Block;

/// A rank that is so many calls ahead of the last waits for it. With many ranks, a call takes more memory.
const LONGEST_LEAD: usize = 1024;
const SHORTEST_LEAD: usize = 64;
const SEATS_AHEAD: usize = 1 << 18;

pub(crate) struct Meetings {
    /// The calls that some ranks have made, and others not yet.
    open: VecDeque<Rc<Meeting>>,
    closed: u64,
    /// How many each seat has made.
    calls: Vec<u64>,
    lead: usize,
    /// The strands that are that far ahead.
    leaders: Vec<u32>,
    /// A seat that is furthest behind, once that has been asked.
    last: Cell<u32>,
}

impl Meetings {
    pub(crate) fn new(seats: usize) -> Self {
        let lead = (SEATS_AHEAD / seats.max(1)).clamp(SHORTEST_LEAD, LONGEST_LEAD);
        Self {
            open: VecDeque::new(),
            closed: 0,
            calls: vec![0; seats],
            lead,
            leaders: Vec::new(),
            last: Cell::new(0),
        }
    }

    pub(crate) fn oldest(&self) -> Option<&Meeting> {
        self.open.front().map(|meeting| &**meeting)
    }

    pub(crate) fn forget_held(&self) {
        self.open.iter().for_each(|meeting| drop(meeting.held.take()));
    }

    fn last_seat(&self) -> u32 {
        if self.calls[self.last.get() as usize] != self.closed {
            self.last
                .set(self.calls.iter().position(|&calls| calls == self.closed).unwrap_or(0) as u32);
        }
        self.last.get()
    }
}

impl Context {
    /// The function of the seat's last call, and a rank that has not made that call, if there is one.
    pub(crate) fn absentee(&self, seat: u32) -> Option<(Function, u32)> {
        let meetings = self.meetings.borrow();
        let index = (meetings.calls[seat as usize] - meetings.closed).checked_sub(1)?;
        Some((
            meetings.open[index as usize].terms.function,
            self.seats.members[meetings.last_seat() as usize],
        ))
    }

    /// For the end of a run: a call that some rank never made.
    pub(crate) fn missed_call(&self) -> Option<(Caller, String)> {
        let (meetings, members) = (self.meetings.borrow(), &self.seats.members);
        let Meeting { terms, number, .. } = meetings.oldest()?;
        let comm = if self.number == 0 {
            "MPI_COMM_WORLD".into()
        } else {
            format!("a communicator of {} ranks", members.len())
        };
        let (absent, first) = (members[meetings.last_seat() as usize], terms.first);
        let function = terms.function.name();
        Some((
            first,
            format!(
                "rank {absent} ended without calling {function}, which rank {} called as collective {} on {comm}",
                first.rank,
                number + 1
            ),
        ))
    }
}

impl Rank {
    /// For a call that no rank leaves before all have come.
    pub(crate) fn meet(&self, comm: &Comm) -> Result<Rc<Meeting>> {
        self.meet_as(self.called(), comm, None)
    }

    /// Meets, and takes the time of a barrier.
    pub(crate) async fn synchronize(&self, function: Function, comm: &Comm) -> Result {
        Steps::all(self, comm, &*self.meet_as(function, comm, None)?).barrier().await
    }

    pub(crate) fn meet_as(
        &self,
        function: Function,
        comm: &Comm,
        root: Option<u32>,
    ) -> Result<Rc<Meeting>> {
        let meeting = self.join_next(function, comm, root)?;
        self.tell_of_meeting(&meeting, comm, || 0..comm.context.seats.members.len() as u32, None);
        Ok(meeting)
    }

    #[inline(always)]
    pub(super) fn tell_of_meeting(
        &self,
        meeting: &Meeting,
        comm: &Comm,
        hears: impl FnOnce() -> Range<u32>,
        request: Option<u32>,
    ) {
        self.notice(|| Event::Meeting {
            note: &meeting.note,
            seat: comm.seat,
            hears: hears(),
            request,
        });
    }

    /// Joins the rank's next collective on `comm`, which must be the one that the others called.
    pub(super) fn join_next(
        &self,
        function: Function,
        comm: &Comm,
        root: Option<u32>,
    ) -> Result<Rc<Meeting>> {
        self.note_progress();
        let meetings = &mut *comm.context.meetings.borrow_mut();
        let number = meetings.calls[comm.seat as usize];
        meetings.calls[comm.seat as usize] += 1;
        let index = (number - meetings.closed) as usize;
        if index == meetings.open.len() {
            let terms = Terms::new(function, self.caller());
            meetings.open.push_back(Rc::new(Meeting::new(terms, number, meetings.calls.len())));
        }
        let meeting = meetings.open[index].clone();
        meeting.absent.update(|absent| absent - 1);
        if meeting.absent.get() == 0 {
            meetings.open.pop_front();
            meetings.closed += 1;
            meeting.held.take().into_iter().for_each(|strand| self.traffic().wake(strand));
            if !meetings.leaders.is_empty() && meetings.open.len() <= meetings.lead / 2 {
                meetings
                    .leaders
                    .drain(..)
                    .for_each(|strand| self.traffic().wake_if(strand, Block::Lead));
            }
        }
        meeting.check_call(self, comm, function, root).map(|()| meeting)
    }

    /// For before a collective that may return before the other ranks have come.
    #[inline(always)]
    pub(super) fn keep_pace(&self, comm: &Comm) -> Park {
        let meetings = &mut *comm.context.meetings.borrow_mut();
        let lead = (meetings.calls[comm.seat as usize] - meetings.closed) as usize;
        if lead < meetings.lead || lead < self.traffic().raised(self.strand, meetings.lead) {
            return Park(false);
        }
        meetings.leaders.push(self.strand);
        self.sleep(Block::Lead)
    }

    /// For after one. MPI may keep a rank in any collective until all have come.
    #[inline(always)]
    pub(super) fn stay_if_held(&self, meeting: &Meeting) -> Park {
        if meeting.absent.get() == 0 || self.gets_buffering() != Some(false) {
            return Park(false);
        }
        let mut held = meeting.held.take();
        held.push(self.strand);
        meeting.held.set(held);
        self.sleep(Block::Held)
    }
}
