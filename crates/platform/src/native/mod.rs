//! raddle's own platform files, in TOML.

mod file;
mod layout;
mod model;

use std::path::Path;

use raddle_topology::sysfs::Detail;
use raddle_topology::{Kind, Machine};
use raddle_topology_io::synthetic;
use toml::Spanned;

use crate::hostfile::HostFile;
use crate::hosts::{Hosts, Processor};
use crate::limits::MAX_HOSTS;
use crate::links::Links;
use crate::placement::{Demand, ranks_to_a_node};
use crate::shape::{Layout, Shape, Wiring};
use crate::zones::{Point, Routing, Zones};
use crate::{Cluster, Link, Platform};
use file::File;
use raddle_text::{Text, words};

const NODE_PREFIX: &str = "node";
const INSIDE_LATENCY: f64 = 200e-9;
/// What one core copies through shared memory, and what the cores of a node copy together.
const INSIDE_BANDWIDTH: f64 = 12e9;
pub const INSIDE_TOTAL_BANDWIDTH: f64 = 150e9;

pub fn read(
    text: &Text,
    path: &Path,
    demand: &Demand,
    warn: &impl Fn(String),
) -> Result<Cluster, String> {
    let file = File::parse(text)?;
    let keys = file.nodes.get_ref();
    let in_nodes = |cause: String| text.mistake(file.nodes.span().start, cause);

    let node = keys.machine.as_ref().map(|source| machine(text, path, source, warn)).transpose()?;
    let stated_ranks = keys.ranks.map(|ranks| ranks.get());
    let cores = node.as_ref().map(cores_of).or(stated_ranks);
    let cores = cores.ok_or_else(|| in_nodes("the nodes need `machine` or `ranks`".into()))?;
    let usual = ranks_to_a_node(cores, stated_ranks, demand.threads);
    let ranks_per_node = demand.ranks_per_node.unwrap_or(usual);

    let naming =
        demand.hostfile.map_or(Naming::Numbered(demand.ranks.div_ceil(ranks_per_node)), Naming::of);
    let (layout, nodes) = size(text, &file, naming.nodes())?;
    let wiring = wiring(&file);
    let mut links = Links::default();
    let shape =
        Shape::new(&layout, &wiring, &mut links).map_err(|cause| in_network(text, &file, cause))?;

    let processor = Processor { speed: keys.speed.map(|speed| speed.0), cores };
    let mut description = words::count(nodes as usize, "node");
    if demand.hostfile.is_none() || demand.ranks_per_node.is_some() {
        description += &format!(" of {}", words::count(ranks_per_node as usize, "rank"));
    }
    if nodes > 1 {
        description += &format!(", {}", layout.describe(&wiring));
    }
    let platform = Platform {
        name: text.name.clone(),
        description,
        hosts: naming.hosts(nodes, processor, text)?,
        links: links.into_list(),
        zones: Zones::new(Routing::Shape(shape)),
    };
    // A host file's counts take the place of the platform's.
    let ranks_per_node = demand.hostfile.map_or(Some(ranks_per_node), |_| demand.ranks_per_node);
    let hosts = Demand { ranks_per_node, ..*demand }.place(&platform, 0..nodes)?;
    let cluster = Cluster::new(platform, model::model(text, &file)?, hosts);
    Ok(Cluster { node, stated_ranks, own_speed: file.own_speed.map(|speed| speed.0), ..cluster })
}

/// Whether the text has the keys and values of a platform.
pub fn check_toml(text: &Text) -> Result<(), String> {
    File::parse(text).map(drop)
}

fn machine(
    text: &Text,
    path: &Path,
    machine: &Spanned<String>,
    warn: &impl Fn(String),
) -> Result<Machine, String> {
    let source = machine.get_ref();
    let beside = path.with_file_name(source);
    let is_synthetic = synthetic::looks_like_one(source) && !beside.exists();
    let source = if is_synthetic { source.as_ref() } else { beside.as_os_str() };
    raddle_topology_io::load(source, Detail::Cpus, warn)
        .map_err(|cause| text.mistake(machine.span().start, cause))
}

