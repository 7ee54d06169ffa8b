//! One thread's memory traffic, from the counters of its core.

use serde::{Deserialize, Serialize};

use crate::kernel::{self, Batch, HEAD, Manner, Target};
use crate::{Catalog, Code};

/// Counters, each with the bytes that one count stands for.
#[derive(Serialize, Deserialize)]
pub struct Traffic(pub(crate) Vec<(Code, f64)>);

pub struct Meter {
    batch: Batch,
    weights: Vec<f64>,
    words: Vec<u64>,
    total: f64,
}

impl Traffic {
    /// The formula that this CPU's table has, and what that leaves out.
    pub fn usual_formula(catalog: &Catalog) -> Option<(&str, &str)> {
        match catalog.table.estimates.get("memory_read_bytes")?.as_slice() {
            [formula, reason] => Some((formula, reason)),
            _ => None,
        }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn from_text(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// Counts the calling thread.
    pub fn meter(&self) -> std::io::Result<Meter> {
        let (codes, weights): (Vec<_>, Vec<_>) = self.0.iter().copied().unzip();
        let batch = Batch::open(codes, Target { thread: 0, cpu: -1 }, Manner::default())?;
        Ok(Meter { batch, words: vec![0; HEAD + weights.len()], weights, total: 0.0 })
    }
}

impl Meter {
    /// The bytes since the last lap.
    pub fn lap(&mut self) -> f64 {
        if kernel::read(self.batch.leader(), &mut self.words).is_err() {
            return 0.0;
        }
        let total = self.words[HEAD..]
            .iter()
            .zip(&self.weights)
            .map(|(&count, weight)| count as f64 * weight)
            .sum();
        total - std::mem::replace(&mut self.total, total)
    }
}
