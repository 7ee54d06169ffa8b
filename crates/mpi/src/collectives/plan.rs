//! A collective whose arguments are checked, and the three ways of carrying it out.

use std::rc::Rc;

use raddle_mpi_table::Function;
use raddle_mpi_table::constants::{PROC_NULL, ROOT};
use raddle_mpi_table::handles::COMM_WORLD;

use super::{Blocks, Meeting, Part, Reduction};
use crate::arguments::Pointer;
use crate::buffer::Buffer;
use crate::calls::Special;
use crate::comm::Comm;
use crate::errors::Result;
use crate::observer::{Event, Sizes};
use crate::rank::Rank;
use crate::traffic::Request;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    Barrier,
    Bcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
    Exscan,
    /// Its messages carry their own data.
    Neighbours,
    /// On a new context.
    Agreement,
}

use Pattern::*;

pub(crate) struct Plan {
    pub(super) function: Function,
    pub(super) pattern: Pattern,
    pub(super) comm: Rc<Comm>,
    /// Its seat. None if there is none, or if the rank only looks on.
    pub(super) root: Option<u32>,
    /// None where the rank gives or takes nothing, or where its block is in place.
    pub(crate) sent: Option<Blocks>,
    pub(crate) received: Option<Blocks>,
    pub(crate) reduction: Option<Reduction>,
    /// Whether what it sends lies where it receives.
    pub(crate) is_in_place: bool,
}

impl Plan {
    pub(crate) fn new(rank: &Rank, pattern: Pattern, comm: Rc<Comm>) -> Self {
        Self {
            function: rank.called(),
            pattern,
            comm,
            root: None,
            sent: None,
            received: None,
            reduction: None,
            is_in_place: false,
        }
    }

    /// Also says whether the rank is the root, and whether it is one of those that the root deals with.
    pub(crate) fn rooted(
        rank: &Rank,
        pattern: Pattern,
        comm: Rc<Comm>,
        root: i32,
    ) -> Result<(Self, bool, bool)> {
        let (seat, is_served) = match root {
            ROOT if comm.is_inter() => (Some(comm.seat), false),
            PROC_NULL if comm.is_inter() => (None, false),
            _ => {
                let count = comm.peer_count();
                ensure!((root as u32) < count, ERR_ROOT, "there is no rank {root} among {count}");
                (Some(comm.peers.start + root as u32), true)
            }
        };
        let is_root = seat == Some(comm.seat);
        Ok((Self { root: seat, ..Self::new(rank, pattern, comm) }, is_root, is_served))
    }

    pub(crate) async fn carry_out(self, rank: &Rank) -> Result {
        let is_told = self.comm.handle.get() == COMM_WORLD;
        if is_told && rank.world.tells_of_collectives {
            let sizes = |blocks: &Option<Blocks>| blocks.as_ref().map_or(Vec::new(), Blocks::sizes);
            let (pattern, root) = (self.pattern, self.root.unwrap_or(0));
            rank.notice(|| {
                Event::Collective(Sizes {
                    pattern,
                    root,
                    sent: sizes(&self.sent),
                    received: sizes(&self.received),
                })
            });
        }
        rank.keep_pace(&self.comm).await;
        let meeting = self.bring(rank, None).await?;
        self.take_time(rank, &meeting, is_told).await?;
        rank.stay_if_held(&meeting).await;
        self.take_result(rank, &meeting)
    }

    /// Only its time.
    pub(crate) async fn replay(
        rank: &Rank,
        Sizes { pattern, root, sent, received }: Sizes,
    ) -> Result {
        use Function as F;
        let function = [
            F::Barrier,
            F::Bcast,
            F::Gather,
            F::Gatherv,
            F::Scatter,
            F::Scatterv,
            F::Allgather,
            F::Allgatherv,
            F::Alltoall,
            F::Alltoallv,
            F::Reduce,
            F::Allreduce,
            F::Reduce_scatter,
            F::Scan,
            F::Exscan,
        ][pattern as usize];
        let blocks = |sizes: Vec<u64>| match sizes[..] {
            [] => None,
            [bytes] => Some(Blocks::One(Buffer::run(0, bytes))),
            _ => Some(Blocks::Listed(Rc::new(
                sizes.into_iter().map(|bytes| Buffer::run(0, bytes)).collect(),
            ))),
        };
        let call = async {
            let plan = Self::new(rank, pattern, rank.comm_world.clone());
            let plan =
                Self { root: Some(root), sent: blocks(sent), received: blocks(received), ..plan };
            rank.keep_pace(&plan.comm).await;
            plan.take_time(rank, &*rank.join_next(function, &plan.comm, plan.root)?, true).await
        };
        rank.act_as(function, call).await
    }

