//! What each rank did and when, for a trace viewer.

use std::cell::RefCell;
use std::collections::HashMap;

use raddle_mpi::{Caller, Observer};
use raddle_mpi_table::Function;
use raddle_results::timeline::{self, Activities, Category, Message, Slice, Timeline};

#[derive(Default)]
struct Events {
    /// A call each, but that polls of one function in a row make one. Their activities are functions.
    slices: Vec<Slice>,
    messages: Vec<Message>,
    most: usize,
    /// The time at which it became full. What comes later is left out.
    cut_at: Option<f64>,
}

impl Events {
    fn has_room(&mut self, time: f64) -> bool {
        if self.slices.len() + self.messages.len() >= self.most {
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
    timeline: Events,
    lanes: Vec<Lane>,
    under_way: HashMap<u32, usize>,
}

pub(crate) struct Recorder(RefCell<State>);

impl Recorder {
    pub(crate) fn new(ranks: usize, most: usize) -> Self {
        let timeline = Events { most, ..Events::default() };
        Self(RefCell::new(State {
            timeline,
            lanes: vec![Lane::default(); ranks],
            ..State::default()
        }))
    }

    /// What is unfinished lasts until `end`.
    pub(crate) fn finish(&self, end: f64, hosts: &[String]) -> Timeline {
        let State { timeline: Events { mut slices, mut messages, cut_at, .. }, lanes, under_way } =
            self.0.take();
        lanes
            .iter()
            .flat_map(|lane| &lane.open)
            .flatten()
            .for_each(|&at| slices[at].end_s = end.max(slices[at].start_s));
        under_way.into_values().for_each(|at| messages[at].end_s = end.max(messages[at].start_s));
        let (mut activities, mut numbers) = (Activities::default(), HashMap::new());
        for slice in &mut slices {
            let name = Function::ALL[slice.activity as usize].name();
            slice.activity = *numbers
                .entry(slice.activity)
                .or_insert_with(|| activities.number(name.into(), Category::Mpi));
        }
        let lane = |(rank, host)| timeline::Lane {
            process: format!("rank {rank} on {host}"),
            name: format!("rank {rank}"),
        };
        let note = cut_at
            .map(|time| format!("the timeline is full, and ends at {time:.6} s of simulated time"));
        Timeline {
            lanes: hosts.iter().enumerate().map(lane).collect(),
            activities: activities.into_list(),
            slices,
            messages,
            note,
        }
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
        let is_repeat = |slice: &Slice| {
            is_poll && slice.activity == function as u32 && time - slice.end_s < 1e-6
        };
        match lane.last.filter(|&last| is_repeat(&timeline.slices[last])) {
            Some(last) => *timeline.slices[last].calls.get_or_insert(1) += 1,
            None if timeline.has_room(time) => {
                lane.last = Some(timeline.slices.len());
                timeline.slices.push(Slice::new(rank, function as u32, time, time));
            }
            None => lane.last = None,
        }
        lane.open.push(lane.last);
    }

    fn leave(&self, Caller { rank, .. }: Caller, time: f64) {
        let State { timeline, lanes, .. } = &mut *self.0.borrow_mut();
        if let Some(slice) = lanes[rank as usize].open.pop().flatten() {
            timeline.slices[slice].end_s = time;
        }
    }

    fn depart(&self, number: u32, source: u32, destination: u32, bytes: u64, time: f64) {
        let State { timeline, under_way, .. } = &mut *self.0.borrow_mut();
        if timeline.has_room(time) {
            under_way.insert(number, timeline.messages.len());
            timeline.messages.push(Message {
                from: source,
                to: destination,
                bytes,
                start_s: time,
                end_s: time,
            });
        }
    }

    fn arrive(&self, number: u32, time: f64) {
        let State { timeline, under_way, .. } = &mut *self.0.borrow_mut();
        if let Some(message) = under_way.remove(&number) {
            timeline.messages[message].end_s = time;
        }
    }
}
