//! Starting sends and receives.

use std::rc::Rc;

use raddle_mpi_table::Function;
use raddle_mpi_table::constants::{ANY_SOURCE, ANY_TAG, PROC_NULL};
use raddle_mpi_table::handles::REQUEST_NULL;
use raddle_platform::{BySize, Overhead};

use super::{Comm, Handle, Special, StatusPointer, conclusion};
use crate::errors::Result;
use crate::handles::Kind;
use crate::observer::Event;
use crate::rank::{Park, Rank};
use crate::traffic::{
    Data, Envelope, Extra, Mode, Outgoing, Request, Role, Stage, Status, Traffic,
};

const STANDARD: Role = Role::Send(Mode::Standard);
const BUFFERED: Role = Role::Send(Mode::Buffered);
const SYNCHRONOUS: Role = Role::Send(Mode::Synchronous);

/// Starts a request. As a function it would be one more future to go through.
macro_rules! begin {
    ($rank:ident, $number:ident, $is_blocking:literal) => {
        $rank.pay_for($number, $is_blocking).await;
        $rank.activate($number)?;
        $rank.respect_backlog().await;
    };
}

#[inline]
pub(super) fn check_envelope(role: Role, peer: i32, tag: i32, comm: &Comm) -> Result {
    let is_receive = role == Role::Receive;
    ensure!(tag >= 0 || is_receive && tag == ANY_TAG, ERR_TAG, "the tag is {tag}");
    if peer == PROC_NULL || is_receive && peer == ANY_SOURCE {
        Ok(())
    } else {
        comm.check_rank(peer).map(drop)
    }
}

impl Rank {
    #[inline(always)]
    pub(super) fn describe_request(
        &self,
        role: Role,
        (address, count, datatype): (u64, i64, u32),
        peer: i32,
        tag: i32,
        comm: Comm,
    ) -> Result<Request> {
        check_envelope(role, peer, tag, &comm)?;
        Ok(Request::new(
            self.id,
            role,
            Some(comm),
            peer,
            tag,
            self.buffer(address, count, datatype)?,
        ))
    }

    #[inline(always)]
    fn request(
        &self,
        role: Role,
        data: (u64, i64, u32),
        peer: i32,
        tag: i32,
        comm: Comm,
    ) -> Result<u32> {
        let request = self.describe_request(role, data, peer, tag, comm)?;
        Ok(self.traffic().requests.insert(request))
    }

    #[inline]
    pub(crate) fn give_request(&self, number: u32, request: Handle) -> Result {
        self.notice(|| Event::Given { request: number });
        self.set(request, Kind::<REQUEST_NULL>::handle(number)?)
    }

    /// Gives the program a persistent request.
    pub(crate) fn keep(
        &self,
        request: Request,
        special: Option<Special>,
        handle: Handle,
    ) -> Result {
        let extra = special.is_some().then(|| Rc::new(Extra { special, ..Extra::default() }));
        let number = self.traffic().requests.insert(Request {
            stage: Stage::Inactive,
            is_persistent: true,
            extra,
            ..request
        });
        self.give_request(number, handle)
    }

    #[inline]
    pub(crate) fn pay_for_receive(&self, status: Status) {
        if let Some(path) = status.detached_on {
            self.pay(&self.world.model.on(path).receive_overhead, status.bytes);
        }
    }

    #[inline]
    pub(crate) fn pay(&self, overhead: &BySize<Overhead>, bytes: u64) {
        self.spend_on_transfer(overhead.at(bytes).of(bytes));
    }

    /// The time that the sender spends before a message leaves, as SimGrid counts it.
    #[inline]
    pub(crate) fn pay_for_send(&self, destination: u32, mode: Mode, bytes: u64, is_blocking: bool) {
        let costs = self.world.model.on(self.traffic().path(self.id, destination));
        if let Some(overhead) = &costs.exchange_overhead
            && self.traffic().is_exchanging(self.id)
        {
            self.pay(overhead, bytes);
        }
        if !is_blocking {
            self.pay(&costs.isend_overhead, bytes);
        } else if mode != Mode::Standard || bytes < costs.detached_below {
            self.pay(&costs.send_overhead, bytes);
        }
    }

    #[inline]
    pub(crate) fn respect_backlog(&self) -> Park {
        Park(self.strand == self.id && self.traffic().holds_back(self.id))
    }

    /// A request must be paid for, and then activated once the rank has caught up.
    #[inline(always)]
    fn pay_for(&self, number: u32, is_blocking: bool) -> Park {
        let send = match &self.traffic().requests[number] {
            Request { role: Role::Send(mode), comm: Some(comm), peer, buffer, .. }
                if *peer != PROC_NULL =>
            {
                Some((comm.member(*peer as u32), *mode, buffer.bytes))
            }
            _ => None,
        };
        if let Some((destination, mode, bytes)) = send {
            self.pay_for_send(destination, mode, bytes, is_blocking);
        }
        self.catch_up()
    }

