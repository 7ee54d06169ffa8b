//! What the runtime keeps for a tool about each task and region, and about the call in progress.

use std::cell::Cell;

use super::callbacks::{Data, Dependence};
use super::is_on;
use crate::arch::{self, CALLER_FRAME_SLOT, RETURN_ADDRESS_SLOT};
use crate::team::Role;
use crate::{Member, Task, Traits};

const APPLICATION_FRAME: u32 = 0x01;
const CANONICAL_FRAME_ADDRESS: u32 = 0x10;
const FRAME_POINTER: u32 = 0x20;
const STACK_ADDRESS: u32 = 0x30;

/// `ompt_frame_t`: where on the stack a task's own frames begin and end.
#[derive(Default)]
#[repr(C)]
pub(super) struct Frame {
    exit: Cell<usize>,
    enter: Cell<usize>,
    exit_flags: Cell<u32>,
    enter_flags: Cell<u32>,
}

#[derive(Default)]
pub(crate) struct TaskRecord {
    pub(super) data: Cell<u64>,
    pub(super) frame: Frame,
    /// Where the task called the runtime, or before it runs, where it was created.
    pub(crate) code: Cell<usize>,
    traits: Cell<Traits>,
    /// The `ompt_state_t` of its wait. Zero while it works.
    pub(super) state: Cell<u32>,
    /// While an explicit task runs, the one that it has suspended.
    pub(super) below: Cell<Option<&'static Task>>,
}

#[derive(Default)]
pub(crate) struct RegionRecord {
    pub(super) data: Cell<u64>,
    pub(super) flags: Cell<u32>,
    pub(super) code: Cell<usize>,
}

#[derive(Default)]
pub(crate) struct ThreadRecord {
    pub(super) data: Cell<u64>,
    /// The last one that it asked for.
    pub(super) awaited_mutex: Cell<usize>,
    /// For `raddle_get_body`.
    pub(super) newest_body: Cell<usize>,
    /// Empty between uses, and kept for its memory.
    pub(super) reported_dependences: Cell<Vec<Dependence>>,
}

impl TaskRecord {
    /// For a new child of the running task.
    pub(crate) fn prepare(&self, traits: Traits) {
        self.traits.set(traits);
        if is_on() {
            let parent = Member::current().record();
            self.code.set(if parent.is_in_runtime() {
                parent.code.get()
            } else {
                return_address()
            });
        }
    }

    /// The clauses that only a tool cares for.
    pub(crate) fn hints(&self) -> Traits {
        self.traits.get() & (Traits::UNTIED | Traits::MERGEABLE | Traits::TARGET | Traits::EMPTY)
    }

    fn is_in_runtime(&self) -> bool {
        self.frame.enter.get() != 0
    }

    /// Notes the call that the entry point has seen, unless the task is in the runtime already.
    pub(super) fn enter(&self) -> bool {
        let is_outermost = !self.is_in_runtime();
        if is_outermost {
            self.code.set(return_address());
            self.frame.enter_flags.set(CANONICAL_FRAME_ADDRESS);
            self.frame.enter.set(caller_frame());
        }
        is_outermost
    }

    pub(super) fn leave(&self) {
        self.frame.enter.set(0);
    }

    /// Calls the task's body from a frame that a tool can find.
    ///
    /// # Safety
    /// `function` must be sound to call with these two words.
    pub(crate) unsafe fn call(&self, function: usize, first: usize, second: usize) {
        self.frame.exit_flags.set(FRAME_POINTER);
        // SAFETY: our caller vouches for the call.
        unsafe { arch::call_from_frame(first, second, function, self.frame.exit.as_ptr()) };
        self.frame.exit.set(0);
    }

    /// For a body that the program calls by itself, after the call that is in progress.
    pub(super) fn begin_in_caller(&self) {
        self.frame.exit_flags.set(APPLICATION_FRAME | STACK_ADDRESS);
        self.frame.exit.set(caller_frame());
    }

    pub(super) fn end_body(&self) {
        self.frame.exit.set(0);
    }

    pub(super) fn waiting<R>(&self, state: u32, wait: impl FnOnce() -> R) -> R {
        let before = self.state.replace(state);
        let result = wait();
        self.state.set(before);
        result
    }
}

fn return_address() -> usize {
    arch::load_local::<RETURN_ADDRESS_SLOT, ()>() as usize
}

fn caller_frame() -> usize {
    arch::load_local::<CALLER_FRAME_SLOT, ()>() as usize
}

/// Marks the running task as being in the runtime while this lives, and keeps the address that it
/// called from, which the tasks that run meanwhile would overwrite.
pub struct Call(Option<&'static TaskRecord>);

impl Call {
    #[inline(always)]
    pub fn enter() -> Self {
        #[cold]
        fn observed() -> Option<&'static TaskRecord> {
            Some(Member::current().record()).filter(|record| record.enter())
        }
        Self(if is_on() { observed() } else { None })
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(record) = self.0 {
            record.leave();
        }
    }
}

/// For an entry point that calls a region's body from a frame of its own: where to put its frame pointer.
#[inline]
pub fn exit_frame() -> Option<&'static Cell<usize>> {
    is_on().then(|| &Member::current().record().frame.exit)
}

/// The running task enters the runtime until [`resume`], for a child that it calls by itself.
pub(crate) fn suspend_for(member: &Member, child: &TaskRecord) {
    member.record().enter();
    child.begin_in_caller();
}

pub(crate) fn resume(member: &Member) {
    if is_on() {
        member.record().leave();
    }
}

impl Task {
    /// While a tool is on, every task has one from the start.
    #[inline]
    pub(crate) fn record(&self) -> &'static TaskRecord {
        &self.extend().record
    }

    #[inline]
    pub(super) fn data(&self) -> Data<'static> {
        Some(&self.record().data)
    }
}

impl Member {
    #[inline]
    pub(crate) fn record(&self) -> &'static TaskRecord {
        self.running().task().record()
    }

    #[inline]
    pub(super) fn task_data(&self) -> Data<'static> {
        Some(&self.record().data)
    }

    /// The teams of a league share its region.
    #[inline]
    pub(super) fn region_data(&self) -> Data<'static> {
        let league = self.parent().filter(|parent| parent.inheritance().role == Role::League);
        Some(&league.map_or(self.team(), Self::team).record.data)
    }
}
