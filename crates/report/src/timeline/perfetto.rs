//! A timeline in the trace-event format that Perfetto opens.

use std::io::{self, Write};

use raddle_results::Timeline;
use raddle_results::timeline::{Message, Slice};
use serde_json::json;

/// A message is a slice on a track of its destination's process.
pub fn perfetto(timeline: &Timeline, out: &mut dyn Write) -> io::Result<()> {
    // Both ends are rounded to the viewer's nanoseconds, so that slices still nest.
    let nanoseconds = |seconds: f64| (seconds * 1e9).round();
    let mut processes = Vec::<usize>::new();
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    for (index, lane) in timeline.lanes.iter().enumerate() {
        let is_first = index == 0 || timeline.lanes[index - 1].process != lane.process;
        processes.push(processes.last().unwrap_or(&0) + usize::from(is_first));
        let named = |kind, name| json!({ "name": kind, "ph": "M", "pid": processes[index], "tid": index + 1, "args": { "name": name } });
        write!(out, "{}\n{}", if index == 0 { "" } else { "," }, named("thread_name", &lane.name))?;
        if is_first {
            write!(out, ",\n{}", named("process_name", &lane.process))?;
        }
    }
    let names: Vec<_> =
        timeline.activities.iter().map(|activity| json!(activity.name).to_string()).collect();
    for &Slice { lane, activity, start_s, end_s, calls, mix } in &timeline.slices {
        let (name, category) =
            (&names[activity as usize], timeline.activities[activity as usize].category.name());
        let (start, length) =
            (nanoseconds(start_s) / 1e3, (nanoseconds(end_s) - nanoseconds(start_s)) / 1e3);
        let (process, thread) = (processes[lane as usize], lane + 1);
        write!(
            out,
            ",\n{{\"name\":{name},\"cat\":\"{category}\",\"ph\":\"X\",\"pid\":{process},\"tid\":{thread},\"ts\":{start},\"dur\":{length}"
        )?;
        match (calls, mix) {
            (Some(calls), _) => write!(out, r#","args":{{"calls":{calls}}}}}"#),
            (_, Some([work, mpi])) => {
                write!(out, r#","args":{{"work_share":{work},"mpi_share":{mpi}}}}}"#)
            }
            _ => write!(out, "}}"),
        }?;
    }
    for (number, &Message { from, to, bytes, start_s, end_s }) in
        timeline.messages.iter().enumerate()
    {
        for (phase, seconds) in [('b', start_s), ('e', end_s)] {
            let (process, thread, time) =
                (processes[to as usize], to + 1, nanoseconds(seconds) / 1e3);
            write!(
                out,
                ",\n{{\"name\":\"message\",\"cat\":\"network\",\"ph\":\"{phase}\",\"id\":{number},\"pid\":{process},\"tid\":{thread},\"ts\":{time},\"args\":{{\"from\":{from},\"bytes\":{bytes}}}}}"
            )?;
        }
    }
    writeln!(out, "\n]}}")
}
