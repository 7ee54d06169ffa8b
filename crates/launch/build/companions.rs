//! The libraries that the other ABIs' programs ask for. The functions are in the one that is preloaded,
//! so these have only Open MPI's variables. They are apart, since mpi4py tells the ABI by those.

use std::fmt::Write;

use raddle_mpi_table::{Abi, handles};

/// Open MPI's C++ library needs these to load.
const OTHER_VARIABLES: [&str; 3] =
    ["errcode_intern_lastused", "errcodes_intern", "registered_datareps"];
/// That library writes into its handler.
const THROWING_HANDLER_BYTES: usize = 1024;

/// The source, in C.
pub fn source(abi: Abi) -> String {
    let mut source = "typedef int not_empty;\n".to_owned();
    let variables = handles::predefined().map(|handle| (handle.variable, handle.mpich));
    for (name, handle) in variables.chain(OTHER_VARIABLES.map(|name| (name, 0))) {
        // The loader complains of one that is larger than the program's copy.
        let bytes =
            if handle == handles::ERRORS_THROW_EXCEPTIONS { THROWING_HANDLER_BYTES } else { 4 };
        if abi == Abi::OpenMpi && !name.is_empty() {
            let _ = writeln!(source, "_Alignas(8) char ompi_{name}[{bytes}];");
        }
    }
    // A Fortran program needs these to load, and is then refused with the reason.
    for object in ["", "comm_", "type_", "win_"].iter().filter(|_| abi == Abi::OpenMpi) {
        for name in ["dup", "null_copy", "null_delete"] {
            let _ = writeln!(source, "void mpi_{object}{name}_fn_(void) {{}}");
        }
    }
    source
}
