//! The operations on windows.

use raddle_mpi_table::handles::{NO_OP, REPLACE};

use super::{Handle, Win};
use crate::errors::Result;
use crate::observer::{self, Effect, WindowStep};
use crate::rank::Rank;
use crate::traffic::{Mode, Request, Stage};

/// An address or a displacement, a count and a datatype.
type Data = (u64, i64, u32);

#[derive(Default)]
struct Access {
    sent: Option<Data>,
    fetched: Option<Data>,
    /// Without one, what is sent replaces the target's data.
    op: Option<u32>,
    /// The address of what the target must hold, if it is to be changed.
    expected: Option<u64>,
    request: Option<Handle>,
}

impl Rank {
    async fn access(&self, window: &Win, target: i32, there: Data, access: Access) -> Result {
        let has_room = access.request.is_none_or(|handle| handle.address != 0);
        ensure!(has_room, ERR_ARG, "the request is a null pointer");
        let local = |data: Option<Data>| {
            data.map(|(address, count, datatype)| self.buffer(address, count, datatype)).transpose()
        };
        let (sent, fetched) =
            (local(access.sent.filter(|_| access.op != Some(NO_OP)))?, local(access.fetched)?);
        let compared = local(access.expected.map(|address| (address, 1, there.2)))?;
        let mut reached = None;
        if let Some(target) = window.target(target)? {
            reached = Some((target, window.reach(self, target, there.0 as i64, there.1, there.2)?));
            window.enter(self, target).await?;
        }
        let request = access.request.map(|handle| {
            let done = Request {
                stage: Stage::Complete,
                ..Request::other(self.id, Some(window.comm.clone()))
            };
            (self.traffic().requests.insert(done), handle)
        });
        if let Some((target, remote)) = reached {
            let effect = match (access.op, &compared) {
                (None, None) if sent.is_none() => Effect::Read,
                (None, None) => Effect::Write,
                (op, _) => Effect::Atomic(op.unwrap_or(REPLACE)),
            };
            let data = observer::Access {
                target: window.comm.member(target),
                remote: &remote,
                effect,
                sent: sent.as_ref(),
                compared: compared.as_ref(),
                fetched: fetched.as_ref(),
                request: request.map(|request| request.0),
                is_locked: self.world.observer.is_some() && window.is_locked(Some(target)),
            };
            window.tell(self, || WindowStep::Access(data));
            self.move_data(data, there.2).inspect_err(|_| {
                if let Some((number, _)) = request {
                    self.release(number);
                }
            })?;
            let (bytes, answer) =
                (sent.map_or(0, |sent| sent.bytes), fetched.map(|_| remote.bytes));
            if target != window.comm.rank {
                self.note_progress();
                self.pay_for_send(window.comm.member(target), Mode::Standard, bytes, false);
                self.catch_up().await;
                window.transfer(self, target, bytes, answer, request.map(|request| request.0))?;
                self.respect_backlog().await;
            } else if bytes > 0 {
                self.world.polling.note_progress();
            }
        }
        request.map_or(Ok(()), |(number, handle)| self.give_request(number, handle))
    }

    fn move_data(&self, access: observer::Access, datatype: u32) -> Result {
        let observer::Access { target, remote, sent, compared, fetched, .. } = access;
        let host = self.world.host;
        ensure!(
            sent.is_none_or(|sent| sent.bytes <= remote.bytes),
            ERR_TYPE,
            "the target has less room than the origin has data"
        );
        ensure!(
            fetched.is_none_or(|fetched| fetched.bytes >= remote.bytes),
            ERR_TYPE,
            "the origin has less room than the target has data"
        );
        let kernel = match access.effect {
            Effect::Read | Effect::Write | Effect::Atomic(REPLACE | NO_OP) => None,
            Effect::Atomic(op) => Some(
                self.kernel(op, &*self.committed(datatype)?)
                    .ok_or_else(|| error!(ERR_OP, "the operation is not a predefined one"))?,
            ),
        };
        match (sent, fetched, kernel) {
            _ if remote.bytes == 0 => Ok(()),
            (Some(sent), None, None) => sent.copy_to(host, self.id, remote, target),
            (None, Some(fetched), _) => remote.copy_to(host, target, fetched, self.id),
            (None, None, _) => Ok(()),
            (Some(sent), _, kernel) => {
                let (old, mut new) = (remote.pack(host, target)?, self.pack(sent)?);
                kernel.transpose()?.inspect(|kernel| kernel(&old, &mut new));
                let expected = compared.map(|compared| self.pack(compared)).transpose()?;
                fetched.map_or(Ok(()), |fetched| self.unpack(fetched, &old))?;
                if expected.is_none_or(|expected| expected == old) {
                    remote.write(host, target, &new)
                } else {
                    Ok(())
                }
            }
        }
    }
}

/// Each has a second form that gives a request.
macro_rules! operations {
    ($($name:ident $with_request:ident($($before:ident: $type:ty),*; $($op:ident)?) => $access:expr;)*) => {$(
        pub(crate) async fn $name(rank: &Rank, $($before: $type,)* target: i32, place: u64, items: i64, kind: u32, $($op: u32,)? window: Win) -> Result {
            rank.access(&window, target, (place, items, kind), $access).await
        }

        pub(crate) async fn $with_request(rank: &Rank, $($before: $type,)* target: i32, place: u64, items: i64, kind: u32, $($op: u32,)? window: Win, request: Handle) -> Result {
            rank.access(&window, target, (place, items, kind), Access { request: Some(request), ..$access }).await
        }
    )*};
}

operations! {
    put rput(sent: u64, count: i64, datatype: u32;) =>
        Access { sent: Some((sent, count, datatype)), ..Access::default() };
    get rget(buffer: u64, count: i64, datatype: u32;) =>
        Access { fetched: Some((buffer, count, datatype)), ..Access::default() };
    accumulate raccumulate(sent: u64, count: i64, datatype: u32; op) =>
        Access { sent: Some((sent, count, datatype)), op: Some(op), ..Access::default() };
    get_accumulate rget_accumulate(sent: u64, sent_count: i64, sent_type: u32, buffer: u64, count: i64, datatype: u32; op) =>
        Access {
            sent: Some((sent, sent_count, sent_type)),
            fetched: Some((buffer, count, datatype)),
            op: Some(op),
            ..Access::default()
        };
}

pub(crate) async fn fetch_and_op(
    rank: &Rank,
    sent: u64,
    buffer: u64,
    datatype: u32,
    target: i32,
    place: u64,
    op: u32,
    window: Win,
) -> Result {
    get_accumulate(
        rank, sent, 1, datatype, buffer, 1, datatype, target, place, 1, datatype, op, window,
    )
    .await
}

pub(crate) async fn compare_and_swap(
    rank: &Rank,
    sent: u64,
    expected: u64,
    buffer: u64,
    datatype: u32,
    target: i32,
    place: u64,
    window: Win,
) -> Result {
    use raddle_mpi_table::datatypes::{Element, Predefined::Basic};
    let kind = rank.world.predefined.get(datatype).and_then(|datatype| datatype.kind());
    let is_integer = matches!(kind, Some(Basic(element)) if !matches!(element, Element::Real(_) | Element::Complex(_)));
    ensure!(is_integer, ERR_TYPE, "the datatype is not a predefined integer, truth or byte");
    let [sent, fetched] = [sent, buffer].map(|address| Some((address, 1, datatype)));
    rank.access(
        &window,
        target,
        (place, 1, datatype),
        Access { sent, fetched, expected: Some(expected), ..Access::default() },
    )
    .await
}
