//! The working sets that lie in each level of a machine.

use std::collections::BTreeMap;

use raddle_topology::{CpuSet, Machine};

/// Caches then hold too little of a working set to matter.
const BEYOND_CACHES: u64 = 4;
const LEAST_FOR_MEMORY: u64 = 256 << 20;
const FOR_UNKNOWN_CACHES: u64 = 512 << 20;

/// A cache level or memory, with a working set that lies in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Tier {
    /// None for memory.
    pub level: Option<u8>,
    pub bytes: u64,
}

impl Tier {
    pub fn name(&self) -> String {
        self.level.map_or("memory".into(), |level| format!("L{level}"))
    }
}

/// By level, the bytes of the data caches that serve `cpus`.
fn capacities(machine: &Machine, cpus: &CpuSet) -> BTreeMap<u8, u64> {
    let mut capacities = BTreeMap::<u8, u64>::new();
    for object in &machine.objects {
        if let Some(level) = object.kind.data_cache_level()
            && let Some(bytes @ 1..) = object.cache.and_then(|cache| cache.bytes)
            && object.cpus.intersects(cpus)
        {
            let sum = capacities.entry(level).or_default();
            *sum = sum.saturating_add(bytes);
        }
    }
    capacities
}

/// What threads on `cpus` must sweep together for it to come from memory.
pub(crate) fn memory_bytes(machine: &Machine, cpus: &CpuSet) -> u64 {
    match capacities(machine, cpus).into_values().reduce(u64::saturating_add) {
        Some(caches) => caches.saturating_mul(BEYOND_CACHES).max(LEAST_FOR_MEMORY),
        None => FOR_UNKNOWN_CACHES,
    }
}

/// For threads on `cpus` together. A level that adds little to those below it is left out.
pub fn tiers(machine: &Machine, cpus: &CpuSet) -> Vec<Tier> {
    let (mut tiers, mut below) = (Vec::new(), 0);
    for (level, capacity) in capacities(machine, cpus) {
        // Halfway between two levels, on the logarithmic scale, is clear of both.
        let bytes = match below {
            0 => capacity / 2,
            _ => (below as f64 * capacity as f64).sqrt() as u64,
        };
        tiers.extend((capacity / 2 >= below).then_some(Tier { level: Some(level), bytes }));
        below = below.max(capacity);
    }
    tiers.push(Tier { level: None, bytes: memory_bytes(machine, cpus) });
    tiers
}
