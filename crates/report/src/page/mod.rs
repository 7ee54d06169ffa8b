//! What there is to say of a result, apart from how it is written: tables, notes and findings.

mod comparison;
pub(crate) mod csv;
mod html;
mod text;

use crate::words::{duration, number, percent, printable, size, whole};

pub struct Page {
    pub(crate) title: String,
    /// The time that the run took, or would take.
    pub(crate) seconds: Option<f64>,
    pub(crate) blocks: Vec<Block>,
}

pub(crate) enum Block {
    Table(Table),
    Notes(Vec<String>),
    Findings(&'static str, Vec<Finding>),
}

pub(crate) struct Table {
    /// A terminal shows only the headings. Tables of two runs are matched by it.
    pub(crate) title: String,
    /// If there are none, each row is a name and its value. An empty one is for the share of the one before.
    pub(crate) headings: Vec<String>,
    /// The first cell names the row, and the first number is the one to compare.
    pub(crate) rows: Vec<Vec<Cell>>,
    /// For a terminal.
    pub(crate) most_rows: usize,
}

#[derive(Clone)]
pub(crate) enum Cell {
    Text(String),
    Seconds(f64),
    Share(f64),
    Count(u64),
    Bytes(u64),
    Number(f64),
    Unknown,
}

pub(crate) struct Finding {
    /// Such as `error`.
    pub(crate) severity: String,
    pub(crate) kind: String,
    pub(crate) place: Option<String>,
    pub(crate) saving: Option<f64>,
    pub(crate) lines: Vec<String>,
}

/// Its SVG is ours, with any text in it escaped.
pub(crate) struct Picture {
    title: String,
    svg: String,
}

impl Picture {
    pub(crate) fn new(title: &str, svg: String) -> Self {
        Self { title: title.into(), svg }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Cell {
    pub(crate) fn or_unknown<T>(value: Option<T>, cell: fn(T) -> Self) -> Self {
        value.map_or(Self::Unknown, cell)
    }

    pub(crate) fn share(part: f64, whole: f64) -> Self {
        if whole > 0.0 { Self::Share(part / whole) } else { "".into() }
    }

    fn value(&self) -> Option<f64> {
        match *self {
            Self::Seconds(value) | Self::Share(value) | Self::Number(value) => Some(value),
            Self::Count(value) | Self::Bytes(value) => Some(value as f64),
            Self::Text(_) | Self::Unknown => None,
        }
    }

    fn shown(&self) -> String {
        match *self {
            Self::Text(ref text) => printable(text),
            Self::Seconds(seconds) => duration(seconds),
            Self::Share(share) => percent(share),
            Self::Count(count) => whole(count),
            Self::Bytes(bytes) => size(bytes),
            Self::Number(value) => number(value),
            Self::Unknown => "-".into(),
        }
    }
}

impl Table {
    pub(crate) fn new(
        title: &str,
        headings: &[&str],
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        Self {
            title: title.into(),
            headings: headings.iter().map(|&heading| heading.into()).collect(),
            rows: rows.into_iter().collect(),
            most_rows: usize::MAX,
        }
    }

    pub(crate) fn showing(self, most_rows: usize) -> Self {
        Self { most_rows, ..self }
    }

    fn width(&self) -> usize {
        self.rows.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// Its first cell that is a number.
    fn sample(&self, column: usize) -> Option<&Cell> {
        self.rows.iter().filter_map(|row| row.get(column)).find(|cell| cell.value().is_some())
    }

    /// Whether it has numbers, and no words.
    fn is_numeric(&self, column: usize) -> bool {
        let mut cells = self.rows.iter().filter_map(|row| row.get(column));
        column > 0 && !cells.any(|cell| matches!(cell, Cell::Text(text) if !text.is_empty()))
    }
}

impl Finding {
    fn heading(&self) -> String {
        let place = self.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        let saving = self.saving.map(|seconds| format!(": could save up to {}", duration(seconds)));
        printable(&format!("{}{place}{}", self.kind, saving.unwrap_or_default()))
    }
}

impl Page {
    pub(crate) fn new(title: String, seconds: Option<f64>) -> Self {
        Self { title, seconds, blocks: Vec::new() }
    }

    /// What is empty is left out, here and in the next two.
    pub(crate) fn table(&mut self, table: Table) {
        self.blocks.extend((!table.rows.is_empty()).then_some(Block::Table(table)));
    }

    pub(crate) fn notes(&mut self, notes: Vec<String>) {
        self.blocks.extend((!notes.is_empty()).then_some(Block::Notes(notes)));
    }

    pub(crate) fn findings(&mut self, title: &'static str, findings: Vec<Finding>) {
        self.blocks.extend((!findings.is_empty()).then_some(Block::Findings(title, findings)));
    }

    pub fn with_all_rows(mut self) -> Self {
        for block in &mut self.blocks {
            if let Block::Table(table) = block {
                table.most_rows = usize::MAX;
            }
        }
        self
    }
}
