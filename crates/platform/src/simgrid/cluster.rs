//! `<cluster>` and `<cabinet>`: many hosts in one element.

use std::ops::RangeInclusive;

use super::Builder;
use super::element::Element;
use super::members::{Sharing, link, processor};
use super::names::Row;
use crate::Link;
use crate::shape::dragonfly::{Size, Tier};
use crate::shape::fat_tree::Level;
use crate::shape::{Layout, Shape, Wiring};
use crate::units::{Quantity, count, whole};
use crate::zones::{Point, Routing, ZoneId};
use raddle_text::quote;

type Numbers = Vec<RangeInclusive<u32>>;

impl Builder<'_> {
    pub(super) fn cluster(&mut self, element: &Element) -> Result<(), String> {
        let (id, numbers) = (element.text("id")?, element.parse("radical", radical)?);
        let listed = total(&numbers);
        let layout = layout(element, listed, self.fat_tree_nodes)?;
        let nodes = layout.nodes()?;
        if listed < nodes {
            return Err(format!(
                "the topology has {nodes} hosts, but `radical` lists only {listed}"
            ));
        } else if listed > nodes {
            self.unmodelled.note("hosts in `radical` beyond those of the topology");
        }
        if let Layout::FatTree { .. } = layout {
            self.fat_tree_nodes += nodes;
        }
        let wiring = self.wiring(element)?;
        let shape = Shape::new(&layout, &wiring, &mut self.links)?;
        let flat_links = shape.flat_links();
        let zone = self.add_zone(element, Routing::Shape(shape))?;
        self.numbered_hosts(element, &numbers, nodes, zone)?;
        self.clusters.push((nodes, layout.describe(&wiring)));

        // Only a flat cluster has a router, and links that others can name.
        let Some((backbone, cables)) = flat_links else { return Ok(()) };
        if let Some(link) = backbone {
            self.names.add_link(&format!("{id}_backbone"), (link, link))?;
        }
        self.names.add_row(Row {
            prefix: format!("{id}_link_"),
            suffix: String::new(),
            numbers,
            cables,
        });
        let (prefix, suffix) = affixes(element);
        let router = format!("{prefix}{id}_router{suffix}");
        self.router(element.optional("router_id").unwrap_or(&router), zone)
    }

    fn wiring(&mut self, element: &Element) -> Result<Wiring, String> {
        let sharing = Sharing::of(element, "sharing_policy", Sharing::SplitDuplex)?;
        if sharing == Sharing::FatPipe {
            self.unmodelled.note("FATPIPE on a <cluster> (as in SimGrid, its links are SHARED)");
        }
        let limiter =
            element.parse_or("limiter_link", 0.0, |text| Quantity::Bandwidth.parse(text))?;
        let loopback = optional_link(element, "loopback_bw", "loopback_lat")?;
        Ok(Wiring {
            cable: element.text("lat").and(link(element, "bw", "lat"))?,
            is_duplex: sharing == Sharing::SplitDuplex,
            limiter: Some(limiter).filter(|&bandwidth| bandwidth > 0.0),
            inside: loopback.map(|link| Link { is_shared: false, ..link }),
            inside_total: None,
        })
    }

    pub(super) fn cabinet(&mut self, element: &Element) -> Result<(), String> {
        let numbers = element.parse("radical", radical)?;
        let hosts = total(&numbers);
        let first = self.numbered_hosts(element, &numbers, hosts, self.zone())?;
        let cables = self.links.add_cables(link(element, "bw", "lat")?, hosts.into(), true)?;
        let star = self.star()?;
        (0..hosts)
            .for_each(|host| star.attach(first.member + host, cables.up(host), cables.down(host)));
        let (prefix, suffix) = affixes(element);
        self.names.add_row(Row {
            prefix: format!("link_{prefix}"),
            suffix: suffix.into(),
            numbers,
            cables,
        });
        Ok(())
    }

    /// Adds so many hosts of those listed, and returns where the first is.
    fn numbered_hosts(
        &mut self,
        element: &Element,
        numbers: &Numbers,
        hosts: u32,
        zone: ZoneId,
    ) -> Result<Point, String> {
        let (processor, first) = (processor(element)?, self.zones.add_members(zone, hosts));
        let mut added = 0;
        for range in numbers {
            let Some(room) = (hosts - added).checked_sub(1) else { break };
            let further = room.min(range.end() - range.start());
            let range = *range.start()..=range.start() + further;
            self.hosts.add_numbered(affixes(element), range, processor, first.after(added))?;
            added += further + 1;
        }
        Ok(first)
    }
}

