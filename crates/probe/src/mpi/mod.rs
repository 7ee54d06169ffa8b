//! Timing the calls that a program makes to its own MPI.
//!
//! The library exports no `MPI_*` name, which would reach programs without MPI, and MPIs of unknown ABIs. Once a
//! known MPI is loaded, the entries of each object's global offset table are pointed at wrappers instead. A wrapper
//! goes on to where the entry led: the MPI's function, which is its `PMPI_*` twin, or another tool's wrapper.

mod messages;
mod persistent;
mod stubs;
mod timing;

use std::sync::{Mutex, OnceLock, PoisonError};

use messages::{Library, Wrapped};
use raddle_binaries::{LoadedObject, for_each_loaded_object, load_count};
use raddle_mpi_table::{Abi, Function};
pub(crate) use timing::Requests;

static LIBRARY: OnceLock<Library> = OnceLock::new();
static WRAPPED: [OnceLock<Wrapped>; stubs::COUNT] = [const { OnceLock::new() }; _];

/// The function of a symbol, whether that is Fortran's, and whether its counts are large.
fn function_of(symbol: &str) -> Option<(Function, bool, bool)> {
    let (name, is_fortran, is_large) = match symbol.get(..4)? {
        "MPI_" => (symbol.strip_suffix("_c").unwrap_or(symbol), false, symbol.ends_with("_c")),
        "mpi_" => {
            let name = symbol.strip_suffix('_')?;
            let small = name.trim_end_matches("_large");
            (small.trim_end_matches("_f08ts").trim_end_matches("_f08"), true, small != name)
        }
        _ => return None,
    };
    let function =
        Function::ALL.iter().find(|function| function.name().eq_ignore_ascii_case(name))?;
    let is_wanted = !function.is_local() || function.makes_persistent_request();
    is_wanted.then_some((*function, is_fortran, is_large))
}

fn abi_of(object: &LoadedObject) -> Option<Abi> {
    Abi::of_library(object.dynamic()?.soname()?)
}

/// The first definition, as the loader finds it, and whether that is in a known MPI or in a library on top of one.
fn definition(symbol: &str) -> Option<(usize, bool)> {
    let mut found = None;
    for_each_loaded_object(|object| {
        let is_on_top = || {
            object.dynamic().is_some_and(|dynamic| {
                dynamic.needed().any(|library| Abi::of_library(library).is_some())
            })
        };
        found = found.or_else(|| {
            Some((object.address_of(symbol)? as usize, abi_of(&object).is_some() || is_on_top()))
        });
    });
    found
}

fn find_library() -> Option<&'static Library> {
    let (mut known, mut unknown) = (None, None);
    for_each_loaded_object(|object| match abi_of(&object) {
        Some(abi) if known.is_none() => known = Library::new(abi, &object),
        None if object.address_of("PMPI_Init").is_some() => {
            unknown = Some(object.path().into_owned())
        }
        _ => {}
    });
    if let Some(path) = unknown.filter(|_| known.is_none()) {
        let name = path
            .rsplit('/')
            .next()
            .filter(|name| !name.is_empty())
            .unwrap_or("the one linked into the program");
        crate::profile::note(&format!(
            "MPI calls are unavailable: {name} is not an MPI with the ABI of MPICH, of Open MPI 3 to 5, or of MPI 5"
        ));
    }
    known.map(|known| LIBRARY.get_or_init(|| known))
}

fn wrapper(symbol: &str, importer: &LoadedObject, present: usize) -> Option<usize> {
    let (function, is_fortran, is_large) = function_of(symbol)?;
    // An entry that is not bound yet leads into its own object.
    let (target, _) = definition(symbol).filter(|&(target, is_known)| {
        is_known && (present == target || importer.contains(present))
    })?;
    let is_it = |wrapped: &Wrapped| (wrapped.target, wrapped.function) == (target, function);
    let number = WRAPPED.iter().position(|slot| {
        is_it(slot.get_or_init(|| Wrapped::new(target, function, is_fortran, is_large)))
    })?;
    Some(stubs::address(number))
}

/// Every object that is loaded must be relocated.
///
/// An address does not tell a new object, which may lie where an unloaded one did. The loader lists the newest last,
/// so there are at most as many new ones at the end as there have been loads. Wrapping one again changes nothing.
pub(crate) fn wrap_new_objects() {
    static LOADS: Mutex<Option<u64>> = Mutex::new(None);
    if LIBRARY.get().or_else(find_library).is_none() {
        return;
    }
    let mut earlier = LOADS.lock().unwrap_or_else(PoisonError::into_inner);
    let (loads, mut left) = (load_count(), 0u64);
    let most_new = earlier.replace(loads).map_or(u64::MAX, |earlier| loads - earlier);
    for_each_loaded_object(|_| left += 1);
    for_each_loaded_object(|object| {
        let is_of_mpi = || {
            ["PMPI_Init", "pmpi_init_", "pmpi_init_f08_"]
                .iter()
                .any(|name| object.address_of(name).is_some())
        };
        if left <= most_new && !is_of_mpi() {
            // SAFETY: the object is relocated, and a wrapper passes on all arguments and the result.
            unsafe { object.redirect(|symbol, present| wrapper(symbol, &object, present)) };
        }
        left = left.saturating_sub(1);
    });
}
