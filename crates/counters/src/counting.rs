//! A plan's counters, open on a program, a running process or whole CPUs.

use std::fs;
use std::time::Instant;

use raddle_topology::CpuSet;

use crate::kernel::{self, Batch, HEAD, Manner, Target};
use crate::sheet::{Part, Reading};
use crate::{Catalog, Column, Place, Plan, Reach, Sheet};

/// What the counters that are not shared count.
#[derive(Clone)]
pub enum Scope {
    /// Some threads, wherever they run.
    Threads,
    /// Some threads, on each of these CPUs apart.
    ThreadsOn(CpuSet),
    /// All that runs on each of these.
    Cpus(CpuSet),
}

struct Open {
    batch: Batch,
    bundle: usize,
    /// None for a shared unit.
    column: Option<usize>,
}

#[derive(Default)]
pub struct Counting {
    open: Vec<Open>,
    places: Vec<Place>,
    /// Of a program that is counted on some CPUs only, all its time.
    whole_time: Option<Batch>,
}

/// What each batch has counted, and the seconds that have passed.
#[derive(Clone, Default)]
pub struct Snapshot {
    words: Vec<Vec<u64>>,
    pub seconds: f64,
}

impl Snapshot {
    /// Adds what was counted between two others.
    pub fn add(&mut self, from: &Self, to: &Self) {
        self.words.resize(to.words.len(), Vec::new());
        for ((total, from), to) in self.words.iter_mut().zip(&from.words).zip(&to.words) {
            total.resize(to.len(), 0);
            total
                .iter_mut()
                .zip(from.iter().zip(to))
                .for_each(|(total, (from, to))| *total += to.saturating_sub(*from));
            // A batch that could not be read has zero here.
            total[0] = from[0].min(to[0]);
        }
        self.seconds += to.seconds - from.seconds;
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let mut difference = Self::default();
        difference.add(earlier, self);
        difference
    }
}

impl Counting {
    fn add(
        &mut self,
        plan: &Plan,
        bundle: usize,
        target: Target,
        manner: Manner,
        column: Option<usize>,
    ) -> std::io::Result<()> {
        self.open.push(Open { batch: plan.open(bundle, target, manner)?, bundle, column });
        Ok(())
    }

    /// Each shared unit, on its own CPU.
    pub fn of_shared_units(plan: &Plan) -> Result<Self, String> {
        let mut counting = Self::default();
        for bundle in 0..plan.bundles.len() {
            if let Reach::Shared { cpu, .. } = *plan.reach(bundle) {
                counting
                    .add(
                        plan,
                        bundle,
                        Target { thread: -1, cpu: cpu as i32 },
                        Manner::default(),
                        None,
                    )
                    .map_err(|error| kernel::explain(&error, 0))?;
            }
        }
        Ok(counting)
    }

    fn add_column(
        &mut self,
        plan: &Plan,
        place: Place,
        target: Target,
        manner: Manner,
    ) -> std::io::Result<()> {
        let before = self.open.len();
        let applies = |bundle: &usize| match plan.reach(*bundle) {
            Reach::Shared { .. } => false,
            Reach::Core(Some(cpus)) => target.cpu < 0 || cpus.contains(target.cpu as u32),
            _ => true,
        };
        let column = Some(self.places.len());
        let outcome = (0..plan.bundles.len())
            .filter(applies)
            .try_for_each(|bundle| self.add(plan, bundle, target, manner, column));
        match outcome {
            Ok(()) => self.places.extend((self.open.len() > before).then_some(place)),
            Err(_) => self.open.truncate(before),
        }
        outcome
    }

