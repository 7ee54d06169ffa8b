//! How often to repeat some work, and which of its times to believe.

use std::time::Instant;

/// Long enough to dwarf the clock and the threads' skew, and short enough that most samples miss
/// whatever else the machine does.
const SAMPLE_SECONDS: f64 = 0.005;
const FEWEST_SAMPLES: usize = 3;
/// The time is cut into at least so many, where passes are short enough.
const WANTED_SAMPLES: f64 = 8.0;

pub(crate) struct Samples<T> {
    /// In each sample.
    pub passes: u64,
    /// From the fastest to the slowest.
    sorted: Vec<T>,
    duration: fn(&T) -> f64,
}

impl<T: Copy> Samples<T> {
    /// Calls `run` with numbers of passes for about `seconds`. `duration` says how long one took.
    pub(crate) fn take(
        seconds: f64,
        mut run: impl FnMut(u64) -> T,
        duration: fn(&T) -> f64,
    ) -> Self {
        let (start, aim) = (Instant::now(), SAMPLE_SECONDS.min(seconds / WANTED_SAMPLES));
        let (mut passes, mut sorted) = (1, Vec::new());
        while sorted.len() < FEWEST_SAMPLES || start.elapsed().as_secs_f64() < seconds {
            let sample = run(passes);
            if duration(&sample) < aim / 2.0 && sorted.len() < FEWEST_SAMPLES {
                // Those before it were slow only because they were cold or interrupted.
                sorted.clear();
                passes = (passes as f64 * (aim / duration(&sample)).min(100.0)) as u64;
            } else {
                sorted.push(sample);
            }
        }
        sorted.sort_by(|one, other| duration(one).total_cmp(&duration(other)));
        Self { passes, sorted, duration }
    }

    pub(crate) fn count(&self) -> usize {
        self.sorted.len()
    }

    /// In the median sample.
    pub(crate) fn seconds_of_a_pass(&self) -> f64 {
        (self.duration)(&self.quartiles()[1]) / self.passes as f64
    }

    /// The second is the median.
    pub(crate) fn quartiles(&self) -> [T; 3] {
        [1, 2, 3].map(|quarter| self.sorted[self.sorted.len() * quarter / 4])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cold_start_and_interruptions_do_not_count() {
        let mut calls = 0;
        let run = |passes| {
            calls += 1;
            if calls % 7 == 1 { 1.0 } else { passes as f64 * 1e-6 }
        };
        let samples = Samples::take(0.05, run, |&seconds| seconds);
        assert!((2500..=5000).contains(&samples.passes), "{}", samples.passes);
        assert!((samples.seconds_of_a_pass() - 1e-6).abs() < 1e-12);
    }
}
