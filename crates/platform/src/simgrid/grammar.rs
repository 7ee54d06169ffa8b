//! The elements of SimGrid's platform files, in versions 3 to 4.1.

use raddle_text::{is_same_word, unknown};

#[derive(Clone, Copy, PartialEq)]
pub enum Tag {
    Platform,
    Config,
    Prop,
    Zone,
    Cluster,
    Cabinet,
    Host,
    Router,
    Link,
    Backbone,
    HostLink,
    Route,
    ZoneRoute,
    BypassRoute,
    BypassZoneRoute,
    LinkCtn,
    /// Passed over with all it holds, and named so in the warning.
    Unmodelled(&'static str),
    /// With the reason.
    Refused(&'static str),
}

pub struct Rule {
    pub name: &'static str,
    pub tag: Tag,
    /// None for the outermost element.
    pub parents: &'static [Tag],
    /// With spaces between.
    pub attributes: &'static str,
}

const fn rule(
    name: &'static str,
    tag: Tag,
    parents: &'static [Tag],
    attributes: &'static str,
) -> Rule {
    Rule { name, tag, parents, attributes }
}

const ZONE: &[Tag] = &[Tag::Zone];
const OUTER: &[Tag] = &[Tag::Platform, Tag::Zone];
const ROUTES: &[Tag] = &[Tag::Route, Tag::ZoneRoute, Tag::BypassRoute, Tag::BypassZoneRoute];
const CLUSTER_ATTRIBUTES: &str = "id prefix suffix radical speed core bw lat sharing_policy topology \
    topo_parameters bb_bw bb_lat bb_sharing_policy router_id limiter_link loopback_bw loopback_lat \
    availability_file state_file";
const HOST_ATTRIBUTES: &str =
    "id speed core pstate coordinates speed_file availability_file state_file availability state";
const LINK_ATTRIBUTES: &str =
    "id bandwidth latency sharing_policy bandwidth_file latency_file state_file state";
pub const TRACES: &str = "traces of speed, bandwidth, latency or failures";

const RULES: &[Rule] = &[
    rule("link_ctn", Tag::LinkCtn, ROUTES, "id direction"),
    rule("route", Tag::Route, ZONE, "src dst symmetrical"),
    rule("link", Tag::Link, ZONE, LINK_ATTRIBUTES),
    rule("host", Tag::Host, ZONE, HOST_ATTRIBUTES),
    rule("router", Tag::Router, ZONE, "id coordinates"),
    rule("zone", Tag::Zone, OUTER, "id routing"),
    rule("zoneRoute", Tag::ZoneRoute, ZONE, "src dst gw_src gw_dst symmetrical"),
    rule("bypassRoute", Tag::BypassRoute, ZONE, "src dst"),
    rule("bypassZoneRoute", Tag::BypassZoneRoute, ZONE, "src dst gw_src gw_dst"),
    rule("cluster", Tag::Cluster, OUTER, CLUSTER_ATTRIBUTES),
    rule("cabinet", Tag::Cabinet, ZONE, "id prefix suffix radical speed bw lat"),
    rule("backbone", Tag::Backbone, ZONE, "id bandwidth latency"),
    rule("host_link", Tag::HostLink, ZONE, "id up down"),
    rule(
        "prop",
        Tag::Prop,
        &[Tag::Config, Tag::Zone, Tag::Cluster, Tag::Host, Tag::Link],
        "id value",
    ),
    rule("config", Tag::Config, &[Tag::Platform], "id"),
    rule("platform", Tag::Platform, &[], "version"),
    rule("trace", Tag::Unmodelled(TRACES), OUTER, ""),
    rule("trace_connect", Tag::Unmodelled(TRACES), OUTER, ""),
    rule("random", Tag::Unmodelled("<random>"), OUTER, ""),
    rule("actor", Tag::Unmodelled("actors"), OUTER, ""),
    rule("disk", Tag::Unmodelled("disks"), &[Tag::Host], ""),
    rule("mount", Tag::Unmodelled("disks"), &[Tag::Host], ""),
    rule("storage", Tag::Unmodelled("disks"), ZONE, ""),
    rule("storage_type", Tag::Unmodelled("disks"), ZONE, ""),
    rule("peer", Tag::Refused("peers with Vivaldi coordinates are not modelled"), OUTER, ""),
    rule("include", Tag::Refused("<include> is not read; put its file's elements here"), OUTER, ""),
];

const OLD_NAMES: [(&str, &str); 4] = [
    ("AS", "zone"),
    ("ASroute", "zoneRoute"),
    ("bypassASroute", "bypassZoneRoute"),
    ("process", "actor"),
];

pub fn rule_for(name: &str) -> Result<&'static Rule, String> {
    let name = OLD_NAMES.iter().find(|old| is_same_word(old.0, name)).map_or(name, |old| old.1);
    RULES.iter().find(|rule| is_same_word(rule.name, name)).ok_or_else(|| {
        unknown("element", name, &RULES.iter().map(|rule| rule.name).collect::<Vec<_>>())
    })
}

impl Rule {
    /// The usual spelling of an attribute.
    pub fn attribute(&self, name: &str) -> Result<&'static str, String> {
        let name = if is_same_word(name, "power") { "speed" } else { name };
        let mut known = self.attributes.split(' ');
        known.find(|known| is_same_word(known, name)).ok_or_else(|| {
            let known: Vec<_> = self.attributes.split(' ').collect();
            unknown(&format!("<{}> attribute", self.name), name, &known)
        })
    }
}
