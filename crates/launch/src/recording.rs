//! Running a program with the probe, and collecting what it left.

use std::time::Instant;

use raddle_trace::{Process, read_folder, ticks};

use crate::files::temporary_folder;
use crate::supervision::Supervisor;
use crate::{Ending, Error, Launch};

pub struct Recording {
    /// Those that made an OpenMP call.
    pub processes: Vec<Process>,
    pub ending: Ending,
    pub seconds: f64,
    pub seconds_per_tick: f64,
    pub ticks_per_reading: u64,
}

impl Launch<'_> {
    /// The caller must have no other threads.
    pub fn record(&self, warn: impl Fn(&str)) -> Result<Recording, Error> {
        let supervisor = Supervisor::new();
        let folder = temporary_folder("raddle-graph-")?;
        let program = self.prepare(Some(folder.path()), warn)?;
        let (start, first_tick) = (Instant::now(), ticks());
        let ending = supervisor.run(&program, &mut ())?;
        let (seconds, last_tick) = (start.elapsed().as_secs_f64(), ticks());
        Ok(Recording {
            processes: read_folder(folder.path()).map_err(Error::writing(folder.path()))?,
            ending,
            seconds,
            seconds_per_tick: seconds / last_tick.saturating_sub(first_tick).max(1) as f64,
            ticks_per_reading: ticks_per_reading(),
        })
    }
}

fn ticks_per_reading() -> u64 {
    const READINGS: u64 = 100;
    let trial = |_| {
        let start = ticks();
        (0..READINGS).fold(start, |_, _| ticks()).saturating_sub(start) / READINGS
    };
    (0..10).map(trial).min().unwrap_or(0)
}
