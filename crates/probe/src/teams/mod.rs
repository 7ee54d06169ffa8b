//! Timing a simulated rank's teams as if each thread had a core, however few the host has.

mod stopwatch;
mod team;
mod thread;

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, OnceLock};

use raddle_counters::Traffic;
use raddle_rank_link::teams::{Join, Keeper, Ledger, VARIABLE};
use raddle_taskgraph::Step;
use raddle_trace::{Event, Id, Wait};
use team::Team;
use thread::{Seat, Thread};

use crate::ompt::{self, Callback, Data, OmptDependence};

/// What an implicit task's data says of it.
const SEATED: u64 = 1;
const SOLO: u64 = 2;

pub(crate) static JOIN: OnceLock<Join> = OnceLock::new();
/// From the first team on.
static RANK: OnceLock<(&Ledger, Option<Traffic>)> = OnceLock::new();

/// A region that asks for several threads. The first member to begin knows how many it has got.
struct Region {
    start: f64,
    cores: f64,
    is_outermost: bool,
    team: OnceLock<Arc<Team>>,
}

pub(crate) fn begin() {
    // SAFETY: the MPI library's function of this name has this type.
    let join = unsafe {
        std::mem::transmute::<*mut c_void, Option<Join>>(libc::dlsym(
            libc::RTLD_DEFAULT,
            c"raddle_join".as_ptr(),
        ))
    };
    join.inspect(|&join| _ = JOIN.set(join));
}

pub(crate) fn start() -> Vec<(Callback, *const ())> {
    JOIN.get().map(|join| join(None, &mut 0.0));
    vec![
        (Callback::ThreadEnd, thread::end_thread as _),
        (Callback::ParallelBegin, parallel_begin as _),
        (Callback::ParallelEnd, parallel_end as _),
        (Callback::TaskCreate, task_create as _),
        (Callback::TaskSchedule, task_schedule as _),
        (Callback::ImplicitTask, implicit_task as _),
        (Callback::SyncRegionWait, sync_region_wait as _),
        (Callback::MutexReleased, mutex_released as _),
        (Callback::Dependences, dependences as _),
        (Callback::Work, work as _),
        (Callback::SyncRegion, sync_region as _),
        (Callback::MutexAcquire, mutex_acquire as _),
        (Callback::MutexAcquired, mutex_acquired as _),
        (Callback::Dispatch, dispatch as _),
    ]
}

fn timed<R>(action: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    thread::with_thread(RANK.get()?, false, action)
}

/// The time since the last callback was not the program's.
fn after_idling(action: impl FnOnce(&mut Thread)) {
    RANK.get().map(|rank| thread::with_thread(rank, true, action));
}

#[cold]
fn join() {
    extern "C" fn pause() -> f64 {
        timed(Thread::position).unwrap_or(f64::NAN)
    }
    extern "C" fn resume(seconds: f64) {
        after_idling(|thread| thread.delay_until(seconds));
    }
    extern "C" fn sleep(seconds: f64) -> bool {
        timed(|thread| (!thread.seats.is_empty()).then(|| thread.credit(seconds, 0.0)))
            .flatten()
            .is_some()
    }
    extern "C" fn read_clock() -> f64 {
        let read = |thread: &mut Thread| {
            Some(thread.seats.last()?.with_part(|team, part| team.clock(part)))
        };
        timed(read).flatten().unwrap_or(f64::NAN)
    }
    static KEEPER: Keeper = Keeper { pause, resume, sleep, read_clock };
    let mut seconds = 0.0;
    if let Some(ledger) = JOIN.get().and_then(|join| join(Some(&KEEPER), &mut seconds)) {
        RANK.get_or_init(|| {
            (ledger, std::env::var(VARIABLE).ok().as_deref().and_then(Traffic::from_text))
        });
        resume(seconds);
    }
}

extern "C" fn parallel_begin(_: Data, _: usize, data: &Cell<u64>, threads: u32) {
    if threads < 2 {
        return;
    } else if RANK.get().is_none() {
        join();
    }
    let Some((ledger, _)) = RANK.get() else { return };
    timed(|thread| {
        let outer = thread.seats.last().map(|seat| &seat.team);
        let cores = ledger.terms.cores.get() / outer.map_or(1, |team| team.parts.len()) as f64;
        let is_outermost = outer.is_none();
        let region =
            Region { start: thread.position(), cores, is_outermost, team: OnceLock::new() };
        data.set(Box::into_raw(Box::new(region)) as u64);
        thread.enter(true);
    });
}

extern "C" fn parallel_end(data: &Cell<u64>) {
    let pointer = data.take() as *mut Region;
    if pointer.is_null() {
        return;
    }
    // SAFETY: `parallel_begin` made this box, and all members have ended.
    let region = unsafe { Box::from_raw(pointer) };
    timed(|thread| {
        thread.leave();
        match region.team.get().map(|team| team.finish()) {
            Some(end) if region.is_outermost => thread.delay_until(end),
            Some(end) => thread.credit(end - region.start, 0.0),
            None => {}
        }
    });
}

