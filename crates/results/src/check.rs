//! What `raddle check` found.

use serde::{Deserialize, Serialize};

use crate::Source;

#[derive(Serialize, Deserialize)]
pub struct Check {
    pub ranks: u32,
    pub used_mpi: bool,
    /// Errors first.
    pub findings: Vec<Finding>,
    pub wildcards: Vec<Finding>,
    pub suppressed: usize,
    pub exploration: Option<Exploration>,
    pub failure: Option<String>,
    /// Whether a finding says as much as the failure does.
    pub failure_explained: bool,
    /// Why some loads and stores were not watched.
    pub unwatched: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub severity: String,
    pub message: String,
    pub ranks: Vec<u32>,
    pub count: u64,
    /// The first is where it shows.
    pub locations: Vec<Location>,
    /// The token of its order, if it depends on how wildcards match.
    pub replay: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Location {
    #[serde(flatten)]
    pub source: Source,
    /// What happens there.
    pub note: Option<String>,
    /// The line as it was then.
    pub excerpt: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Exploration {
    pub runs: u32,
    pub complete: bool,
    pub shortfall: Option<String>,
}

impl Check {
    pub fn count(&self, severity: &str) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}
