//! Checking a program: one run, or one for each way that its wildcards can match.

mod result;
mod trials;

use std::time::{Duration, Instant};

use raddle_launch::{Ending, Supervisor};
use raddle_mpi_check::{Explorer, Finding, Location, Plan, Trial, locate};
pub use raddle_mpi_check::{Rule, Schedule, Suppression};

use self::trials::Trials;
use crate::Simulation;
use crate::input::Input;

/// A later run that takes so many times the first one's time, and this much more, is given up.
const SLOWEST: u32 = 10;
const LEEWAY: Duration = Duration::from_secs(10);
/// A token with more choices is worth a run to shorten it.
const SHORT_TOKEN: usize = 8;

#[derive(Clone, Copy)]
pub struct Budget {
    pub runs: u32,
    pub time: Duration,
}

pub enum Orders {
    Usual,
    Replayed(Schedule),
    Explored(Budget),
}

pub struct Check {
    pub simulation: Simulation,
    pub orders: Orders,
    pub assumes_buffering: bool,
    pub suppressions: Vec<Suppression>,
}

/// Why an exploration did not cover all orders.
#[derive(Clone, Copy, PartialEq)]
pub enum Shortfall {
    Runs,
    Time,
    TooLarge,
    Unrepeatable,
    Unfinished,
    Interrupted,
}

pub struct Exploration {
    pub runs: u32,
    pub shortfall: Option<Shortfall>,
}

pub struct Verdict {
    pub ranks: u32,
    /// Errors first.
    pub findings: Vec<Finding>,
    pub wildcards: Vec<Finding>,
    pub suppressed: usize,
    pub exploration: Option<Exploration>,
    /// Without its findings.
    pub first_run: Trial,
    pub interruption: Option<Ending>,
}

/// A finding of any run's, with the first that had it.
struct Sighting {
    finding: Finding,
    plan: Plan,
    turning_points: Vec<Location>,
    turning_ranks: Vec<u32>,
    is_of_first_run: bool,
    /// How many of the runs that had it succeeded.
    successes: u32,
}

#[derive(Default)]
struct Harvest {
    /// Unless runs repeat, a plan must hold every choice.
    runs_repeat: bool,
    sightings: Vec<Sighting>,
    runs: u32,
    successes: u32,
}

/// The program's own failure is a finding only if another order succeeds.
fn with_failure(trial: &mut Trial) -> Vec<Finding> {
    let failure = trial.failure.as_ref().filter(|_| !trial.is_explained);
    let failure = failure.map(|cause| {
        Finding::new(Rule::FailingOrder, format!("the program fails in some orders only: {cause}"))
    });
    trial.findings.drain(..).chain(failure).collect()
}

impl Harvest {
    fn add(&mut self, plan: &Plan, trial: &mut Trial) {
        let success = u32::from(trial.status == 0);
        for finding in with_failure(trial) {
            if let Some(known) =
                self.sightings.iter_mut().find(|known| known.finding.is_same_as(&finding))
            {
                known.successes += success;
                known.finding.ranks.extend(finding.ranks);
                continue;
            }
            let whole = || Plan {
                schedule: Schedule::of(&trial.choices),
                changes: Schedule::of(&trial.choices),
            };
            self.sightings.push(Sighting {
                finding,
                plan: if self.runs_repeat { plan.clone() } else { whole() },
                turning_points: plan.turning_points(&trial.choices),
                turning_ranks: if self.runs == 0 {
                    whole().changes.ranks().collect()
                } else {
                    plan.changes.ranks().collect()
                },
                is_of_first_run: self.runs == 0,
                successes: success,
            });
        }
        (self.runs, self.successes) = (self.runs + 1, self.successes + success);
    }

    fn explore(
        &mut self,
        trials: &mut Trials,
        first: &mut Trial,
        budget: Budget,
        start: Instant,
        limit: Duration,
    ) -> Result<Option<Shortfall>, String> {
        let deadline = start.checked_add(budget.time);
        let (mut explorer, mut shortfall) =
            (Explorer::default(), first.is_cut.then_some(Shortfall::TooLarge));
        explorer.add(Plan::default(), std::mem::take(&mut first.choices));
        while let Some(plan) = explorer.next(deadline) {
            if self.runs >= budget.runs {
                return Ok(Some(Shortfall::Runs));
            }
            let (mut trial, has_ended) = trials.run(&plan.schedule, Some(limit))?;
            let fault = match trial.status {
                _ if trials.supervisor.interruption().is_some() => {
                    return Ok(Some(Shortfall::Interrupted));
                }
                _ if !has_ended => Some(Shortfall::Unfinished),
                _ if trial.is_astray => Some(Shortfall::Unrepeatable),
                _ if trial.is_cut => Some(Shortfall::TooLarge),
                0 if !plan.schedule.is_part_of(&Schedule::of(&trial.choices)) => {
                    Some(Shortfall::Unrepeatable)
                }
                _ => None,
            };
            shortfall = shortfall.or(fault);
            if has_ended && !trial.is_astray {
                self.add(&plan, &mut trial);
                explorer.add(plan, trial.choices);
            } else {
                self.runs += 1;
            }
        }
        Ok((!explorer.is_done())
            .then_some(Shortfall::Time)
            .or(explorer.is_cut.then_some(Shortfall::TooLarge))
            .or(shortfall))
    }

