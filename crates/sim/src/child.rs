//! A run in a child, since it takes over its process.

use std::fs::File;
use std::io::{self, Seek};
use std::time::Duration;

use raddle_launch::{Ending, Supervisor};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use crate::input::{Input, unnamed_file};
use crate::keep;

pub(crate) const BAD_INPUT: i32 = 2;

pub(crate) struct Manner {
    /// It may read a terminal.
    pub(crate) is_first: bool,
    pub(crate) shows_output: bool,
    pub(crate) limit: Option<Duration>,
}

/// Returns the file that `work` has written, from its start.
pub(crate) fn run(
    supervisor: &Supervisor,
    input: &mut Input,
    manner: Manner,
    warn: &dyn Fn(String),
    work: impl FnOnce(&'static File) -> io::Result<()>,
) -> io::Result<(File, Ending)> {
    let (mut file, void) = (unnamed_file()?, File::options().write(true).open("/dev/null")?);
    let (input, feeder) = input.feed(supervisor, manner.is_first)?;
    let run = || {
        input.iter().try_for_each(dup2_stdin)?;
        if !manner.shows_output {
            dup2_stdout(&void).and(dup2_stderr(&void))?;
        }
        work(keep(file.try_clone()?))
    };
    let give_up = |error| {
        warn(format!("a run cannot go on: {error}"));
        BAD_INPUT
    };
    let ending = supervisor
        .fork(|| run().map_or_else(give_up, |()| 0))
        .map(|child| supervisor.wait_for(child, manner.limit));
    feeder.map(|feeder| supervisor.wait_for(feeder, Some(Duration::ZERO)));
    file.rewind()?;
    Ok((file, ending?))
}
