//! Writing down what `raddle graph` needs.

mod recorder;

use std::cell::Cell;
use std::ffi::c_int;

use raddle_trace::Event;
pub(crate) use recorder::FOLDER;
use recorder::{now, record};

use crate::ompt::{self, Callback, Data, OmptDependence, construct, id_in};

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
        thread.write(ompt::creation(now(), site, flags));
    });
}

unsafe extern "C" fn dependences(_: Data, list: *const OmptDependence, count: c_int) {
    // SAFETY: the runtime passes that many.
    let list = unsafe { ompt::dependences(list, count) };
    record(|thread| list.for_each(|dependence| thread.write(Event::Depend(dependence))));
}

extern "C" fn task_schedule(prior: Data, status: c_int, next: Data) {
    record(|thread| {
        ompt::switch(now, prior, status, next).into_iter().for_each(|event| thread.write(event))
    });
}

extern "C" fn sync_region(kind: c_int, endpoint: c_int) {
    if (kind, endpoint) == (ompt::SYNC_TASKGROUP, ompt::BEGIN) {
        record(|thread| thread.write(Event::GroupBegin));
    }
}

extern "C" fn sync_region_wait(kind: c_int, endpoint: c_int) {
    let Some(wait) = ompt::wait_of(kind) else {
        return if endpoint == ompt::BEGIN {
            recorder::begin_stall()
        } else {
            recorder::end_stall()
        };
    };
    record(|thread| match endpoint {
        ompt::BEGIN => thread.write(Event::WaitBegin { time: now(), wait }),
        _ => thread.write(Event::WaitEnd { time: now(), wait }),
    });
}
