//! What can be counted, and how it would be.

use raddle_counters::{Catalog, Counter, Group, Listing, Plan, Reach, Scope};
use raddle_topology::CpuSet;
use serde_json::{Value, json};

use crate::table::table;
use crate::words::{count, cpus, printable};

fn code(name: &str, pmu: &str, counter: &Counter) -> Value {
    let [config, config1, config2, _] = counter.code.config.map(|word| format!("{word:#x}"));
    json!({ "name": name, "pmu": pmu, "type": counter.code.type_number, "config": config, "config1": config1, "config2": config2 })
}

fn config(counter: &Counter) -> String {
    let words = &counter.code.config
        [..=counter.code.config.iter().rposition(|&word| word != 0).unwrap_or(0)];
    words.iter().map(|word| format!("{word:#x}")).collect::<Vec<_>>().join(", ")
}

/// Those of its counters that differ in more than their unit.
fn distinct(counters: &[Counter]) -> Vec<&Counter> {
    let mut seen: Vec<&Counter> = Vec::new();
    for counter in counters {
        let is_new = !seen.iter().any(|other| {
            other.family() == counter.family() && other.code.config == counter.code.config
        });
        seen.extend(is_new.then_some(counter));
    }
    seen
}

pub fn events_json(events: &[(String, Listing)], groups: &[(Group, Option<String>)]) -> Value {
    let event = |(name, listing): &(String, Listing)| match listing {
        Ok(counters) => distinct(counters)
            .into_iter()
            .map(|counter| code(name, counter.family(), counter))
            .collect(),
        Err(problem) => {
            vec![json!({ "name": name, "pmu": null, "config": null, "unavailable": problem })]
        }
    };
    let group = |(group, problem): &(Group, Option<String>)| json!({ "name": group.name, "about": group.about, "metrics": group.metrics.iter().map(|metric| metric.name.as_str()).collect::<Value>(), "unavailable": problem });
    json!({ "events": events.iter().flat_map(event).collect::<Value>(), "groups": groups.iter().map(group).collect::<Value>() })
}

pub fn events_text(catalog: &Catalog, events: &[(String, Listing)]) -> String {
    let mut rows = vec![["Event", "PMU", "Config", ""].map(String::from).to_vec()];
    for (name, listing) in events {
        let (about, name) =
            (printable(catalog.entry(name).map_or("", |entry| &entry.about)), printable(name));
        match listing {
            Ok(counters) => rows.extend(distinct(counters).into_iter().map(|counter| {
                vec![name.clone(), printable(counter.family()), config(counter), about.clone()]
            })),
            Err(problem) => rows.push(vec![
                name,
                "-".into(),
                "-".into(),
                format!("unavailable: {}", printable(problem)),
            ]),
        }
    }
    table(&rows)
}

pub fn groups_text(catalog: &Catalog, groups: &[(Group, Option<String>)]) -> String {
    let mut problems = Vec::new();
    let row = |(group, problem): &(Group, Option<String>)| {
        let is_rough = group.metrics.iter().any(|metric| metric.estimate.is_some());
        let state = problem.as_ref().map_or(
            if is_rough { "estimate".into() } else { String::new() },
            |problem| {
                problems.extend((!problems.contains(problem)).then(|| problem.clone()));
                format!(
                    "unavailable ({})",
                    problems.iter().position(|other| other == problem).unwrap_or(0) + 1
                )
            },
        );
        vec![printable(&group.name), printable(&group.about), state]
    };
    let rows: Vec<_> = [vec!["Group".into()]].into_iter().chain(groups.iter().map(row)).collect();
    let notes: String = problems
        .iter()
        .zip(1..)
        .map(|(problem, number)| format!("({number}) {}\n", printable(problem)))
        .collect();
    let known = catalog
        .table_name()
        .map_or("which has no table, and so only generic events".into(), |name| {
            format!("with the table for {}", printable(name))
        });
    format!("{}, {known}\n\n{}{notes}", printable(catalog.processor_name()), table(&rows))
}

/// None if it follows the program anywhere.
fn places(counter: &Counter, scope: &Scope) -> Option<CpuSet> {
    match (&counter.reach, scope) {
        (Reach::Shared { cpu, .. }, _) => Some(CpuSet::single(*cpu)),
        (_, Scope::Threads) => None,
        (Reach::Core(Some(own)), Scope::ThreadsOn(cpus) | Scope::Cpus(cpus)) => {
            Some(own.intersection(cpus))
        }
        (_, Scope::ThreadsOn(cpus) | Scope::Cpus(cpus)) => Some(cpus.clone()),
    }
}

/// Each counter with its event's name, its set, and the sets that take turns with that.
fn planned(plan: &Plan) -> impl Iterator<Item = (&str, &Counter, usize, usize)> {
    plan.sets().enumerate().flat_map(move |(set, (numbers, turns))| {
        numbers.iter().map(move |number| {
            let event = plan.events.iter().find(|event| event.counters.contains(number));
            (event.map_or("", |event| &event.name), &plan.counters[*number], set, turns)
        })
    })
}

fn remarks(plan: &Plan) -> impl Iterator<Item = (&str, &'static str, &str)> {
    plan.groups.iter().flat_map(|group| {
        let events = group
            .events
            .iter()
            .map(|&event| (&plan.events[event].name, "unavailable", &plan.events[event].problem));
        let metrics = group.metrics.iter().flat_map(|metric| {
            [
                (&metric.name, "unavailable", &metric.problem),
                (&metric.name, "estimate", &metric.estimate),
            ]
        });
        events
            .chain(metrics)
            .filter_map(|(name, word, reason)| Some((name.as_str(), word, reason.as_deref()?)))
    })
}

pub fn plan_json(plan: &Plan, scope: &Scope) -> Value {
    let counters = planned(plan).flat_map(|(name, counter, set, turns)| {
        let cpus: Vec<i64> =
            places(counter, scope).map_or(vec![-1], |cpus| cpus.iter().map(Into::into).collect());
        cpus.into_iter().map(move |cpu| {
            let mut value = code(name, &counter.pmu, counter);
            (value["cpu"], value["set"], value["multiplexed"]) =
                (cpu.into(), set.into(), (turns > 1).into());
            value
        })
    });
    let remarks = remarks(plan)
        .map(|(name, word, reason)| json!({ "name": name, "remark": word, "reason": reason }));
    json!({ "counters": counters.collect::<Value>(), "remarks": remarks.collect::<Value>() })
}

pub fn plan_text(plan: &Plan, scope: &Scope) -> String {
    let row = |(name, counter, set, turns): (&str, &Counter, usize, usize)| {
        let (place, turns) = (
            places(counter, scope).map_or("any".into(), |set| cpus(&set)),
            (turns > 1).then(|| format!("multiplexed, in {}", count(turns, "set"))),
        );
        vec![
            printable(name),
            printable(&counter.pmu),
            config(counter),
            place,
            set.to_string(),
            turns.unwrap_or_default(),
        ]
    };
    let rows: Vec<_> = [["Event", "PMU", "Config", "CPU", "Set"].map(String::from).to_vec()]
        .into_iter()
        .chain(planned(plan).map(row))
        .collect();
    table(&rows)
        + &remarks(plan)
            .map(|(name, word, reason)| printable(&format!("{name}: {word}: {reason}")) + "\n")
            .collect::<String>()
}
