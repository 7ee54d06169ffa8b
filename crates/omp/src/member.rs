//! One thread's seat in one team: its implicit task, and the constructs that need no loop state.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use raddle_omp_sync::{Branch, Mailbox, Position, Share};

use crate::arch::{self, MEMBER_SLOT};
use crate::loops::Worksharing;
use crate::nest_lock::OwnedLocks;
use crate::placement::Seat;
use crate::tasks::{Helping, Scheduler};
use crate::team::{Inheritance, Team};
use crate::tool::{self, Sync, Work};
use crate::{Icvs, Runtime, Thread};

/// Cells are touched by the member's own thread alone. Other threads read only what never changes,
/// the atomics and the mailbox.
///
/// References to a member are `'static` for convenience, and valid while its region lasts.
#[repr(C)]
pub struct Member {
    index: u32,
    team: *const Team,
    pub(crate) branch: Branch,
    pub(crate) seat: Cell<Option<Seat>>,
    /// The running task's.
    pub(crate) icvs: Cell<Icvs>,
    /// A number for the current region, on which the members agree.
    pub(crate) region: Cell<u64>,
    singles_passed: Cell<u64>,
    pub(crate) owned_locks: OwnedLocks,
    pub(crate) last_cpu: AtomicU32,
    position: UnsafeCell<Position>,
    pub(crate) worksharing: UnsafeCell<Worksharing>,
    /// Carries this member's part of a reduction to its parent in the tree.
    pub(crate) contribution: Mailbox<usize>,
    pub(crate) tasks: Scheduler,
    /// The construct whose beginning a tool has heard of, and its count.
    pub(crate) open_work: Cell<Option<(Work, u64)>>,
    pub(crate) is_reducing: Cell<bool>,
}

impl Member {
    pub(crate) fn new(
        team: *const Team,
        index: u32,
        branch: Branch,
        seat: Option<Seat>,
        icvs: Icvs,
        region: u64,
    ) -> Self {
        Self {
            index,
            team,
            branch,
            seat: Cell::new(seat),
            icvs: Cell::new(icvs),
            region: Cell::new(region),
            singles_passed: Cell::new(0),
            owned_locks: OwnedLocks::default(),
            last_cpu: AtomicU32::new(0),
            position: UnsafeCell::default(),
            worksharing: UnsafeCell::default(),
            contribution: Mailbox::default(),
            tasks: Scheduler::new(),
            open_work: Cell::new(None),
            is_reducing: Cell::new(false),
        }
    }

