//! `mpi.h`, for MPICH's ABI: a fixed start, and then what the tables say.

use std::fmt::Write;

use raddle_mpi_table::constants::{self, Family};
use raddle_mpi_table::handles::{self, Object};
use raddle_mpi_table::{Function, Parameter};

use crate::Result;
use crate::exports::names_of;

const START: &str = include_str!("../include/mpi-start.h");
const END: &str = "\n#ifdef __cplusplus\n}\n#endif\n#endif\n";

pub fn mpi() -> Result<String> {
    let (mut text, (version, subversion)) = (START.to_owned(), constants::VERSION);
    let mut define = |name: &str, value: String| writeln!(text, "#define MPI_{name} {value}");
    let plain = [
        ("VERSION", version),
        ("SUBVERSION", subversion),
        ("UNDEFINED", constants::UNDEFINED),
        ("ERR_LASTCODE", constants::ERR_LASTCODE),
    ];
    for (name, value) in plain {
        define(name, format!("({value})"))?;
    }
    for &(name, values) in constants::LIMITS {
        define(name, values[0].to_string())?;
    }
    for family in Family::ALL {
        let cast = match family {
            Family::Address => "(void *)",
            Family::Status => "(MPI_Status *)",
            Family::Weights => "(int *)",
            _ => "",
        };
        for &(name, values) in family.constants() {
            define(name, format!("({cast}{})", values[0]))?;
        }
    }
    for handle in handles::predefined() {
        define(handle.name, format!("((MPI_{:?}){})", handle.object, handle.mpich as i32))?;
    }
    for object in Object::ALL {
        let name = format!("{object:?}").replace("Datatype", "Type");
        writeln!(
            text,
            "MPI_Fint MPI_{name}_c2f(MPI_{object:?});\nMPI_{object:?} MPI_{name}_f2c(MPI_Fint);"
        )?;
    }
    for &function in Function::ALL.iter().filter(|function| !function.is_hook()) {
        for (name, is_large) in
            names_of(function).into_iter().filter(|name| !name.0.contains("f08"))
        {
            let mut parameters: Vec<_> = function
                .parameters()
                .iter()
                .map(|parameter| declare(&name, parameter, is_large))
                .collect();
            if parameters.is_empty() {
                parameters.push(
                    if function == Function::Pcontrol { "const int, ..." } else { "void" }.into(),
                );
            }
            writeln!(text, "int {name}({0});\nint P{name}({0});", parameters.join(", "))?;
        }
    }
    Ok(text + END)
}

/// Without a name, which a program's macro could replace.
fn declare(function: &str, parameter: &Parameter, is_large: bool) -> String {
    let c_type = parameter.c_types()[usize::from(is_large)];
    let subject = ["MPI_File_", "MPI_Session_", "MPI_Type_", "MPI_Win_"]
        .into_iter()
        .find(|start| function.starts_with(start));
    format!(
        "{} /* {} */",
        c_type.replace("MPI_Comm_", subject.unwrap_or("MPI_Comm_")),
        parameter.name()
    )
}
