//! The figures of a graph.

use raddle_results::graph::{Graph, Kind, Line};

use crate::page::{Cell, Page, Table};
use crate::words::{count, duration, whole};

const MOST_LINES: usize = 10;

fn name(line: &Line) -> Cell {
    line.kind.name(line.source.as_deref()).into()
}

fn caveats(graph: &Graph) -> Vec<String> {
    let mut notes = Vec::new();
    if !graph.complete {
        let cause = graph.signal.map_or("The recording ends early".into(), |signal| {
            format!("Signal {signal} ended the program")
        });
        let unfinished = count(graph.unfinished_tasks as usize, "task");
        notes.push(format!(
            "{cause}, with {unfinished} unfinished. This is what was recorded until then."
        ));
    }
    if let (others @ 2.., Some(process)) = (graph.processes_with_tasks, graph.process) {
        notes.push(format!(
            "{others} processes created tasks. This is process {process}, which created most."
        ));
    }
    if let Some(mean) = graph.work_s.map(|work| work / graph.tasks as f64)
        && mean < graph.small_task_s / 2.0
    {
        notes.push(format!(
            "There is a task for each {} of work, and recording adds some tens of nanoseconds to each. So these \
            times are too long.",
            duration(mean)
        ));
    }
    notes
}

fn by_line(graph: &Graph) -> Table {
    let row = |line: &Line| {
        let of_tasks = |cell| if line.kind == Kind::Task { cell } else { "".into() };
        vec![
            name(line),
            Cell::Seconds(line.critical_s),
            Cell::share(line.critical_s, graph.span_s.unwrap_or(0.0)),
            of_tasks(Cell::Count(line.tasks)),
            Cell::Seconds(line.work_s),
            of_tasks(Cell::Seconds(line.work_s / line.tasks as f64)),
        ]
    };
    Table::new(
        "By source line",
        &["Source", "Critical path", "", "Tasks", "Work", "Mean"],
        graph.lines.iter().map(row),
    )
    .showing(MOST_LINES)
}

fn small_tasks(graph: &Graph) -> Table {
    let mut small: Vec<_> = graph.lines.iter().filter(|line| line.small_tasks > 0).collect();
    small.sort_by_key(|line| std::cmp::Reverse(line.small_tasks));
    let rows = small.iter().map(|line| {
        vec![
            name(line),
            format!("{} of {}", whole(line.small_tasks), count(line.tasks as usize, "task")).into(),
        ]
    });
    let meaning = format!("Under {:.0} µs with their descendants", graph.small_task_s * 1e6);
    Table::new("Small tasks", &["Too small to pay for themselves", &meaning], rows)
        .showing(MOST_LINES)
}

pub(crate) fn page(graph: &Graph) -> Page {
    let title = match graph.tasks {
        0 if !graph.complete => "no OpenMP tasks were recorded, so there is no task graph".into(),
        0 => "the program created no OpenMP tasks, so there is no task graph".into(),
        tasks => format!(
            "{} on {}, in a run of {}",
            count(tasks as usize, "task"),
            count(graph.threads as usize, "thread"),
            duration(graph.run_s)
        ),
    };
    let mut page = Page::new(title, Some(graph.run_s));
    page.notes(caveats(graph));
    if graph.tasks == 0 {
        return page;
    }
    let figures = [
        ("Work", Cell::or_unknown(graph.work_s, Cell::Seconds), "the time on one core"),
        (
            "Span",
            Cell::or_unknown(graph.span_s, Cell::Seconds),
            "the critical path: the time on any number",
        ),
        ("Parallelism", Cell::or_unknown(graph.parallelism, Cell::Number), "work over span"),
    ];
    page.table(Table::new(
        "Graph",
        &[],
        figures.map(|(name, value, meaning)| vec![name.into(), value, meaning.into()]),
    ));
    let predictions = graph.predicted_s.iter().map(|(cores, &seconds)| {
        let speed_up =
            graph.work_s.zip(seconds).map(|(work, seconds)| work / seconds.max(f64::MIN_POSITIVE));
        vec![
            cores.to_string().into(),
            Cell::or_unknown(seconds, Cell::Seconds),
            Cell::or_unknown(speed_up, Cell::Number),
        ]
    });
    page.table(Table::new("Predictions", &["Cores", "Predicted", "Speed-up"], predictions));
    page.table(by_line(graph));
    page.table(small_tasks(graph));
    let lacks_lines = graph.lines.iter().any(|line| line.source.is_some() && line.line.is_none());
    page.notes(Vec::from_iter(lacks_lines.then(|| "Build with -g to see source lines.".into())));
    page
}
