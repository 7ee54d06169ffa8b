//! Regular networks, whose routes are arithmetic on node numbers. They choose the links that
//! SimGrid's clusters choose, since contention depends on it.

mod divisor;
pub mod dragonfly;
pub mod fat_tree;
mod flat;
mod torus;

use crate::limits::{MAX_HOSTS, MAX_NESTING};
use crate::links::{Cables, Links};
use crate::units::describe_bandwidth;
use crate::{Link, LinkId};

pub enum Layout {
    Flat { nodes: u32, backbone: Option<Link> },
    FatTree { levels: Vec<fat_tree::Level>, first_position: u32 },
    Torus(Vec<u32>),
    Dragonfly(dragonfly::Size),
}

impl Layout {
    pub fn nodes(&self) -> Result<u32, String> {
        let factors = match self {
            Self::Flat { nodes, .. } => vec![*nodes],
            Self::FatTree { levels, .. } => levels.iter().map(|level| level.down).collect(),
            Self::Torus(dimensions) => dimensions.clone(),
            Self::Dragonfly(size) => {
                vec![size.groups.count, size.chassis.count, size.routers.count, size.nodes]
            }
        };
        if !(1..=MAX_NESTING).contains(&factors.len()) {
            return Err(format!("a network has from 1 to {MAX_NESTING} levels or dimensions"));
        }
        let nodes = factors.into_iter().try_fold(1, u32::checked_mul);
        let cause = || format!("the network has more than the limit of {MAX_HOSTS} hosts");
        nodes.filter(|&nodes| nodes <= MAX_HOSTS).ok_or_else(cause)
    }

    pub fn describe(&self, wiring: &Wiring) -> String {
        let name = match self {
            Self::Flat { .. } => "flat network",
            Self::FatTree { .. } => "fat tree",
            Self::Torus(_) => "torus",
            Self::Dragonfly(_) => "dragonfly",
        };
        format!("{name}, {}", describe_bandwidth(wiring.cable.bandwidth))
    }
}

pub struct Wiring {
    pub cable: Link,
    pub is_duplex: bool,
    /// The bandwidth of all traffic through a node or a switch.
    pub limiter: Option<f64>,
    /// What a message inside a node crosses. Without it, the message goes out and comes back.
    pub inside: Option<Link>,
    /// The bandwidth of all messages inside a node together.
    pub inside_total: Option<f64>,
}

impl Wiring {
    fn cables(&self, count: u64, links: &mut Links) -> Result<Cables, String> {
        links.add_cables(self.cable, count, self.is_duplex)
    }

    fn limiters(&self, count: u64, links: &mut Links) -> Result<Limiters, String> {
        Limiters::new(self.limiter, count, links)
    }
}

/// A shared link without latency for each node or switch of a row, or none at all.
struct Limiters(Option<Cables>);

impl Limiters {
    fn new(bandwidth: Option<f64>, count: u64, links: &mut Links) -> Result<Self, String> {
        let add = |bandwidth| links.add_cables(Link::shared(bandwidth, 0.0), count, false);
        bandwidth.map(add).transpose().map(Self)
    }

    #[inline]
    fn cross(&self, index: u32, route: &mut Vec<LinkId>) {
        if let Some(row) = self.0 {
            route.push(row.up(index));
        }
    }
}

enum Network {
    Flat(flat::Flat),
    FatTree(fat_tree::FatTree),
    Torus(torus::Torus),
    Dragonfly(dragonfly::Dragonfly),
}

pub struct Shape {
    network: Network,
    /// Nobody shares it, so one link serves every node.
    inside: Option<LinkId>,
    inside_total: Limiters,
}

impl Shape {
    pub fn new(layout: &Layout, wiring: &Wiring, links: &mut Links) -> Result<Self, String> {
        let nodes = layout.nodes()?;
        let network =
            match layout {
                Layout::Flat { backbone, .. } => {
                    Network::Flat(flat::Flat::new(nodes, *backbone, wiring, links)?)
                }
                Layout::FatTree { levels, first_position } => Network::FatTree(
                    fat_tree::FatTree::new(levels, nodes, *first_position, wiring, links)?,
                ),
                Layout::Torus(sizes) => {
                    Network::Torus(torus::Torus::new(sizes, nodes, wiring, links)?)
                }
                Layout::Dragonfly(size) => {
                    Network::Dragonfly(dragonfly::Dragonfly::new(size, wiring, links)?)
                }
            };
        let inside = wiring.inside.map(|link| links.add(link)).transpose()?;
        let inside_total = Limiters::new(wiring.inside_total, nodes.into(), links)?;
        Ok(Self { network, inside, inside_total })
    }

    /// The backbone of a flat network, and the cables of its nodes.
    pub fn flat_links(&self) -> Option<(Option<LinkId>, Cables)> {
        match &self.network {
            Network::Flat(flat) => Some((flat.backbone, flat.cables)),
            _ => None,
        }
    }

    #[inline]
    pub fn route(&self, from: u32, to: u32, route: &mut Vec<LinkId>) {
        if let (true, Some(inside)) = (from == to, self.inside) {
            route.push(inside);
            return self.inside_total.cross(from, route);
        }
        match &self.network {
            Network::Flat(flat) => flat.route(from, to, route),
            Network::FatTree(tree) => tree.route(from, to, route),
            Network::Torus(torus) => torus.route(from, to, route),
            Network::Dragonfly(dragonfly) => dragonfly.route(from, to, route),
        }
    }
}
