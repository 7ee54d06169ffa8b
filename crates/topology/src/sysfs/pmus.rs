//! The kernel's descriptions of the performance monitoring units.

use super::Reader;
use crate::Pmu;

const FOLDER: &str = "sys/bus/event_source/devices";

pub(super) fn read(reader: &Reader, is_wanted: impl Fn(&str) -> bool) -> Vec<Pmu> {
    let mut names = reader.root.list(FOLDER);
    names.retain(|name| is_wanted(name));
    names.sort();
    let read_one = |name: String| {
        let file = |file: &str| format!("{FOLDER}/{name}/{file}");
        let table = |folder: &str| {
            let entries = reader.root.list(&file(folder)).into_iter();
            entries
                .filter_map(|key| {
                    reader.text(&file(&format!("{folder}/{key}"))).map(|value| (key, value))
                })
                .collect()
        };
        Some(Pmu {
            type_number: reader.value(&file("type"))?,
            cpumask: reader.value(&file("cpumask")),
            cpus: reader.value(&file("cpus")),
            format: table("format"),
            events: table("events"),
            caps: table("caps"),
            name,
        })
    };
    names.into_iter().filter_map(read_one).collect()
}
