//! `raddle check`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use raddle_launch::Error;
use raddle_sim::Simulation;
use raddle_sim::check::{Budget, Check, Orders, Rule, Schedule, Suppression};
use raddle_text::Text;

use crate::cluster::{Compute, Hosting, Packing};
use crate::common::{
    FINDINGS, Json, Outcome, SUCCESS, check_destination, complain, save, tell, unless_failed,
};

/// With computation off, a loop that works until some time has passed must still end soon.
const CLOCK_STEP: f64 = 1e-4;

#[derive(Args)]
pub struct Options {
    /// The number of ranks; without it, as many as the host file or the token has
    #[arg(short = 'n', long, value_name = "N", required_unless_present_any = ["hostfile", "replay"], value_parser = clap::value_parser!(u32).range(1..))]
    ranks: Option<u32>,
    /// Exit with 66 on a warning too
    #[arg(long)]
    strict: bool,
    /// Run again for each other way that wildcard receives can match
    #[arg(long)]
    explore: bool,
    /// The most runs that --explore makes
    #[arg(long, value_name = "N", default_value_t = 1000, requires = "explore", value_parser = clap::value_parser!(u32).range(1..))]
    max_runs: u32,
    /// The time after which --explore starts no more runs
    #[arg(long, value_name = "SECONDS", default_value_t = 60, requires = "explore")]
    max_seconds: u64,
    /// Run the order that a finding names
    #[arg(long, value_name = "TOKEN", conflicts_with = "explore", value_parser = Schedule::parse)]
    replay: Option<(u32, Schedule)>,
    /// Take it that MPI buffers every standard send, and lets collectives return early
    #[arg(long)]
    assume_buffering: bool,
    /// Hide findings of a kind, or *, in a library, source file or function, such as 'leak:libsolver.so'
    #[arg(long, value_name = "KIND:PATTERN")]
    suppress: Vec<Suppression>,
    /// A file with one of those on each line
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
    /// Write the findings to this file as SARIF too
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    #[command(flatten)]
    json: Json,
    /// What computation costs [default: off]
    #[arg(long, value_name = "HOW")]
    compute: Option<Compute>,
    #[command(flatten)]
    hosting: Hosting,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Options {
    pub fn execute(mut self) -> Outcome {
        [&self.sarif, &self.json.json]
            .into_iter()
            .flatten()
            .try_for_each(|path| check_destination(path))?;
        let verdict = self.check()?.run(&complain).map_err(Error::Input)?;
        let result = verdict.result();
        let failing = result.count("error") + if self.strict { result.count("warning") } else { 0 };
        let status = if failing > 0 { FINDINGS } else { verdict.first_run.status };
        let sarif = self.sarif.iter().try_for_each(|path| {
            let rules: Vec<_> = Rule::ALL
                .iter()
                .map(|rule| [rule.name(), rule.severity().name(), rule.summary()])
                .collect();
            save(path, |out| writeln!(out, "{:#}", raddle_report::check::sarif(&result, &rules)))
        });
        let result = result.into();
        tell(&raddle_report::text(&result, false));
        unless_failed(status != SUCCESS, self.json.save_result(&result).and(sarif))?;
        Ok(verdict.interruption.map_or(status, |ending| ending.imitate()))
    }

    fn check(&mut self) -> Result<Check, Error> {
        let mut suppressions = self.suppress.clone();
        for path in &self.suppressions {
            let parsed = Text::read_even_if_empty(path)
                .and_then(|text| Suppression::parse_all(&text.name, &text.content));
            suppressions.extend(parsed.map_err(Error::Input)?);
        }
        let (token_ranks, schedule) = self.replay.take().unzip();
        if let Some((ours, its)) = self.ranks.zip(token_ranks).filter(|(ours, its)| ours != its) {
            return Err(Error::Input(format!("the token is of {its} ranks, and not {ours}")));
        }
        let budget = Budget { runs: self.max_runs, time: Duration::from_secs(self.max_seconds) };
        // SMPI's setting for its model checker.
        let is_ours = |setting: &mut String| {
            ["smpi/buffering:zero", "smpi/buffering:infty"].contains(&setting.as_str())
        };
        let buffering = self.hosting.cfg.extract_if(.., is_ours).last();
        let mut cluster =
            self.hosting.cluster(self.ranks.or(token_ranks), None, Packing::OneNode)?;
        let counts_computation = self.compute == Some(Compute::Measured);
        if !counts_computation {
            cluster.model.clock_step = CLOCK_STEP;
        }
        let subject = self.hosting.program(&self.command, None, Default::default())?;
        Ok(Check {
            simulation: Simulation {
                subject,
                cluster,
                counts_computation,
                traffic: None,
                timeline_events: None,
                trace: None,
            },
            orders: schedule.map(Orders::Replayed).unwrap_or(if self.explore {
                Orders::Explored(budget)
            } else {
                Orders::Usual
            }),
            assumes_buffering: self.assume_buffering
                || buffering.is_some_and(|setting| setting.ends_with("infty")),
            suppressions,
        })
    }
}
