//! Writing a trace of a run. The format knows only the world, so each other communicator's messages get
//! tags of their own. Wildcards are written as what they matched, so that a replay matches alike.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::fmt::Write as _;
use std::fs;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use raddle_launch::without_write_signals;
use raddle_mpi::{Caller, Envelope, Event, Mode, Observer, Sizes};
use tempfile::Builder;

use super::Field::*;
use super::{CHUNK, COLLECTIVES};

pub(crate) struct TraceWriter {
    list: PathBuf,
    state: RefCell<State>,
}

struct State {
    /// All ranks' chunks. It has no name, so an interrupted run leaves nothing.
    spool: fs::File,
    ranks: Vec<Lines>,
    tags: HashMap<(u32, i32), i32>,
    failure: Option<String>,
}

#[derive(Default)]
struct Lines {
    speed: f64,
    flops: f64,
    /// From the first that may still change. A receive's is None until it has matched.
    unsettled: VecDeque<Option<String>>,
    settled_count: usize,
    settled: String,
    /// Where each is in the spool, and its length.
    chunks: Vec<(u64, usize)>,
    /// For each open request, the number of its line, and a send's key.
    open: HashMap<u32, (usize, String)>,
}

impl Lines {
    fn push(&mut self, line: Option<String>) -> usize {
        if self.flops >= 1.0 {
            self.unsettled
                .push_back(Some(format!("compute {:.0}", std::mem::take(&mut self.flops))));
        }
        self.unsettled.push_back(line);
        self.settled_count + self.unsettled.len() - 1
    }

    /// A request that is waited for at once becomes a blocking call.
    fn finish(&mut self, number: usize, key: &str) {
        match self
            .unsettled
            .len()
            .checked_sub(1)
            .filter(|last| self.settled_count + last == number && self.flops < 1.0)
        {
            Some(last) => _ = self.unsettled[last].as_mut().map(|line| line.remove(0)),
            None => _ = self.push(Some(format!("wait {key}"))),
        }
    }