    /// The part that may call back into the program.
    async fn bring(&self, rank: &Rank, request: Option<u32>) -> Result<Rc<Meeting>> {
        let meeting = rank.join_next(self.function, &self.comm, self.root)?;
        self.check_terms(rank, &meeting)?;
        if rank.world.observer.is_some() {
            self.tell_of_start(rank, &meeting, request);
        }
        if self.is_direct() {
            return self.exchange_directly(rank, &meeting).map(|()| meeting);
        }
        let Some(sent) = self.sent.as_ref().filter(|_| self.pattern != Neighbours) else {
            return Ok(meeting);
        };
        match self.pattern {
            Bcast | Scatter | Scatterv => _ = meeting.results[0].set(sent.pack(rank)?),
            Allreduce | ReduceScatter => {
                let lent = self
                    .reduction
                    .as_ref()
                    .zip(sent.of(0).ok())
                    .and_then(|(reduction, operand)| reduction.lend(rank, &operand));
                meeting.leave(&self.comm, lent.map_or_else(|| sent.pack(rank), Ok)?);
            }
            _ => meeting.leave(&self.comm, sent.pack(rank)?),
        }
        match &self.reduction {
            Some(reduction) if matches!(self.pattern, Scan | Exscan) => {
                reduction.extend_prefixes(rank, &meeting).await?
            }
            Some(reduction) => reduction.total_if_complete(rank, &self.comm, &meeting).await?,
            None => {}
        }
        Ok(meeting)
    }

    fn tell_of_start(&self, rank: &Rank, meeting: &Meeting, request: Option<u32>) {
        let sent = self.sent.as_ref().filter(|_| !self.is_in_place || self.received.is_none());
        for (blocks, writes) in [(sent, false), (self.received.as_ref(), true)] {
            blocks.inspect(|blocks| {
                blocks.for_each_piece(|buffer| {
                    rank.notice(|| Event::Using { request, buffer, writes })
                })
            });
        }
        let hears = || match (self.pattern, &self.received) {
            (Barrier | Agreement, _) => self.comm.peers.clone(),
            (_, None) => 0..0,
            (_, Some(Blocks::One(whole) | Blocks::Even { whole, .. })) if whole.bytes == 0 => 0..0,
            (Bcast | Scatter | Scatterv, _) => self.root.map_or(0..0, |root| root..root + 1),
            (Scan | Exscan, _) => 0..self.comm.seat,
            _ => self.comm.peers.clone(),
        };
        rank.tell_of_meeting(meeting, &self.comm, hears, request);
    }

