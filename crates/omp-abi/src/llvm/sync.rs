//! `masked`, `single`, `critical`, `flush` and reductions.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{Ordering, fence};

use raddle_omp::Member;
use raddle_omp_sync::Lock;

use super::Location;

/// `KMP_IDENT_ATOMIC_REDUCE`: the compiler has made a version of the reduction with atomics.
const HAS_ATOMIC_REDUCTION: i32 = 0x10;
/// Up to here, an atomic from each thread costs less than the hand-overs of a tree.
const LARGEST_ATOMIC_TEAM: u32 = 4;

/// Takes the addresses of the lists of the variables to update and of those to read.
type Transfer = unsafe extern "C" fn(usize, usize);

#[unsafe(no_mangle)]
extern "C" fn __kmpc_master() -> i32 {
    __kmpc_masked(None, 0, 0)
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_masked(_: Location, _: i32, filter: i32) -> i32 {
    (Member::current().index() as i32 == filter).into()
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_barrier_master_nowait() -> i32 {
    Member::current().barrier();
    __kmpc_master()
}

/// The other threads wait until the leader calls `__kmpc_end_barrier_master`.
#[unsafe(no_mangle)]
extern "C" fn __kmpc_barrier_master() -> i32 {
    let is_leader = __kmpc_barrier_master_nowait();
    if is_leader == 0 {
        Member::current().barrier();
    }
    is_leader
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_single() -> i32 {
    Member::current().take_single().into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_copyprivate(
    _: Location,
    _: i32,
    _: usize,
    own: *mut c_void,
    copy: Transfer,
    ran_it: i32,
) {
    let member = Member::current();
    let source = member.broadcast((ran_it != 0).then_some(own));
    if ran_it == 0 {
        // SAFETY: the source's variables last until the barrier below.
        unsafe { copy(own as usize, source as usize) };
    }
    member.barrier();
}

/// A name is 32 zeroed bytes of the program's, whose start serves as the lock itself.
#[unsafe(no_mangle)]
extern "C" fn __kmpc_critical(_: Location, _: i32, name: &Lock) {
    name.acquire();
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_end_critical(_: Location, _: i32, name: &Lock) {
    name.release();
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_flush() {
    fence(Ordering::SeqCst);
}

/// What the caller of a reduction is to do with its private values.
#[derive(PartialEq)]
#[repr(i32)]
enum Next {
    Nothing = 0,
    Combine = 1,
    CombineAtomically = 2,
}

thread_local! {
    static HOLDS_REDUCTION_LOCK: Cell<bool> = const { Cell::new(false) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_reduce_nowait(
    location: Location,
    _: i32,
    variables: i32,
    list_bytes: usize,
    list: usize,
    combine: Option<Transfer>,
    lock: &Lock,
) -> Next {
    let member = Member::current();
    let has_atomics = location.is_some_and(|location| location.flags & HAS_ATOMIC_REDUCTION != 0);
    // An array section, which takes an atomic for each element, has its length in the list too.
    let is_small = member.team_size() <= LARGEST_ATOMIC_TEAM
        && list_bytes <= variables as usize * size_of::<usize>();
    match combine {
        _ if member.team_size() == 1 => Next::Combine,
        _ if has_atomics && is_small => Next::CombineAtomically,
        // SAFETY: every member passes a list of this reduction, and keeps it until it is combined.
        Some(combine) if member.reduce(list, |into, from| unsafe { combine(into, from) }) => {
            Next::Combine
        }
        Some(_) => Next::Nothing,
        None => {
            lock.acquire();
            HOLDS_REDUCTION_LOCK.set(true);
            Next::Combine
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_end_reduce_nowait(_: Location, _: i32, lock: &Lock) {
    if HOLDS_REDUCTION_LOCK.take() {
        lock.release();
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_reduce(
    location: Location,
    id: i32,
    variables: i32,
    list_bytes: usize,
    list: usize,
    combine: Option<Transfer>,
    lock: &Lock,
) -> Next {
    // SAFETY: the arguments are passed on as they came.
    let next =
        unsafe { __kmpc_reduce_nowait(location, id, variables, list_bytes, list, combine, lock) };
    // The threads with something to do reach this barrier through `__kmpc_end_reduce`.
    if next == Next::Nothing {
        Member::current().barrier();
    }
    next
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_end_reduce(location: Location, id: i32, lock: &Lock) {
    __kmpc_end_reduce_nowait(location, id, lock);
    Member::current().barrier();
}

aliases! {
    __kmpc_critical => __kmpc_critical_with_hint, __kmpc_set_lock;
    __kmpc_end_critical => __kmpc_unset_lock;
}
