//! Reading a machine from the kernel's `/sys` and `/proc` (Linux's `Documentation/ABI`).

mod allowance;
mod core_kinds;
mod cpus;
mod devices;
mod nodes;
mod pmus;

use std::str::FromStr;

use crate::{CpuSet, Description, Kind, Machine, Root};

/// Each level reads more files than the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    /// CPUs, caches and memory.
    Cpus,
    Devices,
    Pmus,
}

/// The mask of a machine with 65,536 CPUs takes 18 kB, and a long table of mounts more.
const MAX_FILE_BYTES: usize = 1 << 20;
/// Masks are in every kernel, but each grows with the machine. Above this, lists are tried first.
const LARGE_MACHINE: u32 = 4096;

/// Everything is allowed. No CPU is online if `root` has no description of them.
pub fn describe(root: &dyn Root, detail: Detail) -> Description {
    let mut reader = Reader { root, prefers_lists: false };
    let mut facts = Description { processor: cpus::processor(&reader), ..Description::default() };
    (facts.cpus, facts.offline_cpus) = cpus::online_and_offline(&reader);
    reader.prefers_lists = facts.cpus.last() >= Some(LARGE_MACHINE);
    cpus::read_objects(&reader, &mut facts);
    facts.core_kinds = core_kinds::read(&reader, &facts);
    nodes::read(&reader, &mut facts);
    facts.allowed_cpus = facts.cpus.clone();
    facts.allowed_nodes = facts.nodes.iter().map(|node| node.id).collect();
    if detail >= Detail::Devices {
        facts.devices = devices::read(&reader, &facts);
    }
    if detail >= Detail::Pmus {
        facts.pmus = pmus::read(&reader, |_| true);
    }
    facts
}

/// Only the processor, the online CPUs and some PMUs, which is quick on any machine.
pub fn describe_pmus(root: &dyn Root, is_wanted: impl Fn(&str) -> bool) -> Description {
    let reader = Reader { root, prefers_lists: true };
    let (processor, pmus) = (cpus::processor(&reader), pmus::read(&reader, is_wanted));
    Description {
        processor,
        cpus: cpus::online_and_offline(&reader).0,
        pmus,
        ..Description::default()
    }
}

/// As [`describe`], under the cpuset of the process that captured `root`.
pub fn describe_capture(root: &dyn Root, detail: Detail) -> Result<Description, String> {
    let mut facts = describe(root, detail);
    if facts.cpus.is_empty() {
        return Err(format!("it has no online CPU under {}", cpus::FOLDER));
    }
    allowance::apply_cpuset(&Reader { root, prefers_lists: false }, &mut facts);
    Ok(facts)
}

/// What tells `root` from `machine`, by a few files whatever the number of CPUs.
pub(crate) fn mismatch(root: &dyn Root, machine: &Machine, detail: Detail) -> Option<&'static str> {
    let reader = Reader { root, prefers_lists: true };
    if cpus::processor(&reader) != machine.processor {
        return Some("processor");
    } else if cpus::online_and_offline(&reader).0 != machine.cpus {
        return Some("online CPUs");
    }
    let mut probe = Description { cpus: machine.cpus.clone(), ..Description::default() };
    cpus::read_objects_of(&reader, machine.cpus.first().into_iter(), &mut probe);
    let around_first = machine.cpus.first().into_iter().flat_map(|cpu| machine.lineage(cpu));
    let mut known: Vec<_> = around_first.map(|index| &machine.objects[index]).collect();
    known.retain(|object| matches!(object.kind, Kind::Package | Kind::Core | Kind::Cache(..)));
    if !known.iter().all(|object| probe.objects.contains(object)) {
        return Some("packages, cores or caches");
    }
    nodes::read(&reader, &mut probe);
    let same_node = |(found, known): (&crate::Node, &crate::Node)| {
        (found.id, found.local_cpus.intersection(&machine.cpus))
            == (known.id, known.local_cpus.clone())
            && found.has_about_the_memory_of(known)
    };
    if probe.nodes.len() != machine.nodes.len()
        || !probe.nodes.iter().zip(&machine.nodes).all(same_node)
    {
        return Some("memory");
    }
    (detail >= Detail::Devices && !devices::are_in_their_slots(&reader, machine))
        .then_some("devices")
}

/// The first word of the value in a `name: value` or `name value` line of one of the kernel's files.
pub fn word_after<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let rest = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix([':', ' ']))?;
    rest.split_whitespace().next()
}

struct Reader<'a> {
    root: &'a dyn Root,
    prefers_lists: bool,
}

impl Reader<'_> {
    /// Without the white space around it.
    fn text(&self, path: &str) -> Option<String> {
        let bytes = self.root.read_start(path, MAX_FILE_BYTES)?;
        Some(
            String::from_utf8_lossy(&bytes)
                .trim_matches(|c: char| c.is_whitespace() || c == '\0')
                .into(),
        )
    }

    fn value<T: FromStr>(&self, path: &str) -> Option<T> {
        self.text(path)?.parse().ok()
    }

    /// A set that the kernel has both as a mask and as a list, in files that start with `stem`.
    fn set(&self, stem: &str, mask_suffix: &str, list_suffix: &str) -> Option<CpuSet> {
        let mask = || CpuSet::from_mask(&self.text(&format!("{stem}{mask_suffix}"))?);
        let list = || self.value(&format!("{stem}{list_suffix}"));
        if self.prefers_lists { list().or_else(mask) } else { mask().or_else(list) }
    }

    /// The numbers of the entries in `folder` that are named `prefix` and a number.
    fn numbered(&self, folder: &str, prefix: &str) -> CpuSet {
        numbered(&self.root.list(folder), prefix)
    }
}

fn numbered(names: &[String], prefix: &str) -> CpuSet {
    let numbers = names.iter().filter_map(|name| name.strip_prefix(prefix)?.parse().ok());
    numbers.filter(|&number| number < crate::MAX_CPUS).collect()
}

/// The value after `key` and a colon, in a file like `/proc/cpuinfo`.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let fields = text.lines().filter_map(|line| line.split_once(':'));
    fields
        .map(|(name, value)| (name.trim(), value.trim()))
        .find(|(name, _)| *name == key)
        .map(|(_, value)| value)
}

fn hexadecimal(text: &str) -> Option<u32> {
    u32::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}
