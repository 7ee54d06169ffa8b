//! The findings of a check: as a compiler would print them, as a page, and as SARIF.

mod sarif;
mod text;

use std::path::Path;

use raddle_results::Source;
use raddle_results::check::{Check, Finding};
pub use sarif::sarif;
pub(crate) use text::text;

use crate::page::{self, Page};
use crate::words::{count, ranks, whole};

/// As short as the working directory makes it.
fn relative(file: &str) -> &str {
    let inside =
        std::env::current_dir().ok().and_then(|here| Path::new(file).strip_prefix(here).ok());
    inside.and_then(Path::to_str).unwrap_or(file)
}

fn place(source: &Source) -> String {
    match (source.file.as_deref().zip(source.line), &source.function) {
        (Some((file, line)), _) => format!("{}:{line}", relative(file)),
        (None, Some(_)) => format!("{}: {source}", source.object_name()),
        (None, None) => source.to_string(),
    }
}

/// Wildcards are worth a word unless they were explored.
fn shown(check: &Check) -> impl Iterator<Item = &Finding> {
    check.findings.iter().chain(check.wildcards.iter().filter(|_| check.exploration.is_none()))
}

fn postscripts(finding: &Finding) -> impl Iterator<Item = String> {
    let extent = (finding.count > 1 || finding.ranks.len() > 2).then(|| {
        let times = if finding.count > 1 {
            format!("{} times, ", whole(finding.count))
        } else {
            String::new()
        };
        let noun = if finding.ranks.len() == 1 { "rank" } else { "ranks" };
        format!("{times}on {noun} {}", ranks(&finding.ranks))
    });
    let replay = finding.replay.as_ref().map(|token| {
        format!("it depends on how wildcards match; to run that order again, use --replay {token}")
    });
    extent.into_iter().chain(replay)
}

/// What follows the findings. The last line sums them up.
fn conclusions(check: &Check) -> Vec<String> {
    let errors = check.count("error");
    let mut lines =
        Vec::from_iter(check.failure.clone().filter(|_| !check.failure_explained || errors == 0));
    if !check.used_mpi && check.findings.is_empty() {
        lines.push("no rank called MPI_Init, so nothing was checked".into());
        return lines;
    }
    lines.extend(
        check
            .unwatched
            .as_ref()
            .map(|obstacle| format!("some loads and stores were not watched: {obstacle}")),
    );
    lines.extend(match &check.exploration {
        Some(exploration) => {
            let runs = count(exploration.runs as usize, "run");
            Some(match &exploration.shortfall {
                None => format!("{runs} covered every way for the wildcards to match"),
                Some(reason) => {
                    format!("{runs} did not cover every way for the wildcards to match: {reason}")
                }
            })
        }
        None if check.wildcards.is_empty() => None,
        None => Some("wildcards could have matched otherwise; --explore tries those orders".into()),
    });
    let amount = |number: usize, noun: &str| {
        if number == 0 { format!("no {noun}s") } else { count(number, noun) }
    };
    let suppressed = if check.suppressed > 0 {
        format!(", and {} suppressed", check.suppressed)
    } else {
        String::new()
    };
    let (errors, warnings) = (amount(errors, "error"), amount(check.count("warning"), "warning"));
    let is_cut_short = check.failure.is_some() && !check.failure_explained;
    let extent = if is_cut_short { ", as far as the run went" } else { "" };
    lines.push(format!(
        "{errors} and {warnings} on {}{suppressed}{extent}",
        count(check.ranks as usize, "rank")
    ));
    lines
}

pub(crate) fn page(check: &Check) -> Page {
    let finding = |finding: &Finding| {
        let locations = finding
            .locations
            .iter()
            .filter(|location| location.note.is_some() || location.excerpt.is_some())
            .map(|location| {
                let parts = [
                    Some(place(&location.source)),
                    location.note.clone(),
                    location.excerpt.clone(),
                ];
                parts.into_iter().flatten().collect::<Vec<_>>().join(": ")
            });
        page::Finding {
            severity: finding.severity.clone(),
            kind: finding.kind.clone(),
            place: finding.locations.first().map(|location| place(&location.source)),
            saving: None,
            lines: [finding.message.clone()]
                .into_iter()
                .chain(locations)
                .chain(postscripts(finding))
                .collect(),
        }
    };
    let mut notes = conclusions(check);
    let mut page = Page::new(notes.pop().unwrap_or_default(), None);
    page.findings("Findings", shown(check).map(finding).collect());
    page.notes(notes);
    page
}
