//! A tree that has `sys` and `proc`: the live system, a folder or an archive.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, Mode, OFlags, RawDir};

/// Paths are relative to the root. What is missing or unreadable is `None`, or empty.
pub trait Root {
    /// The start of a file: all of it, unless it is longer than `limit`.
    fn read_start(&self, path: &str, limit: usize) -> Option<Vec<u8>>;

    /// The names in a folder, in no order.
    fn list(&self, path: &str) -> Vec<String>;

    fn link_target(&self, path: &str) -> Option<String>;
}

pub struct Folder(OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    /// That of the machine that we run on.
    pub fn live() -> Result<Self, String> {
        Self::open(Path::new("/")).map_err(|error| format!("cannot open /: {error}"))
    }

    fn open_entry(&self, path: &str, flags: OFlags) -> Option<OwnedFd> {
        // Without `NONBLOCK`, a pipe in a captured folder would hang us.
        fs::openat(&self.0, path, flags | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok()
    }
}

impl Root for Folder {
    fn read_start(&self, path: &str, limit: usize) -> Option<Vec<u8>> {
        let file = self.open_entry(path, OFlags::RDONLY)?;
        let (mut bytes, mut block) = (Vec::new(), [std::mem::MaybeUninit::uninit(); 4096]);
        while bytes.len() < limit {
            let (filled, _) = rustix::io::read(&file, &mut block).ok()?;
            bytes.extend_from_slice(filled);
            // Discovery is mostly system calls, so the one that would find the end is spared. Only
            // files in `proc` come in pieces that stop short of a page.
            if filled.is_empty() || filled.len() < 4096 && !path.starts_with("proc/") {
                break;
            }
        }
        Some(bytes)
    }

    fn list(&self, path: &str) -> Vec<String> {
        let Some(folder) = self.open_entry(path, OFlags::DIRECTORY) else { return Vec::new() };
        let mut block = [std::mem::MaybeUninit::uninit(); 16 << 10];
        let (mut entries, mut names) = (RawDir::new(folder, &mut block), Vec::new());
        while let Some(Ok(entry)) = entries.next() {
            names.extend(
                entry
                    .file_name()
                    .to_str()
                    .ok()
                    .filter(|name| !matches!(*name, "." | ".."))
                    .map(String::from),
            );
        }
        names
    }

    fn link_target(&self, path: &str) -> Option<String> {
        fs::readlinkat(&self.0, path, Vec::new()).ok()?.into_string().ok()
    }
}
