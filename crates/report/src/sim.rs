//! A simulated run.

use raddle_results::sim::{Computation, Parts, Rank, Sim};

use crate::page::{Cell, Page, Table};
use crate::words::{count, duration, percent, size, three_digits, whole};

/// With more ranks, the extremes come first.
const MOST_ROWS: usize = 16;

type Part = fn(&Rank) -> f64;
const PARTS: [(&str, Part); 3] = [
    ("compute", |rank| rank.compute_s),
    ("transfer", |rank| rank.transfer_s),
    ("waiting", |rank| rank.waiting_s),
];

pub(crate) fn parts(parts: &Parts) -> [(&'static str, f64); 7] {
    [
        ("One thread", parts.serial_s),
        ("In parallel", parts.parallel_s),
        ("Imbalance", parts.imbalance_s),
        ("Forks, barriers", parts.forks_and_barriers_s),
        ("Memory", parts.memory_s),
        ("Transfer", parts.transfer_s),
        ("Waiting", parts.waiting_s),
    ]
}

/// From the least to the greatest, over the median.
pub(crate) fn spread(repeats: &[f64], median: f64) -> Option<f64> {
    let [least, most] =
        [f64::min, f64::max].map(|pick| repeats.iter().copied().fold(f64::NAN, pick));
    (repeats.len() > 1 && median > 0.0).then(|| (most - least) / median)
}

pub(crate) fn assumptions(all: &[String]) -> Table {
    Table::new("Assumptions", &["Assumptions"], all.iter().map(|one| vec![one.into()]))
}

fn where_time_goes(sim: &Sim) -> Table {
    let parts = parts(&sim.parts);
    let whole = parts.iter().map(|part| part.1).sum();
    let shown = parts.into_iter().filter(|part| part.1 > 0.0 && sim.parts.parallel_s > 0.0);
    let rows = shown.map(|(name, seconds)| {
        vec![name.into(), Cell::Seconds(seconds), Cell::share(seconds, whole)]
    });
    Table::new("Where the time goes", &["The mean rank", "Time", ""], rows)
}

fn factor(factor: f64) -> String {
    if factor < 0.1 { format!("{factor:.2e}") } else { three_digits(factor) }
}

fn facts(sim: &Sim) -> Table {
    let computation = match (sim.computation, sim.compute_factors) {
        (Computation::Off, _) => "off".into(),
        (Computation::Traced, _) => "as the trace says, at the hosts' speeds".into(),
        (_, None | Some([1.0, 1.0])) => "measured on this machine".into(),
        (_, Some([least, most])) if least == most => {
            format!("measured on this machine, times {}", factor(least))
        }
        (_, Some([least, most])) => {
            format!("measured on this machine, times {} to {}", factor(least), factor(most))
        }
    };
    let is_measured = matches!(sim.computation, Computation::Measured) && sim.failure.is_none();
    let facts = [
        ("Platform", Some(format!("{}: {}", sim.platform, sim.platform_description))),
        ("Computation", Some(computation)),
        (
            "Spread",
            spread(&sim.repeats_s, sim.simulated_s)
                .map(|spread| {
                    format!(
                        "{} over {}, of which this is the median",
                        percent(spread),
                        count(sim.repeats_s.len(), "run")
                    )
                })
                .or_else(|| {
                    is_measured.then(|| "unknown from one run; --repeat 3 gives it".into())
                }),
        ),
        ("Messages", Some(format!("{}, with {}", whole(sim.messages), size(sim.bytes)))),
        (
            "Hosting",
            sim.hosting_reason
                .as_ref()
                .map(|reason| format!("a process for each rank, since {reason}")),
        ),
        (
            "Memory",
            sim.folded_from.map(|least| {
                format!("folded from {} on, so the program's results are invalid", size(least))
            }),
        ),
        ("Failure", sim.failure.clone()),
    ];
    Table::new(
        "Simulation",
        &[],
        facts.into_iter().filter_map(|(name, value)| Some(vec![name.into(), value?.into()])),
    )
}

fn ranks(ranks: &[Rank]) -> Table {
    let row = |name: String, rank: &Rank| {
        let cells = PARTS
            .into_iter()
            .flat_map(|(_, part)| [Cell::Seconds(part(rank)), Cell::share(part(rank), rank.end_s)]);
        [name.into()].into_iter().chain(cells).collect()
    };
    let mut rows = Vec::new();
    if ranks.len() > MOST_ROWS {
        let mean = |part: Part| ranks.iter().map(part).sum::<f64>() / ranks.len() as f64;
        let [compute_s, transfer_s, waiting_s] = PARTS.map(|part| mean(part.1));
        rows.push(row(
            "mean".into(),
            &Rank {
                compute_s,
                transfer_s,
                waiting_s,
                end_s: mean(|rank| rank.end_s),
                ..Rank::default()
            },
        ));
        for (name, part) in PARTS {
            let most = ranks
                .iter()
                .rev()
                .max_by(|a, b| part(a).total_cmp(&part(b)))
                .filter(|rank| part(rank) > 0.0);
            rows.extend(most.map(|rank| row(format!("{}, most {name}", rank.rank), rank)));
        }
    }
    let shown = if rows.is_empty() { MOST_ROWS } else { rows.len() };
    rows.extend(ranks.iter().map(|rank| row(rank.rank.to_string(), rank)));
    Table::new("Ranks", &["Rank", "Compute", "", "Transfer", "", "Waiting", ""], rows)
        .showing(shown)
}

pub(crate) fn page(sim: &Sim) -> Page {
    let seconds = if sim.simulated_s == 0.0 { "0 s".into() } else { duration(sim.simulated_s) };
    let threads =
        if sim.threads > 1 { format!(" of {} threads", sim.threads) } else { String::new() };
    let mut page = Page::new(
        format!("simulated time {seconds} on {}{threads}", count(sim.ranks.len(), "rank")),
        Some(sim.simulated_s),
    );
    page.table(facts(sim));
    page.table(where_time_goes(sim));
    page.table(ranks(&sim.ranks));
    page.table(assumptions(&sim.assumptions));
    page
}
