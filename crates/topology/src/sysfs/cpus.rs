//! The CPUs, and the packages, dies, clusters, cores and caches that group them.

use std::collections::{HashMap, HashSet};

use super::{Reader, field, hexadecimal};
use crate::{Cache, CacheUse, CpuSet, Description, Kind, Object, Processor};

pub(super) const FOLDER: &str = "sys/devices/system/cpu";

/// A kind of object in a CPU's `topology` folder: the files of its CPUs, oldest name first, and
/// the file of its number.
type Level = (Kind, Option<&'static str>, &'static [&'static str], &'static str);

const LEVELS: [Level; 6] = [
    (Kind::Core, None, &["thread_siblings", "core_cpus"], "core_id"),
    (Kind::Package, None, &["core_siblings", "package_cpus"], "physical_package_id"),
    (Kind::Die, None, &["die_cpus"], "die_id"),
    (Kind::Cluster, None, &["cluster_cpus"], "cluster_id"),
    (Kind::Group, Some("Book"), &["book_siblings"], "book_id"),
    (Kind::Group, Some("Drawer"), &["drawer_siblings"], "drawer_id"),
];

pub(super) fn processor(reader: &Reader) -> Processor {
    // The kernel writes this file as it is read, and the first CPU's entry is all we need.
    let bytes = reader.root.read_start("proc/cpuinfo", 512).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let text = |keys: &[&str]| keys.iter().find_map(|key| field(&text, key)).map(String::from);
    let number = |keys| text(keys).and_then(|value| hexadecimal(&value).or(value.parse().ok()));
    Processor {
        name: text(&["model name", "cpu"]),
        vendor: text(&["vendor_id", "vendor", "CPU implementer"]),
        family: number(&["cpu family", "CPU architecture"]),
        model: number(&["model", "CPU part"]),
        stepping: number(&["stepping", "CPU revision"]),
    }
}

pub(super) fn online_and_offline(reader: &Reader) -> (CpuSet, CpuSet) {
    let present = reader.numbered(FOLDER, "cpu");
    let online = reader
        .value::<CpuSet>(&format!("{FOLDER}/online"))
        .map(|online| online.intersection(&present));
    let is_online = |cpu: &u32| reader.value(&format!("{FOLDER}/cpu{cpu}/online")) != Some(0);
    let online = online.unwrap_or_else(|| present.iter().filter(is_online).collect());
    (online.clone(), present.difference(&online))
}

pub(super) fn read_objects(reader: &Reader, facts: &mut Description) {
    read_objects_of(reader, facts.cpus.clone().iter(), facts);
    // Other kernels without dies or clusters fill their files with a neighbouring level.
    let sets_of = |objects: &[Object], kinds: &[Kind]| -> HashSet<CpuSet> {
        objects
            .iter()
            .filter(|object| kinds.contains(&object.kind))
            .map(|object| object.cpus.clone())
            .collect()
    };
    for (kind, neighbours) in [
        (Kind::Die, &[Kind::Package][..]),
        (Kind::Cluster, &[Kind::Package, Kind::Die, Kind::Core]),
    ] {
        let known = sets_of(&facts.objects, neighbours);
        facts.objects.retain(|object| object.kind != kind || !known.contains(&object.cpus));
    }
}

/// Reads the objects whose lowest CPU is one of `cpus`, which must ascend. No other CPU of an
/// object is asked about it, so the work follows the number of objects.
pub(super) fn read_objects_of(
    reader: &Reader,
    cpus: impl Iterator<Item = u32>,
    facts: &mut Description,
) {
    // For each CPU, a bit for each source that has already given its object.
    let mut covered = vec![0u64; facts.cpus.last().map_or(0, |last| last as usize + 1)];
    let mut levels: Option<Vec<(usize, &Level, &str)>> = None;
    let mut caches_like = HashMap::new();
    for cpu in cpus {
        let topology = format!("{FOLDER}/cpu{cpu}/topology");
        // `source` is the level, or the index of a cache counted on from the levels.
        let mut claim =
            |source: usize, what: &dyn Fn() -> String, read: &dyn Fn() -> Option<CpuSet>| {
                let cpus = (source < 64 && covered[cpu as usize] >> source & 1 == 0)
                    .then(read)??
                    .intersection(&facts.cpus);
                if cpus.first() != Some(cpu) {
                    let first = cpus.first()?;
                    facts
                        .contradictions
                        .push(format!("CPU {cpu} and CPU {first} disagree about their {}", what()));
                    return None;
                }
                cpus.iter().for_each(|cpu| covered[cpu as usize] |= 1 << source);
                Some(cpus)
            };

        for &(source, &(kind, label, _, id_file), file) in
            &*levels.get_or_insert_with(|| levels_in(reader, &topology))
        {
            if let Some(cpus) = claim(source, &|| kind.to_string(), &|| {
                reader.set(&format!("{topology}/{file}"), "", "_list")
            }) {
                // Kernels without dies or clusters give each CPU one of its own.
                if cpus.len() == 1 && matches!(kind, Kind::Die | Kind::Cluster) {
                    continue;
                }
                let id = reader.value(&format!("{topology}/{id_file}"));
                if id.is_some() || label.is_none() {
                    facts.objects.push(Object {
                        label: label.map(String::from),
                        ..Object::new(kind, id, cpus)
                    });
                }
            }
        }
        for index in reader.numbered(&format!("{FOLDER}/cpu{cpu}/cache"), "index").iter() {
            let folder = format!("{FOLDER}/cpu{cpu}/cache/index{index}");
            // Some firmware names no sharers for a core's own cache.
            let sharers = || match reader.set(&format!("{folder}/shared_cpu_"), "map", "list")? {
                none if none.is_empty() => {
                    reader.set(&format!("{topology}/thread_siblings"), "", "_list")
                }
                cpus => Some(cpus),
            };
            let Some(cpus) =
                claim(LEVELS.len() + index as usize, &|| format!("cache {index}"), &sharers)
            else {
                continue;
            };
            // Caches of one index and size are alike, which spares most of the files.
            let size = reader.text(&format!("{folder}/size"));
            let like = caches_like
                .entry((index, size))
                .or_insert_with_key(|(_, size)| cache(reader, &folder, size.as_deref()));
            facts.objects.extend(like.map(|(kind, cache)| Object {
                cache: Some(cache),
                ..Object::new(kind, None, cpus)
            }));
        }
    }
}

/// The levels that this kernel has, each with its position in [`LEVELS`] and the name of its file.
fn levels_in(reader: &Reader, topology: &str) -> Vec<(usize, &'static Level, &'static str)> {
    let names = reader.root.list(topology);
    let exists = |file: &&&str| {
        names.iter().any(|name| name.strip_suffix("_list").unwrap_or(name) == **file)
    };
    LEVELS
        .iter()
        .enumerate()
        .filter_map(|(source, level)| Some((source, level, *level.2.iter().find(exists)?)))
        .collect()
}

fn cache(reader: &Reader, folder: &str, size: Option<&str>) -> Option<(Kind, Cache)> {
    let number =
        |name: &str| reader.value::<u32>(&format!("{folder}/{name}")).filter(|&number| number > 0);
    let usage = match reader.text(&format!("{folder}/type")).as_deref() {
        Some("Data") => CacheUse::Data,
        Some("Instruction") => CacheUse::Instruction,
        _ => CacheUse::Unified,
    };
    let kibibytes = size.and_then(|size| size.trim_end_matches('K').parse::<u32>().ok());
    let cache = Cache {
        bytes: kibibytes.filter(|&size| size > 0).map(|size| u64::from(size) << 10),
        line_bytes: number("coherency_line_size"),
        ways: number("ways_of_associativity"),
    };
    Some((Kind::Cache(number("level").filter(|&level| level <= 9)? as u8, usage), cache))
}
