//! The tool's callbacks, with the numbers and signatures of `omp-tools.h`.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::record::Frame;

/// `ompt_data_t *`.
pub(super) type Data<'a> = Option<&'a Cell<u64>>;

pub(super) const BEGIN: c_int = 1;
pub(super) const END: c_int = 2;

const SET_ERROR: c_int = 0;
const SET_NEVER: c_int = 1;
const SET_SOMETIMES: c_int = 3;
const SET_ALWAYS: c_int = 5;

static CALLBACKS: [AtomicUsize; 38] = [const { AtomicUsize::new(0) }; _];

#[repr(C)]
pub(super) struct Dependence {
    pub(super) variable: usize,
    pub(super) kind: c_int,
}

macro_rules! callbacks {
    ($($number:literal $how_often:ident $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)+) => {
        $(
            #[inline]
            #[allow(unused_parens, clippy::unused_unit)]
            pub(super) fn $name($($argument: $type),*) -> Option<($($result)?)> {
                type Callback = Option<extern "C" fn($($type),*) $(-> $result)?>;
                // SAFETY: the tool registered a function of this type under this number.
                let callback = unsafe { std::mem::transmute::<usize, Callback>(CALLBACKS[$number].load(Relaxed)) };
                callback.map(|callback| callback($($argument),*))
            }
        )+

        fn how_often(number: usize) -> c_int {
            match number {
                $($number => $how_often,)+
                _ => SET_NEVER,
            }
        }
    };
}

// gcc makes no call for static loops, `masked` or `flush`, so those are reported only sometimes.
callbacks! {
    1 SET_ALWAYS thread_begin(kind: c_int, thread: Data);
    2 SET_ALWAYS thread_end(thread: Data);
    3 SET_ALWAYS parallel_begin(task: Data, frame: &Frame, region: Data, threads: u32, flags: u32, code: usize);
    4 SET_ALWAYS parallel_end(region: Data, task: Data, flags: u32, code: usize);
    5 SET_ALWAYS task_create(parent: Data, frame: &Frame, task: Data, flags: u32, has_dependences: c_int, code: usize);
    6 SET_ALWAYS task_schedule(prior: Data, status: c_int, next: Data);
    7 SET_ALWAYS implicit_task(endpoint: c_int, region: Data, task: Data, threads: u32, index: u32, flags: u32);
    11 SET_ALWAYS control_tool(command: u64, modifier: u64, argument: usize, code: usize) -> c_int;
    16 SET_ALWAYS sync_region_wait(kind: c_int, endpoint: c_int, region: Data, task: Data, code: usize);
    17 SET_ALWAYS mutex_released(kind: c_int, id: usize, code: usize);
    18 SET_ALWAYS dependences(task: Data, list: *const Dependence, count: c_int);
    19 SET_ALWAYS task_dependence(earlier: Data, later: Data);
    20 SET_SOMETIMES work(kind: c_int, endpoint: c_int, region: Data, task: Data, count: u64, code: usize);
    21 SET_SOMETIMES masked(endpoint: c_int, region: Data, task: Data, code: usize);
    23 SET_ALWAYS sync_region(kind: c_int, endpoint: c_int, region: Data, task: Data, code: usize);
    24 SET_ALWAYS lock_init(kind: c_int, hint: u32, implementation: u32, id: usize, code: usize);
    25 SET_ALWAYS lock_destroy(kind: c_int, id: usize, code: usize);
    26 SET_ALWAYS mutex_acquire(kind: c_int, hint: u32, implementation: u32, id: usize, code: usize);
    27 SET_ALWAYS mutex_acquired(kind: c_int, id: usize, code: usize);
    28 SET_ALWAYS nest_lock(endpoint: c_int, id: usize, code: usize);
    29 SET_SOMETIMES flush(thread: Data, code: usize);
    30 SET_ALWAYS cancel(task: Data, flags: u32, code: usize);
    31 SET_SOMETIMES reduction(kind: c_int, endpoint: c_int, region: Data, task: Data, code: usize);
    32 SET_SOMETIMES dispatch(region: Data, task: Data, kind: c_int, instance: usize);
    37 SET_ALWAYS error(severity: c_int, message: *const u8, length: usize, code: usize);
}

pub(super) extern "C" fn set(number: u32, callback: usize) -> c_int {
    match (CALLBACKS.get(number as usize).filter(|_| number != 0), how_often(number as usize)) {
        (None, _) => SET_ERROR,
        (Some(_), SET_NEVER) => SET_NEVER,
        (Some(slot), how_often) => {
            slot.store(callback, Relaxed);
            how_often
        }
    }
}

pub(super) extern "C" fn get(number: u32, callback: &Cell<usize>) -> c_int {
    let registered = CALLBACKS.get(number as usize).map(|slot| slot.load(Relaxed));
    registered.filter(|&address| address != 0).map(|address| callback.set(address)).is_some().into()
}

pub(super) fn clear() {
    CALLBACKS.iter().for_each(|slot| slot.store(0, Relaxed));
}