    /// One that cannot be started is dropped, unless it is persistent.
    #[inline(always)]
    fn activate(&self, number: u32) -> Result {
        self.note_progress();
        let mut traffic = self.traffic();
        let request = &mut traffic.requests[number];
        match request.role {
            _ if request.peer == PROC_NULL => {
                request.status = Status::FROM_NOBODY;
                traffic.complete(number);
                Ok(())
            }
            Role::Send(mode) => {
                if mode == Mode::Buffered
                    && let Err(error) = self.check_attached(request)
                {
                    request.stage = Stage::Inactive;
                    if !request.is_persistent {
                        traffic.requests.remove(number);
                    }
                    return Err(error);
                }
                self.post_send(&mut traffic, number, 0, None)
            }
            _ => self.post_receive(&mut traffic, number, 0),
        }
    }

    /// `lane` is added to the context.
    #[inline]
    pub(super) fn post_receive(&self, traffic: &mut Traffic, number: u32, lane: u32) -> Result {
        let Request { comm, peer, tag, buffer, .. } = &traffic.requests[number];
        let context = comm.as_ref().expect("it is the program's").context.number + lane;
        let envelope = Envelope { context, source: *peer, tag: *tag };
        let steered = self.steered(envelope);
        self.notice(|| Event::Receiving { request: number, pattern: Some(envelope), buffer });
        traffic.receive(self.id, steered, number)
    }

    /// It sends its buffer, unless it is given the data.
    #[inline]
    pub(super) fn post_send(
        &self,
        traffic: &mut Traffic,
        number: u32,
        lane: u32,
        packed: Option<Vec<u8>>,
    ) -> Result {
        let Request { comm, peer, tag, buffer, role, .. } = &traffic.requests[number];
        let (comm, buffer) = (comm.as_ref().expect("it is the program's"), buffer.clone());
        let envelope =
            Envelope { context: comm.context.number + lane, source: comm.rank as i32, tag: *tag };
        let (destination, Role::Send(mode)) = (comm.member(*peer as u32), *role) else {
            unreachable!("it is a send")
        };
        self.notice(|| Event::Sending {
            request: Some(number),
            message: traffic.next_message(),
            peer: destination,
            envelope,
            mode,
            buffer: &buffer,
        });
        let is_buffered = self.gets_buffering().filter(|_| mode == Mode::Standard);
        let detaches = traffic.detaches(traffic.path(self.id, destination), mode, buffer.bytes);
        let request = (!is_buffered.unwrap_or(detaches)).then_some(number);
        if request.is_none() {
            traffic.complete(number);
        }
        let data = packed.map_or(Data::In(&buffer), Data::Packed);
        traffic.send(Outgoing { source: self.id, destination, envelope, data, request })
    }

    #[inline(always)]
    fn forget_send(&self, request: u32) {
        self.traffic().requests.remove(request);
        self.notice(|| Event::Finished { request });
    }

    /// Starts both, and returns their numbers. If it `replaces` the data, that is put aside first.
    #[inline(always)]
    async fn exchange(&self, send: Request, receive: Request, replaces: bool) -> Result<[u32; 2]> {
        let packed =
            (replaces && send.peer != PROC_NULL).then(|| self.pack(&send.buffer)).transpose()?;
        let [send, receive] =
            [send, receive].map(|request| self.traffic().requests.insert(request));
        self.activate(receive)?;
        self.pay_for(send, false).await;
        match packed {
            None => self.activate(send)?,
            packed => self.post_send(&mut self.traffic(), send, 0, packed)?,
        }
        self.respect_backlog().await;
        Ok([send, receive])
    }

    /// Gives the program one request for both.
    fn join(&self, [send, receive]: [u32; 2], comm: Comm, request: Handle) -> Result {
        let number = self.traffic().requests.insert(Request::other(self.id, Some(comm)));
        self.in_background(number, async move |rank| {
            rank.wait_for([send, receive]).await;
            rank.forget_send(send);
            let received = rank.traffic().requests.remove(receive);
            rank.notice(|| conclusion(receive, &received));
            rank.traffic().requests[number].status = received.status;
            received.check_length()
        });
        self.give_request(number, request)
    }

    /// For a persistent request.
    pub(super) async fn restart(&self, number: u32) -> Result {
        begin!(self, number, false);
        Ok(())
    }
}

