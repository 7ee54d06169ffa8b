//! MPI's functions and MPICH's constants, as data.

pub mod classes;
pub mod constants;
pub mod datatypes;
mod functions;
mod unserved;

pub use functions::Function;

/// The simulator's library.
pub const LIBRARY: &str = "libraddle-mpi.so";

/// The names by which programs ask for an MPI of MPICH's ABI. The first is the library's soname, so that
/// once it is preloaded it also wins over an `RPATH`, as conda's programs have.
pub const STAND_INS: [&str; 2] = ["libmpi.so.12", "libmpich.so.12"];

/// What a library of this name is, if it is an MPI of another ABI.
pub fn foreign_mpi(library: &str) -> Option<&'static str> {
    let (stem, version) = library.split_once(".so.")?;
    match (stem, version) {
        _ if STAND_INS.contains(&library) => None,
        ("libmpi", "20" | "40") => Some("Open MPI"),
        ("libmpi_abi", _) => Some("MPI 5's standard ABI"),
        ("libmpi_ibm", _) => Some("Spectrum MPI"),
        ("libsimgrid", _) => Some("SimGrid"),
        ("libmpi" | "libmpich" | "libmpi_cray" | "libmpi_mt", _) => Some("another MPI"),
        _ => None,
    }
}
