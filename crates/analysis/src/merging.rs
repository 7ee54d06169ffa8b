//! One result from those of a run's ranks.

use std::collections::BTreeMap;

use raddle_results::counts::{Column, Group, Region, Row, Sheet};
use raddle_results::{Stat, Timeline};
use raddle_text::words::count;

use crate::summary::{grouped, profile};

pub(crate) fn rank_of(part: &Stat) -> u32 {
    part.part.as_ref().map_or(0, |part| part.rank)
}

/// Such as `ranks 0-3,8`. They must be in order.
fn listed(ranks: impl IntoIterator<Item = u32>) -> String {
    let ranks = Vec::from_iter(ranks);
    let run = |run: &[u32]| {
        if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }
    };
    let runs: Vec<_> =
        ranks.chunk_by(|one, next| one.checked_add(1) == Some(*next)).map(run).collect();
    format!(
        "{} {}",
        if ranks.len() == 1 { "rank" } else { "ranks" },
        raddle_text::words::abridged(&runs, ",", 44)
    )
}

/// Each rank becomes a column. Rows are those of the first.
fn sheet(parts: &[(Column, &Sheet)]) -> Sheet {
    let row = |group: usize, nth: usize, model: &Row| {
        let same = || {
            parts.iter().map(|(_, sheet)| {
                sheet.groups.get(group)?.rows().nth(nth).filter(|row| row.name == model.name)
            })
        };
        let values: Vec<_> = same().map(|row| row?.total).collect();
        let (sum, known) = (
            values.iter().flatten().copied().reduce(|one, other| one + other),
            values.iter().flatten().count(),
        );
        // Only the first rank of a node has values for shared units, and the others say so.
        let counted = || same().flatten().filter(|row| row.total.is_some() || known == 0);
        let mut remarks: Vec<(String, String)> = Vec::new();
        for remark in counted().flat_map(|row| &row.remarks) {
            remarks.extend(remarks.iter().all(|other| other.0 != remark.0).then(|| remark.clone()));
        }
        remarks.extend(
            (!model.additive && known > 1)
                .then(|| ("mean".into(), "its total is the mean of the ranks".into())),
        );
        remarks.extend(
            (!model.shared && (1..parts.len()).contains(&known))
                .then(|| ("incomplete".into(), "some ranks have no value".into())),
        );
        Row {
            total: sum.map(|sum| if model.additive { sum } else { sum / known as f64 }),
            sockets: Vec::new(),
            threads: values,
            scaled: counted().any(|row| row.scaled),
            counted_share: counted().filter_map(|row| row.counted_share).reduce(f64::min),
            unavailable: counted().find_map(|row| row.unavailable.clone()),
            remarks,
            ..model.clone()
        }
    };
    let group = |(number, model): (usize, &Group)| {
        let mut events: Vec<_> =
            model.rows().enumerate().map(|(nth, model)| row(number, nth, model)).collect();
        Group { name: model.name.clone(), metrics: events.split_off(model.events.len()), events }
    };
    let groups = parts[0].1.groups.iter().enumerate().map(group).collect();
    Sheet { sockets: Vec::new(), threads: parts.iter().map(|part| part.0).collect(), groups }
}

fn regions(parts: &[Stat]) -> Vec<Region> {
    let all = grouped(
        parts.iter().flat_map(|part| part.regions.iter().map(|region| (rank_of(part), region))),
        |one| &one.1.name,
    );
    let region = |alike: &Vec<(u32, &Region)>| {
        let column = |rank, region: &Region| Column {
            rank: Some(rank),
            seconds: region.seconds,
            calls: Some(region.calls),
            ..Column::default()
        };
        Region {
            name: alike[0].1.name.clone(),
            parent: alike[0].1.parent.clone(),
            calls: alike.iter().map(|one| one.1.calls).fold(0, u64::saturating_add),
            unfinished: alike.iter().map(|one| one.1.unfinished).fold(0, usize::saturating_add),
            seconds: alike.iter().filter_map(|one| one.1.seconds).reduce(f64::max),
            sheet: sheet(
                &alike
                    .iter()
                    .map(|&(rank, region)| (column(rank, region), &region.sheet))
                    .collect::<Vec<_>>(),
            ),
        }
    };
    all.iter().map(region).collect()
}

