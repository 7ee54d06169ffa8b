//! A page for a spreadsheet. Each table follows a line with `TABLE`, its title and its number of rows.

use super::{Block, Cell, Page, Table};

pub(crate) type Line = Vec<String>;

/// A spreadsheet would take these for the start of a formula.
pub(crate) fn text(cell: &str) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']) {
        format!("'{cell}")
    } else {
        cell.into()
    }
}

pub(crate) fn cell(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

pub(crate) fn written(lines: &[Line]) -> String {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    lines.iter().for_each(|line| writer.write_record(line).expect("it goes to memory"));
    String::from_utf8(writer.into_inner().expect("it goes to memory"))
        .expect("it is made of strings")
}

/// With all lines as wide as the widest.
pub(crate) fn written_evenly(mut lines: Vec<Line>) -> String {
    let width = lines.iter().map(Vec::len).max().unwrap_or(0);
    lines.iter_mut().for_each(|line| line.resize(width, String::new()));
    written(&lines)
}

fn lines_of(table: &Table) -> Vec<Line> {
    let heading = |(column, heading): (usize, &String)| match table.sample(column) {
        Some(Cell::Share(_)) if heading.is_empty() && column > 0 => {
            format!("{} [share]", table.headings[column - 1])
        }
        Some(Cell::Share(_)) => format!("{heading} [share]"),
        Some(Cell::Seconds(_)) => format!("{heading} [s]"),
        Some(Cell::Bytes(_)) => format!("{heading} [B]"),
        _ => heading.clone(),
    };
    let headings = match &table.headings[..] {
        [] => vec!["Name".into(), "Value".into()],
        headings => headings.iter().enumerate().map(|column| text(&heading(column))).collect(),
    };
    let raw =
        |its: &Cell| if let Cell::Text(words) = its { text(words) } else { cell(its.value()) };
    let title = vec!["TABLE".into(), text(&table.title), table.rows.len().to_string()];
    [title, headings]
        .into_iter()
        .chain(table.rows.iter().map(|row| row.iter().map(raw).collect()))
        .collect()
}

impl Page {
    pub(crate) fn csv_lines(&self) -> Vec<Line> {
        let lines = |block: &Block| match block {
            Block::Table(table) => lines_of(table),
            Block::Notes(notes) => lines_of(&Table::new(
                "Notes",
                &["Note"],
                notes.iter().map(|note| vec![note.into()]),
            )),
            Block::Findings(title, findings) => {
                let rows = findings.iter().map(|finding| {
                    let (place, saving) = (
                        finding.place.clone().unwrap_or_default(),
                        Cell::or_unknown(finding.saving, Cell::Seconds),
                    );
                    vec![
                        (&finding.kind).into(),
                        (&finding.severity).into(),
                        place.into(),
                        saving,
                        finding.lines.join(" ").into(),
                    ]
                });
                lines_of(&Table::new(title, &["Kind", "Severity", "Place", "Saving", "Text"], rows))
            }
        };
        self.blocks.iter().flat_map(lines).collect()
    }

    pub fn csv(&self) -> String {
        let time = self.seconds.map(|seconds| vec!["Time [s]".into(), Cell::Seconds(seconds)]);
        let run = Table::new(
            "Run",
            &[],
            [vec!["Title".into(), (&self.title).into()]].into_iter().chain(time),
        );
        written_evenly([lines_of(&run), self.csv_lines()].concat())
    }
}