    fn take_result(&self, rank: &Rank, meeting: &Meeting) -> Result {
        if self.is_direct() {
            return self.take_back_buffers(rank, meeting);
        }
        let (Some(received), comm) = (&self.received, &self.comm) else { return Ok(()) };
        let (peers, their_side) = (comm.peers.clone(), usize::from(comm.peers.start > 0));
        let own = match self.pattern {
            Gather | Gatherv => {
                let skipped = self.sent.is_none().then_some(comm.seat);
                return received.unpack(rank, meeting, peers, skipped, |part| &part.data);
            }
            Allgather | Allgatherv => {
                return self.take_all_parts(rank, meeting, received, their_side);
            }
            Alltoall | Alltoallv => {
                return received
                    .unpack(rank, meeting, peers, None, |part| part.piece(comm.rank, comm.size));
            }
            Neighbours => return Ok(()),
            _ => received.of(comm.rank)?,
        };
        if own.bytes == 0 {
            return Ok(());
        }
        match self.pattern {
            Scatter | Scatterv => rank.unpack(&own, meeting.result(0)?.piece(comm.rank, comm.size)),
            Scan | Exscan => rank
                .unpack(&own, &meeting.part(comm.rank - u32::from(self.pattern == Exscan))?.data),
            ReduceScatter => {
                let start = received
                    .sums()
                    .map_or(own.bytes * u64::from(comm.rank), |sums| sums[comm.rank as usize]);
                let piece = meeting
                    .result(their_side)?
                    .data
                    .get(start as usize..(start + own.bytes) as usize);
                rank.unpack(
                    &own,
                    piece.ok_or_else(|| error!(ERR_OTHER, "the ranks' counts do not agree"))?,
                )
            }
            Bcast => {
                let data = &meeting.result(0)?.data;
                ensure!(
                    data.len() as u64 >= own.bytes,
                    ERR_OTHER,
                    "the root sent {} bytes, and not {}",
                    data.len(),
                    own.bytes
                );
                rank.unpack(&own, data)
            }
            _ => rank.unpack(&own, &meeting.result(their_side)?.data),
        }
    }

    /// Joined once, even blocks are one copy for each rank.
    fn take_all_parts(
        &self,
        rank: &Rank,
        meeting: &Meeting,
        received: &Blocks,
        side: usize,
    ) -> Result {
        let peers = self.comm.peers.clone();
        if let Blocks::Even { whole, .. } = received {
            if whole.bytes == 0 {
                return Ok(());
            }
            if meeting.results[side].get().is_none() {
                let mut joined = Part::default();
                peers.clone().try_for_each(|seat| {
                    meeting.part(seat).map(|part| joined.data.extend(&part.data))
                })?;
                let _ = meeting.results[side].set(joined);
            }
            if meeting.result(side)?.data.len() as u64 == whole.bytes {
                return rank.unpack(whole, &meeting.result(side)?.data);
            }
        }
        received.unpack(rank, meeting, peers, None, |part| &part.data)
    }

    /// Another strand takes it from here, and completes the request.
    pub(crate) async fn start(self: &Rc<Self>, rank: &Rank, request: u32) -> Result<Rc<Meeting>> {
        rank.keep_pace(&self.comm).await;
        let (plan, meeting) = (self.clone(), self.bring(rank, Some(request)).await?);
        let shared = meeting.clone();
        rank.in_background(request, async move |rank| {
            plan.take_time(rank, &shared, true).await?;
            rank.stay_if_held(&shared).await;
            if let Some(received) = plan.received.as_ref().filter(|_| rank.world.observer.is_some())
            {
                received.for_each_piece(|buffer| rank.notice(|| Event::Filling(buffer)));
            }
            plan.take_result(rank, &shared)
        });
        Ok(meeting)
    }
}

impl Rank {
    pub(crate) async fn start_collective(&self, plan: Plan, request: Pointer<u32>) -> Result {
        self.start_plan(plan, request).await.map(drop)
    }

    pub(crate) async fn start_plan(
        &self,
        plan: Plan,
        request: Pointer<u32>,
    ) -> Result<Rc<Meeting>> {
        ensure!(request.address != 0, ERR_ARG, "the request is a null pointer");
        let number =
            self.traffic().requests.insert(Request::other(self.id, Some(plan.comm.clone())));
        let meeting = Rc::new(plan).start(self, number).await;
        let meeting = meeting.inspect_err(|_| _ = self.traffic().requests.remove(number))?;
        self.give_request(number, request).map(|()| meeting)
    }

    /// Persistent ones may be started in any order, so each has a context of its own.
    pub(crate) async fn keep_collective(&self, plan: Plan, request: Pointer<u32>) -> Result {
        let (meeting, comm) =
            (self.join_next(plan.function, &plan.comm, plan.root)?, plan.comm.clone());
        let context = meeting.once(|| Ok(self.world.context_like(&comm.context)))?;
        let mut own = Comm::new(Rc::clone(&context), comm.seat);
        own.topology = comm.topology.clone();
        let special = Special::Collective(Rc::new(Plan { comm: Rc::new(own), ..plan }));
        self.keep(Request::other(self.id, Some(comm)), Some(special), request)
    }
}
