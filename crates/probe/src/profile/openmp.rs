//! From the runtime's events to a thread's states.

use std::cell::Cell;
use std::ffi::c_int;

use raddle_trace::tally::{Kind, State};
use raddle_trace::ticks;

use super::{Recorder, counting, end_thread, phases, record};
use crate::ompt::{self, Callback, Data, construct};

/// Marks a task's data while it waits, so that its thread is known to be idle when it comes back to it.
const WAITING: u64 = 1;

thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });

/// What a leader tells its team in the region's data, which they read anyway. It is zero for a region that is
/// not followed.
#[derive(Clone, Copy, Default)]
struct Briefing(u64);

impl Briefing {
    const ADDRESS_BITS: u32 = 52;
    const IS_FOLLOWED: u64 = 1 << 63;
    /// The first thread leads it, so its phases are compared.
    const HAS_PHASES: u64 = 1 << 62;
    const IS_COUNTED: u64 = 1 << 61;

    fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    fn code(self) -> usize {
        (self.0 % (1 << Self::ADDRESS_BITS)) as usize
    }

    fn phase(self) -> u8 {
        (self.0 >> Self::ADDRESS_BITS) as u8
    }
}

/// A thread's part in the region that it is in.
#[derive(Default)]
pub(super) struct Seat {
    briefing: Briefing,
    region: u32,
    index: u32,
    size: u32,
    phase: u8,
    /// The region's busy ticks when the phase began.
    busy_before: u64,
    /// The last `single` construct of the phase, and whether this thread ran it.
    single: (usize, bool),
}

impl Seat {
    pub(super) fn is_taken(&self) -> bool {
        self.briefing.0 != 0
    }
}

pub(crate) fn start() -> Vec<(Callback, *const ())> {
    counting::load();
    vec![
        (Callback::ThreadEnd, end_thread as _),
        (Callback::ParallelBegin, parallel_begin as _),
        (Callback::ParallelEnd, parallel_end as _),
        (Callback::ImplicitTask, implicit_task as _),
        (Callback::TaskSchedule, task_schedule as _),
        (Callback::SyncRegionWait, sync_region_wait as _),
        (Callback::Work, work as _),
        (Callback::MutexAcquire, mutex_acquire as _),
        (Callback::MutexAcquired, mutex_acquired as _),
        (Callback::NestLock, mutex_acquired as _),
    ]
}

#[inline(always)]
fn in_outermost(action: impl FnOnce(&mut Recorder)) {
    if DEPTH.get() == 1 {
        record(|thread| thread.seat.is_taken().then(|| action(thread)));
    }
}

extern "C" fn parallel_begin(
    _: Data,
    _: usize,
    region: &Cell<u64>,
    _: u32,
    flags: u32,
    code: usize,
) {
    if DEPTH.get() > 0 || flags & ompt::LEAGUE != 0 {
        return;
    }
    record(|leader| {
        let code = Briefing(construct(code) as u64).code();
        leader.switch(ticks(), State::Idle);
        let phases = if leader.is_first { Briefing::HAS_PHASES } else { 0 };
        let counted = if leader.counting.allows(code) { Briefing::IS_COUNTED } else { 0 };
        region.set(
            Briefing::IS_FOLLOWED
                | phases
                | counted
                | u64::from(leader.phases.next()) << Briefing::ADDRESS_BITS
                | code as u64,
        );
    });
}

extern "C" fn parallel_end(region: Data) {
    if let Some(briefing @ Briefing(1..)) = region.map(|region| Briefing(region.get())) {
        record(|leader| {
            let now = ticks();
            leader.settle_phases_if_due(now, 0);
            leader.counting.earn(briefing.code(), now);
            leader.switch(now, State::Working);
            leader.seat = Seat::default();
            leader.resume_serial(briefing.code());
        });
    }
}

extern "C" fn implicit_task(
    endpoint: c_int,
    region: Data,
    _: Data,
    size: u32,
    index: u32,
    flags: u32,
) {
    if flags & ompt::TASK_INITIAL != 0 {
    } else if endpoint == ompt::BEGIN {
        DEPTH.set(DEPTH.get() + 1);
        if let Some(briefing @ Briefing(1..)) = region.map(|region| Briefing(region.get())) {
            record(|thread| thread.take_seat(briefing, size, index));
        }
    } else {
        in_outermost(Recorder::leave_seat);
        DEPTH.set(DEPTH.get().saturating_sub(1));
    }
}

