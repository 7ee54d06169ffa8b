//! The FLOPs and bytes of OpenMP regions, which their threads count as markers would.

use std::collections::HashMap;
use std::path::Path;

use raddle_counters::regions::Folder;
use raddle_counters::{Catalog, Plan, Request, Row, Scope};
use raddle_results::profile::Roofline;

pub struct Rooflines(Folder);

impl Rooflines {
    /// The error is why they cannot be counted.
    pub fn new(catalog: &Catalog) -> Result<Self, String> {
        let request = Request { groups: vec!["FLOPS_DP".into(), "MEM".into()], events: Vec::new() };
        let folder = Folder::new(&Plan::new(catalog, &request, &Scope::Threads)?, true)?;
        folder.bequeath();
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// By the names that the probe gave.
    pub fn places(&self, catalog: &Catalog) -> HashMap<String, Roofline> {
        let place = |rows: &[Vec<Row>]| {
            let find = |name: &str| {
                rows.iter()
                    .flatten()
                    .find(|row| row.name == name)
                    .and_then(|row| Some((row, row.values[0]?)))
            };
            let (flops, all_traffic) = (find("DP [MFLOP/s]")?, find("Memory bandwidth [MBytes/s]"));
            let traffic = all_traffic.or_else(|| find("Memory read bandwidth [MBytes/s]"))?;
            // What follows `since` is about units that a rank does not ask for.
            let reasons = [flops.0, traffic.0]
                .into_iter()
                .filter_map(|row| row.estimate.as_deref()?.split(", since ").next());
            let scaled = (flops.0.counted_share.or(traffic.0.counted_share))
                .map(|_| "its counters took turns");
            let shared =
                traffic.0.is_shared.then_some("the traffic includes other jobs on the socket");
            let reasons: Vec<_> = reasons
                .chain(all_traffic.is_none().then_some("writes are not counted"))
                .chain(scaled)
                .chain(shared)
                .collect();
            Some(Roofline {
                gflop_per_s: 1e-3 * flops.1,
                gb_per_s: 1e-3 * traffic.1,
                estimate: Some(reasons.join("; ")).filter(|all| !all.is_empty()),
            })
        };
        self.0
            .regions(catalog)
            .into_iter()
            .filter_map(|region| Some((region.name, place(&region.sheet.groups)?)))
            .collect()
    }
}
