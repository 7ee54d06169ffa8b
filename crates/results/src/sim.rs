//! What `raddle sim` predicted.

use serde::{Deserialize, Serialize};

use crate::Timeline;

#[derive(Serialize, Deserialize)]
pub struct Sim {
    pub simulated_s: f64,
    /// That of each run, if there were several. The rest is then of the median one.
    pub repeats_s: Vec<f64>,
    pub complete: bool,
    pub failure: Option<String>,
    pub platform: String,
    pub platform_description: String,
    pub nodes: u32,
    /// The cores of each rank.
    pub threads: u32,
    pub computation: Computation,
    pub crosses_machines: bool,
    pub assumptions: Vec<String>,
    pub parts: Parts,
    /// The least and the greatest that measured computation was multiplied by.
    pub compute_factors: Option<[f64; 2]>,
    pub results_valid: bool,
    /// The size from which ranks shared their allocations.
    pub folded_from: Option<u64>,
    pub hosting: Hosting,
    /// Why each rank had a process of its own.
    pub hosting_reason: Option<String>,
    pub messages: u64,
    pub bytes: u64,
    pub ranks: Vec<Rank>,
    pub activity: Option<Timeline>,
}

/// Where a rank's time goes, in the mean.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Parts {
    /// Computing outside teams.
    pub serial_s: f64,
    /// In teams, what the mean core computes.
    pub parallel_s: f64,
    /// In teams, what it waits for other threads or for locks.
    pub imbalance_s: f64,
    pub forks_and_barriers_s: f64,
    /// What teams take longer for want of bandwidth.
    pub memory_s: f64,
    pub transfer_s: f64,
    pub waiting_s: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Computation {
    Off,
    Measured,
    Traced,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hosting {
    Shared,
    Processes,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rank {
    pub rank: u32,
    pub host: String,
    pub compute_s: f64,
    pub transfer_s: f64,
    pub waiting_s: f64,
    pub end_s: f64,
}
