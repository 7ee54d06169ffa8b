//! Each checked run is a child, since a run takes over its process. It writes each finding down at once,
//! so that none is lost if it is interrupted, or if a rank's wild pointer ends it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::time::Duration;

use raddle_launch::{Ending, Supervisor, without_write_signals};
use raddle_mpi_check::{Finding, Schedule, Settings, Trial};
use serde::{Deserialize, Serialize};

use crate::Simulation;
use crate::child::{self, BAD_INPUT, Manner};
use crate::input::Input;

#[derive(Serialize, Deserialize)]
enum Line {
    Found(Finding),
    Ended(Result<Trial, String>),
}

pub(super) struct Trials<'a> {
    /// Each child takes its own copy.
    pub(super) simulation: Option<Simulation>,
    pub(super) supervisor: Supervisor,
    pub(super) input: Input,
    pub(super) is_explored: bool,
    pub(super) assumes_buffering: bool,
    pub(super) warn: &'a dyn Fn(String),
}

fn write_line(mut file: &File, line: &Line) {
    // What is missing is noticed by the reader.
    let _ =
        without_write_signals(|| file.write_all((serde_json::to_string(line)? + "\n").as_bytes()));
}

impl Trials<'_> {
    /// Only a run without a time `limit` shows its output. Also returns whether it came to its own end.
    pub(super) fn run(
        &mut self,
        schedule: &Schedule,
        limit: Option<Duration>,
    ) -> Result<(Trial, bool), String> {
        let (file, ending) = self
            .run_child(schedule, limit)
            .map_err(|error| format!("cannot start a run: {error}"))?;
        let mut findings = Vec::new();
        for line in
            BufReader::new(file).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
        {
            match line {
                Line::Found(finding) => findings.push(finding),
                Line::Ended(trial) => return trial.map(|trial| (trial, true)),
            }
        }
        let failure = match ending {
            _ if self.supervisor.interruption().is_some() => "the run was interrupted".into(),
            Ending::Signal(signal) => format!("the ranks' process was ended by signal {signal}"),
            _ => format!("the ranks' process ended with status {}", ending.shell_status()),
        };
        Ok((
            Trial {
                findings,
                used_mpi: true,
                status: ending.shell_status(),
                failure: Some(failure),
                ..Trial::default()
            },
            false,
        ))
    }

    fn run_child(
        &mut self,
        schedule: &Schedule,
        limit: Option<Duration>,
    ) -> io::Result<(File, Ending)> {
        let manner = Manner { is_first: limit.is_none(), shows_output: limit.is_none(), limit };
        child::run(&self.supervisor, &mut self.input, manner, self.warn, |file| {
            let settings = Settings {
                schedule: schedule.clone(),
                is_explored: self.is_explored,
                assumes_buffering: self.assumes_buffering,
                on_finding: Box::new(|finding| write_line(file, &Line::Found(finding.clone()))),
            };
            let outcome = self
                .simulation
                .take()
                .expect("only children take it")
                .run_with(Some(settings), self.warn);
            let trial = outcome.map(|(mut run, trial)| {
                let trial = trial.expect("it is checked");
                match run.losses.pop().filter(|_| trial.status == 0) {
                    Some(loss) => Trial { status: BAD_INPUT, failure: Some(loss), ..trial },
                    None => trial,
                }
            });
            write_line(file, &Line::Ended(trial));
            Ok(())
        })
    }
}
