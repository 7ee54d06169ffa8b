//! Counts as results.

use raddle_counters::{self as live, Place, Plan};
use raddle_results::counts::{Column, Group, Region, Row, Sheet};

fn known(seconds: f64) -> Option<f64> {
    seconds.is_finite().then_some(seconds)
}

pub fn sheet(plan: &Plan, sheet: &live::Sheet) -> Sheet {
    let (mut sockets, mut threads) = (Vec::new(), Vec::new());
    for &live::Column { place, seconds, calls, is_idle } in &sheet.columns {
        match place {
            Place::Total => {}
            Place::Socket(socket) => sockets.push(socket),
            Place::Thread { id, cpu, socket } => threads.push(Column {
                id,
                cpu,
                socket,
                rank: None,
                seconds: known(seconds),
                calls,
                idle: is_idle,
            }),
        }
    }
    let row = |row: &live::Row| {
        let (of_sockets, of_threads) = row.values[1..].split_at(sockets.len());
        Row {
            name: row.name.clone(),
            counter: row.counter.clone(),
            unit: Some(row.unit.clone()).filter(|unit| !unit.is_empty()),
            total: row.values[0],
            sockets: of_sockets.into(),
            threads: of_threads.into(),
            additive: row.is_additive,
            scaled: row.counted_share.is_some(),
            counted_share: row.counted_share,
            shared: row.is_shared,
            only_on: row.only_on.clone(),
            estimate: row.estimate.clone(),
            unavailable: row.problem.clone(),
            remarks: row.remarks().into_iter().map(|(word, text)| (word.into(), text)).collect(),
        }
    };
    let group = |(group, rows): (&live::Group, &Vec<live::Row>)| {
        let (events, metrics) = rows.iter().map(row).partition(|row| row.counter.is_some());
        Group { name: group.name.clone(), events, metrics }
    };
    Sheet { groups: plan.groups.iter().zip(&sheet.groups).map(group).collect(), sockets, threads }
}

pub fn without_threads(mut sheet: Sheet) -> Sheet {
    sheet.threads.clear();
    for group in &mut sheet.groups {
        group.events.iter_mut().chain(&mut group.metrics).for_each(|row| row.threads = Vec::new());
    }
    sheet
}

pub fn region(plan: &Plan, region: live::regions::Region) -> Region {
    let total = region.sheet.columns[0];
    Region {
        sheet: sheet(plan, &region.sheet),
        name: region.name,
        parent: region.parent,
        calls: total.calls.unwrap_or(0),
        unfinished: region.unfinished,
        seconds: known(total.seconds),
    }
}

/// For a rank that has not counted the shared units, or anything if `all` is the node's.
pub fn leave_to_first_rank(sheet: &mut Sheet, all: bool) {
    const REASON: &str = "the first rank of the node counts it";
    let rows =
        sheet.groups.iter_mut().flat_map(|group| group.events.iter_mut().chain(&mut group.metrics));
    for row in rows.filter(|row| all || row.shared) {
        (row.shared, row.unavailable, row.remarks) =
            (true, Some(REASON.into()), vec![("unavailable".into(), REASON.into())]);
    }
}
