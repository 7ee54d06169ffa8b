//! Sends and receives that a rank may wait for.

use std::rc::Rc;

use raddle_mpi_table::constants::{ANY_SOURCE, ANY_TAG, PROC_NULL};

use super::{Block, Traffic};
use crate::buffer::Buffer;
use crate::comm::Comm;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Standard,
    Buffered,
    Synchronous,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Send(Mode),
    Receive,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Inactive,
    Pending,
    Complete,
}

#[derive(Clone, Copy)]
pub(crate) struct Status {
    /// Of the message, which may be more than the buffer holds.
    pub(crate) bytes: u64,
    pub(crate) source: i32,
    pub(crate) tag: i32,
    pub(crate) is_cancelled: bool,
    /// Whether its sender went on without waiting, so that the receiver has the overhead of a copy.
    pub(crate) was_detached: bool,
}

impl Status {
    pub(crate) const EMPTY: Self = Self {
        bytes: 0,
        source: ANY_SOURCE,
        tag: ANY_TAG,
        is_cancelled: false,
        was_detached: false,
    };
    pub(crate) const FROM_NOBODY: Self = Self { source: PROC_NULL, ..Self::EMPTY };
}

pub(crate) struct Request {
    pub(crate) owner: u32,
    pub(crate) role: Role,
    pub(crate) stage: Stage,
    pub(crate) is_persistent: bool,
    pub(crate) is_awaited: bool,
    /// The program has let go of it, so it goes when it completes.
    pub(crate) is_freed: bool,
    /// None for a collective's message, which has no data and whose peer is a rank of the world.
    pub(crate) comm: Option<Rc<Comm>>,
    pub(crate) peer: i32,
    pub(crate) tag: i32,
    pub(crate) buffer: Buffer,
    pub(crate) status: Status,
}

impl Request {
    #[inline(always)]
    pub(crate) fn new(
        owner: u32,
        role: Role,
        comm: Option<Rc<Comm>>,
        peer: i32,
        tag: i32,
        buffer: Buffer,
    ) -> Self {
        Self {
            owner,
            role,
            stage: Stage::Pending,
            is_persistent: false,
            is_awaited: false,
            is_freed: false,
            comm,
            peer,
            tag,
            buffer,
            status: Status::EMPTY,
        }
    }
}

impl Traffic<'_> {
    #[inline]
    pub(crate) fn complete(&mut self, number: u32) {
        let request = &mut self.requests[number];
        let owner = request.owner;
        request.stage = Stage::Complete;
        if request.is_freed {
            self.requests.remove(number);
        } else if std::mem::take(&mut request.is_awaited) {
            let endpoint = &mut self.endpoints[owner as usize];
            endpoint.awaited = endpoint.awaited.saturating_sub(1);
            if endpoint.awaited == 0 && endpoint.block == Block::Requests {
                self.wake(owner);
            }
        }
    }

    /// Blocks a rank until all the pending ones of `requests` are complete, or `at_most` of them.
    /// Returns whether it did. If fewer than all are asked for, [`Self::stop_awaiting`] must follow.
    #[inline]
    pub(crate) fn block_on(
        &mut self,
        rank: u32,
        requests: impl IntoIterator<Item = u32>,
        at_most: u32,
    ) -> bool {
        let mut pending = 0;
        for number in requests {
            let request = &mut self.requests[number];
            pending += u32::from(
                request.stage == Stage::Pending
                    && !std::mem::replace(&mut request.is_awaited, true),
            );
        }
        if pending > 0 {
            self.endpoints[rank as usize].awaited = pending.min(at_most);
            self.block(rank, Block::Requests);
        }
        pending > 0
    }

    pub(crate) fn stop_awaiting(&mut self, requests: impl IntoIterator<Item = u32>) {
        for number in requests {
            self.requests[number].is_awaited = false;
        }
    }
}
