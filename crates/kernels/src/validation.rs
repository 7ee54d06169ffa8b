//! Kernels of known FLOPs and bytes, under a group of counters.

use std::time::Instant;

use raddle_counters::{Catalog, Counting, Plan, Request, Row, Scope};
use raddle_results::bench::{Comparison, Validation};
use raddle_topology::CpuSet;
use rustix::time::ClockId;

use crate::crew::cpu_time;
use crate::sizes::tiers;
use crate::{Bed, Error, Job, Kernel, Precision, Stores};

/// A wrong group is off every time. A right one can be off by chance, as when another program adds traffic.
const TRIES: usize = 3;

/// What a metric claims to count.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Claim {
    Flops(Precision),
    /// Between a cache level, or else memory, and the level nearer to the core.
    Bytes(Option<u8>, Direction),
    CpuTime,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Direction {
    Read,
    Written,
    Both,
}

/// A kernel, and the cache level that holds its arrays, or else memory.
type Trial = (Kernel, Option<u8>);

/// How a metric's value follows from what it counts.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Unit {
    factor: f64,
    is_rate: bool,
}

/// From a name as raddle's and LIKWID's groups have them, such as `L2 load bandwidth [MBytes/s]`.
fn meaning(metric: &str) -> Option<(Claim, Unit)> {
    let lower = metric.to_ascii_lowercase();
    let (name, unit) = lower.strip_suffix(']')?.rsplit_once('[')?;
    let (unit, is_rate) = unit.strip_suffix("/s").map_or((unit, false), |unit| (unit, true));
    let (factor, unit) = match unit.split_at_checked(1)? {
        ("m", unit) => (1e-6, unit),
        ("g", unit) => (1e-9, unit),
        _ => (1.0, unit),
    };
    let name = name.trim().trim_end_matches(" bandwidth").trim_end_matches(" data volume");
    let claim = match (name, unit) {
        ("cpu time", "s") => Claim::CpuTime,
        ("dp", "flop") => Claim::Flops(Precision::Double),
        ("sp", "flop") => Claim::Flops(Precision::Single),
        ("l2 load" | "l2d load", "bytes") => Claim::Bytes(Some(2), Direction::Read),
        ("l2 evict" | "l2d evict", "bytes") => Claim::Bytes(Some(2), Direction::Written),
        ("l3 load", "bytes") => Claim::Bytes(Some(3), Direction::Read),
        ("l3 evict", "bytes") => Claim::Bytes(Some(3), Direction::Written),
        ("memory read" | "local", "bytes") => Claim::Bytes(None, Direction::Read),
        ("memory write", "bytes") => Claim::Bytes(None, Direction::Written),
        ("memory", "bytes") => Claim::Bytes(None, Direction::Both),
        _ => return None,
    };
    Some((claim, Unit { factor, is_rate }))
}

impl Claim {
    /// Only those whose count is the same on every CPU. Whether a cached store first reads its line
    /// is not, nor whether a clean line is evicted.
    fn trials(self) -> Vec<Trial> {
        let (cached, streaming) = (Stores::Cached, Stores::Streaming);
        match self {
            Self::Flops(Precision::Double) => {
                let peak = Kernel::PeakFlops(Precision::Double);
                [peak, Kernel::Stream(cached), Kernel::Triad(cached)].map(|it| (it, Some(1))).into()
            }
            Self::Flops(single) => vec![(Kernel::PeakFlops(single), Some(1))],
            Self::Bytes(level, Direction::Read) => vec![(Kernel::Load, level)],
            Self::Bytes(None, Direction::Written) => vec![(Kernel::Store(streaming), None)],
            Self::Bytes(level, Direction::Written) => vec![(Kernel::Store(cached), level)],
            Self::Bytes(level, Direction::Both) => {
                vec![(Kernel::Load, level), (Kernel::Copy(streaming), level)]
            }
            Self::CpuTime => vec![(Kernel::Load, Some(1))],
        }
    }

    /// Prefetchers and other programs add traffic, but nothing adds FLOPs.
    fn tolerance(self) -> f64 {
        match self {
            Self::Flops(_) => 0.02,
            Self::Bytes(..) | Self::CpuTime => 0.1,
        }
    }
}

/// Runs each trial that one of the group's metrics calls for, for about `seconds`.
pub fn validate(
    bed: Bed,
    catalog: &Catalog,
    group: &str,
    seconds: f64,
) -> Result<Validation, Error> {
    let request = Request { groups: vec![group.into()], events: Vec::new() };
    let plan = Plan::new(catalog, &request, &Scope::Threads)?;
    let group = &plan.groups[0];
    let names = || group.metrics.iter().map(|metric| &metric.name);
    let mut trials = Vec::new();
    for trial in names().filter_map(|name| meaning(name)).flat_map(|(claim, _)| claim.trials()) {
        trials.extend((!trials.contains(&trial)).then_some(trial));
    }
    if trials.is_empty() {
        return Err(Error::Refused(format!(
            "cannot validate {}: none of its metrics is of FLOPs, of cache or memory traffic, or of CPU time",
            group.name.escape_debug()
        )));
    }
    // Opened before any thread starts, so that all inherit them.
    let mut counting = Counting::of_shared_units(&plan)?;
    counting.add_process(&plan, std::process::id())?;
    let mut comparisons = Vec::new();
    for trial in trials {
        comparisons.extend(nearest_of_tries(|| compare(bed, &plan, &counting, trial, seconds))?);
    }
    Ok(Validation {
        group: group.name.clone(),
        instruction_set: bed.first_set().name().into(),
        cpus: CpuSet::union_of(bed.places),
        comparisons,
        unchecked: names().filter(|name| meaning(name).is_none()).cloned().collect(),
    })
}

