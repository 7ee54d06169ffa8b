//! From the names of groups and events, and from formulas, to counters.

use std::path::Path;

use raddle_text::{Text, is_same_word, quote, unknown};
use raddle_topology::Kind;

use crate::catalog::key;
use crate::fitting::Fitting;
use crate::formula::Formula;
use crate::group_files::{Assignment, GroupFile};
use crate::tables::{Recipe, identity};
use crate::{
    Catalog, Counter, Event, Group, Listing, Metric, Plan, Reach, Request, Scope, Traffic,
};

const MOST_EVENTS: usize = 4096;
/// In one metric, which keeps quantities that define each other in check.
const MOST_NAMES: usize = 4096;
const DEEPEST: usize = 32;
/// LIKWID's name for the group that a list of events makes.
const OF_A_LIST: &str = "Custom";
const OTHER_NAMES: [(&str, &str); 4] =
    [("TMA", "TOPDOWN"), ("TLB_DATA", "TLB"), ("TLB_INSTR", "TLB"), ("CPI", "CLOCK")];

struct Planner<'a> {
    catalog: &'a Catalog,
    fitting: Fitting<'a>,
    /// All that were looked at, with their counters if they can be counted.
    events: Vec<(Event, Vec<Counter>)>,
}

/// Why a formula has no meaning.
enum Gap {
    Undefined,
    Mistake(String),
}

/// At commas, but for those within `pmu/…/`.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let (mut is_within, mut start) = (false, 0);
    let ends = list.char_indices().filter_map(move |(at, symbol)| {
        is_within ^= symbol == '/' && !list[start..].trim_start().starts_with("mem:");
        (symbol == ',' && !is_within).then(|| std::mem::replace(&mut start, at + 1)..at)
    });
    let mut ranges: Vec<_> = ends.collect();
    ranges.push(ranges.last().map_or(0, |last| last.end + 1)..list.len());
    ranges.into_iter().map(|range| list[range].trim()).filter(|item| !item.is_empty())
}

impl<'a> Planner<'a> {
    fn new(catalog: &'a Catalog, scope: &'a Scope) -> Self {
        Self { catalog, fitting: Fitting::new(catalog, scope), events: Vec::new() }
    }

    fn add(&mut self, name: &str, label: Option<&str>, listing: Listing) -> usize {
        let (counters, problem) = match listing.and_then(|counters| self.fitting.try_out(counters))
        {
            Ok(counters) => (counters, None),
            Err(problem) => (Vec::new(), Some(problem)),
        };
        self.events.push((
            Event {
                name: name.into(),
                label: label.map(Into::into),
                counters: Vec::new(),
                problem,
            },
            counters,
        ));
        self.events.len() - 1
    }

    fn event(&mut self, text: &str) -> Result<usize, String> {
        let name = text
            .split([',', '/'])
            .find_map(|term| term.trim().strip_prefix("name="))
            .or(self.catalog.entry(text).map(|entry| entry.name.as_str()))
            .unwrap_or(text);
        match self.events.iter().position(|(event, _)| {
            event.label.is_none() && event.name == name && !text.contains("name=")
        }) {
            Some(known) => Ok(known),
            None => Ok(self.add(name, None, self.catalog.look_up(text)?)),
        }
    }

