//! Waiting for requests, and testing them.

use raddle_mpi_table::Function;
use raddle_mpi_table::classes::ERR_IN_STATUS;
use raddle_mpi_table::constants::{PROC_NULL, UNDEFINED};
use raddle_mpi_table::handles::REQUEST_NULL;

use super::{Handle, Int, Special, StatusPointer};
use crate::arguments::count_of;
use crate::errors::Result;
use crate::handles::Kind;
use crate::observer::{Blame, Event};
use crate::rank::{Park, Rank};
use crate::traffic::{Envelope, Request, Role, Stage, Status};

/// The requests of one call.
struct List {
    pointer: Handle,
    handles: Vec<u32>,
}

impl List {
    fn numbers(&self) -> impl Iterator<Item = u32> + Clone {
        self.handles.iter().filter_map(|&handle| Kind::<REQUEST_NULL>::number(handle))
    }

    /// The positions of those that are at `stage`.
    fn at(&self, rank: &Rank, stage: Stage) -> impl Iterator<Item = usize> {
        let is_at = move |handle| {
            Kind::<REQUEST_NULL>::number(handle)
                .is_some_and(|number| rank.stage_of(number) == stage)
        };
        (0..self.handles.len()).filter(move |&position| is_at(self.handles[position]))
    }

    fn has(&self, rank: &Rank, stage: Stage) -> bool {
        self.at(rank, stage).next().is_some()
    }
}

pub(super) fn conclusion(number: u32, request: &Request) -> Event<'static> {
    let Status { source, tag, bytes, is_cancelled, .. } = request.status;
    match &request.comm {
        _ if is_cancelled => Event::Cancelled { request: number },
        Some(comm) if request.role == Role::Receive && source != PROC_NULL => {
            let envelope = Envelope { context: comm.context.number, source, tag };
            Event::Received { request: number, peer: comm.member(source as u32), envelope, bytes }
        }
        _ => Event::Finished { request: number },
    }
}

impl Rank {
    #[inline]
    pub(super) fn existing_request(&self, handle: u32) -> Result<u32> {
        let is_ours = |&number: &u32| {
            self.traffic().requests.get(number).is_some_and(|request| {
                request.owner == self.id && !request.is_freed && request.comm.is_some()
            })
        };
        let number = Kind::<REQUEST_NULL>::number(handle);
        number.filter(is_ours).ok_or_else(|| {
            error!(ERR_REQUEST, "the request is null, has completed, or is not a request")
                .blaming(number.map_or(Blame::Call, Blame::Request))
        })
    }

    /// Another thread may take a request while this one waits. It then counts as complete, so that the
    /// call goes on to find that its handle is stale.
    #[inline]
    pub(super) fn stage_of(&self, number: u32) -> Stage {
        self.traffic().requests.get(number).map_or(Stage::Complete, |request| request.stage)
    }

    fn list(&self, count: i32, pointer: Handle) -> Result<List> {
        let handles = self.get_all(pointer, count_of(count.into())?)?;
        handles
            .iter()
            .filter(|&&handle| handle != REQUEST_NULL)
            .try_for_each(|&handle| self.existing_request(handle).map(drop))?;
        Ok(List { pointer, handles })
    }

    #[inline(always)]
    pub(crate) fn wait_for(&self, requests: impl IntoIterator<Item = u32>) -> Park {
        Park(self.traffic().block_on(self.strand, requests, u32::MAX))
    }

    /// A request wakes only one strand, and MPI lets only one thread wait for it.
    #[inline(always)]
    fn check_unawaited(&self, number: u32) -> Result {
        let is_free = self.traffic().requests[number].waiter.is_none();
        ensure!(is_free, ERR_REQUEST, "another thread is waiting for the request");
        Ok(())
    }

    #[inline(always)]
    fn wait_for_all(&self, requests: impl Iterator<Item = u32> + Clone) -> Result<Park> {
        requests.clone().try_for_each(|number| self.check_unawaited(number))?;
        if self.world.observer.is_some() {
            requests.clone().for_each(|request| self.notice(|| Event::Awaiting { request }));
        }
        Ok(self.wait_for(requests))
    }

    async fn wait_for_one_of(&self, list: &List) -> Result {
        list.numbers().try_for_each(|number| self.check_unawaited(number))?;
        if !list.has(self, Stage::Complete)
            && self.traffic().block_on(self.strand, list.numbers(), 1)
        {
            Park(true).await;
            self.traffic().stop_awaiting(self.strand, list.numbers());
        }
        Ok(())
    }

    /// Whether `is_done`, perhaps after the time of a failed test.
    pub(crate) async fn test_for(&self, is_done: impl Fn() -> bool) -> bool {
        self.try_twice(self.world.model.test_step, || is_done().then_some(())).await.is_some()
    }

