//! What `raddle sim` predicted for several numbers of ranks and threads.

use serde::{Deserialize, Serialize};

use crate::sim::{Parts, Sim};

#[derive(Serialize, Deserialize)]
pub struct Sweep {
    pub platform: String,
    pub points: Vec<Point>,
    /// Of any point.
    pub assumptions: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Point {
    pub ranks: u32,
    pub threads: u32,
    pub prediction: Option<Prediction>,
    pub failure: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Prediction {
    pub nodes: u32,
    /// The median of the next.
    pub simulated_s: f64,
    pub repeats_s: Vec<f64>,
    pub parts: Parts,
    /// Against the point with the fewest cores, as is the next: its core-seconds over this one's.
    pub efficiency: f64,
    pub speedup: f64,
    /// Whether it is the fastest on its number of nodes.
    pub is_best: bool,
}

impl Point {
    pub fn cores(&self) -> u64 {
        u64::from(self.ranks) * u64::from(self.threads)
    }
}

impl Sweep {
    /// Each outcome comes with its ranks and threads. None if all failed.
    pub fn new(outcomes: &[([u32; 2], Result<&Sim, &str>)]) -> Option<Self> {
        let sims = || outcomes.iter().filter_map(|(_, outcome)| outcome.ok());
        let cores = |sim: &Sim| sim.ranks.len() as f64 * f64::from(sim.threads);
        let base = sims().min_by(|a, b| {
            cores(a).total_cmp(&cores(b)).then(a.simulated_s.total_cmp(&b.simulated_s))
        })?;
        let predict = |sim: &Sim| {
            let speedup =
                if sim.simulated_s > 0.0 { base.simulated_s / sim.simulated_s } else { 1.0 };
            let best = sims()
                .filter(|other| other.nodes == sim.nodes)
                .min_by(|a, b| a.simulated_s.total_cmp(&b.simulated_s));
            Prediction {
                nodes: sim.nodes,
                simulated_s: sim.simulated_s,
                repeats_s: sim.repeats_s.clone(),
                parts: sim.parts,
                efficiency: speedup * cores(base) / cores(sim),
                speedup,
                is_best: best.is_some_and(|best| std::ptr::eq(best, sim)),
            }
        };
        let mut assumptions = vec!["The program does the same work at each size".to_owned()];
        for assumption in sims().flat_map(|sim| &sim.assumptions) {
            assumptions.extend((!assumptions.contains(assumption)).then(|| assumption.clone()));
        }
        let points = outcomes.iter().map(|&([ranks, threads], outcome)| Point {
            ranks,
            threads,
            prediction: outcome.ok().map(predict),
            failure: outcome.err().map(Into::into),
        });
        Some(Self { platform: base.platform.clone(), points: points.collect(), assumptions })
    }
}
