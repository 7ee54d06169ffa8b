//! The events of barriers, worksharing and the smaller constructs.

use std::ffi::c_int;
use std::ops::Range;

use super::callbacks::{self, BEGIN, END};
use super::{Call, is_on};
use crate::{Member, Thread};

const DISPATCH_SECTION: c_int = 2;
const DISPATCH_LOOP_CHUNK: c_int = 3;
const DISPATCH_DISTRIBUTE_CHUNK: c_int = 5;
const CONTROL_NO_TOOL: c_int = -2;
const CONTROL_NO_CALLBACK: c_int = -1;

/// `ompt_sync_region_t`.
#[derive(Clone, Copy, PartialEq)]
pub enum Sync {
    Explicit = 3,
    /// A barrier that the runtime needs, or whose reason the compiler does not give.
    Implementation,
    Taskwait,
    Taskgroup,
    Reduction,
    Workshare,
    Region,
}

impl Sync {
    /// `ompt_state_t`.
    fn state(self) -> u32 {
        match self {
            Self::Region => 0x11,
            Self::Workshare => 0x12,
            Self::Explicit => 0x14,
            Self::Implementation => 0x15,
            Self::Taskwait => 0x20,
            Self::Taskgroup => 0x21,
            Self::Reduction => 0x02,
        }
    }
}

/// `ompt_work_t`.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Sections = 2,
    SingleExecutor,
    SingleOther,
    Distribute = 6,
    Taskloop,
    Scope,
    StaticLoop = 10,
    DynamicLoop,
    GuidedLoop,
    OtherLoop,
}

fn report_sync(member: &Member, kind: Sync, endpoint: c_int, is_wait: bool) {
    // A worker may not refer to a region that is over.
    let region = member.region_data().filter(|_| kind != Sync::Region || endpoint == BEGIN);
    let callback = if is_wait { callbacks::sync_region_wait } else { callbacks::sync_region };
    callback(kind as c_int, endpoint, region, member.task_data(), member.record().code.get());
}

pub(super) fn wait_in<R>(member: &Member, kind: Sync, wait: impl FnOnce() -> R) -> R {
    member.record().waiting(kind.state(), || {
        report_sync(member, kind, BEGIN, true);
        let result = wait();
        report_sync(member, kind, END, true);
        result
    })
}

/// For a member's wait on another in a reduction's tree.
#[inline(always)]
pub(crate) fn await_reduction<R>(member: &Member, wait: impl FnOnce() -> R) -> R {
    if is_on() { wait_in(member, Sync::Reduction, wait) } else { wait() }
}

pub(super) fn report_region(member: &Member, kind: Sync, wait: impl FnOnce()) {
    report_sync(member, kind, BEGIN, false);
    wait_in(member, kind, wait);
    report_sync(member, kind, END, false);
}

#[inline(never)]
pub(crate) fn synchronize(member: &Member, mut kind: Sync, wait: impl FnOnce()) {
    if !is_on() {
        return wait();
    }
    let _call = Call::enter();
    if kind != Sync::Taskwait && member.close_work() && kind == Sync::Implementation {
        kind = Sync::Workshare;
    }
    report_region(member, kind, wait);
}

fn report_work(member: &Member, kind: Work, endpoint: c_int, count: u64) {
    let _call = Call::enter();
    let code = member.record().code.get();
    callbacks::work(kind as c_int, endpoint, member.region_data(), member.task_data(), count, code);
}

impl Member {
    /// Tells a tool that a worksharing construct begins. It lasts until [`Self::end_work`], or else,
    /// as gcc does not mark the end of `single`, until the next such construct or barrier.
    #[inline(always)]
    pub fn begin_work(&self, describe: impl FnOnce() -> (Work, u64)) {
        #[cold]
        fn begin(member: &Member, (kind, count): (Work, u64)) {
            member.close_work();
            member.open_work.set(Some((kind, count)));
            report_work(member, kind, BEGIN, count);
        }
        if is_on() {
            begin(self, describe());
        }
    }

    #[inline(always)]
    pub fn end_work(&self) {
        if is_on() {
            self.close_work();
        }
    }

    #[cold]
    pub(super) fn close_work(&self) -> bool {
        self.open_work.take().map(|(kind, count)| report_work(self, kind, END, count)).is_some()
    }

    /// Tells a tool that this member combines the values of a reduction.
    #[inline(always)]
    pub fn report_reduction(&self, is_beginning: bool) {
        #[cold]
        fn report(member: &Member, endpoint: c_int) {
            // An end may come with no beginning, from a thread that used atomics.
            if member.is_reducing.replace(endpoint == BEGIN) == (endpoint == BEGIN) {
                return;
            }
            let _call = Call::enter();
            let (kind, code) = (Sync::Reduction as c_int, member.record().code.get());
            callbacks::reduction(kind, endpoint, member.region_data(), member.task_data(), code);
        }
        if is_on() {
            report(self, if is_beginning { BEGIN } else { END });
        }
    }
}

/// The member begins these iterations of its open construct.
#[cold]
pub(crate) fn chunk(member: &Member, iterations: &Range<u64>) {
    let chunk = [iterations.start, iterations.end - iterations.start];
    let (kind, instance) = match member.open_work.get() {
        Some((Work::Sections, _)) => (DISPATCH_SECTION, member.record().code.get()),
        Some((Work::Distribute, _)) => (DISPATCH_DISTRIBUTE_CHUNK, chunk.as_ptr() as usize),
        _ => (DISPATCH_LOOP_CHUNK, chunk.as_ptr() as usize),
    };
    callbacks::dispatch(member.region_data(), member.task_data(), kind, instance);
}

pub(crate) fn taskloop(member: &Member, iterations: u64, create: impl FnOnce()) {
    let _call = Call::enter();
    let report =
        |endpoint| is_on().then(|| report_work(member, Work::Taskloop, endpoint, iterations));
    report(BEGIN);
    create();
    report(END);
}

#[cold]
pub fn masked(is_beginning: bool) {
    let (_call, member) = (Call::enter(), Member::current());
    let endpoint = if is_beginning { BEGIN } else { END };
    callbacks::masked(
        endpoint,
        member.region_data(),
        member.task_data(),
        member.record().code.get(),
    );
}

#[cold]
pub fn flush() {
    let _call = Call::enter();
    callbacks::flush(Some(&Thread::current().record.data), Member::current().record().code.get());
}

/// `flags` are those of `ompt_cancel_flag_t`. A discarded task has made no call.
#[cold]
pub(crate) fn cancellation(member: &Member, flags: u32, has_call: bool) {
    let _call = has_call.then(Call::enter);
    callbacks::cancel(
        member.task_data(),
        flags,
        if has_call { member.record().code.get() } else { 0 },
    );
}

/// The `error` directive.
pub fn error(is_fatal: bool, message: &[u8]) {
    let (_call, terminated) = (Call::enter(), [message, b"\0"].concat());
    if !is_on() {
        return;
    }
    let code = Member::current().record().code.get();
    callbacks::error(1 + c_int::from(is_fatal), terminated.as_ptr(), message.len(), code);
}

/// `omp_control_tool`.
pub fn control(command: c_int, modifier: c_int, argument: usize) -> c_int {
    let _call = Call::enter();
    if !is_on() {
        return CONTROL_NO_TOOL;
    }
    let code = Member::current().record().code.get();
    callbacks::control_tool(command as u64, modifier as u64, argument, code)
        .unwrap_or(CONTROL_NO_CALLBACK)
}
