//! Named regions, which a program's threads count by themselves.
//!
//! A folder has the [`Setup`], and a file for each thread, which that thread maps and adds its counts to. So
//! threads share nothing, and whatever ends the process, each call that has ended is there. The files pass
//! only between the parts of one build.
//!
//! Shared units are opened once, by whoever made the folder, and inherited. The first thread to enter a region
//! reads them for it. It wins that by creating a file, which works across processes too.

mod own;
mod recorder;

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};

pub(crate) use own::time_stamp;
pub use recorder::Recorder;
use serde::{Deserialize, Serialize};

use crate::kernel::{self, HEAD};
use crate::sheet::{Part, Reading};
use crate::{Catalog, Column, Counting, Place, Plan, Reach, Sheet};

/// Names the folder.
pub const VARIABLE: &str = "RADDLE_REGIONS";
const SETUP_FILE: &str = "setup";

/// A thread's file starts with these words: its id, its one CPU plus 1, and `errno` if it could not count.
const FILE_HEAD: usize = 3;
/// A record has these words, then its name, and then what its thread's batches have counted. Zeros lie between
/// records.
mod record {
    pub const WORDS: usize = 0;
    pub const NAME_BYTES: usize = 1;
    /// The number of the region that it was first entered in, plus 1.
    pub const PARENT: usize = 2;
    pub const IS_OPEN: usize = 3;
    pub const CALLS: usize = 4;
    pub const NANOSECONDS: usize = 5;
    pub const HEAD: usize = 6;
}

#[derive(Serialize, Deserialize)]
pub struct Setup {
    #[serde(skip)]
    folder: PathBuf,
    plan: Plan,
    /// Each bundle of a shared unit, with its descriptor and the kernel's number for it.
    shared: Vec<(usize, RawFd, Option<u64>)>,
}

pub struct Region {
    pub name: String,
    pub parent: Option<String>,
    /// The threads that were in it at the end.
    pub unfinished: usize,
    pub sheet: Sheet,
}

/// It is removed when dropped.
pub struct Folder {
    folder: tempfile::TempDir,
    setup: Setup,
    shared: Counting,
}

#[derive(Default)]
struct Gathered {
    parent: Option<String>,
    unfinished: usize,
    parts: Vec<Part>,
    shared: Option<Part>,
}

impl Setup {
    pub fn read(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            folder: folder.into(),
            ..serde_json::from_slice(&fs::read(folder.join(SETUP_FILE))?)?
        })
    }

    fn own_bundles(&self) -> impl Iterator<Item = usize> {
        (0..self.plan.bundles.len())
            .filter(|&bundle| !matches!(self.plan.reach(bundle), Reach::Shared { .. }))
    }

    fn words_of(&self, bundle: usize) -> usize {
        HEAD + self.plan.bundles[bundle].counters.len()
    }

    /// A record's own part, and its shared part if it has one.
    fn parts(&self, place: Place, record: &[u64]) -> (Part, Option<Part>) {
        let mut counts =
            &record[record::HEAD + (record[record::NAME_BYTES] as usize).div_ceil(8)..];
        let column = Column::new(
            place,
            record[record::NANOSECONDS] as f64 * 1e-9,
            Some(record[record::CALLS]),
        );
        let mut part = |bundles: &mut dyn Iterator<Item = usize>| {
            let batches = bundles
                .map_while(|bundle| Some((bundle, counts.split_off(..self.words_of(bundle))?)));
            Part {
                column,
                readings: batches
                    .flat_map(|(bundle, words)| Reading::all(&self.plan, bundle, words))
                    .collect(),
            }
        };
        let (own, shared) =
            (part(&mut self.own_bundles()), part(&mut self.shared.iter().map(|shared| shared.0)));
        (own, Some(shared).filter(|shared| !shared.readings.is_empty()))
    }

    fn sheet(&self, parts: Vec<Part>, shared: Option<Part>) -> Sheet {
        let nothing =
            Part { column: Column::new(Place::Total, f64::NAN, None), readings: Vec::new() };
        Sheet::new(&self.plan, parts, shared.unwrap_or(nothing))
    }
}

