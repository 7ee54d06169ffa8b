//! Findings in a compiler's form, which editors can follow.

use std::fmt::Write;

use raddle_results::check::{Check, Finding, Location};

use super::{conclusions, place, postscripts, shown};
use crate::words::printable;

pub(crate) fn text(check: &Check) -> String {
    let mut text = String::new();
    shown(check).for_each(|finding| describe(&mut text, finding));
    for conclusion in conclusions(check) {
        let lines: Vec<_> = conclusion.lines().map(printable).collect();
        let _ = writeln!(text, "raddle: {}", lines.join("\n"));
    }
    text
}

fn describe(text: &mut String, finding: &Finding) {
    let mut line =
        |location: Option<&Location>, severity: &str, words: &str, shows_source: bool| {
            let place = location.map_or("raddle".into(), |location| place(&location.source));
            let _ = writeln!(text, "{}", printable(&format!("{place}: {severity}: {words}")));
            if let Some((number, excerpt)) = location
                .filter(|_| shows_source)
                .and_then(|location| location.source.line.zip(location.excerpt.as_ref()))
            {
                let _ = writeln!(text, "{number:>5} | {}", printable(excerpt));
            }
        };
    let first = finding.locations.first();
    line(
        first,
        &finding.severity,
        &format!("{} [{}]", finding.message, finding.kind),
        first.is_some_and(|first| first.note.is_none()),
    );
    for location in &finding.locations {
        location.note.iter().for_each(|note| line(Some(location), "note", note, true));
    }
    postscripts(finding)
        .for_each(|postscript| _ = writeln!(text, "      = {}", printable(&postscript)));
    text.push('\n');
}
