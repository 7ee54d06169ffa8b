//! Results as people and other programs read them.

pub mod bench;
pub mod check;
pub mod graph;
pub mod machine;
mod page;
mod plot;
mod sim;
pub mod stat;
mod sweep;
mod table;
pub mod timeline;
mod words;

pub use page::Page;
use page::Picture;
use raddle_results::Saved;
use raddle_topology::{Description, Machine};

/// With `shows_all`, no table leaves out rows or threads.
fn page(result: &Saved, shows_all: bool) -> Page {
    let page = match result {
        Saved::Stat(stat) => stat::page(stat, shows_all),
        Saved::Graph(graph) => graph::page(graph),
        Saved::Sim(sim) => sim::page(sim),
        Saved::Sweep(sweep) => sweep::page(sweep),
        Saved::Check(check) => check::page(check),
        Saved::Bench(bench) => bench::page(bench),
    };
    if shows_all { page.with_all_rows() } else { page }
}

fn machine_picture(facts: &Description) -> Option<Picture> {
    Some(Picture::new("Machine", machine::svg(&Machine::new(facts.clone(), drop).ok()?)))
}

fn pictures(result: &Saved) -> Vec<Picture> {
    let own = match result {
        Saved::Stat(stat) => {
            vec![stat::roofline(stat), stat.machine.as_ref().and_then(machine_picture)]
        }
        Saved::Graph(graph) => {
            vec![(graph.tasks > 0).then(|| Picture::new("Task graph", graph::svg(graph)))]
        }
        Saved::Bench(bench) => bench::pictures(bench),
        Saved::Sweep(sweep) => sweep::pictures(sweep),
        Saved::Sim(_) | Saved::Check(_) => Vec::new(),
    };
    [result.timeline().and_then(timeline::picture)].into_iter().chain(own).flatten().collect()
}

pub fn text(result: &Saved, shows_all: bool) -> String {
    match result {
        Saved::Check(check) => check::text(check),
        _ => page(result, shows_all).text(),
    }
}

pub fn csv(result: &Saved) -> String {
    match result {
        Saved::Stat(stat) => stat::csv(stat),
        _ => page(result, true).csv(),
    }
}

/// One file that needs nothing else.
pub fn html(result: &Saved) -> String {
    page(result, false).html(&pictures(result))
}

/// Two results of one command, each with a name.
pub fn comparison(results: [(&str, &Saved); 2]) -> Page {
    Page::comparison(results.map(|(name, result)| (name, page(result, false))))
}
