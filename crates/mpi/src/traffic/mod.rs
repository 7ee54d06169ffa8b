//! Messages, requests, and which rank may go on.

mod delivery;
mod queue;
mod requests;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use raddle_network::Network;
use raddle_platform::{Cluster, HostId, Path, Platform};
use raddle_rank_link::{Host, prefetch};

use self::delivery::Message;
pub(crate) use self::delivery::{Data, Outgoing};
pub use self::queue::Envelope;
use self::queue::Queue;
pub use self::requests::Mode;
pub(crate) use self::requests::{Extra, Request, Role, Stage, Status};
use crate::comm::Comm;
use crate::handles::Slab;
use crate::observer::Observer;

/// Marks an event as the arrival of a message. Any other wakes a rank.
const ARRIVAL: u64 = 1 << 32;
/// A rank that has more bytes than this in messages that are not received yet waits for that, as under
/// a real MPI's flow control. If nothing else can happen, its limit doubles.
const FIRST_BACKLOG_LIMIT: u64 = 128 << 20;

/// From this many ranks on, their memory is no longer in the caches when their turn comes.
const MANY_RANKS: u32 = 256;
/// So many ranks' memory is asked for at once, so that the walks of their page tables overlap.
const LOOK_AHEAD: usize = 8;

pub(crate) fn prefetch_all<T>(value: &T) {
    prefetch(&raw const *value as usize, size_of::<T>());
}

/// Why a strand is parked, other than for a time.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Block {
    #[default]
    None,
    Requests,
    Backlog,
    /// It is too many collectives ahead of another rank.
    Lead,
    /// In a collective that is not buffered.
    Held,
    /// An operator, for its threads' calls.
    Threads,
    /// Whoever has noted its number wakes it.
    Other,
    /// Only for the time of a failed poll.
    Poll,
}

/// Of a strand. Only a rank's first one has messages.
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
    /// Whether a strand of the rank may be blocked in a probe.
    is_probed: bool,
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

pub(crate) struct Traffic {
    network: Network<Platform>,
    host: &'static dyn Host,
    observer: Option<&'static dyn Observer>,
    endpoints: Vec<Endpoint>,
    ranks: u32,
    free_strands: Vec<u32>,
    ready: VecDeque<u32>,
    /// How many of the first of them the host has been told of.
    expected: usize,
    pub(crate) requests: Slab<Request>,
    messages: Slab<Message>,
    /// The last of each rank's that found nothing.
    probes: BTreeMap<u32, Probe>,
    /// The strands that are blocked in one, by rank.
    probers: BTreeMap<u32, Vec<u32>>,
    /// Buffers of delivered messages, to use again.
    spare: Vec<Vec<u8>>,
    /// By path.
    eager_below: [u64; 2],
    detached_below: [u64; 2],
    totals: (u64, u64),
}

impl Traffic {
    pub(crate) fn new(
        cluster: Cluster,
        host: &'static dyn Host,
        observer: Option<&'static dyn Observer>,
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
            ranks: cluster.hosts.len() as u32,
            free_strands: Vec::new(),
            expected: 0,
            requests: Slab::default(),
            messages: Slab::default(),
            probes: BTreeMap::new(),
            probers: BTreeMap::new(),
            spare: Vec::new(),
            eager_below: cluster.model.costs.each_ref().map(|costs| costs.eager_below),
            detached_below: cluster.model.costs.each_ref().map(|costs| costs.detached_below),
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

    #[inline(always)]
    pub(crate) fn path(&self, source: u32, destination: u32) -> Path {
        Path::between(self.host_of(source), self.host_of(destination))
    }

    /// Whether it has a receive posted, or a message under way.
    pub(crate) fn is_exchanging(&self, rank: u32) -> bool {
        let endpoint = &self.endpoints[rank as usize];
        endpoint.on_wire > 0 || !endpoint.posted.is_empty()
    }

    pub(crate) fn host_name(&self, rank: u32) -> String {
        self.network.fabric().host_name(self.host_of(rank))
    }

    /// Moves the clock on until a strand can go on. Returns it and the time, or None if none ever can.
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
        if self.ranks >= MANY_RANKS {
            self.expected = self.expected.saturating_sub(1);
            if self.expected <= 1 {
                let soon = self.ready.iter().skip(self.expected).take(LOOK_AHEAD);
                for &rank in soon {
                    self.expected += 1;
                    if rank >= self.ranks {
                        continue;
                    }
                    self.host.expect(rank);
                    self.endpoints[rank as usize].posted.prefetch();
                    self.endpoints[rank as usize].unexpected.prefetch();
                    expect(rank);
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

    /// It is ready at once.
    pub(crate) fn start_strand(&mut self) -> u32 {
        let strand = self.free_strands.pop().unwrap_or_else(|| {
            self.endpoints.push(Endpoint::default());
            self.endpoints.len() as u32 - 1
        });
        self.wake(strand);
        strand
    }

    pub(crate) fn end_strand(&mut self, strand: u32) {
        self.free_strands.push(strand);
    }

    pub(crate) fn block_of(&self, strand: u32) -> Block {
        self.endpoints[strand as usize].block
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

    /// A limit on how far the strand may be ahead, after the times that it alone would have deadlocked.
    pub(crate) fn raised(&self, strand: u32, limit: usize) -> usize {
        limit << self.endpoints[strand as usize].backlog_doublings
    }

    pub(crate) fn wake_if(&mut self, strand: u32, block: Block) {
        if self.block_of(strand) == block {
            self.wake(strand);
        }
    }

    pub(crate) fn holds_any(&self) -> bool {
        self.held_messages().next().is_some()
            || self.endpoints.iter().any(|endpoint| endpoint.block == Block::Held)
    }

    pub(crate) fn let_go(&mut self) -> crate::errors::Result {
        self.held_messages()
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|number| self.detach(number))?;
        (0..self.endpoints.len() as u32).for_each(|strand| self.wake_if(strand, Block::Held));
        Ok(())
    }

    /// Returns whether any rank was held back.
    #[cold]
    fn raise_backlog_limits(&mut self) -> bool {
        let held: Vec<u32> = (0..)
            .zip(&self.endpoints)
            .filter(|(_, own)| matches!(own.block, Block::Backlog | Block::Lead))
            .map(|(rank, _)| rank)
            .collect();
        for &rank in &held {
            self.endpoints[rank as usize].backlog_doublings += 1;
            self.wake(rank);
        }
        !held.is_empty()
    }

    /// A strand that is `blocked` is woken by the rank's next unexpected message.
    pub(crate) fn note_probe(&mut self, rank: u32, probe: Probe, blocked: Option<u32>) {
        self.probes.insert(rank, probe);
        if let Some(strand) = blocked {
            self.block(strand, Block::Other);
            self.endpoints[rank as usize].is_probed = true;
            self.probers.entry(rank).or_default().push(strand);
        }
    }

    fn wake_probers(&mut self, rank: u32) {
        self.probers.remove(&rank).into_iter().flatten().for_each(|strand| self.wake(strand));
    }

    pub(crate) fn probes(&self) -> impl Iterator<Item = (u32, &Probe)> {
        self.probes.iter().map(|(&rank, probe)| (rank, probe))
    }
}
