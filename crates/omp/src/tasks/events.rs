//! Detached tasks, which complete when their body has ended and their event is fulfilled.
//!
//! The two meet under the event's lock. If the body is last, its thread completes the task as
//! usual. If the event is, its thread may be outside the team, so it only posts the task, and a
//! member completes it. The task counts as one of its own subtrees until then, which keeps it, and
//! with it the region, alive.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use raddle_omp_sync::Mutex;

use super::{Board, SUBTREE, Task};
use crate::Member;
use crate::tool::{self, Status};

#[derive(Default)]
pub(crate) struct Event {
    /// `None` for a task that is not detached.
    board: Cell<Option<&'static Board>>,
    /// Whether the body has ended or the event has been fulfilled.
    has_half: Mutex<bool>,
}

impl Member {
    /// Detaches a new task, and returns the handle of its event.
    pub fn detach(&self, task: &Task) -> usize {
        if task.extend().event.board.replace(Some(self.board())).is_none() {
            self.board().open_events.fetch_add(1, Relaxed);
            self.activate_team();
        }
        task.address()
    }
}

impl Task {
    #[inline]
    pub(crate) fn is_detached(&self) -> bool {
        self.extra().is_some_and(|extra| extra.event.board.get().is_some())
    }

    /// The handle of a detached task's event.
    pub fn event(&self) -> usize {
        self.address()
    }

    /// Says whether the event is still to come. If so, it calls `leave` to end the task's body.
    pub(super) fn await_event(&self, leave: impl FnOnce() -> u64) -> bool {
        self.extend().event.has_half.with(|is_fulfilled| {
            let must_wait = !std::mem::replace(is_fulfilled, true);
            if must_wait {
                self.offspring.close(leave().wrapping_add(SUBTREE));
            }
            must_wait
        })
    }
}

/// # Safety
/// The handle must be that of an event which has not been fulfilled.
pub unsafe fn fulfill_event(handle: usize) {
    // SAFETY: a detached task lives until its event has been fulfilled.
    let task = unsafe { Task::at(handle) };
    let event = &task.extend().event;
    let Some(board) = event.board.get() else { return };
    board.open_events.fetch_sub(1, Relaxed);
    let has_ended = event.has_half.with(|has_ended| {
        if tool::is_on() {
            let status = if *has_ended { Status::LateFulfill } else { Status::EarlyFulfill };
            tool::task_switched(task, status, None);
        }
        std::mem::replace(has_ended, true)
    });
    if has_ended {
        board.post_fulfilled(task);
        // Outside a region, tasks run as soon as they can.
        if let Some(member) = Member::if_known()
            && member.level() == 0
            && std::ptr::eq(member.board(), board)
        {
            member.run_ready_tasks();
        }
    }
}
