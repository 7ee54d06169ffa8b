//! raddle's OMPT client. It writes down what `raddle graph` needs, through the standard interface.
//!
//! `raddle-launch` links this crate into a shared library that exports only `ompt_start_tool`.

mod recorder;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::sync::OnceLock;

use raddle_dependences::{Access, Dependence};
use raddle_trace::{Event, Id, Wait};

use crate::recorder::{now, record};

/// `ompt_data_t *`.
type Data<'a> = Option<&'a Cell<u64>>;
type Lookup = extern "C" fn(*const c_char) -> *const ();
type SetCallback = extern "C" fn(c_int, *const ()) -> c_int;
type GetBody = extern "C" fn() -> usize;

static GET_BODY: OnceLock<GetBody> = OnceLock::new();

/// The numbers of `omp-tools.h`.
mod ompt {
    use std::ffi::c_int;

    pub const BEGIN: c_int = 1;
    pub const TASK_INITIAL: u32 = 0x1;
    pub const TASK_TASKWAIT: u32 = 0x10;
    pub const TASK_UNDEFERRED: u32 = 0x0800_0000;
    pub const COMPLETE: c_int = 1;
    pub const YIELD: c_int = 2;
    pub const CANCEL: c_int = 3;
    pub const DETACH: c_int = 4;
    pub const LATE_FULFILL: c_int = 6;
    pub const SWITCH: c_int = 7;
    pub const TASKWAIT_COMPLETE: c_int = 8;
    pub const SYNC_TASKWAIT: c_int = 5;
    pub const SYNC_TASKGROUP: c_int = 6;
}

/// `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup) -> c_int,
    finalize: extern "C" fn(),
    data: u64,
}

#[repr(C)]
struct OmptDependence {
    variable: usize,
    kind: c_int,
}

/// It declines another runtime, whose events need not nest as raddle's do.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(_: u32, runtime: *const c_char) -> *mut Tool {
    static mut TOOL: Tool = Tool { initialize, finalize, data: 0 };
    extern "C" fn finalize() {}
    // SAFETY: the runtime passes its terminated name.
    let is_ours = unsafe { CStr::from_ptr(runtime) }.to_bytes().starts_with(b"raddle ");
    if is_ours && recorder::is_wanted() { &raw mut TOOL } else { std::ptr::null_mut() }
}

unsafe extern "C" fn initialize(lookup: Lookup) -> c_int {
    // SAFETY: raddle's runtime has both functions, with these types.
    let set_callback = unsafe {
        GET_BODY
            .get_or_init(|| transmute::<*const (), GetBody>(lookup(c"raddle_get_body".as_ptr())));
        transmute::<*const (), SetCallback>(lookup(c"ompt_set_callback".as_ptr()))
    };
    let callbacks = [
        (2, recorder::end_thread as *const ()),
        (3, parallel_begin as _),
        (4, parallel_end as _),
        (5, task_create as _),
        (6, task_schedule as _),
        (7, implicit_task as _),
        (16, sync_region_wait as _),
        (18, dependences as _),
        (23, sync_region as _),
        (26, recorder::begin_stall as _),
        (27, recorder::end_stall as _),
    ];
    for (number, callback) in callbacks {
        set_callback(number, callback);
    }
    1
}

/// An address on the source line of the construct that is being announced.
#[inline(always)]
fn construct(return_address: usize) -> usize {
    match GET_BODY.get().map_or(0, |get_body| get_body()) {
        0 => return_address.saturating_sub(1),
        body => body,
    }
}

fn id_in(data: Data) -> Option<Id> {
    Id::of_word(data?.get())
}

extern "C" fn parallel_begin(_: Data, _: usize, region: &Cell<u64>, _: u32, _: u32, code: usize) {
    record(|thread| {
        let site = thread.site(construct(code));
        region.set(thread.new_region().to_word());
        thread.write(Event::RegionBegin { time: now(), site });
    });
}

extern "C" fn parallel_end() {
    record(|thread| thread.write(Event::RegionEnd { time: now() }));
}

extern "C" fn implicit_task(endpoint: c_int, region: Data, _: Data, size: u32, _: u32, flags: u32) {
    let is_initial = flags & ompt::TASK_INITIAL != 0;
    record(|thread| match endpoint {
        ompt::BEGIN => thread.write(Event::ImplicitBegin {
            time: now(),
            region: id_in(region),
            size,
            is_initial,
        }),
        _ => thread.write(Event::ImplicitEnd { time: now() }),
    });
}

extern "C" fn task_create(_: Data, _: usize, task: &Cell<u64>, flags: u32, _: c_int, code: usize) {
    record(|thread| {
        let site = thread.site(construct(code));
        task.set(thread.new_task().to_word());
        let (is_undeferred, is_taskwait) =
            (flags & ompt::TASK_UNDEFERRED != 0, flags & ompt::TASK_TASKWAIT != 0);
        thread.write(Event::Create { time: now(), site, is_undeferred, is_taskwait });
    });
}

unsafe extern "C" fn dependences(_: Data, list: *const OmptDependence, count: c_int) {
    // SAFETY: the runtime passes that many.
    let list = unsafe { std::slice::from_raw_parts(list, count as usize) };
    record(|thread| {
        for &OmptDependence { variable, kind } in list {
            let access = match kind {
                1 => Access::In,
                4 => Access::MutexInOutSet,
                7 => Access::InOutSet,
                34 | 35 => Access::Everything,
                _ => Access::Out,
            };
            thread.write(Event::Depend(Dependence { address: variable, access }));
        }
    });
}

extern "C" fn task_schedule(prior: Data, status: c_int, next: Data) {
    record(|thread| match (status, id_in(prior), id_in(next)) {
        (ompt::SWITCH | ompt::YIELD, _, Some(task)) => {
            thread.write(Event::Begin { time: now(), task })
        }
        (ompt::COMPLETE | ompt::CANCEL | ompt::DETACH, ..) => {
            thread.write(Event::End { time: now(), awaits_event: status == ompt::DETACH });
        }
        (ompt::LATE_FULFILL, Some(task), _) => thread.write(Event::Fulfill { time: now(), task }),
        (ompt::TASKWAIT_COMPLETE, ..) => thread.write(Event::Satisfied { time: now() }),
        _ => {}
    });
}

extern "C" fn sync_region(kind: c_int, endpoint: c_int) {
    if (kind, endpoint) == (ompt::SYNC_TASKGROUP, ompt::BEGIN) {
        record(|thread| thread.write(Event::GroupBegin));
    }
}

extern "C" fn sync_region_wait(kind: c_int, endpoint: c_int) {
    let wait = match kind {
        ompt::SYNC_TASKWAIT => Wait::Taskwait,
        ompt::SYNC_TASKGROUP => Wait::Taskgroup,
        _ => Wait::Barrier,
    };
    record(|thread| match endpoint {
        ompt::BEGIN => thread.write(Event::WaitBegin { time: now(), wait }),
        _ => thread.write(Event::WaitEnd { time: now(), wait }),
    });
}
