//! The names by which a file refers to its zones, routers and links.

use std::collections::HashMap;

use crate::LinkId;
use crate::hosts::{Hosts, twice};
use crate::links::Cables;
use crate::zones::Point;
use raddle_text::quote;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    None,
    Up,
    Down,
}

/// A link, and the one that the route back takes in its place.
pub type Crossing = (LinkId, LinkId);

#[derive(Default)]
pub struct Names {
    /// The place of each.
    zones: HashMap<String, Point>,
    routers: HashMap<String, Point>,
    /// Upward. The two differ for a duplex link.
    links: HashMap<String, Crossing>,
    /// The cables of the hosts that follow each other in a cluster or a cabinet.
    rows: Vec<Row>,
}

/// Cables named by a prefix, a number and a suffix.
pub struct Row {
    pub prefix: String,
    pub suffix: String,
    pub numbers: Vec<std::ops::RangeInclusive<u32>>,
    pub cables: Cables,
}

impl Row {
    fn find(&self, name: &str) -> Option<Crossing> {
        let number: u32 =
            name.strip_prefix(&self.prefix)?.strip_suffix(&self.suffix)?.parse().ok()?;
        let range = self.numbers.iter().position(|range| range.contains(&number))?;
        let before: usize = self.numbers[..range].iter().map(|range| range.clone().count()).sum();
        let cable = before as u32 + (number - self.numbers[range].start());
        Some((self.cables.up(cable), self.cables.down(cable)))
    }
}

fn add<T>(names: &mut HashMap<String, T>, name: &str, value: T) -> Result<(), String> {
    names.insert(name.into(), value).map_or(Ok(()), |_| Err(twice(name)))
}

impl Names {
    pub fn add_zone(&mut self, name: &str, place: Point) -> Result<(), String> {
        add(&mut self.zones, name, place)
    }

    pub fn add_router(&mut self, name: &str, point: Point, hosts: &Hosts) -> Result<(), String> {
        hosts.find(name).map_or_else(|| add(&mut self.routers, name, point), |_| Err(twice(name)))
    }

    pub fn add_link(&mut self, name: &str, upward: Crossing) -> Result<(), String> {
        add(&mut self.links, name, upward)
    }

    pub fn add_row(&mut self, row: Row) {
        self.rows.push(row);
    }

    pub fn zone(&self, name: &str) -> Result<Point, String> {
        self.zones.get(name).copied().ok_or_else(|| missing("zone", name))
    }

    /// A host or a router.
    pub fn point(&self, name: &str, hosts: &Hosts) -> Result<Point, String> {
        let point =
            self.routers.get(name).copied().or_else(|| Some(hosts.point(hosts.find(name)?)));
        point.ok_or_else(|| match self.zones.contains_key(name) {
            true => format!("{} is a zone, where a host or a router is needed", quote(name)),
            false => missing("host or router", name),
        })
    }

    fn upward(&self, name: &str) -> Option<Crossing> {
        self.links.get(name).copied().or_else(|| self.rows.iter().find_map(|row| row.find(name)))
    }

    pub fn link(&self, name: &str, direction: Direction) -> Result<Crossing, String> {
        // Each direction of a duplex link also has a name of its own.
        let half = |ending, pick: fn(Crossing) -> LinkId| {
            let both = self.upward(name.strip_suffix(ending)?).filter(|(up, down)| up != down)?;
            Some((pick(both), pick(both)))
        };
        let found = self
            .upward(name)
            .or_else(|| half("_UP", |both| both.0).or(half("_DOWN", |both| both.1)));
        match (found.ok_or_else(|| missing("link", name))?, direction) {
            ((up, down), Direction::None) if up != down => {
                Err(format!("the link {} is SPLITDUPLEX, so it needs a direction", quote(name)))
            }
            ((up, down), Direction::Down) => Ok((down, up)),
            (upward, _) => Ok(upward),
        }
    }
}

fn missing(what: &str, name: &str) -> String {
    format!("no {what} named {} is declared before this", quote(name))
}
