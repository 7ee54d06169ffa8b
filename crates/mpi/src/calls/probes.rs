//! Probes, and the receives of matched ones.

use raddle_mpi_table::constants::PROC_NULL;
use raddle_mpi_table::handles::{MESSAGE_NO_PROC, MESSAGE_NULL, Object};

use super::{Comm, Handle, Int, StatusPointer, check_envelope};
use crate::errors::Result;
use crate::observer::Event;
use crate::rank::{Park, Rank};
use crate::traffic::{Envelope, Probe, Request, Role, Status};

impl Rank {
    /// Returns whether it found a message. With somewhere to put its handle, it takes the message.
    async fn look(
        &self,
        probe: Probe,
        blocks: bool,
        message: Option<Handle>,
        pointer: StatusPointer,
    ) -> Result<bool> {
        let Probe { comm, source, tag } = &probe;
        check_envelope(Role::Receive, *source, *tag, comm)?;
        if *source == PROC_NULL {
            message.map_or(Ok(()), |message| self.set(message, MESSAGE_NO_PROC))?;
            return self.set_status(pointer, Status::FROM_NOBODY).map(|()| true);
        }
        let envelope = Envelope { context: comm.context.number, source: *source, tag: *tag };
        let steered = self.steered(envelope);
        let find = || self.traffic().probe(self.id, steered, message.is_some());
        let (number, status) = loop {
            let found = if blocks {
                find()
            } else {
                self.try_twice(self.world.model.probe_step, find).await
            };
            if let Some(found) = found {
                break found;
            }
            self.traffic().note_probe(self.id, probe.clone(), blocks.then_some(self.strand));
            if !blocks {
                return Ok(false);
            }
            Park(true).await;
        };
        self.notice(|| Event::Probed { message: number, pattern: envelope });
        if let Some(message) = message {
            let handle =
                self.register(Object::Message, |all| &mut all.matched, (number, comm.clone()))?;
            self.set(message, handle)?;
        }
        self.set_status(pointer, status).map(|()| true)
    }

    fn receive_matched(
        &self,
        address: u64,
        count: i64,
        datatype: u32,
        message: Handle,
    ) -> Result<u32> {
        let (buffer, handle) = (self.buffer(address, count, datatype)?, self.get(message)?);
        let matched = self.unregister(|all| &mut all.matched, handle);
        ensure!(
            matched.is_some() || handle == MESSAGE_NO_PROC,
            ERR_REQUEST,
            "the message is null, or has been received"
        );
        self.set(message, MESSAGE_NULL)?;
        self.note_progress();
        let (number, comm) = matched.unzip();
        let request = Request::new(
            self.id,
            Role::Receive,
            comm.or(Some(self.comm_world.clone())),
            PROC_NULL,
            0,
            buffer,
        );
        let mut traffic = self.traffic();
        let request = traffic.requests.insert(Request { status: Status::FROM_NOBODY, ..request });
        match number {
            Some(number) => {
                self.notice(|| Event::Receiving {
                    request,
                    pattern: None,
                    buffer: &traffic.requests[request].buffer,
                });
                traffic.accept(number, request)?
            }
            None => traffic.complete(request),
        }
        Ok(request)
    }
}

pub(crate) async fn probe(
    rank: &Rank,
    source: i32,
    tag: i32,
    comm: Comm,
    status: StatusPointer,
) -> Result {
    rank.look(Probe { comm, source, tag }, true, None, status).await.map(drop)
}

pub(crate) async fn iprobe(
    rank: &Rank,
    source: i32,
    tag: i32,
    comm: Comm,
    flag: Int,
    status: StatusPointer,
) -> Result {
    rank.set(flag, rank.look(Probe { comm, source, tag }, false, None, status).await?.into())
}

pub(crate) async fn mprobe(
    rank: &Rank,
    source: i32,
    tag: i32,
    comm: Comm,
    message: Handle,
    status: StatusPointer,
) -> Result {
    rank.look(Probe { comm, source, tag }, true, Some(message), status).await.map(drop)
}

pub(crate) async fn improbe(
    rank: &Rank,
    source: i32,
    tag: i32,
    comm: Comm,
    flag: Int,
    message: Handle,
    status: StatusPointer,
) -> Result {
    rank.set(
        flag,
        rank.look(Probe { comm, source, tag }, false, Some(message), status).await?.into(),
    )
}

pub(crate) async fn mrecv(
    rank: &Rank,
    buffer: u64,
    count: i64,
    datatype: u32,
    message: Handle,
    status: StatusPointer,
) -> Result {
    let number = rank.receive_matched(buffer, count, datatype, message)?;
    rank.wait_for([number]).await;
    rank.conclude(number, status)
}

pub(crate) async fn imrecv(
    rank: &Rank,
    buffer: u64,
    count: i64,
    datatype: u32,
    message: Handle,
    request: Handle,
) -> Result {
    rank.give_request(rank.receive_matched(buffer, count, datatype, message)?, request)
}
