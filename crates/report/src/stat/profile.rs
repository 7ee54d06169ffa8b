//! Where the time went, where the threads ran, and what to do about it.

use raddle_results::Stat;
use raddle_results::profile::{
    Advice, Efficiency, Process, Profile, Region, Roofline, Roofs, Serial, Thread,
};
use raddle_topology::CpuSet;

use crate::page::{Cell, Finding, Page, Picture, Table};
use crate::plot;
use crate::words::{count, cpus, duration, number, ranks};

const MOST_ROWS: usize = 5;
/// On the roofline.
const MOST_DOTS: usize = 7;
/// Shorter serial phases are shown together.
const LEAST_SERIAL_SHARE: f64 = 0.02;

fn efficiencies(efficiency: &Efficiency) -> Table {
    let rows = [
        ("Parallel", Some(efficiency.parallel), "the share of all threads' time that is work"),
        ("  MPI balance", efficiency.mpi_balance, "ranks wait for the busiest one"),
        ("  MPI communication", efficiency.mpi_communication, "even that one spends time in MPI"),
        ("  Serial", efficiency.serial, "threads are idle outside regions"),
        ("  Balance", efficiency.balance, "they wait for the busiest one"),
        ("  Locks", efficiency.locks.filter(|&locks| locks < 0.995), "they wait for locks"),
        ("  Runtime", efficiency.runtime, "forks, joins and barriers take time"),
    ];
    let row = |(name, share, meaning): (&str, Option<f64>, &str)| {
        Some(vec![name.into(), Cell::Share(share?), meaning.into()])
    };
    Table::new("Efficiencies", &["Efficiency", "", ""], rows.into_iter().filter_map(row))
}

fn serial_name(serial: &Serial) -> String {
    match (&serial.hottest, &serial.after, &serial.before) {
        (Some(hottest), ..) => format!("serial at {hottest}"),
        (_, Some(after), _) => format!("serial after {after}"),
        (_, _, Some(before)) => format!("serial before {before}"),
        _ => "serial".into(),
    }
}

fn regions(profile: &Profile) -> Table {
    let first_cells = |name: String, seconds| {
        vec![name.into(), Cell::Seconds(seconds), Cell::share(seconds, profile.seconds)]
    };
    let region = |region: &Region| {
        let losses = [region.imbalance_s, region.overhead_s + region.locks_s]
            .map(|lost| Cell::share(lost, region.seconds));
        let counts = [region.calls, region.threads.into()].map(Cell::Count);
        (
            region.seconds,
            [&first_cells(region.source.to_string(), region.seconds)[..], &counts, &losses]
                .concat(),
        )
    };
    let mut rows: Vec<_> = profile.regions.iter().map(region).collect();
    let (long, short): (Vec<_>, Vec<_>) = profile
        .serial
        .iter()
        .partition(|serial| serial.seconds >= LEAST_SERIAL_SHARE * profile.seconds);
    let rest = (!short.is_empty()).then(|| {
        (
            if long.is_empty() { "serial" } else { "other serial" }.into(),
            short.iter().map(|serial| serial.seconds).sum(),
        )
    });
    let serial = long.iter().map(|serial| (serial_name(serial), serial.seconds)).chain(rest);
    rows.extend(
        serial
            .filter(|_| !profile.regions.is_empty())
            .map(|(name, seconds)| (seconds, first_cells(name, seconds))),
    );
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let headings = ["Region", "Time", "", "Calls", "Threads", "Imbalance", "Overhead"];
    Table::new("OpenMP regions", &headings, rows.into_iter().map(|row| row.1)).showing(MOST_ROWS)
}

fn counted_regions(profile: &Profile) -> impl Iterator<Item = (&Region, &Roofline)> {
    profile.regions.iter().filter_map(|region| Some((region, region.roofline.as_ref()?)))
}

