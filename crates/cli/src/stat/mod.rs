//! `raddle stat`.

mod measure;
mod output;
mod run;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use output::Destinations;
use raddle_counters::{Catalog, Plan, Request, Scope};
use raddle_launch::{Error, Placement, Rank};
use raddle_report::stat::{plan_json, plan_text};
use raddle_text::units::parse_seconds;
use raddle_topology::CpuSet;
use raddle_topology::places::{Resolver, detail_for};
use raddle_topology::sysfs::Detail;
use run::Run;

use crate::common::{Json, Outcome, SUCCESS, machine, print};
use crate::events::Tables;
use crate::run::Launching;

/// Counting each CPU apart gives each thread a counter for each, so on a larger machine it must be asked for.
const MOST_CPUS_APART: usize = 64;
const SHORTEST_INTERVAL: f64 = 1e-3;

#[derive(clap::Args)]
#[command(mut_arg("json", |json| json.num_args(0..=1).default_missing_value("-")))]
pub struct Options {
    /// A group such as MEM or FLOPS_DP, a LIKWID group file, or a list of events
    #[arg(short, long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// Events, with commas between them: names, pmu/term=value/, or mem:ADDRESS:w
    #[arg(short, long, value_name = "EVENTS")]
    events: Vec<String>,
    /// Count the regions that the program marks, with raddle's calls or LIKWID's
    #[arg(short, long, alias = "marker", conflicts_with_all = ["timeline", "pid", "node", "cpus"])]
    markers: bool,
    /// Show the counts of each interval, such as 100ms, as they come
    #[arg(short, long, value_name = "INTERVAL", value_parser = interval)]
    timeline: Option<Duration>,
    /// Count all that runs on the node
    #[arg(short = 'a', long)]
    node: bool,
    /// Count all that runs on these CPUs
    #[arg(short, long, value_name = "EXPR")]
    cpus: Option<String>,
    /// Count a running process
    #[arg(short, long, conflicts_with_all = ["node", "cpus", "command", "pin", "mem"])]
    pid: Option<u32>,
    /// With no program, count for this long; -p, -a and -c otherwise go on until Ctrl-C
    #[arg(short = 'S', long, value_name = "TIME", value_parser = interval, conflicts_with_all = ["command", "markers"])]
    duration: Option<Duration>,
    /// Count and show each hardware thread, however many there are
    #[arg(long)]
    each_thread: bool,
    /// Time OpenMP regions and MPI calls even with -g, -e, -m or -t
    #[arg(long, requires = "command")]
    profile: bool,
    /// Only count, and time no regions or calls
    #[arg(long, conflicts_with = "profile")]
    no_profile: bool,
    /// Write the report to a file, as CSV or JSON if it is named so, or each rank's result into a folder; %h, %p, %r and %j are the host, process, rank and job
    #[arg(short, long, value_name = "FILE|DIR")]
    output: Option<PathBuf>,
    /// Report as CSV, in LIKWID's layout
    #[arg(short = 'O', long)]
    csv: bool,
    /// LIKWID needs this to take counters that are in use
    #[arg(short, long, hide = true)]
    force: bool,
    #[command(flatten)]
    json: Json,
    #[command(flatten)]
    tables: Tables,
    #[command(flatten)]
    launching: Launching,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required_unless_present_any = ["dry_run", "pid", "node", "cpus", "duration"], trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    parse_seconds(text)
        .filter(|seconds| (SHORTEST_INTERVAL..1e9).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("expected a time from 1ms with its unit, such as 100ms or 2s")
}

impl Options {
    pub fn execute(self) -> Outcome {
        let rank = Rank::of_this_process();
        let to = Destinations::new(
            self.output.as_deref(),
            self.json.json.as_deref(),
            self.csv,
            rank.as_ref(),
        )?;
        let request = Request { groups: self.groups.clone(), events: self.events.clone() };
        let (catalog, placement) = match &self.launching.input {
            Some(source) => {
                let machine = machine(Some(source), Detail::Pmus)?;
                let placement = self.launching.placing.on(&machine)?;
                (Catalog::of(machine, &self.tables.events_dir), placement)
            }
            None => (
                Catalog::live(&self.tables.events_dir, self.names_events()),
                self.launching.placing.here()?,
            ),
        };
        let catalog = catalog.map_err(Error::Input)?;
        let scope = self.scope(&catalog, &placement)?;
        let plan = Plan::new(&catalog, &request, &scope).map_err(Error::Input)?;
        if !self.launching.dry_run {
            let run = Run {
                options: &self,
                catalog: &catalog,
                plan: &plan,
                scope: &scope,
                placement: &placement,
                rank,
                to: &to,
            };
            return run.supervised();
        }
        if !self.json.takes_stdout() {
            print(|out| out.write_all(plan_text(&plan, &scope).as_bytes()))?;
        }
        self.json.save("raddle-stat-plan", || plan_json(&plan, &scope)).map(|()| SUCCESS)
    }

    fn scope(&self, catalog: &Catalog, placement: &Placement) -> Result<Scope, Error> {
        let (all, pinned) = (catalog.cpus(), placement.pinned_cpus());
        Ok(match &self.cpus {
            Some(expression) => {
                let machine =
                    machine(self.launching.input.as_deref(), detail_for([&**expression]))?
                        .with_allowance(all, None);
                let places = Resolver::strict(all, &|| &machine).resolve(expression);
                Scope::Cpus(CpuSet::from_iter(
                    places.map_err(|fault| Error::Input(format!("--cpus: {fault}")))?.concat(),
                ))
            }
            None if self.node => Scope::Cpus(all.clone()),
            None if self.markers || self.pid.is_some() => Scope::Threads,
            None if self.duration.is_some() => Scope::Cpus(pinned.unwrap_or(all).clone()),
            None if pinned.is_some() || self.each_thread || all.len() <= MOST_CPUS_APART => {
                Scope::ThreadsOn(pinned.unwrap_or(all).clone())
            }
            None => Scope::Threads,
        })
    }

    fn subject(&self, scope: &Scope) -> String {
        match (scope, self.pid) {
            (Scope::Cpus(cpus), _) => format!("all that ran on CPUs {cpus}"),
            (_, Some(process)) => format!("process {process}"),
            _ => self.command[0].to_string_lossy().into(),
        }
    }

    fn names_events(&self) -> bool {
        self.groups.len() + self.events.len() > 0
    }
}
