//! Messages, requests, and which rank may go on.

mod delivery;
mod queue;
mod requests;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use raddle_network::Network;
use raddle_platform::{Cluster, HostId, Platform};
use raddle_rank_link::{Host, prefetch};

use self::delivery::Message;
pub(crate) use self::delivery::{Data, Outgoing};
pub(crate) use self::queue::Envelope;
use self::queue::Queue;
pub(crate) use self::requests::{Mode, Request, Role, Stage, Status};
use crate::comm::Comm;
use crate::handles::Slab;
use crate::observer::Observer;

/// Marks an event as the arrival of a message. Any other wakes a rank.
const ARRIVAL: u64 = 1 << 32;
/// A rank that has more bytes than this in messages that are not received yet waits for that, as under
/// a real MPI's flow control. If nothing else can happen, its limit doubles.
const FIRST_BACKLOG_LIMIT: u64 = 128 << 20;

/// From this many ranks on, their memory is no longer in the caches when their turn comes.
const MANY_RANKS: usize = 256;
/// So many ranks' memory is asked for at once, so that the walks of their page tables overlap.
const LOOK_AHEAD: usize = 8;

pub(crate) fn prefetch_all<T>(value: &T) {
    prefetch(&raw const *value as usize, size_of::<T>());
}

/// Why a rank is parked, other than for a time.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Block {
    #[default]
    None,
    Requests,
    Probe,
    Backlog,
    Finalize,
    /// Only for the time of a failed poll.
    Poll,
}

#[derive(Default)]
#[repr(align(64))]
struct Endpoint {
    posted: Queue,
    unexpected: Queue,
    /// The seconds in which it was blocked or polling while a message from or to it was on the network.
    /// While that is so, the present time must be added.
    wire_seconds: f64,
    backlog: u64,
    on_wire: u32,
    /// How many more of its marked requests must complete.
    awaited: u32,
    host: HostId,
    block: Block,
    backlog_doublings: u8,
}

impl Endpoint {
    #[inline(always)]
    fn is_in_transfer(&self) -> bool {
        self.on_wire > 0 && self.block != Block::None
    }

    /// All changes to `block` and `on_wire` go through here.
    #[inline(always)]
    fn change(&mut self, now: f64, change: impl FnOnce(&mut Self)) {
        let was_in_transfer = self.is_in_transfer();
        change(self);
        if was_in_transfer != self.is_in_transfer() {
            self.wire_seconds += if was_in_transfer { now } else { -now };
        }
    }
}

#[derive(Clone)]
pub(crate) struct Probe {
    pub(crate) comm: Rc<Comm>,
    pub(crate) source: i32,
    pub(crate) tag: i32,
}

pub(crate) struct Traffic<'a> {
    network: Network<Platform>,
    host: &'a dyn Host,
    observer: Option<&'a dyn Observer>,
    endpoints: Vec<Endpoint>,
    ready: VecDeque<u32>,
    /// How many of the first of them the host has been told of.
    expected: usize,
    pub(crate) requests: Slab<Request>,
    messages: Slab<Message>,
    /// The last of each rank's that found nothing.
    probes: BTreeMap<u32, Probe>,
    /// Buffers of delivered messages, to use again.
    spare: Vec<Vec<u8>>,
    eager_below: u64,
    detached_below: u64,
    totals: (u64, u64),
}

