//! What `raddle stat` measured.

use raddle_topology::Description;
use serde::{Deserialize, Serialize};

use crate::Timeline;
use crate::counts::{Region, Sheet};
use crate::profile::{Process, Profile};

#[derive(Default, Serialize, Deserialize)]
pub struct Stat {
    /// What was counted, in words.
    pub subject: String,
    pub processor: String,
    /// The name of raddle's table for it.
    pub processor_type: Option<String>,
    pub seconds: f64,
    /// Seconds since 1970.
    pub started_at: f64,
    /// How the program ended, unless that was with 0.
    pub failure: Option<String>,
    /// Set if this is of one rank, which a launcher started.
    pub part: Option<Part>,
    pub notes: Vec<String>,
    /// It has no groups if there are regions instead.
    #[serde(flatten)]
    pub whole: Sheet,
    pub regions: Vec<Region>,
    pub timeline: Vec<Interval>,
    pub profile: Option<Profile>,
    /// What the profile follows from.
    pub processes: Vec<Process>,
    pub activity: Option<Timeline>,
    pub machine: Option<Description>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub rank: u32,
    /// Of the whole job, if the launcher tells.
    pub ranks: Option<u32>,
    /// False for what is saved along the way, in case nothing more can be.
    pub finished: bool,
}

/// It has no column for each thread, which would be too much.
#[derive(Clone, Serialize, Deserialize)]
pub struct Interval {
    pub end_s: f64,
    pub interval_s: f64,
    #[serde(flatten)]
    pub sheet: Sheet,
}

impl Stat {
    /// The whole run's, and each region's.
    pub fn sheets(&self) -> impl Iterator<Item = (Option<&Region>, &Sheet)> {
        [(None, &self.whole)]
            .into_iter()
            .chain(self.regions.iter().map(|region| (Some(region), &region.sheet)))
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.sheets()
            .map(|sheets| sheets.1)
            .chain(self.timeline.iter().map(|interval| &interval.sheet))
            .all(Sheet::is_consistent)
    }
}
