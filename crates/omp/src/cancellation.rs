//! `cancel` and `cancellation point`.
//!
//! A team notes *which* region or worksharing construct is cancelled, by a number that its members
//! agree on, so nothing needs resetting. A cancelled region's barriers let everybody through, and the
//! team is then retired.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::{Member, Task, Thread, Traits, tool};

const ACTIVATED: u32 = 0x10;
const DETECTED: u32 = 0x20;
const DISCARDED: u32 = 0x40;

/// Numbered as `ompt_cancel_flag_t` is.
#[derive(Clone, Copy, PartialEq)]
pub enum Cancellable {
    Region = 1,
    Sections = 2,
    Loop = 4,
    Taskgroup = 8,
}

#[derive(Default)]
pub(crate) struct Cancellations {
    region: AtomicU64,
    worksharing: AtomicU64,
}

impl Member {
    /// Cancels the construct if it is `requested`, and says whether the caller must leave it.
    #[inline]
    pub fn cancel(&self, construct: Cancellable, is_requested: bool) -> bool {
        if !Thread::current().settings().cancellation {
            return false;
        } else if is_requested {
            self.activate_cancellation(construct);
        }
        let is_cancelled = is_requested || self.is_cancelled(construct);
        if is_cancelled && tool::is_on() {
            tool::cancellation(
                self,
                construct as u32 | if is_requested { ACTIVATED } else { DETECTED },
                true,
            );
        }
        is_cancelled
    }

    fn activate_cancellation(&self, construct: Cancellable) {
        let cancellations = &self.team().cancellations;
        match construct {
            Cancellable::Region => {
                cancellations.region.store(self.region(), Release);
                // Only members of an active team look at more than their barrier.
                self.activate_team();
                self.board().idlers.wake_all();
            }
            Cancellable::Sections | Cancellable::Loop => {
                cancellations.worksharing.store(self.construct(), Release)
            }
            Cancellable::Taskgroup => {
                let group =
                    self.groups().find(|group| !group.is_implicit).or(self.running().group.get());
                if let Some(group) = group {
                    group.is_cancelled.store(true, Release);
                }
            }
        }
    }

    pub fn is_cancelled(&self, construct: Cancellable) -> bool {
        match construct {
            Cancellable::Region => self.is_region_cancelled(),
            Cancellable::Taskgroup => self.is_task_cancelled(),
            _ => self.team().cancellations.worksharing.load(Acquire) == self.construct(),
        }
    }

    /// A construct that can be cancelled ends in a barrier, or with its region.
    fn construct(&self) -> u64 {
        self.region().wrapping_add(self.tasks.notice.phase.load(Relaxed))
    }

    #[inline]
    pub fn is_region_cancelled(&self) -> bool {
        self.team().cancellations.region.load(Acquire) == self.region()
    }

    pub(crate) fn is_task_cancelled(&self) -> bool {
        Thread::current().settings().cancellation
            && (self.is_region_cancelled()
                || self.groups().any(|group| group.is_cancelled.load(Acquire)))
    }

    /// Whether the running task, which has just begun, is to end at once. One that has objects to
    /// destroy or an event to wait for is run all the same.
    pub(crate) fn discards(&self, task: &Task) -> bool {
        let is_discarded = self.is_task_cancelled()
            && !task.traits().has(Traits::CONSTRUCTED)
            && !task.is_detached();
        if is_discarded && tool::is_on() {
            let construct = if self.is_region_cancelled() {
                Cancellable::Region
            } else {
                Cancellable::Taskgroup
            };
            tool::cancellation(self, construct as u32 | DISCARDED, false);
        }
        is_discarded
    }
}
