//! The kinds of core on a hybrid CPU.
//!
//! The `acpi_cppc` files would tell more, but reading them can take a second in each process.

use std::collections::{BTreeMap, HashSet};

use super::Reader;
use super::cpus::FOLDER;
use crate::{CoreKind, CpuSet, Description, Kind};

/// Intel's hybrid CPUs have a PMU for each kind. The slowest is first.
const INTEL_KINDS: [(&str, &str); 3] =
    [("cpu_lowpower", "IntelLowPower"), ("cpu_atom", "IntelAtom"), ("cpu_core", "IntelCore")];
/// Makers let the best cores of one design run faster, by less than this many percent.
const BOOST_SPREAD: u64 = 10;

/// What makes a design: its position in [`INTEL_KINDS`], and its Arm id or else its base clock.
type Design = (Option<usize>, Option<u64>);

pub(super) fn read(reader: &Reader, facts: &Description) -> Vec<CoreKind> {
    let intel_cpus = INTEL_KINDS.map(|(pmu, _)| {
        reader.value::<CpuSet>(&format!("sys/devices/{pmu}/cpus")).unwrap_or_default()
    });
    let files = [
        "cpufreq/base_frequency",
        "cpufreq/cpuinfo_max_freq",
        "cpu_capacity",
        "regs/identification/midr_el1",
    ];
    let text = |cpu: u32, file: &str| reader.text(&format!("{FOLDER}/cpu{cpu}/{file}"));
    let files = files.map(|file| facts.cpus.first().and_then(|cpu| text(cpu, file)).map(|_| file));

    let cores: Vec<&CpuSet> = facts
        .objects
        .iter()
        .filter(|object| object.kind == Kind::Core)
        .map(|core| &core.cpus)
        .collect();
    let loners: Vec<CpuSet> = facts
        .cpus
        .difference(&CpuSet::union_of(cores.iter().copied()))
        .iter()
        .map(CpuSet::single)
        .collect();
    let mut designs = BTreeMap::<Design, Vec<CoreKind>>::new();
    for cpus in cores.into_iter().chain(&loners) {
        let Some(cpu) = cpus.first() else { continue };
        let [base, max, capacity, id] = files.map(|file| text(cpu, file?));
        let number = |text: Option<String>, unit: u32| {
            Some(text?.parse::<u32>().ok()? / unit).filter(|&number| number > 0)
        };
        let intel_kind = intel_cpus.iter().position(|cpus| cpus.contains(cpu));
        let core = CoreKind {
            cpus: cpus.clone(),
            name: intel_kind.map(|kind| INTEL_KINDS[kind].1.into()),
            base_megahertz: number(base, 1000),
            max_megahertz: number(max, 1000),
            capacity: number(capacity, 1),
        };
        let id = id.and_then(|id| u64::from_str_radix(id.strip_prefix("0x")?, 16).ok());
        if id.is_some() || has_figures(&core) {
            designs
                .entry((intel_kind, id.or(core.base_megahertz.map(u64::from))))
                .or_default()
                .push(core);
        }
    }
    // An Arm id settles the matter, whatever the clocks.
    let has_ids = files[3].is_some();
    let mut kinds: Vec<CoreKind> =
        designs.into_values().flat_map(|cores| split_by_speed(cores, has_ids)).collect();
    rank(&mut kinds);
    // One kind of which nothing is known says nothing.
    kinds.retain(|kind| kind.cpus != facts.cpus || has_figures(kind));
    kinds
}

fn has_figures(kind: &CoreKind) -> bool {
    kind.name.is_some() || kind.base_megahertz.or(kind.max_megahertz).or(kind.capacity).is_some()
}

/// Each kind has the figures of its slowest core.
fn split_by_speed(mut cores: Vec<CoreKind>, are_alike: bool) -> Vec<CoreKind> {
    let speed = |core: &CoreKind| u64::from(core.max_megahertz.or(core.capacity).unwrap_or(0));
    cores.sort_by_key(|core| (speed(core), core.capacity));
    let alike = cores.chunk_by(|slower, faster| {
        are_alike || speed(faster) * 100 <= speed(slower) * (100 + BOOST_SPREAD)
    });
    alike
        .map(|cores| CoreKind {
            cpus: CpuSet::union_of(cores.iter().map(|core| &core.cpus)),
            ..cores[0].clone()
        })
        .collect()
}

/// Sorts by the first measure that tells all kinds apart, or else by the highest clock.
fn rank(kinds: &mut [CoreKind]) {
    let measures: [fn(&CoreKind) -> Option<u32>; 3] = [
        |kind| kind.capacity,
        |kind| {
            Some(INTEL_KINDS.iter().position(|(_, name)| Some(*name) == kind.name.as_deref())?
                as u32)
        },
        |kind| kind.base_megahertz,
    ];
    let tells_apart = |measure: &fn(&CoreKind) -> _| {
        kinds.iter().filter_map(measure).collect::<HashSet<u32>>().len() == kinds.len()
    };
    let measure = measures.into_iter().find(tells_apart).unwrap_or(|kind| kind.max_megahertz);
    kinds.sort_by_key(|kind| (measure(kind), kind.cpus.first()));
}
