//! Which host each rank runs on.

use std::iter::repeat_n;

use crate::hostfile::{Entry, HostFile};
use crate::{HostId, Platform};
use raddle_text::{quote, words};

/// What a run asks of a platform.
pub struct Demand<'a> {
    pub ranks: u32,
    pub threads: u32,
    pub ranks_per_node: Option<u32>,
    pub hostfile: Option<&'a HostFile>,
}

/// Ranks of one thread may crowd the cores, if the platform has `stated` so.
pub fn ranks_to_a_node(cores: u32, stated: Option<u32>, threads: u32) -> u32 {
    let room = (cores / threads).max(1);
    stated.map_or(room, |ranks| if threads > 1 { ranks.min(room) } else { ranks })
}

impl Demand<'_> {
    /// Follows the host file if there is one, and otherwise the given order of hosts.
    pub fn place(
        &self,
        platform: &Platform,
        order: impl Iterator<Item = HostId>,
    ) -> Result<Vec<HostId>, String> {
        let Some(file) = self.hostfile else {
            return self.deal(
                &platform.name,
                order.take(self.ranks as usize).map(|host| (host, 1)).collect(),
            );
        };
        let slots = |entry: &Entry| match platform.hosts.find(&entry.name) {
            Some(host) => Ok((host, entry.slots)),
            None => {
                let (name, first) = (quote(&entry.name), quote(&platform.host_name(0)));
                let cause = format!("{} has no host {name}; its first is {first}", platform.name);
                Err(file.text.mistake(entry.offset, cause))
            }
        };
        let slots: Result<_, _> = match self.ranks_per_node {
            Some(_) => file.distinct().map(slots).collect(),
            None => file.entries.iter().map(slots).collect(),
        };
        self.deal(&file.text.name, slots?)
    }

    /// Fills one host after another. Unless the ranks to a node are set, it starts over at the end.
    fn deal(&self, source: &str, slots: Vec<(HostId, u32)>) -> Result<Vec<HostId>, String> {
        let hosts = slots.len() as u32;
        if let Some(each) = self.ranks_per_node.filter(|&each| self.ranks.div_ceil(each) > hosts) {
            return Err(format!(
                "{source}: {} ranks do not fit on {} of {}; add nodes, or use --ranks-per-node {}",
                self.ranks,
                words::count(hosts as usize, "node"),
                words::count(each as usize, "rank"),
                self.ranks.div_ceil(hosts),
            ));
        }
        let round = slots.iter().flat_map(|&(host, slots)| {
            repeat_n(host, self.ranks_per_node.unwrap_or(slots) as usize)
        });
        Ok(round.cycle().take(self.ranks as usize).collect())
    }
}
