//! Recording the tasks of a region once, and replaying them without its body.
//!
//! Only the children of the task that opens the region are recorded; their own children are made
//! again each time. A graph is used by one region at a time. Another that comes meanwhile runs its body.

mod dot;
mod graph;
mod payloads;
mod recorder;

use std::collections::BTreeMap;

pub(crate) use graph::prefetch_successors;
use raddle_dependences::Dependence;

use self::graph::Graph;
use self::recorder::Recorder;
use crate::runtime::TABLES;
use crate::{Member, Task, Traits, message};

/// By their ids.
pub(crate) type Graphs = BTreeMap<i32, Slot>;

pub(crate) enum Slot {
    InUse,
    Recorded(Graph),
    Unrepeatable,
}

pub(crate) struct Region {
    id: i32,
    activity: Activity,
}

enum Activity {
    Running,
    Recording(Box<Recorder>),
    Replaying(Graph),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Replay,
    RecordAgain,
}

impl Member {
    /// Says whether the caller must run the body. [`Self::end_graph`] must follow in any case.
    pub fn begin_graph(&self, id: i32, intent: Intent) -> bool {
        let running = self.running();
        // Inside a recording, the body's tasks belong to that.
        let is_nested = running.bequest.get().has(Traits::RECORDED);
        let slot = TABLES.with(|tables| match tables.graphs.get(&id) {
            Some(Slot::Unrepeatable) if intent == Intent::Replay => Some(Slot::InUse),
            _ if is_nested => Some(Slot::InUse),
            _ => tables.graphs.insert(id, Slot::InUse),
        });
        let activity = match slot {
            Some(Slot::InUse) => Activity::Running,
            Some(Slot::Recorded(graph)) if intent == Intent::Replay => Activity::Replaying(graph),
            _ => Activity::Recording(Box::default()),
        };
        self.begin_group(false);
        match &activity {
            Activity::Running => {}
            Activity::Recording(_) => running.bequest.update(|bequest| bequest | Traits::RECORDED),
            Activity::Replaying(graph) => self.replay(graph),
        }
        let runs_body = !matches!(activity, Activity::Replaying(_));
        self.tasks.regions.borrow_mut().push(Region { id, activity });
        runs_body
    }

    /// Waits for the region's tasks.
    pub fn end_graph(&self) {
        let Some(Region { id, activity }) = self.tasks.regions.borrow_mut().pop() else {
            message::stop(1, "a task graph ends that has not begun");
        };
        if let Activity::Recording(_) = activity {
            self.running().bequest.update(|bequest| bequest.without(Traits::RECORDED));
        }
        self.end_group();
        let slot = match activity {
            Activity::Running => return,
            Activity::Replaying(graph) => {
                self.running().collect();
                Slot::Recorded(graph)
            }
            Activity::Recording(recorder) => {
                dot::write_if_asked(id, &recorder);
                match recorder.obstacle {
                    None => Slot::Recorded(Graph::new(*recorder)),
                    Some(obstacle) => {
                        message::warn(format!(
                            "task graph {id} {obstacle}, so its body runs each time"
                        ));
                        Slot::Unrepeatable
                    }
                }
            }
        };
        TABLES.with(|tables| tables.graphs.insert(id, slot));
    }

    /// Tasks nest on their thread, so the latest recording is the running task's.
    fn with_recorder(&self, action: impl FnOnce(&mut Recorder)) {
        let mut regions = self.tasks.regions.borrow_mut();
        let recorder = regions.iter_mut().rev().find_map(|region| match &mut region.activity {
            Activity::Recording(recorder) => Some(recorder),
            _ => None,
        });
        action(recorder.expect("the task is recording"));
    }

    pub(crate) fn record_task(&self, task: &Task, dependences: &[Dependence]) {
        self.with_recorder(|recorder| recorder.add(task, dependences));
    }

    pub(crate) fn record_wait(&self, has_reduction: bool) {
        self.with_recorder(|recorder| {
            recorder.end_phase();
            if has_reduction {
                recorder.obstacle = Some("has a task reduction");
            }
        });
    }
}
