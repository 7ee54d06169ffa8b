//! Routes between hosts and between zones, and the bypasses of both.

use super::Builder;
use super::element::Element;
use super::grammar::Tag;
use super::names::{Crossing, Direction};
use crate::units::boolean;
use crate::zones::{Leg, Point, Routing};
use raddle_text::quote;

#[derive(Clone, Copy)]
struct End {
    /// A host, a router or the place of a zone.
    place: Point,
    /// The same host or router, or one inside the zone.
    gateway: Point,
}

pub struct OpenRoute {
    from: End,
    to: End,
    is_bypass: bool,
    is_symmetrical: bool,
    links: Vec<Crossing>,
}

impl Builder<'_> {
    pub(super) fn open_route(&mut self, element: &Element) -> Result<(), String> {
        let is_bypass = matches!(element.rule.tag, Tag::BypassRoute | Tag::BypassZoneRoute);
        let (from, to) = (self.end(element, "src", "gw_src")?, self.end(element, "dst", "gw_dst")?);
        let is_symmetrical = !is_bypass && element.parse_or("symmetrical", true, boolean)?;
        self.open_route =
            Some(OpenRoute { from, to, is_bypass, is_symmetrical, links: Vec::new() });
        Ok(())
    }

    /// A host or a router of the open zone.
    pub(super) fn own_point(&self, name: &str) -> Result<Point, String> {
        let point = self.names.point(name, &self.hosts)?;
        if point.zone == self.zone() { Ok(point) } else { Err(foreign(name)) }
    }

    /// Gateways lie inside their zones and those inside this one, so every search for a route ends.
    fn end(&self, element: &Element, end: &str, gateway: &str) -> Result<End, String> {
        let (tag, name) = (element.rule.tag, element.text(end)?);
        if matches!(tag, Tag::Route | Tag::BypassRoute) {
            return self.own_point(name).map(|point| End { place: point, gateway: point });
        }
        let place = self.names.zone(name)?;
        let reach = if tag == Tag::BypassZoneRoute { usize::MAX } else { 1 };
        if !self.zones.lineage(place).take(reach).any(|outer| outer.zone == self.zone()) {
            return Err(foreign(name));
        }
        let gateway_name = element.text(gateway)?;
        let gateway = self.names.point(gateway_name, &self.hosts)?;
        if !self.zones.lineage(gateway).any(|outer| outer == place) {
            return Err(format!(
                "the gateway {} is not inside {}",
                quote(gateway_name),
                quote(name)
            ));
        }
        Ok(End { place, gateway })
    }

    pub(super) fn extend_route(&mut self, element: &Element) -> Result<(), String> {
        let directions =
            [("NONE", Direction::None), ("UP", Direction::Up), ("DOWN", Direction::Down)];
        let link =
            self.names.link(element.text("id")?, element.choice("direction", &directions)?)?;
        if let Some(route) = &mut self.open_route {
            route.links.push(link);
        }
        Ok(())
    }

    pub(super) fn close_route(&mut self) -> Result<(), String> {
        let Some(OpenRoute { from, to, is_bypass, is_symmetrical, links }) = self.open_route.take()
        else {
            return Ok(());
        };
        if links.is_empty() {
            return Err("a route needs at least one <link_ctn>".into());
        }
        let there = Leg {
            from: from.gateway,
            to: to.gateway,
            links: links.iter().map(|link| link.0).collect(),
        };
        let back = || Leg {
            from: to.gateway,
            to: from.gateway,
            links: links.iter().rev().map(|link| link.1).collect(),
        };
        let (source, target) = (from.place.member, to.place.member);
        let zone = self.zone();
        let zone = &mut self.zones[zone];
        let is_new = match &mut zone.routing {
            _ if is_bypass => zone.bypasses.insert((from.place, to.place), there).is_none(),
            Routing::Graph(graph) => {
                graph.add(source, target, there)
                    && (!is_symmetrical || source == target || graph.add(target, source, back()))
            }
            Routing::Star(star) if source == target => {
                star.loopbacks.insert(source, there.links).is_none()
            }
            _ => return Err("routes belong in a zone with Full, Floyd or Dijkstra routing".into()),
        };
        match is_new {
            true => Ok(()),
            false => Err(
                "these ends have a route already; a route runs both ways unless symmetrical=\"NO\""
                    .into(),
            ),
        }
    }
}

fn foreign(name: &str) -> String {
    format!("{} is not a member of this zone", quote(name))
}
