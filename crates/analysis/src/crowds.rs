//! Threads and ranks that have too few CPUs between them.

use std::collections::BTreeMap;

use raddle_results::profile::{Crowd, Process, Thread};
use raddle_topology::CpuSet;

/// A thread that wants a CPU for less of the time is a helper.
const BUSY_SHARE: f64 = 0.1;

pub(crate) fn busy_threads(process: &Process, seconds: f64) -> impl Iterator<Item = &Thread> {
    process.threads.iter().filter(move |thread| {
        thread.running_s + thread.queued_s.unwrap_or(0.0) >= BUSY_SHARE * seconds
    })
}

/// Gathers those on one host whose CPUs overlap, directly or by way of others.
pub(crate) fn overlapping<'a, T>(
    items: impl Iterator<Item = (&'a str, &'a CpuSet, T)>,
) -> Vec<(&'a str, CpuSet, Vec<T>)> {
    let mut hosts = BTreeMap::<_, Vec<(CpuSet, Vec<T>)>>::new();
    for (host, cpus, item) in items.filter(|item| !item.1.is_empty()) {
        let (groups, mut joined) = (hosts.entry(host).or_default(), (cpus.clone(), Vec::new()));
        for (its_cpus, mut members) in groups.extract_if(.., |group| group.0.intersects(cpus)) {
            members.append(&mut joined.1);
            joined = (CpuSet::union_of([&joined.0, &its_cpus]), members);
        }
        joined.1.push(item);
        groups.push(joined);
    }
    hosts
        .into_iter()
        .flat_map(|(host, groups)| {
            groups.into_iter().map(move |(cpus, members)| (host, cpus, members))
        })
        .collect()
}

pub(crate) fn shared_cores(ranks: &[&Process]) -> Vec<Crowd> {
    let crowd = |(host, cores, members): (&str, CpuSet, Vec<&Process>)| {
        let mut ranks: Vec<_> = members.iter().filter_map(|process| process.rank).collect();
        ranks.sort_unstable();
        Crowd {
            host: host.into(),
            ranks,
            threads: members
                .iter()
                .map(|process| {
                    busy_threads(process, process.seconds + process.setup_s).count().max(1) as u32
                })
                .sum(),
            cores: cores.len() as u32,
            cpus: CpuSet::union_of(
                members
                    .iter()
                    .flat_map(|process| &process.threads)
                    .map(|thread| &thread.allowed_cpus),
            ),
        }
    };
    let groups =
        overlapping(ranks.iter().map(|&process| (&*process.host, &process.cores, process)));
    groups
        .into_iter()
        .map(crowd)
        .filter(|crowd| crowd.ranks.len() > 1 && crowd.threads > crowd.cores)
        .collect()
}