    /// Reports a request that is not pending, and lets go of it unless it is persistent.
    #[inline]
    pub(super) fn conclude(&self, number: u32, pointer: StatusPointer) -> Result {
        let mut traffic = self.traffic();
        let request = &mut traffic.requests[number];
        if request.stage != Stage::Complete {
            ensure!(
                request.stage == Stage::Inactive,
                ERR_REQUEST,
                "another thread has completed the request"
            );
            self.notice(|| Event::FoundInactive { request: number });
            return self.set_empty_status(pointer);
        }
        let outcome = self.report(request, pointer, true);
        self.pay_for_receive(request.status);
        self.notice(|| conclusion(number, request));
        self.note_progress();
        request.stage = Stage::Inactive;
        if !request.is_persistent {
            traffic.requests.retire(number, self.world.steering.is_some());
        }
        outcome
    }

    #[inline]
    fn report(&self, request: &Request, pointer: StatusPointer, is_last: bool) -> Result {
        let room = if request.role == Role::Receive { request.buffer.bytes } else { u64::MAX };
        self.set_status(
            pointer,
            Status { bytes: request.status.bytes.min(room), ..request.status },
        )?;
        request.check_length()?;
        request
            .extra
            .as_ref()
            .map_or(Ok(()), |extra| self.report_extra(request, extra, pointer, is_last))
    }

    /// Reports a request that is not pending, and leaves it as it is.
    fn look_at(&self, handle: u32, pointer: StatusPointer) -> Result {
        let (number, traffic) = (self.nullable_request(handle)?, self.traffic());
        match number.map(|number| (number, &traffic.requests[number])) {
            Some((number, request)) if request.stage == Stage::Complete => {
                self.notice(|| Event::Seen { request: number });
                self.report(request, pointer, false)
            }
            _ => self.set_empty_status(pointer),
        }
    }

    #[inline]
    fn only_looks(&self) -> bool {
        use Function::*;
        matches!(
            self.called(),
            Request_get_status_all | Request_get_status_any | Request_get_status_some
        )
    }

    /// Also makes `handle` null if its request is gone.
    #[inline]
    fn conclude_handle(&self, handle: &mut u32, status: StatusPointer) -> Result {
        if *handle == REQUEST_NULL || self.only_looks() {
            return self.look_at(*handle, status);
        }
        // A list may name a request twice.
        let number = self.existing_request(*handle)?;
        if !self.traffic().requests[number].is_persistent {
            *handle = REQUEST_NULL;
        }
        self.conclude(number, status)
    }

    #[inline]
    fn conclude_one(&self, mut handle: u32, request: Handle, status: StatusPointer) -> Result {
        let outcome = self.conclude_handle(&mut handle, status);
        if self.only_looks() { outcome } else { self.set(request, handle).and(outcome) }
    }

    /// The statuses go one after another, whatever the positions.
    fn conclude_many(
        &self,
        mut list: List,
        positions: impl ExactSizeIterator<Item = usize>,
        statuses: StatusPointer,
    ) -> Result {
        let (count, mut errors) = (positions.len(), Vec::new());
        for (index, position) in positions.enumerate() {
            if let Err(error) =
                self.conclude_handle(&mut list.handles[position], self.nth(statuses, index))
            {
                errors.push((index, error));
            }
        }
        if !self.only_looks() {
            self.set_all(list.pointer, &list.handles)?;
        }
        if errors.is_empty() && !self.has_due.get() {
            return Ok(());
        }
        (0..count).try_for_each(|index| self.set_status_error(self.nth(statuses, index), 0))?;
        errors.iter().try_for_each(|(index, error)| {
            self.set_status_error(self.nth(statuses, *index), error.0.code)
        })?;
        let Some((_, mut first)) = errors.into_iter().next() else { return Ok(()) };
        first.0.code = ERR_IN_STATUS;
        Err(first)
    }

    fn conclude_all(&self, list: List, statuses: StatusPointer) -> Result {
        let positions = 0..list.handles.len();
        self.conclude_many(list, positions, statuses)
    }

    fn conclude_any(&self, list: List, index: Int, status: StatusPointer) -> Result {
        let position = list.at(self, Stage::Complete).next();
        self.set(index, position.map_or(UNDEFINED, |position| position as i32))?;
        match position {
            Some(position) => {
                self.conclude_one(list.handles[position], list.pointer.at(position), status)
            }
            None => self.set_empty_status(status),
        }
    }

    fn conclude_some(
        &self,
        list: List,
        done: Int,
        indices: Int,
        statuses: StatusPointer,
    ) -> Result {
        let positions: Vec<i32> =
            list.at(self, Stage::Complete).map(|position| position as i32).collect();
        let is_any_active = !positions.is_empty() || list.has(self, Stage::Pending);
        self.set(done, if is_any_active { positions.len() as i32 } else { UNDEFINED })?;
        self.set_all(indices, &positions)?;
        self.conclude_many(list, positions.into_iter().map(|position| position as usize), statuses)
    }

