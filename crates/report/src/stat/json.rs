//! For other programs.

use raddle_counters::{Place, Plan, Row, Sheet};
use serde_json::{Value, json};

use super::{Report, sockets, threads};

fn groups(plan: &Plan, sheet: &Sheet, threads: &[usize]) -> Value {
    let sockets = sockets(sheet);
    let row = |row: &Row| {
        let of = |columns: &[usize]| columns.iter().map(|&at| row.values[at]).collect::<Value>();
        json!({
            "name": row.name,
            "unit": Some(&row.unit).filter(|unit| !unit.is_empty()),
            "total": row.values[0],
            "sockets": of(&sockets),
            "threads": of(threads),
            "scaled": row.counted_share.is_some(),
            "counted_share": row.counted_share,
            "shared": row.is_shared,
            "only_on": row.only_on,
            "estimate": row.estimate,
            "unavailable": row.problem,
        })
    };
    let group = |(group, rows): (&raddle_counters::Group, &Vec<Row>)| {
        let of_kind = |are_events| {
            rows.iter()
                .filter(|row| row.counter.is_some() == are_events)
                .map(row)
                .collect::<Value>()
        };
        json!({ "name": group.name, "events": of_kind(true), "metrics": of_kind(false) })
    };
    plan.groups.iter().zip(&sheet.groups).map(group).collect()
}

fn sheet(plan: &Plan, sheet: &Sheet) -> Value {
    let column = |at: usize| match sheet.columns[at] {
        raddle_counters::Column {
            place: Place::Thread { id, cpu, socket },
            seconds,
            calls,
            ..
        } => json!({ "id": id, "cpu": cpu, "socket": socket, "seconds": seconds, "calls": calls }),
        raddle_counters::Column { place: Place::Socket(socket), .. } => socket.into(),
        _ => Value::Null,
    };
    let [sockets, of_threads] = [sockets(sheet), threads(sheet)]
        .map(|columns| columns.into_iter().map(column).collect::<Value>());
    json!({ "sockets": sockets, "threads": of_threads, "groups": groups(plan, sheet, &threads(sheet)), "seconds": sheet.columns[0].seconds })
}

/// Without each thread, which would be too much.
pub fn interval_json(plan: &Plan, seconds: f64, sheet: &Sheet) -> Value {
    json!({ "end_s": seconds, "interval_s": sheet.columns[0].seconds, "groups": groups(plan, sheet, &[]) })
}

impl Report<'_> {
    pub fn json(&self, timeline: Vec<Value>) -> Value {
        let region = |region: &raddle_counters::regions::Region| {
            let mut value = sheet(self.plan, &region.sheet);
            (value["name"], value["parent"]) =
                (region.name.as_str().into(), region.parent.as_deref().into());
            (value["calls"], value["unfinished"]) =
                (region.sheet.columns[0].calls.unwrap_or(0).into(), region.unfinished.into());
            value
        };
        let mut value = self.whole.as_ref().map_or_else(
            || json!({ "sockets": [], "threads": [], "groups": [] }),
            |whole| sheet(self.plan, whole),
        );
        (value["processor"], value["seconds"]) =
            (self.catalog.processor_name().into(), self.seconds.into());
        (value["regions"], value["timeline"]) =
            (self.regions.iter().map(region).collect(), timeline.into());
        value["notes"] = self.notes.clone().into();
        value
    }
}
