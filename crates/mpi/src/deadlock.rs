//! Saying who waits for whom.

use std::collections::BTreeMap;
use std::fmt::Write;

use raddle_mpi_table::Function;
use raddle_mpi_table::constants::{ANY_SOURCE, ANY_TAG};

use crate::comm::Comm;
use crate::observer::Caller;
use crate::rank::{Phase, Rank};
use crate::traffic::{Role, Stage};
use crate::world::World;

const MOST_RANKS: usize = 12;
const MOST_ITEMS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Outlook {
    Deadlock,
    EndlessPolling,
    /// It is a deadlock unless what is held is let go.
    NeedsBuffering,
    /// It may end by itself.
    Unknown,
}

/// A state of the run in which nothing happens.
pub struct Standstill {
    pub outlook: Outlook,
    /// By rank.
    pub waits: Vec<Wait>,
    /// All ranks. Those of a cycle come first, or else those that the others wait for.
    pub order: Vec<u32>,
    /// How many ranks that cycle has, or 0.
    pub cycle: usize,
    seconds: f64,
}

#[derive(Default)]
pub struct Wait {
    /// Its last call.
    pub caller: Caller,
    pub has_exited: bool,
    /// The pending ones of the program's that it waits for.
    pub requests: Vec<u32>,
    /// A rank that it waits for.
    pub peer: Option<u32>,
    items: Vec<String>,
    verb: &'static str,
}

impl Standstill {
    pub(crate) fn new(world: &World, outlook: Outlook) -> Self {
        let mut waits = waits(world);
        let ranks = 0..waits.len() as u32;
        let urgency =
            |&id: &u32| (!waits[id as usize].has_exited, !waits[id as usize].items.is_empty(), !id);
        let mut next = ranks.clone().max_by_key(urgency);
        let (mut order, mut seen) = (Vec::new(), vec![false; waits.len()]);
        while let Some(id) = next.filter(|&id| !std::mem::replace(&mut seen[id as usize], true)) {
            // It waits for all that have not come, and so for the rank that waits for it.
            if waits[id as usize].is_finalizing() {
                waits[id as usize].peer = order.last().copied();
            }
            order.push(id);
            next = waits[id as usize].peer;
        }
        let start = next.and_then(|id| order.iter().position(|&other| other == id));
        let cycle = start.map_or(0, |start| order.len() - start);
        let start = start.unwrap_or(order.len().saturating_sub(MOST_RANKS));
        order.rotate_left(start);
        order.extend(ranks.filter(|&id| !seen[id as usize]));
        Self { outlook, waits, order, cycle, seconds: world.traffic.borrow().now() }
    }

    pub(crate) fn describe(&self) -> String {
        let title = match self.outlook {
            Outlook::Deadlock | Outlook::NeedsBuffering => "deadlock",
            Outlook::EndlessPolling => "endless polling",
            Outlook::Unknown => "possible deadlock",
        };
        let mut text = format!("{title} at {:.9} s of simulated time", self.seconds);
        let mut waits = self.order.iter().map(|&id| &self.waits[id as usize]);
        waits.by_ref().take(MOST_RANKS).for_each(|wait| _ = write!(text, "\n  {wait}"));
        let mut counts = BTreeMap::<&str, usize>::new();
        for wait in waits {
            *counts
                .entry(if wait.has_exited { "exit" } else { wait.caller.name() })
                .or_default() += 1;
        }
        if !counts.is_empty() {
            let counts: Vec<String> =
                counts.iter().map(|(function, count)| format!("{count} in {function}")).collect();
            let _ = write!(text, "\n  of the other ranks: {}", counts.join(", "));
        }
        text
    }
}

impl std::fmt::Display for Wait {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "rank {} {}", self.caller.rank, self.verb)?;
        if self.has_exited || self.caller.function.is_none() {
            return Ok(());
        }
        write!(out, " {}", self.caller.name())?;
        let (shown, rest) = self.items.split_at(self.items.len().min(MOST_ITEMS));
        let more = (!rest.is_empty()).then(|| format!("{} more", rest.len()));
        shown.iter().chain(&more).enumerate().try_for_each(|(index, item)| {
            write!(out, "{} {item}", if index == 0 { " for" } else { ", and" })
        })
    }
}

