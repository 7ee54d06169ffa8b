//! A machine as a picture: boxes within boxes, and each cache as a bar over what it serves.

use std::collections::HashMap;

use quick_xml::escape::escape;
use raddle_topology::{Kind, Machine};

use super::labels;
use super::shapes::Shapes;
use crate::words::{abridged, cpus};

/// A larger machine shows only the first and last of each run of like objects.
const MOST_CPUS_IN_FULL: usize = 512;
const MOST_ALIKE_IN_FULL: usize = 4;
const GAP: usize = 5;
const LINE: usize = 18;
/// Of the monospace font at 11 px, rounded up.
const CHARACTER: usize = 7;
/// Rows wrap so that a picture comes out about this much wider than high.
const ASPECT: usize = 3;
const WIDEST_ROW: usize = 1600;

const FORBIDDEN: &str = "#e3e3e3";
const MEMORY: &str = "#fbe9d0";
const CACHE: &str = "#e4eefa";
const DEVICE: &str = "#ece3f6";
const CORE_KINDS: [&str; 4] = ["#d6ead2", "#f8d9d4", "#fbf2bd", "#cfe9ec"];

pub fn svg(machine: &Machine) -> String {
    let mut devices = HashMap::<usize, Vec<Figure>>::new();
    for (name, device) in labels::devices(machine) {
        let mut holder = machine.enclosing(&device.local_cpus);
        while let (Kind::Cache(..) | Kind::Core | Kind::Thread, Some(parent)) =
            (machine.objects[holder].kind, machine.parent(holder))
        {
            holder = parent;
        }
        let label = format!("{name} {}", abridged(&labels::device_names(device), " ", 24));
        devices.entry(holder).or_default().push(Figure::bar(label.trim_end(), DEVICE, 0));
    }
    let mut notes = Vec::from_iter(labels::processor(machine));
    notes.push(labels::totals(machine));
    notes.extend(
        (!machine.offline_cpus.is_empty())
            .then(|| format!("Offline CPUs: {}", cpus(&machine.offline_cpus))),
    );
    let mut parts: Vec<Figure> = notes.iter().map(|note| Figure::caption(note)).collect();
    parts.push(Painter { machine, shapes: Shapes::new(machine), devices }.object(0));

    let kinds = machine.core_kinds.iter().zip(0..).filter(|_| machine.core_kinds.len() > 1);
    let mut legend: Vec<Figure> = kinds
        .map(|(kind, rank)| {
            Figure::bar(
                &format!("kind {rank}: {}", labels::core_kind(kind)),
                core_colour(Some(rank)),
                0,
            )
        })
        .collect();
    if machine.allowed_cpus != machine.cpus
        || machine.nodes.iter().any(|node| labels::is_forbidden(machine, node))
    {
        legend.push(Figure::bar("forbidden", FORBIDDEN, 0));
    }
    legend.push(Figure::bar("CPU number", "white", 0));
    parts.push(Figure::rows(legend, WIDEST_ROW / 3));
    let whole = Figure::column(parts);
    let (width, height) = (whole.width + 4 * GAP, whole.height + 4 * GAP);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" font-size=\"11\" fill=\"#1c1c1c\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}</svg>\n",
        whole.at(2 * GAP, 2 * GAP),
    )
}

fn core_colour(kind: Option<usize>) -> &'static str {
    CORE_KINDS[kind.unwrap_or(0) % CORE_KINDS.len()]
}

struct Painter<'a> {
    machine: &'a Machine,
    shapes: Shapes<'a>,
    /// By the object that they are drawn in.
    devices: HashMap<usize, Vec<Figure>>,
}

