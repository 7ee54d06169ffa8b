//! MPICH's `MPI_Status`, and the functions that read and change one.

use raddle_mpi_table::constants::{STATUS_IGNORE, UNDEFINED};

use super::{Int, Long};
use crate::arguments::Pointer;
use crate::errors::Result;
use crate::rank::Rank;
use crate::traffic::Status;
use crate::types::Type;

/// The low half of the size, the high half above a bit for cancellation, the source, the tag, and the
/// error. Only calls that complete several requests write the last.
pub(super) type StatusPointer = Pointer<[i32; 5]>;

impl Rank<'_> {
    #[inline]
    pub(super) fn set_status(&self, pointer: StatusPointer, status: Status) -> Result {
        if pointer.address == STATUS_IGNORE {
            return Ok(());
        }
        let high = ((status.bytes >> 32) as i32) << 1 | i32::from(status.is_cancelled);
        self.set(
            Pointer::new(pointer.address),
            [status.bytes as i32, high, status.source, status.tag],
        )
    }

    pub(super) fn set_status_error(&self, pointer: StatusPointer, code: i32) -> Result {
        if pointer.address == STATUS_IGNORE {
            Ok(())
        } else {
            self.set(Int::new(pointer.address).at(4), code)
        }
    }

    fn status(&self, pointer: StatusPointer) -> Result<Status> {
        ensure!(pointer.address != STATUS_IGNORE, ERR_ARG, "the status is MPI_STATUS_IGNORE");
        let [low, high, source, tag, _] = self.get(pointer)?;
        let bytes = u64::from(high as u32 >> 1) << 32 | u64::from(low as u32);
        Ok(Status { bytes, source, tag, is_cancelled: high & 1 != 0, was_detached: false })
    }
}

/// The status of an array's entry.
pub(super) fn nth(statuses: StatusPointer, index: usize) -> StatusPointer {
    if statuses.address == STATUS_IGNORE { statuses } else { statuses.at(index) }
}

pub(super) fn or_undefined<T: TryFrom<u64> + From<i32>>(count: Option<u64>) -> T {
    count.and_then(|count| count.try_into().ok()).unwrap_or(UNDEFINED.into())
}

pub(crate) fn get_count(rank: &Rank, status: StatusPointer, datatype: Type, count: Int) -> Result {
    let (bytes, size) = (rank.status(status)?.bytes, datatype.layout.size());
    rank.set(count, or_undefined(bytes.is_multiple_of(size).then(|| bytes / size.max(1))))
}

pub(crate) fn get_elements(
    rank: &Rank,
    status: StatusPointer,
    datatype: Type,
    count: Int,
) -> Result {
    rank.set(count, or_undefined(datatype.layout.elements_in(rank.status(status)?.bytes)))
}

pub(crate) fn get_elements_x(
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
    count: i32,
) -> Result {
    status_set_elements_x(rank, status, datatype, count.into())
}

pub(crate) fn status_set_elements_x(
    rank: &Rank,
    status: StatusPointer,
    datatype: Type,
    count: i64,
) -> Result {
    let bytes = u64::try_from(count).ok().and_then(|count| datatype.layout.bytes_of(count));
    let bytes = bytes.ok_or_else(|| error!(ERR_COUNT, "the count is {count}"))?;
    rank.set_status(status, Status { bytes, ..rank.status(status)? })
}
