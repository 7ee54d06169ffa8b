//! SimGrid's platform files, read as SimGrid 3.32 reads them.

mod cluster;
mod element;
mod grammar;
mod members;
mod names;
mod routes;

use crate::hosts::Hosts;
use crate::limits::MAX_NESTING;
use crate::links::Links;
use crate::placement::Demand;
use crate::settings::{NetworkModel, Settings};
use crate::units::number;
use crate::unmodelled::Unmodelled;
use crate::zones::{Graph, Routing, Search, Star, ZoneId, Zones};
use crate::{Cluster, Platform};
use element::{Element, Step};
use grammar::Tag;
use members::HostLink;
use names::Names;
use raddle_text::{Text, choose, quote, words};
use routes::OpenRoute;

pub fn read(
    text: &Text,
    demand: &Demand,
    settings: &mut Settings,
    unmodelled: &mut Unmodelled,
) -> Result<Cluster, String> {
    let mut builder = Builder {
        text,
        settings,
        unmodelled,
        hosts: Hosts::default(),
        links: Links::default(),
        zones: Zones::new(Routing::None),
        names: Names::default(),
        open_zones: Vec::new(),
        open_route: None,
        fat_tree_nodes: 0,
        clusters: Vec::new(),
    };
    element::walk(text, |step| builder.take(step))?;
    let platform = builder.finish()?;
    let hosts = demand.place(&platform, platform.hosts.alphabetical())?;
    Ok(Cluster::new(platform, NetworkModel::Smpi.model(), hosts))
}

struct OpenZone {
    id: ZoneId,
    /// They may come before the hosts and links that they name.
    host_links: Vec<HostLink>,
}

struct Builder<'a> {
    text: &'a Text,
    settings: &'a mut Settings,
    unmodelled: &'a mut Unmodelled,
    hosts: Hosts,
    links: Links,
    zones: Zones,
    names: Names,
    open_zones: Vec<OpenZone>,
    open_route: Option<OpenRoute>,
    /// SimGrid counts the nodes of all fat trees together when it chooses switches.
    fat_tree_nodes: u32,
    /// The hosts and the description of each.
    clusters: Vec<(u32, String)>,
}

