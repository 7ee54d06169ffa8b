//! Opening files, and their sizes, views and positions.

use std::cell::{Cell, RefCell};
use std::fs;
use std::ops::ControlFlow;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::rc::Rc;

use raddle_datatypes::Datatype;
use raddle_mpi_table::Function;
use raddle_mpi_table::constants::*;
use raddle_mpi_table::datatypes::named;
use raddle_mpi_table::handles::{FILE_NULL, Object};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{Comm, File, Handle, Int, Long, Representation, Text};
use crate::arguments::{Argument, natural};
use crate::errors::{Error, Result};
use crate::files::{self, Opened, View};
use crate::rank::Rank;
use crate::types::Type;

fn open(path: PathBuf, access: i32) -> Result<Opened> {
    let flag =
        |mode, flag: rustix::fs::OFlags| if access & mode == 0 { 0 } else { flag.bits() as i32 };
    let mut options = fs::File::options();
    options.read(access & MODE_WRONLY == 0).write(access & MODE_RDONLY == 0);
    options.custom_flags(
        flag(MODE_CREATE, rustix::fs::OFlags::CREATE) | flag(MODE_EXCL, rustix::fs::OFlags::EXCL),
    );
    let file = options.open(&path).or_else(|error| {
        if error.raw_os_error() != Some(rustix::io::Errno::MFILE.raw_os_error()) {
            return Err(error);
        }
        // We hold the files of all ranks.
        let limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
        options.open(&path)
    });
    let file = file.map_err(|error| {
        let mut error = Error::from(error);
        error.0.cause = format!("{path:?}: {}", error.0.cause);
        error
    })?;
    let end = if access & MODE_APPEND == 0 { 0 } else { file.metadata()?.len() };
    Ok(Opened { file, path, shared_position: Cell::new(end) })
}

