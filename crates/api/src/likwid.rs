//! The markers of `liblikwid.so.5`, for C and for Fortran.

use std::ffi::{c_char, c_int};

use raddle_counters::regions::Recorder;
use raddle_topology::{CpuSet, affinity};

use crate::bytes;
use crate::regions::{mark, padded};
use crate::topology::raddle_current_cpu;

/// A thread is set up at its first marker, all groups count all the time, and results are always saved.
macro_rules! needless {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            0
        }
    )*};
}

needless!(likwid_markerInit likwid_markerThreadInit likwid_markerNextGroup likwid_markerClose likwid_markerWriteFile);
needless!(likwid_markerinit_ likwid_markerthreadinit_ likwid_markernextgroup_ likwid_markerclose_ likwid_markerwritefile_);

/// Older Fortran compilers pass a length as an `int`, so only that much of it is read.
macro_rules! markers {
    ($($c:ident $fortran:ident $deed:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $c(name: *const c_char) -> c_int {
            // SAFETY: the caller passes a terminated string.
            mark(|| unsafe { bytes(name) }, $deed)
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $fortran(name: *const c_char, length: c_int) {
            // SAFETY: the caller passes so many bytes.
            mark(|| unsafe { padded(name, length as usize) }, $deed);
        }
    )*};
}

markers! {
    likwid_markerRegisterRegion likwid_markerregisterregion_ |_, _| Ok(());
    likwid_markerStartRegion likwid_markerstartregion_ Recorder::start;
    likwid_markerStopRegion likwid_markerstopregion_ Recorder::stop;
    likwid_markerResetRegion likwid_markerresetregion_ Recorder::reset;
}

/// The events are those of the first group. Any pointer may be null.
unsafe fn get(
    name: &[u8],
    length: *mut c_int,
    events: *mut f64,
    time: *mut f64,
    calls: *mut c_int,
) {
    let mut found = None;
    mark(
        || name,
        |recorder, name| {
            found = recorder.sheet(name).ok();
            Ok(())
        },
    );
    let total = found.as_ref().map(|sheet| sheet.columns[0]);
    let counts =
        found.iter().flat_map(|sheet| &sheet.groups[0]).filter(|row| row.counter.is_some());
    // SAFETY: each is null or the caller's to have written, and `events` has room for `length`.
    unsafe {
        if let Some(time) = time.as_mut() {
            *time = total.map_or(0.0, |total| total.seconds);
        }
        if let Some(calls) = calls.as_mut() {
            *calls = total.and_then(|total| total.calls).unwrap_or(0) as c_int;
        }
        if let Some(length) = length.as_mut() {
            let room = if events.is_null() { 0 } else { (*length).max(0) as usize };
            *length = 0;
            for row in counts.take(room) {
                events.add(*length as usize).write(row.values[0].unwrap_or(f64::NAN));
                *length += 1;
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn likwid_markerGetRegion(
    name: *const c_char,
    length: *mut c_int,
    events: *mut f64,
    time: *mut f64,
    calls: *mut c_int,
) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { get(bytes(name), length, events, time, calls) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn likwid_markergetregion_(
    name: *const c_char,
    length: *mut c_int,
    events: *mut f64,
    time: *mut f64,
    calls: *mut c_int,
    name_length: c_int,
) {
    // SAFETY: the arguments are passed on as they came.
    unsafe { get(padded(name, name_length as usize), length, events, time, calls) }
}

#[unsafe(no_mangle)]
extern "C" fn likwid_getProcessorId() -> c_int {
    raddle_current_cpu()
}

/// Returns whether it could.
#[unsafe(no_mangle)]
extern "C" fn likwid_pinThread(cpu: c_int) -> c_int {
    ((cpu as u32) < raddle_topology::MAX_CPUS
        && affinity::bind(&CpuSet::single(cpu as u32)).is_ok())
    .into()
}

#[unsafe(no_mangle)]
extern "C" fn likwid_pinProcess(cpu: c_int) -> c_int {
    likwid_pinThread(cpu)
}
