//! Lines and dots between two axes, as SVG.

use std::fmt::Write;

use crate::words::escaped;

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 300.0;
const LEFT: f64 = 70.0;
const TOP: f64 = 14.0;
const LEGEND: f64 = 300.0;
/// With its labels and its legend, unless that is taller.
pub(crate) const SIZE: [f64; 2] = [LEFT + WIDTH + LEGEND, TOP + HEIGHT + 44.0];
const MOST_TICKS: f64 = 8.0;
/// The end of an axis is beyond its values, and must still be a number.
const LARGEST_VALUE: f64 = 1e100;
const COLOURS: [&str; 8] =
    ["#1f6fb2", "#d1590a", "#2e8b57", "#b0309a", "#8a6d00", "#00838f", "#c0392b", "#555555"];

#[derive(Clone, Copy)]
pub(crate) struct Axis<'a> {
    pub(crate) title: &'a str,
    /// Of a logarithmic axis, whose ticks are its powers. A linear one starts at zero.
    pub(crate) base: Option<f64>,
    pub(crate) label: fn(f64) -> String,
}

pub(crate) struct Series {
    pub(crate) name: String,
    pub(crate) points: Vec<[f64; 2]>,
    pub(crate) has_line: bool,
    pub(crate) has_dots: bool,
}

/// An axis, fitted to some values. Its ends and its step are in its own measure.
struct Scale<'a> {
    axis: Axis<'a>,
    start: f64,
    end: f64,
    step: f64,
}

impl Axis<'_> {
    fn can_show(&self, value: f64) -> bool {
        self.measure(value).is_finite() && value.abs() <= LARGEST_VALUE
    }

    fn measure(&self, value: f64) -> f64 {
        self.base.map_or(value, |base| value.log(base))
    }
}

impl<'a> Scale<'a> {
    fn new(axis: Axis<'a>, values: impl Iterator<Item = f64> + Clone) -> Self {
        let measures = values.map(|value| axis.measure(value));
        let [least, most] =
            [f64::min, f64::max].map(|pick| measures.clone().reduce(pick).unwrap_or(0.0));
        let (start, step) = match axis.base {
            Some(_) => ((least + 1e-9).floor(), ((most - least) / MOST_TICKS).ceil().max(1.0)),
            None => (0.0, round_step(most)),
        };
        Self {
            axis,
            start,
            end: start + step * ((most - start) / step - 1e-9).ceil().max(1.0),
            step,
        }
    }

    /// From 0 to 1.
    fn share(&self, value: f64) -> f64 {
        (self.axis.measure(value) - self.start) / (self.end - self.start)
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let steps = ((self.end - self.start) / self.step).round() as u32;
        (0..=steps).map(move |nth| {
            let measure = self.start + f64::from(nth) * self.step;
            let label =
                (self.axis.label)(self.axis.base.map_or(measure, |base| base.powf(measure)));
            (f64::from(nth) / f64::from(steps), escaped(&label))
        })
    }
}

/// 1, 2 or 5 times a power of ten, of which a few reach `most`.
pub(crate) fn round_step(most: f64) -> f64 {
    let least = if most > 0.0 { most / MOST_TICKS } else { 1.0 };
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least).unwrap_or(10.0) * power
}

pub(crate) fn opening(width: f64, height: f64) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"sans-serif\" font-size=\"11\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
    )
}

