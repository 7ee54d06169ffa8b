//! Meeting the runtime, with the numbers of `omp-tools.h`.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

use raddle_dependences::{Access, Dependence};
use raddle_trace::{Event, Id, Wait};

use crate::{graph, profile, teams};

/// `ompt_data_t *`.
pub(crate) type Data<'a> = Option<&'a Cell<u64>>;
type Lookup = extern "C" fn(*const c_char) -> *const ();
type SetCallback = extern "C" fn(c_int, *const ()) -> c_int;
type GetBody = extern "C" fn() -> usize;
type StartTool = unsafe extern "C" fn(u32, *const c_char) -> *mut Tool;

static GET_BODY: OnceLock<GetBody> = OnceLock::new();

pub(crate) const BEGIN: c_int = 1;
pub(crate) const TASK_INITIAL: u32 = 0x1;
pub(crate) const TASK_TASKWAIT: u32 = 0x10;
pub(crate) const TASK_UNDEFERRED: u32 = 0x0800_0000;
pub(crate) const COMPLETE: c_int = 1;
pub(crate) const YIELD: c_int = 2;
pub(crate) const CANCEL: c_int = 3;
pub(crate) const DETACH: c_int = 4;
pub(crate) const LATE_FULFILL: c_int = 6;
pub(crate) const SWITCH: c_int = 7;
pub(crate) const TASKWAIT_COMPLETE: c_int = 8;
pub(crate) const SYNC_TASKWAIT: c_int = 5;
pub(crate) const SYNC_TASKGROUP: c_int = 6;
pub(crate) const SYNC_REDUCTION: c_int = 7;
pub(crate) const SYNC_REGION_END: c_int = 9;
/// Sections, and dynamic, guided and other loops.
pub(crate) const SHARED_WORK: [c_int; 4] = [2, 11, 12, 13];
pub(crate) const DISPATCH_LOOP_CHUNK: c_int = 3;
pub(crate) const SINGLE_EXECUTOR: c_int = 3;
pub(crate) const SINGLE_OTHER: c_int = 4;
pub(crate) const TEST_LOCK: c_int = 2;
pub(crate) const TEST_NEST_LOCK: c_int = 4;
pub(crate) const LEAGUE: u32 = 0x4000_0000;

pub(crate) enum Callback {
    ThreadEnd = 2,
    ParallelBegin,
    ParallelEnd,
    TaskCreate,
    TaskSchedule,
    ImplicitTask,
    SyncRegionWait = 16,
    MutexReleased,
    Dependences,
    Work = 20,
    SyncRegion = 23,
    MutexAcquire = 26,
    MutexAcquired,
    NestLock,
    Dispatch = 32,
}

#[repr(C)]
pub(crate) struct OmptDependence {
    variable: usize,
    kind: c_int,
}

/// `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup) -> c_int,
    finalize: extern "C" fn(),
    data: u64,
}

/// It declines another runtime, whose events need not nest as raddle's do. A profile gives way to the program's
/// own tool.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: u32, runtime: *const c_char) -> *mut Tool {
    static mut TOOL: Tool = Tool { initialize, finalize, data: 0 };
    extern "C" fn finalize() {}
    // SAFETY: the runtime passes its terminated name.
    let is_ours = unsafe { CStr::from_ptr(runtime) }.to_bytes().starts_with(b"raddle ");
    if is_ours && (graph::FOLDER.get().is_some() || teams::JOIN.get().is_some()) {
        return &raw mut TOOL;
    }
    // SAFETY: any function of this name has this type, and gets the arguments as they came.
    let other = unsafe {
        let next = transmute::<*mut c_void, Option<StartTool>>(libc::dlsym(
            libc::RTLD_NEXT,
            c"ompt_start_tool".as_ptr(),
        ));
        next.map_or(std::ptr::null_mut(), |next| next(version, runtime))
    };
    if !is_ours || !profile::is_on() {
        other
    } else if other.is_null()
        && std::env::var_os("OMP_TOOL_LIBRARIES").is_none_or(|tools| tools.is_empty())
    {
        &raw mut TOOL
    } else {
        profile::note("OpenMP regions are unavailable: the program has an OMPT tool of its own");
        other
    }
}

unsafe extern "C" fn initialize(lookup: Lookup) -> c_int {
    // SAFETY: raddle's runtime has both functions, with these types.
    let set_callback = unsafe {
        GET_BODY
            .get_or_init(|| transmute::<*const (), GetBody>(lookup(c"raddle_get_body".as_ptr())));
        transmute::<*const (), SetCallback>(lookup(c"ompt_set_callback".as_ptr()))
    };
    let callbacks = if profile::is_on() {
        profile::openmp::start()
    } else if teams::JOIN.get().is_some() {
        teams::start()
    } else {
        graph::start()
    };
    for (callback, function) in callbacks {
        set_callback(callback as c_int, function);
    }
    1
}

/// An address on the source line of the construct that is being announced.
#[inline(always)]
pub(crate) fn construct(return_address: usize) -> usize {
    match GET_BODY.get().map_or(0, |get_body| get_body()) {
        0 => return_address.saturating_sub(1),
        body => body,
    }
}

/// None for a wait in a reduction.
pub(crate) fn wait_of(kind: c_int) -> Option<Wait> {
    match kind {
        SYNC_REDUCTION => None,
        SYNC_TASKWAIT => Some(Wait::Taskwait),
        SYNC_TASKGROUP => Some(Wait::Taskgroup),
        _ => Some(Wait::Barrier),
    }
}

pub(crate) fn id_in(data: Data) -> Option<Id> {
    Id::of_word(data?.get())
}

#[inline(always)]
pub(crate) fn creation(time: u64, site: u32, flags: u32) -> Event {
    Event::Create {
        time,
        site,
        is_undeferred: flags & TASK_UNDEFERRED != 0,
        is_taskwait: flags & TASK_TASKWAIT != 0,
    }
}

#[inline(always)]
pub(crate) fn switch(
    now: impl Fn() -> u64,
    prior: Data,
    status: c_int,
    next: Data,
) -> Option<Event> {
    Some(match status {
        SWITCH | YIELD => Event::Begin { task: id_in(next)?, time: now() },
        COMPLETE | CANCEL | DETACH => Event::End { time: now(), awaits_event: status == DETACH },
        LATE_FULFILL => Event::Fulfill { task: id_in(prior)?, time: now() },
        TASKWAIT_COMPLETE => Event::Satisfied { time: now() },
        _ => return None,
    })
}

/// # Safety
/// The list must have so many, and outlive the result.
pub(crate) unsafe fn dependences(
    list: *const OmptDependence,
    count: c_int,
) -> impl Iterator<Item = Dependence> {
    // SAFETY: as the caller has promised.
    unsafe { std::slice::from_raw_parts(list, count as usize) }.iter().map(|dependence| {
        Dependence {
            address: dependence.variable,
            access: match dependence.kind {
                1 => Access::In,
                4 => Access::MutexInOutSet,
                7 => Access::InOutSet,
                34 | 35 => Access::Everything,
                _ => Access::Out,
            },
        }
    })
}
