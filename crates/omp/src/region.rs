//! Fork and join.
//!
//! A job travels down the team's tree through the workers' mailboxes, and the replies travel back
//! up. A worker replies only after its children have, and touches nothing of the team afterwards.
//! So when the leader has its replies, the team is idle and is the leader's to change or drop.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use raddle_omp_sync::Mailbox;

use crate::arch::FloatControl;
use crate::choice::choose_team;
use crate::team::update;
use crate::{Bind, Loop, Member, Thread, affinity_format, message};

/// The reply of a subtree whose members have passed different constructs. Replies that agree have
/// a digest in the bits above.
const DISAGREEMENT: u32 = 1;

/// The body of a region. It is small enough to reach a worker in one cache line.
#[derive(Clone, Copy)]
pub struct Job {
    pub run: unsafe fn(&[usize; 5]),
    pub words: [usize; 5],
}

#[derive(Clone, Copy)]
pub(crate) struct Assignment {
    member: *const Member,
    job: Job,
}

// SAFETY: the member is handed to the one thread that is to use it.
unsafe impl Send for Assignment {}

const _: () = assert!(size_of::<u64>() + size_of::<Assignment>() <= 64);

impl Assignment {
    pub(crate) const DISMISSAL: Self =
        Self { member: ptr::null(), job: Job { run: |_| {}, words: [0; 5] } };
}

/// The clauses of a `parallel` construct.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Request {
    /// Zero when there is no clause.
    pub threads: u32,
    /// Whether the program wants to hear if it gets fewer.
    pub is_strict: bool,
    pub bind: Option<Bind>,
    /// Whether the team takes the leader's floating-point mode, as under LLVM's runtime.
    pub shares_float_control: bool,
}

/// Starts a region with the caller as its leader, who must then run the body and call [`join`].
///
/// # Safety
/// `job` must be sound to run on every other member until then.
#[inline(always)]
pub unsafe fn fork(request: Request, opening_loop: Option<&Loop>, job: Job) {
    let (parent, thread) = (Member::current(), Thread::current());
    let team = match thread.last_choice.get() {
        Some(last) if last.applies(parent, request) => last.team,
        _ => choose_team(thread, parent, request),
    };
    if team.has_crew {
        thread.crews_in_use.set(thread.crews_in_use.get() + 1);
        update(&team.float_control, request.shares_float_control.then(FloatControl::current));
    }
    update(&team.opening_loop, opening_loop.copied());
    start_children(team.leader(), &job);
    enter(thread, team.leader());
}

/// Starts a region of the caller alone. It ends with [`join`].
pub fn fork_alone() {
    // SAFETY: there is no other member to run the job.
    unsafe { fork(Request { threads: 1, ..Request::default() }, None, Assignment::DISMISSAL.job) }
}

/// Ends the region that the caller leads.
#[inline(always)]
pub fn join() {
    let (leader, thread) = (Member::current(), Thread::current());
    let (team, Some(parent)) = (leader.team(), leader.parent()) else { return };
    if !team.has_crew {
        thread.solo_teams_in_use.set(thread.solo_teams_in_use.get() - 1);
    } else {
        team.float_control.get().inspect(|control| control.adopt());
        // The peers tolerate a `nowait` construct that only some threads reach, as they start each
        // region afresh. Here the counts carry over, so such a team is not used again.
        if await_children(leader) == DISAGREEMENT {
            team.leadership.is_spent.set(true);
        }
        thread.crews_in_use.set(thread.crews_in_use.get() - 1);
        if let reserved @ 1.. = team.leadership.reserved.get() {
            // SAFETY: the count belongs to the thread that leads the outermost region.
            unsafe { &*leader.inheritance().busy }.fetch_sub(reserved, Relaxed);
        }
    }
    parent.make_current();
}

/// A worker's life.
pub(crate) fn serve(thread: &Thread, mailbox: &Mailbox<Assignment>) {
    loop {
        // Read while there is time, since it is slow.
        let own_control = FloatControl::current();
        // SAFETY: this thread alone receives here, and replies below.
        let Assignment { member, job } = unsafe { mailbox.receive() };
        // SAFETY: the leader keeps the team until it has our reply.
        let Some(member) = (unsafe { member.as_ref() }) else { return };
        start_children(member, &job);
        enter(thread, member);
        if let Some(control) =
            member.team().float_control.get().filter(|&control| control != own_control)
        {
            control.adopt();
        }
        // SAFETY: the caller of `fork` vouched for the job.
        unsafe { (job.run)(&job.words) };
        let reply = await_children(member);
        thread.go_home();
        mailbox.reply(reply);
    }
}

#[inline(always)]
fn start_children(member: &Member, job: &Job) {
    let team = member.team();
    for &child in &member.branch.children {
        let assignment = Assignment { member: &team.members[child], job: *job };
        // SAFETY: every reply of the crew's previous region was awaited before this one began.
        unsafe { team.mailboxes[child - 1].send(assignment) };
    }
}

#[inline(always)]
fn await_children(member: &Member) -> u32 {
    let own = member.constructs_passed() << 1 & Mailbox::<Assignment>::REPLY_MASK;
    member.branch.children.iter().rev().fold(own, |reply, &child| {
        if member.team().mailboxes[child - 1].await_reply() == own { reply } else { DISAGREEMENT }
    })
}

/// Begins a member's implicit task.
#[inline(always)]
fn enter(thread: &Thread, member: &Member) {
    member.icvs.set(member.inheritance().icvs);
    member.make_current();
    match member.seat() {
        Some(seat) if member.team_size() > 1 => thread.move_to(seat.place),
        None if member.team().surveyed_cpus.is_some() => {
            // SAFETY: it takes no arguments and has no preconditions.
            member.last_cpu.store(unsafe { libc::sched_getcpu() } as u32, Relaxed);
        }
        _ => {}
    }
    if thread.runtime.settings.display_affinity {
        display_affinity_if_changed(thread, member);
    }
    if let Some(opening_loop) = member.team().opening_loop.get() {
        member.start_loop(&opening_loop);
    }
}

#[cold]
fn display_affinity_if_changed(thread: &Thread, member: &Member) {
    let now = Some((member.index(), member.team_size(), member.seat().map(|seat| seat.place)));
    let (mut displayed, level) = (thread.displayed.borrow_mut(), member.level() as usize);
    if displayed.len() <= level {
        displayed.resize(level + 1, None);
    }
    if std::mem::replace(&mut displayed[level], now) != now {
        message::print(&[&affinity_format::expand(b"")[..], b"\n"].concat());
    }
}
