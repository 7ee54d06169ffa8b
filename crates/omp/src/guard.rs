//! Keeping a process on one runtime.
//!
//! `raddle run` checks the program before it starts, but cannot see what it will `dlopen` or
//! `exec`. A wheel or an `RPATH` can also bring a second runtime into the process. That one stays
//! idle, since ours is preloaded, as long as nothing asks for an entry point that only it has.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use raddle_binaries::{Dynamic, LoadedObject, for_each_loaded_object, load_count};
use raddle_omp_table::{LIBRARY, stem, unmet_need};
use raddle_topology::affinity;

use crate::message;

/// As in a shell: the program is there, but cannot be run.
const CANNOT_RUN: i32 = 126;

/// Stops the process if an object that was loaded since the last check needs what we lack.
#[cold]
pub(crate) fn check_new_objects() {
    static CHECKED_LOADS: AtomicU64 = AtomicU64::new(0);
    let loads = load_count();
    if CHECKED_LOADS.load(Relaxed) != loads {
        if let Some(need) = first_unmet_need() {
            refuse(&need);
        }
        CHECKED_LOADS.store(loads, Relaxed);
    }
}

/// Stands behind every entry point of the peers that we lack.
pub fn missing_entry_point() -> ! {
    refuse(&first_unmet_need().unwrap_or("the program calls an entry point".into()))
}

fn refuse(need: &str) -> ! {
    let remedy = "run the command with `raddle run --omp native`";
    message::stop(
        CANNOT_RUN,
        format!("{need}, which raddle's OpenMP runtime cannot serve; {remedy}"),
    )
}

fn first_unmet_need() -> Option<String> {
    let mut found = None;
    for_each_loaded_object(|candidate| {
        let Some(runtime) = candidate.dynamic().filter(is_ours) else { return };
        for_each_loaded_object(|object| {
            if found.is_none()
                && let Some(need) =
                    object.dynamic().and_then(|object| unmet_need(&object, &runtime))
            {
                found = Some(format!("{} {need}", name_of(&object).escape_debug()));
            }
        });
    });
    found
}

fn is_ours(object: &Dynamic) -> bool {
    object.soname() == Some(LIBRARY)
}

fn name_of(object: &LoadedObject) -> String {
    match &*object.path() {
        "" => std::env::current_exe().unwrap_or("the program".into()).display().to_string(),
        path => path.into(),
    }
}

/// With binding asked for, even an idle libgomp confines the thread that loads it to one place.
/// Its own place list tells what the thread was allowed before.
pub(crate) fn undo_binding_by_idle_runtimes() {
    let mut cpus = Vec::new();
    for_each_loaded_object(|object| {
        let soname =
            object.dynamic().filter(|object| !is_ours(object)).and_then(|object| object.soname());
        if soname.is_some_and(|soname| stem(soname) == "libgomp") {
            cpus.extend(cpus_in_places_of(&object).into_iter().flatten());
        }
    });
    if !cpus.is_empty() {
        // On failure the thread keeps the mask it has, which is still within its allowance.
        let _ = affinity::bind(&cpus.into_iter().collect());
    }
}

fn cpus_in_places_of(libgomp: &LoadedObject) -> Option<Vec<u32>> {
    type Count = extern "C" fn() -> c_int;
    type Size = extern "C" fn(c_int) -> c_int;
    type List = extern "C" fn(c_int, *mut u32);
    // SAFETY: these are the signatures that OpenMP gives the three routines.
    let (place_count, place_size, place_cpus) = unsafe {
        (
            transmute::<*const c_void, Count>(libgomp.address_of("omp_get_num_places")?),
            transmute::<*const c_void, Size>(libgomp.address_of("omp_get_place_num_procs")?),
            transmute::<*const c_void, List>(libgomp.address_of("omp_get_place_proc_ids")?),
        )
    };
    let cpus = (0..place_count()).flat_map(|place| {
        let mut cpus = vec![0; place_size(place) as usize];
        place_cpus(place, cpus.as_mut_ptr());
        cpus
    });
    Some(cpus.collect())
}
