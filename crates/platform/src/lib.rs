//! The clusters that raddle simulates: their files, links and routes.

mod hostfile;
mod hosts;
mod limits;
mod links;
mod load;
mod model;
mod native;
mod placement;
mod platform;
mod settings;
mod shape;
mod shipped;
mod simgrid;
mod units;
mod unmodelled;
mod zones;

pub use load::{Cluster, Request, load};
pub use model::{BySize, Costs, Model, Overhead, Path};
pub use native::{INSIDE_TOTAL_BANDWIDTH, check_toml, cores_of};
pub use platform::Platform;
pub use shipped::shipped;
pub use units::parse_speed;

pub type HostId = u32;
/// Numbered densely from 0. Each direction of a duplex link is a link.
pub type LinkId = u32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// Bytes a second.
    pub bandwidth: f64,
    /// Seconds.
    pub latency: f64,
    /// If not, each flow may have the whole bandwidth.
    pub is_shared: bool,
}

/// What the network needs to know of a platform.
pub trait Fabric {
    fn links(&self) -> &[Link];

    /// Appends the links from one host to another, or to itself. Returns whether there is a route.
    fn route(&self, from: HostId, to: HostId, links: &mut Vec<LinkId>) -> bool;
}