/// Whether the runs of a tile start in order, from 0 on.
fn rises(layout: &Datatype, may_overlap: bool) -> bool {
    let mut least = 0;
    let outcome = layout.visit(0, 0..layout.size(), &mut |offset, length| {
        let start = std::mem::replace(
            &mut least,
            offset as i64 + if may_overlap { 0 } else { length as i64 },
        );
        if offset as i64 >= start { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    outcome.is_continue() && layout.extent() >= 0
}

impl Rank {
    /// Once all ranks have come, one does `action` for them all.
    pub(super) async fn together<T: 'static>(
        &self,
        comm: &Comm,
        action: impl FnOnce() -> Result<T>,
    ) -> Result<Rc<T>> {
        self.synchronize(self.called(), comm).await?;
        let outcome = self.meet(comm)?.once(|| Ok(action().map(Rc::new)))?;
        outcome
            .as_ref()
            .as_ref()
            .map_err(|error| Error::new(error.0.code, format_args!("{}", error.0.cause)))
            .cloned()
    }

    async fn view(
        &self,
        start: u64,
        elementary: Type,
        tile: Type,
        representation: Rc<Representation>,
        may_overlap: bool,
    ) -> Result<View> {
        let unit = representation.layout(self, &elementary).await?.size();
        let layout = representation.layout(self, &tile).await?;
        ensure!(
            layout.size().is_multiple_of(unit),
            ERR_TYPE,
            "the file's datatype is not made of the elementary one"
        );
        ensure!(
            rises(&layout, may_overlap),
            ERR_IO,
            "the file's datatype goes backwards, or overlaps itself"
        );
        Ok(View { start, elementary, tile, unit: unit.max(1), layout, representation })
    }
}

impl files::File {
    pub(super) fn check_random_access(&self) -> Result {
        ensure!(
            self.access & MODE_SEQUENTIAL == 0,
            ERR_UNSUPPORTED_OPERATION,
            "the file is sequential"
        );
        Ok(())
    }

    fn check_writable(&self) -> Result {
        ensure!(self.access & MODE_RDONLY == 0, ERR_ACCESS, "the file is open only for reading");
        Ok(())
    }

    fn seek(&self, position: &Cell<u64>, offset: i64, whence: i32) -> Result {
        self.check_random_access()?;
        let from = match whence {
            SEEK_SET => 0,
            SEEK_CUR => position.get(),
            SEEK_END => self.end()?,
            _ => return Err(error!(ERR_ARG, "there is no such place to seek from")),
        };
        position.set(
            from.checked_add_signed(offset)
                .ok_or_else(|| error!(ERR_ARG, "the position would be negative"))?,
        );
        Ok(())
    }
}

pub(crate) async fn file_open(
    rank: &Rank,
    parent: Comm,
    name: Text,
    access: i32,
    info: u32,
    new: Handle,
) -> Result {
    parent.check_intra()?;
    let has = |modes| access & modes != 0;
    let is_valid = access > 0
        && (access & (MODE_RDONLY | MODE_WRONLY | MODE_RDWR)).count_ones() == 1
        && !(has(MODE_RDONLY) && has(MODE_CREATE | MODE_EXCL))
        && !(has(MODE_RDWR) && has(MODE_SEQUENTIAL));
    ensure!(is_valid, ERR_AMODE, "the modes of access do not go together");
    rank.set(new, FILE_NULL)?;
    let path = rank.path(name)?;
    let made = rank.together(&parent, || {
        Ok((Rc::new(open(path, access)?), rank.world.context_like(&parent.context), access))
    });
    let (opened, context, first_access) = &*made.await?;
    ensure!(access == *first_access, ERR_AMODE, "the ranks' modes of access differ");
    let comm = crate::comm::Comm::new(context.clone(), parent.seat).named(Object::File, FILE_NULL);
    comm.handler.set(rank.no_file().handler.get());
    rank.take_hints(&comm, info)?;
    let byte = Type::from_word(named("BYTE").expect("it exists").into(), rank)?;
    let view = RefCell::new(
        rank.view(0, byte.clone(), byte, Rc::new(Representation::Native), true).await?,
    );
    let position = opened.shared_position.clone();
    // No rank may move the shared position before all have read it.
    rank.synchronize(Function::File_open, &comm).await?;
    let file = files::File {
        comm: comm.clone(),
        opened: opened.clone(),
        access,
        view,
        position,
        is_atomic: Cell::new(false),
        split: Cell::new(None),
    };
    comm.handle.set(rank.register(Object::File, |all| &mut all.files, Rc::new(file))?);
    rank.set(new, comm.handle.get())
}

pub(crate) async fn file_close(rank: &Rank, closed: Handle) -> Result {
    let file = rank.file(rank.get(closed)?)?;
    let remove = || {
        if file.access & MODE_DELETE_ON_CLOSE == 0 {
            Ok(())
        } else {
            Ok(fs::remove_file(&file.opened.path)?)
        }
    };
    let outcome = rank.together(&file.comm, remove).await;
    rank.unregister(|all| &mut all.files, file.comm.handle.get());
    rank.set(closed, FILE_NULL).and(outcome.map(drop))
}

pub(crate) fn file_delete(rank: &Rank, name: Text, _: u32) -> Result {
    Ok(fs::remove_file(rank.path(name)?)?)
}

pub(crate) async fn file_sync(rank: &Rank, file: File) -> Result {
    file.check_writable()?;
    rank.together(&file.comm, || Ok(file.opened.file.sync_data()?)).await.map(drop)
}

/// `MPI_File_preallocate` never shortens the file.
pub(crate) async fn file_set_size(rank: &Rank, file: File, size: i64) -> Result {
    file.check_random_access()?;
    file.check_writable()?;
    let (size, opened) = (natural(size, "the size")? as u64, &file.opened.file);
    let least = || {
        Ok::<_, Error>(if rank.called() == Function::File_preallocate {
            opened.metadata()?.len()
        } else {
            0
        })
    };
    rank.together(&file.comm, || Ok(opened.set_len(size.max(least()?))?)).await.map(drop)
}

pub(crate) fn file_get_size(rank: &Rank, file: File, size: Long) -> Result {
    rank.set(size, file.opened.file.metadata()?.len() as i64)
}

pub(crate) fn file_get_amode(rank: &Rank, file: File, access: Int) -> Result {
    rank.set(access, file.access)
}

/// Every access is atomic anyway.
pub(crate) async fn file_set_atomicity(rank: &Rank, file: File, flag: i32) -> Result {
    file.is_atomic.set(flag != 0);
    rank.synchronize(rank.called(), &file.comm).await
}

pub(crate) fn file_get_atomicity(rank: &Rank, file: File, flag: Int) -> Result {
    rank.set(flag, file.is_atomic.get().into())
}

pub(crate) async fn file_set_view(
    rank: &Rank,
    file: File,
    start: i64,
    elementary: Type,
    tile: Type,
    name: Text,
    info: u32,
) -> Result {
    let is_sequential = file.access & MODE_SEQUENTIAL != 0;
    ensure!(
        (start == DISPLACEMENT_CURRENT) == is_sequential,
        ERR_ARG,
        "MPI_DISPLACEMENT_CURRENT is for sequential files, which need it"
    );
    let start = if is_sequential { 0 } else { natural(start, "the displacement")? as u64 };
    [&elementary, &tile]
        .into_iter()
        .try_for_each(|datatype| rank.committed(datatype.handle).map(drop))?;
    let mut view = rank
        .view(start, elementary, tile, rank.representation(name)?, file.access & MODE_RDONLY != 0)
        .await?;
    rank.take_hints(&file.comm, info)?;
    let before = rank.together(&file.comm, || Ok(file.opened.shared_position.take())).await?;
    if is_sequential {
        view.start = file.view.borrow().offset_of(*before)?;
    }
    file.view.replace(view);
    file.position.set(0);
    Ok(())
}

pub(crate) fn file_get_view(
    rank: &Rank,
    file: File,
    start: Long,
    elementary: Handle,
    tile: Handle,
    name: Text,
) -> Result {
    let view = file.view.borrow();
    rank.set(start, view.start as i64)?;
    rank.set(elementary, rank.new_handle_of(&view.elementary)?)?;
    rank.set(tile, rank.new_handle_of(&view.tile)?)?;
    rank.set_text(name, view.representation.name(), rank.limit(MAX_DATAREP_STRING)).map(drop)
}

pub(crate) async fn file_get_type_extent(
    rank: &Rank,
    file: File,
    datatype: Type,
    extent: Long,
) -> Result {
    let representation = file.view.borrow().representation.clone();
    rank.set(extent, representation.layout(rank, &datatype).await?.extent())
}

pub(crate) fn file_seek(_: &Rank, file: File, offset: i64, whence: i32) -> Result {
    file.seek(&file.position, offset, whence)
}

pub(crate) async fn file_seek_shared(rank: &Rank, file: File, offset: i64, whence: i32) -> Result {
    rank.together(&file.comm, || file.seek(&file.opened.shared_position, offset, whence)).await?;
    rank.synchronize(rank.called(), &file.comm).await
}

pub(crate) fn file_get_position(rank: &Rank, file: File, position: Long) -> Result {
    file.check_random_access()?;
    rank.set(position, file.position.get() as i64)
}

pub(crate) async fn file_get_position_shared(rank: &Rank, file: File, position: Long) -> Result {
    rank.set(position, file.opened.shared_position.get() as i64)
}

pub(crate) fn file_get_byte_offset(rank: &Rank, file: File, position: i64, offset: Long) -> Result {
    file.check_random_access()?;
    rank.set(offset, file.view.borrow().offset_of(natural(position, "the offset")? as u64)? as i64)
}