impl<'a> Traffic<'a> {
    pub(crate) fn new(
        cluster: Cluster,
        host: &'a dyn Host,
        observer: Option<&'a dyn Observer>,
    ) -> Self {
        Self {
            network: Network::new(cluster.platform, &cluster.model),
            host,
            observer,
            endpoints: cluster
                .hosts
                .iter()
                .map(|&host| Endpoint { host, ..Endpoint::default() })
                .collect(),
            ready: (0..cluster.hosts.len() as u32).collect(),
            expected: 0,
            requests: Slab::default(),
            messages: Slab::default(),
            probes: BTreeMap::new(),
            spare: Vec::new(),
            eager_below: cluster.model.eager_below,
            detached_below: cluster.model.detached_below,
            totals: (0, 0),
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> f64 {
        self.network.now()
    }

    /// Messages and their bytes.
    pub(crate) fn totals(&self) -> (u64, u64) {
        self.totals
    }

    pub(crate) fn host_of(&self, rank: u32) -> HostId {
        self.endpoints[rank as usize].host
    }

    pub(crate) fn host_name(&self, rank: u32) -> String {
        self.network.fabric().host_name(self.host_of(rank))
    }

    /// Moves the clock on until a rank can go on. Returns it and the time, or None if none ever can.
    #[inline]
    pub(crate) fn next_ready(&mut self, expect: impl Fn(u32)) -> Option<(u32, f64)> {
        while self.ready.is_empty() {
            let mut next = self.network.next_event();
            if next.is_none() && !self.raise_backlog_limits() {
                return None;
            }
            while let Some(event) = next {
                if event & ARRIVAL == 0 {
                    self.ready.push_back(event as u32)
                } else {
                    self.arrive(event as u32)
                }
                next = self.network.due_event();
            }
        }
        if self.endpoints.len() >= MANY_RANKS {
            self.expected = self.expected.saturating_sub(1);
            if self.expected <= 1 {
                let soon = self.ready.iter().skip(self.expected).take(LOOK_AHEAD);
                for &rank in soon {
                    self.host.expect(rank);
                    self.endpoints[rank as usize].posted.prefetch();
                    self.endpoints[rank as usize].unexpected.prefetch();
                    expect(rank);
                    self.expected += 1;
                }
            }
        }
        self.ready.pop_front().map(|rank| (rank, self.now()))
    }

    /// Moves the clock for a running rank, and returns true. If other things come first, it wakes the
    /// rank then.
    #[inline]
    pub(crate) fn advance(&mut self, rank: u32, seconds: f64) -> bool {
        let time = self.now() + seconds;
        let is_next = self.ready.is_empty() && self.network.try_advance(time);
        if !is_next {
            self.network.wake_at(time, rank.into());
        }
        is_next
    }

    pub(crate) fn wake_after(&mut self, rank: u32, seconds: f64) {
        self.network.wake_at(self.now() + seconds, rank.into());
    }

    #[inline]
    pub(crate) fn wake(&mut self, rank: u32) {
        self.block(rank, Block::None);
        self.ready.push_back(rank);
    }

    #[inline(always)]
    pub(crate) fn block(&mut self, rank: u32, block: Block) {
        let now = self.now();
        self.endpoints[rank as usize].change(now, |endpoint| endpoint.block = block);
    }

    pub(crate) fn is_blocked(&self, rank: u32) -> bool {
        !matches!(self.endpoints[rank as usize].block, Block::None | Block::Poll)
    }

    /// Whether nothing can happen unless a rank does it.
    pub(crate) fn is_quiet(&mut self) -> bool {
        !self.raise_backlog_limits() && self.endpoints.iter().all(|endpoint| endpoint.on_wire == 0)
    }

    pub(crate) fn seconds_blocked_on_wire(&self, rank: u32) -> f64 {
        let endpoint = &self.endpoints[rank as usize];
        endpoint.wire_seconds + if endpoint.is_in_transfer() { self.now() } else { 0.0 }
    }

    /// Blocks a rank that has sent too much ahead, and returns whether it did.
    #[inline]
    pub(crate) fn holds_back(&mut self, rank: u32) -> bool {
        let endpoint = &self.endpoints[rank as usize];
        let is_over = endpoint.backlog > FIRST_BACKLOG_LIMIT << endpoint.backlog_doublings;
        if is_over {
            self.block(rank, Block::Backlog);
        }
        is_over
    }

    /// Returns whether any rank was held back.
    #[cold]
    fn raise_backlog_limits(&mut self) -> bool {
        let held: Vec<u32> = (0..)
            .zip(&self.endpoints)
            .filter(|(_, own)| own.block == Block::Backlog)
            .map(|(rank, _)| rank)
            .collect();
        for &rank in &held {
            self.endpoints[rank as usize].backlog_doublings += 1;
            self.wake(rank);
        }
        !held.is_empty()
    }

    /// With `blocks`, the rank is woken by the next unexpected message.
    pub(crate) fn note_probe(&mut self, rank: u32, probe: Probe, blocks: bool) {
        self.probes.insert(rank, probe);
        if blocks {
            self.block(rank, Block::Probe);
        }
    }

    pub(crate) fn probes(&self) -> impl Iterator<Item = (u32, &Probe)> {
        self.probes.iter().map(|(&rank, probe)| (rank, probe))
    }
}
