//! From a plan to the algorithms whose messages give it its time.

use std::iter::empty;

use super::founding::CONTEXT_MASK_BYTES;
use super::plan::Pattern::*;
use super::{Blocks, Meeting, Plan, Steps};
use crate::errors::Result;
use crate::rank::Rank;

impl Plan {
    fn sent_bytes(&self, peer: u32) -> u64 {
        self.sent.as_ref().map_or(0, |blocks| blocks.bytes(peer))
    }

    fn received_bytes(&self, peer: u32) -> u64 {
        self.received.as_ref().map_or(0, |blocks| blocks.bytes(peer))
    }

    /// Into how many items an algorithm may split the operands. A script's are taken for doubles.
    fn divisible(&self) -> u64 {
        self.reduction.as_ref().map_or(self.sent_bytes(0) / 8, |reduction| reduction.divisible())
    }

    /// One that moves no data returns at once, as MPICH's does. If it `is_told` to the observer already,
    /// its messages are not.
    pub(super) async fn take_time(&self, rank: &Rank, meeting: &Meeting, is_told: bool) -> Result {
        let (steps, own) = (Steps::all(rank, &self.comm, meeting).told(is_told), self.comm.rank);
        let (root, is_root) = (self.root.unwrap_or(0), self.root == Some(self.comm.seat));
        match self.pattern {
            Agreement => return steps.allreduce(CONTEXT_MASK_BYTES, 0).await,
            Neighbours => return Box::pin(self.exchange_with_neighbours(steps, meeting)).await,
            _ if self.comm.is_inter() => return Box::pin(self.between_groups(steps)).await,
            _ => {}
        }
        let each = self.sent_bytes(own).max(self.received_bytes(own));
        let sums = self
            .received
            .as_ref()
            .filter(|_| matches!(self.pattern, Allgatherv | ReduceScatter))
            .and_then(Blocks::sums);
        match self.pattern {
            Barrier => steps.barrier().await,
            Gatherv => {
                steps
                    .collect(root, |peer| if is_root { self.received_bytes(peer) } else { each })
                    .await
            }
            Scatterv => {
                steps.spread(root, |peer| if is_root { self.sent_bytes(peer) } else { each }).await
            }
            Alltoallv => {
                steps.alltoallv(|to| self.sent_bytes(to), |from| self.received_bytes(from)).await
            }
            _ if sums.as_ref().map_or(each, |sums| sums[sums.len() - 1]) == 0 => Ok(()),
            Bcast => steps.bcast(root, each).await,
            Gather => steps.gather(root, each).await,
            Scatter => steps.scatter(root, each).await,
            Allgather | Allgatherv => steps.allgather(each, sums.as_deref()).await,
            Alltoall => steps.alltoall(each).await,
            Reduce => steps.reduce(root, each, self.divisible()).await,
            Allreduce => steps.allreduce(each, self.divisible()).await,
            ReduceScatter => {
                let commutes = self.reduction.as_ref().is_none_or(|reduction| reduction.commutes());
                steps.reduce_scatter(self.received_bytes(own), sums.as_deref(), commutes).await
            }
            _ => steps.scan(each).await,
        }
    }

    /// As in MPICH, most go through the first rank of each group.
    async fn between_groups(&self, all: Steps<'_>) -> Result {
        let (comm, local) = (&self.comm, all.own_group());
        let (is_leader, other_leader, is_root) =
            (comm.rank == 0, comm.peers.start, self.root == Some(comm.seat));
        let (size, root) = (u64::from(comm.size), self.root.unwrap_or(0));
        let sends = comm.peers.clone().zip(0..).map(|(seat, peer)| (seat, self.sent_bytes(peer)));
        let receives =
            comm.peers.clone().zip(0..).map(|(seat, peer)| (seat, self.received_bytes(peer)));
        let (sent, received) = (self.sent_bytes(0), self.received_bytes(0));
        match self.pattern {
            Alltoall | Alltoallv => all.all_at_once(sends, receives).await,
            Bcast | Gather | Gatherv | Scatter | Scatterv | Reduce if self.root.is_none() => Ok(()),
            Gatherv | Scatterv if is_root => all.all_at_once(sends, receives).await,
            Gatherv => all.all_at_once([(root, sent)].into_iter(), empty()).await,
            Scatterv => all.all_at_once(empty(), [(root, received)].into_iter()).await,
            Bcast if is_root => all.send(other_leader, sent).await,
            Scatter if is_root => all.send(other_leader, sent * u64::from(comm.peer_count())).await,
            Gather | Reduce if is_root => all.receive(other_leader).await,
            Bcast | Scatter => {
                if is_leader {
                    all.receive(root).await?;
                }
                local
                    .down_tree(0, |ranks| {
                        received * if self.pattern == Bcast { 1 } else { ranks.into() }
                    })
                    .await
            }
            _ => {
                let piled = |ranks: u64| sent * if self.reduction.is_some() { 1 } else { ranks };
                local.up_tree(0, |ranks| piled(ranks.into())).await?;
                match self.root {
                    Some(root) if is_leader => return all.send(root, piled(size)).await,
                    Some(_) => return Ok(()),
                    None if is_leader => {
                        all.exchange(other_leader, piled(size), other_leader).await?
                    }
                    None => {}
                }
                let whole = if self.reduction.is_some() {
                    sent
                } else {
                    receives.map(|entry| entry.1).sum()
                };
                let share = |ranks: u32| {
                    if self.pattern == ReduceScatter {
                        whole * u64::from(ranks) / size
                    } else {
                        whole
                    }
                };
                local.down_tree(0, share).await
            }
        }
    }

    async fn exchange_with_neighbours(&self, steps: Steps<'_>, meeting: &Meeting) -> Result {
        let [sources, destinations] = self.comm.neighbours()?;
        let pair = |peers: Vec<i32>, blocks: &Option<Blocks>| -> Result<Vec<_>> {
            let blocks = blocks.as_ref().expect("it has both");
            peers.into_iter().zip(0..).map(|(peer, index)| Ok((peer, blocks.of(index)?))).collect()
        };
        let mut receives = pair(sources, &self.received)?;
        // On a short periodic axis both neighbours are one rank, whose first message is from above.
        if self.comm.grid().is_ok() {
            receives.chunks_mut(2).for_each(<[_]>::reverse);
        }
        steps.with_data(pair(destinations, &self.sent)?, receives, meeting).await
    }
}
