//! `raddle stat` once its plan is made: running what is counted, and handing over the result.

use raddle_analysis::Rooflines;
use raddle_counters::regions::Folder;
use raddle_counters::{Catalog, Plan, Scope, allow_many_files};
use raddle_launch::{Ending, Error, Launch, OpenMp, Placement, Rank, Supervisor, Watcher};
use raddle_results::Saved;

use super::Options;
use super::measure::{Measurement, Profile};
use super::output::Destinations;
use super::watch::{Timeline, Watch};
use crate::common::{Json, Outcome, SUCCESS, complain, save, status_of, tell, unless_failed};

pub struct Run<'a> {
    pub options: &'a Options,
    pub catalog: &'a Catalog,
    pub plan: &'a Plan,
    pub scope: &'a Scope,
    pub placement: &'a Placement,
    pub rank: Option<Rank>,
    pub to: &'a Destinations,
}

impl Run<'_> {
    pub fn supervised(&self) -> Outcome {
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
