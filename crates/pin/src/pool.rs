//! Which place each new thread gets.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, PoisonError};

use raddle_topology::{CpuSet, affinity, pin};

/// Made at the first thread, and again in the child of a `fork`. A plan is never freed.
static PLAN: AtomicPtr<Plan> = AtomicPtr::new(std::ptr::null_mut());

pub(crate) struct Plan {
    places: Vec<CpuSet>,
    pools: Mutex<BTreeMap<usize, Pool>>,
    has_seated_main_thread: AtomicBool,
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
        if PLAN.load(Acquire).is_null() {
            let places = pin::places_within(&affinity::current().ok()?);
            let plan = Box::leak(Box::new(Self {
                places,
                pools: Mutex::default(),
                has_seated_main_thread: false.into(),
            }));
            if PLAN.compare_exchange(std::ptr::null_mut(), plan, AcqRel, Acquire).is_ok() {
                // SAFETY: the handler is a plain function of a library that is never unloaded.
                unsafe { libc::pthread_atfork(None, None, Some(start_afresh)) };
            }
        }
        // SAFETY: a plan is never freed.
        unsafe { PLAN.load(Acquire).as_ref() }.filter(|plan| !plan.places.is_empty())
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
        // SAFETY: the call has no arguments and no preconditions.
        let is_main = unsafe { libc::syscall(libc::SYS_gettid) } == i64::from(std::process::id());
        if is_main && affinity::current().is_ok_and(|mask| mask == CpuSet::union_of(&self.places)) {
            self.has_seated_main_thread.store(affinity::bind(&self.places[0]).is_ok(), Relaxed);
        }
    }
}

/// The child of a `fork` has one thread again, and its lock may be held by one that is gone.
extern "C" fn start_afresh() {
    // SAFETY: a plan is never freed.
    let plan = unsafe { PLAN.swap(std::ptr::null_mut(), Release).as_ref() };
    if let Some(plan) = plan.filter(|plan| plan.has_seated_main_thread.load(Relaxed)) {
        // On failure the child keeps its parent's place, which is within the allowance.
        let _ = affinity::bind(&CpuSet::union_of(&plan.places));
    }
}

impl Seat {
    pub(crate) fn cpus(&self) -> &CpuSet {
        &self.plan.places[self.place]
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if std::ptr::eq(PLAN.load(Acquire), self.plan) {
            let mut pools = self.plan.pools.lock().unwrap_or_else(PoisonError::into_inner);
            pools.entry(self.pool).and_modify(|pool| pool.threads[self.place] -= 1);
        }
    }
}