/// The first try that agrees, or else the one that comes nearest.
fn nearest_of_tries(
    mut compare: impl FnMut() -> Result<Vec<Comparison>, Error>,
) -> Result<Vec<Comparison>, Error> {
    // In tolerances.
    let worst_error = |comparisons: &[Comparison]| {
        let errors = comparisons.iter().filter_map(|it| Some(it.error?.abs() / it.tolerance));
        errors.reduce(f64::max)
    };
    let mut nearest = compare()?;
    for _ in 1..TRIES {
        let Some(so_far) = worst_error(&nearest).filter(|&error| error > 1.0) else { break };
        let next = compare()?;
        if worst_error(&next).is_some_and(|error| error < so_far) {
            nearest = next;
        }
    }
    Ok(nearest)
}

fn compare(
    bed: Bed,
    plan: &Plan,
    counting: &Counting,
    trial @ (kernel, level): Trial,
    seconds: f64,
) -> Result<Vec<Comparison>, Error> {
    // What would come from a level that is missing comes from the one behind it.
    let mut tiers = tiers(bed.machine, &CpuSet::union_of(bed.places)).into_iter();
    let tier = tiers.find(|tier| tier.level.is_none() || level.is_some() && tier.level >= level);
    let job = Job::new(bed, kernel, tier.expect("the last is memory").bytes)?;
    let (passes, busy, counted) = job.with_crew(|crew| {
        let passes = (seconds / crew.sample(seconds / 10.0).seconds_of_a_pass()).ceil() as u64;
        let origin = Instant::now();
        let read = || (cpu_time(ClockId::ProcessCPUTime), counting.read(origin));
        let before = read();
        let stolen = crew.run_for_stolen_seconds(passes);
        let after = read();
        // `task-clock` goes on while the host has a virtual CPU, and the process's own clock does not.
        (passes as f64, (after.0 - before.0).as_secs_f64() + stolen, after.1.since(&before.1))
    })?;
    let comparison = |row: &Row| {
        let (claim, unit) =
            meaning(&row.name).filter(|(claim, _)| claim.trials().contains(&trial))?;
        let amount = match claim {
            Claim::Flops(_) => passes * job.flops_of_a_pass(),
            Claim::Bytes(..) => passes * job.bytes_of_a_pass(),
            Claim::CpuTime => busy,
        };
        let expected = unit.factor * amount / if unit.is_rate { counted.seconds } else { 1.0 };
        let remarks = row.remarks().into_iter().map(|(word, text)| format!("{word}: {text}"));
        Some(Comparison {
            metric: row.name.clone(),
            kernel: kernel.to_string(),
            bytes: job.working_set(),
            expected,
            counted: row.values[0],
            error: row.values[0].map(|value| value / expected - 1.0),
            tolerance: claim.tolerance(),
            remarks: remarks.collect(),
        })
    };
    Ok(counting.sheet(plan, &counted).groups[0].iter().filter_map(comparison).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_that_is_off_is_tried_again() {
        for (errors, shown, tries) in [
            ([Some(0.05), Some(0.0), Some(0.0)], Some(0.05), 1),
            ([Some(0.33), Some(-0.02), Some(0.0)], Some(-0.02), 2),
            ([Some(1.65), Some(1.0), Some(1.2)], Some(1.0), 3),
            ([Some(1.0), None, None], Some(1.0), 3),
            ([None, Some(0.0), Some(0.0)], None, 1),
        ] {
            let mut left = errors.iter();
            let nearest = nearest_of_tries(|| {
                let error = *left.next().unwrap();
                Ok(vec![Comparison { error, tolerance: 0.1, ..Comparison::default() }])
            });
            assert_eq!((nearest.unwrap()[0].error, errors.len() - left.len()), (shown, tries));
        }
    }

    #[test]
    fn names_give_what_is_counted_and_its_unit() {
        let (mega_rate, giga) =
            (Unit { factor: 1e-6, is_rate: true }, Unit { factor: 1e-9, is_rate: false });
        for (name, claim, unit) in [
            ("DP [MFLOP/s]", Claim::Flops(Precision::Double), mega_rate),
            ("SP [GFLOP]", Claim::Flops(Precision::Single), giga),
            ("L2D evict data volume [GBytes]", Claim::Bytes(Some(2), Direction::Written), giga),
            ("Memory bandwidth [MBytes/s]", Claim::Bytes(None, Direction::Both), mega_rate),
        ] {
            assert_eq!(meaning(name), Some((claim, unit)));
        }
        for name in ["AVX DP [MFLOP/s]", "Remote bandwidth [MBytes/s]", "CPI", "[]", "x [µ]"] {
            assert_eq!(meaning(name), None);
        }
    }
}
