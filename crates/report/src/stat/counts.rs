//! Counts and metrics, as tables and as the lines of a timeline.

use raddle_results::Stat;
use raddle_results::counts::{Column, Region, Row, Sheet};

use crate::page::{Cell, Page, Table};
use crate::words::{count, number, printable};

/// With more, only the extremes are shown, or several tables.
const MOST_THREADS: usize = 8;

enum Shown {
    Total,
    Socket(usize),
    /// The least or the greatest of some.
    Threads(Vec<usize>, fn(f64, f64) -> f64),
}

fn heading(column: &Column) -> String {
    match (column.rank, column.cpu) {
        (Some(rank), _) => format!("Rank {rank}"),
        (_, Some(cpu)) => format!("CPU {cpu}"),
        _ => format!("Thread {}", column.id.unwrap_or(0)),
    }
}

fn label(row: &Row) -> String {
    printable(&row.unit.as_ref().map_or(row.name.clone(), |unit| format!("{} [{unit}]", row.name)))
}

fn marks(row: &Row) -> String {
    let mark = |(word, _): &(String, String)| match (&**word, row.counted_share) {
        ("scaled", Some(share)) => format!("scaled from {:.0}%", (100.0 * share).clamp(1.0, 99.0)),
        _ => word.clone(),
    };
    row.remarks.iter().map(mark).collect::<Vec<_>>().join(", ")
}

/// The columns of each table that a group needs.
fn layouts(sheet: &Sheet, shows_all: bool) -> Vec<Vec<(String, Shown)>> {
    let single = |at: usize| (heading(&sheet.threads[at]), Shown::Threads(vec![at], f64::max));
    let mut threads: Vec<_> =
        (0..sheet.threads.len()).filter(|&at| !sheet.threads[at].idle).collect();
    let sockets = sheet.sockets.iter().enumerate().filter(|_| sheet.sockets.len() > 1);
    let mut first = vec![("Total".into(), Shown::Total)];
    first.extend(sockets.map(|(at, socket)| (format!("Socket {socket}"), Shown::Socket(at))));
    match threads.len() {
        0 | 1 if !shows_all => {}
        ..=MOST_THREADS => first.extend(threads.drain(..).map(single)),
        many => first.extend([
            (format!("Least of {many}"), Shown::Threads(threads.clone(), f64::min)),
            ("Most".into(), Shown::Threads(threads.clone(), f64::max)),
        ]),
    }
    let rest = threads.chunks(MOST_THREADS).filter(|_| shows_all);
    [first].into_iter().chain(rest.map(|some| some.iter().copied().map(single).collect())).collect()
}

/// The calls add up, and the time is that of the slowest thread.
fn region_rows(region: &Region) -> [Row; 2] {
    let row = |name: &str, total, value: fn(&Column) -> Option<f64>, join: fn(f64, f64) -> f64| {
        let threads = &region.sheet.threads;
        let of_socket = |socket: &u32| {
            threads
                .iter()
                .filter(|column| column.socket == Some(*socket))
                .filter_map(value)
                .reduce(join)
        };
        let sockets = region.sheet.sockets.iter().map(of_socket).collect();
        Row {
            name: name.into(),
            total,
            sockets,
            threads: threads.iter().map(value).collect(),
            ..Row::default()
        }
    };
    let has_ended = region.calls > 0;
    [
        row(
            "Calls",
            has_ended.then_some(region.calls as f64),
            |column| Some(column.calls? as f64),
            |one, other| one + other,
        ),
        row("Time [s]", region.seconds.filter(|_| has_ended), |column| column.seconds, f64::max),
    ]
}

fn region_title(Region { name, parent, unfinished, .. }: &Region) -> String {
    let parent = parent.as_ref().map(|parent| format!(", in {parent}")).unwrap_or_default();
    let unfinished = (*unfinished > 0)
        .then(|| format!(" (without the call that {} never ended)", count(*unfinished, "thread")));
    format!("Region {name}{parent}{}", unfinished.unwrap_or_default())
}

