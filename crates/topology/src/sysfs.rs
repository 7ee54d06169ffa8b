//! Reading the machine from the kernel's `/sys` tree.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::{CpuSet, Kind, Machine, Object, parse_cpu_list};

impl Machine {
    /// Reads the part of the machine that holds `cpus` from the tree at `root`, which is `/` for
    /// the live system. What the tree does not describe is left out.
    pub fn from_sysfs(root: &Path, cpus: &CpuSet) -> Self {
        let system = root.join("sys/devices/system");
        let mut groups = Vec::new();
        // A set is read through its first CPU only, so the work follows the number of objects.
        let mut covered = BTreeSet::new();
        for cpu in cpus.iter() {
            let folder = system.join(format!("cpu/cpu{cpu}"));
            let mut add = |kind: Kind, list: &str, mask: &str| {
                if !covered.contains(&(kind, cpu))
                    && let Some(cpus) = read_set(&folder.join(list), &folder.join(mask))
                {
                    covered.extend(cpus.iter().map(|cpu| (kind, cpu)));
                    groups.push(Object { kind, cpus });
                }
            };
            add(Kind::Package, "topology/core_siblings_list", "topology/core_siblings");
            add(Kind::Core, "topology/thread_siblings_list", "topology/thread_siblings");
            for index in numbered_entries(&folder.join("cache"), "index") {
                let file = |name: &str| format!("cache/index{index}/{name}");
                let text = |name: &str| fs::read_to_string(folder.join(file(name))).ok();
                if let Some(level) = text("level").and_then(|level| level.trim().parse().ok())
                    && text("type").is_none_or(|kind| kind.trim() != "Instruction")
                {
                    add(Kind::Cache(level), &file("shared_cpu_list"), &file("shared_cpu_map"));
                }
            }
        }
        for node in numbered_entries(&system.join("node"), "node") {
            let folder = system.join(format!("node/node{node}"));
            let cpus = read_set(&folder.join("cpulist"), &folder.join("cpumap"));
            groups.extend(cpus.map(|cpus| Object { kind: Kind::NumaNode, cpus }));
        }
        Self::new(cpus, groups)
    }
}

/// Old kernels have only the mask.
fn read_set(list: &Path, mask: &Path) -> Option<CpuSet> {
    match fs::read_to_string(list) {
        Ok(text) => parse_cpu_list(&text).ok().map(CpuSet::from_iter),
        Err(_) => CpuSet::from_mask(&fs::read_to_string(mask).ok()?),
    }
}

/// The numbers of the entries in `folder` that are named `prefix` and a number.
fn numbered_entries(folder: &Path, prefix: &str) -> BTreeSet<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok())
        .collect()
}
