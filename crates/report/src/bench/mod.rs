//! Kernels' rates, a machine's characterisation, and the validation of a group.

mod plots;

use std::collections::BTreeSet;

pub(crate) use plots::pictures;
pub use plots::svg;
use raddle_results::bench::{Bench, Comparison, Timing, Validation};
use raddle_topology::Measurements;
use raddle_topology::measurements::{CpuPair, Curve, Level, NodePair, WorkingSet};

use crate::page::{Cell, Page, Table};
use crate::words::{count, size};

fn measured(bench: &Bench) -> Option<&Measurements> {
    bench.machine.as_ref()?.measured.as_ref()
}

fn figure(value: Option<f64>) -> Cell {
    Cell::or_unknown(value, Cell::Number)
}

fn latency(nanoseconds: Option<f64>) -> Cell {
    Cell::or_unknown(nanoseconds.map(|nanoseconds| 1e-9 * nanoseconds), Cell::Seconds)
}

/// Latencies stand apart, since a comparison takes a table's first number.
fn timings(timings: &[Timing]) -> [Table; 2] {
    let row = |timing: &Timing| {
        let name = format!("{}, {}", timing.kernel, size(timing.bytes));
        let figures = match &timing.instruction_set {
            Some(set) => {
                vec![
                    Cell::Number(timing.gb_per_s),
                    Cell::Number(timing.gflop_per_s),
                    (set.clone() + if timing.fused { ", FMA" } else { "" }).into(),
                ]
            }
            None => vec![latency(timing.latency_ns)],
        };
        let rest = [
            Cell::Count(timing.threads.into()),
            timing.cpus.to_string().into(),
            Cell::Share(timing.spread),
        ];
        [vec![name.into()], figures, rest.into()].concat()
    };
    let table = |title, figures: &[&str], has_set| {
        let headings = [&["Kernel"], figures, &["Threads", "CPUs", "Spread"]].concat();
        let timings = timings.iter().filter(|timing| timing.instruction_set.is_some() == has_set);
        Table::new(title, &headings, timings.map(row))
    };
    [table("Rates", &["GB/s", "GFLOP/s", "With"], true), table("Latencies", &["Latency"], false)]
}

fn levels(levels: &[Level]) -> Table {
    let row = |level: &Level| {
        let WorkingSet { bytes, load_gb_per_s, latency_ns } = level.working_set;
        let rates =
            [load_gb_per_s, level.store_gb_per_s, level.copy_gb_per_s, level.stream_gb_per_s];
        let rest = vec![latency(latency_ns), Cell::Bytes(bytes)];
        [vec![(&level.name).into()], rates.map(figure).into(), rest].concat()
    };
    let headings = ["One core", "Load GB/s", "Store", "Copy", "Stream", "Latency", "Working set"];
    Table::new("Levels", &headings, levels.iter().map(row))
}

fn teams(measured: &Measurements) -> Table {
    type Column<'a> = (&'a Curve, fn(f64) -> Cell);
    let columns: [Column; _] = [
        (&measured.memory_gb_per_s, Cell::Number),
        (&measured.peak_gflop_per_s, Cell::Number),
        (&measured.fork_seconds, Cell::Seconds),
        (&measured.barrier_seconds, Cell::Seconds),
    ];
    let points = columns.iter().flat_map(|column| column.0.points());
    let teams: BTreeSet<_> = points.map(|point| point.threads).collect();
    let row = |threads: u32| {
        let cells = columns.map(|(curve, cell)| {
            let point = curve.0.iter().find(|point| point.threads == threads);
            Cell::or_unknown(point.map(|point| point.value), cell)
        });
        [threads.to_string().into()].into_iter().chain(cells).collect()
    };
    let headings = ["Threads", "Memory GB/s", "Peak GFLOP/s", "OpenMP region", "Barrier"];
    Table::new("Threads", &headings, teams.into_iter().map(row))
}

fn node_pairs(pairs: &[NodePair]) -> Table {
    let row = |pair: &NodePair| {
        let name = format!("cores of {}, memory of {}", pair.cpu_node, pair.memory_node);
        let threads = Cell::Count(pair.threads.into());
        vec![name.into(), figure(pair.load_gb_per_s), latency(pair.latency_ns), threads]
    };
    let headings = ["NUMA nodes", "Load GB/s", "Latency", "Threads"];
    Table::new("NUMA pairs", &headings, pairs.iter().map(row))
}

