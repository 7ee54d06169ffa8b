//! Telling from a library's name which ABI a program was built for.

/// In the order of the tables' columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abi {
    Mpich,
    Standard,
    OpenMpi,
}

/// The simulator's library, which has the functions of all ABIs.
pub const LIBRARY: &str = "libraddle-mpi.so";

/// The names by which programs ask for an MPI of MPICH's ABI. The first is the library's soname, so that
/// once it is preloaded it also wins over an `RPATH`, as conda's programs have.
pub const STAND_INS: [&str; 2] = ["libmpi.so.12", "libmpich.so.12"];

impl Abi {
    pub const ALL: [Self; 3] = [Self::Mpich, Self::Standard, Self::OpenMpi];
    /// Of each of them, and then MPICH's other name.
    pub const LIBRARIES: [&str; 4] =
        [STAND_INS[0], "libmpi_abi.so.1", "libmpi.so.40", STAND_INS[1]];

    pub fn of_library(library: &str) -> Option<Self> {
        Some(Self::ALL[Self::LIBRARIES.iter().position(|&name| name == library)? % Self::ALL.len()])
    }

    pub fn library(self) -> &'static str {
        Self::LIBRARIES[self as usize]
    }

    /// In `int`s.
    pub fn status_size(self) -> usize {
        [5, 8, 6][self as usize]
    }
}

/// What a library of this name is, if it is an MPI that raddle cannot stand in for.
pub fn foreign_mpi(library: &str) -> Option<&'static str> {
    let (stem, version) = library.split_once(".so.")?;
    match (stem, version) {
        _ if Abi::of_library(library).is_some() => None,
        ("libmpi_mpifh", _) => Some("Open MPI's Fortran library"),
        ("libmpi", "20") => Some("Open MPI 2"),
        ("libmpi_abi", _) => Some("a draft of MPI 5's standard ABI"),
        ("libmpi_ibm", _) => Some("Spectrum MPI"),
        ("libsimgrid", _) => Some("SimGrid"),
        ("libmpi" | "libmpich" | "libmpi_cray" | "libmpi_mt", _) => Some("another MPI"),
        _ => None,
    }
}
