//! From a command line's wishes to a cluster with ranks on it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use crate::hostfile::HostFile;
use crate::limits::MAX_RANKS;
use crate::placement::{Demand, ranks_to_a_node};
use crate::settings::Settings;
use crate::unmodelled::Unmodelled;
use crate::{HostId, Model, Platform, native, shipped, simgrid};
use raddle_text::{Text, unknown, words};
use raddle_topology::Machine;

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// A file of raddle's TOML or SimGrid's XML, or the name of a shipped platform.
    pub platform: Option<&'a OsStr>,
    pub hostfile: Option<&'a Path>,
    /// By default, as many as the host file lists.
    pub ranks: Option<u32>,
    /// Overrides the platform's, and the host file's counts.
    pub ranks_per_node: Option<u32>,
    /// The cores that each rank needs, if more than one.
    pub threads: Option<u32>,
    /// Each `name:value` from `--cfg=`.
    pub settings: &'a [String],
}

pub struct Cluster {
    pub platform: Platform,
    pub model: Model,
    /// Of each rank.
    pub hosts: Vec<HostId>,
    /// The cores of each rank.
    pub threads: u32,
    /// What each node is, if the platform names a machine.
    pub node: Option<Machine>,
    /// The ranks to a node, if the platform states them.
    pub(crate) stated_ranks: Option<u32>,
    /// The stated flop/s of a core of the machine that runs the simulation.
    pub own_speed: Option<f64>,
    pub measures_computation: Option<bool>,
    /// A collective and the algorithm named for it, which is not checked here.
    pub algorithms: Vec<(String, String)>,
}

impl Cluster {
    pub(crate) fn new(platform: Platform, model: Model, hosts: Vec<HostId>) -> Self {
        Self {
            platform,
            model,
            hosts,
            threads: 1,
            node: None,
            stated_ranks: None,
            own_speed: None,
            measures_computation: None,
            algorithms: Vec::new(),
        }
    }

    /// So many ranks of so many threads fill the first host.
    pub fn ranks_to_a_node(&self, threads: u32) -> u32 {
        ranks_to_a_node(self.platform.host_cores(self.hosts[0]), self.stated_ranks, threads)
    }

    /// Each host that has ranks, and how many.
    pub fn occupancy(&self) -> BTreeMap<HostId, u32> {
        let mut counts = BTreeMap::new();
        for ranks in self.hosts.chunk_by(|a, b| a == b) {
            *counts.entry(ranks[0]).or_default() += ranks.len() as u32;
        }
        counts
    }
}

/// Warns at most once, of all that was asked for and has no effect.
pub fn load(request: &Request, warn: impl Fn(String)) -> Result<Cluster, String> {
    let mut settings = Settings::default();
    for setting in request.settings {
        settings.add_option(setting)?;
    }
    let hostfile = request.hostfile.map(HostFile::read).transpose()?;
    let ranks = request.ranks.or(hostfile.as_ref().map(|file| file.slots));
    let ranks = ranks.ok_or("give the number of ranks with -n, or a host file")?;
    if !(1..=MAX_RANKS).contains(&ranks) {
        return Err(format!("the number of ranks must be from 1 to {MAX_RANKS}"));
    }
    if request.ranks_per_node == Some(0) {
        return Err("--ranks-per-node must be at least 1".into());
    }
    let threads = request.threads.unwrap_or(1).max(1);
    let demand = Demand {
        ranks,
        threads,
        ranks_per_node: request.ranks_per_node,
        hostfile: hostfile.as_ref(),
    };

    let source = request.platform.unwrap_or(OsStr::new("default"));
    let text = platform_text(source)?;
    let mut unmodelled = Unmodelled::default();
    let is_xml = text.content.trim_start().starts_with('<');
    let mut cluster = match is_xml {
        true => simgrid::read(&text, &demand, &mut settings, &mut unmodelled)?,
        false => native::read(&text, Path::new(source), &demand, &warn)?,
    };
    settings.apply(&mut cluster, is_xml, &mut unmodelled)?;
    unmodelled.warning().map(warn);
    let Cluster { platform, hosts, .. } = &cluster;
    if let Some(&host) =
        hosts.iter().find(|&&host| threads > 1 && platform.host_cores(host) < threads)
    {
        return Err(format!(
            "{}: {threads} threads do not fit on {}, which has {}; use fewer with --threads",
            platform.name,
            platform.host_name(host).escape_debug(),
            words::count(platform.host_cores(host) as usize, "core"),
        ));
    }
    Ok(Cluster { threads, ..cluster })
}

fn platform_text(source: &OsStr) -> Result<Text, String> {
    let path = Path::new(source);
    let name = source.to_string_lossy();
    match shipped::text(&name) {
        Some(text) if !path.is_file() => Ok(text),
        _ if path.exists() || name.contains(['/', '.']) => Text::read(path),
        _ => {
            let names: Vec<_> = shipped().map(|(name, _)| name).collect();
            Err(unknown("platform or file", &name, &names))
        }
    }
}
