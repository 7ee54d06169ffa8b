//! One run under `raddle stat`: its counts, its markers and its profile, made into a result.

use std::cell::OnceCell;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use raddle_analysis::{Reader, Rooflines, Setting, Sources, counts};
use raddle_counters::regions::Folder;
use raddle_counters::{Catalog, Plan};
use raddle_launch::profiling::Profiling;
use raddle_launch::{Error, Instruments, Rank, Watcher};
use raddle_results::{Part, Saved, Stat};
use raddle_topology::sysfs::Detail;
use raddle_topology::{CpuSet, Machine};

use super::output::host;
use super::watch::Watch;
use crate::common::save;

/// Of the timeline, for all ranks together.
const MOST_LANES: u32 = 64;
/// A part is saved after this time, and then each time that the run has become three times as long.
const FIRST_CHECKPOINT: Duration = Duration::from_secs(2);
const LONGEST_UNSAVED: Duration = Duration::from_secs(1800);

pub struct Profile {
    profiling: Profiling,
    /// None if they were not asked for.
    rooflines: Option<Result<Rooflines, String>>,
    sources: Sources,
    /// The allowance before any pinning.
    allowed: CpuSet,
}

pub struct Measurement<'a> {
    pub catalog: &'a Catalog,
    pub plan: &'a Plan,
    pub subject: String,
    pub rank: Option<Rank>,
    pub watch: Watch<'a>,
    pub markers: Option<Folder>,
    pub profile: Option<Profile>,
    /// Whether the result is saved, and so needs what only `raddle report` shows.
    pub is_saved: bool,
    /// Where to save it along the way, in case we are killed.
    pub part: Option<&'a Path>,
    pub checkpoint: Option<Instant>,
}

impl Profile {
    pub fn new(rooflines: Option<Result<Rooflines, String>>) -> Result<Self, Error> {
        Ok(Self {
            profiling: Profiling::new()?,
            rooflines,
            sources: Sources::default(),
            allowed: Machine::allowance().map_err(Error::Input)?,
        })
    }

    fn add_to(
        &mut self,
        stat: &mut Stat,
        catalog: &Catalog,
        rank: Option<Rank>,
        has_ended: bool,
        is_saved: bool,
    ) {
        let (observed, host, machine) =
            (self.profiling.observed(has_ended), host(), OnceCell::new());
        let is_pictured = is_saved && rank.is_none_or(|rank| rank.number == 0);
        let detail = if is_pictured { Detail::Devices } else { Detail::Cpus };
        let machine = || {
            machine
                .get_or_init(|| {
                    Machine::live(detail, &self.allowed, drop).ok().map(Machine::with_measurements)
                })
                .as_ref()
        };
        let setting = Setting {
            host: &host,
            rank: rank.map(|rank| rank.number),
            ranks_on_node: rank.and_then(|rank| rank.local).map_or(1, |local| local.1),
            seconds: stat.seconds,
            rooflines: self
                .rooflines
                .iter()
                .flatten()
                .flat_map(|rooflines| rooflines.places(catalog))
                .collect(),
            machine: &machine,
        };
        let reader = Reader::new(&observed, &mut self.sources);
        stat.processes = reader.processes(&setting);
        let profile = stat.profile.insert(raddle_analysis::profile(&stat.processes, stat.seconds));
        if let Some(Err(cause)) = self.rooflines.as_ref().filter(|_| !profile.regions.is_empty()) {
            let is_told = stat
                .whole
                .rows()
                .filter_map(|row| row.unavailable.as_deref())
                .any(|told| cause.ends_with(told));
            stat.notes.push(if is_told {
                "the roofline is unavailable too".into()
            } else {
                format!("the roofline is unavailable: {cause}")
            });
        }
        stat.notes.extend(observed.notes.iter().cloned());
        if is_saved && rank.is_none_or(|rank| rank.number < MOST_LANES) {
            let ranks = rank.map_or(1, |rank| rank.of.unwrap_or(MOST_LANES).clamp(1, MOST_LANES));
            stat.activity = reader.timeline(&setting, (MOST_LANES / ranks) as usize);
        }
        stat.machine = is_pictured.then(machine).flatten().map(|machine| (**machine).clone());
    }
}

impl Measurement<'_> {
    pub fn instruments(&self) -> Instruments {
        let rooflines =
            self.profile.as_ref().and_then(|profile| profile.rooflines.as_ref()?.as_ref().ok());
        Instruments::new(
            self.markers.as_ref().map(Folder::path),
            self.profile.as_ref().map(|profile| &profile.profiling),
            rooflines.map(Rooflines::path),
        )
    }

    pub fn result(&mut self, has_ended: bool) -> Stat {
        let counted = self.watch.counted(has_ended);
        let regions = self.markers.iter().flat_map(|folder| folder.regions(self.catalog));
        let mut stat = Stat {
            subject: self.subject.clone(),
            processor: self.catalog.processor_name().into(),
            processor_type: self.catalog.table_name().map(Into::into),
            seconds: counted.seconds,
            started_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
                - self.watch.origin.elapsed().as_secs_f64(),
            part: self.rank.map(|rank| Part {
                rank: rank.number,
                ranks: rank.of,
                finished: has_ended,
            }),
            notes: counted.notes,
            whole: counted.sheet.unwrap_or_default(),
            regions: regions.map(|region| counts::region(self.plan, region)).collect(),
            timeline: counted.intervals,
            ..Stat::default()
        };
        if !self.watch.speaks_for_node {
            let sheets = [&mut stat.whole]
                .into_iter()
                .chain(stat.regions.iter_mut().map(|region| &mut region.sheet));
            sheets.for_each(|sheet| counts::leave_to_first_rank(sheet, self.watch.is_of_node()));
        }
        if let Some(profile) = &mut self.profile {
            profile.add_to(&mut stat, self.catalog, self.rank, has_ended, self.is_saved);
        }
        stat
    }

    pub fn save_part(&self, result: &Saved) -> Result<(), Error> {
        self.part.iter().try_for_each(|path| save(path, |out| result.write_compactly(out)))
    }
}

impl Watcher for Measurement<'_> {
    fn prepare_child(&self) {
        self.watch.prepare_child();
    }

    fn attach(&mut self, child: i32) -> Result<(), String> {
        self.watch.attach(child)?;
        self.profile.iter_mut().for_each(|profile| profile.profiling.attach(child as u32));
        if let Some(part) = self.part {
            // That of an earlier run must not pass for this one's.
            let _ = std::fs::remove_file(part);
            self.checkpoint = Some(self.watch.origin + FIRST_CHECKPOINT);
        }
        Ok(())
    }

    fn wake(&mut self) -> Option<Instant> {
        if self.checkpoint.is_some_and(|checkpoint| checkpoint <= Instant::now()) {
            let result = self.result(false).into();
            // The last one will say why, if saving fails.
            let _ = self.save_part(&result);
            self.checkpoint =
                Some(Instant::now() + (2 * self.watch.origin.elapsed()).min(LONGEST_UNSAVED));
        }
        [
            self.watch.wake(),
            self.profile.as_mut().map(|profile| profile.profiling.wake()),
            self.checkpoint,
        ]
        .into_iter()
        .flatten()
        .min()
    }
}
