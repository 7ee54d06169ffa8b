//! What a profiled program leaves in its folder, and the census of its threads while it runs.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use raddle_topology::CpuSet;
use raddle_trace::census::{Census, Thread, parent_of};
use raddle_trace::tally::{CENSUS_PREFIX, Kind, State, TALLY_PREFIX, Tally};
use raddle_trace::ticks;

use crate::Error;
use crate::files::temporary_folder;
use crate::stolen::Stolen;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The pause after a census is at least so many times as long as that took.
const THRIFT: u32 = 400;
/// Beyond this, threads that have ended and hardly ran are forgotten.
const MOST_THREADS: usize = 1 << 14;

pub struct Profiling {
    folder: tempfile::TempDir,
    origin: (Instant, u64),
    stolen_before: Stolen,
    root: u32,
    /// Of the processes that were there at the last census, whether each descends from the root.
    kin: HashMap<u32, bool>,
    processes: BTreeMap<u32, Seen>,
    due: Instant,
}

#[derive(Default)]
struct Seen {
    last_tick: u64,
    threads: BTreeMap<u32, (Thread, CpuSet)>,
}

pub struct Observed<'a> {
    pub first_tick: u64,
    pub seconds_per_tick: f64,
    pub processes: Vec<Process<'a>>,
    pub stolen: Stolen,
    pub notes: Vec<String>,
}

pub struct Process<'a> {
    pub id: u32,
    /// Each with the CPUs that it was seen on.
    pub threads: Vec<&'a (Thread, CpuSet)>,
    /// The first thread's comes first. Their open stretches are closed.
    pub tallies: Vec<Tally>,
}

