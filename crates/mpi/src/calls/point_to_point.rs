//! Starting sends and receives.

use raddle_mpi_table::constants::{ANY_SOURCE, ANY_TAG, BSEND_OVERHEAD, PROC_NULL, REQUEST_NULL};
use raddle_platform::{BySize, Overhead};

use super::{Comm, Handle, Int, Long, StatusPointer};
use crate::arguments::natural;
use crate::buffer::Buffer;
use crate::errors::Result;
use crate::handles::Kind;
use crate::rank::{Park, Rank};
use crate::traffic::{Data, Envelope, Mode, Outgoing, Request, Role, Stage, Status, Traffic};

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

impl Rank<'_> {
    #[inline(always)]
    fn request(
        &self,
        role: Role,
        (address, count, datatype): (u64, i32, u32),
        peer: i32,
        tag: i32,
        comm: Comm,
    ) -> Result<u32> {
        check_envelope(role, peer, tag, &comm)?;
        let buffer = self.buffer(address, count, datatype)?;
        Ok(self.traffic().requests.insert(Request::new(
            self.id,
            role,
            Some(comm),
            peer,
            tag,
            buffer,
        )))
    }

    #[inline]
    pub(super) fn give_request(&self, number: u32, request: Handle) -> Result {
        self.set(request, Kind::<REQUEST_NULL>::handle(number)?)
    }

    #[inline]
    pub(crate) fn pay(&self, overhead: &BySize<Overhead>, bytes: u64) {
        let Overhead { seconds, seconds_per_byte } = overhead.at(bytes);
        self.spend_on_transfer(seconds + seconds_per_byte * bytes as f64);
    }

    /// The time that the sender spends before a message leaves, as SimGrid counts it.
    #[inline]
    pub(crate) fn pay_for_send(&self, mode: Mode, bytes: u64, is_blocking: bool) {
        let model = &self.world.model;
        if !is_blocking {
            self.pay(&model.isend_overhead, bytes);
        } else if mode != Mode::Standard || bytes < model.detached_below {
            self.pay(&model.send_overhead, bytes);
        }
    }

    #[inline]
    pub(crate) fn respect_backlog(&self) -> Park {
        Park(self.traffic().holds_back(self.id))
    }

    /// A request must be paid for, and then activated once the rank has caught up.
    #[inline(always)]
    fn pay_for(&self, number: u32, is_blocking: bool) -> Park {
        let (role, peer, bytes) = {
            let request = &self.traffic().requests[number];
            (request.role, request.peer, request.buffer.bytes)
        };
        match role {
            Role::Send(mode) if peer != PROC_NULL => self.pay_for_send(mode, bytes, is_blocking),
            _ => {}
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
            Role::Receive => self.post_receive(&mut traffic, number),
            Role::Send(Mode::Buffered)
                if request.buffer.bytes + BSEND_OVERHEAD > self.attached_bytes() =>
            {
                let (needed, room) = (request.buffer.bytes + BSEND_OVERHEAD, self.attached_bytes());
                request.stage = Stage::Inactive;
                if !request.is_persistent {
                    traffic.requests.remove(number);
                }
                Err(error!(
                    ERR_BUFFER,
                    "the message needs {needed} bytes of attached buffer, and there are {room}"
                ))
            }
            Role::Send(mode) => self.post_send(&mut traffic, number, mode),
        }
    }

    #[inline]
    fn post_receive(&self, traffic: &mut Traffic, number: u32) -> Result {
        let Request { comm, peer, tag, .. } = &traffic.requests[number];
        let context = comm.as_ref().expect("it is the program's").context.number;
        let envelope = Envelope { context, source: *peer, tag: *tag };
        traffic.receive(self.id, envelope, number)
    }

    #[inline]
    fn post_send(&self, traffic: &mut Traffic, number: u32, mode: Mode) -> Result {
        let Request { comm, peer, tag, buffer, .. } = &traffic.requests[number];
        let (comm, buffer) = (comm.as_ref().expect("it is the program's"), buffer.clone());
        let envelope =
            Envelope { context: comm.context.number, source: comm.rank as i32, tag: *tag };
        let destination = comm.member(*peer as u32);
        let request = (!traffic.detaches(mode, buffer.bytes)).then_some(number);
        if request.is_none() {
            traffic.complete(number);
        }
        traffic.send(Outgoing {
            source: self.id,
            destination,
            envelope,
            data: Data::In(&buffer),
            request,
        })
    }

    /// The data is kept elsewhere, so each message only has to fit by itself.
    fn attached_bytes(&self) -> u64 {
        self.objects().attached.map_or(0, |(_, size)| size as u64)
    }

    async fn exchange(&self, send: u32, receive: u32, status: StatusPointer) -> Result {
        self.activate(receive)?;
        begin!(self, send, false);
        self.wait_for([send, receive]).await;
        self.traffic().requests.remove(send);
        self.conclude(receive, status)
    }
}

