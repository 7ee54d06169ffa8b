//! The libraries inside this binary, and the folder that holds them under each of their names.

use std::fs;
use std::path::Path;

use raddle_mpi_table::Abi;
use raddle_omp_table::{LIBRARY, STAND_INS};

use crate::files::link;
use crate::{Error, write_whole};

#[repr(C, align(8))]
struct Aligned<Bytes: ?Sized>(Bytes);

static RUNTIME: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/omp-abi.so")));
static PIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/pin.so"));
static PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe.so"));
static MPI: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/mpi-abi.so"));
static FOLD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/fold.so"));
static API: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/api.so"));
static STANDARD_ABI: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/Standard.so"));
static OPEN_MPI: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/OpenMpi.so"));

/// Apart from the rest, so that a search path can bring in one without the other.
pub(crate) const MPI_FOLDER: &str = "mpi";
pub(crate) const API_FOLDER: &str = "api";
pub(crate) const API_LIBRARY: &str = env!("API_LIBRARY");
pub const PROBE_LIBRARY: &str = env!("PROBE_LIBRARY");
pub(crate) const PIN_LIBRARY: &str = env!("PIN_LIBRARY");
pub(crate) const FOLD_LIBRARY: &str = env!("FOLD_LIBRARY");
/// Tells this build's libraries from any others.
pub(crate) const HASH: &str = env!("CARRIED_HASH");

pub(crate) fn runtime() -> &'static [u8] {
    &RUNTIME.0
}

/// Whether `folder` is as [`lay_out`] left it. Cleaners of caches remove single files.
pub(crate) fn is_complete(folder: &Path) -> bool {
    let is_whole = |name: &str, bytes: &[u8]| {
        fs::metadata(folder.join(name)).is_ok_and(|file| file.len() == bytes.len() as u64)
    };
    STAND_INS.iter().all(|name| is_whole(name, runtime()))
        && is_whole(PIN_LIBRARY, PIN)
        && is_whole(PROBE_LIBRARY, PROBE)
        && API_NAMES.iter().all(|name| is_whole(&format!("{API_FOLDER}/{name}"), API))
        && MPI_NAMES
            .map(|name| (name, MPI))
            .into_iter()
            .chain(beside_mpi())
            .all(|(name, bytes)| is_whole(&format!("{MPI_FOLDER}/{name}"), bytes))
}

/// The first is for linkers. Each release of LIKWID has a name of its own.
const API_NAMES: [&str; 9] = [
    "libraddle.so",
    "liblikwid.so.5",
    "liblikwid.so.5.0",
    "liblikwid.so.5.1",
    "liblikwid.so.5.2",
    "liblikwid.so.5.3",
    "liblikwid.so.5.4",
    "liblikwid.so.5.5",
    "liblikwid.so.5.6",
];

/// The last is for linkers.
const MPI_NAMES: [&str; 3] =
    [raddle_mpi_table::STAND_INS[0], raddle_mpi_table::STAND_INS[1], "libmpi.so"];

fn beside_mpi() -> [(&'static str, &'static [u8]); 4] {
    [
        (FOLD_LIBRARY, FOLD),
        (Abi::Standard.library(), STANDARD_ABI),
        (Abi::OpenMpi.library(), OPEN_MPI),
        // An empty one lets a program get as far as being told why it cannot run.
        ("libmpi_mpifh.so.40", STANDARD_ABI),
    ]
}

/// Each entry appears whole or not at all, so any number of processes can do this at once.
pub(crate) fn lay_out(folder: &Path) -> Result<(), Error> {
    lay_out_one(folder, LIBRARY, runtime(), &STAND_INS)?;
    write_whole(&folder.join(PIN_LIBRARY), PIN, 0o755)?;
    write_whole(&folder.join(PROBE_LIBRARY), PROBE, 0o755)?;
    lay_out_one(&folder.join(API_FOLDER), API_LIBRARY, API, &API_NAMES)?;
    let folder = folder.join(MPI_FOLDER);
    lay_out_one(&folder, raddle_mpi_table::LIBRARY, MPI, &MPI_NAMES)?;
    beside_mpi()
        .into_iter()
        .try_for_each(|(name, bytes)| write_whole(&folder.join(name), bytes, 0o755))
}

fn lay_out_one(folder: &Path, name: &str, library: &[u8], stand_ins: &[&str]) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(Error::writing(folder))?;
    write_whole(&folder.join(name), library, 0o755)?;
    stand_ins.iter().try_for_each(|stand_in| link(&folder.join(stand_in), name))
}
