//! Reading a trace: a list of files, one for each rank, or one file with all ranks' lines.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use raddle_mpi::{Action, Pattern, Script, Sizes};

use super::Field::*;
use super::{CHUNK, COLLECTIVES};

/// The size of each of SimGrid's datatypes, by its number.
const TYPE_BYTES: [u8; 60] = [
    8, 4, 1, 2, 8, 4, 1, 8, 1, 1, 2, 4, 8, 8, 16, 4, 1, 1, 2, 4, 8, 1, 2, 4, 8, 8, 16, 32, 8, 8, 8,
    16, 16, 8, 8, 8, 16, 16, 4, 4, 8, 16, 8, 16, 16, 4, 2, 4, 8, 16, 32, 1, 8, 16, 32, 0, 0, 1, 8,
    8,
];
const NULL_RANK: i64 = -666;
const LONGEST_LINE: usize = 64 << 20;
const LARGEST_MESSAGE: f64 = (1u64 << 40) as f64;

pub struct Trace {
    cursors: Vec<RefCell<Cursor>>,
}

#[derive(Default)]
struct Cursor {
    path: PathBuf,
    /// In the file, of what has not been loaded. None once all has.
    offset: Option<u64>,
    lines_loaded: usize,
    /// With their numbers, the next one last.
    lines: Vec<(usize, Box<str>)>,
    /// The rest of a line's, the next one last.
    actions: Vec<Action>,
    counts_doubles: bool,
}

fn is_content(line: &str) -> bool {
    !line.is_empty() && !line.starts_with('#')
}

fn rank_of(line: &str) -> Option<usize> {
    line.split_once(char::is_whitespace)?.0.parse().ok()
}

fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(
        text.trim_start_matches('\u{feff}')
            .lines()
            .flat_map(|line| line.split('\r'))
            .map(str::trim),
    )
}

impl Trace {
    pub fn open(path: &Path) -> Result<Self, String> {
        let bytes = fs::read(path).map_err(|error| format!("cannot read {path:?}: {error}"))?;
        if bytes.contains(&0) {
            return Err(format!("{path:?} is not text in UTF-8"));
        }
        let text = String::from_utf8_lossy(&bytes);
        let lines = || numbered(&text).filter(|line| is_content(line.1));
        let mut cursors: Vec<Cursor> = Vec::new();
        if lines().next().and_then(|line| rank_of(line.1)).is_some() {
            let mut by_rank = BTreeMap::<_, Vec<_>>::new();
            for (number, line) in lines() {
                let rank = rank_of(line).ok_or_else(|| {
                    format!("{}:{number}: it does not start with a rank", path.display())
                })?;
                by_rank.entry(rank).or_default().push((number, line.into()));
            }
            for (expected, (rank, mut lines)) in by_rank.into_iter().enumerate() {
                if rank != expected {
                    return Err(format!(
                        "{path:?} has lines of rank {rank}, but none of rank {expected}"
                    ));
                }
                lines.reverse();
                cursors.push(Cursor { path: path.into(), lines, ..Cursor::default() });
            }
        } else {
            // SimGrid's names start from where it ran, which is often the list's folder.
            let folder = path.parent().unwrap_or(path);
            for (number, name) in lines() {
                let tail: PathBuf = Path::new(name)
                    .iter()
                    .rev()
                    .take(2)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .rev()
                    .collect();
                let file = [folder.join(name), name.into(), folder.join(tail)]
                    .into_iter()
                    .find(|file| file.is_file());
                let file = file.ok_or_else(|| {
                    format!("{}:{number}: there is no file {name:?}", path.display())
                })?;
                if lines().nth(1).is_none() && file != path {
                    return Self::open_actions(&file);
                }
                cursors.push(Cursor { path: file, offset: Some(0), ..Cursor::default() });
            }
        }
        if cursors.is_empty() {
            return Err(format!("{path:?} has no ranks"));
        }
        Ok(Self { cursors: cursors.into_iter().map(RefCell::new).collect() })
    }

    /// The one file of a list, which may have all ranks' lines.
    fn open_actions(path: &Path) -> Result<Self, String> {
        let mut cursor = Cursor { path: path.into(), offset: Some(0), ..Cursor::default() };
        let first = cursor.next_line().map_err(|error| format!("cannot read {path:?}: {error}"))?;
        match first.and_then(|line| rank_of(&line.1)) {
            Some(_) => Self::open(path),
            None => Err(format!("{path:?} has no actions")),
        }
    }

