//! Every node on one switch. The number after the last node's stands for the switch itself.

use super::{Limiters, Wiring};
use crate::links::{Cables, Links};
use crate::{Link, LinkId};

pub struct Flat {
    nodes: u32,
    pub cables: Cables,
    limiters: Limiters,
    pub backbone: Option<LinkId>,
}

impl Flat {
    pub fn new(
        nodes: u32,
        backbone: Option<Link>,
        wiring: &Wiring,
        links: &mut Links,
    ) -> Result<Self, String> {
        Ok(Self {
            nodes,
            cables: wiring.cables(nodes.into(), links)?,
            limiters: wiring.limiters(nodes.into(), links)?,
            backbone: backbone.map(|link| links.add(link)).transpose()?,
        })
    }

    /// No link is crossed twice, even from a node to itself.
    #[inline]
    pub fn route(&self, from: u32, to: u32, route: &mut Vec<LinkId>) {
        if from < self.nodes {
            self.limiters.cross(from, route);
            route.push(self.cables.up(from));
        }
        route.extend(self.backbone.filter(|_| from.min(to) < self.nodes));
        if to < self.nodes && (to != from || self.cables.is_duplex()) {
            route.push(self.cables.down(to));
        }
        if to < self.nodes && to != from {
            self.limiters.cross(to, route);
        }
    }
}
