//! Findings that the user has chosen not to see.

use std::str::FromStr;

use wildmatch::WildMatch;

use crate::{Finding, Location, Rule};

/// `KIND:PATTERN`, where the kind may be `*`.
#[derive(Clone)]
pub struct Suppression {
    rule: Option<Rule>,
    pattern: WildMatch,
}

impl FromStr for Suppression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, pattern) = text
            .split_once(':')
            .map(|(kind, pattern)| (kind.trim(), pattern.trim()))
            .filter(|parts| !parts.1.is_empty())
            .ok_or("expected a kind and a pattern, such as leak:libsolver.so*")?;
        let rule = Rule::ALL
            .iter()
            .copied()
            .find(|rule| rule.name().eq_ignore_ascii_case(&kind.replace('_', "-")));
        if rule.is_none() && kind != "*" {
            let names: Vec<_> = Rule::ALL.iter().map(|rule| rule.name()).collect();
            return Err(format!("there is no kind {kind:.40?}; there are *, {}", names.join(", ")));
        }
        Ok(Self { rule, pattern: WildMatch::new(pattern) })
    }
}

impl Suppression {
    /// One on each line. A `#` at the start or after a space starts a comment.
    pub fn parse_all(file: &str, text: &str) -> Result<Vec<Self>, String> {
        let lines = text.lines().map(|line| {
            let is_comment = |&(at, _): &(usize, &str)| {
                line[..at].chars().next_back().is_none_or(char::is_whitespace)
            };
            line[..line.match_indices('#').find(is_comment).map_or(line.len(), |found| found.0)]
                .trim()
        });
        let entries = lines.zip(1..).filter(|line| !line.0.is_empty());
        entries
            .map(|(line, number)| line.parse().map_err(|cause| format!("{file}:{number}: {cause}")))
            .collect()
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        self.rule.is_none_or(|rule| rule == finding.rule)
            && finding.telling.iter().any(|&at| self.names(&finding.locations[at]))
    }

    /// A path matches by any of its tails, and a library also without its version.
    fn names(&self, Location { object, line, function, .. }: &Location) -> bool {
        let unversioned = object
            .rmatch_indices('.')
            .map(|(at, _)| &object[..at])
            .filter(|rest| rest.contains(".so"));
        let paths = [object.as_str()]
            .into_iter()
            .chain(unversioned)
            .chain(line.iter().map(|line| line.0.as_str()));
        let tails = paths.flat_map(|path| {
            [path].into_iter().chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]))
        });
        tails
            .chain(function.iter().map(|function| function.0.as_str()))
            .any(|name| self.pattern.matches(name))
    }
}
