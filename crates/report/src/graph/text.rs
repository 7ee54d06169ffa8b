//! The summary for a terminal.

use raddle_taskgraph::{Kind, SMALL_TASK_SECONDS};

use super::{Report, Source, tasks_phrase};
use crate::table::table;
use crate::words::{count, duration, three_digits, whole};

const MOST_LINES: usize = 10;

impl Report<'_> {
    pub fn text(&self) -> String {
        let (summary, caveats) = (self.summary, self.caveats());
        if summary.tasks == 0 {
            return format!(
                "raddle: the program created no OpenMP tasks, so there is no task graph\n{caveats}"
            );
        }
        let (tasks, threads) =
            (tasks_phrase(summary.tasks), count(self.graph.threads as usize, "thread"));
        let figures = [
            ["Work".into(), duration(summary.work), "the time on one core".into()],
            [
                "Span".into(),
                duration(summary.span),
                "the critical path: the time on any number".into(),
            ],
            ["Parallelism".into(), three_digits(summary.parallelism()), "work over span".into()],
        ];
        let predictions = summary.predictions.iter().map(|(cores, &seconds)| {
            vec![
                cores.to_string(),
                duration(seconds),
                three_digits(summary.work / seconds.max(f64::MIN_POSITIVE)),
            ]
        });
        let predictions: Vec<_> =
            [row(["Cores", "Predicted", "Speed-up"])].into_iter().chain(predictions).collect();
        let sections =
            [table(&figures.map(Vec::from)), table(&predictions), self.by_line(), self.advice()];
        let body = sections
            .iter()
            .filter(|section| !section.is_empty())
            .map(|section| format!("\n{}", indented(section)));
        format!(
            "raddle: {tasks} on {threads}, in a run of {}\n{caveats}{}",
            duration(self.run.seconds),
            body.collect::<String>()
        )
    }

    fn caveats(&self) -> String {
        let mut notes = String::new();
        if !self.is_complete() {
            let cause = self.run.signal.map_or("The recording ends early".into(), |signal| {
                format!("Signal {signal} ended the program")
            });
            let unfinished = tasks_phrase(self.graph.unfinished_tasks as u64);
            notes += &format!(
                "{cause}, with {unfinished} unfinished. This is what was recorded until then.\n"
            );
        }
        if let (others @ 2.., Some(process)) = (self.run.processes_with_tasks, self.run.process) {
            notes += &format!(
                "{others} processes created tasks. This is process {process}, which created most.\n"
            );
        }
        if let Some(timeline) =
            self.graph.timeline.as_ref().filter(|timeline| timeline.left_out > 0)
        {
            let (slices, longest) =
                (whole(timeline.left_out as u64), duration(timeline.longest_left_out));
            notes += &format!(
                "The timeline leaves out the {slices} shortest slices, of up to {longest}.\n"
            );
        }
        indented(&notes)
    }

    fn by_line(&self) -> String {
        let (lines, mut rows) =
            (self.lines(), vec![row(["Source", "Critical path", "", "Tasks", "Work", "Mean"])]);
        for &(kind, site, line) in lines.iter().take(MOST_LINES) {
            let of_tasks = |text: String| if kind == Kind::Explicit { text } else { String::new() };
            rows.push(vec![
                self.name(kind, site),
                duration(line.critical_seconds),
                format!(
                    "{:.0}%",
                    100.0 * line.critical_seconds / self.summary.span.max(f64::MIN_POSITIVE)
                ),
                of_tasks(whole(line.tasks)),
                duration(line.seconds),
                of_tasks(duration(line.seconds / line.tasks as f64)),
            ]);
        }
        let rest = lines.len().checked_sub(MOST_LINES).filter(|&rest| rest > 0);
        table(&rows) + &rest.map(|rest| format!("--json has {rest} more.\n")).unwrap_or_default()
    }

    fn advice(&self) -> String {
        let mut small: Vec<_> =
            self.lines().into_iter().filter(|(.., line)| line.small_tasks > 0).collect();
        small.sort_by_key(|(.., line)| std::cmp::Reverse(line.small_tasks));
        let mut advice = String::new();
        if !small.is_empty() {
            advice += &format!(
                "Too small to pay for themselves (under {:.0} µs with their descendants):\n",
                SMALL_TASK_SECONDS * 1e6
            );
            let rows = small.iter().take(MOST_LINES).map(|&(kind, site, line)| {
                vec![
                    self.name(kind, site),
                    format!("{} of {}", whole(line.small_tasks), tasks_phrase(line.tasks)),
                ]
            });
            advice += &indented(&table(&rows.collect::<Vec<_>>()));
        }
        if self.sources.iter().any(|source| matches!(source, Source::Code { .. })) {
            advice += "Build with -g to see source lines.\n";
        }
        advice
    }
}

fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(String::from).into()
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}
