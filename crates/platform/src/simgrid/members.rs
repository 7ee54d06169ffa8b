//! Hosts, routers and links that are declared one by one.

use super::Builder;
use super::element::Element;
use super::names::Direction;
use crate::hosts::Processor;
use crate::units::{Quantity, count, parse_speed, whole};
use crate::zones::{Routing, Star, ZoneId};
use crate::{Link, LinkId};

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Shared,
    SplitDuplex,
    FatPipe,
}

impl Sharing {
    pub fn of(element: &Element, attribute: &str, default: Self) -> Result<Self, String> {
        const POLICIES: [(&str, Option<Sharing>); 5] = [
            ("SHARED", Some(Sharing::Shared)),
            ("SPLITDUPLEX", Some(Sharing::SplitDuplex)),
            ("FULLDUPLEX", Some(Sharing::SplitDuplex)),
            ("FATPIPE", Some(Sharing::FatPipe)),
            ("WIFI", None),
        ];
        match element.optional(attribute) {
            Some(_) => {
                element.choice(attribute, &POLICIES)?.ok_or("WIFI links are not modelled".into())
            }
            None => Ok(default),
        }
    }
}

pub struct HostLink {
    host: String,
    up: String,
    down: String,
    offset: usize,
}

pub fn processor(element: &Element) -> Result<Processor, String> {
    let state = element.parse_or("pstate", 0, whole)?;
    let speed = element.parse("speed", |speeds| {
        let speeds: Vec<_> = speeds.split(',').collect();
        let cause = || format!("it lists no value for pstate {state}");
        speeds.iter().try_for_each(|speed| Quantity::Speed.parse(speed).map(drop))?;
        parse_speed(speeds.get(state as usize).ok_or_else(cause)?)
    })?;
    Ok(Processor { speed: Some(speed), cores: element.parse_or("core", 1, count)? })
}

/// A shared link from the two attributes of these names.
pub fn link(element: &Element, bandwidth: &str, latency: &str) -> Result<Link, String> {
    Ok(Link::shared(
        element.parse(bandwidth, |text| Quantity::Bandwidth.parse_positive(text))?,
        element.parse_or(latency, 0.0, |text| Quantity::Time.parse(text))?,
    ))
}

impl Builder<'_> {
    pub(super) fn host(&mut self, element: &Element) -> Result<(), String> {
        let point = self.zones.add_members(self.zone(), 1);
        self.hosts.add(element.text("id")?, processor(element)?, point)
    }

    pub(super) fn router(&mut self, name: &str, zone: ZoneId) -> Result<(), String> {
        self.names.add_router(name, self.zones.add_members(zone, 1), &self.hosts)
    }

    pub(super) fn link(&mut self, element: &Element) -> Result<LinkId, String> {
        let sharing = Sharing::of(element, "sharing_policy", Sharing::Shared)?;
        let link = Link {
            is_shared: sharing != Sharing::FatPipe,
            ..link(element, "bandwidth", "latency")?
        };
        let cable = self.links.add_cables(link, 1, sharing == Sharing::SplitDuplex)?;
        self.names.add_link(element.text("id")?, (cable.up(0), cable.down(0)))?;
        Ok(cable.up(0))
    }

    pub(super) fn star(&mut self) -> Result<&mut Star, String> {
        let zone = self.zone();
        match &mut self.zones[zone].routing {
            Routing::Star(star) => Ok(star),
            _ => Err("this element belongs in a zone with routing=\"Cluster\"".into()),
        }
    }

    pub(super) fn backbone(&mut self, element: &Element) -> Result<(), String> {
        let link = self.link(element)?;
        self.star()?
            .backbone
            .replace(link)
            .map_or(Ok(()), |_| Err("the zone has a backbone already".into()))
    }

    pub(super) fn host_link(&mut self, element: &Element) -> Result<(), String> {
        self.star()?;
        let [host, up, down] =
            ["id", "up", "down"].map(|name| element.text(name).map(String::from));
        let host_link = HostLink { host: host?, up: up?, down: down?, offset: element.offset };
        if let Some(zone) = self.open_zones.last_mut() {
            zone.host_links.push(host_link);
        }
        Ok(())
    }

    pub(super) fn attach_host_links(&mut self) -> Result<(), String> {
        let waiting = self.open_zones.last_mut().map(|zone| std::mem::take(&mut zone.host_links));
        waiting.into_iter().flatten().try_for_each(|host_link| {
            self.attach(&host_link).map_err(|cause| self.text.mistake(host_link.offset, cause))
        })
    }

    fn attach(&mut self, HostLink { host, up, down, .. }: &HostLink) -> Result<(), String> {
        let member = self.own_point(host)?.member;
        let (up, down) =
            (self.names.link(up, Direction::None)?, self.names.link(down, Direction::None)?);
        self.star()?.attach(member, up.0, down.0);
        Ok(())
    }
}
