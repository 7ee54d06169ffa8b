//! What the model makes of the route between two hosts, remembered for a few peers of each host.

use raddle_platform::{Fabric, HostId, LinkId, Model};

use crate::sharing::Sharing;
use crate::{BundleId, NONE, NoRoute};

const PEERS_REMEMBERED: usize = 8;

/// A host's remembered peers, and the bundle to each. They fill from the front.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Peers {
    hosts: [HostId; PEERS_REMEMBERED],
    bundles: [BundleId; PEERS_REMEMBERED],
}

#[derive(Clone, Copy, Default)]
pub struct Route {
    pub latency: f64,
    /// Of one flow.
    pub weight: f64,
    /// Whether nothing limits a flow's rate.
    pub is_unlimited: bool,
    is_remembered: bool,
    /// Those still waiting out the latency too.
    messages: u32,
}

#[derive(Default)]
pub struct Routes {
    /// By sender.
    peers: Vec<Peers>,
    /// By bundle.
    routes: Vec<Route>,
    /// Bundles that are neither in use nor remembered.
    free: Vec<BundleId>,
    /// The links there and back, and how much of a flow's rate each shared one carries. Kept for
    /// their memory.
    links: Vec<LinkId>,
    shares: Vec<(LinkId, f64)>,
}

impl Routes {
    #[inline]
    pub fn get(&self, bundle: BundleId) -> Route {
        self.routes[bundle as usize]
    }

    /// A bundle for one more message. Two hosts may have several, which costs only speed.
    #[inline]
    pub fn acquire(
        &mut self,
        from: HostId,
        to: HostId,
        fabric: &impl Fabric,
        model: &Model,
        sharing: &mut Sharing,
    ) -> Result<BundleId, NoRoute> {
        let known = self.peers.get(from as usize).and_then(|peers| {
            peers.hosts.iter().position(|&host| host == to).map(|place| peers.bundles[place])
        });
        let bundle = match known {
            Some(bundle) => bundle,
            None => {
                let (route, most_rate) = self.trace(from, to, fabric, model)?;
                let bundle = self.allot(from, to, route);
                sharing.define(bundle, &self.shares, most_rate / route.weight);
                bundle
            }
        };
        self.routes[bundle as usize].messages += 1;
        Ok(bundle)
    }

    #[inline]
    pub fn release(&mut self, bundle: BundleId, messages: u32) {
        let route = &mut self.routes[bundle as usize];
        route.messages -= messages;
        if route.messages == 0 && !route.is_remembered {
            self.free.push(bundle);
        }
    }

    /// Fills `shares`, and returns the route and the most rate that a flow on it can have.
    fn trace(
        &mut self,
        from: HostId,
        to: HostId,
        fabric: &impl Fabric,
        model: &Model,
    ) -> Result<(Route, f64), NoRoute> {
        self.links.clear();
        if !fabric.route(from, to, &mut self.links) {
            return Err(NoRoute);
        }
        let hops = self.links.len();
        if model.cross_traffic > 0.0 && !fabric.route(to, from, &mut self.links) {
            self.links.truncate(hops);
        }

        let links = fabric.links();
        let (mut latency, mut seconds_per_byte, mut most_rate) = (0.0, 0.0, f64::INFINITY);
        self.shares.clear();
        for (hop, &id) in self.links.iter().enumerate() {
            let link = &links[id as usize];
            let share = if hop < hops { 1.0 } else { model.cross_traffic };
            if hop < hops {
                latency += link.latency;
                seconds_per_byte += 1.0 / link.bandwidth;
            }
            if link.bandwidth < most_rate * share {
                most_rate = link.bandwidth / share;
            }
            if link.is_shared && link.bandwidth.is_finite() {
                match self.shares.iter_mut().find(|known| known.0 == id) {
                    Some(known) => known.1 += share,
                    None => self.shares.push((id, share)),
                }
            }
        }
        if let Some(gamma) = model.tcp_gamma {
            most_rate = most_rate.min(gamma / (2.0 * latency));
        }
        let weight = match model.weight_s {
            Some(weight_s) if latency > 0.0 => 1.0 / (latency + weight_s * seconds_per_byte),
            // SimGrid applies the penalty when the latency ends, and so never to a route without one.
            _ => 1.0,
        };
        Ok((
            Route { latency, weight, is_unlimited: most_rate.is_infinite(), ..Route::default() },
            most_rate,
        ))
    }

    /// Finds the route a bundle. A host that talks to many peers in turn keeps replacing the same one,
    /// so the others still hit and the memory in use stays small.
    fn allot(&mut self, from: HostId, to: HostId, route: Route) -> BundleId {
        if self.peers.len() <= from as usize {
            let nobody =
                Peers { hosts: [NONE; PEERS_REMEMBERED], bundles: [NONE; PEERS_REMEMBERED] };
            self.peers.resize(from as usize + 1, nobody);
        }
        let peers = &mut self.peers[from as usize];
        let place = (peers.bundles.iter().position(|&bundle| bundle == NONE)).or_else(|| {
            peers.bundles.iter().rposition(|&bundle| self.routes[bundle as usize].messages == 0)
        });
        let replaced = place.map(|place| peers.bundles[place]).filter(|&bundle| bundle != NONE);
        let bundle = replaced.or_else(|| self.free.pop()).unwrap_or_else(|| {
            self.routes.push(route);
            self.routes.len() as BundleId - 1
        });
        if let Some(place) = place {
            (peers.hosts[place], peers.bundles[place]) = (to, bundle);
        }
        self.routes[bundle as usize] = Route { is_remembered: place.is_some(), ..route };
        bundle
    }
}
