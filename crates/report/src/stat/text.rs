//! For a terminal.

use std::fmt::Write;

use raddle_counters::regions::Region;
use raddle_counters::{Place, Row, Sheet};

use super::{Report, essentials, number, sockets, threads};
use crate::words::{count, duration, printable};

/// With more, only the extremes are shown, or several tables.
const MOST_THREADS: usize = 8;

/// A heading, and the columns of which it shows the least or the greatest.
type Shown = (String, Vec<usize>, fn(f64, f64) -> f64);

fn heading(place: Place) -> String {
    match place {
        Place::Total => "Total".into(),
        Place::Socket(socket) => format!("Socket {socket}"),
        Place::Thread { cpu: Some(cpu), .. } => format!("CPU {cpu}"),
        Place::Thread { id, .. } => format!("Thread {}", id.unwrap_or(0)),
    }
}

fn label(row: &Row) -> String {
    printable(&if row.unit.is_empty() {
        row.name.clone()
    } else {
        format!("{} [{}]", row.name, row.unit)
    })
}

fn marks(row: &Row) -> String {
    let mark = |(word, _): (&str, String)| match (word, row.counted_share) {
        ("scaled", Some(share)) => format!("scaled from {:.0}%", (100.0 * share).clamp(1.0, 99.0)),
        _ => word.into(),
    };
    row.remarks().into_iter().map(mark).collect::<Vec<_>>().join(", ")
}

/// Names on the left, numbers on the right, and marks after them.
fn aligned(lines: &[Vec<String>]) -> String {
    let last = lines[0].len() - 1;
    let widths: Vec<usize> = (0..last)
        .map(|at| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0))
        .collect();
    let line = |cells: &Vec<String>| {
        let numbers: String =
            (1..last).map(|at| format!("  {:>1$}", cells[at], widths[at])).collect();
        format!("  {:2$}{numbers}  {}", cells[0], cells[last], widths[0]).trim_end().to_owned()
            + "\n"
    };
    lines.iter().map(line).collect()
}

impl Report<'_> {
    fn tables(&self, sheet: &Sheet) -> Vec<Vec<Shown>> {
        let single =
            |at: usize| -> Shown { (heading(sheet.columns[at].place), vec![at], f64::max) };
        let (sockets, mut threads) = (sockets(sheet), threads(sheet));
        threads.retain(|&at| !sheet.columns[at].is_idle);
        let mut first: Vec<_> = [0]
            .into_iter()
            .chain(sockets.iter().copied().filter(|_| sockets.len() > 1))
            .map(single)
            .collect();
        match threads.len() {
            0 | 1 if !self.shows_all => {}
            ..=MOST_THREADS => first.extend(threads.drain(..).map(single)),
            many => first.extend([
                (format!("Least of {many}"), threads.clone(), f64::min as fn(f64, f64) -> f64),
                ("Most".into(), threads.clone(), f64::max),
            ]),
        }
        let rest = threads.chunks(MOST_THREADS).filter(|_| self.shows_all);
        [first]
            .into_iter()
            .chain(rest.map(|some| some.iter().copied().map(single).collect()))
            .collect()
    }

    fn sheet(&self, region: Option<&Region>, sheet: &Sheet, out: &mut String) {
        let mut rows: Vec<Row> = Vec::new();
        if let Some(Region { name, parent, unfinished, .. }) = region {
            let parent = parent
                .as_ref()
                .map_or(String::new(), |parent| format!(", in {}", printable(parent)));
            let _ = write!(out, "\nRegion {}{parent}", printable(name));
            if *unfinished > 0 {
                let _ = write!(
                    out,
                    " (without the call that {} never ended)",
                    count(*unfinished, "thread")
                );
            }
            let row = |name: &str, value: fn(&raddle_counters::Column) -> Option<f64>| Row {
                name: name.into(),
                values: sheet.columns.iter().map(value).collect(),
                ..Row::default()
            };
            rows = vec![
                row("Calls", |column| Some(column.calls? as f64)),
                row("Time [s]", |column| column.calls.map(|_| column.seconds)),
            ];
        }
        for (nth, (group, own)) in self.plan.groups.iter().zip(&sheet.groups).enumerate() {
            for shown in self.tables(sheet) {
                let cell = |row: &Row, (_, columns, pick): &Shown| {
                    columns
                        .iter()
                        .filter_map(|&at| row.values[at])
                        .reduce(*pick)
                        .map_or("-".into(), number)
                };
                let line = |row: &Row| {
                    [label(row)]
                        .into_iter()
                        .chain(shown.iter().map(|shown| cell(row, shown)))
                        .chain([marks(row)])
                        .collect()
                };
                let head = [printable(&group.name)]
                    .into_iter()
                    .chain(shown.iter().map(|shown| shown.0.clone()))
                    .chain([String::new()])
                    .collect();
                let lines: Vec<Vec<String>> = [head]
                    .into_iter()
                    .chain(rows.iter().filter(|_| nth == 0).chain(own).map(line))
                    .collect();
                let _ = write!(out, "\n{}", aligned(&lines));
            }
        }
    }

    pub fn text(&self) -> String {
        let mut out = format!(
            "raddle: {} over {}, on {}\n",
            printable(&self.subject),
            duration(self.seconds),
            printable(self.catalog.processor_name())
        );
        self.sheets().for_each(|(region, sheet)| self.sheet(region, sheet, &mut out));
        let mut remarks = Vec::new();
        for remark in
            self.sheets().flat_map(|sheets| sheets.1.groups.iter().flatten()).flat_map(Row::remarks)
        {
            remarks.extend((!remarks.contains(&remark)).then_some(remark));
        }
        let lines = remarks
            .iter()
            .map(|(word, text)| format!("{word}: {text}"))
            .chain(self.notes.iter().cloned());
        let lines: String = lines.map(|line| format!("  {}\n", printable(&line))).collect();
        if lines.is_empty() { out } else { format!("{out}\n{lines}") }
    }
}

/// What a timeline shows of each group: the total, and each socket's for shared units.
fn series(sheet: &Sheet) -> Vec<(String, Option<f64>, &Row)> {
    let sockets = Some(sockets(sheet)).filter(|sockets| sockets.len() > 1).unwrap_or_default();
    let rows = sheet.groups.iter().flat_map(|rows| essentials(rows));
    rows.flat_map(|row| {
        let of_sockets = sockets.iter().filter(|_| row.is_shared).map(move |&at| {
            (format!("{}, {}", label(row), heading(sheet.columns[at].place)), row.values[at], row)
        });
        [(label(row), row.values[0], row)].into_iter().chain(of_sockets)
    })
    .collect()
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
        let mark = if row.counted_share.is_some() || row.estimate.is_some() { "~" } else { "" };
        format!(
            "  {:>1$}",
            value.map_or("-".into(), |value| format!("{mark}{}", number(value))),
            width(name)
        )
    };
    format!("{seconds:10.3}{}\n", series(sheet).iter().map(cell).collect::<String>())
}