pub(super) fn add_tables(page: &mut Page, stat: &Stat, shows_all: bool) {
    for (region, sheet) in stat.sheets() {
        let (mut first_rows, layouts) = (region.map(region_rows), layouts(sheet, shows_all));
        for group in &sheet.groups {
            let first_rows = first_rows.take();
            let title = region.map_or(group.name.clone(), |region| {
                format!("{}: {}", region_title(region), group.name)
            });
            for layout in &layouts {
                let line = |row: &Row| {
                    let values = layout.iter().map(|(_, shown)| match shown {
                        Shown::Total => row.total,
                        Shown::Socket(at) => row.sockets[*at],
                        Shown::Threads(some, pick) => {
                            some.iter().filter_map(|&at| row.threads[at]).reduce(*pick)
                        }
                    });
                    [label(row).into()]
                        .into_iter()
                        .chain(values.map(|value| Cell::or_unknown(value, Cell::Number)))
                        .chain([marks(row).into()])
                        .collect()
                };
                let headings: Vec<_> =
                    [&*title].into_iter().chain(layout.iter().map(|column| &*column.0)).collect();
                page.table(Table::new(
                    &title,
                    &headings,
                    first_rows.iter().flatten().chain(group.rows()).map(line),
                ));
            }
        }
    }
}

/// Each once.
pub(super) fn remarks(stat: &Stat) -> Vec<String> {
    let mut remarks = Vec::new();
    for remark in stat.sheets().flat_map(|sheets| sheets.1.rows()).flat_map(|row| &row.remarks) {
        remarks.extend((!remarks.contains(&remark)).then_some(remark));
    }
    remarks.iter().map(|(word, text)| format!("{word}: {text}")).collect()
}

/// What a timeline shows of each group: the total, and each socket's for shared units.
fn series(sheet: &Sheet) -> Vec<(String, Option<f64>, &Row)> {
    let rows = sheet.groups.iter().flat_map(|group| group.essentials());
    let series = rows.flat_map(|row| {
        let sockets = sheet
            .sockets
            .iter()
            .zip(&row.sockets)
            .filter(move |_| row.shared && sheet.sockets.len() > 1);
        let sockets = sockets
            .map(move |(socket, &value)| (format!("{}, Socket {socket}", label(row)), value, row));
        [(label(row), row.total, row)].into_iter().chain(sockets)
    });
    series.collect()
}

fn width(name: &str) -> usize {
    name.chars().count().max(13)
}

pub fn timeline_heading(sheet: &Sheet) -> String {
    let names: String =
        series(sheet).iter().map(|(name, ..)| format!("  {name:>0$}", width(name))).collect();
    format!("  Time [s]{names}\n")
}

/// A scaled value or an estimate has a `~`.
pub fn timeline_line(seconds: f64, sheet: &Sheet) -> String {
    let cell = |(name, value, row): &(String, Option<f64>, &Row)| {
        let mark = if row.scaled || row.estimate.is_some() { "~" } else { "" };
        format!(
            "  {:>1$}",
            value.map_or("-".into(), |value| format!("{mark}{}", number(value))),
            width(name)
        )
    };
    format!("{seconds:10.3}{}\n", series(sheet).iter().map(cell).collect::<String>())
}

/// The intervals that `-t` saved.
pub(super) fn intervals(stat: &Stat) -> Table {
    let names = stat.timeline.first().map(|first| series(&first.sheet)).unwrap_or_default();
    let headings: Vec<_> =
        ["End [s]"].into_iter().chain(names.iter().map(|series| &*series.0)).collect();
    let rows = stat.timeline.iter().map(|interval| {
        let values = series(&interval.sheet)
            .into_iter()
            .map(|series| Cell::or_unknown(series.1, Cell::Number));
        [format!("{:.3}", interval.end_s).into()].into_iter().chain(values).collect()
    });
    Table::new("Intervals", &headings, rows).showing(0)
}
