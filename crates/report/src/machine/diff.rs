//! What tells one machine from another that should be its twin.
//!
//! Allowances are not compared, as they belong to a job. Neither is the speed of a link, which an
//! idle device lowers.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use raddle_topology::{CpuSet, Device, Kind, Machine, Node};

use super::labels;
use crate::words::{abridged, cpus, printable};

/// One line for each difference. `names` are what to call the two machines.
pub fn differences(machines: [&Machine; 2], names: [&str; 2]) -> Vec<String> {
    let common_cpus = machines[0].cpus.intersection(&machines[1].cpus);
    let mut comparison =
        Comparison { machines, names: names.map(printable), common_cpus, lines: Vec::new() };
    comparison.processors();
    comparison.objects();
    comparison.nodes();
    comparison.devices();
    comparison.pmus();
    comparison.lines
}

struct Comparison<'a> {
    machines: [&'a Machine; 2],
    names: [String; 2],
    /// Everything else is compared on these, so that an offline CPU is one difference, not many.
    common_cpus: CpuSet,
    lines: Vec<String>,
}

impl Comparison<'_> {
    fn compare(&mut self, subject: &str, [first, second]: [String; 2]) {
        if first != second {
            self.lines.push(format!(
                "{subject}: {first} in {}, {second} in {}",
                self.names[0], self.names[1]
            ));
        }
    }

    fn compare_cpus(&mut self, subject: &str, sets: [&CpuSet; 2]) {
        self.compare(subject, sets.map(|set| cpus(&set.intersection(&self.common_cpus))));
    }

    fn processors(&mut self) {
        if let [Some(first), Some(second)] = self.machines.map(labels::processor) {
            self.compare("processor", [first, second]);
        }
        if let [Some(first), Some(second)] = self.machines.map(|machine| machine.processor.stepping)
        {
            self.compare("stepping", [first, second].map(|stepping| stepping.to_string()));
        }
        for (own, other) in [(0, 1), (1, 0)] {
            let lacking = self.machines[own].cpus.difference(&self.common_cpus);
            let offline = lacking.intersection(&self.machines[other].offline_cpus);
            for (set, state) in [(&offline, "offline"), (&lacking.difference(&offline), "absent")] {
                let mut states = ["online".to_owned(), "online".into()];
                states[other] = state.into();
                if !set.is_empty() {
                    self.compare(
                        &format!("CPU{} {}", if set.len() > 1 { "s" } else { "" }, cpus(set)),
                        states,
                    );
                }
            }
        }
        let kinds = self.machines.map(|machine| {
            let described = |kind| format!("({})", labels::core_kind(kind));
            let kinds = machine
                .core_kinds
                .iter()
                .map(|kind| (kind.cpus.intersection(&self.common_cpus), described(kind)));
            kinds
                .filter(|(set, _)| !set.is_empty())
                .map(|(set, words)| format!("CPUs {} {words}", cpus(&set)))
                .collect::<Vec<_>>()
        });
        if kinds.iter().all(|kinds| !kinds.is_empty()) {
            self.compare("cores", kinds.map(|kinds| kinds.join(" and ")));
        }
    }

    fn objects(&mut self) {
        let kinds: BTreeSet<Kind> = self
            .machines
            .iter()
            .flat_map(|machine| &machine.objects)
            .map(|object| object.kind)
            .collect();
        for kind in kinds.into_iter().filter(|kind| !kind.is_derived()) {
            let groups = self.machines.map(|machine| {
                let groups = machine.objects_of(kind).map(|object| {
                    (labels::object(object), object.cpus.intersection(&self.common_cpus))
                });
                groups.filter(|(_, set)| !set.is_empty()).collect::<Vec<_>>()
            });
            let unmatched = [(0, 1), (1, 0)].map(|(own, other)| {
                let others: HashSet<_> = groups[other].iter().collect();
                let mut by_label = BTreeMap::<&str, Vec<String>>::new();
                for (label, set) in groups[own].iter().filter(|group| !others.contains(group)) {
                    by_label.entry(label).or_default().push(cpus(set));
                }
                let parts = by_label.iter().map(|(label, sets)| {
                    format!("{} x {label} on CPUs {}", sets.len(), abridged(sets, " ", 40))
                });
                Some(parts.collect::<Vec<_>>().join(" and "))
                    .filter(|parts| !parts.is_empty())
                    .unwrap_or("none of those".into())
            });
            self.compare(&kind.to_string(), unmatched);
        }
    }

    fn nodes(&mut self) {
        let ids: BTreeSet<u32> =
            self.machines.iter().flat_map(|machine| &machine.nodes).map(|node| node.id).collect();
        let have_same_nodes = self.machines.iter().all(|machine| machine.nodes.len() == ids.len());
        for id in ids {
            let (subject, nodes) =
                (format!("NUMA node {id}"), self.machines.map(|machine| machine.node(id)));
            let memories = nodes.map(|node| node.map_or("absent".into(), labels::memory));
            let [Some(first), Some(second)] = nodes else {
                self.compare(&subject, memories);
                continue;
            };
            if !first.has_about_the_memory_of(second)
                || (&first.tier, &first.side_caches) != (&second.tier, &second.side_caches)
            {
                self.compare(&subject, memories);
            }
            self.compare_cpus(
                &format!("CPUs of {subject}"),
                [&first.local_cpus, &second.local_cpus],
            );
            if let (Some(first), Some(second)) =
                (first.megabytes_per_second, second.megabytes_per_second)
            {
                self.compare(
                    &format!("rated bandwidth of {subject}"),
                    [first, second].map(|rate| format!("{rate} MB/s")),
                );
            }
            let row = |node: &Node| {
                node.distances.iter().map(u32::to_string).collect::<Vec<_>>().join(" ")
            };
            if have_same_nodes && !first.distances.is_empty() && !second.distances.is_empty() {
                self.compare(&format!("distances from {subject}"), [first, second].map(row));
            }
        }
    }

    fn devices(&mut self) {
        let by_place = self.machines.map(|machine| {
            let place = |device: &Device| {
                device.pci.as_ref().map_or(device.names.join(" "), |pci| pci.slot.clone())
            };
            machine
                .devices
                .iter()
                .map(|device| ((device.kind, printable(&place(device))), device))
                .collect::<BTreeMap<_, _>>()
        });
        for key @ (kind, place) in by_place.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>()
        {
            let (subject, devices) =
                (format!("{kind} {place}"), by_place.each_ref().map(|devices| devices.get(key)));
            let [Some(first), Some(second)] = devices else {
                self.compare(
                    &subject,
                    devices
                        .map(|device| if device.is_some() { "present" } else { "absent" }.into()),
                );
                continue;
            };
            // Not every source knows the lanes.
            let both_have_lanes = [first, second]
                .iter()
                .all(|device| device.pci.as_ref().is_some_and(|pci| pci.lanes.is_some()));
            let model = if both_have_lanes { labels::device_model } else { labels::device_ids };
            self.compare(&subject, [first, second].map(|device| model(device)));
            // Names change from boot to boot, but a device without any has lost its driver.
            if first.names.is_empty() != second.names.is_empty() {
                let names = |device: &&Device| {
                    if device.names.is_empty() {
                        "no driver".into()
                    } else {
                        labels::device_names(device).join(" ")
                    }
                };
                self.compare(&subject, [first, second].map(names));
            }
            self.compare_cpus(
                &format!("CPUs near {subject}"),
                [&first.local_cpus, &second.local_cpus],
            );
        }
    }

    fn pmus(&mut self) {
        let names = self.machines.map(|machine| {
            machine.pmus.iter().map(|pmu| printable(&pmu.name)).collect::<BTreeSet<_>>()
        });
        for (own, other) in [(0, 1), (1, 0)] {
            let lacking: Vec<String> = names[own].difference(&names[other]).cloned().collect();
            if !lacking.is_empty() && !names[other].is_empty() {
                let states =
                    [0, 1].map(|side| if side == own { "present" } else { "absent" }.into());
                self.compare(&format!("PMUs {}", abridged(&lacking, " ", 60)), states);
            }
        }
    }
}
