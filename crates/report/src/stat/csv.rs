//! CSV in the layout of `likwid-perfctr -O`.

use raddle_counters::{Group, Place, Row, Sheet};

use super::{Report, essentials, sockets, threads};

type Line = Vec<String>;

/// A spreadsheet would take these for the start of a formula.
fn text(cell: &str) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']) {
        format!("'{cell}")
    } else {
        cell.into()
    }
}

fn cell(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn written(lines: &[Line]) -> String {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    lines.iter().for_each(|line| writer.write_record(line).expect("it goes to memory"));
    String::from_utf8(writer.into_inner().expect("it goes to memory"))
        .expect("it is made of strings")
}

/// Each has a name, its column, and the column that it shows for shared units. As in LIKWID, that is a socket's
/// for the first of its threads.
fn layout(sheet: &Sheet) -> Vec<(String, Option<usize>, Option<usize>)> {
    let mut unseen = sockets(sheet);
    let mut layout = Vec::new();
    for at in threads(sheet) {
        let Place::Thread { id, cpu, socket } = sheet.columns[at].place else { continue };
        let shared = unseen
            .extract_if(.., |other| socket.map(Place::Socket) == Some(sheet.columns[*other].place))
            .next();
        layout.push((
            cpu.map_or_else(
                || format!("Thread {}", id.unwrap_or(0)),
                |cpu| format!("HWThread {cpu}"),
            ),
            Some(at),
            shared,
        ));
    }
    if layout.is_empty() {
        layout.push(("Total".into(), Some(0), None));
    }
    for at in unseen {
        let Place::Socket(socket) = sheet.columns[at].place else { continue };
        layout.push((format!("Socket {socket}"), None, Some(at)));
    }
    layout
}

fn values(layout: &[(String, Option<usize>, Option<usize>)], row: &Row) -> Vec<Option<f64>> {
    layout
        .iter()
        .map(|&(_, own, shared)| row.values[if row.is_shared { shared } else { own }?])
        .collect()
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
    sheet: &Sheet,
    number: usize,
    group: &Group,
    lines: &mut Vec<Line>,
) {
    let (layout, rows) = (layout(sheet), &sheet.groups[number]);
    let names = || layout.iter().map(|column| column.0.clone());
    let of_columns = |name: &str, value: fn(&raddle_counters::Column) -> Option<f64>| Row {
        name: name.into(),
        values: sheet.columns.iter().map(value).collect(),
        ..Row::default()
    };
    let runtime = of_columns("Runtime (RDTSC) [s]", |column| {
        Some(column.seconds).filter(|seconds| seconds.is_finite())
    });
    let (events, mut metrics): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| row.counter.is_some());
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
                of_columns("RDTSC Runtime [s]", |column| column.calls.map(|_| column.seconds)),
                of_columns("call count", |column| Some(column.calls? as f64)),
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

impl Report<'_> {
    /// What LIKWID has no place for is in a last table, of remarks.
    pub fn csv(&self) -> String {
        let info = [
            ["STRUCT", "Info", "2"],
            ["CPU name:", self.catalog.processor_name(), ""],
            ["CPU type:", self.catalog.table_name().unwrap_or("unknown"), ""],
        ];
        let (mut lines, mut remarks): (Vec<Line>, Vec<Line>) =
            (info.map(|line| line.map(text).into()).into(), Vec::new());
        for (region, sheet) in self.sheets() {
            let name = region.map(|region| region.name.as_str());
            self.plan
                .groups
                .iter()
                .enumerate()
                .for_each(|(number, group)| tables(name, sheet, number, group, &mut lines));
            for row in sheet.groups.iter().flatten() {
                remarks.extend(row.remarks().iter().map(|(word, why)| {
                    [name.unwrap_or(""), &row.name, word, why].map(text).into()
                }));
            }
        }
        if !remarks.is_empty() {
            lines.extend([
                vec!["TABLE".into(), "Remarks".into(), remarks.len().to_string()],
                ["Region", "Row", "Remark", "Reason"].map(text).into(),
            ]);
            lines.extend(remarks);
        }
        let width = lines.iter().map(Vec::len).max().unwrap_or(0);
        lines.iter_mut().for_each(|line| line.resize(width, String::new()));
        written(&lines)
    }
}

pub fn timeline_csv_heading(sheet: &Sheet) -> String {
    let columns =
        layout(sheet).into_iter().map(|column| column.0.trim_start_matches("HWThread ").into());
    let of_group = |rows: &Vec<Row>| {
        let count = if rows.iter().all(|row| row.counter.is_some()) {
            "EventCount"
        } else {
            "MetricsCount"
        };
        ["# GID", count, "CpuCount", "Total runtime [s]"]
            .into_iter()
            .chain(essentials(rows).iter().map(|row| row.name.as_str()))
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
    let line = |(rows, number): (&Vec<Row>, usize)| {
        let head = [number, essentials(rows).len(), layout.len()].map(|count| count.to_string());
        head.into_iter()
            .chain([seconds.to_string()])
            .chain(essentials(rows).iter().flat_map(|row| values(&layout, row)).map(cell))
            .collect()
    };
    written(&sheet.groups.iter().zip(1..).map(line).collect::<Vec<_>>())
}
