//! How much more memory can be used before the kernel kills a process.

use std::fs;
use std::path::{Path, PathBuf};

use crate::sysfs::word_after;

/// For each version of control groups: how `/proc/self/cgroup` names it, its usual mount, the files of
/// its limit and use, and the fields of `memory.stat` that the kernel can take back.
const VERSIONS: [(&str, &str, &str, &str, [&str; 2]); 2] = [
    ("", "/sys/fs/cgroup", "memory.max", "memory.current", ["active_file", "inactive_file"]),
    (
        "memory",
        "/sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ["total_active_file", "total_inactive_file"],
    ),
];

struct Limit {
    bytes: u64,
    usage: PathBuf,
    caches: [&'static str; 2],
}

pub struct Headroom {
    limits: Vec<Limit>,
}

impl Headroom {
    pub fn read() -> Self {
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let mut limits = Vec::new();
        for line in groups.lines() {
            let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
                continue;
            };
            let is_used = |name| controllers.split(',').any(|controller| controller == name);
            for (_, mount, limit, usage, caches) in
                VERSIONS.into_iter().filter(|version| is_used(version.0))
            {
                for group in Path::new(group.trim_start_matches('/')).ancestors() {
                    let folder = Path::new(mount).join(group);
                    // The first version writes "no limit" as a huge number.
                    let bytes = number_in(&folder.join(limit)).filter(|&bytes| bytes < 1 << 60);
                    limits.extend(bytes.map(|bytes| Limit {
                        bytes,
                        usage: folder.join(usage),
                        caches,
                    }));
                }
            }
        }
        Self { limits }
    }

    pub fn bytes(&self) -> Option<u64> {
        self.within(&["MemAvailable", "SwapFree"])
    }

    /// Without swap.
    pub fn resident_bytes(&self) -> Option<u64> {
        self.within(&["MemAvailable"])
    }

    fn within(&self, fields: &[&str]) -> Option<u64> {
        let machine = fs::read_to_string("/proc/meminfo").unwrap_or_default();
        let in_groups = self.limits.iter().filter_map(|limit| {
            let used = number_in(&limit.usage)?;
            let parts =
                fs::read_to_string(limit.usage.with_file_name("memory.stat")).unwrap_or_default();
            Some((limit.bytes + sum(&parts, &limit.caches).unwrap_or(0)).saturating_sub(used))
        });
        in_groups.chain(sum(&machine, fields).map(|kibibytes| kibibytes << 10)).min()
    }
}

/// What is free on a NUMA node, or holds files that the kernel can drop.
pub fn of_node(id: u32) -> Option<u64> {
    let text = fs::read_to_string(format!("/sys/devices/system/node/node{id}/meminfo")).ok()?;
    let fields = ["MemFree", "Active(file)", "Inactive(file)"];
    sum(&text.replace(&format!("Node {id} "), ""), &fields).map(|kibibytes| kibibytes << 10)
}

fn sum(text: &str, names: &[&str]) -> Option<u64> {
    names.iter().map(|name| word_after(text, name)?.parse::<u64>().ok()).sum()
}

fn number_in(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}