/// The three forms of each mode: blocking, nonblocking and persistent.
macro_rules! forms {
    ($($role:ident: $blocking:ident $nonblocking:ident $persistent:ident;)*) => {$(
        #[inline(always)]
        pub(crate) async fn $blocking(rank: &Rank, buffer: u64, count: i64, datatype: u32, peer: i32, tag: i32, comm: Comm) -> Result {
            let number = rank.request($role, (buffer, count, datatype), peer, tag, comm)?;
            begin!(rank, number, true);
            rank.wait_for([number]).await;
            rank.forget_send(number);
            Ok(())
        }

        forms!($role: $nonblocking $persistent);
    )*};
    ($role:ident: $nonblocking:ident $persistent:ident) => {
        #[inline(always)]
        pub(crate) async fn $nonblocking(rank: &Rank, buffer: u64, count: i64, datatype: u32, peer: i32, tag: i32, comm: Comm, request: Handle) -> Result {
            ensure!(request.address != 0, ERR_ARG, "the request is a null pointer");
            let number = rank.request($role, (buffer, count, datatype), peer, tag, comm)?;
            begin!(rank, number, false);
            rank.give_request(number, request)
        }

        pub(crate) fn $persistent(rank: &Rank, buffer: u64, count: i64, datatype: u32, peer: i32, tag: i32, comm: Comm, request: Handle) -> Result {
            rank.keep(rank.describe_request($role, (buffer, count, datatype), peer, tag, comm)?, None, request)
        }
    };
}

const RECEIVE: Role = Role::Receive;

forms! {
    STANDARD: send isend send_init;
    BUFFERED: bsend ibsend bsend_init;
    SYNCHRONOUS: ssend issend ssend_init;
}
forms!(RECEIVE: irecv recv_init);

#[inline(always)]
pub(crate) async fn recv(
    rank: &Rank,
    buffer: u64,
    count: i64,
    datatype: u32,
    peer: i32,
    tag: i32,
    comm: Comm,
    status: StatusPointer,
) -> Result {
    let number = rank.request(RECEIVE, (buffer, count, datatype), peer, tag, comm)?;
    rank.activate(number)?;
    rank.wait_for([number]).await;
    rank.conclude(number, status)
}

#[inline(always)]
pub(crate) async fn sendrecv(
    rank: &Rank,
    sent: u64,
    sent_count: i64,
    sent_type: u32,
    destination: i32,
    sent_tag: i32,
    buffer: u64,
    count: i64,
    datatype: u32,
    source: i32,
    tag: i32,
    comm: Comm,
    status: StatusPointer,
) -> Result {
    let send = rank.describe_request(
        STANDARD,
        (sent, sent_count, sent_type),
        destination,
        sent_tag,
        comm.clone(),
    )?;
    let receive = rank.describe_request(RECEIVE, (buffer, count, datatype), source, tag, comm)?;
    let [send, receive] =
        rank.exchange(send, receive, rank.called() == Function::Sendrecv_replace).await?;
    rank.wait_for([send, receive]).await;
    rank.forget_send(send);
    rank.conclude(receive, status)
}

pub(crate) async fn sendrecv_replace(
    rank: &Rank,
    buffer: u64,
    count: i64,
    datatype: u32,
    destination: i32,
    sent_tag: i32,
    source: i32,
    tag: i32,
    comm: Comm,
    status: StatusPointer,
) -> Result {
    sendrecv(
        rank,
        buffer,
        count,
        datatype,
        destination,
        sent_tag,
        buffer,
        count,
        datatype,
        source,
        tag,
        comm,
        status,
    )
    .await
}

pub(crate) async fn isendrecv(
    rank: &Rank,
    sent: u64,
    sent_count: i64,
    sent_type: u32,
    destination: i32,
    sent_tag: i32,
    buffer: u64,
    count: i64,
    datatype: u32,
    source: i32,
    tag: i32,
    comm: Comm,
    request: Handle,
) -> Result {
    let send = rank.describe_request(
        STANDARD,
        (sent, sent_count, sent_type),
        destination,
        sent_tag,
        comm.clone(),
    )?;
    let receive =
        rank.describe_request(RECEIVE, (buffer, count, datatype), source, tag, comm.clone())?;
    rank.join(
        rank.exchange(send, receive, rank.called() == Function::Isendrecv_replace).await?,
        comm,
        request,
    )
}

pub(crate) async fn isendrecv_replace(
    rank: &Rank,
    buffer: u64,
    count: i64,
    datatype: u32,
    destination: i32,
    sent_tag: i32,
    source: i32,
    tag: i32,
    comm: Comm,
    request: Handle,
) -> Result {
    isendrecv(
        rank,
        buffer,
        count,
        datatype,
        destination,
        sent_tag,
        buffer,
        count,
        datatype,
        source,
        tag,
        comm,
        request,
    )
    .await
}
