//! The buffers for `MPI_Bsend`. The data is kept elsewhere, so each message only has to fit by itself.

use raddle_mpi_table::constants::{BSEND_OVERHEAD, BUFFER_AUTOMATIC, Family};
use raddle_mpi_table::handles::COMM_NULL;
use raddle_mpi_table::{Abi, Meaning};

use super::{Comm, Handle, Long};
use crate::arguments::{Pointer, natural};
use crate::errors::Result;
use crate::rank::Rank;
use crate::traffic::{Request, Status};

/// What the process's own buffer is attached to.
const PROCESS: u32 = COMM_NULL;

impl Rank {
    pub(super) fn check_attached(&self, request: &Request) -> Result {
        let objects = self.objects();
        let sessions = objects.sessions.iter().map(|session| session.handle.get());
        let mut owners =
            request.comm.iter().map(|comm| comm.handle.get()).chain(sessions).chain([PROCESS]);
        let (address, room) =
            owners.find_map(|owner| objects.attached.get(&owner)).copied().unwrap_or_default();
        let needed = request.buffer.bytes + BSEND_OVERHEAD[Abi::Mpich as usize] as u64;
        let fits = address == BUFFER_AUTOMATIC || needed <= room as u64;
        ensure!(
            fits,
            ERR_BUFFER,
            "the message needs {needed} bytes of attached buffer, and there are {room}"
        );
        Ok(())
    }

    fn attach(&self, owner: u32, buffer: u64, size: i64) -> Result {
        let size = if buffer == BUFFER_AUTOMATIC { 0 } else { natural(size, "the size")? as i64 };
        let attached = &mut self.objects().attached;
        ensure!(!attached.contains_key(&owner), ERR_BUFFER, "a buffer is attached already");
        attached.insert(owner, (buffer, size));
        Ok(())
    }

    fn detach(&self, owner: u32, buffer: Pointer<u64>, size: Long) -> Result {
        let (address, bytes) = self.objects().attached.remove(&owner).unwrap_or_default();
        self.set(buffer, self.outward(Meaning::Named(Family::Address), address))?;
        self.set(size, bytes)
    }
}

pub(crate) fn buffer_attach(rank: &Rank, buffer: u64, size: i64) -> Result {
    rank.attach(PROCESS, buffer, size)
}

pub(crate) fn attach_buffer(rank: &Rank, owner: Comm, buffer: u64, size: i64) -> Result {
    rank.attach(owner.handle.get(), buffer, size)
}

pub(crate) fn buffer_detach(rank: &Rank, buffer: Pointer<u64>, size: Long) -> Result {
    rank.detach(PROCESS, buffer, size)
}

pub(crate) fn detach_buffer(rank: &Rank, owner: Comm, buffer: Pointer<u64>, size: Long) -> Result {
    rank.detach(owner.handle.get(), buffer, size)
}

pub(crate) fn flush_buffer(_: &Rank, _: Comm) -> Result {
    Ok(())
}

pub(crate) fn buffer_iflush(rank: &Rank, request: Handle) -> Result {
    iflush_buffer(rank, rank.comm_world.clone(), request)
}

pub(crate) fn iflush_buffer(rank: &Rank, owner: Comm, request: Handle) -> Result {
    rank.give_complete(owner, Status::EMPTY, request)
}