    fn assigned(&self, assignment: &Assignment) -> Result<Listing, String> {
        let (terms, counts_kernel) = assignment.terms()?;
        let mut counters = match self.catalog.look_up(&assignment.event)? {
            Ok(counters) => counters,
            unavailable => return Ok(unavailable),
        };
        for counter in &mut counters {
            counter.code.excludes_kernel &= !counts_kernel;
            if !terms.is_empty() {
                let pmu = self
                    .catalog
                    .facts
                    .pmus
                    .iter()
                    .find(|pmu| pmu.name == counter.pmu)
                    .ok_or("this event takes no options")?;
                counter.code.config[0] =
                    Counter::encode(pmu, &format!("config={},{terms}", counter.code.config[0]))?
                        .code
                        .config[0];
            }
        }
        if let Some(nth) = assignment.unit() {
            let all = counters.clone();
            let socket = |counter: &Counter| {
                if let Reach::Shared { socket, .. } = counter.reach { Some(socket) } else { None }
            };
            counters.retain(|counter| {
                let mut units: Vec<_> = Vec::new();
                for other in all.iter().filter(|other| socket(other) == socket(counter)) {
                    units.extend((!units.contains(&&other.pmu)).then_some(&other.pmu));
                }
                units.get(nth) == Some(&&counter.pmu)
            });
        }
        Ok(Ok(counters))
    }

    fn problem(&self, events: &[usize]) -> Option<String> {
        events.iter().find_map(|&event| self.events[event].0.problem.clone())
    }

    fn formula(
        &mut self,
        text: &str,
        estimate: &mut Option<String>,
        (depth, names): (usize, &mut usize),
    ) -> Result<Formula, Gap> {
        let formula = Formula::parse(text)
            .map_err(|cause| Gap::Mistake(format!("in the formula {}, {cause}", quote(text))))?;
        formula.with_names(&mut |name| {
            *names += 1;
            if depth > DEEPEST || *names > MOST_NAMES {
                return Err(Gap::Mistake(format!(
                    "the quantity {} is defined by itself",
                    quote(name)
                )));
            }
            let table = &self.catalog.table;
            let exact = table
                .quantities
                .get(name)
                .map_or(&[][..], |texts| texts.all())
                .iter()
                .map(|text| (text, None));
            let rough = table.estimates.get(name).and_then(|parts| {
                Some((parts.first()?, Some(parts.get(1).map_or("", String::as_str))))
            });
            let mut first: Option<(Formula, Option<&str>)> = None;
            for (text, reason) in exact.chain(rough) {
                let formula = self.formula(text, estimate, (depth + 1, names))?;
                if self.problem(&formula.events()).is_none() {
                    let instead = first.and_then(|first| self.problem(&first.0.events()));
                    *estimate = reason
                        .map(|reason| {
                            instead.map_or(reason.into(), |problem| {
                                format!("{reason}, since {problem}")
                            })
                        })
                        .or(estimate.take());
                    return Ok(formula);
                }
                first = first.or(Some((formula, reason)));
            }
            match first {
                Some((formula, _)) => Ok(formula),
                None if self.catalog.entry(name).is_some() => {
                    self.event(name).map(Formula::Event).map_err(Gap::Mistake)
                }
                None => Err(Gap::Undefined),
            }
        })
    }

    fn metric(&self, name: &str, formula: Formula, estimate: Option<String>) -> Metric {
        let problem = self.problem(&formula.events());
        Metric {
            name: name.into(),
            formula,
            estimate: estimate.filter(|_| problem.is_none()),
            problem,
        }
    }

    fn add_metric(&mut self, group: &mut Group, name: &str, text: &str) -> Result<(), String> {
        let mut estimate = None;
        let metric = match self.formula(text, &mut estimate, (0, &mut 0)) {
            Ok(formula) => self.metric(name, formula, estimate),
            Err(Gap::Undefined) => return Ok(()),
            Err(Gap::Mistake(cause)) => return Err(cause),
        };
        for event in metric.formula.events().into_iter().filter(|_| metric.problem.is_none()) {
            group.events.extend((!group.events.contains(&event)).then_some(event));
        }
        group.metrics.push(metric);
        Ok(())
    }

    fn recipe(&mut self, name: &str, recipe: &Recipe) -> Result<Group, String> {
        let mut group =
            Group { name: name.into(), about: recipe.about.clone(), ..Group::default() };
        for event in &recipe.events {
            group.events.push(self.event(event)?);
        }
        recipe
            .metrics
            .iter()
            .try_for_each(|(name, text)| self.add_metric(&mut group, name, text))?;
        Ok(group)
    }