    /// Gives a token to each that depends on the order.
    fn into_findings(self, trials: &mut Trials, ranks: u32, limit: Duration) -> Vec<Finding> {
        let conclude = |Sighting {
                            mut finding,
                            plan,
                            turning_points,
                            turning_ranks,
                            is_of_first_run,
                            successes,
                        }| {
            let is_avoidable = successes < self.successes;
            if finding.rule == Rule::FailingOrder && !is_avoidable {
                return None;
            }
            if finding.rule == Rule::FailingOrder {
                finding.ranks.extend(turning_ranks);
            }
            if finding.rule != Rule::Wildcard && (is_avoidable || !is_of_first_run) {
                let mut shows_it = |schedule| {
                    let trial = trials
                        .run(schedule, Some(limit))
                        .ok()
                        .filter(|(trial, has_ended)| *has_ended && !trial.is_astray);
                    trial.is_some_and(|(mut trial, _)| {
                        with_failure(&mut trial).iter().any(|other| other.is_same_as(&finding))
                    })
                };
                let is_short_enough = plan.schedule.size() > SHORT_TOKEN.max(plan.changes.size())
                    && shows_it(&plan.changes);
                finding.token =
                    Some(if is_short_enough { plan.changes } else { plan.schedule }.token(ranks));
                finding.locations.extend(turning_points);
            }
            Some(finding)
        };
        self.sightings.into_iter().filter_map(conclude).collect()
    }
}

impl Check {
    /// The caller must have no other threads.
    pub fn run(self, warn: &dyn Fn(String)) -> Result<Verdict, String> {
        let Self { simulation, orders, assumes_buffering, suppressions } = self;
        let (ranks, runs_repeat) =
            (simulation.cluster.hosts.len() as u32, !simulation.counts_computation);
        let (schedule, input) = match &orders {
            Orders::Usual => (Schedule::default(), Input::AsItIs),
            Orders::Replayed(schedule) => (schedule.clone(), Input::AsItIs),
            Orders::Explored(_) => (
                Schedule::default(),
                Input::for_many_runs()
                    .map_err(|error| format!("cannot keep the input: {error}"))?,
            ),
        };
        let is_explored = !matches!(orders, Orders::Usual);
        let mut trials = Trials {
            simulation: Some(simulation),
            supervisor: Supervisor::new(),
            input,
            is_explored,
            assumes_buffering,
            warn,
        };
        let (start, mut harvest) = (Instant::now(), Harvest { runs_repeat, ..Harvest::default() });
        let (mut first_run, has_ended) = trials.run(&schedule, None)?;
        let limit = SLOWEST * start.elapsed() + LEEWAY;
        if first_run.is_astray
            || first_run.status == 0
                && !first_run.is_cut
                && !schedule.is_part_of(&Schedule::of(&first_run.choices))
        {
            return Err("the token does not fit this run: it is of another program, input or options, or the program does not repeat itself".into());
        }
        harvest.add(&Plan::default(), &mut first_run);
        let exploration = match orders {
            Orders::Explored(budget) => {
                let shortfall = match has_ended {
                    true => harvest.explore(&mut trials, &mut first_run, budget, start, limit)?,
                    false => Some(Shortfall::Unfinished),
                };
                Some(Exploration { runs: harvest.runs, shortfall })
            }
            _ => None,
        };
        let mut findings = harvest.into_findings(&mut trials, ranks, limit);
        locate(&mut findings);
        findings.sort_by_key(|finding| finding.rule.severity());
        let is_hidden = |finding: &mut Finding| {
            suppressions.iter().any(|suppression| suppression.covers(finding))
        };
        let suppressed = findings
            .extract_if(.., is_hidden)
            .filter(|finding| finding.rule != Rule::Wildcard)
            .count();
        let wildcards = findings.extract_if(.., |finding| finding.rule == Rule::Wildcard).collect();
        Ok(Verdict {
            ranks,
            findings,
            wildcards,
            suppressed,
            exploration,
            first_run,
            interruption: trials.supervisor.interruption(),
        })
    }
}
