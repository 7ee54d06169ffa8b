//! OMPT, the one seam through which the runtime is observed (OpenMP 5.2, chapter 19).
//!
//! With no tool, each place that could report costs one test of [`is_on`].

mod callbacks;
mod constructs;
mod inquiry;
mod life;
mod mutexes;
mod record;
mod regions;
mod tasks;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use constructs::{Sync, Work, control, error, flush, masked};
pub(crate) use constructs::{await_reduction, cancellation, chunk, synchronize, taskloop};
pub(crate) use life::{start, thread_begun, thread_ending};
pub(crate) use mutexes::nested;
pub use mutexes::{Mutex, acquire, acquiring, lock_destroyed, lock_initialized, released};
pub use record::{Call, exit_frame};
pub(crate) use record::{RegionRecord, TaskRecord, ThreadRecord, resume, suspend_for};
pub(crate) use regions::{implicit_task_begun, implicit_task_ending, region_begun, region_ended};
pub(crate) use tasks::{
    Status, end_group, group_begun, task_begun, task_created, task_switched, tasks_ordered,
};

/// True until the first OpenMP call has found no tool, or the tool has been finalized. The entry
/// points read it too, and then note their caller; see [`Call`].
pub static IS_ON: AtomicBool = AtomicBool::new(true);

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}
