//! The events of explicit tasks and their groups.

use std::ffi::c_int;

use raddle_dependences::{Access, Dependence};

use super::callbacks::{self, BEGIN, END};
use super::constructs::wait_in;
use super::{Call, Sync};
use crate::{Member, Task, Thread, Traits};

pub(super) const INITIAL: u32 = 0x1;
pub(super) const IMPLICIT: u32 = 0x2;
const EXPLICIT: u32 = 0x4;
const TARGET: u32 = 0x8;
const TASKWAIT: u32 = 0x10;
const UNDEFERRED: u32 = 0x0800_0000;
const UNTIED: u32 = 0x1000_0000;
const FINAL: u32 = 0x2000_0000;
const MERGEABLE: u32 = 0x4000_0000;

/// `ompt_task_status_t`.
#[derive(Clone, Copy)]
pub(crate) enum Status {
    Complete = 1,
    Yield,
    Cancel,
    Detach,
    EarlyFulfill,
    LateFulfill,
    Switch,
    TaskwaitComplete,
}

/// The `ompt_task_flag_t` of a task of `member`'s team. That a team of one runs a task at once does
/// not make it undeferred: a tool should see the graph that a larger team would run.
pub(super) fn flags(member: &Member, task: &Task) -> u32 {
    if task.parent.get().is_none() {
        return if member.level() == 0 { INITIAL } else { IMPLICIT | UNDEFERRED };
    }
    let traits =
        task.traits() | task.record().hints() | Traits::UNDEFERRED.when(member.level() == 0);
    let flag = |trait_, flag| if traits.has(trait_) { flag } else { 0 };
    let kind = flag(Traits::TASKWAIT, TASKWAIT) | flag(Traits::TARGET, TARGET);
    (if kind == 0 { EXPLICIT } else { kind })
        | flag(Traits::UNDEFERRED, UNDEFERRED)
        | flag(Traits::UNTIED, UNTIED)
        | flag(Traits::FINAL, FINAL)
        | flag(Traits::MERGEABLE, MERGEABLE)
}

pub(crate) fn task_created(
    member: &Member,
    task: &Task,
    dependences: impl ExactSizeIterator<Item = Dependence>,
) {
    let (parent, has_dependences) = (member.record(), dependences.len() > 0);
    let (flags, code) = (flags(member, task), task.record().code.get());
    let is_outlined_by_gcc = !(task.traits() | task.record().hints())
        .has(Traits::TAKES_THREAD_ID | Traits::TARGET | Traits::EMPTY);
    Thread::current().record.newest_body.set(if is_outlined_by_gcc {
        task.entry() as usize
    } else {
        0
    });
    callbacks::task_create(
        Some(&parent.data),
        &parent.frame,
        task.data(),
        flags,
        has_dependences.into(),
        code,
    );
    if has_dependences {
        let mut list = Thread::current().record.reported_dependences.take();
        list.extend(dependences.map(standard_form));
        callbacks::dependences(task.data(), list.as_ptr(), list.len() as c_int);
        list.clear();
        Thread::current().record.reported_dependences.set(list);
    }
}

/// Neither compiler tells `out` from `inout`.
fn standard_form(dependence: Dependence) -> callbacks::Dependence {
    let kind = match dependence.access {
        Access::In => 1,
        Access::Out => 3,
        Access::MutexInOutSet => 4,
        Access::InOutSet => 7,
        Access::Everything => 35,
    };
    callbacks::Dependence { variable: dependence.address, kind }
}

#[cold]
pub(crate) fn tasks_ordered(earlier: &Task, later: &Task) {
    callbacks::task_dependence(earlier.data(), later.data());
}

pub(crate) fn task_begun(prior: &'static Task, status: Status, task: &Task) {
    task.record().below.set(Some(prior));
    if !task.traits().has(Traits::TASKWAIT) {
        task_switched(prior, status, Some(task));
    }
}

pub(crate) fn task_switched(prior: &Task, status: Status, next: Option<&Task>) {
    callbacks::task_schedule(prior.data(), status as c_int, next.and_then(Task::data));
}

#[cold]
pub(crate) fn group_begun(member: &Member) {
    let _call = Call::enter();
    report_group(member, BEGIN);
}

#[cold]
pub(crate) fn end_group(member: &Member, wait: impl FnOnce()) {
    let _call = Call::enter();
    wait_in(member, Sync::Taskgroup, wait);
    report_group(member, END);
}

fn report_group(member: &Member, endpoint: c_int) {
    let code = member.record().code.get();
    callbacks::sync_region(
        Sync::Taskgroup as c_int,
        endpoint,
        member.region_data(),
        member.task_data(),
        code,
    );
}