/// Points that an axis cannot show are left out.
pub(crate) fn plot(axes: [Axis; 2], mut all: Vec<Series>) -> String {
    for series in &mut all {
        series.points.retain(|point| [0, 1].iter().all(|&at| axes[at].can_show(point[at])));
    }
    let [across, up] = [0, 1].map(|at| {
        Scale::new(
            axes[at],
            all.iter().flat_map(|series| &series.points).map(move |point| point[at]),
        )
    });
    let (right, bottom) = (LEFT + WIDTH, TOP + HEIGHT);
    let mut svg = opening(SIZE[0], SIZE[1].max(TOP + 18.0 * all.len() as f64));
    for (share, label) in across.ticks() {
        let (x, y) = (LEFT + share * WIDTH, bottom + 16.0);
        let _ = writeln!(
            svg,
            r##"<path d="M{x:.1} {TOP}V{bottom}" stroke="#e3e3e3"/><text x="{x:.1}" y="{y}" text-anchor="middle">{label}</text>"##
        );
    }
    for (share, label) in up.ticks() {
        let (x, y) = (LEFT - 6.0, bottom - share * HEIGHT);
        let _ = writeln!(
            svg,
            r##"<path d="M{LEFT} {y:.1}H{right}" stroke="#e3e3e3"/><text x="{x}" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"##
        );
    }
    let ([across_title, up_title], centre) =
        (axes.map(|axis| escaped(axis.title)), [LEFT + WIDTH / 2.0, TOP + HEIGHT / 2.0]);
    let _ = writeln!(
        svg,
        r#"<text x="{}" y="{}" text-anchor="middle">{across_title}</text><text transform="translate(14 {}) rotate(-90)" text-anchor="middle">{up_title}</text>"#,
        centre[0],
        bottom + 36.0,
        centre[1]
    );
    for (nth, (series, colour)) in all.iter().zip(COLOURS.iter().cycle()).enumerate() {
        let places = series
            .points
            .iter()
            .map(|&[x, y]| [LEFT + across.share(x) * WIDTH, bottom - up.share(y) * HEIGHT]);
        let (name, key) = (escaped(&series.name), [right + 26.0, TOP + 8.0 + 18.0 * nth as f64]);
        let _ = write!(
            svg,
            r#"<g fill="{colour}" stroke="{colour}" stroke-width="2"><title>{name}</title>"#
        );
        if series.has_line {
            let points: String = places.clone().map(|[x, y]| format!("{x:.1},{y:.1} ")).collect();
            let _ = write!(
                svg,
                r#"<polyline points="{points}" fill="none"/><path d="M{} {}h18"/>"#,
                key[0] - 9.0,
                key[1]
            );
        }
        for [x, y] in places.chain([key]).filter(|_| series.has_dots) {
            let _ = write!(
                svg,
                r#"<circle cx="{x:.1}" cy="{y:.1}" r="{}"/>"#,
                if series.has_line { 1.5 } else { 4.0 }
            );
        }
        let _ =
            writeln!(svg, r#"</g><text x="{}" y="{}">{name}</text>"#, key[0] + 14.0, key[1] + 4.0);
    }
    svg + "</svg>\n"
}

/// `roofs` each have a name, GFLOP/s and GB/s, and `dots` a name, FLOPs for each byte, and GFLOP/s.
pub(crate) fn roofline(roofs: &[(String, f64, f64)], dots: &[(String, f64, f64)]) -> String {
    let intensities = || {
        dots.iter()
            .map(|dot| dot.1)
            .chain(roofs.iter().map(|roof| roof.1 / roof.2))
            .filter(|value| value.is_normal())
    };
    let least = 10f64.powf(intensities().fold(0.1, f64::min).log10().floor());
    let most = 10f64.powf((2.0 * intensities().fold(5.0, f64::max)).log10().ceil());
    let roof = |(name, peak, bandwidth): &(String, f64, f64)| Series {
        name: name.clone(),
        points: [least, peak / bandwidth, most]
            .map(|intensity| [intensity, peak.min(intensity * bandwidth)])
            .into(),
        has_line: true,
        has_dots: false,
    };
    let dot = |(name, intensity, rate): &(String, f64, f64)| Series {
        name: name.clone(),
        points: vec![[*intensity, *rate]],
        has_line: false,
        has_dots: true,
    };
    let axes = ["FLOPs for each byte from memory", "GFLOP/s"].map(|title| Axis {
        title,
        base: Some(10.0),
        label: crate::words::number,
    });
    plot(axes, roofs.iter().map(roof).chain(dots.iter().map(dot)).collect())
}

#[test]
fn a_value_near_the_largest_number_is_left_out() {
    let axis = Axis { title: "", base: None, label: crate::words::number };
    let drawn = |points| {
        plot([axis; 2], vec![Series { name: "".into(), points, has_line: true, has_dots: true }])
    };
    assert_eq!(drawn(vec![[1.0, 2.0], [2.0, 1.7e308]]), drawn(vec![[1.0, 2.0]]));
}
