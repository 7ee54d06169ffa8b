//! LIKWID's group files, and its lists of events.

use raddle_text::{Text, quote};

use crate::formula::Formula;

const MOST_LINES: usize = 10_000;
const MOST_WORDS: usize = 1000;
/// Counters with these names belong to one numbered unit, as in `MBOX3C1`.
const UNITS: [&str; 8] = ["MBOX", "CBOX", "SBOX", "BBOX", "UMC", "UPI", "HBM", "M2M"];
const OPTIONS: [(&str, &str); 4] =
    [("EDGEDETECT", "edge"), ("INVERT", "inv"), ("THRESHOLD", "cmask"), ("ANYTHREAD", "any")];

/// With spaces around one of these, the start of a formula would pass for the end of its name.
const NO_OPERATORS: &str = "^−–×·∗÷";

pub(crate) struct Assignment {
    pub(crate) counter: String,
    pub(crate) event: String,
    pub(crate) options: Vec<String>,
}

#[derive(Default)]
pub(crate) struct GroupFile {
    pub(crate) about: String,
    pub(crate) assignments: Vec<Assignment>,
    /// An event's number is that of its assignment.
    pub(crate) metrics: Vec<(String, Formula)>,
}

impl Assignment {
    fn new(counter: &str, event: &str) -> Self {
        let [mut counter, mut event] = [counter, event].map(|text| text.split(':'));
        let is_named =
            event.clone().next().is_some_and(|first| !first.contains('/') && first != "mem");
        Self {
            counter: counter.next().unwrap_or_default().to_ascii_uppercase(),
            event: if is_named {
                event.next().unwrap_or_default().into()
            } else {
                event.by_ref().collect::<Vec<_>>().join(":")
            },
            options: counter.chain(event).map(str::to_ascii_uppercase).collect(),
        }
    }

    /// `EVENT:COUNTER[:OPTION…]`, or None for any other way to name an event.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let is_counter =
            |counter: &str| counter.starts_with(|first: char| first.is_ascii_uppercase());
        text.split_once(':')
            .filter(|parts| is_counter(parts.1))
            .map(|(event, counter)| Self::new(counter, event))
    }

    /// The kernel does this by itself.
    pub(crate) fn is_merge(&self) -> bool {
        self.event.eq_ignore_ascii_case("MERGE")
    }

    /// Its unit's number among those of a socket.
    pub(crate) fn unit(&self) -> Option<usize> {
        UNITS
            .iter()
            .find_map(|unit| self.counter.strip_prefix(unit)?.split_once('C')?.0.parse().ok())
    }

    /// Its options in perf's words, and whether one asks to count in the kernel.
    pub(crate) fn terms(&self) -> Result<(String, bool), String> {
        let term = |option: &String| {
            let (name, value) = option.split_once('=').unwrap_or((option, "1"));
            let known = OPTIONS.iter().find(|known| known.0 == name);
            known.map(|known| format!("{}={value},", known.1)).ok_or_else(|| {
                format!(
                    "raddle does not know the option {}; write the event as pmu/term=value/",
                    quote(name)
                )
            })
        };
        let (kernel, others): (Vec<_>, Vec<_>) =
            self.options.iter().partition(|option| *option == "KERNEL");
        Ok((others.into_iter().map(term).collect::<Result<_, _>>()?, !kernel.is_empty()))
    }
}

