//! The efficiencies of the POP method, from the time that threads lose.
//!
//! A process counts as having its largest team from start to end, and ranks as lasting as long as the longest.

use raddle_results::profile::{Efficiency, Process, Region};

/// The processes that a profile is about: the ranks if there are any, or else all that used OpenMP.
pub(crate) struct Job<'a> {
    pub(crate) processes: Vec<&'a Process>,
    /// Zero without MPI.
    pub(crate) ranks: u32,
    pub(crate) seconds: f64,
    /// What its times add up to. Without MPI they are sums, over processes that may run side by side.
    pub(crate) whole_seconds: f64,
    /// The time of all its threads together.
    capacity: f64,
}

pub(crate) fn own_regions(process: &Process) -> impl Iterator<Item = &Region> {
    process.regions.iter().filter(|region| !region.aside)
}

pub(crate) fn team(process: &Process) -> f64 {
    process.team.max(1).into()
}

/// As a mean over its threads, which all wait for a call that is outside regions.
pub(crate) fn in_mpi(process: &Process) -> f64 {
    let outside: f64 =
        process.calls.iter().filter(|call| !call.aside).map(|call| call.seconds).sum();
    outside
        + own_regions(process).map(|region| region.mpi_s * f64::from(region.threads)).sum::<f64>()
            / team(process)
}

pub(crate) fn outside_mpi(process: &Process) -> f64 {
    (process.seconds - in_mpi(process)).max(0.0)
}

impl<'a> Job<'a> {
    pub(crate) fn new(all: &'a [Process], run_seconds: f64) -> Self {
        let mut processes: Vec<_> = all.iter().filter(|process| process.seconds > 0.0).collect();
        let ranks = processes.iter().filter(|process| process.rank.is_some()).count() as u32;
        processes.retain(|process| ranks == 0 || process.rank.is_some());
        let times = processes.iter().map(|process| process.seconds);
        let whole_seconds = if ranks > 0 { times.fold(0.0, f64::max) } else { times.sum() };
        let seconds = if ranks > 0 { whole_seconds } else { whole_seconds.min(run_seconds) };
        let capacity = processes
            .iter()
            .map(|process| team(process) * if ranks > 0 { seconds } else { process.seconds })
            .sum();
        Self { processes, ranks, seconds, whole_seconds, capacity }
    }

    /// What the run would gain if its threads did not lose this much between them.
    pub(crate) fn saving(&self, lost: f64) -> f64 {
        self.seconds * lost / self.capacity
    }

    pub(crate) fn sum(&self, of: impl Fn(&Process) -> f64) -> f64 {
        self.processes.iter().map(|process| of(process)).sum()
    }

    pub(crate) fn team(&self) -> u32 {
        self.processes.iter().map(|process| process.team).max().unwrap_or(0)
    }

    /// None where nothing runs in parallel.
    pub(crate) fn efficiency(&self) -> Option<Efficiency> {
        let outside = self.sum(|process| team(process) * outside_mpi(process));
        let busiest = self.processes.iter().map(|process| outside_mpi(process)).fold(0.0, f64::max);
        let in_regions = |lost: fn(&Region) -> f64| {
            self.sum(|process| {
                own_regions(process).map(|region| f64::from(region.threads) * lost(region)).sum()
            })
        };
        let idle = self.sum(|process| {
            let unseated: f64 = own_regions(process)
                .map(|region| (team(process) - f64::from(region.threads)) * region.seconds)
                .sum();
            unseated
                + (team(process) - 1.0)
                    * process.serial.iter().map(|serial| serial.seconds).sum::<f64>()
        });
        let mut left = outside;
        let [serial, balance, locks, runtime] = [
            idle,
            in_regions(|region| region.imbalance_s),
            in_regions(|region| region.locks_s),
            in_regions(|region| region.overhead_s),
        ]
        .map(|lost| {
            let before = left;
            left = (left - lost).max(0.0);
            (self.team() > 1 && before > 0.0).then(|| left / before)
        });
        let has_ranks = self.ranks > 0 && busiest > 0.0;
        (has_ranks || serial.is_some()).then(|| Efficiency {
            parallel: left / self.capacity,
            mpi_balance: has_ranks.then(|| outside / self.sum(team) / busiest),
            mpi_communication: has_ranks.then(|| busiest / self.seconds),
            serial,
            balance,
            locks,
            runtime,
        })
    }
}
