//! Routines that set or read the calling task's control variables.

use raddle_omp::{
    Dialect, Icvs, MAX_ACTIVE_LEVELS, Member, Schedule, ScheduleKind, Thread, message,
};

use super::narrow;
use crate::{Out, is_host};

/// `omp_sched_t`, whose values count from 1 in this order.
const SCHEDULE_KINDS: [ScheduleKind; 4] =
    [ScheduleKind::Static, ScheduleKind::Dynamic, ScheduleKind::Guided, ScheduleKind::Auto];
const MONOTONIC: u32 = 1 << 31;
const PAUSE_SOFT: i32 = 1;
const PAUSE_HARD: i32 = 2;

fn icvs() -> Icvs {
    Member::current().icvs()
}

fn change(edit: impl FnOnce(&mut Icvs)) {
    let mut changed = icvs();
    edit(&mut changed);
    Member::current().set_icvs(changed);
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_num_threads(threads: i32) {
    change(|icvs| icvs.threads = threads.max(1) as u32);
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_max_threads() -> i32 {
    icvs().threads as i32
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_dynamic(enabled: i32) {
    change(|icvs| icvs.dynamic = enabled != 0);
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_dynamic() -> i32 {
    icvs().dynamic.into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_max_active_levels(levels: i32) {
    if levels >= 0 {
        change(|icvs| icvs.max_active_levels = levels.try_into().unwrap_or(MAX_ACTIVE_LEVELS));
    }
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_max_active_levels() -> i32 {
    icvs().max_active_levels.into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_supported_active_levels() -> i32 {
    MAX_ACTIVE_LEVELS.into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_nested(enabled: i32) {
    omp_set_max_active_levels(if enabled != 0 {
        i32::MAX
    } else {
        omp_get_max_active_levels().min(1)
    });
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_nested() -> i32 {
    (u32::from(icvs().max_active_levels) > Member::current().active_level().max(1)).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_default_device(device: i32) {
    change(|icvs| icvs.default_device = device);
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_default_device() -> i32 {
    icvs().default_device
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_schedule(code: u32, chunk: i32) {
    match SCHEDULE_KINDS.get(((code & !MONOTONIC) as usize).wrapping_sub(1)) {
        Some(&kind) => {
            let schedule =
                Schedule { kind, chunk: chunk.max(0) as u64, monotonic: code & MONOTONIC != 0 };
            change(|icvs| icvs.schedule = Some(schedule));
        }
        None => message::warn(format!("ignoring omp_set_schedule({code}, {chunk}): no such kind")),
    }
}

fn schedule(dialect: Dialect) -> (u32, i32) {
    let Schedule { kind, chunk, monotonic } = Member::current().runtime_schedule(dialect);
    let code = SCHEDULE_KINDS.iter().take_while(|&&other| other != kind).count() as u32 + 1;
    let least_chunk = (kind != ScheduleKind::Static).into();
    (if monotonic { code | MONOTONIC } else { code }, chunk.max(least_chunk) as i32)
}

fn give_schedule(dialect: Dialect, code: Out<u32>, chunk: Out<i32>) {
    let current = schedule(dialect);
    code.write(current.0);
    chunk.write(current.1);
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_schedule(code: Out<u32>, chunk: Out<i32>) {
    give_schedule(Dialect::Gnu, code, chunk);
}

/// The prefix makes this the `omp_get_schedule` of programs that were linked with libomp.
#[unsafe(no_mangle)]
extern "C" fn llvm_omp_get_schedule(code: Out<u32>, chunk: Out<i32>) {
    give_schedule(Dialect::Llvm, code, chunk);
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_schedule_(code: &u32, chunk: &i32) {
    omp_set_schedule(*code, *chunk);
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_schedule_8_(code: &u32, chunk: &i64) {
    omp_set_schedule(*code, narrow(*chunk));
}

/// gfortran's `omp_lib` has no name for the modifier, so its programs never see it.
#[unsafe(no_mangle)]
extern "C" fn omp_get_schedule_(code: Out<u32>, chunk: Out<i32>) {
    let current = schedule(Dialect::Gnu);
    code.write(current.0 & !MONOTONIC);
    chunk.write(current.1);
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_schedule_8_(code: Out<u32>, chunk: Out<i64>) {
    omp_get_schedule_(code, &mut std::mem::MaybeUninit::uninit());
    chunk.write(schedule(Dialect::Gnu).1.into());
}

/// Either kind of pause may give up threadprivate data, so both end the workers.
#[unsafe(no_mangle)]
extern "C" fn omp_pause_resource_all(kind: i32) -> i32 {
    if !matches!(kind, PAUSE_SOFT | PAUSE_HARD) || !Thread::current().is_at_home() {
        return -1;
    }
    Thread::current().dismiss_crews();
    0
}

#[unsafe(no_mangle)]
extern "C" fn omp_pause_resource(kind: i32, device: i32) -> i32 {
    if is_host(device) { omp_pause_resource_all(kind) } else { -1 }
}

#[unsafe(no_mangle)]
extern "C" fn omp_pause_resource_(kind: &i32, device: &i32) -> i32 {
    omp_pause_resource(*kind, *device)
}

fortran_forms! {
    omp_set_num_threads => omp_set_num_threads_, omp_set_num_threads_8_;
    omp_set_dynamic => omp_set_dynamic_, omp_set_dynamic_8_;
    omp_set_max_active_levels => omp_set_max_active_levels_, omp_set_max_active_levels_8_;
    omp_set_nested => omp_set_nested_, omp_set_nested_8_;
    omp_set_default_device => omp_set_default_device_, omp_set_default_device_8_;
    omp_pause_resource_all -> i32 => omp_pause_resource_all_;
}

aliases! {
    omp_get_max_threads => omp_get_max_threads_;
    omp_get_dynamic => omp_get_dynamic_;
    omp_get_max_active_levels => omp_get_max_active_levels_;
    omp_get_supported_active_levels => omp_get_supported_active_levels_;
    omp_get_nested => omp_get_nested_;
    omp_get_default_device => omp_get_default_device_;
    llvm_omp_get_schedule => llvm_omp_get_schedule_;
    omp_set_num_threads => ompc_set_num_threads;
    omp_set_dynamic => ompc_set_dynamic;
    omp_set_max_active_levels => ompc_set_max_active_levels;
    omp_set_nested => ompc_set_nested;
    omp_set_schedule => ompc_set_schedule;
}