fn affixes<'a>(element: &'a Element) -> (&'a str, &'a str) {
    (element.optional("prefix").unwrap_or_default(), element.optional("suffix").unwrap_or_default())
}

fn radical(text: &str) -> Result<Numbers, String> {
    let range = |range: &str| {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        let numbers = whole(low)?..=whole(high)?;
        if numbers.is_empty() {
            Err(format!("{} runs backward", quote(range)))
        } else {
            Ok(numbers)
        }
    };
    text.split(',').map(range).collect()
}

fn total(numbers: &Numbers) -> u32 {
    numbers
        .iter()
        .fold(0u32, |sum, range| sum.saturating_add(range.end() - range.start()).saturating_add(1))
}

/// None where both attributes are missing or zero.
fn optional_link(
    element: &Element,
    bandwidth: &str,
    latency: &str,
) -> Result<Option<Link>, String> {
    let is_given = element.parse_or(bandwidth, 0.0, |text| Quantity::Bandwidth.parse(text))? > 0.0
        || element.parse_or(latency, 0.0, |text| Quantity::Time.parse(text))? > 0.0;
    is_given.then(|| link(element, bandwidth, latency)).transpose()
}

fn layout(element: &Element, listed: u32, first_position: u32) -> Result<Layout, String> {
    type Read = Option<fn(&[Vec<u32>], u32) -> Result<Layout, &'static str>>;
    const TOPOLOGIES: [(&str, Read); 4] = [
        ("FLAT", None),
        ("FAT_TREE", Some(fat_tree)),
        ("TORUS", Some(torus)),
        ("DRAGONFLY", Some(dragonfly)),
    ];
    let Some(read) = element.choice("topology", &TOPOLOGIES)? else {
        let is_shared =
            Sharing::of(element, "bb_sharing_policy", Sharing::Shared)? != Sharing::FatPipe;
        let backbone =
            optional_link(element, "bb_bw", "bb_lat")?.map(|link| Link { is_shared, ..link });
        return Ok(Layout::Flat { nodes: listed, backbone });
    };
    element.parse("topo_parameters", |text| {
        let lists = text.split(';').map(|list| list.split(',').map(count).collect());
        read(&lists.collect::<Result<Vec<_>, _>>()?, first_position)
            .map_err(|form| format!("expected {form}"))
    })
}

fn fat_tree(lists: &[Vec<u32>], first_position: u32) -> Result<Layout, &'static str> {
    match lists {
        [height, down, up, cables]
            if [down, up, cables].iter().all(|list| *height == [list.len() as u32]) =>
        {
            let level = |at: usize| Level { down: down[at], up: up[at], cables: cables[at] };
            Ok(Layout::FatTree { levels: (0..down.len()).map(level).collect(), first_position })
        }
        _ => Err("`levels;down,...;up,...;cables,...`, with a number for each level in each list"),
    }
}

fn torus(lists: &[Vec<u32>], _: u32) -> Result<Layout, &'static str> {
    match lists {
        [sizes] => Ok(Layout::Torus(sizes.clone())),
        _ => Err("the size of each dimension, as in `4,4,2`"),
    }
}

fn dragonfly(lists: &[Vec<u32>], _: u32) -> Result<Layout, &'static str> {
    let tier = |list: &[u32]| Tier { count: list[0], cables: list[1] };
    match lists {
        [groups, chassis, routers, nodes] if lists.iter().map(Vec::len).eq([2, 2, 2, 1]) => {
            let (groups, chassis, routers) = (tier(groups), tier(chassis), tier(routers));
            Ok(Layout::Dragonfly(Size { groups, chassis, routers, nodes: nodes[0] }))
        }
        _ => Err("`groups,cables;chassis,cables;routers,cables;nodes`"),
    }
}
