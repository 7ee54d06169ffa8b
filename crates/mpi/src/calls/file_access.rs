//! Reading and writing files. Each function's name says how it does that.
//!
//! An access is done when it is called, and takes the time that it takes here.

use std::time::Instant;

use raddle_mpi_table::Function;
use raddle_mpi_table::constants::{MODE_RDONLY, MODE_WRONLY};

use super::{File, Handle, StatusPointer};
use crate::arguments::natural;
use crate::collectives::{Part, Steps};
use crate::errors::Result;
use crate::observer::Event;
use crate::rank::Rank;
use crate::traffic::Status;
use crate::types::Type;

impl Rank {
    /// Claims `length` positions after those of the lower ranks.
    async fn claim_in_order(&self, file: &File, length: u64) -> Result<u64> {
        let meeting = self.meet_as(Function::File_write_ordered, &file.comm, None)?;
        meeting.leave(&file.comm, Part { data: length.to_ne_bytes().into(), ..Part::default() });
        Steps::all(self, &file.comm, &meeting).allreduce(8, 0).await?;
        let claim = |seat| {
            let (length, shared) = (
                u64::from_ne_bytes(meeting.part(seat)?.data.as_chunks().0[0]),
                &file.opened.shared_position,
            );
            Ok(shared.replace(shared.get() + length))
        };
        Ok(meeting.once(|| file.comm.own_seats().map(claim).collect::<Result<Vec<u64>>>())?
            [file.comm.rank as usize])
    }

    async fn access_file(
        &self,
        file: &File,
        at: Option<i64>,
        address: u64,
        count: i64,
        datatype: Type,
    ) -> Result<Status> {
        let is = |word| self.function_name().contains(word);
        let (writes, view) = (is("write"), file.view.borrow().clone());
        ensure!(
            !writes || file.access & MODE_RDONLY == 0,
            ERR_READ_ONLY,
            "the file is open only for reading"
        );
        ensure!(
            writes || file.access & MODE_WRONLY == 0,
            ERR_ACCESS,
            "the file is open only for writing"
        );
        let buffer = self.buffer(address, count, datatype.handle)?;
        let item_bytes = view.representation.layout(self, &datatype).await?.size();
        let bytes = item_bytes.saturating_mul(count as u64);
        ensure!(
            bytes.is_multiple_of(view.unit),
            ERR_IO,
            "the data is not a whole number of the view's elementary datatype"
        );
        let advance =
            |position: &std::cell::Cell<u64>| position.replace(position.get() + bytes / view.unit);
        let position = match at {
            None if is("_ordered") => self.claim_in_order(file, bytes / view.unit).await?,
            None if is("_shared") => advance(&file.opened.shared_position),
            None => file.check_random_access().map(|()| advance(&file.position))?,
            Some(position) => {
                file.check_random_access().and(natural(position, "the offset"))? as u64
            }
        };
        // MPICH's blocking collectives hold the ranks together, and programs count on that.
        let is_joint = is("_all") && !is("_iread") && !is("_iwrite");
        if is_joint && !writes {
            self.synchronize(Function::File_read_all, &file.comm).await?;
        }
        let (range, start) = (view.bytes_at(position, bytes)?, Instant::now());
        let moved = if writes {
            let data =
                view.representation.encode(self, &buffer, (address, count, &datatype), bytes).await;
            data.and_then(|data| file.write(&view, range, &data)).map(|()| buffer.bytes)
        } else {
            let data = file.read(&view, range)?;
            if at.is_none() && !is("_shared") && !is("_ordered") {
                file.position.set(position + data.len() as u64 / view.unit);
            }
            view.representation.decode(self, &buffer, (address, &datatype), data, item_bytes).await
        };
        self.note_progress();
        self.compute_for(start.elapsed().as_secs_f64() * self.compute_factor.get());
        if is_joint && writes {
            self.catch_up().await;
            self.synchronize(Function::File_write_all, &file.comm).await?;
        }
        let bytes = moved?;
        // The request of a nonblocking access is the next to be made.
        let request = || is("File_i").then(|| self.traffic().requests.next_number());
        self.notice(|| Event::Using { request: request(), buffer: &buffer, writes: !writes });
        Ok(Status { bytes, ..Status::EMPTY })
    }
}

/// Each has a second form with an offset.
macro_rules! forms {
    ($($name:ident $at:ident($($last:ident: $type:ty)?) => |$rank:ident, $file:ident, $status:ident| $end:expr;)*) => {$(
        pub(crate) async fn $name($rank: &Rank, $file: File, buffer: u64, count: i64, datatype: Type, $($last: $type)?) -> Result {
            let $status = $rank.access_file(&$file, None, buffer, count, datatype).await?;
            $end
        }

        pub(crate) async fn $at($rank: &Rank, $file: File, offset: i64, buffer: u64, count: i64, datatype: Type, $($last: $type)?) -> Result {
            let $status = $rank.access_file(&$file, Some(offset), buffer, count, datatype).await?;
            $end
        }
    )*};
}

forms! {
    file_access file_access_at(pointer: StatusPointer) => |rank, file, status| rank.set_status(pointer, status);
    file_start file_start_at(request: Handle) => |rank, file, status| rank.give_complete(file.comm.clone(), status, request);
    file_begin file_begin_at() => |rank, file, status| match file.split.replace(Some(status)) {
        Some(_) => Err(error!(ERR_IO, "a split collective has begun already")),
        None => Ok(()),
    };
}

pub(crate) fn file_end(rank: &Rank, file: File, _: u64, status: StatusPointer) -> Result {
    rank.set_status(
        status,
        file.split.take().ok_or_else(|| error!(ERR_IO, "no split collective has begun"))?,
    )
}
