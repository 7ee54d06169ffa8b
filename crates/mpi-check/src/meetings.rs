//! What a rank learns from a collective: the clocks of those whose data it needs.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use raddle_mpi::Caller;

use crate::clocks::{Clocks, Join, Stamp};
use crate::ledger::entry;

#[derive(Default)]
struct Round {
    /// By seat, where they are not empty.
    stamps: RefCell<Vec<Stamp>>,
    /// Of the seats that were last asked for.
    join: RefCell<(Range<u32>, Join)>,
}

pub(crate) struct Hearing {
    round: Rc<Round>,
    seat: u32,
    pub(crate) hears: Range<u32>,
}

impl Hearing {
    /// Returns what those that it hears knew, unless that is nothing.
    pub(crate) fn conclude(self, clock: &mut Stamp) -> Option<Stamp> {
        let stamps = self.round.stamps.borrow();
        if stamps.is_empty() {
            return None;
        }
        let (seats, join) = &mut *self.round.join.borrow_mut();
        // A scan's ranks mostly leave in order.
        if seats.start != self.hears.start || seats.end > self.hears.end {
            (*seats, *join) = (self.hears.start..self.hears.start, Join::default());
        }
        stamps
            .iter()
            .take(self.hears.end as usize)
            .skip(seats.end as usize)
            .for_each(|stamp| join.add(stamp));
        seats.end = self.hears.end;
        match stamps.get(self.seat as usize) {
            Some(own) if self.hears.contains(&self.seat) && own.shares_with(clock) => {
                clock.give_way_to(&join.stamp)
            }
            _ => clock.absorb(&join.stamp),
        }
        Some(join.stamp.clone())
    }
}

#[derive(Default)]
pub(crate) struct Meetings {
    /// By rank: those that end with their call.
    of_calls: Vec<Vec<(Caller, Hearing)>>,
    of_requests: Vec<Option<Hearing>>,
}

impl Meetings {
    pub(crate) fn come(
        &mut self,
        clocks: &mut Clocks,
        caller: Caller,
        note: &OnceCell<Rc<dyn Any>>,
        seat: u32,
        hears: Range<u32>,
        request: Option<u32>,
    ) {
        let round: Rc<Round> = note
            .get_or_init(|| Rc::new(Round::default()))
            .clone()
            .downcast()
            .expect("the note is ours");
        if !clocks.of(caller.rank).is_empty() {
            *entry(&mut round.stamps.borrow_mut(), seat) = clocks.of(caller.rank).clone();
        }
        let hearing = Hearing { round, seat, hears };
        match request {
            _ if hearing.hears.is_empty() => {}
            Some(request) => *entry(&mut self.of_requests, request) = Some(hearing),
            None => entry(&mut self.of_calls, caller.rank).push((caller, hearing)),
        }
    }

    #[inline]
    pub(crate) fn take_of_call(&mut self, caller: Caller) -> Option<Hearing> {
        let hearings = self.of_calls.get_mut(caller.rank as usize)?;
        Some(hearings.swap_remove(hearings.iter().position(|hearing| hearing.0 == caller)?).1)
    }

    #[inline]
    pub(crate) fn take_of_request(&mut self, request: u32) -> Option<Hearing> {
        self.of_requests.get_mut(request as usize)?.take()
    }
}
