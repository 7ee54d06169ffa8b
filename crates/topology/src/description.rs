//! The facts about a machine. As JSON, they are the body of a machine file.

use std::collections::BTreeMap;
use std::fmt;

use raddle_text::quote;
use serde::{Deserialize, Serialize};

use crate::{CpuSet, Measurements, NodeSet};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    #[serde(default)]
    pub processor: Processor,
    /// The online CPUs, allowed or not.
    pub cpus: CpuSet,
    #[serde(default)]
    pub offline_cpus: CpuSet,
    pub allowed_cpus: CpuSet,
    pub allowed_nodes: NodeSet,
    pub nodes: Vec<Node>,
    /// From the slowest to the fastest, where that can be told.
    #[serde(default)]
    pub core_kinds: Vec<CoreKind>,
    #[serde(default)]
    pub devices: Vec<Device>,
    #[serde(serialize_with = "stated_objects")]
    pub objects: Vec<Object>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pmus: Vec<Pmu>,
    /// What `raddle bench` has measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Measurements>,
    /// What the source found to be contradictory, and left out.
    #[serde(skip)]
    pub contradictions: Vec<String>,
}

fn stated_objects<S: serde::Serializer>(objects: &[Object], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(objects.iter().filter(|object| !object.kind.is_derived()))
}

/// On Arm, the vendor is the implementer's code and the model is the part number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Processor {
    pub name: Option<String>,
    pub vendor: Option<String>,
    pub family: Option<u32>,
    pub model: Option<u32>,
    pub stepping: Option<u32>,
}

/// A group of CPUs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub kind: Kind,
    /// The operating system's number for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u32>,
    pub cpus: CpuSet,
    /// What a [`Kind::Group`] is called on its platform.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<Cache>,
}

