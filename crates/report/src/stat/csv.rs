//! CSV in the layout of `likwid-perfctr -O`.

use raddle_results::Stat;
use raddle_results::counts::{Column, Group, Row, Sheet};

use super::{counts, profile};
use crate::page::Page;
use crate::page::csv::{Line, cell, text, written, written_evenly};

#[derive(Clone, Copy)]
enum Place {
    Total,
    Socket(usize),
    Thread(usize),
}

/// Each has a name, its place, and the place that it shows for shared units. As in LIKWID, that is a socket
/// for the first of its threads.
type Layout = Vec<(String, Option<Place>, Option<Place>)>;

fn layout(sheet: &Sheet) -> Layout {
    let mut unseen: Vec<_> = sheet.sockets.iter().copied().enumerate().collect();
    let mut layout = Vec::new();
    for (at, column) in sheet.threads.iter().enumerate() {
        let socket = unseen
            .extract_if(.., |other| column.socket == Some(other.1))
            .next()
            .map(|socket| Place::Socket(socket.0));
        let own = Some(Place::Thread(at));
        layout.push(match (column.rank, column.cpu) {
            (Some(rank), _) => (format!("Rank {rank}"), own, own),
            (_, Some(cpu)) => (format!("HWThread {cpu}"), own, socket),
            _ => (format!("Thread {}", column.id.unwrap_or(0)), own, socket),
        });
    }
    if layout.is_empty() {
        layout.push(("Total".into(), Some(Place::Total), None));
    }
    layout.extend(
        unseen
            .into_iter()
            .map(|(at, socket)| (format!("Socket {socket}"), None, Some(Place::Socket(at)))),
    );
    layout
}

fn values(layout: &Layout, row: &Row) -> Vec<Option<f64>> {
    let value = |&(_, own, shared): &(String, Option<Place>, Option<Place>)| match if row.shared {
        shared
    } else {
        own
    }? {
        Place::Total => row.total,
        Place::Socket(at) => row.sockets[at],
        Place::Thread(at) => row.threads[at],
    };
    layout.iter().map(value).collect()
}

fn statistics(values: &[Option<f64>]) -> [String; 4] {
    let known = || values.iter().flatten().copied();
    let sum = known().reduce(|one, other| one + other);
    [
        sum,
        known().reduce(f64::min),
        known().reduce(f64::max),
        sum.map(|sum| sum / known().count() as f64),
    ]
    .map(cell)
}

fn tables(
    region: Option<&str>,
    (sheet, seconds): (&Sheet, Option<f64>),
    number: usize,
    group: &Group,
    lines: &mut Vec<Line>,
) {
    let layout = layout(sheet);
    let names = || layout.iter().map(|column| column.0.clone());
    let of_columns = |name: &str, total, value: fn(&Column) -> Option<f64>| Row {
        name: name.into(),
        total,
        threads: sheet.threads.iter().map(value).collect(),
        ..Row::default()
    };
    let runtime = of_columns("Runtime (RDTSC) [s]", seconds, |column| column.seconds);
    let (events, mut metrics) = (Vec::from_iter(&group.events), Vec::from_iter(&group.metrics));
    if !metrics.is_empty() && metrics.iter().all(|row| row.name != runtime.name) {
        metrics.insert(0, &runtime);
    }
    for (kind, head, rows) in
        [("Raw", &["Event", "Counter"][..], events), ("Metric", &["Metric"], metrics)]
    {
        let title = |suffix: &str| {
            let parts = [
                format!("Group {} {kind}{suffix}", number + 1),
                text(&group.name),
                rows.len().to_string(),
            ];
            ["TABLE".into()]
                .into_iter()
                .chain(region.map(|name| format!("Region {name}")))
                .chain(parts)
                .collect()
        };
        let head = || head.iter().map(|&name| String::from(name));
        let start = |row: &Row, suffix: &str| {
            [text(&format!("{}{suffix}", row.name))]
                .into_iter()
                .chain(row.counter.as_deref().map(text))
        };
        if rows.is_empty() {
            continue;
        }
        lines.push(title(""));
        if region.is_some() && kind == "Raw" {
            lines.push(["Region Info".into()].into_iter().chain(names()).collect());
            for row in [
                of_columns("RDTSC Runtime [s]", None, |column| column.seconds),
                of_columns("call count", None, |column| Some(column.calls? as f64)),
            ] {
                lines.push(
                    start(&row, "").chain(values(&layout, &row).into_iter().map(cell)).collect(),
                );
            }
        }
        lines.push(head().chain(names()).collect());
        lines.extend(
            rows.iter().map(|row| {
                start(row, "").chain(values(&layout, row).into_iter().map(cell)).collect()
            }),
        );
        if layout.len() > 1 {
            lines.extend([
                title(" STAT"),
                head().chain(["Sum", "Min", "Max", "Avg"].map(Into::into)).collect(),
            ]);
            lines.extend(
                rows.iter().map(|row| {
                    start(row, " STAT").chain(statistics(&values(&layout, row))).collect()
                }),
            );
        }
    }
}

