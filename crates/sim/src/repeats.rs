//! Several simulations, each several times.

use std::io::{self, Read, Write};

use raddle_launch::{Ending, Supervisor, without_write_signals};
use raddle_results::sim::Sim;
use serde::{Deserialize, Serialize};

use crate::Simulation;
use crate::child::{self, BAD_INPUT, Manner};
use crate::input::Input;

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub status: i32,
    pub cause: String,
}

/// For each case that has been run, its median run with the times of all, or its first failure.
pub struct Predictions {
    pub outcomes: Vec<Result<Sim, Failure>>,
    pub interruption: Option<Ending>,
}

/// It goes through all `cases` in each round, so that a slow minute of the host's does not fall on one of them. Only
/// the first round shows the program's output. The caller must have no other threads.
pub fn repeat<T>(
    cases: &[T],
    rounds: u32,
    prepare: impl Fn(&T) -> Result<Simulation, String>,
    announce: impl Fn(&T, u32),
    warn: &dyn Fn(String),
) -> io::Result<Predictions> {
    let (supervisor, mut input) = (Supervisor::new(), Input::for_many_runs()?);
    let mut runs: Vec<Result<Vec<Sim>, Failure>> = cases.iter().map(|_| Ok(Vec::new())).collect();
    'rounds: for round in 0..rounds {
        for (index, (case, runs)) in cases.iter().zip(&mut runs).enumerate() {
            let Ok(earlier) = runs else { continue };
            announce(case, round);
            let outcome = in_child(&supervisor, &mut input, (round, index), warn, || {
                predict(prepare(case), warn)
            })?;
            match outcome {
                _ if supervisor.interruption().is_some() => break 'rounds,
                Ok(run) => earlier.push(run),
                Err(failure) => *runs = Err(failure),
            }
        }
    }
    let outcomes = runs.into_iter().map_while(|runs| runs.map(median).transpose()).collect();
    Ok(Predictions { outcomes, interruption: supervisor.interruption() })
}

fn median(mut runs: Vec<Sim>) -> Option<Sim> {
    let repeats_s = runs.iter().map(|run| run.simulated_s).collect();
    runs.sort_by(|a, b| a.simulated_s.total_cmp(&b.simulated_s));
    let middle = runs.len().checked_sub(1)? / 2;
    Some(Sim { repeats_s, ..runs.swap_remove(middle) })
}

fn predict(simulation: Result<Simulation, String>, warn: &dyn Fn(String)) -> Result<Sim, Failure> {
    let refuse = |cause| Failure { status: BAD_INPUT, cause };
    let mut run = simulation.and_then(|simulation| simulation.run(warn)).map_err(refuse)?;
    match run.outcome.status() {
        (status @ 1.., cause) => Err(Failure {
            status,
            cause: cause.unwrap_or_else(|| format!("it exited with {status}")),
        }),
        _ if run.is_empty() => Err(refuse(crate::NOTHING_SIMULATED.into())),
        _ => run.losses.pop().map(refuse).map_or(Ok(run.result), Err),
    }
}

fn in_child(
    supervisor: &Supervisor,
    input: &mut Input,
    (round, index): (u32, usize),
    warn: &dyn Fn(String),
    work: impl FnOnce() -> Result<Sim, Failure>,
) -> io::Result<Result<Sim, Failure>> {
    let manner =
        Manner { is_first: (round, index) == (0, 0), shows_output: round == 0, limit: None };
    let (mut file, ending) = child::run(supervisor, input, manner, warn, |mut file| {
        let json = serde_json::to_vec(&work())?;
        without_write_signals(|| file.write_all(&json))
    })?;
    let (status, mut json) = (ending.shell_status(), Vec::new());
    file.read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json).unwrap_or_else(|_| {
        Err(Failure { status, cause: format!("the ranks' process ended with status {status}") })
    }))
}
