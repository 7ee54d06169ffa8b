//! Predictions for several numbers of ranks and threads.

use std::collections::BTreeSet;

use raddle_results::sweep::{Point, Prediction, Sweep};

use crate::page::{Cell, Page, Picture, Table};
use crate::plot::{Axis, Series, plot};
use crate::sim::{assumptions, parts, spread};
use crate::words::{count, duration, number, percent};

fn predictions(sweep: &Sweep) -> impl Iterator<Item = (&Point, &Prediction)> {
    sweep.points.iter().filter_map(|point| Some((point, point.prediction.as_ref()?)))
}

fn name(point: &Point) -> String {
    format!("{} x {}", point.ranks, point.threads)
}

fn scaling(sweep: &Sweep) -> Table {
    let rows = predictions(sweep).map(|(point, prediction)| {
        vec![
            name(point).into(),
            Cell::Seconds(prediction.simulated_s),
            Cell::or_unknown(spread(&prediction.repeats_s, prediction.simulated_s), Cell::Share),
            Cell::Count(prediction.nodes.into()),
            Cell::Count(point.cores()),
            Cell::Number(prediction.speedup),
            Cell::Share(prediction.efficiency),
        ]
    });
    Table::new(
        "Scaling",
        &["Ranks x threads", "Time", "Spread", "Nodes", "Cores", "Speed-up", "Efficiency"],
        rows,
    )
}

/// A part that is nowhere gets no column.
fn where_time_goes(sweep: &Sweep) -> Table {
    let all = || predictions(sweep).map(|(point, prediction)| (point, parts(&prediction.parts)));
    let is_used = |column: usize| all().any(|(_, parts)| parts[column].1 > 0.0);
    let names = parts(&Default::default()).map(|part| part.0);
    let columns: Vec<_> = (0..names.len()).filter(|&column| is_used(column)).collect();
    let headings: Vec<_> = ["Ranks x threads"]
        .into_iter()
        .chain(columns.iter().map(|&column| names[column]))
        .collect();
    let rows = all().map(|(point, parts)| {
        let whole = parts.iter().map(|part| part.1).sum();
        [name(point).into()]
            .into_iter()
            .chain(columns.iter().map(|&column| Cell::share(parts[column].1, whole)))
            .collect()
    });
    Table::new("Where the time goes", &headings, rows)
}

fn best_splits(sweep: &Sweep) -> Vec<String> {
    let has_rivals =
        |nodes| predictions(sweep).filter(|(_, other)| other.nodes == nodes).count() > 1;
    let mut best: Vec<_> = predictions(sweep)
        .filter(|(_, prediction)| prediction.is_best && has_rivals(prediction.nodes))
        .collect();
    best.sort_by_key(|(_, prediction)| prediction.nodes);
    let sentence = |(point, prediction): (&Point, &Prediction)| {
        format!(
            "Best on {}: {} of {}, in {}",
            count(prediction.nodes as usize, "node"),
            count(point.ranks as usize, "rank"),
            count(point.threads as usize, "thread"),
            duration(prediction.simulated_s)
        )
    };
    best.into_iter().map(sentence).collect()
}

pub(crate) fn page(sweep: &Sweep) -> Page {
    let mut page = Page::new(
        format!("{} on {}", count(predictions(sweep).count(), "prediction"), sweep.platform),
        None,
    );
    page.table(scaling(sweep));
    page.table(where_time_goes(sweep));
    page.notes(best_splits(sweep));
    page.notes(
        sweep
            .points
            .iter()
            .filter_map(|point| {
                Some(format!("{} failed: {}", name(point), point.failure.as_ref()?))
            })
            .collect(),
    );
    page.table(assumptions(&sweep.assumptions));
    page
}

/// A line for each number of threads, unless only that varies.
fn against_cores(sweep: &Sweep, axis: Axis, value: fn(&Prediction) -> f64) -> String {
    let has_one_size = sweep.points.iter().all(|point| point.ranks == sweep.points[0].ranks);
    let key = |point: &Point| if has_one_size { point.ranks } else { point.threads };
    let keys: BTreeSet<_> = predictions(sweep).map(|(point, _)| key(point)).collect();
    let series = keys.into_iter().map(|wanted| {
        let own = predictions(sweep).filter(|(point, _)| key(point) == wanted);
        let mut points: Vec<_> =
            own.map(|(point, prediction)| [point.cores() as f64, value(prediction)]).collect();
        points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let name = count(wanted as usize, if has_one_size { "rank" } else { "thread" });
        Series { name, points, has_line: true, has_dots: true }
    });
    plot([Axis { title: "Cores", base: Some(2.0), label: number }, axis], series.collect())
}

pub(crate) fn pictures(sweep: &Sweep) -> Vec<Option<Picture>> {
    let time = against_cores(
        sweep,
        Axis { title: "Time", base: Some(10.0), label: duration },
        |prediction| prediction.simulated_s,
    );
    let efficiency = against_cores(
        sweep,
        Axis { title: "Efficiency", base: None, label: percent },
        |prediction| prediction.efficiency,
    );
    vec![Some(Picture::new("Time", time)), Some(Picture::new("Efficiency", efficiency))]
}