fn records(mut words: &[u64]) -> impl Iterator<Item = (String, &[u64])> {
    std::iter::from_fn(move || {
        words = &words[words.iter().position(|&word| word != 0)?..];
        let record = words.split_off(..words[record::WORDS] as usize)?;
        let name: Vec<u8> =
            record.get(record::HEAD..)?.iter().flat_map(|word| word.to_ne_bytes()).collect();
        Some((
            String::from_utf8_lossy(name.get(..record[record::NAME_BYTES] as usize)?).into_owned(),
            record,
        ))
    })
}

impl Folder {
    pub fn new(plan: &Plan, has_shared_units: bool) -> Result<Self, String> {
        let shared =
            if has_shared_units { Counting::of_shared_units(plan)? } else { Counting::default() };
        let descriptors = shared
            .leaders()
            .map(|(bundle, leader)| (bundle, leader.as_raw_fd(), kernel::id_of(leader.as_raw_fd())))
            .collect();
        let failure =
            |error| format!("cannot write in {}: {error}", std::env::temp_dir().display());
        let folder =
            tempfile::Builder::new().prefix("raddle-regions-").tempdir().map_err(failure)?;
        let setup = Setup { folder: folder.path().into(), plan: plan.clone(), shared: descriptors };
        fs::write(
            folder.path().join(SETUP_FILE),
            serde_json::to_vec(&setup).expect("it is plain data"),
        )
        .map_err(failure)?;
        Ok(Self { folder, setup, shared })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Lets the programs that are started from now on read the shared units.
    pub fn bequeath(&self) {
        for (_, leader) in self.shared.leaders() {
            // SAFETY: it only clears the flags of our own descriptor.
            unsafe { libc::fcntl(leader.as_raw_fd(), libc::F_SETFD, 0) };
        }
    }

    /// In the order in which threads first entered them.
    pub fn regions(&self, catalog: &Catalog) -> Vec<Region> {
        let entries = fs::read_dir(self.path()).into_iter().flatten().flatten();
        let files = entries
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"thread"))
            .filter_map(|entry| fs::read(entry.path()).ok());
        let mut files: Vec<Vec<u64>> = files
            .map(|bytes| bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
            .collect();
        files.sort_by_key(|words| words.first().copied());
        let (mut order, mut all, mut failure) =
            (Vec::new(), BTreeMap::<String, Gathered>::new(), None);
        for (&[id, cpu, errno], words) in
            files.iter().filter_map(|words| words.split_first_chunk::<FILE_HEAD>())
        {
            let cpu = (cpu as u32).checked_sub(1);
            let place = Place::Thread {
                id: Some(id as u32),
                cpu,
                socket: cpu.map(|cpu| catalog.socket_of(cpu)),
            };
            failure = failure.or((errno != 0)
                .then(|| kernel::explain(&io::Error::from_raw_os_error(errno as i32), 2)));
            let records: Vec<_> = records(words).collect();
            for (name, record) in &records {
                order.extend((!all.contains_key(name)).then(|| name.clone()));
                let parent = (record[record::PARENT] as usize)
                    .checked_sub(1)
                    .and_then(|parent| records.get(parent));
                let region = all.entry(name.clone()).or_insert_with(|| Gathered {
                    parent: parent.map(|parent| parent.0.clone()),
                    ..Gathered::default()
                });
                let (own, shared) = self.setup.parts(place, record);
                region.unfinished += record[record::IS_OPEN] as usize;
                if record[record::CALLS] > 0 {
                    region.parts.push(own);
                    region.shared = region.shared.take().or(shared);
                }
            }
        }
        let region = |name: String| {
            let Gathered { parent, unfinished, parts, shared } = all.remove(&name)?;
            let (has_shared, has_calls) = (shared.is_some(), !parts.is_empty());
            let mut sheet = self.setup.sheet(parts, shared);
            for row in sheet.groups.iter_mut().flatten() {
                if !has_calls {
                    row.problem = Some("no call of the region has ended".into());
                } else if row.is_shared && !has_shared {
                    row.problem = Some("the region's first thread did not end it, or the program closed the descriptors that it inherited".into());
                } else if let Some(cause) =
                    failure.as_ref().filter(|_| !row.is_shared && row.values.contains(&None))
                {
                    row.problem = Some(format!("a thread could not open its counters: {cause}"));
                }
            }
            Some(Region { name, parent, unfinished, sheet })
        };
        order.into_iter().filter_map(region).collect()
    }
}