    /// Whole CPUs, or else a `child` that has yet to `exec`, with all that it starts.
    pub fn add_scope(
        &mut self,
        catalog: &Catalog,
        plan: &Plan,
        scope: &Scope,
        child: i32,
    ) -> Result<(), String> {
        let inherited = Manner { inherits: true, awaits_exec: true, ..Manner::default() };
        let anywhere = Target { thread: child, cpu: -1 };
        let (cpus, thread, manner) = match scope {
            Scope::Threads => {
                return self
                    .add_column(plan, Place::Total, anywhere, inherited)
                    .map_err(|error| kernel::explain(&error, 2));
            }
            Scope::ThreadsOn(cpus) => (cpus, child, inherited),
            Scope::Cpus(cpus) => (cpus, -1, Manner::default()),
        };
        if let Some(clock) = plan
            .bundles
            .iter()
            .position(|bundle| bundle.is_clock)
            .filter(|_| !catalog.cpus().is_subset(cpus))
        {
            self.whole_time = plan.open(clock, anywhere, inherited).ok();
        }
        cpus.iter().try_for_each(|cpu| {
            let place =
                Place::Thread { id: None, cpu: Some(cpu), socket: Some(catalog.socket_of(cpu)) };
            self.add_column(plan, place, Target { thread, cpu: cpu as i32 }, manner)
                .map_err(|error| kernel::explain(&error, if thread < 0 { 0 } else { 2 }))
        })
    }

    /// Each thread of a running process, with all that it starts from now on.
    pub fn add_process(&mut self, plan: &Plan, process: u32) -> Result<(), String> {
        let entries = fs::read_dir(format!("/proc/{process}/task"))
            .map_err(|_| "there is no such process")?;
        let mut threads: Vec<u32> = entries
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect();
        threads.sort_unstable();
        for thread in threads {
            let (place, manner) = (
                Place::Thread { id: Some(thread), cpu: None, socket: None },
                Manner { inherits: true, ..Manner::default() },
            );
            match self.add_column(plan, place, Target { thread: thread as i32, cpu: -1 }, manner) {
                Err(error) if error.raw_os_error() != Some(libc::ESRCH) => {
                    return Err(kernel::explain(&error, 2));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(crate) fn leaders(&self) -> impl Iterator<Item = (usize, &fs::File)> {
        self.open.iter().map(|open| (open.bundle, open.batch.leader()))
    }

    /// Its seconds are counted from `origin`.
    pub fn read(&self, origin: Instant) -> Snapshot {
        let read = |open: &Open| {
            let mut words = vec![0; HEAD + open.batch.0.len()];
            let _ = kernel::read(open.batch.leader(), &mut words);
            words
        };
        // Reading many takes a while, so the time is that of the middle.
        let (before, words) = (origin.elapsed(), self.open.iter().map(read).collect());
        Snapshot { words, seconds: (before + origin.elapsed()).as_secs_f64() / 2.0 }
    }

    pub fn sheet(&self, plan: &Plan, counted: &Snapshot) -> Sheet {
        let column = |place| Part {
            column: Column::new(place, counted.seconds, None),
            readings: Vec::new(),
        };
        let (mut parts, mut shared): (Vec<_>, _) =
            (self.places.iter().copied().map(column).collect(), column(Place::Total));
        for (open, words) in self.open.iter().zip(&counted.words) {
            open.column
                .map_or(&mut shared, |column| &mut parts[column])
                .readings
                .extend(Reading::all(plan, open.bundle, words));
        }
        Sheet::new(plan, parts, shared)
    }

    /// The share of its time that a program has spent on CPUs where it is not counted.
    pub fn share_elsewhere(&self, plan: &Plan, counted: &Snapshot) -> f64 {
        let mut whole = [0; HEAD + 1];
        self.whole_time.as_ref().map(|batch| kernel::read(batch.leader(), &mut whole));
        let clocks = self
            .open
            .iter()
            .zip(&counted.words)
            .filter(|(open, _)| plan.bundles[open.bundle].is_clock);
        whole[HEAD].saturating_sub(clocks.map(|(_, words)| words[HEAD]).sum()) as f64
            / whole[HEAD].max(1) as f64
    }
}

impl Plan {
    pub(crate) fn reach(&self, bundle: usize) -> &Reach {
        &self.counters[self.bundles[bundle].counters[0]].reach
    }

    pub(crate) fn open(
        &self,
        number: usize,
        target: Target,
        manner: Manner,
    ) -> std::io::Result<Batch> {
        let bundle = &self.bundles[number];
        let is_pinned = bundle.is_clock && *self.reach(number) != Reach::Thread;
        Batch::open(
            bundle.counters.iter().map(|&counter| self.counters[counter].code),
            target,
            Manner { is_pinned, ..manner },
        )
    }
}
