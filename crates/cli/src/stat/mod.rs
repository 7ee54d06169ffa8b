//! `raddle stat`.

mod measure;
mod output;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use measure::{Measurement, Profile};
use output::Destinations;
use raddle_analysis::Rooflines;
use raddle_counters::regions::Folder;
use raddle_counters::{Catalog, Plan, Request, Scope, allow_many_files};
use raddle_launch::{Ending, Error, Launch, OpenMp, Placement, Rank, Supervisor, Watcher};
use raddle_report::stat::{plan_json, plan_text};
use raddle_results::Saved;
use raddle_text::units::parse_seconds;
use raddle_topology::CpuSet;
use raddle_topology::places::{Resolver, detail_for};
use raddle_topology::sysfs::Detail;
use watch::{Timeline, Watch};

use crate::common::{
    Json, Outcome, SUCCESS, complain, machine, print, save, status_of, tell, unless_failed,
};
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

struct Run<'a> {
    options: &'a Options,
    catalog: &'a Catalog,
    plan: &'a Plan,
    scope: &'a Scope,
    placement: &'a Placement,
    rank: Option<Rank>,
    to: &'a Destinations,
}

impl Run<'_> {
    fn supervised(&self) -> Outcome {
        if self.to.part.is_none() || self.options.command.is_empty() {
            return self.measure(Supervisor::new()).map(Ending::imitate);
        }
        let ending = Supervisor::shielded(|supervisor| {
            status_of(self.measure(supervisor).map(Ending::imitate))
        });
        ending
            .map(Ending::imitate)
            .map_err(|error| Error::Input(format!("cannot start a process: {error}")))
    }

    /// Counts that were asked for are not disturbed, by the probe or by further counters, unless that is asked for too.
    fn profile(&self) -> Result<Option<Profile>, Error> {
        let options = self.options;
        let is_plain = !options.names_events()
            && !options.markers
            && options.timeline.is_none()
            && !matches!(self.scope, Scope::Cpus(_));
        if options.no_profile
            || options.command.is_empty()
            || !(is_plain || options.profile || self.to.part.is_some())
        {
            return Ok(None);
        }
        // Shared units cannot tell one rank's traffic from another's.
        let is_alone = self.rank.is_none_or(|rank| rank.local.is_some_and(|local| local.1 == 1));
        let rooflines = is_plain.then(|| match is_alone && self.catalog.has_core_pmu() {
            true => Rooflines::new(&Catalog::live(&options.tables.events_dir, true)?),
            false => Rooflines::new(self.catalog),
        });
        Profile::new(rooflines).map(Some)
    }

    fn measure(&self, supervisor: Supervisor) -> Result<Ending, Error> {
        let Self { options, catalog, plan, scope, to, rank, .. } = *self;
        let (restore_limit, speaks_for_node) =
            (allow_many_files(), rank.is_none_or(|rank| rank.is_first_on_node()));
        let markers = options
            .markers
            .then(|| Folder::new(plan, speaks_for_node))
            .transpose()
            .map_err(Error::Input)?;
        markers.iter().for_each(Folder::bequeath);
        let is_saved = to.json.is_some() || to.part.is_some();
        let timeline = options
            .timeline
            .map(|interval| Timeline::new(interval, to.is_csv, to.report.as_deref(), is_saved))
            .transpose()?;
        // With markers the program opens counters itself, and keeps the higher limit.
        let mut watch = Watch::new(
            catalog,
            plan,
            scope,
            (!options.markers).then_some(&restore_limit),
            options.pid,
            timeline,
        );
        watch.speaks_for_node = speaks_for_node;
        let (subject, profile, part) =
            (options.subject(scope), self.profile()?, to.part.as_deref());
        let mut run = Measurement {
            catalog,
            plan,
            subject,
            rank,
            watch,
            markers,
            profile,
            is_saved,
            part,
            checkpoint: None,
        };
        let ending = if options.command.is_empty() {
            run.watch
                .attach(-1)
                .map_err(|cause| Error::Input(format!("cannot count {}: {cause}", run.subject)))?;
            supervisor.idle(|| run.watch.wake_without_program(options.duration));
            Ending::Status(SUCCESS)
        } else {
            let launch = Launch {
                command: &options.command,
                placement: self.placement,
                openmp: options.launching.omp.into(),
            };
            launch.watch(&supervisor, &run.instruments(), &mut run, |line| complain(line.into()))?
        };
        let mut stat = run.result(true);
        stat.failure = match ending {
            Ending::Status(SUCCESS) => None,
            Ending::Status(status) => Some(format!("the program exited with {status}")),
            Ending::Signal(signal) => Some(format!("signal {signal} ended the program")),
        };
        let notes = [
            (
                options.markers && stat.regions.is_empty(),
                "the program entered no region; LIKWID's markers need -DLIKWID_PERFMON, and its shared library",
            ),
            (
                matches!(scope, Scope::Threads)
                    && !options.markers
                    && options.pid.is_none()
                    && options.names_events(),
                "--pin or --each-thread counts each hardware thread apart",
            ),
            (
                run.profile.is_some() && OpenMp::from(options.launching.omp) == OpenMp::Native,
                "OpenMP regions are unavailable on the program's own runtime; leave out --omp native",
            ),
        ];
        stat.notes.extend(notes.into_iter().filter(|note| note.0).map(|note| note.1.into()));
        let stat = stat.into();
        let saved = run.save_part(&stat).and(run.watch.finish());
        drop((run, supervisor));
        unless_failed(ending != Ending::Status(SUCCESS), self.report(&stat).and(saved))
            .map(|()| ending)
    }

    fn report(&self, stat: &Saved) -> Result<(), Error> {
        let (to, has_timeline) = (self.to, self.options.timeline.is_some());
        let text = if to.is_csv && !has_timeline {
            raddle_report::csv(stat)
        } else {
            raddle_report::text(stat, self.options.each_thread)
        };
        let written = to
            .report
            .iter()
            .filter(|_| !has_timeline)
            .try_for_each(|path| save(path, |out| out.write_all(text.as_bytes())));
        match (&to.part, self.rank) {
            (Some(part), Some(Rank { number: 0, .. })) => complain(format!(
                "to see all ranks, run: raddle report {:?}",
                part.parent().unwrap_or(part)
            )),
            (Some(_), Some(_)) => {}
            _ if to.report.is_none() || has_timeline => tell(&text),
            _ => {}
        }
        Json { json: to.json.clone() }.save_result(stat).and(written)
    }
}
