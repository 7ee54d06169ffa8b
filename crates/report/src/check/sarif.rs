//! Findings as SARIF 2.1.0.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use raddle_results::check::{Check, Finding, Location};
use serde_json::{Value, json};

use super::{place, relative};

const NOT_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Brackets would make links.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]") })
}

fn sarif_location(id: usize, Location { source, note, .. }: &Location) -> Value {
    let file = relative(source.file.as_ref().unwrap_or(&source.object));
    let uri = format!(
        "{}{}",
        if file.starts_with('/') { "file://" } else { "" },
        utf8_percent_encode(file, NOT_IN_PATHS)
    );
    let mut value = json!({ "id": id, "physicalLocation": { "artifactLocation": { "uri": uri } } });
    match source.line {
        Some(line) => value["physicalLocation"]["region"] = json!({ "startLine": line }),
        None => {
            value["physicalLocation"]["region"] = json!({ "byteOffset": source.offset });
            value["logicalLocations"] = json!([{ "name": place(source) }]);
        }
    }
    if let Some(note) = note {
        value["message"] = message(note);
    }
    value
}

/// Each of the `rules` has a name, a severity and a summary.
pub fn sarif(check: &Check, rules: &[[&str; 3]]) -> Value {
    let rule = |[name, severity, summary]: &[&str; 3]| json!({ "id": name, "shortDescription": { "text": summary }, "defaultConfiguration": { "level": severity } });
    let result = |finding: &Finding| {
        let mut locations =
            finding.locations.iter().enumerate().map(|(id, location)| sarif_location(id, location));
        let replay =
            finding.replay.as_ref().map_or(String::new(), |token| format!(" (--replay {token})"));
        json!({
            "ruleId": finding.kind,
            "ruleIndex": rules.iter().position(|rule| rule[0] == finding.kind),
            "level": finding.severity,
            "message": message(&format!("{}{replay}", finding.message)),
            "locations": locations.next().into_iter().collect::<Value>(),
            "relatedLocations": locations.collect::<Value>(),
            "occurrenceCount": finding.count,
            "properties": { "ranks": finding.ranks },
        })
    };
    let driver = json!({ "name": "raddle", "version": env!("CARGO_PKG_VERSION"), "rules": rules.iter().map(rule).collect::<Value>() });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "results": check.findings.iter().map(result).collect::<Value>() }],
    })
}
