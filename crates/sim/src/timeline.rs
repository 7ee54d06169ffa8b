//! What each rank did and when, for a trace viewer.

use std::cell::RefCell;
use std::collections::HashMap;

use raddle_mpi::{Caller, Observer};
use raddle_mpi_table::Function;

/// Viewers cannot open much more. What comes later is left out.
const MOST_EVENTS: usize = 2_000_000;

/// A call. Polls of one function in a row make one slice.
pub struct Slice {
    pub rank: u32,
    pub function: &'static str,
    pub start: f64,
    pub end: f64,
    pub calls: u32,
}

/// A message's time on the network.
pub struct Arrow {
    pub source: u32,
    pub destination: u32,
    pub bytes: u64,
    pub start: f64,
    pub end: f64,
}

#[derive(Default)]
pub struct Timeline {
    pub slices: Vec<Slice>,
    pub arrows: Vec<Arrow>,
    /// The time at which it became full.
    pub cut_at: Option<f64>,
}

impl Timeline {
    fn has_room(&mut self, time: f64) -> bool {
        if self.slices.len() + self.arrows.len() >= MOST_EVENTS {
            self.cut_at.get_or_insert(time);
        }
        self.cut_at.is_none()
    }
}

#[derive(Clone, Default)]
struct Lane {
    /// The slices of the calls that it is in, where those were kept.
    open: Vec<Option<usize>>,
    last: Option<usize>,
}

#[derive(Default)]
struct State {
    timeline: Timeline,
    lanes: Vec<Lane>,
    under_way: HashMap<u32, usize>,
}

pub(crate) struct Recorder(RefCell<State>);

impl Recorder {
    pub(crate) fn new(ranks: usize) -> Self {
        Self(RefCell::new(State { lanes: vec![Lane::default(); ranks], ..State::default() }))
    }

    /// What is unfinished lasts until `end`.
    pub(crate) fn finish(&self, end: f64) -> Timeline {
        let State { mut timeline, lanes, under_way } = self.0.take();
        for slice in lanes.iter().flat_map(|lane| &lane.open).flatten() {
            let slice = &mut timeline.slices[*slice];
            slice.end = end.max(slice.start);
        }
        under_way
            .into_values()
            .for_each(|arrow| timeline.arrows[arrow].end = end.max(timeline.arrows[arrow].start));
        timeline
    }
}

impl Observer for Recorder {
    fn enter(&self, Caller { rank, function, .. }: Caller, _: u64, time: f64) {
        let function = function.expect("it is a call");
        use Function::{Improbe, Iprobe, Test, Testall, Testany, Testsome};
        let State { timeline, lanes, .. } = &mut *self.0.borrow_mut();
        let (lane, is_poll) = (
            &mut lanes[rank as usize],
            matches!(function, Test | Testall | Testany | Testsome | Iprobe | Improbe),
        );
        // A longer gap is computation, which must show.
        let is_repeat =
            |slice: &Slice| is_poll && slice.function == function.name() && time - slice.end < 1e-6;
        match lane.last.filter(|&last| is_repeat(&timeline.slices[last])) {
            Some(last) => timeline.slices[last].calls += 1,
            None if timeline.has_room(time) => {
                lane.last = Some(timeline.slices.len());
                timeline.slices.push(Slice {
                    rank,
                    function: function.name(),
                    start: time,
                    end: time,
                    calls: 1,
                });
            }
            None => lane.last = None,
        }
        lane.open.push(lane.last);
    }

    fn leave(&self, Caller { rank, .. }: Caller, time: f64) {
        let State { timeline, lanes, .. } = &mut *self.0.borrow_mut();
        if let Some(slice) = lanes[rank as usize].open.pop().flatten() {
            timeline.slices[slice].end = time;
        }
    }

    fn depart(&self, number: u32, source: u32, destination: u32, bytes: u64, time: f64) {
        let State { timeline, under_way, .. } = &mut *self.0.borrow_mut();
        if timeline.has_room(time) {
            under_way.insert(number, timeline.arrows.len());
            timeline.arrows.push(Arrow { source, destination, bytes, start: time, end: time });
        }
    }

    fn arrive(&self, number: u32, time: f64) {
        let State { timeline, under_way, .. } = &mut *self.0.borrow_mut();
        if let Some(arrow) = under_way.remove(&number) {
            timeline.arrows[arrow].end = time;
        }
    }
}
