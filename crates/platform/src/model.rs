//! What a message costs beyond the latency and bandwidth of its links.

use crate::HostId;

/// A value for each range of message sizes. Each entry holds from its size up, and the first is at 0.
#[derive(Clone, Debug, PartialEq)]
pub struct BySize<T>(pub Vec<(u64, T)>);

impl<T: Copy> BySize<T> {
    pub fn always(value: T) -> Self {
        Self(vec![(0, value)])
    }

    /// `first` holds below the steps, which come in order of size. Of two at one size, the later counts.
    pub fn from_steps(first: T, steps: impl IntoIterator<Item = (u64, T)>) -> Self {
        let mut entries = vec![(0, first)];
        for step in steps {
            entries.pop_if(|last| last.0 == step.0);
            entries.push(step);
        }
        Self(entries)
    }

    #[inline]
    pub fn at(&self, bytes: u64) -> T {
        if let [(_, only)] = self.0[..] {
            return only;
        }
        self.0[self.0.partition_point(|&(from, _)| from <= bytes) - 1].1
    }
}

/// Time that a rank spends on a message.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Overhead {
    pub seconds: f64,
    pub seconds_per_byte: f64,
}

impl Overhead {
    #[inline]
    pub fn of(self, bytes: u64) -> f64 {
        self.seconds + self.seconds_per_byte * bytes as f64
    }
}

/// The way that a message takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Path {
    Network,
    Node,
}

impl Path {
    #[inline(always)]
    pub fn between(from: HostId, to: HostId) -> Self {
        if from == to { Self::Node } else { Self::Network }
    }
}

/// What depends on the path.
#[derive(Clone, Debug, PartialEq)]
pub struct Costs {
    /// Multiplies a route's latency, by the size on the wire.
    pub latency_factor: BySize<f64>,
    /// Multiplies a flow's share of the bandwidth, by the size on the wire.
    pub bandwidth_factor: BySize<f64>,
    /// A smaller message leaves without waiting for its receive to be posted.
    pub eager_below: u64,
    /// The sender of a smaller message does not wait for it to arrive.
    pub detached_below: u64,
    /// Whether the messages from one rank to another take turns, instead of sharing the bandwidth.
    pub is_in_order: bool,
    /// Of a blocking send that is detached or synchronous.
    pub send_overhead: BySize<Overhead>,
    /// Of every nonblocking send.
    pub isend_overhead: BySize<Overhead>,
    /// Of receiving a detached message.
    pub receive_overhead: BySize<Overhead>,
    /// Added to any send whose rank has a receive posted or another message under way.
    pub exchange_overhead: Option<BySize<Overhead>>,
}

impl Costs {
    /// Adds nothing to the links' latency and bandwidth, and lets no message leave early.
    pub fn bare() -> Self {
        let none = BySize::always(Overhead::default());
        Self {
            latency_factor: BySize::always(1.0),
            bandwidth_factor: BySize::always(1.0),
            eager_below: 0,
            detached_below: 0,
            is_in_order: false,
            send_overhead: none.clone(),
            isend_overhead: none.clone(),
            receive_overhead: none,
            exchange_overhead: None,
        }
    }

    pub fn on_both_paths(self) -> [Self; 2] {
        [self.clone(), self]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// By [`Path`].
    pub costs: [Costs; 2],
    /// If set, a flow's share is inverse to its route's latency plus this over each link's bandwidth.
    /// Otherwise all flows weigh the same.
    pub weight_s: Option<f64>,
    /// If set, a flow's share is at most this many bytes in twice its route's latency.
    pub tcp_gamma: Option<f64>,
    /// The part of its rate that a flow also takes from the route back.
    pub cross_traffic: f64,
    /// Added to each message on the wire.
    pub envelope_bytes: u64,
    /// Seconds that a repeated clock read, a failed test and a failed probe take.
    pub clock_step: f64,
    pub test_step: f64,
    pub probe_step: f64,
}

impl Model {
    #[inline(always)]
    pub fn on(&self, path: Path) -> &Costs {
        &self.costs[path as usize]
    }
}