impl Object {
    pub fn new(kind: Kind, id: Option<u32>, cpus: CpuSet) -> Self {
        Self { kind, id, cpus, label: None, cache: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Kind {
    Machine,
    Group,
    Package,
    /// The CPUs that are local to one or more NUMA nodes.
    NumaDomain,
    Die,
    Cluster,
    Cache(u8, CacheUse),
    Core,
    Thread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CacheUse {
    Unified,
    Data,
    Instruction,
}

impl Kind {
    const NAMED: [(Self, &str); 8] = [
        (Self::Machine, "machine"),
        (Self::Group, "group"),
        (Self::Package, "package"),
        (Self::NumaDomain, "NUMA domain"),
        (Self::Die, "die"),
        (Self::Cluster, "cluster"),
        (Self::Core, "core"),
        (Self::Thread, "CPU"),
    ];

    /// Whether objects of this kind follow from the other facts.
    pub fn is_derived(self) -> bool {
        matches!(self, Self::Machine | Self::NumaDomain | Self::Thread)
    }

    /// The level of a data or unified cache.
    pub fn data_cache_level(self) -> Option<u8> {
        match self {
            Self::Cache(level, CacheUse::Unified | CacheUse::Data) => Some(level),
            _ => None,
        }
    }

    /// Reads `L2`, `l1d`, `L1iCache` and the like.
    pub fn parse_cache(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let (level, usage) =
            name.strip_suffix("cache").unwrap_or(&name).strip_prefix('l')?.split_at_checked(1)?;
        let usage = match usage {
            "" | "u" => CacheUse::Unified,
            "d" => CacheUse::Data,
            "i" => CacheUse::Instruction,
            _ => return None,
        };
        Some(Self::Cache(level.parse().ok().filter(|&level| level > 0)?, usage))
    }

    /// Reads one of hwloc's names for a type, which may be cut short.
    pub fn parse_hwloc(name: &str) -> Option<Self> {
        let lower = name.to_ascii_lowercase();
        let lower = if lower.starts_with("group") { "group" } else { &lower };
        let names = [
            ("machine", Self::Machine),
            ("group", Self::Group),
            ("package", Self::Package),
            ("socket", Self::Package),
            ("numanode", Self::NumaDomain),
            ("node", Self::NumaDomain),
            ("die", Self::Die),
            ("cluster", Self::Cluster),
            ("core", Self::Core),
            ("pu", Self::Thread),
            ("thread", Self::Thread),
        ];
        let named = names.iter().find(|(full, _)| lower.len() >= 2 && full.starts_with(lower));
        named.map(|&(_, kind)| kind).or_else(|| Self::parse_cache(name))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cache(level, usage) => write!(out, "L{level}{}", ["", "d", "i"][*usage as usize]),
            _ => out.write_str(
                Self::NAMED.iter().find(|(kind, _)| kind == self).map_or("", |named| named.1),
            ),
        }
    }
}

impl From<Kind> for String {
    fn from(kind: Kind) -> Self {
        kind.to_string()
    }
}

impl TryFrom<String> for Kind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::parse_hwloc(&name).ok_or_else(|| format!("{} is not a kind of object", quote(&name)))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cache {
    pub bytes: Option<u64>,
    pub line_bytes: Option<u32>,
    pub ways: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub id: u32,
    /// The CPUs that are closest to this memory. Empty if none is closer than the rest.
    pub local_cpus: CpuSet,
    pub bytes: Option<u64>,
    /// hwloc's word for the kind of memory: `DRAM`, `HBM`, `NVM`, `CXL-DRAM`, `GPUMemory`, ...
    pub tier: Option<String>,
    /// What the firmware promises to the local CPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub megabytes_per_second: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_nanoseconds: Option<u64>,
    /// Memory-side caches, the one next to the memory first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub side_caches: Vec<Cache>,
    /// The relative distance to each node, in the order of their ids. Empty if unknown.
    #[serde(default)]
    pub distances: Vec<u32>,
}

impl Node {
    pub const GPU_TIER: &str = "GPUMemory";

    pub fn is_gpu_memory(&self) -> bool {
        self.tier.as_deref() == Some(Self::GPU_TIER)
    }

    pub fn has_memory(&self) -> bool {
        self.bytes != Some(0)
    }

    /// The kernel keeps a little more or less for itself at each boot. A lost module is far more.
    pub fn has_about_the_memory_of(&self, other: &Self) -> bool {
        let (own, other) = (self.bytes.unwrap_or(0), other.bytes.unwrap_or(0));
        own.abs_diff(other) <= own.max(other) / 50
    }

    /// Whether `name`, in any case, is this node's tier or a part of it, as `cxl` is of `CXL-DRAM`.
    /// Memory of no stated tier is DRAM, and MCDRAM is HBM.
    pub(crate) fn is_of_tier(&self, name: &str) -> bool {
        let tier = self.tier.as_deref().unwrap_or("DRAM");
        let family = match tier {
            "MCDRAM" => "HBM",
            Self::GPU_TIER => "GPU",
            _ => tier.split('-').next().unwrap_or(tier),
        };
        name.eq_ignore_ascii_case(tier) || name.eq_ignore_ascii_case(family)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CoreKind {
    pub cpus: CpuSet,
    /// hwloc's word, such as `IntelAtom` or `IntelCore`.
    pub name: Option<String>,
    pub base_megahertz: Option<u32>,
    pub max_megahertz: Option<u32>,
    /// The scheduler's measure of speed, where the fastest core has 1024.
    pub capacity: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// Other accelerators too.
    Gpu,
    Nic,
    Drive,
    /// A CXL or DAX memory device.
    Memory,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(["gpu", "nic", "drive", "memory"][*self as usize])
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub kind: DeviceKind,
    /// Such as `eth0`, `mlx5_0`, `nvme0n1` or `card1`.
    pub names: Vec<String>,
    pub pci: Option<Pci>,
    pub local_cpus: CpuSet,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pci {
    /// Domain, bus, device and function, as in `0000:3b:00.0`.
    pub slot: String,
    /// The base class and the subclass.
    pub class: u16,
    pub vendor: u16,
    pub device: u16,
    /// The lanes that the link has come up with.
    pub lanes: Option<u32>,
}

impl Pci {
    /// `None` for a device whose locality does not matter to programs.
    pub fn kind(&self) -> Option<DeviceKind> {
        const GPU_VENDORS: [u16; 3] = [0x10de, 0x1002, 0x8086];
        match self.class {
            // The VGA chip of a server's management controller would otherwise be its first GPU.
            0x0300 if !GPU_VENDORS.contains(&self.vendor) => None,
            0x0300..0x0400 | 0x0b40 | 0x1200..0x1300 => Some(DeviceKind::Gpu),
            0x0200..0x0300 | 0x0c06 => Some(DeviceKind::Nic),
            0x0100..0x0200 | 0x0c04 => Some(DeviceKind::Drive),
            0x0502 => Some(DeviceKind::Memory),
            _ => None,
        }
    }
}

/// A performance monitoring unit, as the kernel describes it in sysfs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pmu {
    pub name: String,
    /// The `type` of its events in `perf_event_open`.
    pub type_number: u32,
    /// The CPUs on which a unit that is shared between CPUs is opened.
    pub cpumask: Option<CpuSet>,
    /// The CPUs that have a core unit, on a machine with several kinds.
    pub cpus: Option<CpuSet>,
    pub format: BTreeMap<String, String>,
    /// With their `.scale` and `.unit` files.
    pub events: BTreeMap<String, String>,
    pub caps: BTreeMap<String, String>,
}