impl GroupFile {
    pub(crate) fn parse(text: &Text, sockets: usize, nodes: usize) -> Result<Self, String> {
        let (mut file, mut section, mut metrics) = (Self::default(), String::new(), Vec::new());
        let mistake = |number: usize, cause: &str| format!("{}:{number}: {cause}", text.name);
        for (line, number) in text.content.lines().zip(1..) {
            let words: Vec<_> = line
                .split_whitespace()
                .take_while(|word| {
                    !word.starts_with('#')
                        || *word != "#"
                            && !line.trim_start().starts_with('#')
                            && section == "METRICS"
                })
                .collect();
            let Some(first) = words.first().map(|word| word.to_ascii_uppercase()) else { continue };
            match (first.as_str(), section.as_str(), &words[..]) {
                _ if number > MOST_LINES || words.len() > MOST_WORDS => {
                    return Err(mistake(
                        number,
                        "a group has at most 10,000 lines, of 1,000 words",
                    ));
                }
                // A metric's name may start with "Long".
                ("LONG", _, [_] | ["LONG", ..]) => break,
                ("EVENTSET" | "METRICS", _, [_]) => section = first,
                ("SHORT", "" | "EVENTSET", _) => file.about = words[1..].join(" "),
                ("REQUIRE_NOHT", _, _) => {}
                (_, "EVENTSET", [counter, event]) => {
                    let new = Assignment::new(counter, event);
                    if file.assignments.iter().any(|old| old.counter == new.counter) {
                        return Err(mistake(
                            number,
                            &format!("the counter {} has two events", quote(counter)),
                        ));
                    }
                    file.assignments.push(new);
                }
                (_, "EVENTSET", _) => {
                    return Err(mistake(number, "expected a counter and an event"));
                }
                (_, "METRICS", _) => metrics.push((number, words)),
                _ => return Err(mistake(number, "expected SHORT, EVENTSET, METRICS or LONG")),
            }
        }
        if file.assignments.is_empty() {
            return Err(format!("{}: the group has no EVENTSET", text.name));
        }
        for (number, words) in metrics {
            let metric =
                file.metric(&words, [("num_sockets", sockets), ("num_numadomains", nodes)]);
            file.metrics.push(metric.map_err(|cause| mistake(number, &cause))?);
        }
        Ok(file)
    }

    /// LIKWID takes the last word as the formula. People put spaces in it too, so it is as many as make one.
    fn metric(
        &self,
        words: &[&str],
        constants: [(&str, usize); 2],
    ) -> Result<(String, Formula), String> {
        let mut meaning = |name: &str| {
            let counter = name.split(':').next().unwrap_or(name);
            let event = self
                .assignments
                .iter()
                .position(|assignment| assignment.counter.eq_ignore_ascii_case(counter));
            let constant = constants.iter().find(|constant| constant.0.eq_ignore_ascii_case(name));
            event
                .map(Formula::Event)
                .or(constant.map(|constant| Formula::Number(constant.1 as f64)))
                .ok_or_else(|| format!("{} is not a counter of the EVENTSET", quote(name)))
        };
        let formula = |start: usize| {
            Formula::parse(&words[start..].join(" ")).map(|formula| (start, formula))
        };
        let last = words
            .len()
            .checked_sub(1)
            .filter(|&last| last > 0)
            .ok_or("expected a name and a formula")?;
        let (start, formula) = (1..last)
            .find_map(|start| formula(start).ok())
            .map_or_else(|| formula(last), Ok)
            .map_err(|cause| format!("in the formula, {cause}"))?;
        if words[start - 1].ends_with(['+', '-', '*', '/', '(']) {
            return Err("the formula is not complete".into());
        }
        if let Some(sign) =
            words[start - 1].chars().next_back().filter(|&c| NO_OPERATORS.contains(c))
        {
            return Err(format!("in the formula, `{sign}` is none of + - * /"));
        }
        Ok((words[..start].join(" "), formula.with_names(&mut meaning)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(rest: &str) -> Result<GroupFile, String> {
        let content = format!("EVENTSET\nPMC0 cycles\n{rest}");
        GroupFile::parse(&Text { name: "group".into(), content }, 2, 4)
    }

    #[test]
    fn headings_may_have_text_and_come_in_another_order() {
        let file =
            parse("SHORT Both\nMETRICS\nLong waits NUM_SOCKETS * 3\nLONG It counts").unwrap();
        let [(name, formula)] = &file.metrics[..] else { panic!("it has one metric") };
        assert_eq!((&*file.about, file.assignments.len()), ("Both", 1));
        assert_eq!((&**name, formula.value(&|_| None)), ("Long waits", Some(6.0)));
    }

    #[test]
    fn a_typeset_operator_does_not_end_the_name() {
        for sign in ['×', '−', '^'] {
            let cause = parse(&format!("METRICS\nBytes 64 {sign} PMC0")).err().unwrap();
            assert_eq!(cause, format!("group:4: in the formula, `{sign}` is none of + - * /"));
        }
    }
}
