//! The messages that a collective's algorithm is made of. Most have sizes, but no data.

use raddle_datatypes::Typing;

use super::Meeting;
use crate::buffer::Buffer;
use crate::comm::{Comm, Lane};
use crate::errors::Result;
use crate::observer::Event;
use crate::rank::{Park, Rank};
use crate::traffic::{Data, Envelope, Mode, Outgoing, Request, Role, Status};

/// Peers are seats of the communicator, counted from `first`.
#[derive(Clone, Copy)]
pub(crate) struct Steps<'a> {
    pub(super) rank: &'a Rank,
    comm: &'a Comm,
    first: u32,
    pub(super) own: u32,
    pub(super) size: u32,
    context: u32,
    tag: i32,
    /// Whether the observer needs nothing more.
    is_told: bool,
}

impl<'a> Steps<'a> {
    pub(crate) fn new(rank: &'a Rank, comm: &'a Comm, lane: Lane, tag: i32) -> Self {
        let (context, size) =
            (comm.context.number + lane as u32, comm.context.seats.members.len() as u32);
        Self {
            rank,
            comm,
            first: 0,
            own: comm.seat,
            size,
            context,
            tag,
            is_told: !rank.world.tells_of_collectives,
        }
    }

    /// The tag keeps it apart from other collectives that are under way.
    pub(crate) fn all(rank: &'a Rank, comm: &'a Comm, meeting: &Meeting) -> Self {
        Self::new(rank, comm, Lane::Collective, meeting.number as i32 & i32::MAX)
    }

    pub(super) fn own_group(self) -> Self {
        Self {
            first: self.comm.own_seats().start,
            own: self.comm.rank,
            size: self.comm.size,
            ..self
        }
    }

    pub(super) fn told(self, is_told: bool) -> Self {
        Self { is_told: self.is_told || is_told, ..self }
    }