    pub fn ranks(&self) -> u32 {
        self.cursors.len() as u32
    }
}

impl Script for Trace {
    fn next(&self, rank: u32) -> Result<Option<Action>, String> {
        let cursor = &mut *self.cursors[rank as usize].borrow_mut();
        while cursor.actions.is_empty() {
            let line = cursor
                .next_line()
                .map_err(|error| format!("cannot read {:?}: {error}", cursor.path))?;
            let Some((number, line)) = line else { return Ok(None) };
            let mut words = Words {
                words: line.split_whitespace(),
                rank,
                ranks: self.ranks(),
                counts_doubles: &mut cursor.counts_doubles,
            };
            cursor.actions = words
                .actions()
                .map_err(|cause| format!("{}:{number}: {cause}", cursor.path.display()))?;
            cursor.actions.reverse();
        }
        Ok(cursor.actions.pop())
    }
}

impl Cursor {
    fn next_line(&mut self) -> io::Result<Option<(usize, Box<str>)>> {
        while let Some(offset) = self.offset.filter(|_| self.lines.is_empty()) {
            let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            self.offset = loop {
                let start = bytes.len();
                if file.by_ref().take(CHUNK as u64).read_to_end(&mut bytes)? < CHUNK {
                    break None;
                } else if let Some(end) = bytes[start..].iter().rposition(|&byte| byte == b'\n') {
                    bytes.truncate(start + end + 1);
                    break Some(offset + bytes.len() as u64);
                } else if bytes.len() > LONGEST_LINE {
                    return Err(io::Error::other("a line is longer than 64 MiB"));
                }
            };
            let before = self.lines_loaded;
            for (number, line) in numbered(&String::from_utf8_lossy(&bytes)) {
                self.lines_loaded = before + number;
                self.lines.extend(is_content(line).then(|| (self.lines_loaded, line.into())));
            }
            self.lines.reverse();
        }
        Ok(self.lines.pop())
    }
}

struct Words<'a> {
    words: std::str::SplitWhitespace<'a>,
    rank: u32,
    ranks: u32,
    /// Where no datatype is given. Otherwise it counts bytes.
    counts_doubles: &'a mut bool,
}

