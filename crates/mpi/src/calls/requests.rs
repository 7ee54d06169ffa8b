//! Requests that are not plain sends and receives, and starting persistent ones.

use std::cell::Cell;
use std::rc::Rc;

use raddle_mpi_table::classes::ERR_IN_STATUS;
use raddle_mpi_table::constants::STATUS_IGNORE;
use raddle_mpi_table::handles::REQUEST_NULL;

use super::{Comm, Handle, Partitions, StatusPointer};
use crate::arguments::natural;
use crate::collectives::Plan;
use crate::errors::Result;
use crate::handles::Kind;
use crate::observer::Event;
use crate::rank::Rank;
use crate::traffic::{Extra, Request, Stage, Status};

#[derive(Clone)]
pub(crate) enum Special {
    Collective(Rc<Plan>),
    Partitioned(Rc<Partitions>),
    Generalized(Rc<Callbacks>),
}

pub(crate) struct Callbacks {
    query: u64,
    free: u64,
    cancel: u64,
    extra: u64,
    /// Fortran's take everything by address, and give their error through a further argument.
    are_fortran: Cell<bool>,
}

/// A generalized request's callbacks, which run when the rest of the call is done.
pub(crate) struct Due {
    callbacks: Rc<Callbacks>,
    status: Option<StatusPointer>,
    frees: bool,
}

impl Callbacks {
    async fn call(&self, rank: &Rank, function: u64, arguments: &[u64]) -> Result {
        let code = match self.are_fortran.get() {
            _ if function == 0 => 0,
            false => rank.call_back(function, &[&[self.extra], arguments].concat()).await,
            true => {
                let [code] = rank.scratch_words([0]).await?;
                rank.call_back(function, &[&[self.extra], arguments, &[code]].concat()).await;
                let result = rank.get(StatusPointer::new(code))?;
                rank.free(code).await;
                result
            }
        };
        rank.check_callback(code, "a request's callback")
    }

    pub(super) async fn cancel(&self, rank: &Rank, is_complete: bool) -> Result {
        let [address] = rank.scratch_words([is_complete.into()]).await?;
        let outcome = self
            .call(
                rank,
                self.cancel,
                &[if self.are_fortran.get() { address } else { is_complete.into() }],
            )
            .await;
        rank.free(address).await;
        outcome
    }

    async fn query(&self, rank: &Rank, status: StatusPointer) -> Result {
        if status.address != STATUS_IGNORE {
            return self.call(rank, self.query, &[status.address]).await;
        }
        let [spare, ..] = rank.scratch_words([0; 4]).await?;
        let outcome = self.call(rank, self.query, &[spare]).await;
        rank.free(spare).await;
        outcome
    }
}

impl Rank {
    pub(super) fn special(&self, number: u32) -> Option<Special> {
        self.traffic().requests[number].extra.as_ref()?.special.clone()
    }

    /// Another strand does the work, and then completes the request.
    pub(crate) fn in_background(
        &self,
        number: u32,
        work: impl AsyncFnOnce(&Self) -> Result + 'static,
    ) {
        self.notice(|| Event::Other(self.function_name()));
        self.spawn(None, async move |rank| {
            match work(rank).await {
                Ok(()) => {}
                Err(error) if error.is_ordinary() => {
                    rank.traffic().requests[number]
                        .extra
                        .get_or_insert_default()
                        .error
                        .set(Some(error));
                }
                Err(error) => _ = Box::pin(rank.raise(error, None)).await,
            }
            rank.catch_up().await;
            rank.traffic().complete(number);
        });
    }

    pub(crate) fn give_complete(&self, comm: Comm, status: Status, request: Handle) -> Result {
        let done =
            Request { stage: Stage::Complete, status, ..Request::other(self.id, Some(comm)) };
        let number = self.traffic().requests.insert(done);
        self.give_request(number, request)
    }

    fn make_due(&self, callbacks: &Rc<Callbacks>, status: Option<StatusPointer>, frees: bool) {
        self.due.borrow_mut().push(Due { callbacks: callbacks.clone(), status, frees });
        self.has_due.set(true);
    }

