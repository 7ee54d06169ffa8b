//! Saying who waits for whom.

use std::fmt::Write;

use raddle_mpi_table::constants::{ANY_SOURCE, ANY_TAG};
use rustc_hash::FxHashMap;

use crate::comm::Comm;
use crate::rank::{Phase, Rank};
use crate::traffic::{Role, Stage};
use crate::world::World;

const MOST_RANKS: usize = 12;
const MOST_ITEMS: usize = 3;

#[derive(Default)]
struct Wait {
    items: Vec<String>,
    /// A rank that it waits for.
    peer: Option<u32>,
}

/// The ranks of a cycle come first, or else those that the others wait for.
pub(crate) fn describe(title: &str, world: &World) -> String {
    let ranks = world.ranks();
    let mut waits = waits(world, ranks);
    let is_alive = |id: &u32| ranks[*id as usize].phase.get() != Phase::Ended;
    let mut chain: Vec<u32> = Vec::new();
    let mut seen = vec![false; ranks.len()];
    let mut next =
        (0..ranks.len() as u32).filter(is_alive).max_by_key(|id| (waits.contains_key(id), !id));
    while let Some(id) = next.filter(|&id| !std::mem::replace(&mut seen[id as usize], true)) {
        chain.push(id);
        next = waits.get(&id).and_then(|wait| wait.peer);
    }
    let start = next.and_then(|id| chain.iter().position(|&other| other == id));
    let start = start.unwrap_or(chain.len().saturating_sub(MOST_RANKS));
    chain.rotate_left(start);
    chain.extend((0..ranks.len() as u32).filter(|&id| !seen[id as usize]));

    let mut text = format!("{title} at {:.9} s of simulated time", world.traffic.borrow().now());
    for rank in chain.iter().take(MOST_RANKS).map(|&id| &ranks[id as usize]) {
        let (id, function) = (rank.id, rank.function_name());
        let mut items = waits.remove(&id).unwrap_or_default().items;
        if items.len() > MOST_ITEMS {
            let more = format!("{} more", items.len() - MOST_ITEMS);
            items.splice(MOST_ITEMS.., [more]);
        }
        let verb = if rank.traffic().is_blocked(id) { "waits in" } else { "polls with" };
        let _ = match rank.phase.get() {
            Phase::Ended if rank.has_used_mpi.get() => write!(text, "\n  rank {id} has exited"),
            Phase::Ended => write!(text, "\n  rank {id} has exited without calling MPI_Init"),
            _ if rank.function.get().is_none() => write!(text, "\n  rank {id} reads the clock"),
            _ if items.is_empty() => write!(text, "\n  rank {id} {verb} {function}"),
            _ => write!(text, "\n  rank {id} {verb} {function} for {}", items.join(", and ")),
        };
    }
    if chain.len() > MOST_RANKS {
        let mut counts = std::collections::BTreeMap::<&str, usize>::new();
        for rank in chain[MOST_RANKS..].iter().map(|&id| &ranks[id as usize]) {
            *counts
                .entry(if is_alive(&rank.id) { rank.function_name() } else { "exit" })
                .or_default() += 1;
        }
        let counts: Vec<String> =
            counts.iter().map(|(function, count)| format!("{count} in {function}")).collect();
        let _ = write!(text, "\n  of the other ranks: {}", counts.join(", "));
    }
    text
}

fn waits(world: &World, ranks: &[Rank]) -> FxHashMap<u32, Wait> {
    let traffic = world.traffic.borrow();
    let mut waits = FxHashMap::<u32, Wait>::default();
    for (_, request) in traffic.requests.iter() {
        if request.stage != Stage::Pending
            || request.waiter.is_none() && traffic.is_blocked(request.owner)
        {
            continue;
        }
        let wait = waits.entry(request.owner).or_default();
        match &request.comm {
            _ if request.role == Role::Other => {}
            Some(comm) => wait.add(comm, request.role, request.peer, request.tag),
            // A collective's own message, whose peer is numbered as in the world.
            None if wait.items.is_empty() => {
                wait.items.push(format!("rank {}", request.peer));
                wait.peer = Some(request.peer as u32);
            }
            None => {}
        }
    }
    for (id, probe) in traffic.probes() {
        if ranks[id as usize].function_name().ends_with("robe") {
            waits.entry(id).or_default().add(&probe.comm, Role::Receive, probe.source, probe.tag);
        }
    }
    waits
}

impl Wait {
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
}
