//! `MPI_Status` in each ABI, and the functions that read and change one.

use raddle_mpi_table::constants::{Family, STATUS_IGNORE, UNDEFINED};
use raddle_mpi_table::{Abi, Meaning};

use super::{Int, Long};
use crate::errors::Result;
use crate::rank::Rank;
use crate::traffic::Status;
use crate::types::Type;

/// To its first `int`.
///
/// | ABI | Fields |
/// |---|---|
/// | MPICH | The size's low half, its high half above a bit for cancellation, source, tag, error |
/// | Others | Source, tag, error, cancellation, the size's two halves |
///
/// Only calls that complete several requests write the error.
pub(super) type StatusPointer = Int;

const SOURCE: Meaning = Meaning::Named(Family::Rank);
const TAG: Meaning = Meaning::Named(Family::Tag);
const ERROR: Meaning = Meaning::Named(Family::Class);

impl Rank {
    #[inline]
    pub(crate) fn set_status(&self, pointer: StatusPointer, status: Status) -> Result {
        if pointer.address == STATUS_IGNORE {
            return Ok(());
        }
        let (low, high, cancelled) =
            (status.bytes as i32, (status.bytes >> 32) as i32, status.is_cancelled.into());
        if self.abi.get() == Abi::Mpich {
            return self.set_all(pointer, &[low, high << 1 | cancelled, status.source, status.tag]);
        }
        let outward = |meaning, value: i32| self.outward(meaning, value as u64) as i32;
        self.set_all(pointer, &[outward(SOURCE, status.source), outward(TAG, status.tag)])?;
        self.set_all(pointer.at(3), &[cancelled, low, high])
    }

    /// Of a null or inactive request.
    pub(super) fn set_empty_status(&self, pointer: StatusPointer) -> Result {
        self.set_status(pointer, Status::EMPTY)?;
        self.set_status_error(pointer, 0)
    }

    fn error_of(&self, pointer: StatusPointer) -> Int {
        pointer.at(if self.abi.get() == Abi::Mpich { 4 } else { 2 })
    }

    pub(super) fn set_status_error(&self, pointer: StatusPointer, code: i32) -> Result {
        match pointer.address {
            STATUS_IGNORE => Ok(()),
            _ => self.set(self.error_of(pointer), self.code_for_program(code) as i32),
        }
    }

    fn fields(&self, pointer: StatusPointer) -> Result<Vec<i32>> {
        ensure!(pointer.address != STATUS_IGNORE, ERR_ARG, "the status is MPI_STATUS_IGNORE");
        self.get_all(pointer, self.abi.get().status_size())
    }

    fn status(&self, pointer: StatusPointer) -> Result<Status> {
        let inward = |meaning, value: i32| self.inward(meaning, value as u64) as i32;
        let [source, tag, cancelled, low, high] = match self.fields(pointer)?[..] {
            [low, high, source, tag, _] => [source, tag, high & 1, low, (high as u32 >> 1) as i32],
            [source, tag, _, cancelled, low, high, ..] => {
                [inward(SOURCE, source), inward(TAG, tag), cancelled, low, high]
            }
            _ => unreachable!("no status is shorter"),
        };
        let bytes = u64::from(high as u32) << 32 | u64::from(low as u32);
        Ok(Status { bytes, source, tag, is_cancelled: cancelled != 0, ..Status::EMPTY })
    }

    /// The status of an array's entry.
    #[inline]
    pub(super) fn nth(&self, statuses: StatusPointer, index: usize) -> StatusPointer {
        if statuses.address == STATUS_IGNORE {
            statuses
        } else {
            statuses.at(index * self.abi.get().status_size())
        }
    }
}

pub(super) fn or_undefined(count: Option<u64>) -> i64 {
    count.and_then(|count| count.try_into().ok()).unwrap_or(UNDEFINED.into())
}

pub(crate) fn get_count(rank: &Rank, status: StatusPointer, datatype: Type, count: Long) -> Result {
    let (bytes, size) = (rank.status(status)?.bytes, datatype.layout.size());
    rank.set(count, or_undefined(bytes.is_multiple_of(size).then(|| bytes / size.max(1))))
}

pub(crate) fn get_elements(
    rank: &Rank,
    status: StatusPointer,
    datatype: Type,
    count: Long,
) -> Result {
    rank.set(count, or_undefined(datatype.layout.elements_in(rank.status(status)?.bytes)))
}

pub(crate) fn test_cancelled(rank: &Rank, status: StatusPointer, flag: Int) -> Result {
    rank.set(flag, rank.status(status)?.is_cancelled.into())
}

pub(crate) fn status_set_cancelled(rank: &Rank, status: StatusPointer, flag: i32) -> Result {
    rank.set_status(status, Status { is_cancelled: flag != 0, ..rank.status(status)? })
}

pub(crate) fn status_set_elements(
    rank: &Rank,
    status: StatusPointer,
    datatype: Type,
    count: i64,
) -> Result {
    let bytes = u64::try_from(count).ok().and_then(|count| datatype.layout.bytes_of(count));
    let bytes = bytes.ok_or_else(|| error!(ERR_COUNT, "the count is {count}"))?;
    rank.set_status(status, Status { bytes, ..rank.status(status)? })
}

pub(crate) fn status_get_source(rank: &Rank, status: StatusPointer, source: Int) -> Result {
    rank.set(source, rank.status(status)?.source)
}

pub(crate) fn status_get_tag(rank: &Rank, status: StatusPointer, tag: Int) -> Result {
    rank.set(tag, rank.status(status)?.tag)
}

pub(crate) fn status_get_error(rank: &Rank, status: StatusPointer, code: Int) -> Result {
    rank.set(code, rank.inward(ERROR, rank.get(rank.error_of(status))? as u64) as i32)
}

pub(crate) fn status_set_source(rank: &Rank, status: StatusPointer, source: i32) -> Result {
    rank.set_status(status, Status { source, ..rank.status(status)? })
}

pub(crate) fn status_set_tag(rank: &Rank, status: StatusPointer, tag: i32) -> Result {
    rank.set_status(status, Status { tag, ..rank.status(status)? })
}

pub(crate) fn status_set_error(rank: &Rank, status: StatusPointer, code: i32) -> Result {
    rank.set_status_error(status, code)
}

/// Fortran's has the same fields.
pub(crate) fn copy_status(rank: &Rank, from: StatusPointer, to: StatusPointer) -> Result {
    ensure!(to.address != STATUS_IGNORE, ERR_ARG, "the status is MPI_STATUS_IGNORE");
    rank.set_all(to, &rank.fields(from)?)
}
