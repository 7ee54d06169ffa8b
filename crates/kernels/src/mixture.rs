//! A fixed workload like compiled scientific code, by which the cores of two machines are compared.
//!
//! It is one step of a conserved quantity on a ring of cells that fits in L2. It is compiled for the
//! architecture's baseline, as most programs are. Stored speeds are comparable only while it stays
//! the same.

use std::hint::black_box;
use std::iter::successors;

use raddle_topology::CpuSet;

use crate::Error;
use crate::crew::{Crew, Work};

const CELLS: usize = 8192;
/// Cells that differ by more exchange nothing. About half of all pairs do.
const CUT_OFF: f64 = 0.3;

struct Mixture {
    before: Vec<f64>,
    after: Vec<f64>,
    partners: Vec<u32>,
}

impl Mixture {
    fn new() -> Self {
        let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
        let mut random = successors(Some(1), next).map(|state| state >> 16);
        Self {
            before: random.by_ref().take(CELLS).map(|bits| f64::from(bits) / 65536.0).collect(),
            after: vec![0.0; CELLS],
            partners: random.take(CELLS).map(|bits| bits % CELLS as u32).collect(),
        }
    }

    /// A stencil, which the compiler vectorises.
    fn diffuse(&mut self) {
        let blend = |left: f64, own: f64, right: f64| 0.5 * own + 0.25 * (left + right);
        let (before, last) = (&self.before, CELLS - 1);
        for (cell, [left, own, right]) in self.after[1..].iter_mut().zip(before.array_windows()) {
            *cell = blend(*left, *own, *right);
        }
        self.after[0] = blend(before[last], before[0], before[1]);
        self.after[last] = blend(before[last - 1], before[last], before[0]);
    }

    /// Pair forces, with indirect accesses, a branch on the data, a root and a division.
    fn exchange(&mut self) {
        for (cell, &partner) in self.partners.iter().enumerate() {
            let difference = self.before[cell] - self.before[partner as usize];
            if difference.abs() < CUT_OFF {
                let flux = 0.1 * difference / (1.0 + difference * difference).sqrt();
                self.after[cell] -= flux;
                self.after[partner as usize] += flux;
            }
        }
    }

    /// A norm, whose additions each wait for the last.
    fn change(&self) -> f64 {
        self.before.iter().zip(&self.after).map(|(before, after)| (after - before).powi(2)).sum()
    }
}

impl Work for Mixture {
    fn run(&mut self, passes: u64) {
        for _ in 0..passes {
            self.diffuse();
            self.exchange();
            black_box(black_box(&mut *self).change());
        }
    }

    fn is_right(&mut self) -> bool {
        let [before, after] = [&self.before, &self.after].map(|cells| cells.iter().sum::<f64>());
        (after - before).abs() < 1e-9 * before && self.change() > 0.0
    }
}

/// In millions of cell updates a second.
pub(crate) fn speed(cpu: u32, seconds: f64) -> Result<f64, Error> {
    let (places, make) = ([CpuSet::single(cpu)], |_| Ok(Mixture::new()));
    let samples = Crew::with(&places, None, make, |crew| crew.sample(seconds))?;
    Ok(1e-6 * CELLS as f64 / samples.seconds_of_a_pass())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_conserves_the_total() {
        let mut mixture = Mixture::new();
        assert!(!mixture.is_right());
        mixture.run(2);
        assert!(mixture.is_right());
    }
}
