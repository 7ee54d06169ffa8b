//! Sends and receives that a rank may wait for.

use std::cell::Cell;
use std::rc::Rc;

use raddle_datatypes::Letter;
use raddle_mpi_table::constants::{ANY_SOURCE, ANY_TAG, PROC_NULL};
use raddle_platform::Path;

use super::{Block, Traffic};
use crate::buffer::Buffer;
use crate::calls::Special;
use crate::comm::Comm;
use crate::errors::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Standard,
    Buffered,
    Synchronous,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Send(Mode),
    Receive,
    /// Something else completes it.
    Other,
}

/// What few requests have.
#[derive(Default)]
pub(crate) struct Extra {
    /// Of work in the background.
    pub(crate) error: Cell<Option<Error>>,
    pub(crate) special: Option<Special>,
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
    /// Its path, if its sender went on without waiting, so that the receiver has the overhead of a copy.
    pub(crate) detached_on: Option<Path>,
    pub(crate) letter: Letter,
}

impl Status {
    pub(crate) const EMPTY: Self = Self {
        bytes: 0,
        source: ANY_SOURCE,
        tag: ANY_TAG,
        is_cancelled: false,
        detached_on: None,
        letter: Letter::UNKNOWN,
    };
    pub(crate) const FROM_NOBODY: Self = Self { source: PROC_NULL, ..Self::EMPTY };
}

pub(crate) struct Request {
    pub(crate) owner: u32,
    pub(crate) role: Role,
    pub(crate) stage: Stage,
    pub(crate) is_persistent: bool,
    /// The strand that is blocked on it.
    pub(crate) waiter: Option<u32>,
    /// The program has let go of it, so it goes when it completes.
    pub(crate) is_freed: bool,
    /// None for a collective's message, which has no data and whose peer is a rank of the world.
    pub(crate) comm: Option<Rc<Comm>>,
    pub(crate) peer: i32,
    pub(crate) tag: i32,
    pub(crate) buffer: Buffer,
    pub(crate) status: Status,
    pub(crate) extra: Option<Rc<Extra>>,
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
            waiter: None,
            is_freed: false,
            comm,
            peer,
            tag,
            buffer,
            status: Status::EMPTY,
            extra: None,
        }
    }

    #[inline]
    pub(crate) fn check_length(&self) -> Result {
        let (Status { bytes, source, tag, .. }, room) = (self.status, self.buffer.bytes);
        if self.role == Role::Receive && bytes > room {
            let error = error!(
                ERR_TRUNCATE,
                "a message of {bytes} bytes from rank {source} (tag {tag}) came for a buffer of {room}"
            );
            return Err(error.on(self.comm.clone()));
        }
        Ok(())
    }

    pub(crate) fn other(owner: u32, comm: Option<Rc<Comm>>) -> Self {
        Self::new(owner, Role::Other, comm, PROC_NULL, 0, Buffer::default())
    }
}

impl Traffic {
    #[inline]
    pub(crate) fn complete(&mut self, number: u32) {
        let request = &mut self.requests[number];
        request.stage = Stage::Complete;
        if request.is_freed {
            self.requests.remove(number);
        } else if let Some(strand) = request.waiter.take() {
            let endpoint = &mut self.endpoints[strand as usize];
            endpoint.awaited = endpoint.awaited.saturating_sub(1);
            if endpoint.awaited == 0 && endpoint.block == Block::Requests {
                self.wake(strand);
            }
        }
    }

    /// Blocks a strand until all the pending ones of `requests` are complete, or `at_most` of them.
    /// Returns whether it did. If fewer than all are asked for, [`Self::stop_awaiting`] must follow.
    #[inline]
    pub(crate) fn block_on(
        &mut self,
        strand: u32,
        requests: impl IntoIterator<Item = u32>,
        at_most: u32,
    ) -> bool {
        let mut pending = 0;
        for number in requests {
            let request = &mut self.requests[number];
            pending += u32::from(
                request.stage == Stage::Pending && request.waiter.replace(strand) != Some(strand),
            );
        }
        if pending > 0 {
            self.endpoints[strand as usize].awaited = pending.min(at_most);
            self.block(strand, Block::Requests);
        }
        pending > 0
    }

    /// Another thread may have taken some of them in the meantime.
    pub(crate) fn stop_awaiting(&mut self, strand: u32, requests: impl IntoIterator<Item = u32>) {
        for number in requests {
            if let Some(request) = self.requests.get_mut(number) {
                request.waiter.take_if(|waiter| *waiter == strand);
            }
        }
    }
}