/// The three forms of each mode: blocking, nonblocking and persistent.
macro_rules! forms {
    ($($role:ident: $blocking:ident $nonblocking:ident $persistent:ident;)*) => {$(
        #[inline(always)]
        pub(crate) async fn $blocking(rank: &Rank<'_>, buffer: u64, count: i32, datatype: u32, peer: i32, tag: i32, comm: Comm) -> Result {
            let number = rank.request($role, (buffer, count, datatype), peer, tag, comm)?;
            begin!(rank, number, true);
            rank.wait_for([number]).await;
            rank.traffic().requests.remove(number);
            Ok(())
        }

        forms!($role: $nonblocking $persistent);
    )*};
    ($role:ident: $nonblocking:ident $persistent:ident) => {
        #[inline(always)]
        pub(crate) async fn $nonblocking(rank: &Rank<'_>, buffer: u64, count: i32, datatype: u32, peer: i32, tag: i32, comm: Comm, request: Handle) -> Result {
            ensure!(request.address != 0, ERR_ARG, "the request is a null pointer");
            let number = rank.request($role, (buffer, count, datatype), peer, tag, comm)?;
            begin!(rank, number, false);
            rank.give_request(number, request)
        }

        pub(crate) fn $persistent(rank: &Rank, buffer: u64, count: i32, datatype: u32, peer: i32, tag: i32, comm: Comm, request: Handle) -> Result {
            let number = rank.request($role, (buffer, count, datatype), peer, tag, comm)?;
            let made = &mut rank.traffic().requests[number];
            (made.stage, made.is_persistent) = (Stage::Inactive, true);
            rank.give_request(number, request)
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
    rank: &Rank<'_>,
    buffer: u64,
    count: i32,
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
    rank: &Rank<'_>,
    sent: u64,
    sent_count: i32,
    sent_type: u32,
    destination: i32,
    sent_tag: i32,
    buffer: u64,
    count: i32,
    datatype: u32,
    source: i32,
    tag: i32,
    comm: Comm,
    status: StatusPointer,
) -> Result {
    let send =
        rank.request(STANDARD, (sent, sent_count, sent_type), destination, sent_tag, comm.clone())?;
    let receive = rank.request(RECEIVE, (buffer, count, datatype), source, tag, comm);
    rank.exchange(send, receive.inspect_err(|_| _ = rank.traffic().requests.remove(send))?, status)
        .await
}

pub(crate) async fn sendrecv_replace(
    rank: &Rank<'_>,
    buffer: u64,
    count: i32,
    datatype: u32,
    destination: i32,
    sent_tag: i32,
    source: i32,
    tag: i32,
    comm: Comm,
    status: StatusPointer,
) -> Result {
    check_envelope(STANDARD, destination, sent_tag, &comm)?;
    check_envelope(RECEIVE, source, tag, &comm)?;
    let packed = rank.pack(&rank.buffer(buffer, count, datatype)?)?;
    let (copy, bytes) = (rank.scratch(&packed).await?, packed.len() as u64);
    drop(packed);
    let send = Request::new(
        rank.id,
        STANDARD,
        Some(comm.clone()),
        destination,
        sent_tag,
        Buffer::run(copy, bytes),
    );
    let send = rank.traffic().requests.insert(send);
    let outcome = rank
        .exchange(
            send,
            rank.request(RECEIVE, (buffer, count, datatype), source, tag, comm)?,
            status,
        )
        .await;
    rank.free(copy).await;
    outcome
}

pub(crate) async fn start(rank: &Rank<'_>, request: Handle) -> Result {
    startall(rank, 1, request).await
}

pub(crate) async fn startall(rank: &Rank<'_>, count: i32, requests: Handle) -> Result {
    for handle in rank.get_all(requests, natural(count, "the count")?)? {
        let number = rank.existing_request(handle)?;
        let comm = {
            let request = &mut rank.traffic().requests[number];
            ensure!(
                request.stage == Stage::Inactive,
                ERR_REQUEST,
                "the request is active, or is not persistent"
            );
            (request.stage, request.status) = (Stage::Pending, Status::EMPTY);
            request.comm.clone()
        };
        rank.pay_for(number, false).await;
        rank.activate(number).map_err(|error| error.on(comm))?;
        rank.respect_backlog().await;
    }
    Ok(())
}

pub(crate) fn buffer_attach(rank: &Rank, buffer: u64, size: i32) -> Result {
    natural(size, "the size")?;
    let attached = &mut rank.objects().attached;
    ensure!(attached.is_none(), ERR_BUFFER, "a buffer is attached already");
    *attached = Some((buffer, size));
    Ok(())
}

pub(crate) fn buffer_detach(rank: &Rank, buffer: Long, size: Int) -> Result {
    let (address, bytes) = rank.objects().attached.take().unwrap_or_default();
    rank.set(buffer, address as i64)?;
    rank.set(size, bytes)
}
