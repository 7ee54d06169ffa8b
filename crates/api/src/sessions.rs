//! Counting from within a program, and reading the result as tables.

use std::ffi::{CString, c_char, c_int};
use std::ptr;
use std::time::Instant;

use raddle_counters::regions::{Folder, Setup};
use raddle_counters::{
    Catalog, Column, Counting, Place, Plan, Request, Row, Scope, Sheet, Snapshot,
};

use crate::{or_failure, regions, string, terminated};

enum Source {
    /// With the reading at the start, and the sum so far.
    Threads(Counting, Option<Snapshot>, Snapshot),
    /// With the setup that is not in force: its own, or while it counts, the one before.
    Regions(Folder, Option<&'static Setup>),
}

struct Table {
    name: CString,
    sheet: Sheet,
    /// By row: its name and its remarks.
    texts: Vec<[CString; 2]>,
}

#[allow(non_camel_case_types, reason = "it is C's name")]
pub struct raddle_session {
    catalog: Catalog,
    plan: Plan,
    source: Source,
    origin: Instant,
    is_counting: bool,
    tables: Vec<Table>,
}

impl Table {
    fn new(name: &str, sheet: Sheet) -> Self {
        let remarks = |row: &Row| {
            row.remarks()
                .iter()
                .map(|(word, text)| format!("{word}: {text}"))
                .collect::<Vec<_>>()
                .join("; ")
        };
        let texts = sheet.groups[0]
            .iter()
            .map(|row| [terminated(&row.name), terminated(&remarks(row))])
            .collect();
        Self { name: terminated(name), sheet, texts }
    }

    fn threads(&self) -> impl Iterator<Item = usize> {
        (0..self.sheet.columns.len())
            .filter(|&at| matches!(self.sheet.columns[at].place, Place::Thread { .. }))
    }

    fn position(&self, thread: c_int) -> Option<usize> {
        if thread == -1 { Some(0) } else { self.threads().nth(thread as usize) }
    }
}

impl raddle_session {
    fn open(group: String, is_of_regions: bool) -> Result<*mut Self, String> {
        let request = Request {
            groups: Vec::from_iter(Some(group).filter(|group| !group.is_empty())),
            events: Vec::new(),
        };
        let catalog = Catalog::live(&[], !request.groups.is_empty())?;
        let plan = Plan::new(&catalog, &request, &Scope::Threads)?;
        let source = if is_of_regions {
            let folder = Folder::new(&plan, true)?;
            let setup = regions::load(folder.path()).map_err(|error| error.to_string())?;
            Source::Regions(folder, setup)
        } else {
            let mut counting = Counting::of_shared_units(&plan)?;
            counting.add_process(&plan, std::process::id())?;
            Source::Threads(counting, None, Snapshot::default())
        };
        Ok(Box::into_raw(Box::new(Self {
            catalog,
            plan,
            source,
            origin: Instant::now(),
            is_counting: false,
            tables: Vec::new(),
        })))
    }

