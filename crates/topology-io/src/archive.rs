//! A tar archive of a root, held in memory. Nothing is written anywhere, and no link leads out.

use std::collections::BTreeMap;
use std::io::{self, Read};

use raddle_text::quote;
use raddle_topology::Root;
use tar::EntryType;

use crate::source::explain;

/// Unpacked. A capture of 2,000 CPUs takes about a third of this.
const MAX_BYTES: u64 = 1 << 30;
const MAX_ENTRY_BYTES: u64 = 64 << 20;
/// No file that describes the machine is longer, so the rest of one is not kept.
const KEPT_BYTES: u64 = 64 << 10;
const MAX_PATH_DEPTH: usize = 64;
/// As in the kernel.
const MAX_LINKS: usize = 40;
const TOP: usize = 0;

enum Entry {
    Folder { parent: usize, entries: BTreeMap<Box<str>, usize> },
    File(Box<[u8]>),
    Link(Box<str>),
}

pub(crate) struct Archive {
    entries: Vec<Entry>,
    /// The folder that has `sys`.
    root: usize,
}

/// Fails where `tar` would take the end of the input for the end of the archive, and bounds what
/// it reads between two entries, such as a long name.
struct Metered<'a, R> {
    input: R,
    allowed: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        if length == 0 && !buffer.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let left = self.allowed.get().checked_sub(length as u64);
        self.allowed.set(left.ok_or_else(|| io::Error::other("an entry's header is too long"))?);
        Ok(length)
    }
}

impl Archive {
    pub(crate) fn read(mut input: impl Read) -> Result<Self, String> {
        let mut archive = Self {
            entries: vec![Entry::Folder { parent: TOP, entries: BTreeMap::new() }],
            root: TOP,
        };
        let allowed = std::cell::Cell::new(KEPT_BYTES);
        for entry in tar::Archive::new(Metered { input: &mut input, allowed: &allowed })
            .entries()
            .map_err(explain)?
        {
            let entry = entry.map_err(explain)?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if entry.size() > MAX_ENTRY_BYTES {
                return Err(format!(
                    "{} is larger than the limit of {} MiB",
                    quote(&path),
                    MAX_ENTRY_BYTES >> 20
                ));
            } else if entry.raw_file_position() + entry.size() > MAX_BYTES {
                return Err(format!(
                    "it unpacks to more than the limit of {} MiB",
                    MAX_BYTES >> 20
                ));
            }
            allowed.set(entry.size() + KEPT_BYTES);
            let target =
                entry.link_name_bytes().map(|name| String::from_utf8_lossy(&name).into_owned());
            let content = match (entry.header().entry_type(), target) {
                (EntryType::Directory, _) => None,
                (EntryType::Symlink, Some(target)) => Some(Entry::Link(target.into())),
                // A hard link names an entry from the top of the archive.
                (EntryType::Link, Some(target)) => Some(Entry::Link(
                    format!("{}{target}", "../".repeat(steps(&path).count())).into(),
                )),
                (EntryType::Regular, _) => {
                    let mut bytes = Vec::new();
                    entry.take(KEPT_BYTES).read_to_end(&mut bytes).map_err(explain)?;
                    Some(Entry::File(bytes.into()))
                }
                _ => continue,
            };
            archive.insert(&path, content)?;
        }
        // A compressed stream has its checksum at the end.
        io::copy(&mut input.take(MAX_ENTRY_BYTES), &mut io::sink()).map_err(explain)?;
        archive.root = archive.find_root().unwrap_or(TOP);
        Ok(archive)
    }

    /// `None` makes a folder.
    fn insert(&mut self, path: &str, mut content: Option<Entry>) -> Result<(), String> {
        let depth = steps(path).count();
        if depth > MAX_PATH_DEPTH {
            return Err(format!("a path in it is deeper than the limit of {MAX_PATH_DEPTH}"));
        }
        let mut current = TOP;
        for (level, name) in steps(path).enumerate() {
            let unused = self.entries.len();
            let Entry::Folder { entries, .. } = &mut self.entries[current] else { return Ok(()) };
            if let Some(&known) = entries.get(name) {
                current = known;
            } else {
                entries.insert(name.into(), unused);
                let folder = Entry::Folder { parent: current, entries: BTreeMap::new() };
                self.entries.push(content.take_if(|_| level + 1 == depth).unwrap_or(folder));
                current = unused;
            }
        }
        Ok(())
    }

    /// Entries are in the order of their creation, so an outer folder comes first.
    fn find_root(&self) -> Option<usize> {
        let has_sys = |index: usize| matches!(&self.entries[index], Entry::Folder { entries, .. } if entries.contains_key("sys"));
        (0..self.entries.len()).find(|&index| {
            has_sys(index) && self.walk(index, "sys/devices/system/cpu", &mut 0, true).is_some()
        })
    }

    fn walk(
        &self,
        start: usize,
        path: &str,
        links: &mut usize,
        follows_last: bool,
    ) -> Option<usize> {
        let mut current = if path.starts_with('/') { self.root } else { start };
        let mut names = steps(path).peekable();
        while let Some(name) = names.next() {
            let Entry::Folder { parent, entries } = &self.entries[current] else { return None };
            let next = if name == ".." { *parent } else { *entries.get(name)? };
            current = match &self.entries[next] {
                Entry::Link(target) if follows_last || names.peek().is_some() => {
                    *links += 1;
                    (*links <= MAX_LINKS).then(|| self.walk(current, target, links, true))??
                }
                _ => next,
            };
        }
        Some(current)
    }

    fn find(&self, path: &str, follows_last: bool) -> Option<&Entry> {
        self.walk(self.root, path, &mut 0, follows_last).map(|index| &self.entries[index])
    }
}

fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

impl Root for Archive {
    fn read_start(&self, path: &str, _limit: usize) -> Option<Vec<u8>> {
        if let Entry::File(bytes) = self.find(path, true)? { Some(bytes.to_vec()) } else { None }
    }

    fn list(&self, path: &str) -> Vec<String> {
        match self.find(path, true) {
            Some(Entry::Folder { entries, .. }) => {
                entries.keys().map(|name| name.to_string()).collect()
            }
            _ => Vec::new(),
        }
    }

    fn link_target(&self, path: &str) -> Option<String> {
        if let Entry::Link(target) = self.find(path, false)? {
            Some(target.to_string())
        } else {
            None
        }
    }
}
