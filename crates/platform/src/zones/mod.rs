//! Routes through nested zones.
//!
//! A zone's members are hosts, routers and other zones. A route is found in the smallest zone that
//! holds both ends. It enters and leaves a member zone at gateways, and the stretches between those
//! are routes of their own, in smaller zones.

mod graph;
mod shortest;
mod star;

use std::collections::HashMap;

pub use graph::{Graph, Leg, Search};
pub use star::Star;

use crate::LinkId;
use crate::shape::Shape;

pub type ZoneId = u32;

/// A member of a zone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Point {
    pub zone: ZoneId,
    pub member: u32,
}

impl Point {
    pub fn after(self, members: u32) -> Self {
        Self { member: self.member + members, ..self }
    }
}

pub enum Routing {
    None,
    Shape(Shape),
    Star(Star),
    Graph(Graph),
}

pub struct Zone {
    /// As a member of its parent. The root has none.
    place: Option<Point>,
    depth: usize,
    pub members: u32,
    pub routing: Routing,
    /// By their ends: two hosts or routers of this zone, or the places of two zones below it.
    pub bypasses: HashMap<(Point, Point), Leg>,
}

pub struct Zones {
    zones: Vec<Zone>,
    /// For a host that has no route to itself.
    pub loopback: Option<LinkId>,
}

impl Zones {
    pub const ROOT: ZoneId = 0;

    pub fn new(routing: Routing) -> Self {
        let root = Zone { place: None, depth: 0, members: 0, routing, bypasses: HashMap::new() };
        Self { zones: vec![root], loopback: None }
    }

    /// Returns the first of the new members.
    pub fn add_members(&mut self, zone: ZoneId, count: u32) -> Point {
        let member = self[zone].members;
        self[zone].members = member.saturating_add(count);
        Point { zone, member }
    }

    /// Returns the new zone and its place in the parent.
    pub fn add_zone(&mut self, parent: ZoneId, routing: Routing) -> (ZoneId, Point) {
        let (place, depth) = (self.add_members(parent, 1), self[parent].depth + 1);
        let bypasses = HashMap::new();
        self.zones.push(Zone { place: Some(place), depth, members: 0, routing, bypasses });
        (self.zones.len() as ZoneId - 1, place)
    }

    /// A point, then the place of each zone around it.
    pub fn lineage(&self, point: Point) -> impl Iterator<Item = Point> + Clone {
        std::iter::successors(Some(point), |point| self[point.zone].place)
    }

    #[inline]
    pub fn route(&self, from: Point, to: Point, route: &mut Vec<LinkId>) -> bool {
        let start = route.len();
        let zone = &self[from.zone];
        let found = match &zone.routing {
            Routing::Shape(shape) if from.zone == to.zone => {
                shape.route(from.member, to.member, route);
                Some(())
            }
            _ => self.find(from, to, route),
        };
        if found.is_none() {
            route.truncate(start);
        }
        if route.len() == start && from == to {
            route.extend(self.loopback);
        }
        route.len() > start
    }

    fn find(&self, from: Point, to: Point, route: &mut Vec<LinkId>) -> Option<()> {
        let (mut source, mut target) = (from, to);
        while source.zone != target.zone {
            let is_source_deeper = self[source.zone].depth > self[target.zone].depth;
            let deeper = if is_source_deeper { &mut source } else { &mut target };
            *deeper = self[deeper.zone].place?;
        }
        let zone = &self[source.zone];
        if let Some(bypass) = self.bypass(source.zone, from, to) {
            // Between zones, SimGrid also sends an end that is the gateway to itself.
            let between_zones = from.zone != to.zone;
            if between_zones && from == bypass.from {
                self.turn_round(from, route);
            }
            self.follow(from, to, std::iter::once(bypass), route)?;
            if between_zones && to == bypass.to {
                self.turn_round(to, route);
            }
            return Some(());
        }
        match &zone.routing {
            Routing::Graph(graph) => {
                self.follow(from, to, graph.legs_backward(source.member, target.member)?, route)?
            }
            // Only a graph has gateways to the zones inside it.
            _ if from.zone != to.zone => return None,
            Routing::Shape(shape) => shape.route(from.member, to.member, route),
            Routing::Star(star) => star.route(from.member, to.member, route),
            Routing::None => return None,
        }
        Some(())
    }

    fn turn_round(&self, point: Point, route: &mut Vec<LinkId>) {
        if self.find(point, point, route).is_none() {
            route.extend(self.loopback);
        }
    }

    /// Searches give the last leg first, so the route is written backward and turned round.
    fn follow<'a>(
        &self,
        from: Point,
        to: Point,
        legs_backward: impl Iterator<Item = &'a Leg>,
        route: &mut Vec<LinkId>,
    ) -> Option<()> {
        let join_backward = |from: Point, to: Point, route: &mut Vec<LinkId>| {
            let start = route.len();
            if from != to {
                self.find(from, to, route)?;
                route[start..].reverse();
            }
            Some(())
        };
        let (start, mut reached) = (route.len(), to);
        for leg in legs_backward {
            join_backward(leg.to, reached, route)?;
            route.extend(leg.links.iter().rev());
            reached = leg.from;
        }
        join_backward(from, reached, route)?;
        route[start..].reverse();
        Some(())
    }

    /// Of several bypasses, the one between the innermost zones wins.
    fn bypass(&self, zone: ZoneId, from: Point, to: Point) -> Option<&Leg> {
        let bypasses = &self[zone].bypasses;
        if bypasses.is_empty() {
            return None;
        }
        let pairs = self.lineage(from).enumerate().flat_map(|(out_of, source)| {
            self.lineage(to).enumerate().filter_map(move |(into, target)| {
                let order = (out_of.max(into), out_of.min(into), out_of);
                Some((order, bypasses.get(&(source, target))?))
            })
        });
        pairs.min_by_key(|&(order, _)| order).map(|(_, leg)| leg)
    }
}

impl std::ops::Index<ZoneId> for Zones {
    type Output = Zone;

    fn index(&self, zone: ZoneId) -> &Zone {
        &self.zones[zone as usize]
    }
}

impl std::ops::IndexMut<ZoneId> for Zones {
    fn index_mut(&mut self, zone: ZoneId) -> &mut Zone {
        &mut self.zones[zone as usize]
    }
}
