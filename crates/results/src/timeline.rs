//! What each thread or rank did when.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Timeline {
    /// Those of one process are next to each other.
    pub lanes: Vec<Lane>,
    pub activities: Vec<Activity>,
    /// Those of a lane nest, and the outer one comes first.
    pub slices: Vec<Slice>,
    pub messages: Vec<Message>,
    /// What is left out.
    pub note: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lane {
    pub process: String,
    pub name: String,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Activity {
    pub name: String,
    pub category: Category,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Serial,
    Parallel,
    Task,
    /// A task on the critical path.
    Critical,
    Wait,
    Mpi,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Slice {
    pub lane: u32,
    pub activity: u32,
    pub start_s: f64,
    pub end_s: f64,
    /// If it stands for several calls in a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<u32>,
    /// If it stands for shorter slices of any kind: the shares of work and of MPI in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mix: Option<[f32; 2]>,
}

/// Its time on the network, between two lanes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Message {
    pub from: u32,
    pub to: u32,
    pub bytes: u64,
    pub start_s: f64,
    pub end_s: f64,
}

impl Category {
    pub const ALL: [Self; 6] =
        [Self::Serial, Self::Parallel, Self::Task, Self::Critical, Self::Wait, Self::Mpi];

    pub fn name(self) -> &'static str {
        ["serial", "parallel", "task", "critical", "wait", "mpi"][self as usize]
    }
}

impl Slice {
    pub fn new(lane: u32, activity: u32, start_s: f64, end_s: f64) -> Self {
        Self { lane, activity, start_s, end_s, calls: None, mix: None }
    }

    pub fn seconds(&self) -> f64 {
        self.end_s - self.start_s
    }
}

/// Gives each activity one number.
#[derive(Default)]
pub struct Activities {
    list: Vec<Activity>,
    numbers: HashMap<Activity, u32>,
}

impl Activities {
    pub fn number(&mut self, name: String, category: Category) -> u32 {
        *self.numbers.entry(Activity { name, category }).or_insert_with_key(|activity| {
            self.list.push(activity.clone());
            self.list.len() as u32 - 1
        })
    }

    pub fn into_list(self) -> Vec<Activity> {
        self.list
    }
}

impl Timeline {
    /// The slices and messages that a saved result has at most. `--perfetto` takes more.
    pub const MOST_SAVED: usize = 20_000;

    /// Ends it where it would have more than `most` slices, or more than `most` messages. Both lists must be in the
    /// order of their starts.
    pub fn keep_start(&mut self, most: usize) {
        let first_left_out = [
            self.slices.get(most).map(|slice| slice.start_s),
            self.messages.get(most).map(|message| message.start_s),
        ];
        if let Some(end) = first_left_out.into_iter().flatten().reduce(f64::min) {
            self.slices.truncate(most);
            self.slices.retain(|slice| slice.start_s <= end);
            self.messages.truncate(most);
            self.messages.retain(|message| message.start_s < end);
            self.note = Some(format!("the timeline ends at {end:.6} s"));
        }
    }

    /// Adds the lanes of another, which began so many seconds later.
    pub fn append(&mut self, other: Self, later: f64) {
        let (lanes, activities) = (self.lanes.len() as u32, self.activities.len() as u32);
        self.slices.extend(other.slices.into_iter().map(|slice| Slice {
            lane: slice.lane + lanes,
            activity: slice.activity + activities,
            start_s: slice.start_s + later,
            end_s: slice.end_s + later,
            ..slice
        }));
        self.lanes.extend(other.lanes);
        self.activities.extend(other.activities);
        self.note = self.note.take().or(other.note);
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let is_lane = |lane: u32| (lane as usize) < self.lanes.len();
        self.slices
            .iter()
            .all(|slice| is_lane(slice.lane) && (slice.activity as usize) < self.activities.len())
            && self.messages.iter().all(|message| is_lane(message.from.max(message.to)))
    }
}

#[test]
fn too_many_messages_end_a_timeline_of_few_slices() {
    let message = |start_s| Message { from: 0, to: 0, bytes: 1, start_s, end_s: 9.0 };
    let mut timeline = Timeline {
        slices: [0.0, 5.0].map(|start| Slice::new(0, 0, start, 9.0)).into(),
        messages: [1.0, 2.0, 3.0, 4.0].map(message).into(),
        ..Timeline::default()
    };
    timeline.keep_start(2);
    assert_eq!((timeline.slices.len(), timeline.messages.len()), (1, 2));
    assert_eq!(timeline.note.unwrap(), "the timeline ends at 3.000000 s");
}
