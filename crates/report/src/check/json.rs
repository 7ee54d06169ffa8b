//! Findings for other programs: our own JSON, and SARIF 2.1.0.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use raddle_sim::check::{Finding, Location, Rule, Verdict};
use serde_json::{Value, json};

use super::{in_object, reason, relative};

const NOT_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn json(verdict: &Verdict) -> Value {
    let location = |Location { object, offset, label, line, function }: &Location| {
        let ((file, line), (function, into)) = (line.clone().unzip(), function.clone().unzip());
        let note = Some(label).filter(|label| !label.is_empty());
        json!({ "file": file, "line": line, "function": function, "function_offset": into, "object": object, "offset": offset, "note": note })
    };
    let finding = |finding: &Finding| {
        json!({
            "kind": finding.rule.name(),
            "severity": finding.rule.severity().name(),
            "message": finding.message,
            "ranks": finding.ranks,
            "count": finding.count,
            "locations": finding.locations.iter().map(location).collect::<Value>(),
            "replay": finding.token,
        })
    };
    let exploration = verdict.exploration.as_ref().map(|exploration| {
        json!({ "runs": exploration.runs, "complete": exploration.shortfall.is_none(), "shortfall": exploration.shortfall.map(reason) })
    });
    json!({
        "findings": verdict.findings.iter().map(finding).collect::<Value>(),
        "wildcards": verdict.wildcards.iter().map(finding).collect::<Value>(),
        "suppressed": verdict.suppressed,
        "exploration": exploration,
        "failure": verdict.first_run.failure,
        "unwatched": verdict.first_run.unwatched,
    })
}

/// Brackets would make links.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]") })
}

fn sarif_location(id: usize, location: &Location) -> Value {
    let file = relative(location.line.as_ref().map_or(&location.object, |line| &line.0));
    let uri = format!(
        "{}{}",
        if file.starts_with('/') { "file://" } else { "" },
        utf8_percent_encode(file, NOT_IN_PATHS)
    );
    let mut value = json!({ "id": id, "physicalLocation": { "artifactLocation": { "uri": uri } } });
    match location.line {
        Some((_, line)) => value["physicalLocation"]["region"] = json!({ "startLine": line }),
        None => {
            value["physicalLocation"]["region"] = json!({ "byteOffset": location.offset });
            value["logicalLocations"] = json!([{ "name": in_object(location) }]);
        }
    }
    if !location.label.is_empty() {
        value["message"] = message(&location.label);
    }
    value
}

pub fn sarif(verdict: &Verdict) -> Value {
    let rule = |rule: &Rule| json!({ "id": rule.name(), "shortDescription": { "text": rule.summary() }, "defaultConfiguration": { "level": rule.severity().name() } });
    let result = |finding: &Finding| {
        let mut locations =
            finding.locations.iter().enumerate().map(|(id, location)| sarif_location(id, location));
        let replay =
            finding.token.as_ref().map_or(String::new(), |token| format!(" (--replay {token})"));
        json!({
            "ruleId": finding.rule.name(),
            "ruleIndex": finding.rule as usize,
            "level": finding.rule.severity().name(),
            "message": message(&format!("{}{replay}", finding.message)),
            "locations": locations.next().into_iter().collect::<Value>(),
            "relatedLocations": locations.collect::<Value>(),
            "occurrenceCount": finding.count,
            "properties": { "ranks": finding.ranks },
        })
    };
    let driver = json!({ "name": "raddle", "version": env!("CARGO_PKG_VERSION"), "rules": Rule::ALL.iter().map(rule).collect::<Value>() });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "results": verdict.findings.iter().map(result).collect::<Value>() }],
    })
}
