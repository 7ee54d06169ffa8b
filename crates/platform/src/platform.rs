//! A cluster's hosts, links and routes, whichever file they came from.

use crate::hosts::Hosts;
use crate::zones::Zones;
use crate::{Fabric, HostId, Link, LinkId};

pub struct Platform {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) hosts: Hosts,
    pub(crate) links: Vec<Link>,
    pub(crate) zones: Zones,
}

impl Platform {
    /// The file's path as it was given, or the name of a shipped platform.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One line for a summary.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Hosts are numbered densely from 0.
    pub fn host_count(&self) -> u32 {
        self.hosts.count()
    }

    pub fn host_name(&self, host: HostId) -> String {
        self.hosts.name(host)
    }

    /// Flop/s of a core, if the platform states it.
    pub fn host_speed(&self, host: HostId) -> Option<f64> {
        self.hosts.processor(host).speed
    }

    pub fn host_cores(&self, host: HostId) -> u32 {
        self.hosts.processor(host).cores
    }
}

impl Fabric for Platform {
    fn links(&self) -> &[Link] {
        &self.links
    }

    #[inline]
    fn route(&self, from: HostId, to: HostId, links: &mut Vec<LinkId>) -> bool {
        self.zones.route(self.hosts.point(from), self.hosts.point(to), links)
    }
}
