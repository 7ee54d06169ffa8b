//! Large blocks go straight from one rank's buffer to another's, when the second of the two comes.
//! Only a rank that leaves before all have come must put its data aside.

use std::cell::RefCell;
use std::rc::Rc;

use super::plan::Pattern::*;
use super::{Blocks, Meeting, Part, Plan};
use crate::errors::Result;
use crate::observer::{Caller, Event};
use crate::rank::Rank;

const LARGE: u64 = 128 << 10;

enum Source {
    Lent(Blocks),
    Packed(Part),
}

struct Party {
    id: u32,
    /// In its group.
    rank: u32,
    source: Option<Source>,
    received: Option<Blocks>,
}

/// By seat.
type Parties = RefCell<Vec<Option<Party>>>;

impl Plan {
    /// All ranks that move anything agree on this, since their blocks are equally long.
    pub(super) fn is_direct(&self) -> bool {
        matches!(self.pattern, Bcast | Gather | Scatter | Allgather | Alltoall)
            && [&self.sent, &self.received]
                .into_iter()
                .flatten()
                .any(|blocks| blocks.bytes(0) >= LARGE)
    }

    fn parties(&self, meeting: &Meeting) -> Result<Rc<Parties>> {
        meeting.once(|| {
            Ok(RefCell::new(self.comm.context.seats.members.iter().map(|_| None).collect()))
        })
    }

    pub(super) fn exchange_directly(&self, rank: &Rank, meeting: &Meeting) -> Result {
        let (comm, parties) = (&self.comm, self.parties(meeting)?);
        let is_overwritten = |sent: &Blocks| match (sent, &self.received) {
            (Blocks::Even { address, .. }, Some(Blocks::Even { address: other, .. })) => {
                address == other
            }
            _ => false,
        };
        let source = match &self.sent {
            Some(sent) if is_overwritten(sent) => Some(Source::Packed(sent.pack(rank)?)),
            sent => sent.clone().map(Source::Lent),
        };
        let own = Party { id: rank.id, rank: comm.rank, source, received: self.received.clone() };
        let mut parties = parties.borrow_mut();
        for other in parties[comm.peers.start as usize..comm.peers.end as usize].iter().flatten() {
            self.transfer(rank, &own, other, comm.peer_count())?;
            self.transfer(rank, other, &own, comm.size)?;
        }
        if !comm.is_inter() {
            self.transfer(rank, &own, &own, comm.size)?;
        }
        parties[comm.seat as usize] = Some(own);
        Ok(())
    }

    /// `receivers` is the size of the group that `to` is in.
    fn transfer(&self, rank: &Rank, from: &Party, to: &Party, receivers: u32) -> Result {
        let (Some(source), Some(received), host) = (&from.source, &to.received, rank.world.host)
        else {
            return Ok(());
        };
        let room = received.of(from.rank)?;
        rank.world.observer.inspect(|observer| {
            observer.notice(Caller { rank: to.id, ..Caller::default() }, &Event::Filling(&room))
        });
        let check = |bytes: u64| {
            ensure!(
                bytes == room.bytes,
                ERR_TRUNCATE,
                "{bytes} bytes came for a buffer of {}",
                room.bytes
            );
            Ok(())
        };
        match source {
            Source::Lent(sent) => check(sent.bytes(to.rank))
                .and_then(|()| sent.of(to.rank)?.copy_to(host, from.id, &room, to.id)),
            Source::Packed(part) => {
                let piece = if matches!(self.pattern, Scatter | Alltoall) {
                    part.piece(to.rank, receivers)
                } else {
                    &part.data
                };
                check(piece.len() as u64).and_then(|()| room.write(host, to.id, piece))
            }
        }
    }

    pub(super) fn take_back_buffers(&self, rank: &Rank, meeting: &Meeting) -> Result {
        let parties = self.parties(meeting)?;
        let mut parties = parties.borrow_mut();
        let is_absent = |seat: u32| parties[seat as usize].is_none();
        let is_needed = match self.pattern {
            Gather => self.root.is_some_and(is_absent),
            _ => self.comm.peers.clone().any(is_absent),
        };
        // Its sources have all come by now, so one that is missing has a smaller block.
        ensure!(
            self.received.is_none() || !self.sources().any(is_absent),
            ERR_TRUNCATE,
            "the ranks' counts or datatypes do not agree"
        );
        let own = parties[self.comm.seat as usize].as_mut().expect("it has come");
        own.received = None;
        own.source = match own.source.take() {
            Some(Source::Lent(sent)) if is_needed => Some(Source::Packed(sent.pack(rank)?)),
            source => source.filter(|_| is_needed),
        };
        Ok(())
    }

    fn sources(&self) -> std::ops::Range<u32> {
        match self.root.filter(|_| self.pattern != Gather) {
            Some(root) => root..root + 1,
            None => self.comm.peers.clone(),
        }
    }
}
