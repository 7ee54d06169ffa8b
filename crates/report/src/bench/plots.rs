//! Rates and latencies against sizes and threads, and the roofs of the roofline.

use raddle_results::bench::{Bench, Timing};
use raddle_topology::Measurements;
use raddle_topology::measurements::{Curve, WorkingSet};

use super::measured;
use crate::page::Picture;
use crate::plot::{self, Axis, Series};
use crate::words::{count, duration, number, size};

const TITLE_HEIGHT: f64 = 30.0;

fn line(name: &str, points: impl Iterator<Item = [f64; 2]>) -> Series {
    let mut points: Vec<_> = points.collect();
    points.sort_by(|one, other| one[0].total_cmp(&other[0]));
    Series { name: name.into(), points, has_line: true, has_dots: true }
}

/// Each is a title and a plot. Those with no points are left out.
fn plots(bench: &Bench) -> Vec<(&'static str, String)> {
    let sizes =
        Axis { title: "Working set", base: Some(4.0), label: |bytes| size(bytes.round() as u64) };
    let threads = Axis { title: "Threads", base: Some(2.0), label: number };
    let rate = |title| Axis { title, base: None, label: number };
    let time = Axis { title: "Latency", base: Some(10.0), label: |ns| duration(1e-9 * ns) };
    let mut plots = Vec::new();
    let mut add = |title, axes, mut series: Vec<Series>| {
        series.retain(|series| !series.points.is_empty());
        plots.extend((!series.is_empty()).then(|| (title, plot::plot(axes, series))));
    };
    let Some(measured) = measured(bench) else {
        let series = |value: fn(&Timing) -> Option<f64>| {
            let of_kernel = |alike: &[Timing]| {
                line(
                    &alike[0].kernel,
                    alike.iter().filter_map(|it| Some([it.bytes as f64, value(it)?])),
                )
            };
            bench.results.chunk_by(|one, other| one.kernel == other.kernel).map(of_kernel).collect()
        };
        add(
            "Bandwidth",
            [sizes, rate("GB/s")],
            series(|it| it.latency_ns.is_none().then_some(it.gb_per_s)),
        );
        add(
            "FLOPs",
            [sizes, rate("GFLOP/s")],
            series(|it| Some(it.gflop_per_s).filter(|&rate| rate > 0.0)),
        );
        add("Latency", [sizes, time], series(|it| it.latency_ns));
        return plots;
    };
    let by_size = |name, value: fn(&WorkingSet) -> Option<f64>| {
        let sets =
            measured.sweep.iter().chain(measured.levels.iter().map(|level| &level.working_set));
        vec![line(name, sets.filter_map(|set| Some([set.bytes as f64, value(set)?])))]
    };
    let by_threads = |name, curve: &Curve| {
        vec![line(
            name,
            curve.points().into_iter().map(|point| [point.threads.into(), point.value]),
        )]
    };
    add("Bandwidth of one core", [sizes, rate("GB/s")], by_size("load", |set| set.load_gb_per_s));
    add("Latency of one core", [sizes, time], by_size("latency", |set| set.latency_ns));
    add(
        "Memory bandwidth",
        [threads, rate("GB/s")],
        by_threads("memory", &measured.memory_gb_per_s),
    );
    add(
        "Peak FLOPs",
        [threads, rate("GFLOP/s")],
        by_threads("peakflops", &measured.peak_gflop_per_s),
    );
    plots.extend(roofline(measured).map(|svg| ("Roofline", svg)));
    plots
}

/// A roof for each cache level on one core, and for memory on one core and on all.
fn roofline(measured: &Measurements) -> Option<String> {
    let most = measured.peak_gflop_per_s.points().last()?.threads;
    let caches = measured.levels.iter().filter(|level| level.name != "memory");
    let caches = caches.map(|level| (&*level.name, 1, level.working_set.load_gb_per_s));
    let teams = [1].into_iter().chain((most > 1).then_some(most));
    let memory = teams.map(|threads| ("memory", threads, measured.memory_gb_per_s(threads)));
    let roof = |(name, threads, bandwidth): (&str, u32, Option<f64>)| {
        let name = format!("{name}, {}", count(threads as usize, "thread"));
        Some((name, measured.peak_gflop_per_s(threads)?, bandwidth.filter(|&rate| rate > 0.0)?))
    };
    let roofs: Vec<_> = caches.chain(memory).filter_map(roof).collect();
    (!roofs.is_empty()).then(|| plot::roofline(&roofs, &[]))
}

pub(crate) fn pictures(bench: &Bench) -> Vec<Option<Picture>> {
    let plots = plots(bench).into_iter().map(|(title, svg)| Some(Picture::new(title, svg)));
    plots.chain([bench.machine.as_ref().and_then(crate::machine_picture)]).collect()
}

/// All its plots, one under the other.
pub fn svg(bench: &Bench) -> String {
    let (mut body, mut top) = (String::new(), 0.0);
    for (title, svg) in plots(bench) {
        body += &format!(
            "<g transform=\"translate(0 {top})\"><text x=\"70\" y=\"22\" font-size=\"14\">{title}</text>\
             <g transform=\"translate(0 {TITLE_HEIGHT})\">{svg}</g></g>\n"
        );
        top += TITLE_HEIGHT + plot::SIZE[1];
    }
    plot::opening(plot::SIZE[0], top) + &body + "</svg>\n"
}
