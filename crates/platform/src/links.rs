//! Numbering a platform's links.

use crate::limits::MAX_LINKS;
use crate::{Link, LinkId};

/// Holds runs of equal links, so that a platform past the limit is refused before it takes memory.
#[derive(Default)]
pub struct Links {
    runs: Vec<(Link, u32)>,
    count: u32,
}

impl Links {
    pub fn add(&mut self, link: Link) -> Result<LinkId, String> {
        Ok(self.add_cables(link, 1, false)?.first)
    }

    pub fn add_cables(&mut self, link: Link, count: u64, duplex: bool) -> Result<Cables, String> {
        let count = count.saturating_mul(1 + u64::from(duplex));
        if count > u64::from(MAX_LINKS - self.count) {
            return Err(format!("the platform has more than the limit of {MAX_LINKS} links"));
        }
        let first = self.count;
        self.runs.push((link, count as u32));
        self.count += count as u32;
        Ok(Cables { first, duplex: duplex.into() })
    }

    pub fn into_list(self) -> Vec<Link> {
        let mut list = Vec::with_capacity(self.count as usize);
        for (link, count) in self.runs {
            list.resize(list.len() + count as usize, link);
        }
        list
    }
}

/// A row of cables. Each is a link for each direction if duplex, and otherwise one for both.
#[derive(Clone, Copy)]
pub struct Cables {
    first: LinkId,
    duplex: u32,
}

impl Cables {
    pub fn up(self, cable: u32) -> LinkId {
        self.first + (cable << self.duplex)
    }

    pub fn down(self, cable: u32) -> LinkId {
        self.up(cable) + self.duplex
    }

    pub fn is_duplex(self) -> bool {
        self.duplex == 1
    }
}

impl Link {
    pub(crate) fn shared(bandwidth: f64, latency: f64) -> Self {
        Self { bandwidth, latency, is_shared: true }
    }

    pub(crate) fn unshared(bandwidth: f64, latency: f64) -> Self {
        Self { bandwidth, latency, is_shared: false }
    }
}
