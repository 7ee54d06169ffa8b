//! Markers. Without a setup, each is one load and one branch.

use std::cell::RefCell;
use std::ffi::{c_char, c_int};
use std::io::{self, Write};
use std::path::Path;
use std::ptr;
use std::sync::Once;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use raddle_counters::regions::{Recorder, Setup, VARIABLE};
use raddle_text::quote;

use crate::{bytes, or_failure};

/// A setup is never freed, since a thread may still be in a marker when it is replaced.
static SETUP: AtomicPtr<Setup> = AtomicPtr::new(ptr::null_mut());

thread_local! {
    static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) };
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    if let Some(folder) = std::env::var_os(VARIABLE)
        && let Err(error) = load(Path::new(&folder)).map(exchange)
    {
        complain(&format!(
            "regions are not counted, as {} cannot be read: {error}",
            folder.display()
        ));
    }
}

/// A child must not count its parent's thread, or write to its file.
extern "C" fn after_fork() {
    let _ = RECORDER
        .try_with(|recorder| recorder.try_borrow_mut().map(|mut recorder| *recorder = None));
}

fn complain(message: &str) {
    let _ = io::stderr().write_all(format!("raddle: {message}\n").as_bytes());
}

pub(crate) fn load(folder: &Path) -> io::Result<Option<&'static Setup>> {
    static FORKS: Once = Once::new();
    // SAFETY: the library is never unloaded.
    FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(after_fork)) });
    Ok(Some(Box::leak(Box::new(Setup::read(folder)?))))
}

/// Returns the earlier one.
pub(crate) fn exchange(setup: Option<&'static Setup>) -> Option<&'static Setup> {
    // SAFETY: a setup is never freed or changed.
    unsafe { SETUP.swap(setup.map_or(ptr::null(), ptr::from_ref).cast_mut(), AcqRel).as_ref() }
}

#[inline(always)]
pub(crate) fn mark<'a>(
    name: impl FnOnce() -> &'a [u8],
    deed: impl FnOnce(&mut Recorder, &[u8]) -> io::Result<()>,
) -> c_int {
    // SAFETY: as above.
    unsafe { SETUP.load(Acquire).as_ref() }.map_or(0, |setup| record(setup, name, deed))
}

#[inline(never)]
fn record<'a>(
    setup: &'static Setup,
    name: impl FnOnce() -> &'a [u8],
    deed: impl FnOnce(&mut Recorder, &[u8]) -> io::Result<()>,
) -> c_int {
    let name = name();
    let outcome = RECORDER.try_with(|recorder| {
        let mut recorder = recorder
            .try_borrow_mut()
            .map_err(|_| io::Error::other("a signal interrupted another marker"))?;
        match &mut *recorder {
            Some(recorder) if recorder.is_for(setup) => deed(recorder, name),
            stale => {
                *stale = None;
                deed(stale.insert(Recorder::new(setup)?), name)
            }
        }
    });
    outcome
        .unwrap_or_else(|_| Err(io::Error::other("the thread is ending")))
        .map_or_else(|error| fail(name, &error), |()| 0)
}

/// Few programs look at a marker's result, so the first failure is told too.
#[cold]
fn fail(name: &[u8], error: &io::Error) -> c_int {
    static TOLD: Once = Once::new();
    let message = format!("region {}: {error}", quote(&String::from_utf8_lossy(name)));
    TOLD.call_once(|| complain(&message));
    or_failure(Err(message), -1)
}

/// As Fortran passes it: with blanks at the end.
pub(crate) unsafe fn padded<'a>(name: *const c_char, length: usize) -> &'a [u8] {
    if length == 0 {
        return &[];
    }
    // SAFETY: the caller passes so many bytes.
    unsafe { std::slice::from_raw_parts(name.cast(), length) }.trim_ascii_end()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_region_start(name: *const c_char) -> c_int {
    // SAFETY: the caller passes a terminated string.
    mark(|| unsafe { bytes(name) }, Recorder::start)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_region_stop(name: *const c_char) -> c_int {
    // SAFETY: the caller passes a terminated string.
    mark(|| unsafe { bytes(name) }, Recorder::stop)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_region_start_padded(name: *const c_char, length: usize) -> c_int {
    // SAFETY: the caller passes so many bytes.
    mark(|| unsafe { padded(name, length) }, Recorder::start)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_region_stop_padded(name: *const c_char, length: usize) -> c_int {
    // SAFETY: the caller passes so many bytes.
    mark(|| unsafe { padded(name, length) }, Recorder::stop)
}

#[unsafe(no_mangle)]
pub extern "C" fn raddle_regions_are_counted() -> c_int {
    (!SETUP.load(Acquire).is_null()).into()
}
