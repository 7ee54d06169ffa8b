//! Partitioned messages. As in MPICH, the whole of one leaves when its last partition is ready.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use raddle_mpi_table::constants::PROC_NULL;

use super::{Comm, Handle, Int, Special};
use crate::arguments::natural;
use crate::collectives::Appointment;
use crate::comm::Lane;
use crate::errors::Result;
use crate::observer::Event;
use crate::rank::Rank;
use crate::traffic::{Mode, Request, Role, Stage, Status};

const LANE: u32 = Lane::Partitioned as u32;

pub(crate) struct Partitions {
    are_ready: RefCell<Vec<bool>>,
    missing: Cell<usize>,
    /// The program's. The request has one that no other pair of requests shares.
    tag: i32,
}

impl Partitions {
    pub(super) fn start(&self, rank: &Rank, number: u32) -> Result {
        self.are_ready.borrow_mut().fill(false);
        self.missing.set(self.are_ready.borrow().len());
        rank.notice(|| Event::Other("a partitioned message"));
        self.go_on(rank, number)
    }

    fn go_on(&self, rank: &Rank, number: u32) -> Result {
        rank.note_progress();
        let mut traffic = rank.traffic();
        let request = &mut traffic.requests[number];
        match request.role {
            Role::Send(_) if self.missing.get() > 0 => Ok(()),
            _ if request.peer == PROC_NULL => {
                request.status = Status::FROM_NOBODY;
                traffic.complete(number);
                Ok(())
            }
            Role::Send(_) => rank.post_send(&mut traffic, number, LANE, None),
            _ => rank.post_receive(&mut traffic, number, LANE),
        }
    }

    pub(crate) fn tag(&self) -> i32 {
        self.tag
    }

    /// Of a send that has been started: how many are not ready yet.
    pub(crate) fn missing(&self) -> usize {
        self.missing.get()
    }
}

impl Request {
    pub(crate) fn partitions(&self) -> Option<&Rc<Partitions>> {
        match self.extra.as_ref()?.special.as_ref()? {
            Special::Partitioned(partitions) => Some(partitions),
            _ => None,
        }
    }
}

impl Rank {
    /// Sends and receives pair up in the order in which they are made.
    fn partition(
        &self,
        role: Role,
        (address, partitions, each, datatype): (u64, i32, i64, u32),
        peer: i32,
        tag: i32,
        comm: Comm,
        handle: Handle,
    ) -> Result {
        let partitions = natural(partitions, "the number of partitions")?;
        ensure!(tag >= 0, ERR_TAG, "the tag is {tag}");
        let other = (peer != PROC_NULL)
            .then(|| comm.check_rank(peer))
            .transpose()?
            .map(|peer| comm.member(peer));
        let context = comm.context.number + LANE;
        let mut request = self.describe_request(
            role,
            (address, each.saturating_mul(partitions as i64), datatype),
            peer,
            tag,
            comm,
        )?;
        if let Some(other) = other {
            let is_receive = role == Role::Receive;
            let parties =
                if is_receive { [other, self.id] } else { [self.id, other] }.map(|id| id as usize);
            let appointment = Appointment { context, parties, tag: tag.to_ne_bytes().into() };
            request.tag = *self.keep_appointment(appointment, is_receive.into(), 2, || {
                (self.world.new_number() / 4) as i32
            });
        }
        let partitions = Partitions {
            are_ready: RefCell::new(vec![false; partitions]),
            missing: Cell::new(0),
            tag,
        };
        self.keep(request, Some(Special::Partitioned(Rc::new(partitions))), handle)
    }

    fn partitions(&self, handle: u32, is_receive: bool) -> Result<(u32, Rc<Partitions>)> {
        let number = self.existing_request(handle)?;
        let request = &self.traffic().requests[number];
        match request.partitions() {
            Some(partitions) if (request.role == Role::Receive) == is_receive => {
                Ok((number, partitions.clone()))
            }
            _ => Err(error!(ERR_REQUEST, "it is not a partitioned request of that kind")),
        }
    }

    fn make_ready(&self, handle: u32, ready: impl Iterator<Item = i32>) -> Result {
        let (number, partitions) = self.partitions(handle, false)?;
        for partition in ready {
            ensure!(
                self.traffic().requests[number].stage == Stage::Pending,
                ERR_REQUEST,
                "the request is not started"
            );
            let was_ready = partitions
                .are_ready
                .borrow_mut()
                .get_mut(partition as usize)
                .map(|flag| std::mem::replace(flag, true));
            ensure!(
                was_ready == Some(false),
                ERR_OTHER,
                "partition {partition} does not exist, or is ready already"
            );
            partitions.missing.set(partitions.missing.get() - 1);
            partitions.go_on(self, number)?;
        }
        Ok(())
    }
}

pub(crate) fn psend_init(
    rank: &Rank,
    buffer: u64,
    partitions: i32,
    each: i64,
    datatype: u32,
    peer: i32,
    tag: i32,
    comm: Comm,
    _: u32,
    request: Handle,
) -> Result {
    rank.partition(
        Role::Send(Mode::Standard),
        (buffer, partitions, each, datatype),
        peer,
        tag,
        comm,
        request,
    )
}

pub(crate) fn precv_init(
    rank: &Rank,
    buffer: u64,
    partitions: i32,
    each: i64,
    datatype: u32,
    peer: i32,
    tag: i32,
    comm: Comm,
    _: u32,
    request: Handle,
) -> Result {
    rank.partition(Role::Receive, (buffer, partitions, each, datatype), peer, tag, comm, request)
}

pub(crate) async fn pready(rank: &Rank, partition: i32, request: u32) -> Result {
    pready_range(rank, partition, partition, request).await
}

pub(crate) async fn pready_range(rank: &Rank, first: i32, last: i32, request: u32) -> Result {
    rank.make_ready(request, first..=last)
}

pub(crate) async fn pready_list(rank: &Rank, count: i32, partitions: Int, request: u32) -> Result {
    rank.make_ready(request, rank.get_all(partitions, natural(count, "the count")?)?.into_iter())
}

pub(crate) async fn parrived(rank: &Rank, request: u32, partition: i32, flag: Int) -> Result {
    if request == raddle_mpi_table::handles::REQUEST_NULL {
        return rank.set(flag, 1);
    }
    let (number, partitions) = rank.partitions(request, true)?;
    ensure!(
        (partition as usize) < partitions.are_ready.borrow().len(),
        ERR_OTHER,
        "there is no partition {partition}"
    );
    rank.set(flag, rank.test_for(|| rank.stage_of(number) != Stage::Pending).await.into())
}
