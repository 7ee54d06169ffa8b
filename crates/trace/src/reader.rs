//! Reading the files that a run has left. They may be deleted once they are open.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use memmap2::Mmap;

use crate::event::Latest;
use crate::{Event, HEAD_WORDS, IS_CUT_SHORT, WINDOW_WORDS};

pub struct Process {
    pub id: u32,
    /// In ticks.
    pub start: u64,
    /// By their numbers. One that could not make its file has an empty stream.
    pub threads: Vec<Stream>,
}

#[derive(Default)]
pub struct Stream {
    file: Option<Mmap>,
    /// The words that had been appended, and those only in the window, when it was opened.
    appended: usize,
    window: Vec<u8>,
    is_whole: bool,
}

pub struct Events<'a> {
    words: &'a [[u8; 8]],
    later_words: &'a [[u8; 8]],
    latest: Latest,
}

impl Stream {
    fn open(path: &Path) -> io::Result<Self> {
        // SAFETY: appended words never change, and the rest is copied. A process that is still
        // running can make that copy meaningless, which decoding tolerates.
        let file = unsafe { Mmap::map(&File::open(path)?) }?;
        let (words, _) = file.as_chunks::<8>();
        let Some(body) = words.len().checked_sub(HEAD_WORDS) else { return Ok(Self::default()) };
        let (count, appended) = (u64::from_ne_bytes(words[0]), body - body % WINDOW_WORDS);
        let is_whole = count & IS_CUT_SHORT == 0;
        let rest =
            if is_whole { (count as usize).saturating_sub(appended).min(WINDOW_WORDS) } else { 0 };
        Ok(Self { window: file[8..][..8 * rest].to_vec(), file: Some(file), appended, is_whole })
    }

    pub fn events(&self) -> Events<'_> {
        let appended =
            self.file.as_ref().map_or(&[][..], |file| &file[8 * HEAD_WORDS..][..8 * self.appended]);
        Events {
            words: appended.as_chunks().0,
            later_words: self.window.as_chunks().0,
            latest: Latest::default(),
        }
    }

    pub fn bytes(&self) -> u64 {
        (8 * self.appended + self.window.len()) as u64
    }

    /// False if the thread could not write all that happened.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }
}

impl Iterator for Events<'_> {
    type Item = Event;

    #[inline(always)]
    fn next(&mut self) -> Option<Event> {
        Event::decode(&mut self.latest, || {
            if self.words.is_empty() {
                self.words = std::mem::take(&mut self.later_words);
            }
            self.words.split_off_first().map(|&word| u64::from_ne_bytes(word))
        })
    }
}

/// The processes, in the order in which they started.
pub fn read_folder(folder: &Path) -> io::Result<Vec<Process>> {
    let mut processes = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        let numbers: Vec<u64> =
            name.to_string_lossy().split('-').map_while(|number| number.parse().ok()).collect();
        let [id, start, thread] = numbers[..] else { continue };
        let process = processes.entry((start, id)).or_insert(Process {
            id: id as u32,
            start,
            threads: Vec::new(),
        });
        process
            .threads
            .resize_with(process.threads.len().max(thread as usize + 1), Stream::default);
        process.threads[thread as usize] = Stream::open(&path)?;
    }
    Ok(processes.into_values().collect())
}
