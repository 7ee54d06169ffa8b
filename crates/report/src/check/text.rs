//! Findings in a compiler's form, which editors can follow.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use raddle_sim::check::{Exploration, Finding, Location, Severity, Verdict};

use super::{in_object, reason, relative};
use crate::words::{count, cpus, printable, whole};

const LONGEST_EXCERPT: usize = 160;

pub fn text(verdict: &Verdict) -> String {
    let mut text = String::new();
    let wildcards = verdict.wildcards.iter().filter(|_| verdict.exploration.is_none());
    verdict.findings.iter().chain(wildcards).for_each(|finding| describe(&mut text, finding));
    let (run, errors) = (&verdict.first_run, verdict.count(Severity::Error));
    let mut say = |line: &str| _ = writeln!(text, "raddle: {line}");
    if let Some(failure) = run.failure.as_ref().filter(|_| !run.is_explained || errors == 0) {
        say(failure);
    }
    if !run.used_mpi && verdict.findings.is_empty() {
        say("no rank called MPI_Init, so nothing was checked");
        return text;
    }
    if let Some(obstacle) = &run.unwatched {
        say(&format!("some loads and stores were not watched: {obstacle}"));
    }
    match verdict.exploration {
        Some(Exploration { runs, shortfall }) => {
            let runs = count(runs as usize, "run");
            say(&shortfall.map_or_else(
                || format!("{runs} covered every way for the wildcards to match"),
                |shortfall| {
                    format!(
                        "{runs} did not cover every way for the wildcards to match: {}",
                        reason(shortfall)
                    )
                },
            ))
        }
        None if verdict.wildcards.is_empty() => {}
        None => say("wildcards could have matched otherwise; --explore tries those orders"),
    }
    let amount = |number: usize, noun: &str| {
        if number == 0 { format!("no {noun}s") } else { count(number, noun) }
    };
    let suppressed = if verdict.suppressed > 0 {
        format!(", and {} suppressed", verdict.suppressed)
    } else {
        String::new()
    };
    let (errors, warnings) =
        (amount(errors, "error"), amount(verdict.count(Severity::Warning), "warning"));
    say(&format!(
        "{errors} and {warnings} on {}{suppressed}",
        count(verdict.ranks as usize, "rank")
    ));
    text
}

fn describe(text: &mut String, finding: &Finding) {
    let mut line =
        |location: Option<&Location>, severity: &str, words: &str, shows_source: bool| {
            let place = location.map_or("raddle".into(), |location| {
                location.line.as_ref().map_or_else(
                    || in_object(location),
                    |(file, line)| format!("{}:{line}", relative(file)),
                )
            });
            let _ = writeln!(text, "{}", printable(&format!("{place}: {severity}: {words}")));
            if let Some((number, source)) = location.filter(|_| shows_source).and_then(excerpt) {
                let _ = writeln!(text, "{number:>5} | {source}");
            }
        };
    let (first, rule) = (finding.locations.first(), finding.rule);
    line(
        first,
        rule.severity().name(),
        &format!("{} [{}]", finding.message, rule.name()),
        first.is_some_and(|first| first.label.is_empty()),
    );
    for location in finding.locations.iter().filter(|location| !location.label.is_empty()) {
        line(Some(location), "note", &location.label, true);
    }
    if finding.count > 1 || finding.ranks.len() > 2 {
        let times = if finding.count > 1 {
            format!("{} times, ", whole(finding.count))
        } else {
            String::new()
        };
        let noun = if finding.ranks.len() == 1 { "rank" } else { "ranks" };
        let _ = writeln!(
            text,
            "      = {times}on {noun} {}",
            cpus(&finding.ranks.iter().copied().collect())
        );
    }
    if let Some(token) = &finding.token {
        let _ = writeln!(
            text,
            "      = it depends on how wildcards match; to run that order again, use --replay {token}"
        );
    }
    text.push('\n');
}

fn excerpt(location: &Location) -> Option<(u32, String)> {
    let (file, number) = location.line.as_ref()?;
    // A program that was compiled from a pipe names that.
    fs::metadata(file).ok().filter(fs::Metadata::is_file)?;
    let line = BufReader::new(File::open(file).ok()?)
        .split(b'\n')
        .nth(number.checked_sub(1)? as usize)?
        .ok()?;
    let source: String = String::from_utf8_lossy(line.trim_ascii())
        .replace('\t', " ")
        .chars()
        .take(LONGEST_EXCERPT)
        .collect();
    Some((*number, printable(&source)))
}
