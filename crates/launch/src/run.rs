//! Becoming the user's program, so that its process id, streams, signals and status are its own.

use std::cell::LazyCell;
use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString, c_char};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, io, ptr};

use rustix::fs::{Access, access};

use crate::environment::{Environment, LIBRARY_PATH};
use crate::verdict::{self, Obstacle};
use crate::{Error, Placement, cache};

/// What glibc searches when `PATH` is unset.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

#[derive(Clone, Copy, PartialEq)]
pub enum OpenMp {
    Raddle,
    Native,
}

pub struct Launch<'a> {
    /// The program and its arguments.
    pub command: &'a [OsString],
    pub placement: &'a Placement,
    pub openmp: OpenMp,
}

impl Launch<'_> {
    /// Replaces this process with the program.
    pub fn exec(&self, warn: impl Fn(&str)) -> Result<Infallible, Error> {
        Err(self.prepare(None, warn)?.exec())
    }

    /// Applies the placement to this process. With a `trace_folder`, the program must be recorded.
    pub(crate) fn prepare(
        &self,
        trace_folder: Option<&Path>,
        warn: impl Fn(&str),
    ) -> Result<Prepared<'_>, Error> {
        let program = locate(&self.command[0])?;
        let places = &self.placement.places;
        self.placement.apply()?;
        self.placement.warning.as_deref().into_iter().for_each(&warn);
        let mut environment = Environment::default();
        environment.remove_runtime();
        environment.pin_threads(places);

        let folder = LazyCell::new(cache::library_folder);
        let mut losses = Vec::new();
        let library_path = environment.get(LIBRARY_PATH);
        let obstacle = LazyCell::new(|| verdict::obstacle(&program, library_path.as_deref()));
        let folder_unless = |obstacle: Option<&Obstacle>| {
            obstacle.map_or_else(|| folder.clone(), |obstacle| Err(obstacle.cause.clone()))
        };
        if self.openmp == OpenMp::Raddle {
            match folder_unless(obstacle.as_ref()) {
                Ok(folder) => {
                    environment.add_runtime(&folder);
                    trace_folder
                        .inspect(|trace_folder| environment.add_probe(&folder, trace_folder));
                }
                Err(cause) if trace_folder.is_some() => {
                    return Err(Error::Input(format!("{cause}, so its tasks cannot be recorded")));
                }
                Err(cause) => losses.push((cause, "the program keeps its own OpenMP runtime")),
            }
        }
        // With one place, the affinity mask says it all.
        if places.len() > 1 {
            match folder_unless(obstacle.as_ref().filter(|obstacle| obstacle.bars_preloads)) {
                Ok(folder) => environment.add_pin_library(&folder, places),
                Err(cause) => losses.push((cause, "only OpenMP's threads get a place each")),
            }
        }
        for alike in losses.chunk_by(|a, b| a.0 == b.0) {
            warn(&format!(
                "{}, so {}",
                alike[0].0,
                alike.iter().map(|loss| loss.1).collect::<Vec<_>>().join(", and ")
            ));
        }
        Ok(Prepared { program: program.clone(), arguments: self.command, environment })
    }
}

pub(crate) struct Prepared<'a> {
    pub(crate) program: PathBuf,
    arguments: &'a [OsString],
    pub(crate) environment: Environment,
}

impl Prepared<'_> {
    /// Returns only if it fails.
    pub(crate) fn exec(&self) -> Error {
        self.failure(self.replace_process())
    }

    pub(crate) fn replace_process(&self) -> io::Error {
        replace_process(&self.program, self.arguments, &self.environment)
    }

    pub(crate) fn failure(&self, source: io::Error) -> Error {
        match source.kind() {
            io::ErrorKind::NotFound => Error::NoInterpreter(self.program.clone()),
            _ => Error::CannotRun { path: self.program.clone(), source },
        }
    }
}

/// The file that a shell would run.
pub(crate) fn locate(name: &OsStr) -> Result<PathBuf, Error> {
    let candidates = if name.as_bytes().contains(&b'/') {
        vec![name.into()]
    } else {
        let folders = env::var_os("PATH").unwrap_or(DEFAULT_PATH.into());
        env::split_paths(&folders).map(|folder| Path::new(".").join(folder).join(name)).collect()
    };
    let mut failure = Error::NotFound(name.into());
    for path in candidates.into_iter().filter(|_| !name.is_empty()) {
        let source = match access(&path, Access::EXEC_OK) {
            Ok(()) if path.is_file() => return Ok(path),
            Ok(()) => io::Error::other("it is not a file"),
            Err(_) if !path.exists() => continue,
            Err(errno) => errno.into(),
        };
        failure = Error::CannotRun { path, source };
    }
    Err(failure)
}

/// `std`'s `exec` would reset `SIGPIPE`, which the program must inherit as we did.
fn replace_process(program: &Path, arguments: &[OsString], environment: &Environment) -> io::Error {
    let terminated =
        |text: OsString| CString::new(text.into_vec()).expect("it came from the system");
    let pointers = |texts: &[CString]| -> Vec<*const c_char> {
        texts.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect()
    };
    let arguments: Vec<CString> = arguments.iter().cloned().map(terminated).collect();
    let variables: Vec<CString> = environment.assignments().map(terminated).collect();
    let program = terminated(program.into());
    // SAFETY: all strings are terminated, both arrays end in null, and all outlive the call.
    unsafe {
        libc::execvpe(
            program.as_ptr(),
            pointers(&arguments).as_ptr(),
            pointers(&variables).as_ptr(),
        )
    };
    io::Error::last_os_error()
}