impl Builder<'_> {
    fn take(&mut self, step: Step) -> Result<(), String> {
        let (done, offset) = match step {
            Step::Open(element) => (self.open(&element), element.offset),
            Step::Close(Tag::Zone, offset) => {
                self.attach_host_links()?;
                (self.close_zone(), offset)
            }
            Step::Close(Tag::LinkCtn, _) => return Ok(()),
            Step::Close(Tag::Platform, offset) => (self.hosts.check_names(), offset),
            Step::Close(_, offset) => (self.close_route(), offset),
        };
        done.map_err(|cause| self.text.mistake(offset, cause))
    }

    fn open(&mut self, element: &Element) -> Result<(), String> {
        self.note_changes_over_time(element);
        match element.rule.tag {
            Tag::Platform => check_version(element),
            Tag::Config => Ok(()),
            Tag::Prop => self.prop(element),
            Tag::Zone => self.open_zone(element),
            Tag::Cluster => self.cluster(element),
            Tag::Cabinet => self.cabinet(element),
            Tag::Host => self.host(element),
            Tag::Router => self.router(element.text("id")?, self.zone()),
            Tag::Link => self.link(element).map(drop),
            Tag::Backbone => self.backbone(element),
            Tag::HostLink => self.host_link(element),
            Tag::Route | Tag::ZoneRoute | Tag::BypassRoute | Tag::BypassZoneRoute => {
                self.open_route(element)
            }
            Tag::LinkCtn => self.extend_route(element),
            Tag::Unmodelled(what) => {
                self.unmodelled.note(what);
                Ok(())
            }
            Tag::Refused(reason) => Err(reason.into()),
        }
    }

    fn note_changes_over_time(&mut self, element: &Element) {
        let files =
            ["speed_file", "availability_file", "state_file", "bandwidth_file", "latency_file"];
        if files.iter().any(|file| element.optional(file).is_some()) {
            self.unmodelled.note(grammar::TRACES);
        }
        if element.optional("state").is_some_and(|state| !state.eq_ignore_ascii_case("ON"))
            || element.optional("availability").is_some_and(|share| number(share) != Ok(1.0))
        {
            self.unmodelled.note("the attributes `state` and `availability`");
        }
    }

    fn prop(&mut self, element: &Element) -> Result<(), String> {
        let (name, value) = (element.text("id")?, element.optional("value").unwrap_or_default());
        if element.parent == Some(Tag::Config) {
            let origin = || self.text.mistake(element.offset, "");
            return self.settings.add_from_file((name, value), origin, self.unmodelled);
        }
        if ["smpi/os", "smpi/ois", "smpi/or"].contains(&name) {
            self.unmodelled.note("overheads of single hosts (set smpi/os, ois and or in <config>)");
        } else if name.starts_with("watt") {
            self.unmodelled.note("energy");
        }
        Ok(())
    }

    /// The innermost open zone.
    fn zone(&self) -> ZoneId {
        self.open_zones.last().map_or(Zones::ROOT, |zone| zone.id)
    }

    fn add_zone(&mut self, element: &Element, routing: Routing) -> Result<ZoneId, String> {
        if self.open_zones.len() >= MAX_NESTING {
            return Err(format!("zones are nested past the limit of {MAX_NESTING}"));
        }
        let (zone, place) = self.zones.add_zone(self.zone(), routing);
        self.names.add_zone(element.text("id")?, place)?;
        Ok(zone)
    }

    fn open_zone(&mut self, element: &Element) -> Result<(), String> {
        type Make = Option<fn() -> Routing>;
        const ROUTINGS: [(&str, Make); 8] = [
            ("Full", Some(|| Routing::Graph(Graph::new(Search::None)))),
            ("Floyd", Some(|| Routing::Graph(Graph::new(Search::Floyd)))),
            ("Dijkstra", Some(|| Routing::Graph(Graph::new(Search::Dijkstra)))),
            ("DijkstraCache", Some(|| Routing::Graph(Graph::new(Search::Dijkstra)))),
            ("Cluster", Some(|| Routing::Star(Star::default()))),
            ("None", Some(|| Routing::None)),
            ("Vivaldi", None),
            ("Wifi", None),
        ];
        let name = element.text("routing")?;
        let routing = choose("routing", name, &ROUTINGS)?;
        let routing = routing.ok_or_else(|| format!("{} routing is not modelled", quote(name)))?;
        let id = self.add_zone(element, routing())?;
        self.open_zones.push(OpenZone { id, host_links: Vec::new() });
        Ok(())
    }

    fn close_zone(&mut self) -> Result<(), String> {
        let id = self.zone();
        self.open_zones.pop();
        let zone = &mut self.zones[id];
        match &mut zone.routing {
            Routing::Graph(graph) => graph.complete(zone.members),
            _ => Ok(()),
        }
    }

    fn finish(mut self) -> Result<Platform, String> {
        let count = self.hosts.count();
        if count == 0 {
            return Err(self.text.mistake(0, "the platform has no host"));
        }
        let loopback = self.links.add(self.settings.loopback()?);
        self.zones.loopback = Some(loopback.map_err(|cause| self.text.mistake(0, cause))?);
        let description = match &self.clusters[..] {
            [] => words::count(count as usize, "host"),
            [(hosts, network)] if *hosts == count => {
                format!("{}, {network}", words::count(count as usize, "host"))
            }
            clusters => {
                format!(
                    "{}, {}",
                    words::count(count as usize, "host"),
                    words::count(clusters.len(), "cluster")
                )
            }
        };
        let Self { text, hosts, links, zones, .. } = self;
        Ok(Platform {
            name: text.name.clone(),
            description,
            hosts,
            links: links.into_list(),
            zones,
        })
    }
}

fn check_version(platform: &Element) -> Result<(), String> {
    match platform.parse("version", number)? {
        version if version < 3.0 => {
            Err(format!("version {version} is too old; convert the file with simgrid_update_xml"))
        }
        version if version > 4.1 => Err(format!(
            "the platform is of version {version}, and this raddle reads versions 3 to 4.1"
        )),
        _ => Ok(()),
    }
}
