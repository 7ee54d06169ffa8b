//! Running a program while something counts it.

use std::path::{Path, PathBuf};

use crate::carried::{API_FOLDER, API_LIBRARY};
use crate::{Ending, Error, Launch, Supervisor, Watcher, cache, verdict};

fn library_folder() -> Result<PathBuf, Error> {
    cache::library_folder().map_err(|causes| {
        Error::Input(format!("raddle's libraries have no place to go ({causes})"))
    })
}

/// Where this build's `libraddle` is.
pub fn api_library() -> Result<PathBuf, Error> {
    Ok(library_folder()?.join(API_FOLDER).join(API_LIBRARY))
}

impl Launch<'_> {
    /// With a folder for `regions`, the program's markers count.
    pub fn watch(
        &self,
        supervisor: &Supervisor,
        regions: Option<&Path>,
        watcher: &mut dyn Watcher,
        warn: impl Fn(&str),
    ) -> Result<Ending, Error> {
        let mut program = self.prepare(None, warn)?;
        if let Some(regions) = regions {
            if let Some(seal) = verdict::seal(&program.program) {
                return Err(Error::Input(format!(
                    "{:?} {seal}, so its markers cannot be counted",
                    program.program
                )));
            }
            program.environment.add_regions(&library_folder()?, regions);
        }
        supervisor.run(&program, watcher)
    }
}
