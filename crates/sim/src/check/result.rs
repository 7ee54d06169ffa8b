//! A verdict as a result.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use raddle_mpi_check::{Finding, Location};
use raddle_results::{Source, check as saved};

use super::{Shortfall, Verdict};

const LONGEST_EXCERPT: usize = 160;

fn reason(shortfall: Shortfall) -> &'static str {
    match shortfall {
        Shortfall::Runs => "that is the limit of --max-runs",
        Shortfall::Time => "that took the time of --max-seconds",
        Shortfall::TooLarge => "a run has too many wildcards to follow",
        Shortfall::Unrepeatable => "the program did not repeat what it had done before",
        Shortfall::Unfinished => "a run did not come to an end",
        Shortfall::Interrupted => "it was interrupted",
    }
}

fn excerpt((file, number): &(String, u32)) -> Option<String> {
    // A program that was compiled from a pipe names that.
    fs::metadata(file).ok().filter(fs::Metadata::is_file)?;
    let line = BufReader::new(File::open(file).ok()?)
        .split(b'\n')
        .nth(number.checked_sub(1)? as usize)?
        .ok()?;
    Some(
        String::from_utf8_lossy(line.trim_ascii())
            .replace('\t', " ")
            .chars()
            .take(LONGEST_EXCERPT)
            .collect(),
    )
}

fn location(location: &Location) -> saved::Location {
    let Location { object, offset, label, line, function } = location.clone();
    let (excerpt, (file, line), (function, function_offset)) =
        (line.as_ref().and_then(excerpt), line.unzip(), function.unzip());
    saved::Location {
        source: Source { file, line, function, function_offset, object, offset },
        note: Some(label).filter(|label| !label.is_empty()),
        excerpt,
    }
}

fn finding(finding: &Finding) -> saved::Finding {
    saved::Finding {
        kind: finding.rule.name().into(),
        severity: finding.rule.severity().name().into(),
        message: finding.message.clone(),
        ranks: finding.ranks.iter().copied().collect(),
        count: finding.count,
        locations: finding.locations.iter().map(location).collect(),
        replay: finding.token.clone(),
    }
}

impl Verdict {
    pub fn result(&self) -> saved::Check {
        saved::Check {
            ranks: self.ranks,
            used_mpi: self.first_run.used_mpi,
            findings: self.findings.iter().map(finding).collect(),
            wildcards: self.wildcards.iter().map(finding).collect(),
            suppressed: self.suppressed,
            exploration: self.exploration.as_ref().map(|exploration| saved::Exploration {
                runs: exploration.runs,
                complete: exploration.shortfall.is_none(),
                shortfall: exploration.shortfall.map(|shortfall| reason(shortfall).into()),
            }),
            failure: self.first_run.failure.clone(),
            failure_explained: self.first_run.is_explained,
            unwatched: self.first_run.unwatched.clone(),
        }
    }
}
