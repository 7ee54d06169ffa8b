//! Barriers, cancellation, `masked`, `single`, `critical`, `flush` and reductions.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{Ordering, fence};

use raddle_omp::tool::{self, Call, Mutex, Sync, Work};
use raddle_omp::{Cancellable, Member, Thread};
use raddle_omp_sync::Lock;

use super::{Location, flags_of};
use crate::release;

/// `KMP_IDENT_ATOMIC_REDUCE`: the compiler has made a version of the reduction with atomics.
const HAS_ATOMIC_REDUCTION: i32 = 0x10;
const EXPLICIT_BARRIER: i32 = 0x20;
const IMPLICIT_BARRIER: i32 = 0x40;
/// Up to here, an atomic from each thread costs less than the hand-overs of a tree.
const LARGEST_ATOMIC_TEAM: u32 = 4;

/// Takes the addresses of the lists of the variables to update and of those to read.
type Transfer = unsafe extern "C" fn(usize, usize);

extern "C" fn barrier(location: Location) {
    let kind = match if tool::is_on() { flags_of(location) } else { 0 } {
        flags if flags & EXPLICIT_BARRIER != 0 => Sync::Explicit,
        flags if flags & IMPLICIT_BARRIER != 0 => Sync::Workshare,
        _ => Sync::Implementation,
    };
    Member::current().barrier(kind);
}

/// Says whether the region has been cancelled.
extern "C" fn cancel_barrier(location: Location) -> i32 {
    barrier(location);
    Member::current().is_region_cancelled().into()
}

/// `kmp_cancel_kind_t`.
fn cancellable(kind: i32) -> Cancellable {
    match kind {
        1 => Cancellable::Region,
        2 => Cancellable::Loop,
        3 => Cancellable::Sections,
        _ => Cancellable::Taskgroup,
    }
}

extern "C" fn cancel(_: Location, _: i32, kind: i32) -> i32 {
    Member::current().cancel(cancellable(kind), true).into()
}

extern "C" fn cancellationpoint(_: Location, _: i32, kind: i32) -> i32 {
    Member::current().cancel(cancellable(kind), false).into()
}

#[unsafe(no_mangle)]
extern "C" fn kmp_get_cancellation_status(kind: i32) -> i32 {
    Member::current().is_cancelled(cancellable(kind)).into()
}

extern "C" fn scope() {
    Member::current().begin_work(|| (Work::Scope, 1));
}

extern "C" fn end_work() {
    if tool::is_on() {
        Member::current().end_work();
    }
}

extern "C" fn master() -> i32 {
    masked(None, 0, 0)
}

extern "C" fn masked(_: Location, _: i32, filter: i32) -> i32 {
    let is_taken = Member::current().index() as i32 == filter;
    if is_taken && tool::is_on() {
        tool::masked(true);
    }
    is_taken.into()
}

extern "C" fn end_masked() {
    if tool::is_on() {
        tool::masked(false);
    }
}

extern "C" fn barrier_master_nowait() -> i32 {
    barrier(None);
    (Member::current().index() == 0).into()
}

/// The other threads wait until the leader calls `__kmpc_end_barrier_master`.
extern "C" fn barrier_master() -> i32 {
    let is_leader = barrier_master_nowait();
    if is_leader == 0 {
        barrier(None);
    }
    is_leader
}

extern "C" fn single() -> i32 {
    Member::current().take_single().into()
}

unsafe extern "C" fn copyprivate(
    _: Location,
    _: i32,
    _: usize,
    own: *mut c_void,
    copy: Transfer,
    ran_it: i32,
) {
    let (_call, member) = (Call::enter(), Member::current());
    let source = member.broadcast((ran_it != 0).then_some(own));
    if ran_it == 0 {
        // SAFETY: the source's variables last until the barrier below.
        unsafe { copy(own as usize, source as usize) };
    }
    member.barrier(Sync::Workshare);
}

/// A name is 32 zeroed bytes of the program's, whose start serves as the lock itself.
extern "C" fn critical(_: Location, _: i32, name: &Lock) {
    tool::acquire(Mutex::Critical, name);
}

extern "C" fn end_critical(_: Location, _: i32, name: &Lock) {
    release(Mutex::Critical, name);
}

extern "C" fn flush() {
    fence(Ordering::SeqCst);
    tool::is_on().then(tool::flush);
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

unsafe extern "C" fn reduce_nowait(
    location: Location,
    _: i32,
    variables: i32,
    list_bytes: usize,
    list: usize,
    combine: Option<Transfer>,
    lock: &Lock,
) -> Next {
    let (_call, member) = (Call::enter(), Member::current());
    let has_atomics = flags_of(location) & HAS_ATOMIC_REDUCTION != 0;
    // An array section, which takes an atomic for each element, has its length in the list too.
    let is_small = member.team_size() <= LARGEST_ATOMIC_TEAM
        && list_bytes <= variables as usize * size_of::<usize>();
    // The teams of a league cannot wait for each other, and a cancelled thread never comes.
    let is_in_league = member.level() == 0 && member.league().teams > 1;
    let has_tree = !is_in_league && !Thread::current().settings().cancellation;
    let next = match combine.filter(|_| has_tree) {
        _ if member.team_size() == 1 && !is_in_league => Next::Combine,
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
    };
    if next == Next::Combine {
        member.report_reduction(true);
    }
    next
}

extern "C" fn end_reduce_nowait(_: Location, _: i32, lock: &Lock) {
    Member::current().report_reduction(false);
    if HOLDS_REDUCTION_LOCK.take() {
        lock.release();
    }
}

unsafe extern "C" fn reduce(
    location: Location,
    id: i32,
    variables: i32,
    list_bytes: usize,
    list: usize,
    combine: Option<Transfer>,
    lock: &Lock,
) -> Next {
    // SAFETY: the arguments are passed on as they came.
    let next = unsafe { reduce_nowait(location, id, variables, list_bytes, list, combine, lock) };
    // The threads with something to do reach this barrier through `__kmpc_end_reduce`.
    if next == Next::Nothing {
        barrier(None);
    }
    next
}

extern "C" fn end_reduce(location: Location, id: i32, lock: &Lock) {
    end_reduce_nowait(location, id, lock);
    barrier(None);
}

located! {
    barrier => __kmpc_barrier;
    cancel_barrier => __kmpc_cancel_barrier;
    cancel => __kmpc_cancel;
    cancellationpoint => __kmpc_cancellationpoint;
    scope => __kmpc_scope;
    master => __kmpc_master;
    masked => __kmpc_masked;
    barrier_master_nowait => __kmpc_barrier_master_nowait;
    barrier_master => __kmpc_barrier_master;
    single => __kmpc_single;
    copyprivate => __kmpc_copyprivate;
    critical => __kmpc_critical, __kmpc_critical_with_hint;
    end_critical => __kmpc_end_critical;
    flush => __kmpc_flush;
    reduce_nowait => __kmpc_reduce_nowait;
    end_reduce_nowait => __kmpc_end_reduce_nowait;
    reduce => __kmpc_reduce;
    end_reduce => __kmpc_end_reduce;
    end_masked => __kmpc_end_master, __kmpc_end_masked;
    end_work => __kmpc_end_single, __kmpc_end_scope, __kmpc_for_static_fini, __kmpc_dispatch_deinit;
}
