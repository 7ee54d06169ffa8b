//! The summary as JSON, and the timeline in the trace-event format that Perfetto opens.

use raddle_taskgraph::{Activity, Kind, Slice, Wait};
use serde_json::{Value, json};

use super::{Report, Source, kind_word};

impl Report<'_> {
    /// A program that made no OpenMP call was not timed, so its times are null.
    pub fn json(&self) -> Value {
        let summary = self.summary;
        let timed = |seconds: f64| self.run.process.map(|_| seconds);
        let predictions = summary
            .predictions
            .iter()
            .map(|(cores, &seconds)| (cores.to_string(), json!(timed(seconds))));
        let lines = self.lines().into_iter().map(|(kind, site, line)| {
            let (file, number) = match self.source(site) {
                Some(Source::Line { file, line }) => (Some(file), Some(line)),
                _ => (None, None),
            };
            json!({
                "kind": kind_word(kind), "source": self.place(site), "file": file, "line": number, "tasks": line.tasks,
                "work_s": line.seconds, "critical_s": line.critical_seconds, "small_tasks": line.small_tasks,
            })
        });
        json!({
            "tasks": summary.tasks,
            "work_s": timed(summary.work),
            "span_s": timed(summary.span),
            "parallelism": timed(summary.parallelism()),
            "predicted_s": predictions.collect::<serde_json::Map<_, _>>(),
            "lines": lines.collect::<Vec<_>>(),
            "threads": self.graph.threads,
            "run_s": self.run.seconds,
            "complete": self.is_complete(),
            "unfinished_tasks": self.graph.unfinished_tasks,
            "recorded_bytes": self.run.recorded_bytes,
        })
    }

    pub fn perfetto(&self) -> String {
        let (timeline, is_critical) =
            (self.graph.timeline.as_ref(), self.summary.critical_tasks(self.graph));
        let (slices, process) =
            (timeline.map_or(&[][..], |timeline| &timeline.slices), self.run.process.unwrap_or(0));
        let names: std::collections::BTreeMap<_, _> = self
            .summary
            .lines
            .keys()
            .map(|&(kind, site)| ((kind, site), json!(self.name(kind, site)).to_string()))
            .collect();
        let event = |&Slice { thread, start_seconds, seconds, activity }: &Slice| {
            let (name, category) = match activity {
                Activity::Task(index) => {
                    let task = &self.graph.tasks[index as usize];
                    let category = if is_critical[index as usize] && task.kind == Kind::Explicit {
                        "critical"
                    } else {
                        kind_word(task.kind)
                    };
                    (names.get(&(task.kind, task.site))?.as_str(), category)
                }
                Activity::Wait(Wait::Taskwait) => (r#""taskwait""#, "wait"),
                Activity::Wait(Wait::Taskgroup) => (r#""taskgroup""#, "wait"),
                Activity::Wait(Wait::Barrier) => (r#""barrier""#, "wait"),
            };
            // Both ends are rounded to the viewer's nanoseconds, so that slices still nest.
            let [start, end] =
                [start_seconds, start_seconds + seconds].map(|seconds| (seconds * 1e9).round());
            let (start, length) = (start / 1e3, (end - start) / 1e3);
            Some(format!(
                r#"{{"name":{name},"cat":"{category}","ph":"X","pid":{process},"tid":{},"ts":{start},"dur":{length}}}"#,
                thread + 1
            ))
        };
        let threads: std::collections::BTreeSet<u32> =
            slices.iter().map(|slice| slice.thread).collect();
        let titles = threads.into_iter().map(|thread| {
            json!({ "name": "thread_name", "ph": "M", "pid": process, "tid": thread + 1, "args": { "name": format!("thread {thread}") } }).to_string()
        });
        let events: Vec<String> = titles.chain(slices.iter().filter_map(event)).collect();
        format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
    }
}
