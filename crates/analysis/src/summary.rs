//! A run's profile, from those of its processes.

use std::collections::HashMap;
use std::hash::Hash;

use raddle_results::profile::{
    CallOfRanks, Process, Profile, Region, Roofline, Roofs, Serial, Wait,
};

use crate::advice::advice;
use crate::crowds::shared_cores;
use crate::efficiency::Job;

/// In the order in which their keys first come.
pub(crate) fn grouped<K: Hash + Eq, T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut numbers) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let number = *numbers.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(number + 1), Vec::new);
        groups[number].push(item);
    }
    groups
}

fn longest_first<T>(items: impl Iterator<Item = T>, seconds: fn(&T) -> f64) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));
    items
}

fn longest<'a, T>(items: &[&'a T], seconds: fn(&T) -> f64) -> &'a T {
    items.iter().max_by(|a, b| seconds(a).total_cmp(&seconds(b))).expect("no group is empty")
}

/// Sums are divided by `ranks`.
fn region(alike: &[&Region], ranks: f64) -> Region {
    let mean = |of: fn(&Region) -> f64| alike.iter().map(|region| of(region)).sum::<f64>() / ranks;
    let count = |of: fn(&Region) -> u64| {
        (alike.iter().map(|region| of(region) as f64).sum::<f64>() / ranks).ceil() as u64
    };
    let waits =
        grouped(alike.iter().flat_map(|region| &region.waits), |wait| (wait.kind, &wait.source));
    let waits = waits.iter().map(|alike| Wait {
        seconds: alike.iter().map(|wait| wait.seconds).sum::<f64>() / ranks,
        ..alike[0].clone()
    });
    let counted =
        || alike.iter().filter_map(|region| Some((region.roofline.as_ref()?, region.seconds)));
    let rate = |of: fn(&Roofline) -> f64| {
        counted().map(|(place, seconds)| of(place) * seconds).sum::<f64>()
            / counted().map(|one| one.1).sum::<f64>()
    };
    Region {
        source: alike[0].source.clone(),
        threads: alike[0].threads,
        calls: count(|region| region.calls),
        barriers: count(|region| region.barriers),
        tasks: count(|region| region.tasks),
        seconds: mean(|region| region.seconds),
        work_s: mean(|region| region.work_s),
        imbalance_s: mean(|region| region.imbalance_s),
        locks_s: mean(|region| region.locks_s),
        mpi_s: mean(|region| region.mpi_s),
        overhead_s: mean(|region| region.overhead_s),
        aside: alike[0].aside,
        waits: longest_first(waits, |wait| wait.seconds),
        roofline: counted().find(|one| one.1 > 0.0).map(|(first, _)| Roofline {
            gflop_per_s: rate(|place| place.gflop_per_s),
            gb_per_s: rate(|place| place.gb_per_s),
            estimate: first.estimate.clone(),
        }),
    }
}

fn serial(alike: &[&Serial], ranks: f64) -> Serial {
    let (seconds, times) = (
        alike.iter().map(|serial| serial.seconds).sum::<f64>(),
        alike.iter().map(|serial| serial.times as f64).sum::<f64>(),
    );
    Serial {
        seconds: seconds / ranks,
        times: (times / ranks).ceil() as u64,
        ..longest(alike, |serial| serial.seconds).clone()
    }
}

fn calls(job: &Job, ranks: f64) -> Vec<CallOfRanks> {
    let all = job
        .processes
        .iter()
        .flat_map(|process| process.calls.iter().map(|call| (process.rank, call)));
    let calls = grouped(all, |(_, call)| (&call.function, &call.source)).into_iter().map(|alike| {
        let by_rank = alike
            .chunk_by(|a, b| a.0 == b.0)
            .map(|own| (own[0].0, own.iter().map(|one| one.1.seconds).sum::<f64>()));
        let (most_rank, most_s) =
            by_rank.clone().max_by(|a, b| a.1.total_cmp(&b.1)).expect("no group is empty");
        CallOfRanks {
            function: alike[0].1.function.clone(),
            source: alike[0].1.source.clone(),
            ranks: by_rank.clone().count() as u32,
            calls: alike.iter().fold(0, |sum, one| one.1.calls.saturating_add(sum)),
            sent_bytes: alike.iter().fold(0, |sum, one| one.1.sent_bytes.saturating_add(sum)),
            seconds: by_rank.map(|own| own.1).sum::<f64>() / ranks,
            most_s,
            most_rank,
        }
    });
    longest_first(calls, |call| call.seconds)
}

/// `seconds` are those of the whole run.
pub fn profile(processes: &[Process], seconds: f64) -> Profile {
    let job = Job::new(processes, seconds);
    let ranks = f64::from(job.ranks.max(1));
    let regions = grouped(job.processes.iter().flat_map(|process| &process.regions), |region| {
        (&region.source, region.threads, region.aside)
    });
    let phases =
        grouped(job.processes.iter().flat_map(|process| &process.serial), |serial| &serial.after);
    let roofs = || job.processes.iter().filter_map(|process| process.roofs);
    let mean = |of: fn(Roofs) -> f64| roofs().map(of).sum::<f64>() / roofs().count() as f64;
    let mut profile = Profile {
        ranks: job.ranks,
        team: job.team(),
        seconds: job.whole_seconds,
        efficiency: job.efficiency(),
        regions: longest_first(regions.iter().map(|alike| region(alike, ranks)), |region| {
            region.seconds
        }),
        serial: longest_first(phases.iter().map(|alike| serial(alike, ranks)), |serial| {
            serial.seconds
        }),
        calls: calls(&job, ranks),
        roofs: roofs().next().map(|_| Roofs {
            gflop_per_s: mean(|roofs| roofs.gflop_per_s),
            gb_per_s: mean(|roofs| roofs.gb_per_s),
        }),
        shared_cores: shared_cores(&job.processes),
        ..Profile::default()
    };
    (profile.advice, profile.disturbed_s) = advice(&job, &profile, processes, seconds);
    profile
}
