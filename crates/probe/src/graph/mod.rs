//! Writing down what `raddle graph` needs.

mod recorder;

use std::cell::Cell;
use std::ffi::c_int;

use raddle_dependences::{Access, Dependence};
use raddle_trace::{Event, Id, Wait};
pub(crate) use recorder::FOLDER;
use recorder::{now, record};

use crate::ompt::{self, Callback, Data, construct};

#[repr(C)]
struct OmptDependence {
    variable: usize,
    kind: c_int,
}

pub(crate) fn start() -> Vec<(Callback, *const ())> {
    recorder::stop_at_fork();
    vec![
        (Callback::ThreadEnd, recorder::end_thread as _),
        (Callback::ParallelBegin, parallel_begin as _),
        (Callback::ParallelEnd, parallel_end as _),
        (Callback::TaskCreate, task_create as _),
        (Callback::TaskSchedule, task_schedule as _),
        (Callback::ImplicitTask, implicit_task as _),
        (Callback::SyncRegionWait, sync_region_wait as _),
        (Callback::Dependences, dependences as _),
        (Callback::SyncRegion, sync_region as _),
        (Callback::MutexAcquire, recorder::begin_stall as _),
        (Callback::MutexAcquired, recorder::end_stall as _),
    ]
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
        ompt::SYNC_REDUCTION if endpoint == ompt::BEGIN => return recorder::begin_stall(),
        ompt::SYNC_REDUCTION => return recorder::end_stall(),
        ompt::SYNC_TASKWAIT => Wait::Taskwait,
        ompt::SYNC_TASKGROUP => Wait::Taskgroup,
        _ => Wait::Barrier,
    };
    record(|thread| match endpoint {
        ompt::BEGIN => thread.write(Event::WaitBegin { time: now(), wait }),
        _ => thread.write(Event::WaitEnd { time: now(), wait }),
    });
}
