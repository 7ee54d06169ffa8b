//! Finding and loading the MPI that belongs to the launcher.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, iter};

use raddle_binaries::{ElfFile, locate};
use raddle_mpi_table::Abi;
use raddle_rank_link::MAILBOXES_VARIABLE;
use raddle_trace::census::parent_of;

/// How the programs that start ranks on a node are named.
const LAUNCHERS: [&str; 6] = ["hydra", "mpiexec", "mpirun", "orte", "prte", "pmi_proxy"];
const LIBRARY_FOLDERS: [&str; 5] =
    ["lib", "lib64", "lib/release", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"];

/// It is never unloaded.
pub struct Library {
    handle: *mut c_void,
    pub path: PathBuf,
    pub abi: Abi,
}

impl Library {
    pub fn find(named: Option<&Path>) -> Result<Self, String> {
        if let Some(path) = named {
            return Self::open(path).map_err(|cause| format!("--mpi: {cause}"));
        }
        let names = names_for_launcher();
        let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = launchers_folders().into_iter().chain(env::split_paths(&search_path));
        let files = folders
            .flat_map(|folder| names.iter().map(move |name| folder.join(name)))
            .filter(|file| file.is_file());
        let mut causes = Vec::new();
        for candidate in files.chain(names.iter().map(PathBuf::from)) {
            match Self::open(&candidate) {
                Ok(library) => return Ok(library),
                Err(cause) if causes.contains(&cause) => {}
                Err(cause) => causes.push(cause),
            }
        }
        Err(format!(
            "found no MPI for this launcher; load its module, or name its library with --mpi\n  {}",
            causes.join("\n  ")
        ))
    }

    fn open(name: &Path) -> Result<Self, String> {
        if name.is_absolute() {
            refuse_stand_in(name)?;
        }
        let text = CString::new(name.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the name is a C string, and running the library is what the user asked for.
        // Open MPI's components need its symbols to be global.
        let handle = unsafe { libc::dlopen(text.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) };
        if handle.is_null() {
            // SAFETY: after a failure, `dlerror` gives a C string that lasts until the next call.
            let cause = unsafe { CStr::from_ptr(libc::dlerror()) };
            return Err(cause.to_string_lossy().into_owned());
        }
        Self::identify(handle, name).inspect_err(|_| {
            // SAFETY: nothing of it is in use. Left loaded, its symbols would hide the next one's.
            unsafe { libc::dlclose(handle) };
        })
    }

    fn identify(handle: *mut c_void, name: &Path) -> Result<Self, String> {
        let (path, _) = address_in(handle, "MPI_Init")
            .and_then(|init| locate(init as usize))
            .ok_or_else(|| format!("{} is not an MPI library", name.display()))?;
        refuse_stand_in(&path)?;
        let abi = ElfFile::open(&path)
            .ok()
            .and_then(|file| Abi::of_library(file.dynamic()?.soname()?))
            .ok_or_else(|| {
                let known = Abi::LIBRARIES.join(", ");
                format!("{} has an ABI that raddle lacks; it knows {known}", path.display())
            })?;
        Ok(Self { handle, path, abi })
    }

    pub fn address_of(&self, symbol: &str) -> Result<*mut c_void, String> {
        address_in(self.handle, symbol)
            .ok_or_else(|| format!("{} lacks {symbol}", self.path.display()))
    }
}

fn address_in(handle: *mut c_void, symbol: &str) -> Option<*mut c_void> {
    let symbol = CString::new(symbol).ok()?;
    // SAFETY: the handle is of a loaded library, and the name is a C string.
    Some(unsafe { libc::dlsym(handle, symbol.as_ptr()) }).filter(|address| !address.is_null())
}

/// It goes by the same names as the real ones.
fn refuse_stand_in(path: &Path) -> Result<(), String> {
    match ElfFile::open(path).is_ok_and(|file| file.mentions_any(&[MAILBOXES_VARIABLE])) {
        true => Err(format!("{} is raddle's simulator, and not a real MPI", path.display())),
        false => Ok(()),
    }
}

/// The libraries that can talk to whatever started this process, the likeliest first.
fn names_for_launcher() -> Vec<&'static str> {
    let is_set = |name: &str| env::var_os(name).is_some();
    let abis: &[Abi] = if is_set("OMPI_COMM_WORLD_RANK") {
        &[Abi::OpenMpi, Abi::Standard]
    } else if is_set("MPI_LOCALRANKID") {
        &[Abi::Mpich, Abi::Standard]
    } else if is_set("PMIX_RANK") {
        &[Abi::OpenMpi, Abi::Mpich, Abi::Standard]
    } else {
        &Abi::ALL
    };
    let names_of = |&abi: &Abi| {
        Abi::LIBRARIES.into_iter().filter(move |name| Abi::of_library(name) == Some(abi))
    };
    abis.iter().flat_map(names_of).collect()
}

/// Where the libraries would be that were installed with the nearest launcher among our ancestors.
fn launchers_folders() -> Vec<PathBuf> {
    let is_launcher = |program: &PathBuf| {
        let name = program.file_name().and_then(OsStr::to_str).unwrap_or_default();
        LAUNCHERS.iter().any(|start| name.starts_with(start))
    };
    let launcher = iter::successors(Some(std::os::unix::process::parent_id()), |&it| parent_of(it))
        .filter_map(|process| fs::read_link(format!("/proc/{process}/exe")).ok())
        .find(is_launcher);
    let prefix = launcher.as_deref().and_then(|program| program.parent()?.parent());
    prefix.iter().flat_map(|prefix| LIBRARY_FOLDERS.map(|folder| prefix.join(folder))).collect()
}
