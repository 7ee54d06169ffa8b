//! What a rank's cores are like: their speed against ours, their share of memory, and what their teams cost.

use std::cell::{LazyCell, RefCell};

use raddle_counters::{Catalog, Meter, Traffic};
use raddle_mpi::MemoryLimit;
use raddle_platform::Cluster;
use raddle_rank_link::teams::Terms;
use raddle_text::words::count;
use raddle_topology::sysfs::Detail;
use raddle_topology::{Kind, Machine, Measurements};

pub(crate) struct Cores {
    /// What each rank's measured computation is multiplied by.
    pub(crate) factors: Vec<f64>,
    pub(crate) crosses_machines: bool,
    /// How to count memory traffic, and each rank's bytes a second.
    pub(crate) memory: Option<(Traffic, Vec<f64>)>,
    pub(crate) assumptions: Vec<String>,
    threads: u32,
    fork_and_barrier_seconds: [f64; 2],
}

fn own_measurements() -> Option<Measurements> {
    let machine = Machine::live(Detail::Cpus, &Machine::allowance().ok()?, drop).ok()?;
    machine.with_measurements().measured.clone()
}

impl Cores {
    /// `traffic` is the user's formula for the bytes that a thread moves.
    pub(crate) fn of(cluster: &Cluster, traffic: Option<&str>) -> Result<Self, String> {
        let (ours, theirs) = (
            LazyCell::new(own_measurements),
            cluster.node.as_ref().and_then(|node| node.measured.as_ref()),
        );
        let mut assumptions = Vec::new();
        let mut assume = |text: &str| assumptions.push(text.to_owned());

        let stated = |&host| Some(cluster.own_speed? / cluster.platform.host_speed(host)?);
        let is_stated = cluster.hosts.iter().any(|host| stated(host).is_some());
        let measured = theirs
            .filter(|_| !is_stated)
            .and_then(|theirs| Some(ours.as_ref()?.core_speed()? / theirs.core_speed()?));
        let factors: Vec<_> =
            cluster.hosts.iter().map(|host| stated(host).or(measured).unwrap_or(1.0)).collect();
        let crosses_machines = factors.iter().any(|&factor| factor != 1.0);
        match (is_stated, measured) {
            _ if crosses_machines => assume(&format!(
                "The prediction crosses machines: all computation is scaled by the {} speeds of their cores",
                if is_stated { "stated" } else { "measured" }
            )),
            (false, None) if theirs.is_some() => assume(
                "The nodes' cores are as fast as this machine's; `raddle bench` here would give the ratio",
            ),
            (false, None) => assume("The nodes' cores are as fast as this machine's"),
            _ => {}
        }
        if theirs.is_some_and(|theirs| {
            theirs.was_disturbed
                || measured.is_some() && ours.as_ref().is_some_and(|ours| ours.was_disturbed)
        }) {
            assume("A machine's figures hold although other programs ran during `raddle bench`");
        }

        let threads = cluster.threads;
        let costs = |figures: &Measurements| {
            Some([figures.fork_seconds(threads.max(2))?, figures.barrier_seconds(threads.max(2))?])
        };
        let mut team_costs = theirs.and_then(costs);
        if threads > 1 {
            if team_costs.is_none() {
                team_costs = ours.as_ref().and_then(costs);
                assume(match team_costs {
                    Some(_) => {
                        "Forks and barriers cost what this machine's figures suggest, as the nodes have none"
                    }
                    None => {
                        "Forks and barriers take no time, as neither the nodes nor this machine have figures from `raddle bench`"
                    }
                });
            }
            assume(
                "Threads wait only in OpenMP's constructs, and lose no time to each other's cache lines",
            );
        }

        let memory = match (bandwidths(cluster), traffic) {
            (None, None) => Err("the nodes have no measured bandwidth"),
            (None, Some(_)) => {
                return Err(
                    "--traffic needs a platform whose machine file has figures from `raddle bench`"
                        .into(),
                );
            }
            (Some(shares), Some(formula)) => {
                let traffic = Traffic::new(&Catalog::live(&[], false)?, formula)
                    .map_err(|cause| format!("--traffic: {cause}"))?;
                assume(&format!("Memory traffic is {formula} bytes"));
                Ok((traffic, shares))
            }
            (Some(shares), None) => {
                let catalog = Catalog::live(&[], false)?;
                let usual = Traffic::usual_formula(&catalog)
                    .and_then(|(formula, gap)| Some((Traffic::new(&catalog, formula).ok()?, gap)));
                usual.ok_or("this machine has no counters of memory traffic").map(
                    |(traffic, gap)| {
                        assume(&format!("Memory traffic is an estimate: {gap}"));
                        (traffic, shares)
                    },
                )
            }
        };
        if let Err(reason) = memory
            && (threads > 1 || cluster.occupancy().len() < cluster.hosts.len())
        {
            assume(&format!("There is no memory limit, as {reason}"));
        }
        let fork_and_barrier_seconds = team_costs.unwrap_or_default();
        Ok(Self {
            factors,
            crosses_machines,
            memory: memory.ok(),
            assumptions,
            threads,
            fork_and_barrier_seconds,
        })
    }

