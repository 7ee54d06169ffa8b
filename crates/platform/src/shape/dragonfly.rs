//! A dragonfly with minimal routes: groups of chassis of routers of nodes.
//!
//! The routers of a chassis are all joined, as are those at the same place in each chassis of a
//! group. The first chassis holds the cables to other groups, router `g` the one to group `g`,
//! counting round if there are more groups than routers.

use super::divisor::Divisor;
use super::{Limiters, Wiring};
use crate::links::{Cables, Links};
use crate::{Link, LinkId};

#[derive(Clone, Copy)]
pub struct Tier {
    pub count: u32,
    /// Between two members. They act as one link.
    pub cables: u32,
}

pub struct Size {
    pub groups: Tier,
    pub chassis: Tier,
    pub routers: Tier,
    /// On a router.
    pub nodes: u32,
}

/// Sets of members, with a cable between any two members of a set.
struct Cliques {
    members: Divisor,
    pairs: u32,
    cables: Cables,
}

impl Cliques {
    fn new(sets: u32, tier: Tier, wiring: &Wiring, links: &mut Links) -> Result<Self, String> {
        let pairs = u64::from(tier.count) * u64::from(tier.count - 1) / 2;
        let bandwidth = wiring.cable.bandwidth * f64::from(tier.cables);
        let bundle = Link { bandwidth, ..wiring.cable };
        let cables = links.add_cables(bundle, pairs * u64::from(sets), wiring.is_duplex)?;
        Ok(Self { members: Divisor::new(tier.count), pairs: pairs as u32, cables })
    }

    fn link(&self, set: u32, from: u32, to: u32) -> LinkId {
        let (low, high) = (from.min(to), from.max(to));
        let cable = set * self.pairs + high * (high - 1) / 2 + low;
        if from < to { self.cables.up(cable) } else { self.cables.down(cable) }
    }
}

#[derive(Clone, Copy)]
struct Router {
    group: u32,
    chassis: u32,
    place: u32,
}

pub struct Dragonfly {
    nodes: Divisor,
    node_cables: Cables,
    groups: Cliques,
    chassis: Cliques,
    places: Cliques,
    node_limiters: Limiters,
    router_limiters: Limiters,
}

impl Dragonfly {
    pub fn new(size: &Size, wiring: &Wiring, links: &mut Links) -> Result<Self, String> {
        let chassis = size.groups.count * size.chassis.count;
        let routers = u64::from(chassis * size.routers.count);
        let nodes = routers * u64::from(size.nodes);
        Ok(Self {
            nodes: Divisor::new(size.nodes),
            node_cables: wiring.cables(nodes, links)?,
            groups: Cliques::new(1, size.groups, wiring, links)?,
            chassis: Cliques::new(
                size.groups.count * size.routers.count,
                size.chassis,
                wiring,
                links,
            )?,
            places: Cliques::new(chassis, size.routers, wiring, links)?,
            node_limiters: wiring.limiters(nodes, links)?,
            router_limiters: wiring.limiters(routers, links)?,
        })
    }

    pub fn route(&self, from: u32, to: u32, route: &mut Vec<LinkId>) {
        let (mut at, goal) = (self.router_of(from), self.router_of(to));
        self.node_limiters.cross(from, route);
        route.push(self.node_cables.up(from));
        if at.group != goal.group {
            let gateway = |group| self.places.members.divide(group).1;
            at = self.to_place(at, gateway(goal.group), route);
            at = self.to_chassis(at, 0, route);
            self.leave(at, self.groups.link(0, at.group, goal.group), route);
            at = Router { group: goal.group, chassis: 0, place: gateway(at.group) };
        }
        if at.place != goal.place {
            // SimGrid goes on from the first chassis, whichever this hop was in.
            at = Router { chassis: 0, ..self.to_place(at, goal.place, route) };
        }
        self.to_chassis(at, goal.chassis, route);
        self.leave(goal, self.node_cables.down(to), route);
        self.node_limiters.cross(to, route);
    }

    fn router_of(&self, node: u32) -> Router {
        let (rest, place) = self.places.members.divide(self.nodes.divide(node).0);
        let (group, chassis) = self.chassis.members.divide(rest);
        Router { group, chassis, place }
    }

    fn chassis_number(&self, router: Router) -> u32 {
        router.group * self.chassis.members.value + router.chassis
    }

    #[inline]
    fn to_place(&self, at: Router, place: u32, route: &mut Vec<LinkId>) -> Router {
        if at.place != place {
            self.leave(at, self.places.link(self.chassis_number(at), at.place, place), route);
        }
        Router { place, ..at }
    }

    #[inline]
    fn to_chassis(&self, at: Router, chassis: u32, route: &mut Vec<LinkId>) -> Router {
        if at.chassis != chassis {
            let set = at.group * self.places.members.value + at.place;
            self.leave(at, self.chassis.link(set, at.chassis, chassis), route);
        }
        Router { chassis, ..at }
    }

    #[inline]
    fn leave(&self, router: Router, link: LinkId, route: &mut Vec<LinkId>) {
        let number = self.chassis_number(router) * self.places.members.value + router.place;
        self.router_limiters.cross(number, route);
        route.push(link);
    }
}
