//! Counts and metrics, for each thread, each socket and all.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sheet {
    pub sockets: Vec<u32>,
    pub threads: Vec<Column>,
    pub groups: Vec<Group>,
}

/// A thread of the program's, a hardware thread, or both. Where ranks are merged, a rank.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Column {
    pub id: Option<u32>,
    pub cpu: Option<u32>,
    pub socket: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    pub seconds: Option<f64>,
    /// Of a region.
    pub calls: Option<u64>,
    /// Whether nothing that is counted has run there.
    pub idle: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub events: Vec<Row>,
    pub metrics: Vec<Row>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    /// Of an event.
    pub counter: Option<String>,
    pub unit: Option<String>,
    pub total: Option<f64>,
    pub sockets: Vec<Option<f64>>,
    pub threads: Vec<Option<f64>>,
    /// Whether the values of several ranks add up, as counts and rates do and ratios do not.
    pub additive: bool,
    pub scaled: bool,
    pub counted_share: Option<f64>,
    pub shared: bool,
    pub only_on: Option<String>,
    pub estimate: Option<String>,
    pub unavailable: Option<String>,
    /// What its reader must know, each with a word for it.
    pub remarks: Vec<(String, String)>,
}

/// One that the program marks.
#[derive(Serialize, Deserialize)]
pub struct Region {
    pub name: String,
    pub parent: Option<String>,
    pub calls: u64,
    /// The threads that were in it at the end.
    pub unfinished: usize,
    pub seconds: Option<f64>,
    #[serde(flatten)]
    pub sheet: Sheet,
}

impl Group {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.events.iter().chain(&self.metrics)
    }

    /// Its metrics, or its events if it has none.
    pub fn essentials(&self) -> &[Row] {
        if self.metrics.is_empty() { &self.events } else { &self.metrics }
    }
}

impl Sheet {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.groups.iter().flat_map(Group::rows)
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.rows().all(|row| {
            (row.sockets.len(), row.threads.len()) == (self.sockets.len(), self.threads.len())
        })
    }
}
