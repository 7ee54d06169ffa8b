//! How `raddle run --pin` hands its places to the libraries in the program.

use crate::CpuSet;

/// The places as CPU lists, with `@` between them.
pub const VARIABLE: &str = "RADDLE_PIN";

pub fn encode(places: &[CpuSet]) -> String {
    places.iter().map(CpuSet::to_string).collect::<Vec<_>>().join("@")
}

/// The places for a thread whose affinity mask is `mask`. Empty without `--pin`.
///
/// A mask of just the first place is taken to be the work of `--pin` itself, which has put the main
/// thread there, and does not limit the other threads. Any other mask is the user's, and does.
pub fn places_within(mask: &CpuSet) -> Vec<CpuSet> {
    let text = std::env::var(VARIABLE).unwrap_or_default();
    let mut places: Vec<CpuSet> = text.split('@').filter_map(|place| place.parse().ok()).collect();
    if places.first() != Some(mask) {
        places.iter_mut().for_each(|place| *place = place.intersection(mask));
    }
    places.retain(|place| !place.is_empty());
    places
}
