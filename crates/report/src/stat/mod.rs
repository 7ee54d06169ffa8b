//! What `raddle stat` measured, and what it can count.

mod counts;
mod csv;
mod listing;
mod profile;

pub use counts::{timeline_heading, timeline_line};
pub(crate) use csv::csv;
pub use csv::{timeline_csv, timeline_csv_heading};
pub use listing::{events_json, events_text, groups_text, plan_json, plan_text};
pub(crate) use profile::roofline;
use raddle_results::Stat;

use crate::page::Page;
use crate::words::duration;

pub(crate) fn page(stat: &Stat, shows_all: bool) -> Page {
    let rank = stat.part.as_ref().map(|part| format!("rank {} of ", part.rank)).unwrap_or_default();
    let mut page = Page::new(
        format!("{rank}{} over {}, on {}", stat.subject, duration(stat.seconds), stat.processor),
        Some(stat.seconds),
    );
    counts::add_tables(&mut page, stat, shows_all);
    page.table(counts::intervals(stat));
    profile::add_tables(&mut page, stat);
    page.notes(counts::remarks(stat).into_iter().chain(profile::notes(stat)).collect());
    profile::add_advice(&mut page, stat);
    page
}
