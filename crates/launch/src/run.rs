//! Becoming the user's program, so that its process id, streams, signals and status are its own.

use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString, c_char};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, io, ptr};

use raddle_topology::{CpuSet, affinity, parse_cpu_list};
use rustix::fs::{Access, access};

use crate::environment::{Environment, LIBRARY_PATH};
use crate::{Error, cache, verdict};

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
    /// The CPU of each thread, as a list.
    pub pin: Option<&'a str>,
    pub openmp: OpenMp,
}

impl Launch<'_> {
    /// Replaces this process with the program.
    pub fn exec(&self, warn: impl Fn(&str)) -> Result<Infallible, Error> {
        let mut environment = Environment::default();
        if let Some(list) = self.pin {
            environment.pin_threads(&confine(list).map_err(Error::Pin)?);
        }
        let program = locate(&self.command[0])?;
        environment.remove_runtime();
        if self.openmp == OpenMp::Raddle {
            let folder = match verdict::obstacle(&program, environment.get(LIBRARY_PATH).as_deref())
            {
                Some(obstacle) => Err(obstacle),
                None => cache::library_folder()
                    .map_err(|causes| format!("raddle's library has no place to go ({causes})")),
            };
            match folder {
                Ok(folder) => environment.add_runtime(&folder),
                Err(cause) => {
                    warn(&format!("{cause}, so the program keeps its own OpenMP runtime"))
                }
            }
        }
        Err(match replace_process(&program, self.command, &environment) {
            error if error.kind() == io::ErrorKind::NotFound => Error::NoInterpreter(program),
            source => Error::CannotRun { path: program, source },
        })
    }
}

/// Confines this process to the CPUs of `list`, and returns them in its order.
fn confine(list: &str) -> Result<Vec<u32>, String> {
    let cpus = parse_cpu_list(list)?;
    let allowed =
        affinity::current().map_err(|error| format!("cannot read the affinity mask: {error}"))?;
    if cpus.is_empty() {
        return Err(format!("the list is empty; this process may use CPUs {allowed}"));
    } else if let Some(cpu) = cpus.iter().find(|&&cpu| !allowed.contains(cpu)) {
        return Err(format!(
            "CPU {cpu} is absent or forbidden; this process may use CPUs {allowed}"
        ));
    }
    let set = CpuSet::from_iter(cpus.iter().copied());
    affinity::bind(&set).map_err(|error| format!("cannot bind to CPUs {set}: {error}"))?;
    Ok(cpus)
}

/// The file that a shell would run.
fn locate(name: &OsStr) -> Result<PathBuf, Error> {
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