    pub(crate) fn state_terms(&self, rank: usize, terms: &Terms) {
        terms.cores.set(self.threads.into());
        terms.factor.set(self.factors[rank]);
        terms.fork_seconds.set(self.fork_and_barrier_seconds[0]);
        terms.barrier_seconds.set(self.fork_and_barrier_seconds[1]);
        terms.bytes_per_second.set(self.memory.as_ref().map_or(0.0, |(_, shares)| shares[rank]));
    }

    /// For the ranks that run on the calling thread.
    pub(crate) fn memory_limit(&self) -> Option<SharedBandwidth> {
        let (traffic, shares) = self.memory.as_ref()?;
        Some(SharedBandwidth { meter: traffic.meter().ok()?.into(), shares: shares.clone() })
    }
}

/// A node's ranks are spread evenly over its NUMA domains, and all use memory at the same times.
fn bandwidths(cluster: &Cluster) -> Option<Vec<f64>> {
    let node = cluster.node.as_ref()?;
    let domain = node.measured.as_ref()?.domain_gb_per_s()? * 1e9;
    let mut domains: Vec<_> =
        node.nodes.iter().map(|node| &node.local_cpus).filter(|cpus| !cpus.is_empty()).collect();
    domains.dedup();
    let domains = domains.len().max(1) as u32;
    let spanned =
        cluster.threads.div_ceil((node.objects_of(Kind::Core).count() as u32 / domains).max(1));
    let occupancy = cluster.occupancy();
    let share = |host| {
        domain * f64::from(domains.min(occupancy[host] * spanned)) / f64::from(occupancy[host])
    };
    Some(cluster.hosts.iter().map(share).collect())
}

pub(crate) struct SharedBandwidth {
    meter: RefCell<Meter>,
    shares: Vec<f64>,
}

impl MemoryLimit for SharedBandwidth {
    fn lap(&self, rank: u32) -> f64 {
        self.meter.borrow_mut().lap() / self.shares[rank as usize]
    }
}

pub(crate) fn warning_of_crowds(cluster: &Cluster) -> Option<String> {
    let platform = &cluster.platform;
    let is_crowded = |&(host, ranks): &(u32, u32)| {
        ranks.saturating_mul(cluster.threads) > platform.host_cores(host)
    };
    let (host, ranks) = cluster.occupancy().into_iter().find(is_crowded)?;
    let (name, cores) = (platform.host_name(host), platform.host_cores(host));
    let (what, each) = match cluster.threads {
        1 => (format!("ranks ({ranks})"), "rank"),
        threads => (format!("threads ({} of {threads})", count(ranks as usize, "rank")), "thread"),
    };
    Some(format!(
        "{} has more {what} than cores ({cores}). Sharing a core is not modelled: each {each} computes as if it had one",
        name.escape_debug()
    ))
}
