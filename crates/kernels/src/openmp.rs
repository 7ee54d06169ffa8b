//! What a parallel region and a barrier cost on raddle's OpenMP runtime.
//!
//! A runtime reads its settings once and keeps its threads for good, so a child process loads it.
//! The child prints one line of two numbers for each team.

use std::ffi::{CStr, CString, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;
use std::{env, mem};

use crate::sampling::Samples;

/// The seconds of a region and of a barrier, for each team, on the first so many of `cpus`.
/// `child` must call [`serve`] with the seconds and the teams that are added to its arguments.
pub(crate) fn time(
    mut child: Command,
    cpus: &[u32],
    teams: &[u32],
    seconds: f64,
) -> Result<Vec<[f64; 2]>, String> {
    for (name, _) in env::vars_os() {
        if [&b"OMP_"[..], b"GOMP_", b"KMP_"].iter().any(|start| name.as_bytes().starts_with(start))
        {
            child.env_remove(name);
        }
    }
    let places: Vec<_> = cpus.iter().map(|cpu| format!("{{{cpu}}}")).collect();
    child.env("OMP_PLACES", places.join(",")).env("OMP_PROC_BIND", "close");
    child.arg(seconds.to_string()).args(teams.iter().map(u32::to_string));
    let output = child.output().map_err(|error| format!("cannot start a process: {error}"))?;
    let costs = |line: &str| {
        let (fork, barrier) = line.split_once(' ')?;
        Some([fork.parse().ok()?, barrier.parse().ok()?])
    };
    let costs: Vec<_> = String::from_utf8_lossy(&output.stdout).lines().map_while(costs).collect();
    if costs.len() == teams.len() {
        return Ok(costs);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.trim().trim_start_matches("raddle: ");
    Err(format!("the process that times it ended with {}: {complaint}", output.status))
}

type Body = extern "C" fn(&Region);

struct Runtime {
    parallel: extern "C" fn(Body, &Region, c_uint, c_uint),
    barrier: extern "C" fn(),
}

struct Region {
    barrier: extern "C" fn(),
    barriers: u64,
    members: AtomicU64,
}

/// Like a program's region, it reads what the leader has just written, and leaves a result for it. Moving that
/// line costs more than the fork itself.
extern "C" fn body(region: &Region) {
    (0..region.barriers).for_each(|_| (region.barrier)());
    region.members.fetch_add(1, Ordering::Relaxed);
}

impl Runtime {
    fn load(library: &Path) -> Result<Self, String> {
        let path =
            CString::new(library.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        let found = |pointer: *mut c_void| match pointer.is_null() {
            // SAFETY: the call before has failed, so there is a message, and it is terminated.
            true => Err(unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy().into_owned()),
            false => Ok(pointer),
        };
        // SAFETY: the strings are terminated, the library is never unloaded, and these are the
        // types that libgomp's interface gives the functions.
        unsafe {
            let handle = found(libc::dlopen(path.as_ptr(), libc::RTLD_NOW))?;
            let function = |name: &CStr| found(libc::dlsym(handle, name.as_ptr()));
            Ok(Self {
                parallel: mem::transmute::<*mut c_void, extern "C" fn(Body, &Region, c_uint, c_uint)>(
                    function(c"GOMP_parallel")?,
                ),
                barrier: mem::transmute::<*mut c_void, extern "C" fn()>(function(c"GOMP_barrier")?),
            })
        }
    }

    fn time(&self, threads: u32, seconds: f64) -> Result<[f64; 2], String> {
        let run = |barriers: u64| {
            let region = Region { barrier: self.barrier, barriers, members: AtomicU64::new(0) };
            (self.parallel)(body, &region, threads, 0);
            region.members.into_inner()
        };
        let members = run(1);
        if members != u64::from(threads) {
            return Err(format!("a team of {threads} got {members} threads"));
        }
        let median = |work: &dyn Fn(u64) -> u64| {
            let timed = |passes| {
                let start = Instant::now();
                work(passes);
                start.elapsed().as_secs_f64()
            };
            Samples::take(seconds, timed, |&seconds| seconds).seconds_of_a_pass()
        };
        let forks = |passes| (0..passes).map(|_| run(0)).sum();
        Ok([median(&forks), median(&run)])
    }
}

/// The child's part, which gives what it must print. `library` is the runtime.
pub fn serve(library: &Path, seconds: f64, teams: &[u32]) -> Result<String, String> {
    let runtime = Runtime::load(library)?;
    let line = |&threads: &u32| {
        runtime.time(threads, seconds).map(|[fork, barrier]| format!("{fork:e} {barrier:e}\n"))
    };
    teams.iter().map(line).collect()
}