impl Recorder {
    fn take_seat(&mut self, briefing: Briefing, size: u32, index: u32) {
        let region = self.number(
            Kind::Region,
            size,
            (!briefing.has(Briefing::HAS_PHASES)).into(),
            briefing.code(),
        );
        if index == 0 {
            // The fork is the region's.
            let serial = std::mem::replace(&mut self.tally.parts_mut().0.record, region);
            self.at(region).lost += 1;
            if self.at(serial).link == 0 {
                self.at(serial).link = region;
            }
        }
        if briefing.has(Briefing::IS_COUNTED) {
            self.counting.start(briefing.code());
        }
        self.tally.switch(ticks(), State::Working);
        self.tally.parts_mut().0.record = region;
        let (phase, busy_before) = (briefing.phase(), self.at(region).busy());
        self.seat = Seat { briefing, region, index, size, phase, busy_before, single: (0, false) };
    }

    /// The thread has been idle since the last barrier. A leader's region goes on until the join.
    fn leave_seat(&mut self) {
        if self.seat.briefing.has(Briefing::IS_COUNTED) {
            self.counting.stop(self.seat.briefing.code());
        }
        if self.seat.index != 0 {
            (self.tally.parts_mut().0.record, self.seat) = (0, Seat::default());
        }
    }

    fn end_phase(&mut self, now: u64, code: usize) {
        let (busy, seat) = (self.tally.parts().1[self.seat.region as usize].busy(), &mut self.seat);
        let (single, is_its_executor) = std::mem::take(&mut seat.single);
        if seat.briefing.has(Briefing::HAS_PHASES) {
            phases::report(seat.index, seat.phase, busy - seat.busy_before, is_its_executor);
            if seat.index == 0 {
                self.phases.push(phases::Phase {
                    region: seat.region,
                    size: seat.size,
                    barrier: code,
                    single,
                });
            }
        }
        (seat.phase, seat.busy_before) = (seat.phase.wrapping_add(1), busy);
        let region = seat.region;
        self.at(region).count += 1;
        self.settle_phases_if_due(now, 1);
    }
}

extern "C" fn sync_region_wait(
    kind: c_int,
    endpoint: c_int,
    region: Data,
    task: &Cell<u64>,
    code: usize,
) {
    in_outermost(|thread| {
        task.set(if endpoint == ompt::BEGIN { WAITING } else { 0 });
        match kind {
            _ if endpoint == ompt::BEGIN => thread.tally.switch(ticks(), State::Idle),
            ompt::SYNC_TASKWAIT | ompt::SYNC_TASKGROUP | ompt::SYNC_REDUCTION => {
                thread.tally.switch(ticks(), State::Working)
            }
            // The barrier at the end is past its region.
            _ if region.is_none() => {
                thread.end_phase(thread.tally.parts().0.since, thread.seat.briefing.code())
            }
            _ => {
                let now = ticks();
                thread.end_phase(now, code.saturating_sub(1));
                thread.tally.switch(now, State::Working);
            }
        }
    });
}

extern "C" fn task_schedule(_: Data, status: c_int, next: Data) {
    in_outermost(|thread| {
        thread.at(thread.seat.region).amount += u64::from(status == ompt::COMPLETE);
        // A thread that runs tasks is not busy with the construct that made them.
        thread.seat.single.1 = false;
        let state =
            next.map(|next| if next.get() == WAITING { State::Idle } else { State::Working });
        if let Some(state) = state.filter(|&state| state != thread.tally.parts().0.state()) {
            thread.tally.switch(ticks(), state);
        }
    });
}

extern "C" fn work(kind: c_int, endpoint: c_int, _: Data, _: Data, _: u64, code: usize) {
    if endpoint == ompt::BEGIN && matches!(kind, ompt::SINGLE_EXECUTOR | ompt::SINGLE_OTHER) {
        in_outermost(|thread| {
            thread.seat.single = (code.saturating_sub(1), kind == ompt::SINGLE_EXECUTOR)
        });
    }
}

extern "C" fn mutex_acquire(kind: c_int, _: u32, _: u32, _: usize, code: usize) {
    if !matches!(kind, ompt::TEST_LOCK | ompt::TEST_NEST_LOCK) {
        in_outermost(|thread| {
            let site = thread.number(Kind::Lock, 0, thread.seat.region, code.saturating_sub(1));
            thread.tally.switch(ticks(), State::Locked);
            thread.tally.parts_mut().0.site = site;
        });
    }
}

extern "C" fn mutex_acquired() {
    in_outermost(|thread| {
        if thread.tally.parts().0.state() == State::Locked {
            thread.tally.switch(ticks(), State::Working);
            thread.tally.parts_mut().0.site = 0;
        }
    });
}