    #[cold]
    pub(super) fn report_extra(
        &self,
        request: &Request,
        extra: &Extra,
        status: StatusPointer,
        is_last: bool,
    ) -> Result {
        if let Some(Special::Generalized(callbacks)) = &extra.special {
            self.make_due(callbacks, Some(status), is_last);
        }
        if let Some(Special::Partitioned(partitions)) = &extra.special {
            self.set_status(status, Status { tag: partitions.tag(), ..request.status })?;
            self.set_status_error(status, 0)?;
        }
        extra.error.take().map_or(Ok(()), |error| Err(error.on(request.comm.clone())))
    }

    /// Drops a request that the program has let go of.
    pub(super) fn release(&self, number: u32) {
        if let Some(Special::Generalized(callbacks)) = self.special(number) {
            self.make_due(&callbacks, None, true);
        }
        self.traffic().requests.retire(number, self.world.steering.is_some());
    }

    pub(crate) async fn run_due_callbacks(&self) -> Result {
        let (mut first_error, name) = (None, self.function_name());
        self.has_due.set(false);
        for Due { callbacks, status, frees } in self.due.take() {
            let mut outcome = Ok(());
            if let Some(status) = status {
                outcome = callbacks.query(self, status).await;
            }
            if frees {
                outcome = outcome.and(callbacks.call(self, callbacks.free, &[]).await);
            }
            let Err(mut error) = outcome else { continue };
            if let Some(status) = status.filter(|_| name.ends_with("all") || name.ends_with("some"))
            {
                self.set_status_error(status, std::mem::replace(&mut error.0.code, ERR_IN_STATUS))?;
            }
            first_error.get_or_insert(error);
        }
        first_error.map_or(Ok(()), Err)
    }

    /// It may have been freed already.
    fn generalized(&self, handle: u32) -> Result<(u32, Rc<Callbacks>)> {
        let exists = |&number: &u32| {
            self.traffic().requests.get(number).is_some_and(|request| request.owner == self.id)
        };
        match Kind::<REQUEST_NULL>::number(handle)
            .filter(exists)
            .map(|number| (number, self.special(number)))
        {
            Some((number, Some(Special::Generalized(callbacks)))) => Ok((number, callbacks)),
            _ => Err(error!(ERR_REQUEST, "it is not a generalized request")),
        }
    }
}

pub(crate) fn grequest_start(
    rank: &Rank,
    query: u64,
    free: u64,
    cancel: u64,
    extra: u64,
    request: Handle,
) -> Result {
    let special = Some(Special::Generalized(Rc::new(Callbacks {
        query,
        free,
        cancel,
        extra,
        are_fortran: Cell::new(false),
    })));
    let extra = Some(Rc::new(Extra { special, ..Extra::default() }));
    let number = rank
        .traffic()
        .requests
        .insert(Request { extra, ..Request::other(rank.id, Some(rank.comm_world.clone())) });
    rank.give_request(number, request)
}

pub(crate) fn grequest_set_f77(rank: &Rank, request: u32) -> Result {
    rank.generalized(request).map(|(_, callbacks)| callbacks.are_fortran.set(true))
}

pub(crate) async fn grequest_complete(rank: &Rank, request: u32) -> Result {
    let (number, _) = rank.generalized(request)?;
    rank.note_progress();
    if rank.traffic().requests[number].is_freed {
        rank.release(number);
    } else {
        rank.traffic().complete(number);
    }
    Ok(())
}

pub(crate) async fn start(rank: &Rank, request: Handle) -> Result {
    startall(rank, 1, request).await
}

pub(crate) async fn startall(rank: &Rank, count: i32, requests: Handle) -> Result {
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
        rank.notice(|| Event::Started { request: number });
        let outcome = match rank.special(number) {
            Some(Special::Collective(plan)) => Box::pin(plan.start(rank, number))
                .await
                .map(drop)
                .inspect_err(|_| rank.traffic().requests[number].stage = Stage::Inactive),
            Some(Special::Partitioned(partitions)) => partitions.start(rank, number),
            _ => rank.restart(number).await,
        };
        if let Err(error) = outcome {
            if rank.stage_of(number) == Stage::Inactive {
                rank.notice(|| Event::Finished { request: number });
            }
            return Err(error.on(comm));
        }
    }
    Ok(())
}
