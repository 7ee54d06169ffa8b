//! The changes to a program's environment that bring in the runtime and place its threads.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use raddle_omp_table::{LIBRARY, SIMULATED_CPUS_VARIABLE, is_replaced_runtime};
use raddle_rank_link::teams;
use raddle_topology::places::Place;
use raddle_topology::{CpuSet, pin};
use raddle_trace::tally;

use crate::carried::{
    API_FOLDER, API_LIBRARY, FOLD_LIBRARY, MPI_FOLDER, PIN_LIBRARY, PROBE_LIBRARY,
};
use crate::openmp_places;

const PRELOAD: &str = "LD_PRELOAD";
pub(crate) const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
const ASAN_OPTIONS: &str = "ASAN_OPTIONS";
/// gcc's AddressSanitizer wants to be first, in case another library defines `malloc`. Ours do not.
const ASAN_ANY_ORDER: &[u8] = b"verify_asan_link_order=0";

/// This process's environment with changes. `None` removes a variable.
#[derive(Default)]
pub(crate) struct Environment(BTreeMap<&'static str, Option<OsString>>);

impl Environment {
    pub(crate) fn get(&self, name: &str) -> Option<OsString> {
        self.0.get(name).cloned().unwrap_or_else(|| env::var_os(name))
    }

    /// Undoes what an enclosing `raddle run` did to the OpenMP runtime.
    pub(crate) fn remove_runtime(&mut self) {
        let ours = self.remove_preload(LIBRARY);
        if !ours.is_empty() {
            let mut folders = self.list(LIBRARY_PATH, b":");
            folders.retain(|folder| {
                !ours.iter().any(|library| path(library).parent() == Some(path(folder)))
            });
            self.set_list(LIBRARY_PATH, folders);
        }
    }

    /// The search path makes the runtime answer to its peers' names. The preload wins where a
    /// program finds a peer all the same, by an `RPATH` or under another name.
    pub(crate) fn add_runtime(&mut self, folder: &Path) {
        self.preload(&folder.join(LIBRARY));
        self.prepend(LIBRARY_PATH, folder.as_os_str().as_bytes().to_vec());
    }

    /// Gives OpenMP's thread `n` the `n`th place, in words that every runtime understands.
    pub(crate) fn pin_threads(&mut self, places: &[CpuSet]) {
        if places.is_empty() {
            return;
        }
        let listed: Vec<Place> = places.iter().map(|place| place.iter().collect()).collect();
        self.0.insert("OMP_PLACES", Some(openmp_places(&listed).into()));
        self.0.insert("OMP_PROC_BIND", Some("close".into()));
        self.0.extend(
            ["GOMP_CPU_AFFINITY", "KMP_AFFINITY", "KMP_HW_SUBSET", pin::VARIABLE]
                .map(|name| (name, None)),
        );
        self.remove_preload(PIN_LIBRARY);
        // Otherwise the affinity mask gives the count, and a CPU quota can still lower it.
        if CpuSet::union_of(places).len() < places.len() && self.get("OMP_NUM_THREADS").is_none() {
            self.0.insert("OMP_NUM_THREADS", Some(places.len().to_string().into()));
        }
    }

    /// Places the threads that are not OpenMP's.
    pub(crate) fn add_pin_library(&mut self, folder: &Path, places: &[CpuSet]) {
        self.preload(&folder.join(PIN_LIBRARY));
        self.0.insert(pin::VARIABLE, Some(pin::encode(places).into()));
    }

    /// The preload lets the probe see the process start. The list finds it if the program has a tool
    /// of its own that declines.
    pub(crate) fn add_probe(&mut self, folder: &Path, trace_folder: &Path) {
        let probe = folder.join(PROBE_LIBRARY);
        self.remove_probe();
        self.preload(&probe);
        self.prepend("OMP_TOOL_LIBRARIES", probe.into_os_string().into_vec());
        self.0.insert("OMP_TOOL", None);
        self.0.insert(raddle_trace::FOLDER_VARIABLE, Some(trace_folder.into()));
    }

    /// Undoes what an enclosing `raddle stat` or `raddle graph` did.
    pub(crate) fn remove_probe(&mut self) {
        self.remove_preload(PROBE_LIBRARY);
        self.0.extend(
            [
                raddle_trace::FOLDER_VARIABLE,
                tally::FOLDER_VARIABLE,
                tally::COUNTER_VARIABLE,
                teams::VARIABLE,
            ]
            .map(|name| (name, None)),
        );
    }

    /// With a folder for `counts`, the probe loads libraddle to count regions.
    pub(crate) fn add_profile(&mut self, folder: &Path, profile: &Path, counts: Option<&Path>) {
        self.preload(&folder.join(PROBE_LIBRARY));
        self.0.insert(tally::FOLDER_VARIABLE, Some(profile.into()));
        if let Some(counts) = counts {
            self.0.insert(
                tally::COUNTER_VARIABLE,
                Some(folder.join(API_FOLDER).join(API_LIBRARY).into()),
            );
            self.0.insert(raddle_counters::regions::VARIABLE, Some(counts.into()));
        }
    }

    /// The search path stands in for LIKWID's library, and the preload wins over one that is found first.
    pub(crate) fn add_regions(&mut self, folder: &Path, regions: &Path) {
        let folder = folder.join(API_FOLDER);
        self.remove_preload(API_LIBRARY);
        self.preload(&folder.join(API_LIBRARY));
        self.0.insert("RADDLE_LIBRARY", Some(folder.join(API_LIBRARY).into()));
        self.prepend(LIBRARY_PATH, folder.into_os_string().into_vec());
        self.0.insert(raddle_counters::regions::VARIABLE, Some(regions.into()));
    }

    /// The preload puts the library's clocks before the C library's, in programs that load MPI late too.
    pub(crate) fn add_mpi(&mut self, folder: &Path, folds_memory: bool) {
        let folder = folder.join(MPI_FOLDER);
        self.remove_preload(raddle_mpi_table::LIBRARY);
        self.preload(&folder.join(raddle_mpi_table::LIBRARY));
        self.remove_preload(FOLD_LIBRARY);
        if folds_memory {
            self.preload(&folder.join(FOLD_LIBRARY));
        }
        self.prepend(LIBRARY_PATH, folder.into_os_string().into_vec());
        // A Fortran library may bring in UCX, which would spend time on hooks that nothing uses.
        self.0.insert("UCX_MEM_EVENTS", Some("no".into()));
        // Lines can be put in order only if they are written when they are printed.
        self.0.insert("PYTHONUNBUFFERED", Some("1".into()));
    }

    /// A list for nested teams is kept, if it starts with that number.
    pub(crate) fn give_simulated_cores(&mut self, cores: u32) {
        if asked_threads() != Some(cores) {
            self.0.insert("OMP_NUM_THREADS", Some(cores.to_string().into()));
        }
        self.0.insert(SIMULATED_CPUS_VARIABLE, Some(cores.to_string().into()));
    }

    pub(crate) fn time_teams(&mut self, folder: &Path) {
        self.preload(&folder.join(PROBE_LIBRARY));
        self.0.extend([("OMP_TOOL", None), (teams::VARIABLE, Some(OsString::new()))]);
    }

    /// Only OpenMP's threads get simulated cores, and OpenBLAS would start one of its own for each of ours. Its
    /// OpenMP build ignores this.
    pub(crate) fn keep_blas_serial(&mut self) {
        if self.get("OPENBLAS_NUM_THREADS").is_none() {
            self.0.insert("OPENBLAS_NUM_THREADS", Some("1".into()));
        }
    }

    /// Simulated ranks take turns, so one's idle threads must not spin into the time of the next.
    pub(crate) fn shorten_spinning(&mut self) {
        const ABOUT_50_MICROSECONDS: [(&str, &str); 3] = [
            ("GOMP_SPINCOUNT", "2500"),
            ("KMP_BLOCKTIME", "50us"),
            ("OPENBLAS_THREAD_TIMEOUT", "17"),
        ];
        if self.get("OMP_WAIT_POLICY").is_none_or(|policy| !policy.eq_ignore_ascii_case("passive"))
        {
            self.0.extend(ABOUT_50_MICROSECONDS.map(|(name, value)| (name, Some(value.into()))));
        }
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let kept = env::vars_os()
            .filter(|(name, _)| !name.to_str().is_some_and(|name| self.0.contains_key(name)));
        let changed = self.0.iter().filter_map(|(name, value)| Some((name.into(), value.clone()?)));
        kept.chain(changed)
    }

    /// Every variable as `NAME=value`.
    pub(crate) fn assignments(&self) -> impl Iterator<Item = OsString> {
        self.variables().map(|(mut name, value)| {
            name.extend([OsStr::new("="), &value]);
            name
        })
    }

    /// The user's own preloads, such as profilers, stay in front, but for an OpenMP runtime.
    fn preload(&mut self, library: &Path) {
        let mut preloads = self.list(PRELOAD, b": ");
        let is_runtime = |entry: &Vec<u8>| is_replaced_runtime(&String::from_utf8_lossy(entry));
        let position = preloads.iter().position(is_runtime).unwrap_or(preloads.len());
        preloads.insert(position, library.as_os_str().as_bytes().to_vec());
        self.set_list(PRELOAD, preloads);
        self.prepend(ASAN_OPTIONS, ASAN_ANY_ORDER.to_vec());
    }

    /// Returns the paths that it removed.
    fn remove_preload(&mut self, name: &str) -> Vec<Vec<u8>> {
        let (removed, others): (Vec<_>, Vec<_>) =
            self.list(PRELOAD, b": ").into_iter().partition(|entry| path(entry).ends_with(name));
        if !removed.is_empty() {
            self.set_list(PRELOAD, others);
        }
        removed
    }

    fn prepend(&mut self, name: &'static str, entry: Vec<u8>) {
        let mut entries = self.list(name, b":");
        if entries.first() != Some(&entry) {
            entries.insert(0, entry);
        }
        self.set_list(name, entries);
    }

    /// An empty variable has no entries, whereas an empty entry means the working directory.
    fn list(&self, name: &str, separators: &[u8]) -> Vec<Vec<u8>> {
        let value = self.get(name).filter(|value| !value.is_empty());
        let entries =
            value.iter().flat_map(|value| value.as_bytes().split(|byte| separators.contains(byte)));
        entries.map(<[u8]>::to_vec).collect()
    }

    fn set_list(&mut self, name: &'static str, entries: Vec<Vec<u8>>) {
        self.0.insert(name, (!entries.is_empty()).then(|| OsString::from_vec(entries.join(&b':'))));
    }
}

/// The size of an outermost team, if `OMP_NUM_THREADS` gives one.
pub fn asked_threads() -> Option<u32> {
    env::var("OMP_NUM_THREADS")
        .ok()?
        .split(',')
        .next()?
        .trim()
        .parse()
        .ok()
        .filter(|&threads| threads > 0)
}

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