    fn nullable_request(&self, handle: u32) -> Result<Option<u32>> {
        (handle != REQUEST_NULL).then(|| self.existing_request(handle)).transpose()
    }

    /// Says through `flag` whether the request is not pending, and returns that.
    async fn test_one(&self, number: Option<u32>, flag: Int) -> Result<bool> {
        let is_done = self
            .test_for(|| number.is_none_or(|number| self.stage_of(number) != Stage::Pending))
            .await;
        self.set(flag, is_done.into()).map(|()| is_done)
    }
}

#[inline(always)]
pub(crate) async fn wait(rank: &Rank, request: Handle, status: StatusPointer) -> Result {
    let handle = rank.get(request)?;
    rank.wait_for_all(rank.nullable_request(handle)?.into_iter())?.await;
    rank.conclude_one(handle, request, status)
}

#[inline(always)]
pub(crate) async fn waitall(
    rank: &Rank,
    count: i32,
    requests: Handle,
    statuses: StatusPointer,
) -> Result {
    let list = rank.list(count, requests)?;
    rank.wait_for_all(list.numbers())?.await;
    rank.conclude_all(list, statuses)
}

pub(crate) async fn waitany(
    rank: &Rank,
    count: i32,
    requests: Handle,
    index: Int,
    status: StatusPointer,
) -> Result {
    let list = rank.list(count, requests)?;
    rank.wait_for_one_of(&list).await?;
    rank.conclude_any(list, index, status)
}

pub(crate) async fn waitsome(
    rank: &Rank,
    count: i32,
    requests: Handle,
    done: Int,
    indices: Int,
    statuses: StatusPointer,
) -> Result {
    let list = rank.list(count, requests)?;
    rank.wait_for_one_of(&list).await?;
    rank.conclude_some(list, done, indices, statuses)
}

pub(crate) async fn test(rank: &Rank, request: Handle, flag: Int, status: StatusPointer) -> Result {
    let handle = rank.get(request)?;
    if rank.test_one(rank.nullable_request(handle)?, flag).await? {
        rank.conclude_one(handle, request, status)
    } else {
        Ok(())
    }
}

pub(crate) async fn request_get_status(
    rank: &Rank,
    handle: u32,
    flag: Int,
    status: StatusPointer,
) -> Result {
    if rank.test_one(rank.nullable_request(handle)?, flag).await? {
        rank.look_at(handle, status)
    } else {
        Ok(())
    }
}

pub(crate) async fn testall(
    rank: &Rank,
    count: i32,
    requests: Handle,
    flag: Int,
    statuses: StatusPointer,
) -> Result {
    let list = rank.list(count, requests)?;
    let is_done = rank.test_for(|| !list.has(rank, Stage::Pending)).await;
    rank.set(flag, is_done.into())?;
    if is_done { rank.conclude_all(list, statuses) } else { Ok(()) }
}

pub(crate) async fn testany(
    rank: &Rank,
    count: i32,
    requests: Handle,
    index: Int,
    flag: Int,
    status: StatusPointer,
) -> Result {
    let list = rank.list(count, requests)?;
    let is_done =
        rank.test_for(|| list.has(rank, Stage::Complete) || !list.has(rank, Stage::Pending)).await;
    rank.set(flag, is_done.into())?;
    if is_done { rank.conclude_any(list, index, status) } else { rank.set(index, UNDEFINED) }
}

pub(crate) async fn testsome(
    rank: &Rank,
    count: i32,
    requests: Handle,
    done: Int,
    indices: Int,
    statuses: StatusPointer,
) -> Result {
    let list = rank.list(count, requests)?;
    rank.test_for(|| list.has(rank, Stage::Complete) || !list.has(rank, Stage::Pending)).await;
    rank.conclude_some(list, done, indices, statuses)
}

pub(crate) async fn cancel(rank: &Rank, request: Handle) -> Result {
    let number = rank.existing_request(rank.get(request)?)?;
    let is_pending = rank.traffic().requests[number].stage == Stage::Pending;
    if let Some(Special::Generalized(callbacks)) = rank.special(number) {
        return callbacks.cancel(rank, !is_pending).await;
    }
    rank.notice(|| Event::Cancelling { request: number });
    if is_pending {
        rank.traffic().cancel(number);
    }
    Ok(())
}

pub(crate) fn request_free(rank: &Rank, request: Handle) -> Result {
    let number = rank.existing_request(rank.get(request)?)?;
    if rank.traffic().requests[number].status.is_cancelled {
        rank.notice(|| Event::Cancelled { request: number });
    }
    rank.notice(|| Event::Dropped { request: number });
    if rank.traffic().requests[number].stage == Stage::Pending {
        rank.traffic().requests[number].is_freed = true;
    } else {
        rank.release(number);
    }
    rank.set(request, REQUEST_NULL)
}
