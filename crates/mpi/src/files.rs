//! Open files. The engine reads and writes them itself, so each takes one descriptor for all its ranks.

use std::cell::{Cell, RefCell};
use std::ffi::OsStr;
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::{fs, io};

use raddle_datatypes::Datatype;
use raddle_mpi_table::classes::*;
use raddle_mpi_table::handles::{ERRORS_RETURN, FILE_NULL, Object};

use crate::arguments::{Argument, Pointer};
use crate::calls::Representation;
use crate::comm::Comm;
use crate::errors::{Error, Result};
use crate::handles::Table;
use crate::rank::Rank;
use crate::traffic::Status;
use crate::types::Type;

const LONGEST_PATH: usize = 4096;
/// With these, a name tells MPICH the kind of file system.
const PREFIXES: [&str; 7] = ["ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "pvfs2:", "panfs:"];

/// What all ranks of an open file share.
pub(crate) struct Opened {
    pub(crate) file: fs::File,
    pub(crate) path: PathBuf,
    /// In elementary datatypes.
    pub(crate) shared_position: Cell<u64>,
}

#[derive(Clone)]
pub(crate) struct View {
    pub(crate) start: u64,
    pub(crate) elementary: Type,
    pub(crate) tile: Type,
    /// The size of the first in the file, and the layout of the second there.
    pub(crate) unit: u64,
    pub(crate) layout: Rc<Datatype>,
    pub(crate) representation: Rc<Representation>,
}

/// One rank's handle of a file.
pub(crate) struct File {
    pub(crate) comm: Rc<Comm>,
    pub(crate) opened: Rc<Opened>,
    pub(crate) access: i32,
    pub(crate) view: RefCell<View>,
    pub(crate) position: Cell<u64>,
    pub(crate) is_atomic: Cell<bool>,
    /// Of a split collective that has begun.
    pub(crate) split: Cell<Option<Status>>,
}

impl Argument for Rc<File> {
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        rank.file(word as u32)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        let class = match error.kind() {
            NotFound => ERR_NO_SUCH_FILE,
            PermissionDenied => ERR_ACCESS,
            AlreadyExists => ERR_FILE_EXISTS,
            StorageFull => ERR_NO_SPACE,
            QuotaExceeded => ERR_QUOTA,
            ReadOnlyFilesystem => ERR_READ_ONLY,
            InvalidFilename | IsADirectory | NotADirectory => ERR_BAD_FILE,
            _ => ERR_IO,
        };
        Self::new(class, format_args!("{error}"))
    }
}

impl Rank {
    pub(crate) fn file(&self, handle: u32) -> Result<Rc<File>> {
        let file = self.objects().files.get(handle).cloned();
        file.ok_or_else(|| Table::<(), FILE_NULL>::fault(ERR_FILE, "file", handle))
    }

    pub(crate) fn no_file(&self) -> Rc<Comm> {
        let make = || {
            let comm = self.lone_comm(Object::File, FILE_NULL);
            comm.handler.set(ERRORS_RETURN);
            comm
        };
        self.objects().no_file.get_or_insert_with(make).clone()
    }

    pub(crate) fn path(&self, name: Pointer<u8>) -> Result<PathBuf> {
        let name = self.get_text(name, LONGEST_PATH)?;
        let plain = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes()));
        Ok(self.world.host.directory(self.id).join(OsStr::from_bytes(plain.unwrap_or(&name))))
    }
}

impl View {
    /// Visits the offset in the file and the length of each run of some of the view's bytes.
    fn visit<B>(
        &self,
        bytes: Range<u64>,
        mut run: impl FnMut(u64, usize) -> ControlFlow<B>,
    ) -> Option<B> {
        let mut last: Option<(u64, u64)> = None;
        let outcome = self.layout.visit(self.start, bytes, &mut |offset, length| {
            match &mut last {
                Some((start, so_far)) if *start + *so_far == offset => *so_far += length,
                _ => {
                    return last
                        .replace((offset, length))
                        .map_or(ControlFlow::Continue(()), |(at, bytes)| run(at, bytes as usize));
                }
            }
            ControlFlow::Continue(())
        });
        outcome
            .break_value()
            .or_else(|| last.and_then(|(at, bytes)| run(at, bytes as usize).break_value()))
    }

    pub(crate) fn bytes_at(&self, position: u64, length: u64) -> Result<Range<u64>> {
        let range = position
            .checked_mul(self.unit)
            .and_then(|start| Some(start..start.checked_add(length)?));
        let range = range.filter(|range| range.end <= i64::MAX as u64);
        ensure!(self.layout.size() > 0 || length == 0, ERR_IO, "the view has no data");
        range.ok_or_else(|| error!(ERR_ARG, "the offset {position} is beyond any file"))
    }

    pub(crate) fn offset_of(&self, position: u64) -> Result<u64> {
        let bytes = self.bytes_at(position, self.layout.size().min(1))?;
        Ok(self.visit(bytes, |offset, _| ControlFlow::Break(offset)).unwrap_or(self.start))
    }
}

impl File {
    /// Returns what is there, which may be less than `bytes`.
    pub(crate) fn read(&self, view: &View, bytes: Range<u64>) -> Result<Vec<u8>> {
        let (mut data, size) = (Vec::new(), self.opened.file.metadata()?.len());
        let outcome = view.visit(bytes, |offset, length| {
            let (start, present) = (data.len(), length.min(size.saturating_sub(offset) as usize));
            data.resize(start + present, 0);
            match self.opened.file.read_exact_at(&mut data[start..], offset) {
                Ok(()) if present == length => ControlFlow::Continue(()),
                outcome => ControlFlow::Break(outcome),
            }
        });
        outcome.transpose()?;
        Ok(data)
    }

    pub(crate) fn write(&self, view: &View, bytes: Range<u64>, mut data: &[u8]) -> Result {
        let failure = view.visit(bytes, |offset, length| {
            let piece = data.split_off(..length).expect("it has enough");
            self.opened
                .file
                .write_all_at(piece, offset)
                .map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// The first position at or past the end of the file.
    pub(crate) fn end(&self) -> Result<u64> {
        let (view, size) = (self.view.borrow(), self.opened.file.metadata()?.len());
        let mut unknown = 0..if view.layout.size() == 0 { 0 } else { size.div_ceil(view.unit) };
        while !unknown.is_empty() {
            let middle = unknown.start.midpoint(unknown.end);
            unknown = if view.offset_of(middle)? < size {
                middle + 1..unknown.end
            } else {
                unknown.start..middle
            };
        }
        Ok(unknown.start)
    }
}
