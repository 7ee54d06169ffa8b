//! Deciding whether raddle's runtime has everything that an object needs.

use std::fmt;

use raddle_binaries::{Dynamic, Import};

use crate::{is_replaced_runtime, stem};

/// Runtimes of compilers whose private interfaces raddle does not have: NVIDIA, PGI, Cray, IBM and
/// Fujitsu.
const OTHER_RUNTIMES: [&str; 6] =
    ["libnvomp", "libpgmp", "libacchost", "libcraymp", "libxlsmp", "libfjomp"];

/// Prefixes that only a runtime's entry points have. `omp_` is not one: programs use it too.
const RESERVED_PREFIXES: [&str; 4] = ["GOMP_", "GOACC_", "__kmpc_", "__tgt_"];

/// Something that raddle's runtime cannot give.
#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    OpenAcc,
    Offloading,
    OtherRuntime(String),
    BuiltInRuntime,
    EntryPoint(String),
}

/// The end of a sentence that starts with the name of the object.
impl fmt::Display for Need {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OpenAcc => write!(out, "uses OpenACC"),
            Self::Offloading => write!(out, "has offload images"),
            Self::OtherRuntime(library) => {
                write!(out, "uses the runtime {}", library.escape_debug())
            }
            Self::BuiltInRuntime => write!(out, "has an OpenMP runtime linked into it"),
            Self::EntryPoint(name) => write!(out, "needs the entry point {}", name.escape_debug()),
        }
    }
}

/// The most telling need of `object` that raddle's library `runtime` does not meet.
pub fn unmet_need(object: &Dynamic, runtime: &Dynamic) -> Option<Need> {
    // Profilers define the entry points that they wrap, but not this one.
    if object.export("omp_get_wtick", None).is_some()
        && ["GOMP_barrier", "__kmpc_barrier"].iter().any(|name| object.export(name, None).is_some())
    {
        return (!object.soname().is_some_and(is_replaced_runtime)).then_some(Need::BuiltInRuntime);
    }
    for library in object.needed() {
        if stem(library) == "libomptarget" {
            return Some(Need::Offloading);
        } else if OTHER_RUNTIMES.contains(&stem(library)) {
            return Some(Need::OtherRuntime(library.into()));
        }
    }
    let mut lacking = None;
    for import in
        object.imports().filter(|import| is_entry_point(import) && !serves(runtime, import))
    {
        let starts_with =
            |prefixes: [&str; 2]| prefixes.iter().any(|start| import.name.starts_with(start));
        if starts_with(["GOACC_", "acc_"]) {
            return Some(Need::OpenAcc);
        } else if starts_with(["GOMP_offload_", "__tgt_"]) {
            return Some(Need::Offloading);
        }
        lacking.get_or_insert(import.name);
    }
    lacking.map(|name| Need::EntryPoint(name.into()))
}

fn is_entry_point(import: &Import) -> bool {
    match import.requirement {
        Some(requirement) => is_replaced_runtime(requirement.library),
        None => RESERVED_PREFIXES.iter().any(|prefix| import.name.starts_with(prefix)),
    }
}

/// An entry point that the runtime lacks is exported too, to stop the program, but never by default.
fn serves(runtime: &Dynamic, import: &Import) -> bool {
    let version = import.requirement.map(|requirement| requirement.version);
    runtime.export(import.name, None).is_some() && runtime.export(import.name, version).is_some()
}