    #[inline(always)]
    fn notice<'b>(&self, event: impl FnOnce() -> Event<'b>) {
        if !self.is_told {
            self.rank.notice(event);
        }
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
        Envelope { context: self.context, source: (self.first + source) as i32, tag: self.tag }
    }

    #[inline(always)]
    fn member(&self, peer: u32) -> u32 {
        self.comm.context.seats.members[(self.first + peer) as usize]
    }

    #[inline(always)]
    fn request(&self, role: Role, peer: u32, buffer: Buffer) -> Request {
        Request::new(self.rank.id, role, None, self.member(peer) as i32, 0, buffer)
    }

    #[inline(always)]
    pub(crate) fn post_receive(&self, from: u32, buffer: Buffer) -> Result<u32> {
        let mut traffic = self.rank.traffic();
        let request = traffic.requests.insert(self.request(Role::Receive, from, buffer));
        self.notice(|| Event::Receiving {
            request,
            pattern: Some(self.envelope(from)),
            buffer: &traffic.requests[request].buffer,
        });
        traffic.receive(self.rank.id, self.envelope(from), request).map(|()| request)
    }

    /// A send must be paid for first.
    #[inline(always)]
    fn pay(&self, to: u32, bytes: u64) -> Park {
        self.rank.pay_for_send(self.member(to), Mode::Standard, bytes, true);
        self.rank.catch_up()
    }

    /// Returns the request to wait for, if there is one.
    #[inline(always)]
    fn post_send(&self, to: u32, bytes: u64, buffer: Option<&Buffer>) -> Result<Option<u32>> {
        let mut traffic = self.rank.traffic();
        let path = traffic.path(self.rank.id, self.member(to));
        let request = (!traffic.detaches(path, Mode::Standard, bytes)).then(|| {
            let buffer = buffer.cloned().unwrap_or_default();
            traffic.requests.insert(self.request(Role::Send(Mode::Standard), to, buffer))
        });
        let (source, destination, envelope) =
            (self.rank.id, self.member(to), self.envelope(self.own));
        if !self.is_told {
            let (message, mode, buffer) =
                (traffic.next_message(), Mode::Standard, &Buffer::run(0, bytes));
            self.rank.notice(|| Event::Sending {
                request,
                message,
                peer: destination,
                envelope,
                mode,
                buffer,
            });
        }
        let data = buffer.map_or(Data::Hollow(bytes), Data::In);
        traffic.send(Outgoing { source, destination, envelope, data, request })?;
        Ok(request)
    }

    #[inline(always)]
    pub(crate) fn conclude(&self, request: u32) {
        let Request { role, peer, status, .. } = self.rank.traffic().requests.remove(request);
        self.rank.pay_for_receive(status);
        self.notice(|| match role {
            Role::Receive => Event::Received {
                request,
                peer: peer as u32,
                envelope: Envelope { context: self.context, source: status.source, tag: self.tag },
                bytes: status.bytes,
            },
            _ => Event::Finished { request },
        });
    }

    /// Returns a receive's buffer and status, if its message was of another size or datatype.
    async fn finish(&self, requests: Vec<u32>, has_data: bool) -> Option<(Buffer, Status)> {
        self.rank.respect_backlog().await;
        self.rank.wait_for(requests.iter().copied()).await;
        let misfit = requests.iter().filter(|_| has_data).find_map(|&number| {
            let Request { role, buffer, status, .. } = &self.rank.traffic().requests[number];
            let differs = || {
                Typing::Uniform(status.letter).difference(buffer.typing(), status.bytes).is_some()
            };
            (*role == Role::Receive && (status.bytes != buffer.bytes || differs()))
                .then(|| (buffer.clone(), *status))
        });
        requests.into_iter().for_each(|request| self.conclude(request));
        self.rank.catch_up().await;
        misfit
    }

    /// All at once, but for null peers.
    pub(super) async fn with_data(
        &self,
        sends: Vec<(i32, Buffer)>,
        receives: Vec<(i32, Buffer)>,
        meeting: &Meeting,
    ) -> Result {
        let is_real = |entry: &(i32, Buffer)| entry.0 >= 0;
        let posted = receives
            .into_iter()
            .filter(is_real)
            .map(|(from, buffer)| self.post_receive(from as u32, buffer));
        let mut requests = posted.collect::<Result<Vec<_>>>()?;
        for (to, buffer) in sends.into_iter().filter(is_real) {
            self.pay(to as u32, buffer.bytes).await;
            requests.extend(self.post_send(to as u32, buffer.bytes, Some(&buffer))?);
        }
        let Some((buffer, Status { source, bytes, letter, .. })) =
            self.finish(requests, true).await
        else {
            return Ok(());
        };
        let ours = format!(
            "{} to receive {buffer} from rank {}",
            meeting.terms.function.name(),
            self.member(source as u32)
        );
        Err(meeting.mismatch(
            self.rank,
            self.comm,
            ours,
            None,
            format!("it to send {bytes} bytes of {letter}"),
        ))
    }

    /// A send and a receive at once, either of which may be missing.
    async fn step(&self, send: Option<(u32, u64)>, from: Option<u32>) -> Result {
        let mut requests =
            [from.map(|from| self.post_receive(from, Buffer::default())).transpose()?, None];
        if let Some((to, bytes)) = send {
            self.pay(to, bytes).await;
            requests[1] = self.post_send(to, bytes, None)?;
            self.rank.respect_backlog().await;
        }
        self.rank.wait_for(requests.into_iter().flatten()).await;
        requests.into_iter().flatten().for_each(|request| self.conclude(request));
        self.rank.catch_up().await;
        Ok(())
    }

    /// An empty message that nothing waits for.
    pub(crate) async fn signal(&self, to: u32) -> Result {
        self.pay(to, 0).await;
        if let Some(request) = self.post_send(to, 0, None)? {
            self.rank.traffic().requests[request].is_freed = true;
        }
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
            .map(|(from, _)| self.post_receive(from, Buffer::default()))
            .collect::<Result<Vec<_>>>()?;
        for (to, bytes) in sends.filter(is_needed) {
            self.pay(to, bytes).await;
            requests.extend(self.post_send(to, bytes, None)?);
        }
        self.finish(requests, false).await;
        Ok(())
    }
}
