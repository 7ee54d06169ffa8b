//! The machine, as it was allowed to the thread that first asked, and pinning.

use std::ffi::{CString, c_char, c_int};
use std::sync::LazyLock;

use raddle_topology::places::Resolver;
use raddle_topology::sysfs::Detail;
use raddle_topology::{CpuSet, Kind, Machine, Object, affinity};

use crate::{or_failure, string, terminated};

fn machine() -> Result<&'static Machine, String> {
    static MACHINE: LazyLock<Result<Machine, String>> =
        LazyLock::new(|| Machine::live(Detail::Devices, &Machine::allowance()?, drop));
    MACHINE.as_ref().map_err(Clone::clone)
}

unsafe fn objects(kind: *const c_char) -> Result<impl Iterator<Item = &'static Object>, String> {
    // SAFETY: the caller passes a terminated string.
    let (name, machine) = (unsafe { string(kind) }, machine()?);
    let kind = Kind::try_from(match name.to_ascii_lowercase().as_str() {
        "cpu" => "pu".into(),
        "l1" => "l1d".into(),
        _ => name,
    })?;
    Ok(machine.objects_of(kind))
}

unsafe fn object(kind: *const c_char, index: c_int) -> Result<&'static Object, String> {
    // SAFETY: as above.
    unsafe { objects(kind) }?
        .nth(index as usize)
        .ok_or_else(|| format!("there is no object {index} of that kind"))
}

unsafe fn resolve(expression: *const c_char) -> Result<Vec<u32>, String> {
    // SAFETY: as above.
    let (text, machine) = (unsafe { string(expression) }, machine()?);
    let places = Resolver::strict(&machine.allowed_cpus, &|| machine).resolve(&text);
    Ok(places.map_err(|fault| fault.to_string())?.concat())
}

/// Returns how many there are, and writes as many as there is room for.
unsafe fn give(found: Result<Vec<u32>, String>, cpus: *mut c_int, room: c_int) -> c_int {
    for (index, &cpu) in found.iter().flatten().take(room.max(0) as usize).enumerate() {
        // SAFETY: the caller has that much room.
        unsafe { cpus.add(index).write(cpu as c_int) };
    }
    or_failure(found.map(|found| found.len() as c_int), -1)
}

#[unsafe(no_mangle)]
pub extern "C" fn raddle_processor_name() -> *const c_char {
    static NAME: LazyLock<CString> = LazyLock::new(|| {
        terminated(
            machine().ok().and_then(|machine| machine.processor.name.as_deref()).unwrap_or(""),
        )
    });
    NAME.as_ptr()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_object_count(kind: *const c_char) -> c_int {
    // SAFETY: the argument is passed on as it came.
    or_failure(unsafe { objects(kind) }.map(|objects| objects.count() as c_int), -1)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_object_cpus(
    kind: *const c_char,
    index: c_int,
    cpus: *mut c_int,
    room: c_int,
) -> c_int {
    // SAFETY: the arguments are passed on as they came.
    unsafe { give(object(kind, index).map(|object| object.cpus.iter().collect()), cpus, room) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_object_bytes(kind: *const c_char, index: c_int) -> i64 {
    let bytes = |object: &Object| {
        let nodes = machine()?.nodes.iter().filter(|node| node.local_cpus.intersects(&object.cpus));
        let bytes =
            object.cache.map_or_else(|| nodes.map(|node| node.bytes).sum(), |cache| cache.bytes);
        Ok(bytes.ok_or("its size is not known")? as i64)
    };
    // SAFETY: the argument is passed on as it came.
    or_failure(unsafe { object(kind, index) }.and_then(bytes), -1)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_places(
    expression: *const c_char,
    cpus: *mut c_int,
    room: c_int,
) -> c_int {
    // SAFETY: the arguments are passed on as they came.
    unsafe { give(resolve(expression), cpus, room) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_pin_thread(expression: *const c_char) -> c_int {
    let bind = |cpus| {
        affinity::bind(&CpuSet::from_iter(cpus)).map_err(|error| format!("cannot bind: {error}"))
    };
    // SAFETY: the argument is passed on as it came.
    or_failure(unsafe { resolve(expression) }.and_then(bind).map(|()| 0), -1)
}

#[unsafe(no_mangle)]
pub extern "C" fn raddle_current_cpu() -> c_int {
    // SAFETY: the call has no arguments.
    unsafe { libc::sched_getcpu() }
}
