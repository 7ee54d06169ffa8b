//! Counts and metrics.

mod csv;
mod json;
mod listing;
mod text;

pub use csv::{timeline_csv, timeline_csv_heading};
pub use json::interval_json;
pub use listing::{events_json, events_text, groups_text, plan_json, plan_text};
use raddle_counters::regions::Region;
use raddle_counters::{Catalog, Place, Plan, Row, Sheet};
pub use text::{timeline_heading, timeline_line};

use crate::words::{three_digits, whole};

pub struct Report<'a> {
    pub catalog: &'a Catalog,
    pub plan: &'a Plan,
    /// What was counted, in words.
    pub subject: String,
    pub seconds: f64,
    /// None if there are regions instead.
    pub whole: Option<Sheet>,
    pub regions: Vec<Region>,
    pub notes: Vec<String>,
    /// Whether each thread is shown however many there are.
    pub shows_all: bool,
}

impl Report<'_> {
    fn sheets(&self) -> impl Iterator<Item = (Option<&Region>, &Sheet)> {
        self.whole
            .iter()
            .map(|sheet| (None, sheet))
            .chain(self.regions.iter().map(|region| (Some(region), &region.sheet)))
    }
}

/// The positions of some columns.
fn columns(sheet: &Sheet, is_wanted: fn(&Place) -> bool) -> Vec<usize> {
    (0..sheet.columns.len()).filter(|&at| is_wanted(&sheet.columns[at].place)).collect()
}

fn sockets(sheet: &Sheet) -> Vec<usize> {
    columns(sheet, |place| matches!(place, Place::Socket(_)))
}

fn threads(sheet: &Sheet) -> Vec<usize> {
    columns(sheet, |place| matches!(place, Place::Thread { .. }))
}

/// A group's metrics, or its events if it has none.
fn essentials(rows: &[Row]) -> &[Row] {
    &rows[rows.iter().position(|row| row.counter.is_none()).unwrap_or(0)..]
}

fn number(value: f64) -> String {
    match value.abs() {
        size if size >= 1000.0 || value.fract() == 0.0 => {
            format!("{}{}", if value < 0.0 { "-" } else { "" }, whole(size.round() as u64))
        }
        1.0.. => three_digits(value.abs()).replacen("", if value < 0.0 { "-" } else { "" }, 1),
        0.001.. => format!("{value:.*}", (2.0 - value.abs().log10().floor()) as usize),
        _ => format!("{value:.2e}"),
    }
}
