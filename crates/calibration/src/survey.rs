//! Which sizes are timed, how often, and where the eager limit lies.

use std::time::{Duration, Instant};

use crate::experiments::{Experiment, LARGEST_MESSAGE, Trial};

const SMALLEST_MESSAGE: u64 = 8;
/// Sizes stop growing once a message takes this long and has this many bytes.
const LONGEST_MESSAGE: f64 = 5e-3;
const ENOUGH_BYTES: u64 = 256 << 10;
const TRIAL_SECONDS: f64 = 2e-3;
const FEWEST_ROUNDS: usize = 3;
/// A receive is late by so many message times. To tell waiting from noise, it is later still.
const LATENESS: f64 = 3.0;
const CLEAR_LATENESS: f64 = 500e-6;
/// The majority of so many sends decides, since an interruption can mislead either way.
const VOTES: usize = 5;

/// Seconds for a message of one size, by each experiment.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub bytes: u64,
    pub ping_pong: f64,
    pub exchange: f64,
    pub stream: f64,
    /// In a send and in a receive, if the message is eager.
    pub overheads: Option<[f64; 2]>,
    /// The range of the middle half of the ping-pongs, over their median.
    pub spread: f64,
}

pub struct Survey {
    /// The largest message whose sender does not wait for the receive.
    pub eager_limit: u64,
    /// In order of size, with one on each side of the limit.
    pub points: Vec<Point>,
}

/// `run` carries out a trial, and gives its seconds.
pub fn survey(seconds: f64, mut run: impl FnMut(Trial) -> f64) -> Survey {
    let start = Instant::now();
    let mut sizes = first_look(&mut run);
    let eager_limit = eager_limit(&sizes, &mut run);
    if let Some(&(_, time)) = sizes.iter().find(|size| size.0 > eager_limit && eager_limit > 0) {
        // A size very near the limit would say nothing of the slope.
        sizes.retain(|size| size.0.abs_diff(eager_limit) > eager_limit / 4);
        sizes.extend([(eager_limit, time), (eager_limit + 1, time)]);
        sizes.sort_by_key(|size| size.0);
    }
    // Each round goes through all sizes, so that a disturbance costs each only one sample.
    let mut samples = vec![Experiment::ALL.map(|_| Vec::new()); sizes.len()];
    let mut rounds = 0;
    while rounds < FEWEST_ROUNDS || start.elapsed().as_secs_f64() < seconds {
        rounds += 1;
        for (&(bytes, time), samples) in sizes.iter().zip(&mut samples) {
            for experiment in Experiment::ALL {
                let is_late = matches!(experiment, Experiment::Send | Experiment::Receive);
                if is_late && bytes > eager_limit {
                    continue;
                }
                let delay = if is_late { LATENESS * time } else { 0.0 };
                let repeats = (TRIAL_SECONDS / (time + delay)).ceil() as u64;
                let trial =
                    Trial { experiment, bytes, repeats, delay: Duration::from_secs_f64(delay) };
                samples[experiment as usize].push(run(trial));
            }
        }
    }
    let points = sizes.iter().zip(samples).map(|(size, samples)| point(size.0, samples));
    Survey { eager_limit, points: points.collect() }
}

fn point(bytes: u64, samples: [Vec<f64>; 5]) -> Point {
    let [ping_pong, exchange, stream, send, receive] = samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples
    });
    let quartile = |samples: &[f64], which: usize| samples[samples.len() * which / 4];
    Point {
        bytes,
        ping_pong: quartile(&ping_pong, 2),
        exchange: quartile(&exchange, 2),
        stream: quartile(&stream, 2),
        overheads: (!send.is_empty()).then(|| [quartile(&send, 2), quartile(&receive, 2)]),
        spread: (quartile(&ping_pong, 3) - quartile(&ping_pong, 1)) / quartile(&ping_pong, 2),
    }
}

/// Each doubling of the size, and its rough time.
fn first_look(run: &mut impl FnMut(Trial) -> f64) -> Vec<(u64, f64)> {
    let mut sizes = Vec::new();
    for bytes in (SMALLEST_MESSAGE.ilog2()..=LARGEST_MESSAGE.ilog2()).map(|power| 1 << power) {
        let trial =
            Trial { experiment: Experiment::PingPong, bytes, repeats: 2, delay: Duration::ZERO };
        let time = run(trial).min(run(trial));
        sizes.push((bytes, time));
        if time > LONGEST_MESSAGE && bytes >= ENOUGH_BYTES {
            break;
        }
    }
    sizes
}

fn eager_limit(sizes: &[(u64, f64)], run: &mut impl FnMut(Trial) -> f64) -> u64 {
    let mut waits = |bytes: u64, time: f64| {
        let delay = Duration::from_secs_f64(2.0 * LATENESS * time + CLEAR_LATENESS);
        let trial = Trial { experiment: Experiment::Send, bytes, repeats: 1, delay };
        (0..VOTES).filter(|_| run(trial) > 0.5 * delay.as_secs_f64()).count() > VOTES / 2
    };
    let mut eager = 0;
    for &(bytes, time) in sizes {
        if waits(bytes, time) {
            let mut waiting = bytes;
            while waiting - eager > 1 {
                let middle = eager.midpoint(waiting);
                *(if waits(middle, time) { &mut waiting } else { &mut eager }) = middle;
            }
            break;
        }
        eager = bytes;
    }
    eager
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At 10 µs and 100 MB/s, with every seventh trial interrupted for a second.
    fn noisy(limit: u64) -> impl FnMut(Trial) -> f64 {
        let mut trials = 0;
        move |Trial { experiment, bytes, delay, .. }| {
            trials += 1;
            let interruption = if trials % 7 == 0 { 1.0 } else { 0.0 };
            interruption
                + match experiment {
                    Experiment::Send if bytes > limit => delay.as_secs_f64(),
                    Experiment::Send => 1e-6,
                    Experiment::Receive => 2e-6,
                    _ => 10e-6 + bytes as f64 / 100e6,
                }
        }
    }

    #[test]
    fn the_eager_limit_is_found_to_the_byte() {
        for limit in [0, 5, 4040, 8192, 8255, 65_479] {
            let Survey { eager_limit, points } = survey(0.0, noisy(limit));
            assert_eq!(eager_limit, limit);
            assert!(points.is_sorted_by(|one, next| one.bytes < next.bytes));
            assert!(points.iter().all(|it| it.overheads.is_some() == (it.bytes <= limit)));
            assert!(limit == 0 || points.iter().any(|point| point.bytes == limit + 1));
        }
    }

    #[test]
    fn sizes_stop_growing_once_they_are_slow() {
        let Survey { eager_limit, points } = survey(0.0, noisy(u64::MAX));
        assert_eq!((eager_limit, points.last().unwrap().bytes), (512 << 10, 512 << 10));
    }
}