    fn switch(&mut self, is_start: bool) -> Result<c_int, String> {
        if std::mem::replace(&mut self.is_counting, is_start) == is_start {
            return Err(format!(
                "the session is {} counting",
                if is_start { "already" } else { "not" }
            ));
        }
        match &mut self.source {
            Source::Threads(counting, start, total) => {
                let now = counting.read(self.origin);
                if let Some(start) = start.take() {
                    total.add(&start, &now);
                    self.tables = vec![Table::new("", counting.sheet(&self.plan, total))];
                }
                *start = is_start.then_some(now);
            }
            Source::Regions(folder, other) => {
                *other = regions::exchange(*other);
                if !is_start {
                    self.tables = folder
                        .regions(&self.catalog)
                        .into_iter()
                        .map(|region| Table::new(&region.name, region.sheet))
                        .collect();
                }
            }
        }
        Ok(0)
    }
}

/// What `find` finds in a table, or else the `failure`.
unsafe fn look<T>(
    session: *const raddle_session,
    table: c_int,
    failure: T,
    find: impl FnOnce(&Table) -> Option<T>,
) -> T {
    // SAFETY: the session is null or open.
    let table = unsafe { session.as_ref() }.and_then(|session| session.tables.get(table as usize));
    or_failure(table.and_then(find).ok_or_else(|| "the session has no such value".into()), failure)
}

fn column(table: &Table, thread: c_int) -> Option<Column> {
    Some(table.sheet.columns[table.position(thread)?])
}

unsafe fn switch(session: *mut raddle_session, is_start: bool) -> c_int {
    // SAFETY: the session is null or open, and one thread uses it.
    or_failure(
        unsafe { session.as_mut() }
            .ok_or_else(|| "the session is null".into())
            .and_then(|session| session.switch(is_start)),
        -1,
    )
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_open(group: *const c_char) -> *mut raddle_session {
    // SAFETY: the caller keeps to `raddle.h`.
    or_failure(raddle_session::open(unsafe { string(group) }, false), ptr::null_mut())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_open_regions(group: *const c_char) -> *mut raddle_session {
    // SAFETY: the caller keeps to `raddle.h`.
    or_failure(raddle_session::open(unsafe { string(group) }, true), ptr::null_mut())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_start(session: *mut raddle_session) -> c_int {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe { switch(session, true) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_stop(session: *mut raddle_session) -> c_int {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe { switch(session, false) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_close(session: *mut raddle_session) {
    // SAFETY: the caller keeps to `raddle.h`.
    if let Some(mut session) = (!session.is_null()).then(|| unsafe { Box::from_raw(session) }) {
        let _ = session.switch(false);
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_tables(session: *const raddle_session) -> c_int {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe { session.as_ref() }.map_or(0, |session| session.tables.len() as c_int)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_table_name(
    session: *const raddle_session,
    table: c_int,
) -> *const c_char {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe { look(session, table, ptr::null(), |table| Some(table.name.as_ptr())) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_threads(
    session: *const raddle_session,
    table: c_int,
) -> c_int {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe { look(session, table, -1, |table| Some(table.threads().count() as c_int)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_thread_id(
    session: *const raddle_session,
    table: c_int,
    thread: c_int,
) -> c_int {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe {
        look(session, table, -1, |table| {
            if let Place::Thread { id, .. } = column(table, thread)?.place {
                Some(id? as c_int)
            } else {
                None
            }
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_seconds(
    session: *const raddle_session,
    table: c_int,
    thread: c_int,
) -> f64 {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe { look(session, table, f64::NAN, |table| Some(column(table, thread)?.seconds)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_calls(
    session: *const raddle_session,
    table: c_int,
    thread: c_int,
) -> i64 {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe { look(session, table, -1, |table| Some(column(table, thread)?.calls? as i64)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_rows(
    session: *const raddle_session,
    table: c_int,
) -> c_int {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe { look(session, table, -1, |table| Some(table.texts.len() as c_int)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_row_name(
    session: *const raddle_session,
    table: c_int,
    row: c_int,
) -> *const c_char {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe {
        look(session, table, ptr::null(), |table| Some(table.texts.get(row as usize)?[0].as_ptr()))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_row_remarks(
    session: *const raddle_session,
    table: c_int,
    row: c_int,
) -> *const c_char {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe {
        look(session, table, ptr::null(), |table| Some(table.texts.get(row as usize)?[1].as_ptr()))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_row_is_metric(
    session: *const raddle_session,
    table: c_int,
    row: c_int,
) -> c_int {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe {
        look(session, table, -1, |table| {
            Some(table.sheet.groups[0].get(row as usize)?.counter.is_none().into())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_value(
    session: *const raddle_session,
    table: c_int,
    row: c_int,
    thread: c_int,
) -> f64 {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe {
        look(session, table, f64::NAN, |table| {
            table.sheet.groups[0].get(row as usize)?.values[table.position(thread)?]
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn raddle_session_total(
    session: *const raddle_session,
    table: c_int,
    name: *const c_char,
) -> f64 {
    // SAFETY: the caller keeps to `raddle.h`.
    unsafe {
        look(session, table, f64::NAN, |table| {
            table.sheet.groups[0].iter().find(|row| row.name == string(name))?.values[0]
        })
    }
}