fn cpu_pairs(pairs: &[CpuPair]) -> Table {
    let row = |alike: &[CpuPair]| {
        let mut times: Vec<_> = alike.iter().filter_map(|pair| pair.latency_ns).collect();
        times.sort_by(f64::total_cmp);
        let [median, least, most] = [times.get(times.len() / 2), times.first(), times.last()]
            .map(|time| latency(time.copied()));
        let name = format!("within one {}", alike[0].shared);
        vec![name.into(), median, least, most, Cell::Count(alike.len() as u64)]
    };
    let rows = pairs.chunk_by(|one, other| one.shared == other.shared).map(row);
    Table::new("Core to core", &["Core to core", "Latency", "Least", "Most", "Pairs"], rows)
}

fn characterisation(page: &mut Page, measured: &Measurements) {
    page.table(levels(&measured.levels));
    page.table(teams(measured));
    page.table(node_pairs(&measured.node_pairs));
    page.table(cpu_pairs(&measured.cpu_pairs));
    let facts = [
        ("One NUMA domain, in GB/s", measured.domain_gb_per_s()),
        ("Core speed, in million updates/s", measured.core_speed()),
    ];
    let facts =
        facts.into_iter().filter_map(|(name, value)| Some(vec![name.into(), Cell::Number(value?)]));
    page.table(Table::new("Summary", &[], facts));
    let part = (!measured.is_whole_machine).then(|| {
        format!(
            "These figures are of a part of the machine: at most CPUs {} and NUMA nodes {}.",
            measured.cpus, measured.nodes
        )
    });
    let gaps = measured
        .unavailable
        .iter()
        .map(|gap| format!("Unavailable: {}: {}.", gap.what, gap.reason));
    page.notes(part.into_iter().chain(gaps).collect());
}

fn validation(validation: &Validation) -> Page {
    let Validation { group, instruction_set, cpus, comparisons, unchecked } = validation;
    let verdict = if validation.is_confirmed() { "agrees" } else { "does not agree" };
    let title =
        format!("{group} {verdict} with the kernels, on CPUs {cpus} with {instruction_set}");
    let mut page = Page::new(title, None);
    let row = |it: &Comparison| {
        let verdict = match it.agrees() {
            Some(true) => format!("within {:.0}%", 100.0 * it.tolerance),
            Some(false) => format!("OFF by more than {:.0}%", 100.0 * it.tolerance),
            None => "unavailable".into(),
        };
        let name = format!("{} of {}, {}", it.metric, it.kernel, size(it.bytes));
        let error = figure(it.error.map(|error| (1e4 * error).round() / 100.0));
        vec![name.into(), error, Cell::Number(it.expected), figure(it.counted), verdict.into()]
    };
    let headings = ["Metric", "Error in %", "Expected", "Counted", "Verdict"];
    page.table(Table::new("Validation", &headings, comparisons.iter().map(row)));
    let remarks = comparisons
        .iter()
        .flat_map(|it| it.remarks.iter().map(|remark| format!("{}: {remark}", it.metric)));
    let mut notes = Vec::from_iter(remarks.collect::<BTreeSet<_>>());
    notes.extend(
        (!unchecked.is_empty())
            .then(|| format!("No kernel has a known value for {}.", unchecked.join(", "))),
    );
    page.notes(notes);
    page
}

pub(crate) fn page(bench: &Bench) -> Page {
    if let Some(own) = &bench.validation {
        return validation(own);
    }
    let name = bench.machine.as_ref().and_then(|machine| machine.processor.name.as_deref());
    let (runs, name) =
        (count(bench.results.len(), "kernel run"), name.unwrap_or("an unnamed processor"));
    let mut page = Page::new(format!("{runs} on {name}"), None);
    match measured(bench) {
        Some(measured) => characterisation(&mut page, measured),
        None => timings(&bench.results).into_iter().for_each(|table| page.table(table)),
    }
    let disturbed = bench.results.iter().filter(|timing| timing.disturbed).count();
    page.notes(Vec::from_iter((disturbed > 0).then(|| {
        format!(
            "Threads had to share their CPUs in {}, so those figures are too poor.",
            count(disturbed, "run")
        )
    })));
    page
}
