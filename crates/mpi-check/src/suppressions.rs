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
        let rules = Rule::ALL.iter().map(|&rule| (rule.name(), Some(rule)));
        let kinds: Vec<_> = [("*", None)].into_iter().chain(rules).collect();
        let rule = raddle_text::choose("kind", kind, &kinds)?;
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

    /// A failing order blames no call, so it goes by the wildcards that lead to it.
    pub fn covers(&self, finding: &Finding) -> bool {
        let is_blamed = |at| finding.telling.is_empty() || finding.telling.contains(&at);
        let mut locations = finding.locations.iter().enumerate();
        self.rule.is_none_or(|rule| rule == finding.rule)
            && locations.any(|(at, location)| is_blamed(at) && self.names(location))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failing_order_goes_by_its_wildcards() {
        let wildcard = Location { object: "/lib/libsolver.so.1".into(), ..Location::default() };
        let finding = Finding {
            locations: vec![wildcard],
            ..Finding::new(Rule::FailingOrder, String::new())
        };
        let covers = |text: &str| text.parse::<Suppression>().unwrap().covers(&finding);
        assert!(covers("failing-order:libsolver.so") && covers("*:*"));
        assert!(!covers("failing-order:libother.so") && !covers("leak:*"));
    }

    #[test]
    fn a_long_kind_is_not_repeated_whole() {
        let cause = format!("{}:main", "x".repeat(5000)).parse::<Suppression>().err().unwrap();
        assert!(cause.len() < 1000 && cause.contains("leak"), "{cause}");
    }
}
