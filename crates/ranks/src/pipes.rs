//! The standard streams of the ranks' processes.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::pipe::{PipeFlags, pipe_with};

use crate::console::{Console, Stream};

/// Ranks run one at a time, so many can share a pipe, and the number of files stays within limits.
const SETS: usize = 64;
/// A background process may write without end.
const MOST_AT_ONCE: u64 = 4 << 20;

struct Pipe {
    stream: Stream,
    reader: File,
    writer: OwnedFd,
}

pub(crate) struct Pipes {
    sets: Vec<OnceCell<Vec<Pipe>>>,
    nothing: File,
    console: &'static Console,
}

impl Pipes {
    pub(crate) fn new(console: &'static Console) -> io::Result<Self> {
        let sets = (0..SETS).map(|_| OnceCell::new()).collect();
        Ok(Self { sets, nothing: File::open("/dev/null")?, console })
    }

    /// What a rank's files 0, 1 and 2 must be. Only rank 0 gets the input, as under `mpiexec`.
    pub(crate) fn streams(&self, rank: u32) -> io::Result<[RawFd; 3]> {
        let set = &self.sets[rank as usize % SETS];
        if set.get().is_none() {
            let streams =
                &[Stream::Output, Stream::Errors][..2 - usize::from(self.console.has_one_stream)];
            let open = |&stream| -> io::Result<Pipe> {
                let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
                fcntl_setfl(&reader, OFlags::NONBLOCK)?;
                Ok(Pipe { stream, reader: reader.into(), writer })
            };
            let _ = set.set(streams.iter().map(open).collect::<io::Result<_>>()?);
        }
        let pipes = set.get().expect("it was just made");
        let input = if rank == 0 { 0 } else { self.nothing.as_raw_fd() };
        Ok([input, pipes[0].writer.as_raw_fd(), pipes[pipes.len() - 1].writer.as_raw_fd()])
    }

    /// Hands what is in the rank's pipes to the console. Returns whether there was any.
    pub(crate) fn collect(&self, rank: u32) -> bool {
        let mut has_any = false;
        for pipe in self.sets[rank as usize % SETS].get().into_iter().flatten() {
            let mut bytes = Vec::new();
            // It ends with "would block", and keeps what came before.
            let _ = (&pipe.reader).take(MOST_AT_ONCE).read_to_end(&mut bytes);
            if !bytes.is_empty() {
                self.console.hold(rank, pipe.stream, bytes);
                has_any = true;
            }
        }
        has_any
    }

    pub(crate) fn collect_all(&self) {
        for rank in 0..SETS as u32 {
            self.collect(rank);
        }
    }
}
