//! Starting and ending, and questions about the implementation.

use raddle_mpi_table::Abi;
use raddle_mpi_table::constants::*;
use raddle_mpi_table::handles::{COMM_SELF, COMM_WORLD, INFO_NULL};

use super::{Handle, Int, Long, Text};
use crate::errors::{Error, Result};
use crate::observer::Event;
use crate::rank::{Park, Phase, Rank};
use crate::traffic::Block;

impl Rank {
    fn enter_phase(&self, phase: Phase) {
        self.phase.set(phase);
        self.main().phase.set(phase);
    }
}

pub(crate) async fn init(rank: &Rank, _: u64, _: u64) -> Result {
    ensure!(rank.phase.get() == Phase::Starting, ERR_OTHER, "MPI is initialised already");
    rank.main().has_used_mpi.set(true);
    rank.enter_phase(Phase::Initialized);
    let thread_level = if rank.has_objects() { rank.objects().thread_level } else { THREAD_SINGLE };
    rank.notice(|| Event::Initialized { thread_level });
    Ok(())
}

pub(crate) async fn init_thread(
    rank: &Rank,
    _: u64,
    _: u64,
    required: i32,
    provided: Int,
) -> Result {
    init(rank, 0, 0).await?;
    rank.set_thread_level(required.clamp(THREAD_SINGLE, THREAD_MULTIPLE));
    if provided.address == 0 { Ok(()) } else { query_thread(rank, provided) }
}

/// It takes no time of its own, but no rank leaves it before all have come. So any buffer that a
/// message still needs is there.
pub(crate) async fn finalize(rank: &Rank) -> Result {
    if rank.has_objects() {
        for handle in [COMM_SELF, COMM_WORLD] {
            rank.delete_attributes(&rank.comm(handle)?.bearer()).await?;
        }
    }
    rank.note_progress();
    let finalizing = &rank.world.finalizing;
    if finalizing.borrow().len() + 1 < rank.comm_world.size as usize {
        finalizing.borrow_mut().push(rank.strand);
        rank.traffic().block(rank.strand, Block::Other);
    } else {
        // In the order of their numbers, which is that of what they print next.
        let mut all = finalizing.take();
        all.push(rank.strand);
        all.sort_unstable();
        all.into_iter().for_each(|other| rank.traffic().wake(other));
    }
    Park(true).await;
    rank.enter_phase(Phase::Finalized);
    Ok(())
}

pub(crate) async fn abort(rank: &Rank, _: u32, code: i32) -> Result {
    // Only the low byte of a status is seen, and that of a failure must not look like success.
    let status = if code != 0 && code & 0xff == 0 { 1 } else { code & 0xff };
    Err(Error::ending(status, format!("rank {} called MPI_Abort with code {code}", rank.id)))
}

pub(crate) fn initialized(rank: &Rank, flag: Int) -> Result {
    rank.set(flag, (rank.phase.get() != Phase::Starting).into())
}

pub(crate) fn finalized(rank: &Rank, flag: Int) -> Result {
    rank.set(flag, (rank.phase.get() == Phase::Finalized).into())
}

pub(crate) fn query_thread(rank: &Rank, provided: Int) -> Result {
    let level = rank.objects().thread_level;
    rank.set(provided, level)
}

pub(crate) fn get_version(rank: &Rank, version: Int, subversion: Int) -> Result {
    rank.set(version, VERSION.0)?;
    rank.set(subversion, VERSION.1)
}

pub(crate) fn abi_get_version(rank: &Rank, major: Int, minor: Int) -> Result {
    let is_standard = rank.abi.get() == Abi::Standard;
    rank.set(major, if is_standard { 1 } else { -1 })?;
    rank.set(minor, if is_standard { 0 } else { -1 })
}

pub(crate) fn abi_get_info(rank: &Rank, info: Handle) -> Result {
    rank.give_info(
        ["mpi_aint_size", "mpi_count_size", "mpi_offset_size"].map(|key| (key, b"8".into())),
        info,
    )
}

/// Fortran's types are taken to be the usual ones, and nothing is kept of what a program says of them.
pub(crate) fn abi_get_fortran_info(rank: &Rank, info: Handle) -> Result {
    rank.set(info, INFO_NULL)
}

pub(crate) fn abi_set_fortran_info(_: &Rank, _: u32) -> Result {
    Ok(())
}

pub(crate) fn abi_get_fortran_booleans(rank: &Rank, _: i32, _: u64, _: u64, is_set: Int) -> Result {
    rank.set(is_set, 0)
}

pub(crate) fn abi_set_fortran_booleans(
    rank: &Rank,
    size: i32,
    truth: Text,
    falsehood: Text,
) -> Result {
    let is_usual = |pointer, first| {
        Ok::<_, Error>(
            rank.get_all(pointer, size.clamp(0, 16) as usize)?
                .iter()
                .enumerate()
                .all(|(index, &byte)| byte == if index == 0 { first } else { 0 }),
        )
    };
    ensure!(is_usual(truth, 1)? && is_usual(falsehood, 0)?, ERR_ARG, "true must be 1, and false 0");
    Ok(())
}

pub(crate) fn get_library_version(rank: &Rank, text: Text, length: Int) -> Result {
    let version = concat!("raddle ", env!("CARGO_PKG_VERSION"), ", a simulator");
    rank.set(
        length,
        rank.set_text(text, version.as_bytes(), rank.limit(MAX_LIBRARY_VERSION_STRING))?,
    )
}

pub(crate) fn get_processor_name(rank: &Rank, text: Text, length: Int) -> Result {
    let name = rank.traffic().host_name(rank.id);
    rank.set(length, rank.set_text(text, name.as_bytes(), rank.limit(MAX_PROCESSOR_NAME))?)
}

pub(crate) fn get_address(rank: &Rank, location: i64, address: Long) -> Result {
    rank.set(address, location)
}

pub(crate) fn do_nothing(_: &Rank) -> Result {
    Ok(())
}

pub(crate) async fn alloc_mem(rank: &Rank, size: i64, _: u32, address: Long) -> Result {
    ensure!(size >= 0, ERR_ARG, "the size is {size}");
    rank.set(address, rank.allocate(size as u64).await? as i64)
}

pub(crate) async fn free_mem(rank: &Rank, address: u64) -> Result {
    rank.free(address).await;
    Ok(())
}
