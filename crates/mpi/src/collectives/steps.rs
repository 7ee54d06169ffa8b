//! The messages that a collective's algorithm is made of. They have sizes, but no data.

use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::errors::Result;
use crate::rank::{Park, Rank};
use crate::traffic::{Data, Envelope, Mode, Outgoing, Request, Role};

/// Peers are ranks of the communicator.
#[derive(Clone, Copy)]
pub(crate) struct Steps<'a, 'w> {
    pub(super) rank: &'a Rank<'w>,
    comm: &'a Comm,
    pub(super) own: u32,
    pub(super) size: u32,
}

impl<'a, 'w> Steps<'a, 'w> {
    pub(crate) fn new(rank: &'a Rank<'w>, comm: &'a Comm) -> Self {
        Self { rank, comm, own: comm.rank, size: comm.size }
    }

    /// The rank `distance` on from `start`, going round.
    #[inline]
    pub(super) fn after(&self, start: u32, distance: u32) -> u32 {
        if start + distance >= self.size { start + distance - self.size } else { start + distance }
    }

    #[inline]
    pub(super) fn before(&self, start: u32, distance: u32) -> u32 {
        self.after(start, self.size - distance)
    }

    #[inline(always)]
    fn envelope(&self, source: u32) -> Envelope {
        Envelope { context: self.comm.context.number + 1, source: source as i32, tag: 0 }
    }

    #[inline(always)]
    fn request(&self, role: Role, peer: u32) -> Request {
        Request::new(self.rank.id, role, None, self.comm.member(peer) as i32, 0, Buffer::default())
    }

    #[inline(always)]
    fn post_receive(&self, from: u32) -> Result<u32> {
        let mut traffic = self.rank.traffic();
        let request = traffic.requests.insert(self.request(Role::Receive, from));
        traffic.receive(self.rank.id, self.envelope(from), request).map(|()| request)
    }

    /// A send must be paid for first.
    #[inline(always)]
    fn pay(&self, bytes: u64) -> Park {
        self.rank.pay_for_send(Mode::Standard, bytes, true);
        self.rank.catch_up()
    }

    /// Returns the request to wait for, if there is one.
    #[inline(always)]
    fn post_send(&self, to: u32, bytes: u64) -> Result<Option<u32>> {
        let mut traffic = self.rank.traffic();
        let request = (!traffic.detaches(Mode::Standard, bytes))
            .then(|| traffic.requests.insert(self.request(Role::Send(Mode::Standard), to)));
        let (source, destination) = (self.rank.id, self.comm.member(to));
        traffic.send(Outgoing {
            source,
            destination,
            envelope: self.envelope(self.own),
            data: Data::Hollow(bytes),
            request,
        })?;
        Ok(request)
    }

    #[inline(always)]
    fn conclude(&self, request: u32) {
        let status = self.rank.traffic().requests.remove(request).status;
        if status.was_detached {
            self.rank.pay(&self.rank.world.model.receive_overhead, status.bytes);
        }
    }

    /// A send and a receive at once, either of which may be missing.
    async fn step(&self, send: Option<(u32, u64)>, from: Option<u32>) -> Result {
        let mut requests = [from.map(|from| self.post_receive(from)).transpose()?, None];
        if let Some((to, bytes)) = send {
            self.pay(bytes).await;
            requests[1] = self.post_send(to, bytes)?;
            self.rank.respect_backlog().await;
        }
        self.rank.wait_for(requests.into_iter().flatten()).await;
        requests.into_iter().flatten().for_each(|request| self.conclude(request));
        self.rank.catch_up().await;
        Ok(())
    }

    pub(super) fn send(&self, to: u32, bytes: u64) -> impl Future<Output = Result> {
        self.step(Some((to, bytes)), None)
    }

    pub(super) fn receive(&self, from: u32) -> impl Future<Output = Result> {
        self.step(None, Some(from))
    }

    pub(super) fn exchange(&self, to: u32, bytes: u64, from: u32) -> impl Future<Output = Result> {
        self.step(Some((to, bytes)), Some(from))
    }

    /// Empty messages are left out, as MPICH leaves them out.
    pub(crate) async fn all_at_once(
        &self,
        sends: impl Iterator<Item = (u32, u64)>,
        receives: impl Iterator<Item = (u32, u64)>,
    ) -> Result {
        let is_needed = |&(peer, bytes): &(u32, u64)| bytes > 0 && peer != self.own;
        let mut requests = receives
            .filter(is_needed)
            .map(|(from, _)| self.post_receive(from))
            .collect::<Result<Vec<_>>>()?;
        for (to, bytes) in sends.filter(is_needed) {
            self.pay(bytes).await;
            requests.extend(self.post_send(to, bytes)?);
        }
        self.rank.respect_backlog().await;
        self.rank.wait_for(requests.iter().copied()).await;
        requests.into_iter().for_each(|request| self.conclude(request));
        self.rank.catch_up().await;
        Ok(())
    }
}