fn rooflines(profile: &Profile) -> Table {
    let row = |(region, place): (&Region, &Roofline)| {
        let shares = profile
            .roofs
            .map(|roofs| [place.gflop_per_s / roofs.gflop_per_s, place.gb_per_s / roofs.gb_per_s]);
        let (share, roof) = match shares {
            Some([compute, memory]) if memory >= compute => (Cell::Share(memory), "memory"),
            Some([compute, _]) => (Cell::Share(compute), "peak FLOPs"),
            None => (Cell::Unknown, ""),
        };
        let intensity = Cell::or_unknown(
            Some(place.flops_per_byte()).filter(|value| value.is_finite()),
            Cell::Number,
        );
        let mark = if place.estimate.is_some() { "estimate" } else { "" };
        vec![
            region.source.to_string().into(),
            Cell::Number(place.gflop_per_s),
            Cell::Number(place.gb_per_s),
            intensity,
            share,
            roof.into(),
            mark.into(),
        ]
    };
    Table::new(
        "Roofline",
        &["Roofline", "GFLOP/s", "GB/s", "FLOP/B", "Of its roof", "", ""],
        counted_regions(profile).map(row),
    )
    .showing(MOST_ROWS)
}

pub(crate) fn roofline(stat: &Stat) -> Option<Picture> {
    let profile = stat.profile.as_ref()?;
    let dot = |(region, place): (&Region, &Roofline)| {
        (region.source.to_string(), place.flops_per_byte(), place.gflop_per_s)
    };
    let dots: Vec<_> = counted_regions(profile).take(MOST_DOTS).map(dot).collect();
    let roof = |Roofs { gflop_per_s, gb_per_s }| {
        (
            format!("roof: {} GFLOP/s, {} GB/s", number(gflop_per_s), number(gb_per_s)),
            gflop_per_s,
            gb_per_s,
        )
    };
    let roofs = Vec::from_iter(profile.roofs.map(roof));
    (dots.len() + roofs.len() > 0).then(|| Picture::new("Roofline", plot::roofline(&roofs, &dots)))
}

fn calls(profile: &Profile) -> Table {
    let rows = profile.calls.iter().map(|call| {
        vec![
            format!("{} {}", call.function, call.source).into(),
            Cell::Seconds(call.seconds),
            Cell::share(call.seconds, profile.seconds),
            Cell::Count(call.calls),
            if call.sent_bytes > 0 { Cell::Bytes(call.sent_bytes) } else { "".into() },
            Cell::Seconds(call.most_s),
            call.most_rank.map(|rank| format!("on rank {rank}")).unwrap_or_default().into(),
        ]
    });
    Table::new("MPI calls", &["MPI call", "Mean", "", "Calls", "Sent", "Most", ""], rows)
        .showing(MOST_ROWS)
}

/// A row for each thread, or for each rank. Those that waited longest for a CPU come first.
fn placement(processes: &[Process]) -> Table {
    let row = |name: String, threads: &[Thread]| {
        let (running, queued) = (
            threads.iter().map(|thread| thread.running_s).sum(),
            threads.iter().map(|thread| thread.queued_s).sum::<Option<f64>>(),
        );
        let [seen, allowed] = [
            CpuSet::union_of(threads.iter().map(|thread| &thread.cpus)),
            CpuSet::union_of(threads.iter().map(|thread| &thread.allowed_cpus)),
        ]
        .map(|set| cpus(&set));
        let migrations = Cell::or_unknown(
            threads.iter().try_fold(0u64, |sum, thread| sum.checked_add(thread.migrations?)),
            Cell::Count,
        );
        (
            queued.unwrap_or(0.0),
            vec![
                name.into(),
                Cell::Seconds(running),
                Cell::or_unknown(queued, Cell::Seconds),
                migrations,
                seen.into(),
                allowed.into(),
            ],
        )
    };
    let mut rows = Vec::new();
    let is_by_rank = processes.iter().filter(|process| process.rank.is_some()).count() > 1;
    for process in processes.iter().filter(|process| !process.threads.is_empty()) {
        match process.rank {
            Some(rank) if is_by_rank => {
                rows.push(row(format!("rank {rank} on {}", process.host), &process.threads))
            }
            None if is_by_rank => {}
            _ => rows.extend(
                process
                    .threads
                    .chunks(1)
                    .enumerate()
                    .map(|(nth, one)| row(format!("{} #{nth}", one[0].name), one)),
            ),
        }
    }
    if rows.len() > MOST_ROWS {
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let all: Vec<_> = processes
            .iter()
            .filter(|process| !is_by_rank || process.rank.is_some())
            .flat_map(|process| &process.threads)
            .cloned()
            .collect();
        rows.insert(0, row(format!("all {}", count(all.len(), "thread")), &all));
    }
    let headings = [
        if is_by_rank { "Rank" } else { "Thread" },
        "Running",
        "Queued",
        "Migrations",
        "Seen on CPUs",
        "Allowed",
    ];
    Table::new("Where threads ran", &headings, rows.into_iter().map(|row| row.1)).showing(MOST_ROWS)
}

