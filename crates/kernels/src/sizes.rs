//! Sizes as users spell them, and the working sets that lie in each level of a machine.

use std::collections::BTreeMap;

use raddle_text::quote;
use raddle_topology::{CpuSet, Machine};

/// Caches then hold too little of a working set to matter.
const BEYOND_CACHES: u64 = 4;
const LEAST_FOR_MEMORY: u64 = 256 << 20;
const FOR_UNKNOWN_CACHES: u64 = 512 << 20;

/// `kB`, `MB`, `GB` and `TB` are powers of 1000, and `KiB` and so on of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let unit = &lower[number.len()..];
    let factor = match unit.strip_suffix('b').unwrap_or(unit).as_bytes() {
        [] => Some(1.0),
        [prefix, rest @ ..] if matches!(rest, [] | [b'i']) => {
            let base: f64 = if rest.is_empty() { 1000.0 } else { 1024.0 };
            (1..).zip(b"kmgt").find(|named| named.1 == prefix).map(|named| base.powi(named.0))
        }
        _ => None,
    };
    match number.trim().parse::<f64>().ok().zip(factor).map(|(number, factor)| number * factor) {
        Some(bytes @ 1.0..1e18) => Ok(bytes.round() as u64),
        Some(1e18..) => Err(format!("{} is more than any machine has", quote(text))),
        _ => Err(format!("{} is not a size such as 24kB, 32KiB or 2GB", quote(text))),
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_decimal_unless_they_say_otherwise() {
        let sizes = ["24kB", "24KB", "32KiB", "1.5 MB", "2GB", "1gib", "4096", "64B", "1e6", "2M"];
        let bytes = [24_000, 24_000, 32_768, 1_500_000, 2_000_000_000, 1 << 30, 4096, 64];
        assert_eq!(sizes.map(|size| parse_size(size).unwrap())[..8], bytes);
        assert_eq!([parse_size(sizes[8]), parse_size(sizes[9])], [Ok(1_000_000), Ok(2_000_000)]);
        for wrong in ["", "kB", "0", "-1kB", "1xB", "1iB", "nan", "inf", "1e30", "1,5GB", "1µB"] {
            assert!(parse_size(wrong).is_err(), "{wrong}");
        }
    }
}
