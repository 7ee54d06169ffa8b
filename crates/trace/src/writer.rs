//! One thread's side. It keeps no descriptor open, since programs close those that they do not know.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{Ordering, compiler_fence};

use memmap2::MmapMut;

use crate::event::Latest;
use crate::{Event, HEAD_WORDS, IS_CUT_SHORT, WINDOW_WORDS, check_file_size, ticks};

pub struct Writer {
    path: PathBuf,
    head: MmapMut,
    words: u64,
    latest: Latest,
    /// The ticks that the latest appends took.
    stall: u64,
    is_cut_short: bool,
}

impl Writer {
    /// A process is its id and the tick at which it started, since `exec` keeps the id.
    pub fn create(folder: &Path, (process, start): (u32, u64), thread: u32) -> io::Result<Self> {
        let path = folder.join(format!("{process}-{start}-{thread}"));
        let mut file = File::options().read(true).write(true).create_new(true).open(&path)?;
        check_file_size(8 * HEAD_WORDS)?;
        // Real blocks, as a store to a hole in a full file system would kill the program.
        file.write_all(&vec![0; 8 * HEAD_WORDS])?;
        // SAFETY: the file is this thread's own.
        let head = unsafe { MmapMut::map_mut(&file) }?;
        Ok(Self { path, head, words: 0, latest: Latest::default(), stall: 0, is_cut_short: false })
    }

    #[inline(always)]
    pub fn write(&mut self, event: &Event) {
        if self.is_cut_short {
            return;
        }
        let mut latest = self.latest;
        event.encode(&mut latest, |word| self.put(word));
        self.latest = latest;
        if self.stall == 0 {
            self.publish(self.words);
        } else {
            self.finish_append();
        }
    }

    #[inline(always)]
    fn store(&mut self, index: usize, word: u64) {
        // SAFETY: every index is below `HEAD_WORDS`, and a mapping is aligned.
        unsafe { self.head.as_mut_ptr().cast::<u64>().add(index).write(word) }
    }

    #[inline(always)]
    fn publish(&mut self, count: u64) {
        compiler_fence(Ordering::Release);
        self.store(0, count);
    }

    #[inline(always)]
    fn put(&mut self, word: u64) {
        self.store(1 + self.words as usize % WINDOW_WORDS, word);
        self.words += 1;
        if self.words.is_multiple_of(WINDOW_WORDS as u64) {
            self.append();
        }
    }

    #[cold]
    fn append(&mut self) {
        let start = ticks();
        // SAFETY: `errno` is this thread's own, and the program may be about to read it.
        let errno = unsafe { *libc::__errno_location() };
        let file = check_file_size(8 * (HEAD_WORDS + self.words as usize))
            .and_then(|()| File::options().append(true).open(&self.path));
        self.is_cut_short |= file.and_then(|mut file| file.write_all(&self.head[8..])).is_err();
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = errno };
        self.stall += ticks().saturating_sub(start).max(1);
    }

    #[cold]
    fn finish_append(&mut self) {
        let ticks = std::mem::take(&mut self.stall);
        if self.is_cut_short {
            // The window has been written over, so only what is in the file counts.
            self.publish(IS_CUT_SHORT);
        } else {
            self.write(&Event::Stall { ticks });
        }
    }
}
