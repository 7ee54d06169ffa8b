//! A timeline as a picture.

use std::fmt::Write;

use raddle_results::Timeline;
use raddle_results::timeline::{Category, Slice};

use crate::page::Picture;
use crate::plot::{opening, round_step};
use crate::words::{duration, escaped, percent};

const WIDTH: f64 = 960.0;
const LEFT: f64 = 170.0;
const TOP: f64 = 26.0;
const ROW: f64 = 18.0;
const BAR: f64 = 15.0;
const MOST_LANES: usize = 64;
/// In characters.
const LONGEST_LABEL: usize = 26;

fn look(category: Category) -> (&'static str, &'static str) {
    match category {
        Category::Serial => ("#e8a33d", "serial"),
        Category::Parallel => ("#4c9f62", "parallel"),
        Category::Task => ("#6fa3d8", "task"),
        Category::Critical => ("#c0392b", "critical task"),
        Category::Wait => ("#e3e3e3", "waiting"),
        Category::Mpi => ("#8e5bb5", "MPI"),
    }
}

/// The layers of a slice from the bottom, each with its share of the height.
fn layers(slice: &Slice, category: Category) -> Vec<(Category, f64)> {
    match slice.mix {
        Some([work, mpi]) => vec![
            (if category == Category::Mpi { Category::Serial } else { category }, work.into()),
            (Category::Mpi, mpi.into()),
        ],
        None => vec![(category, 1.0)],
    }
}

pub(crate) fn picture(timeline: &Timeline) -> Option<Picture> {
    let lanes = &timeline.lanes[..timeline.lanes.len().min(MOST_LANES)];
    let slices = || timeline.slices.iter().filter(|slice| (slice.lane as usize) < lanes.len());
    let end = slices()
        .map(|slice| slice.end_s)
        .reduce(f64::max)
        .filter(|end| end.is_normal() && *end > 0.0)?;
    let (x, bottom) = (|seconds: f64| LEFT + WIDTH * seconds / end, TOP + ROW * lanes.len() as f64);
    let mut svg = opening(LEFT + WIDTH + 30.0, bottom + 44.0);
    for (nth, lane) in lanes.iter().enumerate() {
        let is_alone = lanes.iter().filter(|other| other.process == lane.process).count() == 1;
        let label = match () {
            _ if lanes.iter().all(|other| other.process == lane.process) => lane.name.clone(),
            _ if is_alone => lane.process.clone(),
            _ => {
                format!("{}, {}", lane.process.split(" on ").next().unwrap_or_default(), lane.name)
            }
        };
        let (label, y) = (
            escaped(&label.chars().take(LONGEST_LABEL).collect::<String>()),
            TOP + ROW * nth as f64,
        );
        let _ = writeln!(
            svg,
            r##"<text x="{}" y="{}" text-anchor="end">{label}</text><rect x="{LEFT}" y="{y}" width="{WIDTH}" height="{BAR}" fill="#f6f6f6"/>"##,
            LEFT - 6.0,
            y + 11.0
        );
    }
    let mut is_used = [false; Category::ALL.len()];
    for slice in slices() {
        let activity = &timeline.activities[slice.activity as usize];
        let detail = slice.mix.map_or(String::new(), |[work, mpi]| {
            format!(
                " and others, with {} work and {} MPI",
                percent(work.into()),
                percent(mpi.into())
            )
        });
        let _ = write!(
            svg,
            "<g><title>{}{detail}: {}</title>",
            escaped(&activity.name),
            duration(slice.seconds())
        );
        let mut y = TOP + ROW * f64::from(slice.lane) + BAR;
        for (category, share) in
            layers(slice, activity.category).into_iter().filter(|layer| layer.1 > 0.0)
        {
            (is_used[category as usize], y) = (true, y - BAR * share);
            let (left, width, height) =
                (x(slice.start_s), x(slice.end_s) - x(slice.start_s), BAR * share);
            let _ = write!(
                svg,
                r#"<rect x="{left:.2}" y="{y:.1}" width="{width:.2}" height="{height:.1}" fill="{}"/>"#,
                look(category).0
            );
        }
        svg += "</g>\n";
    }
    for seconds in
        (0..).map(|nth| f64::from(nth) * round_step(end)).take_while(|&seconds| seconds <= end)
    {
        let (x, y) = (x(seconds), bottom + 16.0);
        let _ = writeln!(
            svg,
            r##"<path d="M{x:.1} {bottom}v4" stroke="#555"/><text x="{x:.1}" y="{y}" text-anchor="middle">{}</text>"##,
            duration(seconds)
        );
    }
    for (nth, (colour, name)) in Category::ALL
        .into_iter()
        .filter(|&category| is_used[category as usize])
        .map(look)
        .enumerate()
    {
        let x = LEFT + 100.0 * nth as f64;
        let _ = writeln!(
            svg,
            r#"<rect x="{x}" y="5" width="11" height="11" fill="{colour}"/><text x="{}" y="14">{name}</text>"#,
            x + 15.0
        );
    }
    let more = (timeline.lanes.len() > MOST_LANES)
        .then(|| format!("the first {MOST_LANES} of {} lanes are drawn", timeline.lanes.len()));
    let note =
        escaped(&more.into_iter().chain(timeline.note.clone()).collect::<Vec<_>>().join("; "));
    let _ = writeln!(
        svg,
        "<text x=\"{LEFT}\" y=\"{}\" fill=\"#555\">{note}</text></svg>",
        bottom + 36.0
    );
    Some(Picture::new("Timeline", svg))
}