fn shared_cores(profile: &Profile) -> Table {
    let rows = profile.shared_cores.iter().map(|crowd| {
        vec![
            format!("{} on {}", ranks(&crowd.ranks), crowd.host).into(),
            Cell::Count(crowd.threads.into()),
            Cell::Count(crowd.cores.into()),
            cpus(&crowd.cpus).into(),
        ]
    });
    Table::new(
        "Ranks that share cores",
        &["Ranks that share cores", "Busy threads", "Cores", "CPUs"],
        rows,
    )
    .showing(MOST_ROWS)
}

pub(super) fn add_tables(page: &mut Page, stat: &Stat) {
    let Some(profile) = &stat.profile else { return };
    let tables = [
        regions(profile),
        rooflines(profile),
        calls(profile),
        placement(&stat.processes),
        shared_cores(profile),
    ];
    profile.efficiency.iter().map(efficiencies).chain(tables).for_each(|table| page.table(table));
}

pub(super) fn notes(stat: &Stat) -> Vec<String> {
    let mut notes: Vec<_> = stat.failure.iter().chain(&stat.notes).cloned().collect();
    let Some(profile) = &stat.profile else { return notes };
    notes.extend(counted_regions(profile).find_map(|(_, place)| {
        Some(format!("the roofline is an estimate: {}", place.estimate.as_ref()?))
    }));
    if profile.roofs.is_none() && counted_regions(profile).next().is_some() {
        notes.push(
            "the roofs are unavailable until `raddle bench` has measured this kind of node".into(),
        );
    }
    let mut longest = profile
        .regions
        .first()
        .map(|region| &region.source)
        .into_iter()
        .chain(profile.calls.first().map(|call| &call.source));
    notes.extend(
        longest
            .any(|source| source.line.is_none())
            .then(|| "build with -g to see source lines".into()),
    );
    notes.extend(profile.disturbed_s.map(|seconds| {
        format!(
            "other work had the CPUs, and each thread waited {} for one: run alone, or with --pin",
            duration(seconds)
        )
    }));
    if profile.efficiency.is_some() && profile.advice.is_empty() && profile.disturbed_s.is_none() {
        notes.push("no advice: no fault that raddle knows costs a tenth of the time".into());
    }
    notes
}

pub(super) fn add_advice(page: &mut Page, stat: &Stat) {
    let finding = |advice: &Advice| Finding {
        severity: "advice".into(),
        kind: advice.fault.name().into(),
        place: advice.source.as_ref().map(ToString::to_string),
        saving: Some(advice.saving_s),
        lines: vec![advice.finding.clone(), advice.remedy.clone()],
    };
    page.findings(
        "Advice",
        stat.profile.iter().flat_map(|profile| &profile.advice).map(finding).collect(),
    );
}