    /// The calling thread's seat in its innermost team.
    #[inline]
    pub fn current() -> &'static Self {
        #[cold]
        fn first_call() -> &'static Member {
            Thread::adopt();
            Member::current()
        }
        Self::if_known().unwrap_or_else(first_call)
    }

    /// `None` on a thread that has made no OpenMP call.
    #[inline]
    pub fn if_known() -> Option<&'static Self> {
        // SAFETY: the slot is null or names a member whose region this thread is in.
        unsafe { arch::load_local::<MEMBER_SLOT, Self>().as_ref() }
    }

    #[inline]
    pub(crate) fn make_current(&self) {
        arch::store_local::<MEMBER_SLOT, Self>(self);
    }

    #[inline]
    pub(crate) fn team(&self) -> &'static Team {
        // SAFETY: the team owns this member.
        unsafe { &*self.team }
    }

    #[inline]
    pub(crate) fn inheritance(&self) -> &'static Inheritance {
        // SAFETY: it is written only between the team's regions.
        unsafe { &*self.team().inheritance.as_ptr() }
    }

    #[inline]
    pub fn index(&self) -> u32 {
        self.index
    }

    #[inline]
    pub fn team_size(&self) -> u32 {
        self.team().formation.size
    }

    #[inline]
    pub fn level(&self) -> u32 {
        self.inheritance().level
    }

    #[inline]
    pub fn active_level(&self) -> u32 {
        self.inheritance().active_level
    }

    #[inline]
    pub fn icvs(&self) -> Icvs {
        self.icvs.get()
    }

    #[inline]
    pub(crate) fn region(&self) -> u64 {
        self.region.get()
    }

    /// The places that its own teams may use.
    pub fn partition(&self) -> Range<u32> {
        let unbound = (0, Runtime::get().layout.places.len());
        let (start, length) =
            self.seat().map_or(unbound, |seat| (seat.partition_start, seat.partition_length));
        start as u32..(start + length) as u32
    }

    /// `None` when threads are not bound.
    #[inline]
    pub fn seat(&self) -> Option<Seat> {
        self.seat.get()
    }

    #[inline]
    pub(crate) fn parent(&self) -> Option<&'static Self> {
        // SAFETY: the region that started this one encloses it.
        unsafe { self.inheritance().parent.as_ref() }
    }

    /// The index and team size of this member's ancestor at `level`.
    pub fn ancestor(&self, level: u32) -> Option<(u32, u32)> {
        let mut lineage = std::iter::successors(Some(self), |member| member.parent());
        let ancestor = lineage.nth(self.level().checked_sub(level)? as usize)?;
        Some((ancestor.index, ancestor.team_size()))
    }

    #[inline]
    pub fn barrier(&self, kind: Sync) {
        if tool::is_on() {
            tool::synchronize(self, kind, || self.pass_barrier());
        } else {
            self.pass_barrier();
        }
    }

    /// A barrier that no tool hears of.
    #[inline]
    pub fn pass_barrier(&self) {
        if self.board().is_active.load(Relaxed) {
            self.await_descendants();
            if self.is_region_cancelled() {
                return;
            }
        }
        self.team().barrier.wait(&self.branch, Helping { member: self, is_barrier: true });
        let phase = &self.tasks.notice.phase;
        phase.store(phase.load(Relaxed) + 1, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn helping(&self) -> Helping<'_> {
        Helping { member: self, is_barrier: false }
    }

    /// Whether this member runs the `single` construct that it has reached.
    #[inline]
    pub fn take_single(&self) -> bool {
        let passed = self.singles_passed.replace(self.singles_passed.get() + 1);
        let is_taken = self.team().barrier.take_single(passed);
        self.begin_work(|| (if is_taken { Work::SingleExecutor } else { Work::SingleOther }, 1));
        if !is_taken {
            self.end_work();
        }
        is_taken
    }

    /// Gives every member the pointer that one of them offers. It ends in a barrier, and another
    /// must follow before the next broadcast.
    pub fn broadcast(&self, offer: Option<*mut c_void>) -> *mut c_void {
        let slot = &self.team().broadcast;
        if let Some(pointer) = offer {
            slot.store(pointer, Relaxed);
        }
        self.barrier(Sync::Implementation);
        slot.load(Relaxed)
    }

    /// Combines the data at each member's address `data` into the leader's, along the tree and so in a fixed order.
    /// Says whether this is the leader.
    pub fn reduce(&self, data: usize, combine: impl Fn(usize, usize)) -> bool {
        for &child in self.branch.children.iter().rev() {
            let contribution = &self.team().members[child].contribution;
            // SAFETY: only a member's parent receives from it, and replies at once.
            let theirs =
                tool::await_reduction(self, || unsafe { contribution.receive(self.helping()) });
            self.report_reduction(true);
            combine(data, theirs);
            self.report_reduction(false);
            contribution.reply(0);
        }
        if self.index != 0 {
            // SAFETY: the reply is awaited right here, which also keeps `data` alive long enough.
            unsafe { self.contribution.send(data) };
            tool::await_reduction(self, || self.contribution.await_reply(self.helping()));
        }
        self.index == 0
    }

    /// The shared state of the worksharing construct that this member has reached.
    #[inline]
    pub(crate) fn next_share(&self) -> Share<'static> {
        // SAFETY: each member has one position, which only its thread uses. It keeps what a share
        // gave only until the construct ends.
        unsafe { self.team().shares.advance(&mut *self.position.get()) }
    }

    /// A digest of the constructs passed, on which the members of a correct program agree.
    #[inline]
    pub(crate) fn constructs_passed(&self) -> u32 {
        // SAFETY: only this member's thread uses the position.
        let shares = unsafe { &*self.position.get() }.passed();
        (self.singles_passed.get() as u32).wrapping_add((shares as u32).wrapping_mul(0x9e37_79b1))
    }
}
