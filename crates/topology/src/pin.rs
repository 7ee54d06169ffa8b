//! How `raddle run --pin` hands its places to the libraries in the program.

use crate::{CpuSet, affinity};

/// The places as CPU lists, with `@` between them.
pub const VARIABLE: &str = "RADDLE_PIN";

pub fn encode(places: &[CpuSet]) -> String {
    places.iter().map(CpuSet::to_string).collect::<Vec<_>>().join("@")
}

/// The places that this process may use. Empty without `--pin`.
///
/// The main thread's mask limits them, as the user may have narrowed it further in. But a mask of
/// just the first place is taken to be the work of `--pin` itself.
pub fn places() -> Vec<CpuSet> {
    let Ok(text) = std::env::var(VARIABLE) else { return Vec::new() };
    let mask = &affinity::of_main_thread().unwrap_or_default();
    let mut places: Vec<CpuSet> = text.split('@').filter_map(|place| place.parse().ok()).collect();
    if places.first() != Some(mask) {
        places.iter_mut().for_each(|place| *place = place.intersection(mask));
    }
    places.retain(|place| !place.is_empty());
    places
}