/// What LIKWID has no place for is in further tables.
pub(crate) fn csv(stat: &Stat) -> String {
    let info = [
        ["STRUCT", "Info", "2"],
        ["CPU name:", &stat.processor, ""],
        ["CPU type:", stat.processor_type.as_deref().unwrap_or("unknown"), ""],
    ];
    let (mut lines, mut remarks): (Vec<Line>, Vec<Line>) =
        (info.map(|line| line.map(text).into()).into(), Vec::new());
    for (region, sheet) in stat.sheets() {
        let (name, seconds) = (
            region.map(|region| region.name.as_str()),
            region.map_or(Some(stat.seconds), |region| region.seconds),
        );
        sheet
            .groups
            .iter()
            .enumerate()
            .for_each(|(number, group)| tables(name, (sheet, seconds), number, group, &mut lines));
        for row in sheet.rows() {
            remarks.extend(
                row.remarks
                    .iter()
                    .map(|(word, why)| [name.unwrap_or(""), &row.name, word, why].map(text).into()),
            );
        }
    }
    if !remarks.is_empty() {
        lines.extend([
            vec!["TABLE".into(), "Remarks".into(), remarks.len().to_string()],
            ["Region", "Row", "Remark", "Reason"].map(text).into(),
        ]);
        lines.extend(remarks);
    }
    let mut rest = Page::new(String::new(), None);
    rest.table(counts::intervals(stat));
    profile::add_tables(&mut rest, stat);
    profile::add_advice(&mut rest, stat);
    rest.notes(stat.failure.iter().chain(&stat.notes).cloned().collect());
    lines.extend(rest.csv_lines());
    written_evenly(lines)
}

pub fn timeline_csv_heading(sheet: &Sheet) -> String {
    let columns =
        layout(sheet).into_iter().map(|column| column.0.trim_start_matches("HWThread ").into());
    let of_group = |group: &Group| {
        let count = if group.metrics.is_empty() { "EventCount" } else { "MetricsCount" };
        ["# GID", count, "CpuCount", "Total runtime [s]"]
            .into_iter()
            .chain(group.essentials().iter().map(|row| row.name.as_str()))
            .map(text)
            .collect()
    };
    written(
        &[["# HWThreads".into()].into_iter().chain(columns).collect()]
            .into_iter()
            .chain(sheet.groups.iter().map(of_group))
            .collect::<Vec<_>>(),
    )
}

/// A line for each group, with each row's value for each column.
pub fn timeline_csv(seconds: f64, sheet: &Sheet) -> String {
    let layout = layout(sheet);
    let line = |(group, number): (&Group, usize)| {
        let head = [number, group.essentials().len(), layout.len()].map(|count| count.to_string());
        head.into_iter()
            .chain([seconds.to_string()])
            .chain(group.essentials().iter().flat_map(|row| values(&layout, row)).map(cell))
            .collect()
    };
    written(&sheet.groups.iter().zip(1..).map(line).collect::<Vec<_>>())
}