    fn file(&mut self, path: &Path) -> Result<Group, String> {
        let sizes = self.catalog.machine().map_or((1, 1), |machine| {
            (machine.objects_of(Kind::Package).count(), machine.nodes.len())
        });
        let file = GroupFile::parse(&Text::read(path)?, sizes.0, sizes.1)?;
        let mut group = Group {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into(),
            about: file.about,
            ..Group::default()
        };
        let mut numbers = Vec::new();
        for assignment in &file.assignments {
            let listing = if assignment.is_merge() {
                Ok(Vec::new())
            } else {
                self.assigned(assignment).flatten()
            };
            // Files name more units than most machines have.
            let is_shown = !listing.as_ref().is_ok_and(Vec::is_empty);
            numbers.push(self.add(&assignment.event, Some(&assignment.counter), listing));
            group.events.extend(numbers.last().filter(|_| is_shown));
        }
        let metrics = file
            .metrics
            .into_iter()
            .map(|(name, formula)| self.metric(&name, formula.renumbered(&numbers), None));
        group.metrics = metrics.collect();
        Ok(group)
    }

    fn list(&mut self, lists: &[String]) -> Result<Group, String> {
        let mut group = Group { name: OF_A_LIST.into(), ..Group::default() };
        for item in lists.iter().flat_map(|list| items(list)) {
            if group.events.len() >= MOST_EVENTS {
                return Err(format!("a list has at most {MOST_EVENTS} events"));
            }
            match Assignment::parse(item) {
                Some(assignment) if assignment.is_merge() => {}
                Some(assignment) => group.events.push(self.add(
                    &assignment.event,
                    Some(&assignment.counter),
                    self.assigned(&assignment)?,
                )),
                None => group.events.push(self.event(item)?),
            }
        }
        if group.events.is_empty() { Err("the list of events is empty".into()) } else { Ok(group) }
    }

    fn group(&mut self, text: &str) -> Result<Group, String> {
        let recipes = &self.catalog.table.groups;
        let name = OTHER_NAMES
            .iter()
            .find(|names| is_same_word(names.0, text))
            .map_or(text, |names| names.1);
        if let Some((name, recipe)) = recipes.iter().find(|recipe| is_same_word(recipe.0, name)) {
            return self.recipe(name, recipe);
        }
        let is_list =
            text.contains([':', ',']) || text.ends_with('/') || self.catalog.entry(text).is_some();
        if Path::new(text).is_file() || !is_list && text.contains(['/', '.']) {
            return self.file(Path::new(text));
        }
        if is_list {
            self.list(&[text.into()])
        } else {
            Err(unknown("group", text, &recipes.keys().map(String::as_str).collect::<Vec<_>>()))
        }
    }

    /// None if something of it can be counted.
    fn obstacle(&self, group: &Group) -> Option<String> {
        if group.events.iter().any(|&event| self.events[event].0.problem.is_none()) {
            return None;
        }
        let problem = self
            .problem(&group.events)
            .or_else(|| group.metrics.iter().find_map(|metric| metric.problem.clone()));
        Some(problem.unwrap_or_else(|| match self.catalog.table_name() {
            _ if !self.catalog.has_core_pmu() => self.catalog.lack_of("cpu"),
            Some(name) => format!("{name} has no events for it that raddle knows"),
            None => format!("raddle has no table for this CPU, {}; add one with --events-dir, or give a group file", identity(&self.catalog.facts.processor)),
        }))
    }

    fn plan(&self, groups: Vec<Group>) -> Plan {
        let mut plan = Plan {
            events: self.events.iter().map(|event| event.0.clone()).collect(),
            kinds_of_core: self.catalog.cores().count(),
            ..Plan::default()
        };
        for &event in groups.iter().flat_map(|group| &group.events) {
            plan.events[event].counters =
                self.events[event].1.iter().map(|counter| plan.number_of(counter)).collect();
        }
        plan.groups = groups;
        self.fitting.fit(&mut plan);
        plan
    }
}