/// Each once, with its ranks unless all have it.
fn said<'a>(parts: &'a [Stat], sayings: impl Fn(&'a Stat) -> Vec<&'a str>) -> Vec<String> {
    let mut ranks = BTreeMap::<_, Vec<_>>::new();
    parts.iter().for_each(|part| {
        sayings(part)
            .into_iter()
            .for_each(|saying| ranks.entry(saying).or_default().push(rank_of(part)))
    });
    let line = |(saying, ranks): (&str, Vec<u32>)| {
        if ranks.len() == parts.len() {
            saying.into()
        } else {
            format!("{}: {saying}", listed(ranks))
        }
    };
    ranks.into_iter().map(line).collect()
}

/// Without the job's `size`, only the gaps below the last part show. The parts must be in order.
fn missing(parts: &[Stat], size: Option<u32>) -> Option<String> {
    // More than this many cannot be listed anyway.
    const MOST: usize = 1 << 20;
    let lacking: Vec<_> = (0..size.or(parts.last().map(rank_of))?)
        .filter(|&rank| parts.binary_search_by_key(&rank, rank_of).is_err())
        .take(MOST)
        .collect();
    let of_all = size.map(|size| format!(" of {size}")).unwrap_or_default();
    (!lacking.is_empty()).then(|| {
        format!("{}{of_all} left no result, and the figures are without that", listed(lacking))
    })
}

/// There must be a part.
pub(crate) fn merged(mut parts: Vec<Stat>) -> Stat {
    let size_of = |part: &Stat| part.part.as_ref().map(|part| part.ranks);
    let size = parts.iter().max_by(|a, b| a.started_at.total_cmp(&b.started_at)).and_then(size_of);
    let stale = parts.extract_if(.., |part| size_of(part) != size).count();
    let stale = (stale > 0).then(|| {
        format!("left out: {} of an earlier run with another number of ranks", count(stale, "file"))
    });
    let Some(size) = size else {
        let mut whole = parts.remove(0);
        whole.notes.extend(stale);
        return whole;
    };
    parts.sort_by_key(rank_of);
    let failures = said(&parts, |part| match &part.part {
        Some(its) if !its.finished => {
            vec!["raddle was killed or is still running, so this is what it had saved by then"]
        }
        _ => Vec::from_iter(part.failure.as_deref()),
    });
    let mut notes = said(&parts, |part| part.notes.iter().map(String::as_str).collect());
    notes.extend(missing(&parts, size).into_iter().chain(stale));
    let column = |part: &Stat| Column {
        rank: Some(rank_of(part)),
        seconds: Some(part.seconds),
        ..Column::default()
    };
    let mut run = Stat {
        subject: format!("{} of {}", count(parts.len(), "rank"), parts[0].subject),
        processor: parts[0].processor.clone(),
        processor_type: parts[0].processor_type.clone(),
        seconds: parts.iter().map(|part| part.seconds).fold(0.0, f64::max),
        started_at: parts.iter().map(|part| part.started_at).fold(f64::INFINITY, f64::min),
        failure: (!failures.is_empty()).then(|| failures.join("; ")),
        notes,
        whole: sheet(&parts.iter().map(|part| (column(part), &part.whole)).collect::<Vec<_>>()),
        regions: regions(&parts),
        ..Stat::default()
    };
    let is_profiled = parts.iter().any(|part| part.profile.is_some());
    for part in parts {
        run.machine = run.machine.or(part.machine);
        run.processes.extend(part.processes);
        if let Some(activity) = part.activity {
            run.activity
                .get_or_insert_with(Timeline::default)
                .append(activity, part.started_at - run.started_at);
        }
    }
    run.profile = is_profiled.then(|| profile(&run.processes, run.seconds));
    run
}

#[test]
fn a_job_of_unknown_size_is_given_none() {
    let part = |rank| Stat {
        part: Some(raddle_results::Part { rank, ranks: None, finished: true }),
        ..Stat::default()
    };
    let notes = merged([0, 2, 3].map(part).into()).notes;
    assert_eq!(notes, ["rank 1 left no result, and the figures are without that"]);
}
