//! What the ranks of one collective call must agree on: the function, the root, the operation, and the
//! datatypes and counts of the two ends of each block.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Display;

use raddle_datatypes::{Difference, Typing};
use raddle_mpi_table::Function;
use raddle_mpi_table::handles::{self, Object};
use raddle_rank_link::Place;

use super::plan::Pattern::*;
use super::{Blocks, Meeting, Plan};
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::errors::{Error, Result};
use crate::observer::{Blame, Caller};
use crate::rank::Rank;

/// Wherever a file is loaded, an address in it keeps these bits.
const WITHIN_PAGE: u64 = 4095;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Identity {
    Predefined(u32),
    User { function: u64, commutes: bool },
}

/// Each term is as the first rank that stated it has it.
pub(super) struct Terms {
    pub(super) function: Function,
    pub(super) first: Caller,
    root: Cell<Option<(u32, Caller)>>,
    operation: Cell<Option<(Identity, Caller)>>,
    /// What each group sends, where all its blocks are alike.
    blocks: [OnceCell<(Buffer, Caller)>; 2],
    /// Where they are not, by seat.
    parties: RefCell<Vec<Option<Party>>>,
    first_seats: [Cell<Option<u32>>; 2],
}

struct Party {
    caller: Caller,
    /// In its group.
    rank: u32,
    sent: Option<Blocks>,
    received: Option<Blocks>,
}

impl Terms {
    pub(super) fn new(function: Function, first: Caller) -> Self {
        Self {
            function,
            first,
            root: Cell::new(None),
            operation: Cell::new(None),
            blocks: Default::default(),
            parties: RefCell::default(),
            first_seats: Default::default(),
        }
    }
}

#[inline(always)]
fn agree((bytes, typing): (u64, Typing), (other_bytes, other): (u64, Typing)) -> bool {
    bytes == other_bytes && typing.difference(other, bytes).is_none()
}

/// Says where they differ, unless their own descriptions do.
fn detail(ours: &Buffer, theirs: &Buffer) -> String {
    let is_mixed = [ours, theirs].iter().any(|buffer| matches!(buffer.typing(), Typing::Mixed(_)));
    match ours
        .typing()
        .difference(theirs.typing(), ours.bytes.min(theirs.bytes))
        .filter(|_| is_mixed)
    {
        Some(Difference { byte, letters: [one, other] }) => {
            format!(" ({one} and {other} at byte {byte})")
        }
        None => String::new(),
    }
}

impl Meeting {
    #[cold]
    pub(super) fn mismatch(
        &self,
        rank: &Rank,
        comm: &Comm,
        ours: impl Display,
        other: Option<Caller>,
        theirs: impl Display,
    ) -> Error {
        let who = other.map_or("that rank".into(), |other| format!("rank {}", other.rank));
        let (id, number, comm) = (rank.id, self.number + 1, comm.describe());
        error!(
            ERR_OTHER,
            "rank {id} called {ours} where {who} called {theirs}, as collective {number} on {comm}"
        )
        .blaming(Blame::Mismatch(other))
    }

    #[inline(always)]
    pub(super) fn check_call(
        &self,
        rank: &Rank,
        comm: &Comm,
        function: Function,
        root: Option<u32>,
    ) -> Result {
        let terms = &self.terms;
        let expected = terms.root.get();
        if function == terms.function
            && expected.zip(root).is_none_or(|(expected, root)| expected.0 == root)
        {
            if let (None, Some(root)) = (expected, root) {
                terms.root.set(Some((root, rank.caller())));
            }
            return Ok(());
        }
        let call = |function: Function, root: Option<u32>| {
            let in_group = |seat: u32| {
                seat - [comm.peers.start, comm.own_seats().start]
                    .into_iter()
                    .filter(|&start| start <= seat)
                    .max()
                    .unwrap_or(0)
            };
            format!(
                "{}{}",
                function.name(),
                root.map_or(String::new(), |seat| format!(" with root {}", in_group(seat)))
            )
        };
        let (their_root, other) = expected.unzip();
        Err(self.mismatch(
            rank,
            comm,
            call(function, root),
            other.or(Some(terms.first)),
            call(terms.function, their_root),
        ))
    }
}

impl Identity {
    /// mpi4py gives each of the program's operations the next of some functions of its own.
    #[cold]
    fn may_be(self, rank: &Rank, other: Self, other_rank: u32) -> bool {
        let (Self::User { function, commutes }, Self::User { function: theirs, commutes: also }) =
            (self, other)
        else {
            return false;
        };
        let file = |rank_id, address| {
            rank.world.host.mapping(Place { rank: rank_id, address }).map(|mapping| mapping.path)
        };
        let are_in_one_file = || {
            let ours = file(rank.id, function)
                .filter(|path| !path.is_empty() && !path.contains("/mpi4py/"));
            ours.is_some() && ours == file(other_rank, theirs)
        };
        commutes == also && ((function ^ theirs) & WITHIN_PAGE == 0 || !are_in_one_file())
    }

    fn describe(self, is_first: bool) -> String {
        match self {
            Self::Predefined(op) => {
                let handle = handles::predefined()
                    .find(|handle| handle.object == Object::Op && handle.mpich == op);
                format!("MPI_{}", handle.map_or("", |handle| handle.name))
            }
            Self::User { commutes, .. } => {
                format!(
                    "{} user operation that {}",
                    if is_first { "a" } else { "another" },
                    if commutes { "commutes" } else { "does not commute" }
                )
            }
        }
    }
}

