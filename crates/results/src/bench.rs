//! What `raddle bench` measured.

use raddle_topology::{CpuSet, Description};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Bench {
    /// Each run of a kernel. Those of a validation are not timed.
    pub results: Vec<Timing>,
    pub validation: Option<Validation>,
    /// It has `measured` figures only if this was its characterisation.
    pub machine: Option<Description>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Timing {
    pub kernel: String,
    /// None for `latency`.
    pub instruction_set: Option<String>,
    /// Whether it multiplied and added in one instruction.
    pub fused: bool,
    /// Of all arrays and threads together.
    pub bytes: u64,
    pub threads: u32,
    pub cpus: CpuSet,
    pub memory_policy: Option<String>,
    /// The figures are those of the median sample.
    pub gb_per_s: f64,
    pub gflop_per_s: f64,
    pub latency_ns: Option<f64>,
    pub samples: u64,
    pub sample_s: f64,
    /// The range of the middle half of the samples, over their median.
    pub spread: f64,
    /// Whether a thread had to share its CPU.
    pub disturbed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Validation {
    pub group: String,
    pub instruction_set: String,
    pub cpus: CpuSet,
    pub comparisons: Vec<Comparison>,
    /// The metrics that no kernel has a known value for.
    pub unchecked: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Comparison {
    pub metric: String,
    pub kernel: String,
    pub bytes: u64,
    pub expected: f64,
    pub counted: Option<f64>,
    /// As a share of what was expected, like the tolerance.
    pub error: Option<f64>,
    pub tolerance: f64,
    pub remarks: Vec<String>,
}

impl Comparison {
    /// None if it could not be counted.
    pub fn agrees(&self) -> Option<bool> {
        self.error.map(|error| error.abs() <= self.tolerance)
    }
}

impl Validation {
    /// Whether something was counted, and all that was counted agrees.
    pub fn is_confirmed(&self) -> bool {
        self.comparisons.iter().filter_map(Comparison::agrees).min() == Some(true)
    }
}
