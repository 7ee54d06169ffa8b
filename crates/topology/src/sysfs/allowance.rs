//! The cpuset of the process that captured a root. A live process asks the kernel instead.

use super::Reader;
use crate::{CpuSet, Description};

pub(super) fn apply_cpuset(reader: &Reader, facts: &mut Description) {
    let groups = reader.text("proc/self/cgroup").unwrap_or_default();
    let own_group = |controller: &str| {
        let mut entries = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        entries
            .find(|(names, _)| names.split(',').any(|name| name == controller))
            .map(|(_, path)| path.to_owned())
    };
    let Some(group) =
        reader.text("proc/self/cpuset").or_else(|| own_group("cpuset")).or_else(|| own_group(""))
    else {
        return;
    };
    for mount in reader.text("proc/mounts").unwrap_or_default().lines() {
        let [_, folder, kind, options, ..] = mount.split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let has_cpusets = options.split(',').any(|option| option == "cpuset");
        if !matches!((kind, has_cpusets), ("cpuset" | "cgroup2", _) | ("cgroup", true)) {
            continue;
        }
        let read = |name: &str| {
            let files = [format!("cpuset.{name}.effective"), format!("cpuset.{name}"), name.into()];
            let set = |file: &String| {
                reader.value::<CpuSet>(&format!("{}{group}/{file}", folder.trim_start_matches('/')))
            };
            files.iter().find_map(set).filter(|set| !set.is_empty())
        };
        if let Some(cpus) = read("cpus") {
            facts.allowed_cpus = cpus;
            facts.allowed_nodes = read("mems").unwrap_or(facts.allowed_nodes.clone());
            return;
        }
    }
}
