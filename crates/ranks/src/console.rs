//! The ranks' output, in whole lines, and the line that shows progress.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;

use crate::Progress;

/// The longest that finished lines wait.
const DELAY: Duration = Duration::from_millis(40);
const SILENCE_BEFORE_PROGRESS: Duration = Duration::from_secs(2);
const BUFFER: usize = 64 << 10;
/// A longer line is written in pieces.
const LONGEST_LINE: usize = 16 << 20;
const ERASE_LINE: &[u8] = b"\r\x1b[K";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stream {
    Output = 1,
    Errors = 2,
}

impl Stream {
    fn file(self) -> BorrowedFd<'static> {
        // SAFETY: we never close the standard streams.
        unsafe { BorrowedFd::borrow_raw(self as i32) }
    }
}

pub(crate) struct Console {
    /// Whether both streams lead to one place, so that their order shows.
    pub(crate) has_one_stream: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What ranks wrote at a time that the simulation has not reached.
    held: BTreeMap<u32, Vec<(Stream, Vec<u8>)>>,
    unfinished: BTreeMap<(u32, Stream), Vec<u8>>,
    /// For each stream, the rank whose line is written in part.
    open: [Option<u32>; 3],
    buffer: Vec<u8>,
    buffered: Option<Stream>,
    last_write: Option<Instant>,
    shows_progress: bool,
    is_finished: bool,
    failure: Option<Errno>,
}

impl Console {
    pub(crate) fn start(progress: Progress) -> io::Result<&'static Self> {
        let identity = |stream: Stream| {
            rustix::fs::fstat(stream.file()).map(|file| (file.st_dev, file.st_ino))
        };
        let has_one_stream = identity(Stream::Output) == identity(Stream::Errors);
        let console: &Self = Box::leak(Box::new(Self { has_one_stream, state: Mutex::default() }));
        let (start, is_terminal) = (Instant::now(), io::stderr().is_terminal());
        thread::Builder::new().spawn(move || {
            loop {
                thread::sleep(DELAY);
                let mut state = console.state();
                state.flush();
                let is_quiet =
                    state.last_write.unwrap_or(start).elapsed() > SILENCE_BEFORE_PROGRESS;
                if is_terminal && is_quiet && !state.is_finished && state.open == [None; 3] {
                    let line = format!(
                        "\rraddle: {} after {} s\x1b[K",
                        progress(),
                        start.elapsed().as_secs()
                    );
                    state.shows_progress =
                        rustix::io::write(Stream::Errors.file(), line.as_bytes()).is_ok();
                    drop(state);
                    thread::sleep(4 * DELAY);
                }
            }
        })?;
        Ok(console)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a panic ends the process")
    }

    pub(crate) fn hold(&self, rank: u32, stream: Stream, bytes: Vec<u8>) {
        let stream = if self.has_one_stream { Stream::Output } else { stream };
        self.state().held.entry(rank).or_default().push((stream, bytes));
    }

    /// Shows the whole lines that a rank has written.
    pub(crate) fn release(&self, rank: u32) {
        self.state().release(rank);
    }

    /// Shows the rest too, when the rank has ended or waits for an answer to it.
    pub(crate) fn release_unfinished(&self, rank: u32) {
        let mut state = self.state();
        for stream in [Stream::Output, Stream::Errors] {
            if let Some(line) = state.unfinished.remove(&(rank, stream)) {
                state.write(rank, stream, &line);
            }
        }
    }

    /// Shows everything, and leaves standard error at the start of a line.
    pub(crate) fn finish(&self) -> io::Result<()> {
        let mut state = self.state();
        while let Some((&rank, _)) = state.held.first_key_value() {
            state.release(rank);
        }
        while let Some(((rank, stream), line)) = state.unfinished.pop_first() {
            state.write(rank, stream, &line);
        }
        state.write(
            u32::MAX,
            if self.has_one_stream { Stream::Output } else { Stream::Errors },
            b"",
        );
        state.flush();
        state.erase_progress();
        state.is_finished = true;
        state.failure.map_or(Ok(()), |failure| Err(failure.into()))
    }
}

impl State {
    fn release(&mut self, rank: u32) {
        for (stream, bytes) in self.held.remove(&rank).unwrap_or_default() {
            let mut line = self.unfinished.remove(&(rank, stream)).unwrap_or_default();
            let last_end = bytes.iter().rposition(|&byte| byte == b'\n');
            let whole = match last_end {
                _ if line.len() + bytes.len() > LONGEST_LINE => bytes.len(),
                Some(end) => end + 1,
                None => 0,
            };
            if whole > 0 {
                line.extend(&bytes[..whole]);
                self.write(rank, stream, &line);
                line.clear();
            }
            line.extend(&bytes[whole..]);
            if !line.is_empty() {
                self.unfinished.insert((rank, stream), line);
            }
        }
    }

    fn write(&mut self, rank: u32, stream: Stream, bytes: &[u8]) {
        if self.buffered != Some(stream) || self.buffer.len() > BUFFER {
            self.flush();
            self.buffered = Some(stream);
        }
        let open = &mut self.open[stream as usize];
        if open.is_some_and(|other| other != rank) {
            self.buffer.push(b'\n');
        }
        *open = bytes.last().filter(|&&last| last != b'\n').map(|_| rank);
        self.buffer.extend(bytes);
    }

    fn flush(&mut self) {
        let Some(stream) = self.buffered.filter(|_| !self.buffer.is_empty()) else { return };
        self.erase_progress();
        let mut rest = &self.buffer[..];
        while !rest.is_empty() {
            match rustix::io::write(stream.file(), rest) {
                Ok(written) => rest = &rest[written..],
                Err(Errno::INTR | Errno::AGAIN) => thread::sleep(Duration::from_millis(1)),
                Err(failure) => (self.failure, rest) = (Some(failure), &[]),
            }
        }
        self.buffer.clear();
        self.last_write = Some(Instant::now());
    }

    fn erase_progress(&mut self) {
        if std::mem::take(&mut self.shows_progress) {
            let _ = rustix::io::write(Stream::Errors.file(), ERASE_LINE);
        }
    }
}