impl Traffic {
    /// `formula` gives bytes as a sum of events, each times a number.
    pub fn new(catalog: &Catalog, formula: &str) -> Result<Self, String> {
        let mut planner = Planner::new(catalog, &Scope::Threads);
        let parsed = planner.formula(formula, &mut None, (0, &mut 0)).map_err(|gap| match gap {
            Gap::Undefined => format!("{} names something that is no event here", quote(formula)),
            Gap::Mistake(cause) => cause,
        })?;
        let mut events = parsed.events();
        events.sort_unstable();
        events.dedup();
        planner.problem(&events).map_or(Ok(()), Err)?;
        let weigh = |&event: &usize| {
            let value = |count: f64| {
                parsed.value(&|leaf| {
                    Some(if matches!(*leaf, Formula::Event(other) if other == event) {
                        count
                    } else {
                        0.0
                    })
                })
            };
            let weight =
                value(1.0).filter(|&weight| weight > 0.0 && value(2.0) == Some(2.0 * weight))?;
            let counter = planner.events[event]
                .1
                .first()
                .filter(|counter| !matches!(counter.reach, Reach::Shared { .. }))?;
            Some((counter.code, weight))
        };
        let terms: Option<Vec<_>> = events.iter().map(weigh).collect();
        terms.filter(|terms| !terms.is_empty()).map(Self).ok_or_else(|| {
            format!("{} is not a sum of a core's events, each times its bytes", quote(formula))
        })
    }
}

impl Plan {
    /// With nothing asked for, it takes what there is. Otherwise each group must have something to count.
    pub fn new(catalog: &Catalog, request: &Request, scope: &Scope) -> Result<Self, String> {
        let mut planner = Planner::new(catalog, scope);
        let mut groups: Vec<_> = request
            .groups
            .iter()
            .map(|text| planner.group(text.trim()))
            .collect::<Result<_, _>>()?;
        if !request.events.is_empty() {
            groups.push(planner.list(&request.events)?);
        }
        for group in &groups {
            let name = match group.events.first() {
                Some(&event) if group.name == OF_A_LIST => &planner.events[event].0.name,
                _ => &group.name,
            };
            planner.obstacle(group).map_or(Ok(()), |cause| {
                Err(format!("cannot count {}: {cause}", name.escape_debug()))
            })?;
        }
        if groups.is_empty() {
            groups.push(planner.group(if matches!(scope, Scope::Cpus(_)) {
                "ACTIVITY"
            } else {
                "OVERVIEW"
            })?);
        }
        let plain = planner.plan(groups.clone());
        // The cycles for each instruction come too, unless they would make counters take turns.
        let lacks_it = |group: &&mut Group| {
            catalog.table.groups.contains_key(&group.name)
                && group.metrics.iter().all(|metric| key(&metric.name) != "cpi")
        };
        let Some(group) = groups.iter_mut().find(lacks_it) else { return Ok(plain) };
        planner.add_metric(group, "CPI", "cycles / instructions")?;
        if group.metrics.last().is_some_and(|metric| metric.problem.is_some()) {
            return Ok(plain);
        }
        let fuller = planner.plan(groups);
        Ok(if fuller.most_turns() <= plain.most_turns().max(1) { fuller } else { plain })
    }

    /// Each group that the CPU has, with what keeps all of it from being counted.
    pub fn survey(catalog: &Catalog) -> Result<Vec<(Group, Option<String>)>, String> {
        let mut planner = Planner::new(catalog, &Scope::Threads);
        let mut groups = Vec::new();
        for (name, recipe) in &catalog.table.groups {
            let group = planner.recipe(name, recipe)?;
            let obstacle = planner.obstacle(&group);
            groups.extend(
                (group.metrics.len() + group.events.len() > 0).then_some((group, obstacle)),
            );
        }
        Ok(groups)
    }
}
