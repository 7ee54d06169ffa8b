//! `raddle stat`.

mod watch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use raddle_counters::regions::Folder;
use raddle_counters::{Catalog, Plan, Request, Scope, allow_many_files};
use raddle_launch::{Ending, Error, Launch, Placement, Supervisor, Watcher};
use raddle_report::stat::{plan_json, plan_text};
use raddle_results::Stat;
use raddle_topology::sysfs::Detail;
use raddle_topology::{CpuSet, places::Resolver};
use watch::{Timeline, Watch};

use crate::common::{
    Json, Outcome, SUCCESS, check_destination, complain, machine, print, save, tell, unless_failed,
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
    /// Write the report to this file, as CSV or JSON if it is named so; %h, %p, %r and %j are the host, process, rank and job
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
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
    let text = text.to_ascii_lowercase();
    let units = [("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("min", 60.0), ("h", 3600.0)];
    let seconds = units.iter().find_map(|(unit, scale)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale)
    });
    seconds
        .filter(|seconds| (SHORTEST_INTERVAL..1e9).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("expected a time from 1ms with its unit, such as 100ms or 2s")
}

/// With LIKWID's placeholders filled in.
fn output_path(pattern: &str) -> PathBuf {
    let variable = |names: &[&str]| {
        names.iter().find_map(|name| std::env::var(name).ok()).unwrap_or("0".into())
    };
    let host = || std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let filled =
        pattern.replace("%h", host().trim()).replace("%p", &std::process::id().to_string());
    filled
        .replace("%r", &variable(&["PMI_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"]))
        .replace("%j", &variable(&["SLURM_JOB_ID", "PBS_JOBID"]))
        .into()
}

impl Options {
    pub fn execute(mut self) -> Outcome {
        let mut output = self.output.as_deref().map(output_path);
        let is_named = |path: &Path, extension| {
            path.extension().is_some_and(|its| its.eq_ignore_ascii_case(extension))
        };
        self.csv |= output.as_deref().is_some_and(|path| is_named(path, "csv"));
        self.json.json =
            self.json.json.take().or_else(|| output.take_if(|path| is_named(path, "json")));
        [&output, &self.json.json]
            .into_iter()
            .flatten()
            .try_for_each(|path| check_destination(path))?;

        let request = Request { groups: self.groups.clone(), events: self.events.clone() };
        let (catalog, placement) = match &self.launching.input {
            Some(source) => {
                let machine = machine(Some(source), Detail::Pmus)?;
                let placement = self.launching.placing.on(&machine)?;
                (Catalog::of(machine, &self.tables.events_dir), placement)
            }
            None => (
                Catalog::live(
                    &self.tables.events_dir,
                    request.groups.len() + request.events.len() > 0,
                ),
                self.launching.placing.here()?,
            ),
        };
        let catalog = catalog.map_err(Error::Input)?;
        let scope = self.scope(&catalog, &placement)?;
        let plan = Plan::new(&catalog, &request, &scope).map_err(Error::Input)?;
        if !self.launching.dry_run {
            return self.count(&catalog, &plan, &scope, &placement, output.as_deref());
        }
        if self.json.json.as_deref() != Some(Path::new("-")) {
            print(|out| out.write_all(plan_text(&plan, &scope).as_bytes()))?;
        }
        self.json.save("raddle-stat-plan", || plan_json(&plan, &scope)).map(|()| SUCCESS)
    }

    fn scope(&self, catalog: &Catalog, placement: &Placement) -> Result<Scope, Error> {
        let (all, pinned) = (catalog.cpus(), placement.pinned_cpus());
        Ok(match &self.cpus {
            Some(expression) => {
                let machine = machine(self.launching.input.as_deref(), Detail::Devices)?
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

    fn count(
        &self,
        catalog: &Catalog,
        plan: &Plan,
        scope: &Scope,
        placement: &Placement,
        output: Option<&Path>,
    ) -> Outcome {
        let (supervisor, restore_limit) = (Supervisor::new(), allow_many_files());
        let folder = self.markers.then(|| Folder::new(plan)).transpose().map_err(Error::Input)?;
        folder.iter().for_each(Folder::bequeath);
        let timeline = self
            .timeline
            .map(|interval| Timeline::new(interval, self.csv, output, self.json.json.is_some()))
            .transpose()?;
        // With markers the program opens counters itself, and keeps the higher limit.
        let mut watch = Watch::new(
            catalog,
            plan,
            scope,
            (!self.markers).then_some(&restore_limit),
            self.pid,
            timeline,
        );
        let ending = if self.command.is_empty() {
            watch.attach(-1).map_err(|cause| {
                Error::Input(format!("cannot count {}: {cause}", self.subject(scope)))
            })?;
            supervisor.idle(|| watch.wake_without_program(self.duration));
            Ending::Status(SUCCESS)
        } else {
            let launch =
                Launch { command: &self.command, placement, openmp: self.launching.omp.into() };
            launch.watch(&supervisor, folder.as_ref().map(Folder::path), &mut watch, |line| {
                complain(line.into())
            })?
        };
        let mut result = watch.finish();
        let regions = folder.map(|folder| folder.regions(catalog)).unwrap_or_default();
        drop(supervisor);
        if self.markers && regions.is_empty() {
            result.notes.push("the program entered no region; LIKWID's markers need -DLIKWID_PERFMON, and its shared library".into());
        } else if matches!(scope, Scope::Threads) && !self.markers && self.pid.is_none() {
            result.notes.push("--pin or --each-thread counts each hardware thread apart".into());
        }
        let stat = Stat {
            subject: self.subject(scope),
            processor: catalog.processor_name().into(),
            processor_type: catalog.table_name().map(Into::into),
            seconds: result.seconds,
            whole: result.sheet.unwrap_or_default(),
            regions: regions
                .into_iter()
                .map(|region| raddle_analysis::counts::region(plan, region))
                .collect(),
            notes: result.notes,
            timeline: result.intervals,
            ..Stat::default()
        }
        .into();
        let text = if self.csv && self.timeline.is_none() {
            raddle_report::csv(&stat)
        } else {
            raddle_report::text(&stat, self.each_thread)
        };
        let written = match output.filter(|_| self.timeline.is_none()) {
            Some(path) => save(path, |out| out.write_all(text.as_bytes())),
            None => {
                tell(&text);
                result.written
            }
        };
        unless_failed(
            ending != Ending::Status(SUCCESS),
            self.json.save_result(&stat).and(written),
        )?;
        Ok(ending.imitate())
    }
}
