//! Which place each new thread gets.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, PoisonError};

use raddle_topology::{CpuSet, affinity, pin};

/// Made at the first thread, and again in the child of a `fork`.
static PLAN: AtomicPtr<Plan> = AtomicPtr::new(ptr::null_mut());

pub(crate) struct Plan {
    places: Vec<CpuSet>,
    pub(crate) all_cpus: CpuSet,
    pools: Mutex<BTreeMap<usize, Pool>>,
    has_seated_main_thread: AtomicBool,
    process: u32,
    /// Keeps the parent's plan reachable, or LeakSanitizer would blame the program for it.
    _earlier: Option<&'static Self>,
}

struct Pool {
    /// The live threads in each place. The main thread counts in the first.
    threads: Vec<u32>,
    latest: usize,
}

/// A thread's claim to a place.
pub(crate) struct Seat {
    plan: &'static Plan,
    pool: usize,
    place: usize,
}

impl Plan {
    /// `None` if there are no places.
    pub(crate) fn get() -> Option<&'static Self> {
        let mut latest = Self::latest();
        if latest.is_none_or(Self::is_parents) {
            let places = pin::places();
            let (process, has_seated_main_thread) = (std::process::id(), false.into());
            let plan = Box::into_raw(Box::new(Self {
                all_cpus: CpuSet::union_of(&places),
                places,
                pools: Mutex::default(),
                has_seated_main_thread,
                process,
                _earlier: latest,
            }));
            let expected = latest.map_or(ptr::null(), ptr::from_ref).cast_mut();
            // SAFETY: a plan that lost the race was never shared. The handler is a plain function
            // of a library that is never unloaded.
            unsafe {
                if PLAN.compare_exchange(expected, plan, AcqRel, Acquire).is_err() {
                    drop(Box::from_raw(plan));
                } else if latest.is_none() {
                    libc::pthread_atfork(None, None, Some(free_the_child));
                }
            }
            latest = Self::latest();
        }
        latest.filter(|plan| !plan.places.is_empty())
    }

    fn latest() -> Option<&'static Self> {
        // SAFETY: a plan that has been shared is never freed.
        unsafe { PLAN.load(Acquire).as_ref() }
    }

    /// After a `fork`, the plan counts threads that are gone, and one of them may hold its lock.
    fn is_parents(&self) -> bool {
        self.process != std::process::id()
    }

    /// The next place in turn among those with the fewest threads of `pool`.
    pub(crate) fn take_seat(&'static self, pool: usize) -> Seat {
        let count = self.places.len();
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let new_pool =
            || Pool { threads: (0..count).map(|place| u32::from(place == 0)).collect(), latest: 0 };
        let Pool { threads, latest } = pools.entry(pool).or_insert_with(new_pool);
        *latest = (1..=count)
            .map(|step| (*latest + step) % count)
            .min_by_key(|&place| threads[place])
            .unwrap_or(0);
        threads[*latest] += 1;
        Seat { plan: self, pool, place: *latest }
    }

    /// Binds the caller to the first place if it is the main thread, and has not bound itself.
    pub(crate) fn seat_main_thread(&self) {
        if affinity::is_main_thread() && affinity::current().is_ok_and(|mask| mask == self.all_cpus)
        {
            self.has_seated_main_thread.store(affinity::bind(&self.places[0]).is_ok(), Relaxed);
        }
    }
}

/// The child of a `fork` has one thread again, which gets all the CPUs back.
extern "C" fn free_the_child() {
    if let Some(plan) =
        Plan::latest().filter(|plan| plan.has_seated_main_thread.swap(false, Relaxed))
    {
        // On failure the child keeps its parent's place, which is within the allowance.
        let _ = affinity::bind(&plan.all_cpus);
    }
}

impl Seat {
    pub(crate) fn cpus(&self) -> &CpuSet {
        &self.plan.places[self.place]
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if !self.plan.is_parents() {
            let mut pools = self.plan.pools.lock().unwrap_or_else(PoisonError::into_inner);
            pools.entry(self.pool).and_modify(|pool| pool.threads[self.place] -= 1);
        }
    }
}