impl Plan {
    #[inline(always)]
    pub(super) fn check_terms(&self, rank: &Rank, meeting: &Meeting) -> Result {
        if let Some(ours) = self.reduction.as_ref().map(|reduction| reduction.identity()) {
            match meeting.terms.operation.get() {
                None => meeting.terms.operation.set(Some((ours, rank.caller()))),
                Some((theirs, other))
                    if ours != theirs && !ours.may_be(rank, theirs, other.rank) =>
                {
                    let is_user = matches!(ours, Identity::User { .. });
                    return Err(self.differs(
                        rank,
                        meeting,
                        format!("with {}", ours.describe(true)),
                        other,
                        format!("with {}", theirs.describe(!is_user)),
                    ));
                }
                Some(_) => {}
            }
        }
        let [own_side, other_side] =
            if self.comm.is_inter() { [self.comm.side(), 1 - self.comm.side()] } else { [0; 2] };
        let check = |blocks: &Option<Blocks>, side| {
            blocks.as_ref().map_or(Ok(()), |blocks| self.check_alike(rank, meeting, blocks, side))
        };
        match self.pattern {
            Barrier | Neighbours | Agreement => Ok(()),
            Bcast | Gather | Scatter | Allgather | Alltoall => {
                check(&self.sent, own_side).and_then(|()| check(&self.received, other_side))
            }
            Reduce if self.sent.is_none() => check(&self.received, 0),
            Reduce | Allreduce | Scan | Exscan => check(&self.sent, 0),
            ReduceScatter => check(&self.sent, 0).and_then(|()| self.check_pairs(rank, meeting)),
            Gatherv | Scatterv | Allgatherv | Alltoallv => self.check_pairs(rank, meeting),
        }
    }

    #[cold]
    fn differs(
        &self,
        rank: &Rank,
        meeting: &Meeting,
        ours: String,
        other: Caller,
        theirs: String,
    ) -> Error {
        meeting.mismatch(
            rank,
            &self.comm,
            format!("{} {ours}", self.function.name()),
            Some(other),
            format!("it {theirs}"),
        )
    }

    #[inline(always)]
    fn check_alike(&self, rank: &Rank, meeting: &Meeting, blocks: &Blocks, side: usize) -> Result {
        let Some((theirs, other)) = meeting.terms.blocks[side].get() else {
            return blocks
                .of(0)
                .map(|ours| _ = meeting.terms.blocks[side].set((ours, rank.caller())));
        };
        if agree(blocks.signature(0), (theirs.bytes, theirs.typing())) {
            return Ok(());
        }
        let ours = blocks.of(0)?;
        Err(self.differs(
            rank,
            meeting,
            format!("with {ours}"),
            *other,
            format!("with {theirs}{}", detail(&ours, theirs)),
        ))
    }

    /// Where each rank lists what all send, it is enough that all agree with the first of each group.
    fn check_pairs(&self, rank: &Rank, meeting: &Meeting) -> Result {
        let (comm, terms) = (&*self.comm, &meeting.terms);
        let mut parties = terms.parties.borrow_mut();
        parties.resize_with(comm.context.seats.members.len(), || None);
        let own = Party {
            caller: rank.caller(),
            rank: comm.rank,
            sent: self.sent.clone(),
            received: self.received.clone(),
        };
        let [first_own, first_peer] = [comm.side(), usize::from(comm.peers.start > 0)]
            .map(|side| terms.first_seats[side].get());
        terms.first_seats[comm.side()].set(first_own.or(Some(comm.seat)));
        let only = |seat: Option<u32>| seat.map_or(0..0, |seat| seat..seat + 1);
        let partners = match self.pattern {
            Gatherv | Scatterv if self.root != Some(comm.seat) => only(self.root),
            Allgatherv if first_own.is_some() => only(first_peer),
            ReduceScatter => 0..0,
            _ => comm.peers.clone(),
        };
        let partners = parties[partners.start as usize..partners.end as usize].iter().flatten();
        for other in
            partners.chain((!comm.is_inter() && self.pattern != ReduceScatter).then_some(&own))
        {
            for (ours, theirs, words) in [
                (&own.sent, &other.received, ["send", "receive"]),
                (&own.received, &other.sent, ["receive", "send"]),
            ] {
                if let (Some(ours), Some(theirs)) = (ours, theirs)
                    && !agree(ours.signature(other.rank), theirs.signature(own.rank))
                {
                    let (ours, theirs) = (ours.of(other.rank)?, theirs.of(own.rank)?);
                    return Err(self.differs(
                        rank,
                        meeting,
                        format!("to {} {ours}", words[0]),
                        other.caller,
                        format!("to {} {theirs}{}", words[1], detail(&ours, &theirs)),
                    ));
                }
            }
        }
        if let Some(other) = first_own
            .and_then(|seat| parties[seat as usize].as_ref())
            .filter(|_| matches!(self.pattern, Allgatherv | ReduceScatter))
            && let (Some(Blocks::Listed(ours)), Some(Blocks::Listed(theirs))) =
                (&own.received, &other.received)
            && let Some((block, (ours, theirs))) =
                ours.iter().zip(theirs.iter()).enumerate().find(|(_, (ours, theirs))| {
                    !agree((ours.bytes, ours.typing()), (theirs.bytes, theirs.typing()))
                })
        {
            return Err(self.differs(
                rank,
                meeting,
                format!("with {ours} as block {block}"),
                other.caller,
                format!("with {theirs}"),
            ));
        }
        parties[comm.seat as usize] = Some(own);
        Ok(())
    }
}