impl Words<'_> {
    fn optional<T: FromStr>(&mut self) -> Result<Option<T>, String> {
        self.words
            .next()
            .map(|word| {
                word.parse().map_err(|_| format!("{word:?} is not a number that fits here"))
            })
            .transpose()
    }

    fn number<T: FromStr>(&mut self) -> Result<T, String> {
        self.optional()?.ok_or_else(|| "a number is missing".into())
    }

    fn amount(&mut self) -> Result<f64, String> {
        Some(self.number::<f64>()?)
            .filter(|amount| amount.is_finite() && *amount >= 0.0)
            .ok_or_else(|| "an amount is negative or infinite".into())
    }

    /// None for a wildcard.
    fn rank(&self, number: i64) -> Result<Option<u32>, String> {
        if number >= self.ranks.into() {
            Err(format!("there is no rank {number} among {}", self.ranks))
        } else {
            Ok(number.try_into().ok())
        }
    }

    fn tag(&mut self) -> Result<Option<i32>, String> {
        Ok(Some(self.number()?).filter(|&tag| tag >= 0))
    }

    /// The size of the next datatype.
    fn unit(&mut self) -> Result<f64, String> {
        Ok(match self.optional::<i64>()? {
            None if *self.counts_doubles => 8,
            // Derived ones have -1, and their counts are in bytes.
            None | Some(-1) => 1,
            Some(number) => *TYPE_BYTES
                .get(number as usize)
                .ok_or_else(|| format!("there is no datatype {number}"))?,
        }
        .into())
    }

    fn send(
        &self,
        peer: i64,
        tag: Option<i32>,
        bytes: f64,
        waits: bool,
    ) -> Result<Option<Action>, String> {
        match (self.rank(peer)?, tag) {
            _ if peer == NULL_RANK => Ok(None),
            (Some(peer), Some(tag)) => {
                Ok(Some(Action::Send { peer, tag, bytes: whole(bytes)?, waits }))
            }
            _ => Err("a send cannot have a wildcard".into()),
        }
    }

    fn receive(&self, peer: i64, tag: Option<i32>, waits: bool) -> Result<Option<Action>, String> {
        Ok((peer != NULL_RANK).then_some(Action::Receive { peer: self.rank(peer)?, tag, waits }))
    }

    fn actions(&mut self) -> Result<Vec<Action>, String> {
        if self.number::<u32>()? != self.rank {
            return Err(format!("it is in the file of rank {}, but is for another", self.rank));
        }
        let name = self.words.next().unwrap_or_default().to_ascii_lowercase();
        Ok(Vec::from_iter(match &*name {
            "init" => {
                *self.counts_doubles = self.words.next().is_some();
                None
            }
            "finalize" | "comm_size" | "comm_split" | "comm_dup" | "location" => None,
            "compute" => Some(Action::Compute(self.amount()?)),
            "sleep" => Some(Action::Sleep(self.amount()?)),
            "waitall" => Some(Action::WaitAll),
            "send" | "isend" => {
                let (peer, tag, bytes) =
                    (self.number()?, self.tag()?, self.amount()? * self.unit()?);
                self.send(peer, tag, bytes, name == "send")?
            }
            "recv" | "irecv" => {
                let (peer, tag, _) = (self.number()?, self.tag()?, self.number::<f64>()?);
                self.receive(peer, tag, name == "recv")?
            }
            "wait" | "test" => {
                let (source, destination, tag) = (self.number()?, self.number()?, self.tag()?);
                let key = (self.rank(source)?, self.rank(destination)?.unwrap_or(self.rank), tag);
                Some(if name == "wait" { Action::Wait(key) } else { Action::Test(key) })
            }
            "sendrecv" => {
                let (count, to, _, from) =
                    (self.amount()?, self.number()?, self.amount()?, self.number()?);
                let bytes = count * self.unit()?;
                let starts =
                    [self.receive(from, Some(0), false)?, self.send(to, Some(0), bytes, false)?];
                let keys = [
                    (self.rank(from)?, self.rank),
                    (Some(self.rank), self.rank(to)?.unwrap_or(u32::MAX)),
                ];
                return Ok(starts
                    .into_iter()
                    .flatten()
                    .chain(keys.map(|(from, to)| Action::Wait((from, to, Some(0)))))
                    .collect());
            }
            _ => return self.collective(&name),
        }))
    }

    fn collective(&mut self, name: &str) -> Result<Vec<Action>, String> {
        let &(_, pattern, fields) = COLLECTIVES
            .iter()
            .find(|entry| entry.0 == name)
            .ok_or_else(|| format!("there is no action {name:?}"))?;
        let (mut sides, mut flops, mut root) = ([Vec::new(), Vec::new()], 0.0, 0);
        for &field in fields {
            let count = if matches!(field, AllSent | AllReceived) { self.ranks } else { 1 };
            match field {
                Total => _ = self.amount()?,
                Flops => flops = self.amount()?,
                Root => {
                    let number = self.optional()?.unwrap_or(0);
                    root = self.rank(number)?.ok_or("the root is negative")?;
                }
                _ => {
                    sides[usize::from(matches!(field, Received | AllReceived))] =
                        (0..count).map(|_| self.amount()).collect::<Result<_, _>>()?
                }
            }
        }
        let mut in_bytes = |counts: Vec<f64>| {
            let unit = if counts.is_empty() { 0.0 } else { self.unit()? };
            counts.into_iter().map(|count| whole(count * unit)).collect::<Result<Vec<_>, _>>()
        };
        let [sent, received] = sides.map(&mut in_bytes);
        let mut sizes = Sizes { pattern, root, sent: sent?, received: received? };
        match pattern {
            Pattern::Gather | Pattern::Gatherv if root != self.rank => sizes.received.clear(),
            Pattern::Scatter | Pattern::Scatterv if root != self.rank => sizes.sent.clear(),
            _ => {}
        }
        Ok(vec![Action::Collective(sizes), Action::Compute(flops)])
    }
}

fn whole(bytes: f64) -> Result<u64, String> {
    if bytes <= LARGEST_MESSAGE {
        Ok(bytes as u64)
    } else {
        Err("a message is larger than 1 TiB".into())
    }
}
