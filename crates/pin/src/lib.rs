//! The library that `raddle run --pin` preloads to place threads that are not OpenMP's.
//!
//! Each object that starts threads is a *pool*, and fills the places from the second one on. So a
//! library's helper thread does not shift the program's own workers. The main thread keeps all the
//! CPUs until the program itself starts a thread: until then, libraries size their pools by its
//! affinity mask, and its child processes inherit that.

mod pool;

use std::cell::OnceCell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::{Arc, OnceLock};

use libc::{pthread_attr_t, pthread_t};
use raddle_binaries::for_each_loaded_object;
use raddle_omp_table::{LIBRARY, is_replaced_runtime, stem};
use raddle_topology::affinity;

use crate::pool::{Plan, Seat};

type Routine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;
type Create =
    unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;

struct Start {
    routine: Routine,
    argument: *mut c_void,
    /// Set once the creator has bound the thread. Were the thread to bind itself, it could undo a
    /// binding that the program makes right after creating it.
    seat: Arc<OnceLock<Seat>>,
}

thread_local! {
    /// Frees the thread's place however the thread ends.
    static SEAT: OnceCell<Arc<OnceLock<Seat>>> = const { OnceCell::new() };
}

/// # Safety
/// As for the C library's.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    static NEXT: OnceLock<Create> = OnceLock::new();
    // SAFETY: the C library defines this function with this signature.
    let create = NEXT.get_or_init(|| unsafe {
        std::mem::transmute::<*mut c_void, Create>(libc::dlsym(
            libc::RTLD_NEXT,
            c"pthread_create".as_ptr(),
        ))
    });
    let origin = Origin::of(routine as usize);
    // SAFETY: the attributes are null or valid.
    let is_left_alone = origin.is_openmp || unsafe { has_affinity(attributes) };
    let Some(plan) = Plan::get().filter(|_| !is_left_alone) else {
        // SAFETY: the arguments are passed on as they came.
        return unsafe { create(thread, attributes, routine, argument) };
    };

    let seat = Arc::new(OnceLock::new());
    let start = Box::into_raw(Box::new(Start { routine, argument, seat: seat.clone() }));
    // SAFETY: `start` passes to the new thread, or comes back here if there is none. That thread
    // waits for its seat, so its handle stays valid until then.
    unsafe {
        let error = create(thread, attributes, begin, start.cast());
        if error != 0 {
            drop(Box::from_raw(start));
            return error;
        }
        let taken = plan.take_seat(origin.object);
        let mask =
            affinity::kernel_mask(if origin.has_libomp { &plan.all_cpus } else { taken.cpus() });
        // If a CPU has gone away, the thread keeps its creator's.
        libc::pthread_setaffinity_np(*thread, size_of_val(&*mask), mask.as_ptr().cast());
        seat.get_or_init(|| taken);
    }
    if origin.is_program && !origin.has_libomp {
        plan.seat_main_thread();
    }
    0
}

unsafe extern "C" fn begin(start: *mut c_void) -> *mut c_void {
    // SAFETY: `pthread_create` gave this box up to us.
    let Start { routine, argument, seat } = *unsafe { Box::from_raw(start.cast::<Start>()) };
    seat.wait();
    SEAT.with(|own| drop(own.set(seat)));
    // SAFETY: this is the program's own call. Nothing here needs dropping if `pthread_exit` unwinds.
    unsafe { routine(argument) }
}

/// glibc reports every CPU for attributes that have no affinity.
unsafe fn has_affinity(attributes: *const pthread_attr_t) -> bool {
    let mut mask = MaybeUninit::<libc::cpu_set_t>::zeroed();
    // SAFETY: the attributes are valid, and the mask has the stated size.
    !attributes.is_null()
        && unsafe {
            libc::pthread_attr_getaffinity_np(attributes, size_of_val(&mask), mask.as_mut_ptr())
                != 0
                || libc::CPU_COUNT(mask.assume_init_ref()) != libc::CPU_SETSIZE
        }
}

/// The object that a thread's first function is in.
#[derive(Default)]
struct Origin {
    /// Its position in load order.
    object: usize,
    /// An OpenMP runtime binds its own threads, to the same places.
    is_openmp: bool,
    /// The program itself, or the C++ library, in which every `std::thread` starts.
    is_program: bool,
    /// Whether libomp serves the process. It keeps to the mask of whichever thread calls it first,
    /// so no thread may have a narrow one.
    has_libomp: bool,
}

impl Origin {
    fn of(code: usize) -> Self {
        let (mut origin, mut position, mut has_ours) = (Self::default(), 0, false);
        for_each_loaded_object(|object| {
            let path = object.path();
            has_ours |= path.ends_with(LIBRARY);
            origin.has_libomp |= !has_ours && matches!(stem(&path), "libomp" | "libiomp5");
            if object.contains(code) {
                origin.is_openmp = is_replaced_runtime(&path);
                origin.is_program = position == 0 || matches!(stem(&path), "libstdc++" | "libc++");
                origin.object = if origin.is_program { 0 } else { position };
            }
            position += 1;
        });
        origin
    }
}
