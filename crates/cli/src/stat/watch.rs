//! What `raddle stat` does while it counts.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use raddle_analysis::counts;
use raddle_counters::{Catalog, Counting, Plan, Scope, Snapshot};
use raddle_launch::{Error, Watcher};
use raddle_report::stat::{timeline_csv, timeline_csv_heading, timeline_heading, timeline_line};
use raddle_results::Interval;
use raddle_results::counts::Sheet;

/// How soon the end of a process that is not our child is seen.
const POLL: Duration = Duration::from_millis(10);

pub struct Timeline {
    interval: Duration,
    is_csv: bool,
    path: PathBuf,
    out: Box<dyn Write>,
    written: io::Result<()>,
    /// None unless they are wanted.
    intervals: Option<Vec<Interval>>,
    last: Option<Snapshot>,
    due: Duration,
}

pub struct Watch<'a> {
    catalog: &'a Catalog,
    plan: &'a Plan,
    scope: &'a Scope,
    /// None if the program does the counting.
    restore_limit: Option<&'a dyn Fn()>,
    process: Option<u32>,
    timeline: Option<Timeline>,
    counting: Counting,
    /// Of the ranks of a node, only one counts what they share.
    pub speaks_for_node: bool,
    pub origin: Instant,
    first: Snapshot,
}

pub struct Counted {
    pub seconds: f64,
    pub sheet: Option<Sheet>,
    pub notes: Vec<String>,
    pub intervals: Vec<Interval>,
}

impl Timeline {
    pub fn new(
        interval: Duration,
        is_csv: bool,
        output: Option<&Path>,
        keeps_intervals: bool,
    ) -> Result<Self, Error> {
        let out: Box<dyn Write> = match output {
            None => Box::new(io::stderr()),
            Some(path) if path == "-" => Box::new(io::stdout()),
            Some(path) => Box::new(
                File::create(path).map_err(|source| Error::Write { path: path.into(), source })?,
            ),
        };
        let path = output.unwrap_or(Path::new("standard error")).into();
        Ok(Self {
            interval,
            is_csv,
            path,
            out,
            written: Ok(()),
            intervals: keeps_intervals.then(Vec::new),
            last: None,
            due: interval,
        })
    }
}

impl<'a> Watch<'a> {
    pub fn new(
        catalog: &'a Catalog,
        plan: &'a Plan,
        scope: &'a Scope,
        restore_limit: Option<&'a dyn Fn()>,
        process: Option<u32>,
        timeline: Option<Timeline>,
    ) -> Self {
        Self {
            catalog,
            plan,
            scope,
            restore_limit,
            process,
            timeline,
            counting: Counting::default(),
            speaks_for_node: true,
            origin: Instant::now(),
            first: Snapshot::default(),
        }
    }

    /// Rates are over the time that has really passed, however late this is.
    fn end_interval(&mut self, now: Snapshot) {
        let Some(timeline) = &mut self.timeline else { return };
        let (seconds, is_first) = (now.seconds - self.first.seconds, timeline.last.is_none());
        let counted = now.since(timeline.last.as_ref().unwrap_or(&self.first));
        let sheet = counts::sheet(self.plan, &self.counting.sheet(self.plan, &counted));
        let heading = is_first.then(|| {
            if timeline.is_csv { timeline_csv_heading(&sheet) } else { timeline_heading(&sheet) }
        });
        let line = if timeline.is_csv {
            timeline_csv(seconds, &sheet)
        } else {
            timeline_line(seconds, &sheet)
        };
        if timeline.written.is_ok() {
            timeline.written =
                timeline.out.write_all((heading.unwrap_or_default() + &line).as_bytes());
        }
        if let Some(intervals) = &mut timeline.intervals {
            intervals.push(Interval {
                end_s: seconds,
                interval_s: counted.seconds,
                sheet: counts::without_threads(sheet),
            });
        }
        timeline.last = Some(now);
    }

    /// None once the time is up, or the process has ended.
    pub fn wake_without_program(&mut self, duration: Option<Duration>) -> Option<Instant> {
        let is_alive = |process| {
            let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
            // The main thread may end before the others.
            !(status.is_empty()
                || status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
        };
        let (now, end) = (Instant::now(), duration.map(|duration| self.origin + duration));
        if end.is_some_and(|end| end <= now) || !self.process.is_none_or(is_alive) {
            return None;
        }
        [self.wake(), end, Some(now + if self.process.is_some() { POLL } else { 1000 * POLL })]
            .into_iter()
            .flatten()
            .min()
    }

    /// Whether it counts all that runs on the node.
    pub fn is_of_node(&self) -> bool {
        matches!(self.scope, Scope::Cpus(cpus) if cpus == self.catalog.cpus())
    }

    /// So far.
    pub fn counted(&mut self, has_ended: bool) -> Counted {
        let last = self.counting.read(self.origin);
        let counted = last.since(&self.first);
        if has_ended {
            self.end_interval(last);
        }
        let elsewhere = self.counting.share_elsewhere(self.plan, &counted);
        let note = (elsewhere > 0.01).then(|| format!("the program left its CPUs, and {:.0}% of its time is not counted; run it without --pin", 100.0 * elsewhere));
        Counted {
            seconds: counted.seconds,
            sheet: self
                .restore_limit
                .map(|_| counts::sheet(self.plan, &self.counting.sheet(self.plan, &counted))),
            notes: Vec::from_iter(note),
            intervals: self
                .timeline
                .as_ref()
                .and_then(|timeline| timeline.intervals.clone())
                .unwrap_or_default(),
        }
    }

    /// How writing the timeline went.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.timeline.take().map_or(Ok(()), |Timeline { written, path, .. }| {
            written.map_err(|source| Error::Write { path, source })
        })
    }
}

impl Watcher for Watch<'_> {
    fn prepare_child(&self) {
        self.restore_limit.inspect(|restore| restore());
    }

    fn attach(&mut self, child: i32) -> Result<(), String> {
        if self.restore_limit.is_some() && (self.speaks_for_node || !self.is_of_node()) {
            if self.speaks_for_node {
                self.counting = Counting::of_shared_units(self.plan)?;
            }
            match self.process {
                Some(process) => self.counting.add_process(self.plan, process)?,
                None => self.counting.add_scope(self.catalog, self.plan, self.scope, child)?,
            }
        }
        self.origin = Instant::now();
        self.first = self.counting.read(self.origin);
        Ok(())
    }

    fn wake(&mut self) -> Option<Instant> {
        if self.timeline.as_ref()?.due <= self.origin.elapsed() {
            self.end_interval(self.counting.read(self.origin));
            let Timeline { due, interval, .. } = self.timeline.as_mut()?;
            // Intervals that were missed are not made up for.
            *due = interval
                .mul_f64((self.origin.elapsed().div_duration_f64(*interval) + 0.5).floor() + 1.0);
        }
        Some(self.origin + self.timeline.as_ref()?.due)
    }
}
