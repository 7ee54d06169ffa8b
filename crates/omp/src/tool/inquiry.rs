//! The functions that a tool looks up. They may run in a signal handler, so none adopts a thread.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::callbacks::{self, Data};
use super::life::{self, IDLE};
use super::mutexes::IMPLEMENTATION;
use super::record::Frame;
use super::tasks;
use crate::team::Role;
use crate::{Member, Runtime, Task, Thread};

type Out<'a, T> = Option<&'a Cell<T>>;

const AVAILABLE: c_int = 2;
const WORK_SERIAL: u32 = 0x000;
const WORK_PARALLEL: u32 = 0x001;
const UNDEFINED: u32 = 0x102;

const STATES: [(u32, &CStr); 15] = [
    (UNDEFINED, c"ompt_state_undefined"),
    (WORK_SERIAL, c"ompt_state_work_serial"),
    (WORK_PARALLEL, c"ompt_state_work_parallel"),
    (0x002, c"ompt_state_work_reduction"),
    (0x011, c"ompt_state_wait_barrier_implicit_parallel"),
    (0x012, c"ompt_state_wait_barrier_implicit_workshare"),
    (0x014, c"ompt_state_wait_barrier_explicit"),
    (0x015, c"ompt_state_wait_barrier_implementation"),
    (0x020, c"ompt_state_wait_taskwait"),
    (0x021, c"ompt_state_wait_taskgroup"),
    (0x041, c"ompt_state_wait_lock"),
    (0x042, c"ompt_state_wait_critical"),
    (0x043, c"ompt_state_wait_atomic"),
    (0x044, c"ompt_state_wait_ordered"),
    (IDLE, c"ompt_state_idle"),
];
const MUTEXES: [(u32, &CStr); 2] =
    [(0, c"ompt_mutex_impl_none"), (IMPLEMENTATION, c"raddle_spin_then_sleep")];

pub(super) extern "C" fn lookup(name: *const c_char) -> usize {
    // SAFETY: the tool passes a terminated name.
    let function = match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"ompt_set_callback" => callbacks::set as *const (),
        b"ompt_get_callback" => callbacks::get as _,
        b"ompt_enumerate_states" => enumerate_states as _,
        b"ompt_enumerate_mutex_impls" => enumerate_mutexes as _,
        b"ompt_get_state" => state as _,
        b"ompt_get_parallel_info" => region_info as _,
        b"ompt_get_task_info" => task_info as _,
        b"ompt_get_task_memory" => task_memory as _,
        b"ompt_get_thread_data" => thread_data as _,
        b"ompt_get_unique_id" => unique_id as _,
        b"ompt_finalize_tool" => life::finalize as _,
        b"ompt_get_num_procs" => cpus as _,
        b"ompt_get_num_places" => places as _,
        b"ompt_get_place_proc_ids" => place_cpus as _,
        b"ompt_get_place_num" => place as _,
        b"ompt_get_partition_place_nums" => partition as _,
        b"ompt_get_proc_id" => cpu as _,
        b"ompt_get_num_devices" | b"ompt_get_target_info" => no_devices as _,
        b"raddle_get_body" => body as _,
        _ => std::ptr::null(),
    };
    function as usize
}

fn put<T>(out: Out<T>, value: T) {
    if let Some(out) = out {
        out.set(value);
    }
}

fn member() -> Option<&'static Member> {
    Member::if_known().filter(|_| super::is_on())
}

fn enumerate(
    list: &[(u32, &CStr)],
    current: u32,
    next: Out<u32>,
    name: Out<*const c_char>,
) -> c_int {
    let Some(found) = list.iter().skip_while(|item| item.0 != current).nth(1) else { return 0 };
    put(next, found.0);
    put(name, found.1.as_ptr());
    1
}

extern "C" fn enumerate_states(current: u32, next: Out<u32>, name: Out<*const c_char>) -> c_int {
    enumerate(&STATES, current, next, name)
}

extern "C" fn enumerate_mutexes(current: u32, next: Out<u32>, name: Out<*const c_char>) -> c_int {
    enumerate(&MUTEXES, current, next, name)
}

/// A member's running task, unless it is only an idle worker's.
fn running(member: &Member) -> Option<&'static Task> {
    Some(member.running().task())
        .filter(|task| task.extra().is_some_and(|extra| extra.record.state.get() != IDLE))
}

