//! How the kernel has scheduled a process's threads. `raddle stat` looks now and then, and the probe at the end.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// `USER_HZ`, on both architectures.
pub const TICKS_A_SECOND: f64 = 100.0;

#[derive(Serialize, Deserialize)]
pub struct Census {
    pub process: u32,
    /// Zero if it is not of the whole process.
    pub tick: u64,
    pub threads: Vec<Thread>,
}

#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub id: u32,
    pub name: String,
    /// As a list.
    pub allowed_cpus: String,
    pub last_cpu: u32,
    pub running_seconds: f64,
    /// These two need a kernel that keeps such statistics, as those of distributions do.
    pub queued_seconds: Option<f64>,
    pub migrations: Option<u64>,
}

/// Field `number` of a `stat` file, as proc(5) counts them. The name before them may hold anything.
pub fn stat_field(stat: &str, number: usize) -> Option<u64> {
    stat.rsplit_once(')')?.1.split_whitespace().nth(number - 3)?.parse().ok()
}

pub fn parent_of(process: u32) -> Option<u32> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    Some(stat_field(&String::from_utf8_lossy(&stat), 4)? as u32)
}

fn value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix(':'))
        .map(str::trim)
}

fn running_and_queued(schedstat: &str) -> impl Iterator<Item = f64> {
    schedstat.split_whitespace().map_while(|word| Some(word.parse::<u64>().ok()? as f64 * 1e-9))
}

/// For how long the calling thread has been ready and had no CPU.
pub fn own_queued_seconds() -> Option<f64> {
    running_and_queued(&fs::read_to_string("/proc/thread-self/schedstat").ok()?).nth(1)
}

fn thread(folder: &Path) -> Option<Thread> {
    let read = |name| {
        String::from_utf8_lossy(&fs::read(folder.join(name)).unwrap_or_default()).into_owned()
    };
    let [stat, status, schedstat, sched] = ["stat", "status", "schedstat", "sched"].map(read);
    let mut times = running_and_queued(&schedstat);
    let rough_seconds = (stat_field(&stat, 14)? + stat_field(&stat, 15)?) as f64 / TICKS_A_SECOND;
    Some(Thread {
        id: folder.file_name()?.to_str()?.parse().ok()?,
        name: value(&status, "Name")?.into(),
        allowed_cpus: value(&status, "Cpus_allowed_list")?.into(),
        last_cpu: stat_field(&stat, 39)? as u32,
        running_seconds: times.next().unwrap_or(rough_seconds),
        queued_seconds: times.next(),
        migrations: value(&sched, "se.nr_migrations").and_then(|count| count.parse().ok()),
    })
}

impl Census {
    /// It has no threads if the process is gone.
    pub fn take(process: u32) -> Self {
        let (tick, entries) = (
            crate::ticks(),
            fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten(),
        );
        Self { process, tick, threads: entries.filter_map(|entry| thread(&entry.path())).collect() }
    }

    /// For a thread that ends before its process.
    pub fn of_one(process: u32, id: u32) -> Self {
        Self {
            process,
            tick: 0,
            threads: thread(format!("/proc/{process}/task/{id}").as_ref()).into_iter().collect(),
        }
    }

    pub fn write(&self, path: &Path) -> std::io::Result<()> {
        let json = serde_json::to_vec(self)?;
        crate::check_file_size(json.len())?;
        fs::write(path, json)
    }

    pub fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }
}