pub fn cores_of(machine: &Machine) -> u32 {
    let count = |kind| machine.objects_of(kind).count() as u32;
    [Kind::Core, Kind::Thread].map(count).into_iter().find(|&count| count > 0).unwrap_or(1)
}

/// The network and its number of nodes: as stated, or else as many as are wanted.
fn size(text: &Text, file: &File, wanted: u32) -> Result<(Layout, u32), String> {
    let count = file.nodes.get_ref().count.as_ref();
    let in_count =
        |cause| text.mistake(count.map_or(file.nodes.span(), Spanned::span).start, cause);
    let stated = count.map(|count| count.get_ref().get());
    let nodes = stated.unwrap_or(wanted);
    if nodes > MAX_HOSTS {
        return Err(in_count(format!("{nodes} nodes are more than the limit of {MAX_HOSTS}")));
    }
    let (layout, is_fixed) = match &file.network {
        Some(network) => layout::layout(text, network, nodes)?,
        None if nodes == 1 => (Layout::Flat { nodes, backbone: None }, true),
        None => return Err(in_count(format!("{nodes} nodes need a [network] table"))),
    };
    match (stated, layout.nodes().map_err(|cause| in_network(text, file, cause))?) {
        (None, room) if is_fixed => Ok((layout, room)),
        (_, room) if nodes <= room => Ok((layout, nodes)),
        (_, room) => Err(in_count(format!("the network has room for {room} nodes, not {nodes}"))),
    }
}

fn in_network(text: &Text, file: &File, cause: String) -> String {
    text.mistake(file.network.as_ref().map_or(0, |network| network.span().start), cause)
}

fn wiring(file: &File) -> Wiring {
    let keys = file.nodes.get_ref();
    let bandwidth = keys.bandwidth.map_or(INSIDE_BANDWIDTH, |bandwidth| bandwidth.0);
    let total = keys.total_bandwidth.map_or(INSIDE_TOTAL_BANDWIDTH.max(bandwidth), |total| total.0);
    let inside = Link::unshared(bandwidth, model::seconds(keys.latency, INSIDE_LATENCY));
    let network = file.network.as_ref().map(Spanned::get_ref);
    Wiring {
        // A lone node never uses its cable.
        cable: network.map_or(inside, |keys| Link::shared(keys.bandwidth.0, keys.latency.0)),
        is_duplex: true,
        limiter: None,
        inside: Some(inside),
        inside_total: Some(total),
    }
}

enum Naming<'a> {
    /// `node0` and on, of which so many are wanted.
    Numbered(u32),
    /// A host file's own names, for the first nodes.
    Listed(&'a HostFile),
}

impl<'a> Naming<'a> {
    fn of(file: &'a HostFile) -> Self {
        let number = |name: &str| {
            let number: u32 = name.strip_prefix(NODE_PREFIX)?.parse().ok()?;
            (name == format!("{NODE_PREFIX}{number}")).then_some(number)
        };
        let last =
            file.entries.iter().try_fold(0, |last, entry| Some(number(&entry.name)?.max(last)));
        last.map_or(Self::Listed(file), |last| Self::Numbered(last.saturating_add(1)))
    }

    fn nodes(&self) -> u32 {
        match self {
            Self::Numbered(nodes) => *nodes,
            Self::Listed(file) => file.distinct().count() as u32,
        }
    }

    fn hosts(&self, nodes: u32, processor: Processor, platform: &Text) -> Result<Hosts, String> {
        let (mut hosts, first) = (Hosts::default(), Point { zone: Zones::ROOT, member: 0 });
        let Self::Listed(file) = self else {
            hosts.add_numbered((NODE_PREFIX, ""), 0..=nodes - 1, processor, first)?;
            return Ok(hosts);
        };
        for (node, entry) in (0..).zip(file.distinct()) {
            let added = match node < nodes {
                true => hosts.add(&entry.name, processor, first.after(node)),
                false => Err(format!(
                    "{} has only {}",
                    platform.name,
                    words::count(nodes as usize, "node")
                )),
            };
            added.map_err(|cause| file.text.mistake(entry.offset, cause))?;
        }
        Ok(hosts)
    }
}
