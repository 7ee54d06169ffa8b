//! Running a program while something counts it.

use std::path::{Path, PathBuf};

use crate::carried::{API_FOLDER, API_LIBRARY};
use crate::profiling::Profiling;
use crate::{Ending, Error, Launch, Supervisor, Watcher, cache, verdict};

fn library_folder() -> Result<PathBuf, Error> {
    cache::library_folder().map_err(Error::Input)
}

/// Where this build's `libraddle` is.
pub fn api_library() -> Result<PathBuf, Error> {
    Ok(library_folder()?.join(API_FOLDER).join(API_LIBRARY))
}

/// The folders that a program is to record in.
#[derive(Default)]
pub struct Instruments {
    markers: Option<PathBuf>,
    /// With a folder for the counts of its OpenMP regions.
    profile: Option<(PathBuf, Option<PathBuf>)>,
}

impl Instruments {
    /// Without `markers`, a profile may count its regions in `counts`.
    pub fn new(markers: Option<&Path>, profile: Option<&Profiling>, counts: Option<&Path>) -> Self {
        Self {
            markers: markers.map(Into::into),
            profile: profile.map(|profile| (profile.path().into(), counts.map(Into::into))),
        }
    }
}

impl Launch<'_> {
    pub fn watch(
        &self,
        supervisor: &Supervisor,
        instruments: &Instruments,
        watcher: &mut dyn Watcher,
        warn: impl Fn(&str),
    ) -> Result<Ending, Error> {
        let mut program = self.prepare(None, warn)?;
        program.environment.remove_probe();
        let seal = std::cell::LazyCell::new(|| verdict::seal(&program.program));
        if let Some(markers) = &instruments.markers {
            if let Some(seal) = *seal {
                return Err(Error::Input(format!(
                    "{:?} {seal}, so its markers cannot be counted",
                    program.program
                )));
            }
            program.environment.add_regions(&library_folder()?, markers);
        }
        // The launch has said why, if no library can be brought in.
        if let Some((profile, counts)) = instruments.profile.as_ref().filter(|_| seal.is_none())
            && let Ok(folder) = cache::library_folder()
        {
            program.environment.add_profile(&folder, profile, counts.as_deref());
        }
        supervisor.run(&program, watcher)
    }
}