extern "C" fn implicit_task(
    endpoint: c_int,
    region: Data,
    task: &Cell<u64>,
    size: u32,
    index: u32,
) {
    let Some((ledger, _)) = RANK.get() else { return };
    if endpoint != ompt::BEGIN {
        if let mark @ (SEATED | SOLO) = task.take() {
            timed(|thread| {
                thread.leave();
                match thread.seats.last_mut() {
                    Some(seat) if mark == SOLO => seat.solos = seat.solos.saturating_sub(1),
                    _ => drop(thread.seats.pop()),
                }
            });
        }
        return;
    }
    // SAFETY: the data is zero, or a box that lives until the region ends.
    let region = region.and_then(|data| unsafe { (data.get() as *const Region).as_ref() });
    match region.filter(|_| size > 1) {
        Some(region) => after_idling(|thread| {
            let Region { start, cores, is_outermost, .. } = *region;
            let team = region
                .team
                .get_or_init(|| Team::new(ledger, size, cores, start, is_outermost).into())
                .clone();
            let locks = Vec::new();
            thread.seats.push(Seat {
                team,
                index,
                barriers: 0,
                loops: 0,
                is_in_shared_loop: false,
                solos: 0,
                locks,
            });
            thread.enter(false);
            task.set(SEATED);
        }),
        None => {
            timed(|thread| {
                thread.seats.last_mut().into_iter().for_each(|seat| seat.solos += 1);
                thread.enter(false);
                task.set(SOLO);
            });
        }
    }
}

extern "C" fn sync_region(kind: c_int, endpoint: c_int) {
    if (kind, endpoint) == (ompt::SYNC_TASKGROUP, ompt::BEGIN) {
        timed(|thread| thread.write(|_, _| Some(Step::Task(Event::GroupBegin))));
    }
}

extern "C" fn sync_region_wait(kind: c_int, endpoint: c_int) {
    timed(|thread| match (ompt::wait_of(kind), endpoint) {
        (_, ompt::BEGIN) => thread.enter(true),
        (wait, _) => {
            thread.leave();
            if kind == ompt::SYNC_REGION_END {
                return thread.stop();
            }
            match wait {
                Some(Wait::Barrier) => {
                    if let Some(seat) = thread.seat() {
                        seat.barriers += 1;
                        seat.locks.clear();
                        seat.team.pass_barrier(seat.barriers);
                    }
                }
                None => {}
                Some(wait) => thread
                    .write(|_, part| Some(Step::Task(Event::WaitEnd { time: part.time(), wait }))),
            }
        }
    });
}

extern "C" fn task_create(_: Data, _: usize, task: &Cell<u64>, flags: u32) {
    task.set(0);
    timed(|thread| {
        let index = thread.seat().map_or(0, |seat| seat.index);
        thread.write(|_, part| {
            task.set(Id { thread: index, number: part.created_tasks }.to_word());
            part.created_tasks = part.created_tasks.wrapping_add(1);
            Some(Step::Task(ompt::creation(part.time(), 0, flags)))
        });
    });
}

unsafe extern "C" fn dependences(_: Data, list: *const OmptDependence, count: c_int) {
    // SAFETY: the runtime passes that many.
    let list = unsafe { ompt::dependences(list, count) };
    after_idling(|thread| {
        list.for_each(|dependence| thread.write(|_, _| Some(Step::Task(Event::Depend(dependence)))))
    });
}

extern "C" fn task_schedule(prior: Data, status: c_int, next: Data) {
    timed(|thread| {
        match status {
            ompt::SWITCH | ompt::YIELD => thread.enter(false),
            ompt::COMPLETE | ompt::CANCEL | ompt::DETACH => thread.leave(),
            _ => {}
        }
        thread.write(|_, part| {
            let time = part.time();
            Some(Step::Task(match ompt::switch(|| time, prior, status, next)? {
                // The phase may have been settled since the task's code ended. A detached task ends with its code.
                Event::End { .. } => {
                    part.open_tasks = part.open_tasks.checked_sub(1)?;
                    Event::End { time, awaits_event: false }
                }
                Event::Fulfill { .. } => return None,
                event => {
                    part.open_tasks += u32::from(matches!(event, Event::Begin { .. }));
                    event
                }
            }))
        });
    });
}

extern "C" fn work(kind: c_int, endpoint: c_int) {
    if !ompt::SHARED_WORK.contains(&kind) {
        return;
    }
    timed(|thread| {
        let Some(seat) = thread.seat() else { return };
        seat.is_in_shared_loop = endpoint == ompt::BEGIN;
        seat.loops = seat.loops.wrapping_add(seat.is_in_shared_loop.into());
        let loop_number = seat.loops;
        thread.write(|_, part| {
            part.chunk_start = None;
            (endpoint != ompt::BEGIN).then(|| Step::LoopEnd { time: part.time(), loop_number })
        });
    });
}

unsafe extern "C" fn dispatch(_: Data, _: Data, kind: c_int, chunk: *const u64) {
    timed(|thread| {
        let real_time = thread.real_time();
        let Some(loop_number) =
            thread.seat().filter(|seat| seat.is_in_shared_loop).map(|seat| seat.loops)
        else {
            return;
        };
        // SAFETY: the runtime describes a loop's chunk by its first iteration. Sections have no numbers, but begin in order.
        let first = if kind == ompt::DISPATCH_LOOP_CHUNK { unsafe { *chunk } } else { real_time };
        thread.write(|team, part| {
            team.is_chunk_long(part).then(|| {
                part.chunk_start = Some(part.busy);
                Step::Chunk { time: part.time(), loop_number, first }
            })
        });
    });
}

extern "C" fn mutex_acquire() {
    timed(|_| ());
}

extern "C" fn mutex_acquired(_: c_int, lock: usize) {
    after_idling(|thread| {
        if let Some(seat) = thread.seats.last_mut() {
            let busy = seat.with_part(|_, part| part.busy);
            seat.locks.push((lock, busy));
        }
    });
}

extern "C" fn mutex_released(_: c_int, lock: usize) {
    timed(|thread| {
        let order = thread.real_time();
        let seat = thread.seats.last_mut()?;
        let (_, since) = seat.locks.remove(seat.locks.iter().rposition(|held| held.0 == lock)?);
        seat.with_part(|team, part| team.note_hold(part, order, lock, part.busy - since));
        Some(())
    });
}
