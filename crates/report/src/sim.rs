//! A simulated run as text, as JSON, and in the trace-event format that Perfetto opens.

use std::io::{self, Write};

use raddle_sim::{Arrow, Computation, Run, Slice, Split, Timeline};
use serde_json::{Value, json};

use crate::table::table;
use crate::words::{count, duration, printable, size, three_digits, whole};

/// With more ranks, only the extremes get a row.
const MOST_ROWS: usize = 16;

type Part = fn(&Split) -> f64;
const PARTS: [(&str, Part); 3] =
    [("compute", |s| s.compute), ("transfer", |s| s.transfer), ("waiting", |s| s.waiting)];

pub fn text(run: &Run) -> String {
    let (outcome, splits) = (&run.outcome, &run.outcome.splits);
    let computation = match run.computation {
        Computation::Off => "off".into(),
        Computation::Traced => "as the trace says, at the hosts' speeds".into(),
        Computation::Measured(1.0, 1.0) => "measured on this machine".into(),
        Computation::Measured(least, most) => {
            let range = if least == most {
                factor(least)
            } else {
                format!("{} to {}", factor(least), factor(most))
            };
            format!("measured on this machine, times {range}")
        }
    };
    let mut facts = vec![
        vec![
            "Platform".into(),
            printable(&format!("{}: {}", run.platform, run.platform_description)),
        ],
        vec!["Computation".into(), computation],
        vec![
            "Messages".into(),
            format!("{}, with {}", whole(outcome.messages), size(outcome.bytes)),
        ],
    ];
    facts.extend(run.reason_for_processes.iter().map(|reason| {
        vec!["Hosting".into(), printable(&format!("a process for each rank, since {reason}"))]
    }));
    facts.extend(run.folded_from.map(|least| {
        vec![
            "Memory".into(),
            format!("folded from {} on, so the program's results are invalid", size(least)),
        ]
    }));

    let row = |name: String, split: Split| {
        let cell = |seconds: f64| {
            [
                duration(seconds),
                if split.end > 0.0 {
                    format!("{:3.0}%", 100.0 * seconds / split.end)
                } else {
                    String::new()
                },
            ]
        };
        [name]
            .into_iter()
            .chain([split.compute, split.transfer, split.waiting].into_iter().flat_map(cell))
            .collect()
    };
    let mut rows =
        vec![["Rank", "Compute", "", "Transfer", "", "Waiting"].map(String::from).to_vec()];
    if splits.len() <= MOST_ROWS {
        rows.extend(splits.iter().enumerate().map(|(rank, &split)| row(rank.to_string(), split)));
    } else {
        let mean = |part: Part| splits.iter().map(part).sum::<f64>() / splits.len() as f64;
        rows.push(row(
            "mean".into(),
            Split {
                compute: mean(|s| s.compute),
                transfer: mean(|s| s.transfer),
                waiting: mean(|s| s.waiting),
                end: mean(|s| s.end),
            },
        ));
        for (name, part) in PARTS {
            let most = splits
                .iter()
                .enumerate()
                .rev()
                .max_by(|a, b| part(a.1).total_cmp(&part(b.1)))
                .filter(|(_, split)| part(split) > 0.0);
            rows.extend(most.map(|(rank, &split)| row(format!("{rank}, most {name}"), split)));
        }
    }
    let indented = |rows: &[Vec<String>]| {
        table(rows).lines().map(|line| format!("  {line}\n")).collect::<String>()
    };
    let seconds = if outcome.seconds == 0.0 { "0 s".into() } else { duration(outcome.seconds) };
    format!(
        "raddle: simulated time {seconds} on {}\n\n{}\n{}",
        count(splits.len(), "rank"),
        indented(&facts),
        indented(&rows)
    )
}

fn factor(factor: f64) -> String {
    if factor < 0.1 { format!("{factor:.2e}") } else { three_digits(factor) }
}

pub fn json(run: &Run) -> Value {
    let outcome = &run.outcome;
    let ranks = outcome.splits.iter().zip(&run.hosts).enumerate().map(|(rank, (split, host))| {
        json!({ "rank": rank, "host": host, "compute_s": split.compute, "transfer_s": split.transfer, "waiting_s": split.waiting, "end_s": split.end })
    });
    json!({
        "simulated_s": outcome.seconds,
        "complete": outcome.failure.is_none(),
        "failure": outcome.failure.as_ref().map(|failure| &failure.cause),
        "platform": run.platform,
        "computation": match run.computation {
            Computation::Off => "off",
            Computation::Measured(..) => "measured",
            Computation::Traced => "traced",
        },
        "results_valid": run.folded_from.is_none(),
        "hosting": if run.reason_for_processes.is_some() { "processes" } else { "shared" },
        "messages": outcome.messages,
        "bytes": outcome.bytes,
        "ranks": ranks.collect::<Vec<_>>(),
    })
}

/// Each rank is a thread, and each message a slice on a track of its destination's process.
pub fn perfetto(run: &Run, timeline: &Timeline, out: &mut dyn Write) -> io::Result<()> {
    // Both ends are rounded to the viewer's nanoseconds, so that slices still nest.
    let microseconds = |seconds: f64| (seconds * 1e9).round() / 1e3;
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    for (rank, host) in run.hosts.iter().enumerate() {
        let named = |kind, name: String| json!({ "name": kind, "ph": "M", "pid": rank + 1, "tid": rank + 1, "args": { "name": name } });
        let (process, thread) = (
            named("process_name", format!("rank {rank} on {host}")),
            named("thread_name", format!("rank {rank}")),
        );
        write!(out, "{}\n{process},\n{thread}", if rank == 0 { "" } else { "," })?;
    }
    for &Slice { rank, function, start, end, calls } in &timeline.slices {
        let (id, start, length) = (
            rank + 1,
            microseconds(start),
            microseconds((end * 1e9).round() / 1e9 - (start * 1e9).round() / 1e9),
        );
        write!(
            out,
            ",\n{{\"name\":\"{function}\",\"cat\":\"mpi\",\"ph\":\"X\",\"pid\":{id},\"tid\":{id},\"ts\":{start},\"dur\":{length}"
        )?;
        if calls > 1 {
            write!(out, r#","args":{{"calls":{calls}}}}}"#)
        } else {
            write!(out, "}}")
        }?;
    }
    for (number, &Arrow { source, destination, bytes, start, end }) in
        timeline.arrows.iter().enumerate()
    {
        for (phase, time) in [('b', start), ('e', end)] {
            let (id, time) = (destination + 1, microseconds(time));
            write!(
                out,
                ",\n{{\"name\":\"message\",\"cat\":\"network\",\"ph\":\"{phase}\",\"id\":{number},\"pid\":{id},\"tid\":{id},\"ts\":{time},\"args\":{{\"from\":{source},\"bytes\":{bytes}}}}}"
            )?;
        }
    }
    writeln!(out, "\n]}}")
}