    fn settle(&mut self, rank: u32, kept: usize) {
        while self.unsettled.len() > kept && (kept == 0 || self.unsettled[0].is_some()) {
            self.unsettled
                .pop_front()
                .flatten()
                .inspect(|line| _ = writeln!(self.settled, "{rank} {line}"));
            self.settled_count += 1;
        }
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl TraceWriter {
    /// `speeds` are the ranks' flops in a simulated second.
    pub(crate) fn new(list: &Path, speeds: impl Iterator<Item = f64>) -> io::Result<Self> {
        let lines =
            |speed| Lines { speed, unsettled: [Some("init".into())].into(), ..Lines::default() };
        let spool = tempfile::tempfile_in(folder_of(list))?;
        let state = State {
            spool,
            ranks: speeds.map(lines).collect(),
            tags: HashMap::new(),
            failure: None,
        };
        Ok(Self { list: list.into(), state: RefCell::new(state) })
    }

    /// Nothing is left of a trace that is not whole.
    pub(crate) fn finish(&self, is_complete: bool) -> Result<(), String> {
        let state = &mut *self.state.borrow_mut();
        for rank in 0..state.ranks.len() as u32 {
            state.ranks[rank as usize].push(Some("finalize".into()));
            state.ranks[rank as usize].settle(rank, 0);
            state.flush(rank);
        }
        let cause = state.failure.take().or((!is_complete).then(|| "the run failed".into()));
        let outcome =
            cause.map_or_else(|| self.publish(state).map_err(|error| error.to_string()), Err);
        outcome.map_err(|cause| format!("no trace was written to {:?}: {cause}", self.list))
    }

    /// An older list names the drafts while its files are replaced, so that a trace is whole at every moment.
    fn publish(&self, state: &State) -> io::Result<()> {
        let mut drafts = Builder::new().prefix(".raddle-").tempdir_in(folder_of(&self.list))?;
        let (made, mut chunk) = (drafts.path().to_owned(), Vec::new());
        let files: Vec<_> = (0..state.ranks.len()).map(|rank| format!("rank-{rank}.txt")).collect();
        for (lines, file) in state.ranks.iter().zip(&files) {
            let mut out = fs::File::create(made.join(file))?;
            for &(offset, length) in &lines.chunks {
                chunk.resize(length, 0);
                state.spool.read_exact_at(&mut chunk, offset)?;
                out.write_all(&chunk)?;
            }
        }
        let mut name = self.list.file_name().unwrap_or_default().to_owned();
        name.push("_files");
        let folder = self.list.with_file_name(name);
        for (list, folder) in [("passing", &made), ("final", &folder)] {
            let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
            let lines = files.iter().flat_map(|file| [name, b"/", file.as_bytes(), b"\n"]);
            fs::write(made.join(list), lines.collect::<Vec<_>>().concat())?;
        }
        fs::create_dir_all(&folder)?;
        let mut source = made.clone();
        if self.list.exists() {
            source.push("copies");
            fs::create_dir(&source)?;
            for file in &files {
                fs::copy(made.join(file), source.join(file))?;
            }
            fs::rename(made.join("passing"), &self.list)?;
            drafts.disable_cleanup(true);
        }
        files.iter().try_for_each(|file| fs::rename(source.join(file), folder.join(file)))?;
        fs::rename(made.join("final"), &self.list)?;
        drafts.disable_cleanup(false);
        Ok(())
    }
}

impl State {
    fn flush(&mut self, rank: u32) {
        let lines = &mut self.ranks[rank as usize];
        let text = std::mem::take(&mut lines.settled);
        let outcome = self.spool.stream_position().and_then(|offset| {
            lines.chunks.push((offset, text.len()));
            without_write_signals(|| self.spool.write_all(text.as_bytes()))
        });
        self.failure = self.failure.take().or(outcome.err().map(|error| error.to_string()));
    }

    fn refuse(&mut self, what: &str, rank: u32) {
        self.failure = Some(format!("its format cannot hold {what}, which rank {rank} used"));
    }

    /// Collectives' messages arrive in order, so each context of theirs needs only one.
    fn tag(&mut self, Envelope { context, tag, .. }: Envelope) -> i32 {
        let fresh = i32::MAX - 1 - self.tags.len() as i32;
        if context == 0 {
            tag
        } else {
            *self.tags.entry((context, if context % 4 == 0 { tag } else { 0 })).or_insert(fresh)
        }
    }
}

fn collective(Sizes { pattern, root, sent, received }: &Sizes, rank: u32, ranks: usize) -> String {
    let (name, _, fields) =
        COLLECTIVES.iter().find(|entry| entry.1 == *pattern).expect("the world has no topology");
    let at = |sizes: &[u64], rank: usize| sizes.get(rank).or(sizes.first()).copied();
    let own = |first, second| at(first, rank as usize).or(at(second, rank as usize)).unwrap_or(0);
    let all = |sizes| (0..ranks).map(move |rank| at(sizes, rank).unwrap_or(0));
    let mut line = name.to_string();
    for (index, field) in fields.iter().enumerate() {
        let numbers: Vec<u64> = match field {
            Sent => vec![own(sent, received)],
            Received => vec![own(received, sent)],
            AllSent => all(sent).collect(),
            AllReceived => all(received).collect(),
            Total => vec![all(if fields[index + 1] == AllSent { sent } else { received }).sum()],
            Flops => vec![0],
            Root => vec![(*root).into()],
        };
        numbers.iter().for_each(|number| _ = write!(line, " {number}"));
    }
    line
}

impl Observer for TraceWriter {
    fn follows_collectives(&self) -> bool {
        true
    }

    fn notice(&self, Caller { rank, .. }: Caller, event: &Event) {
        let state = &mut *self.state.borrow_mut();
        if state.failure.is_some() {
            return;
        }
        let tag = match *event {
            Event::Sending { envelope, .. } | Event::Received { envelope, .. } => {
                state.tag(envelope)
            }
            _ => 0,
        };
        let ranks = state.ranks.len();
        let own = &mut state.ranks[rank as usize];
        match *event {
            Event::Computed(seconds) => own.flops += seconds * own.speed,
            Event::Slept(seconds) => _ = own.push(Some(format!("sleep {seconds:e}"))),
            Event::Collective(ref sizes) => _ = own.push(Some(collective(sizes, rank, ranks))),
            Event::Sending { request, peer, mode, buffer, .. } => {
                let (request, bytes) = (request.filter(|_| mode != Mode::Buffered), buffer.bytes);
                let number = own.push(Some(format!("isend {peer} {tag} {bytes}")));
                own.open.extend(
                    request.map(|request| (request, (number, format!("{rank} {peer} {tag}")))),
                );
            }
            Event::Receiving { request, .. } => {
                let number = own.push(None);
                own.open.insert(request, (number, String::new()));
            }
            Event::Finished { request } => {
                if let Some((number, key)) =
                    own.open.remove(&request).filter(|entry| !entry.1.is_empty())
                {
                    own.finish(number, &key);
                }
            }
            Event::Received { request, peer, bytes, .. } => {
                if let Some((number, _)) = own.open.remove(&request) {
                    own.unsettled[number - own.settled_count] =
                        Some(format!("irecv {peer} {tag} {bytes}"));
                    own.finish(number, &format!("{peer} {rank} {tag}"));
                }
            }
            // A receive is written when it is complete, which a freed one is never seen to be.
            Event::Dropped { request } => {
                if own.open.remove(&request).is_some_and(|entry| entry.1.is_empty()) {
                    return state.refuse("a freed receive", rank);
                }
            }
            Event::Cancelled { .. } => return state.refuse("a cancelled message", rank),
            Event::Other(what) => return state.refuse(what, rank),
            _ => return,
        }
        own.settle(rank, 1);
        if own.settled.len() > CHUNK {
            state.flush(rank);
        }
    }
}