extern "C" fn state(wait_id: Out<usize>) -> u32 {
    let Some((member, extra)) =
        member().and_then(|member| Some((member, member.running().task().extra()?)))
    else {
        // As libomp answers, and tools expect, for a thread that has made no OpenMP call.
        return WORK_SERIAL;
    };
    put(wait_id, Thread::current().record.awaited_mutex.get());
    match extra.record.state.get() {
        WORK_SERIAL if member.level() > 0 => WORK_PARALLEL,
        state => state,
    }
}

/// The caller's seats that a tool knows of, from the innermost.
fn seats() -> impl Iterator<Item = &'static Member> {
    let seats =
        std::iter::successors(member().filter(|member| running(member).is_some()), |member| {
            member.parent()
        });
    seats.filter(|member| member.inheritance().role != Role::League)
}

extern "C" fn region_info(level: c_int, data: Out<Data>, size: Out<u32>) -> c_int {
    let Some(member) = seats().nth(level as u32 as usize) else { return 0 };
    put(data, member.region_data());
    put(size, member.team_size());
    AVAILABLE
}

/// The ancestors are those on the stack, which is what a tool that unwinds it needs.
extern "C" fn task_info(
    level: c_int,
    flags: Out<u32>,
    data: Out<Data>,
    frame: Out<Option<&Frame>>,
    region: Out<Data>,
    thread: Out<u32>,
) -> c_int {
    let mut ancestors = seats().flat_map(|member| {
        std::iter::successors(running(member), |task| task.record().below.get())
            .map(move |task| (member, task))
    });
    let Some((member, task)) = ancestors.nth(level as u32 as usize) else {
        put(frame, None);
        return 0;
    };
    put(flags, tasks::flags(member, task));
    put(data, task.data());
    put(frame, Some(&task.record().frame));
    put(region, member.region_data());
    put(thread, member.index());
    AVAILABLE
}

extern "C" fn task_memory(address: Out<*mut u8>, size: Out<usize>, block: c_int) -> c_int {
    let task = member().and_then(running).filter(|task| block == 0 && task.payload_bytes.get() > 0);
    put(address, task.map_or(std::ptr::null_mut(), Task::payload));
    put(size, task.map_or(0, |task| task.payload_bytes.get() as usize));
    // No further block follows.
    0
}

extern "C" fn thread_data() -> Data<'static> {
    member().map(|_| &Thread::current().record.data)
}

/// A thread takes a range at a time, so that tools which number every task do not share a line.
extern "C" fn unique_id() -> u64 {
    const RANGE: u64 = 1 << 32;
    static RANGES: AtomicU64 = AtomicU64::new(RANGE);
    thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
    if NEXT.get().is_multiple_of(RANGE) {
        NEXT.set(RANGES.fetch_add(RANGE, Relaxed));
    }
    NEXT.replace(NEXT.get() + 1)
}

extern "C" fn cpus() -> u32 {
    Runtime::get().cpus
}

extern "C" fn places() -> c_int {
    Runtime::get().layout.places.len() as c_int
}

/// Fills as much of the array as there is, and returns how much was needed.
unsafe fn list(numbers: impl Iterator<Item = u32>, size: c_int, array: *mut u32) -> c_int {
    let fitting = |(index, number): (c_int, u32)| {
        if index < size {
            // SAFETY: the tool's array has `size` elements.
            unsafe { array.add(index as usize).write(number) };
        }
    };
    (0..).zip(numbers).map(fitting).count() as c_int
}

unsafe extern "C" fn place_cpus(place: c_int, size: c_int, array: *mut u32) -> c_int {
    // SAFETY: the array is passed on as it came.
    unsafe { list(Runtime::get().layout.cpus_of(place), size, array) }
}

extern "C" fn place() -> c_int {
    member().and_then(Member::seat).map_or(-1, |seat| seat.place as c_int)
}

unsafe extern "C" fn partition(size: c_int, array: *mut u32) -> c_int {
    // SAFETY: the array is passed on as it came.
    member().map_or(0, |member| unsafe { list(member.partition(), size, array) })
}

extern "C" fn cpu() -> c_int {
    // SAFETY: it takes no arguments and has no preconditions.
    member().map_or(-1, |_| unsafe { libc::sched_getcpu() })
}

/// An extension. While a task or a region is being announced, this is the function that the compiler
/// made of its body, where that names the construct better than the return address, or else zero. gcc
/// gives its call for a task no source line, and the call for a region may be a jump.
extern "C" fn body() -> usize {
    Thread::current().record.newest_body.get()
}

extern "C" fn no_devices() -> c_int {
    0
}
