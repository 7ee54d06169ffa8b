//! Giving each of many runs the same standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileExt, FileTypeExt};

use raddle_launch::Supervisor;
use rustix::fs::{MemfdFlags, memfd_create};

pub(crate) enum Input {
    AsItIs,
    /// Only the first run reads it.
    Terminal,
    /// With where it starts.
    File(File, u64),
    /// With what has been read of it so far.
    Stream {
        stream: File,
        spool: File,
    },
}

/// What a run reads instead, and the child that writes that.
pub(crate) type Feed = (Option<OwnedFd>, Option<i32>);

impl Input {
    pub(crate) fn for_many_runs() -> io::Result<Self> {
        let Ok(mut file) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else {
            return Ok(Self::AsItIs);
        };
        let kind = file.metadata()?.file_type();
        Ok(match file.stream_position() {
            _ if file.is_terminal() => Self::Terminal,
            _ if kind.is_fifo() || kind.is_socket() => {
                Self::Stream { stream: file, spool: unnamed_file()? }
            }
            start => Self::File(file, start.unwrap_or(0)),
        })
    }

    pub(crate) fn feed(&mut self, supervisor: &Supervisor, is_first: bool) -> io::Result<Feed> {
        match self {
            Self::Terminal if !is_first => {
                return Ok((Some(File::open("/dev/null")?.into()), None));
            }
            Self::AsItIs | Self::Terminal => {}
            // A device may have no position.
            Self::File(file, start) => _ = file.seek(SeekFrom::Start(*start)),
            Self::Stream { stream, spool } => {
                let (reader, writer) = io::pipe()?;
                let feeder =
                    supervisor.fork(|| copy_through(stream, spool, writer).is_err().into())?;
                return Ok((Some(reader.into()), Some(feeder)));
            }
        }
        Ok((None, None))
    }
}

/// It reads on only as far as the run does, since the stream may never end.
fn copy_through(stream: &mut File, spool: &File, mut pipe: impl Write) -> io::Result<()> {
    let (mut piece, mut position) = (vec![0; 64 << 10], 0);
    loop {
        let mut length = spool.read_at(&mut piece, position)?;
        if length == 0 {
            length = stream.read(&mut piece)?;
            spool.write_all_at(&piece[..length], position)?;
        }
        if length == 0 {
            return Ok(());
        }
        pipe.write_all(&piece[..length])?;
        position += length as u64;
    }
}

pub(crate) fn unnamed_file() -> io::Result<File> {
    Ok(memfd_create("raddle-run", MemfdFlags::CLOEXEC)?.into())
}