impl Profiling {
    pub fn new() -> Result<Self, Error> {
        let folder = temporary_folder("raddle-stat-")?;
        let (kin, processes) = Default::default();
        Ok(Self {
            folder,
            origin: (Instant::now(), ticks()),
            stolen_before: Stolen::default(),
            root: 0,
            kin,
            processes,
            due: Instant::now(),
        })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn attach(&mut self, child: u32) {
        self.stolen_before = Stolen::since_boot();
        (self.root, self.origin) = (child, (Instant::now(), ticks()));
        self.due = self.origin.0 + FIRST_PAUSE;
    }

    /// Not every kernel lists a process's children, so this goes by the parents of all that are younger than the root.
    fn find_kin(&mut self) {
        let newest = fs::read_to_string("/proc/loadavg")
            .ok()
            .and_then(|load| load.split_whitespace().nth(4)?.parse().ok())
            .unwrap_or(u32::MAX);
        let age = |process: u32| process.wrapping_sub(self.root);
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut processes: Vec<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        processes.retain(|&process| age(process) <= age(newest) || self.kin.contains_key(&process));
        processes.sort_by_key(|&process| age(process));
        let earlier = std::mem::replace(&mut self.kin, [(self.root, true)].into());
        for process in processes.into_iter().filter(|&process| process != self.root) {
            let is_kin = earlier
                .get(&process)
                .copied()
                .or_else(|| self.kin.get(&parent_of(process)?).copied());
            self.kin.insert(process, is_kin.unwrap_or(false));
        }
    }

    fn enter(&mut self, census: Census) {
        if census.threads.is_empty() {
            return;
        }
        let seen = self.processes.entry(census.process).or_default();
        seen.last_tick = seen.last_tick.max(census.tick);
        for thread in census.threads {
            let (id, cpu) = (thread.id, CpuSet::single(thread.last_cpu));
            let entry = match seen.threads.remove(&id) {
                Some((earlier, cpus)) => {
                    let is_later = thread.running_seconds >= earlier.running_seconds;
                    (if is_later { thread } else { earlier }, CpuSet::union_of([&cpus, &cpu]))
                }
                None => (thread, cpu),
            };
            seen.threads.insert(id, entry);
        }
    }

    fn take_census(&mut self) {
        self.find_kin();
        let kin: Vec<_> = self.kin.iter().filter(|kin| *kin.1).map(|kin| *kin.0).collect();
        kin.into_iter().for_each(|process| self.enter(Census::take(process)));
        let mut times: Vec<_> = self
            .processes
            .values()
            .flat_map(|seen| seen.threads.values())
            .map(|thread| thread.0.running_seconds)
            .collect();
        if times.len() > 2 * MOST_THREADS {
            let least = *times.select_nth_unstable_by(MOST_THREADS, |a, b| b.total_cmp(a)).1;
            self.processes.retain(|_, seen| {
                seen.threads.retain(|_, thread| thread.0.running_seconds > least);
                !seen.threads.is_empty()
            });
        }
    }

    /// Takes a census if one is due, and says when the next is.
    pub fn wake(&mut self) -> Instant {
        let start = Instant::now();
        if self.due <= start {
            self.take_census();
            self.due = start
                + (self.origin.0.elapsed() / 4)
                    .clamp(FIRST_PAUSE, LONGEST_PAUSE)
                    .max(THRIFT * start.elapsed());
        }
        self.due
    }

    /// Up to now, whether the program `has_ended` or not.
    pub fn observed(&mut self, has_ended: bool) -> Observed<'_> {
        if !has_ended {
            self.take_census();
        }
        let now = ticks();
        let seconds_per_tick =
            self.origin.0.elapsed().as_secs_f64() / now.saturating_sub(self.origin.1).max(1) as f64;
        let (mut tallies, mut notes) = (BTreeMap::<_, Vec<Tally>>::new(), Vec::new());
        let mut exits = HashMap::new();
        for entry in fs::read_dir(self.path()).into_iter().flatten().flatten() {
            match entry.file_name().to_string_lossy() {
                name if name.starts_with(TALLY_PREFIX) => {
                    Tally::read(&entry.path()).into_iter().for_each(|tally| {
                        tallies
                            .entry((tally.parts().0.process, tally.parts().0.start))
                            .or_default()
                            .push(tally);
                    })
                }
                name if name.starts_with(CENSUS_PREFIX) => {
                    Census::read(&entry.path()).into_iter().for_each(|census| {
                        exits.extend((census.tick > 0).then_some((census.process, census.tick)));
                        self.enter(census);
                    })
                }
                _ => notes.extend(fs::read_to_string(entry.path())),
            }
        }
        notes.sort();
        let mut processes = Vec::<Process>::new();
        let threads_of = |id| {
            self.processes.get(&id).map(|seen| seen.threads.values().collect()).unwrap_or_default()
        };
        while let Some(((id, _), mut own)) = tallies.pop_first() {
            // A program that became another by `exec` ended then.
            let successor = tallies
                .first_key_value()
                .map(|next| *next.0)
                .filter(|next| next.0 == id)
                .map(|next| next.1);
            let last_seen = if id == self.root {
                now
            } else {
                self.processes.get(&id).map_or(0, |seen| seen.last_tick)
            };
            let end = own
                .iter()
                .map(|tally| tally.parts().0.since)
                .fold(successor.or(exits.get(&id).copied()).unwrap_or(last_seen), u64::max);
            own.sort_by_key(|tally| tally.parts().0.number);
            for tally in &mut own {
                // A call that never returned has been stalled all along.
                let (head, records) = tally.parts_mut();
                if let Some(call) =
                    records.get_mut(head.site as usize).filter(|site| site.is(Kind::Call))
                {
                    call.lost += (1e9 * seconds_per_tick * (end - head.since) as f64) as u64;
                }
                tally.switch(end, State::Idle);
            }
            processes.push(Process {
                id,
                threads: if successor.is_none() { threads_of(id) } else { Vec::new() },
                tallies: own,
            });
        }
        let plain: Vec<_> = self
            .processes
            .keys()
            .filter(|id| processes.binary_search_by_key(*id, |process| process.id).is_err())
            .collect();
        processes.extend(plain.into_iter().map(|&id| Process {
            id,
            threads: threads_of(id),
            tallies: Vec::new(),
        }));
        let stolen = Stolen::since_boot().since(&self.stolen_before);
        Observed { first_tick: self.origin.1, seconds_per_tick, processes, stolen, notes }
    }
}