impl Painter<'_> {
    fn object(&mut self, index: usize) -> Figure {
        let machine = self.machine;
        let object = &machine.objects[index];
        let is_allowed = object.cpus.intersects(&machine.allowed_cpus);
        let shade = |colour| if is_allowed { colour } else { FORBIDDEN };
        if object.kind == Kind::Thread {
            return Figure::bar(&object.cpus.to_string(), shade("white"), 4 * CHARACTER + GAP);
        }
        let inside = Figure::grid(self.children(index));
        let devices =
            Figure::rows(self.devices.remove(&index).unwrap_or_default(), inside.width * 2 / 3);
        let nodes = machine.nodes_at(index).map(|node| {
            let colour = if labels::is_forbidden(machine, node) { FORBIDDEN } else { MEMORY };
            (format!("NUMA node {}: {}", node.id, labels::memory(node)), colour)
        });
        let cache =
            matches!(object.kind, Kind::Cache(..)).then(|| (labels::object(object), shade(CACHE)));
        let bars: Vec<_> = nodes.chain(cache).collect();
        let width = bars.iter().map(|(label, _)| text_width(label)).fold(inside.width, usize::max);
        let bars = bars.iter().map(|(label, colour)| Figure::bar(label, colour, width));
        let content = Figure::column(bars.chain([inside, devices]).collect());
        let label = labels::numbered_object(object);
        match object.kind {
            Kind::Machine | Kind::NumaDomain | Kind::Cache(..) => content,
            Kind::Core => content.framed(&label, shade(core_colour(self.shapes.core_kind(index)))),
            Kind::Package => content.framed(&label, "#f4f4f1"),
            _ => content.framed(&label, "#fcfcfb"),
        }
    }

    fn children(&mut self, index: usize) -> Vec<Figure> {
        if self.machine.cpus.len() <= MOST_CPUS_IN_FULL {
            return self.machine.children(index).map(|child| self.object(child)).collect();
        }
        let groups =
            self.shapes.alike_children(index).into_iter().flat_map(|alike| match alike[..] {
                [first, .., last] if alike.len() > MOST_ALIKE_IN_FULL => {
                    vec![
                        self.object(first),
                        Figure::caption(&format!("{} more", alike.len() - 2)),
                        self.object(last),
                    ]
                }
                _ => alike.iter().map(|&child| self.object(child)).collect(),
            });
        groups.collect()
    }
}

#[derive(Default)]
struct Figure {
    width: usize,
    height: usize,
    markup: String,
}

fn text_width(text: &str) -> usize {
    text.chars().count() * CHARACTER + 2 * GAP
}

impl Figure {
    fn caption(text: &str) -> Self {
        Self {
            width: text_width(text),
            height: LINE,
            markup: format!("<text x=\"{GAP}\" y=\"13\">{}</text>", escape(text)),
        }
    }

    fn bar(label: &str, colour: &str, least_width: usize) -> Self {
        let caption = Self::caption(label);
        Self { width: caption.width.max(least_width), ..caption }.on(colour)
    }

    fn on(self, colour: &str) -> Self {
        let Self { width, height, markup } = self;
        let rectangle = format!(
            "<rect width=\"{width}\" height=\"{height}\" rx=\"2\" fill=\"{colour}\" stroke=\"#8a8f98\"/>"
        );
        Self { width, height, markup: rectangle + &markup }
    }

    fn framed(self, label: &str, colour: &str) -> Self {
        let caption = Self::caption(label);
        let (width, height) = (caption.width.max(self.width + 2 * GAP), LINE + self.height + GAP);
        Self { width, height, markup: caption.markup + &self.at(GAP, LINE) }.on(colour)
    }

    fn at(&self, x: usize, y: usize) -> String {
        format!("<g transform=\"translate({x},{y})\">{}</g>\n", self.markup)
    }

    /// In as few even rows as keep the whole from being too wide.
    fn grid(figures: Vec<Self>) -> Self {
        let length: usize = figures.iter().map(|figure| figure.width + GAP).sum();
        let height = figures.iter().map(|figure| figure.height + GAP).max().unwrap_or(0);
        let fits = |&rows: &usize| {
            length / rows <= WIDEST_ROW.min((2 * ASPECT * rows * height).max(WIDEST_ROW / 2))
        };
        let rows = (1..figures.len()).find(fits).unwrap_or(figures.len().max(1));
        Self::rows(figures, length / rows)
    }

    fn column(figures: Vec<Self>) -> Self {
        Self::rows(figures, 0)
    }

    /// A row ends once it is `width` wide.
    fn rows(figures: Vec<Self>, width: usize) -> Self {
        let (mut whole, mut x, mut y) = (Self::default(), 0, 0);
        for figure in figures.iter().filter(|figure| figure.height > 0) {
            whole.markup += &figure.at(x, y);
            (whole.width, whole.height) =
                (whole.width.max(x + figure.width), whole.height.max(y + figure.height));
            x += figure.width + GAP;
            if x >= width {
                (x, y) = (0, whole.height + GAP);
            }
        }
        whole
    }
}