fn waits(world: &World) -> Vec<Wait> {
    let (traffic, ranks) = (world.traffic.borrow(), world.ranks());
    let start = |rank: &Rank| {
        let has_exited = rank.phase.get() == Phase::Ended;
        let verb = match rank.function.get() {
            _ if has_exited && rank.has_used_mpi.get() => "has exited",
            _ if has_exited => "has exited without calling MPI_Init",
            None => "reads the clock",
            Some(_) if traffic.is_blocked(rank.id) => "waits in",
            Some(_) => "polls with",
        };
        Wait { caller: rank.caller(), has_exited, verb, ..Wait::default() }
    };
    let mut waits: Vec<Wait> = ranks.iter().map(start).collect();
    let pending = traffic.requests.iter().filter(|(_, request)| {
        request.stage == Stage::Pending
            && (request.waiter.is_some() || !traffic.is_blocked(request.owner))
    });
    let (programs, inner): (Vec<_>, Vec<_>) =
        pending.partition(|(_, request)| request.comm.is_some());
    for (number, request) in programs {
        let (wait, comm) = (
            &mut waits[request.owner as usize],
            request.comm.as_ref().expect("it is the program's"),
        );
        wait.requests.push(number);
        match (request.role, request.partitions()) {
            (Role::Other, _) => comm
                .context
                .absentee(comm.seat)
                .into_iter()
                .for_each(|(_, peer)| wait.add_absentee(peer)),
            (Role::Send(_), Some(partitions)) if partitions.missing() > 0 => {
                wait.items.push(format!("MPI_Pready on {} of its partitions", partitions.missing()))
            }
            (role, Some(partitions)) => wait.add(comm, role, request.peer, partitions.tag()),
            (role, None) => wait.add(comm, role, request.peer, request.tag),
        }
    }
    for context in world
        .contexts
        .borrow()
        .iter()
        .filter(|context| context.meetings.borrow().oldest().is_some())
    {
        for (seat, &member) in (0..).zip(context.seats.members.iter()) {
            let wait = &mut waits[member as usize];
            if let Some((function, peer)) = context.absentee(seat).filter(|_| wait.items.is_empty())
                && wait.caller.function == Some(function)
            {
                wait.add_absentee(peer);
            }
        }
    }
    // Their peers are numbered as in the world.
    for (_, request) in inner.into_iter().filter(|(_, request)| request.role != Role::Other) {
        let wait = &mut waits[request.owner as usize];
        if wait.items.is_empty() && !wait.is_finalizing() {
            wait.items.push(format!("rank {}", request.peer));
            wait.peer = Some(request.peer as u32);
        }
    }
    for (id, probe) in traffic.probes() {
        if ranks[id as usize].function_name().ends_with("robe") {
            waits[id as usize].add(&probe.comm, Role::Receive, probe.source, probe.tag);
        }
    }
    waits
}

impl Wait {
    pub fn is_finalizing(&self) -> bool {
        !self.has_exited && self.caller.function == Some(Function::Finalize)
    }

    /// Peers are named by their ranks in the world, as the waiting ranks are.
    fn add(&mut self, comm: &Comm, role: Role, peer: i32, tag: i32) {
        let peer = (peer != ANY_SOURCE).then(|| comm.member(peer as u32));
        let who = peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
        let tag = if tag == ANY_TAG { "any tag".into() } else { format!("tag {tag}") };
        self.items.push(match role {
            Role::Receive => format!("a message from {who} ({tag}, {})", comm.describe()),
            _ => format!("{who} to receive ({tag}, {})", comm.describe()),
        });
        self.peer = self.peer.or(peer);
    }

    fn add_absentee(&mut self, peer: u32) {
        self.items.push(format!("rank {peer} to join the collective"));
        self.peer = self.peer.or(Some(peer));
    }
}
