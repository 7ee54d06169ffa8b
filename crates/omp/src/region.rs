//! Fork and join.
//!
//! A job travels down the team's tree through the workers' mailboxes, and the replies travel back
//! up. A worker replies only after its children have, and touches nothing of the team afterwards.
//! So when the leader has its replies, the team is idle and is the leader's to change or drop.
//!
//! Tasks add a second round. The member that queues a region's first task rings every worker's bell
//! with the region's number, before it replies itself. A worker whose bell names the region that it
//! has left goes back to run tasks. Each member replies only when its own descendants have finished,
//! so with the replies the leader knows that all tasks have, and whether the bells were rung. If so, it
//! sends a message without a job, and a worker that replies to that has left the team for good.

use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use raddle_omp_sync::{Awaited, Diversion, Mailbox, Padded};

use crate::arch::FloatControl;
use crate::choice::choose_team;
use crate::team::{Team, update};
use crate::{Bind, Loop, Member, Thread, affinity_format, message, tool};

/// The reply of a subtree whose members have passed different constructs. Replies that agree have
/// a digest in the bits above.
const DISAGREEMENT: u32 = 1;

/// The body of a region. It is small enough to reach a worker in one cache line.
#[derive(Clone, Copy)]
pub struct Job {
    pub run: unsafe extern "C" fn(&[usize; 5]),
    /// The first is the program's function, or zero.
    pub words: [usize; 5],
}

#[derive(Clone, Copy)]
pub(crate) struct Assignment {
    member: *const Member,
    /// `None` stands the member down.
    job: Option<Job>,
}

// SAFETY: the member is handed to the one thread that is to use it.
unsafe impl Send for Assignment {}

const _: () = assert!(size_of::<u64>() + size_of::<Assignment>() <= 64);

impl Assignment {
    pub(crate) const DISMISSAL: Self = Self { member: ptr::null(), job: None };
}

/// How a worker is reached.
#[derive(Default)]
pub(crate) struct Letterbox {
    pub(crate) mailbox: Mailbox<Assignment>,
    /// The region that has tasks for the worker, or zero.
    bell: Padded<AtomicU64>,
}

impl Letterbox {
    pub(crate) fn ring(&self, region: u64) {
        self.bell.store(region, Release);
        self.mailbox.nudge();
    }
}

/// Calls a worker back to the region that it has left.
#[derive(Clone, Copy)]
struct Recall<'a> {
    letterbox: &'a Letterbox,
    member: *const Member,
    region: u64,
}

impl Diversion for Recall<'_> {
    #[inline(always)]
    fn is_due(self) -> bool {
        self.letterbox.bell.load(Acquire) == self.region
    }

    #[cold]
    fn pursue(self, awaited: Awaited) -> bool {
        // SAFETY: the bell has rung, so the leader keeps the team until we have stood down.
        let member = unsafe { &*self.member };
        member.make_current();
        member.helping().pursue(awaited)
    }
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
    /// Whether the program calls the body by itself, as a tool wants to know.
    pub is_run_by_program: bool,
    /// If it is not zero, the threads are to carry a league of this many teams.
    pub teams: u32,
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
    // SAFETY: the caller's promise is passed on.
    unsafe { begin_region(thread, parent, team, request, opening_loop, job) }
}

/// # Safety
/// As for [`fork`].
#[inline(always)]
pub(crate) unsafe fn begin_region(
    thread: &Thread,
    parent: &Member,
    team: &Team,
    request: Request,
    opening_loop: Option<&Loop>,
    job: Job,
) {
    if tool::is_on() {
        tool::region_begun(parent, team, request, job.words[0]);
    }
    if team.has_crew {
        thread.crews_in_use.set(thread.crews_in_use.get() + 1);
        update(&team.float_control, request.shares_float_control.then(FloatControl::current));
    }
    update(&team.opening_loop, opening_loop.copied());
    start_children(team.leader(), Some(job));
    enter(thread, team.leader());
}

/// Starts a region of the caller alone. It ends with [`join`].
pub fn fork_alone() {
    extern "C" fn nothing(_: &[usize; 5]) {}
    let request = Request { threads: 1, is_run_by_program: true, ..Request::default() };
    // SAFETY: the job does nothing.
    unsafe { fork(request, None, Job { run: nothing, words: [0; 5] }) }
}

/// Runs the body of the caller's region.
///
/// # Safety
/// It must be the job that the region began with.
#[inline(always)]
pub unsafe fn run_job(job: &Job) {
    #[cold]
    unsafe fn run_observed(job: Job) {
        // SAFETY: the caller's promise is passed on.
        unsafe { Member::current().record().call(job.run as usize, job.words.as_ptr() as usize, 0) }
    }
    // SAFETY: whoever began the region vouched for the job.
    unsafe { if tool::is_on() { run_observed(*job) } else { (job.run)(&job.words) } }
}

/// Ends the region that the caller leads.
#[inline(always)]
pub fn join() {
    let (leader, thread) = (Member::current(), Thread::current());
    let (team, Some(parent)) = (leader.team(), leader.parent()) else { return };
    // The peers tolerate a `nowait` construct that only some threads reach, as they start each
    // region afresh. Here the counts carry over, so such a team is not used again.
    if leave(leader) == DISAGREEMENT {
        team.leadership.is_spent.set(true);
    }
    if team.board.is_active.load(Relaxed) {
        deactivate(leader);
    }
    if !team.has_crew {
        thread.solo_teams_in_use.set(thread.solo_teams_in_use.get() - 1);
    } else {
        if let Some(control) = team.float_control.get() {
            control.adopt();
        }
        thread.crews_in_use.set(thread.crews_in_use.get() - 1);
        if let reserved @ 1.. = team.leadership.reserved.get() {
            // SAFETY: the count belongs to the team at level 0, which encloses this region.
            unsafe { &*leader.inheritance().busy }.fetch_sub(reserved, Relaxed);
        }
    }
    parent.make_current();
    if tool::is_on() {
        tool::region_ended(parent, team);
    }
}

#[inline(never)]
fn deactivate(leader: &Member) {
    let team = leader.team();
    stand_children_down(leader);
    team.board.is_active.store(false, Relaxed);
    if leader.is_region_cancelled() {
        team.leadership.is_spent.set(true);
    }
}

fn stand_children_down(member: &Member) {
    start_children(member, None);
    for &child in &member.branch.children {
        member.team().letterboxes[child - 1].mailbox.await_reply(());
    }
}

/// A worker's life.
pub(crate) fn serve(thread: &Thread, letterbox: &Letterbox) {
    let mailbox = &letterbox.mailbox;
    let no_recall = Recall { letterbox, member: ptr::null(), region: u64::MAX };
    let mut recall = no_recall;
    tool::thread_begun(thread);
    loop {
        // Read while there is time, since it is slow.
        let own_control = FloatControl::current();
        // SAFETY: this thread alone receives here, and replies below.
        let Assignment { member, job } = unsafe { mailbox.receive(recall) };
        // SAFETY: the leader keeps the team until it has our reply.
        let Some(member) = (unsafe { member.as_ref() }) else { return };
        let Some(job) = job else {
            stand_children_down(member);
            letterbox.bell.store(0, Relaxed);
            recall = no_recall;
            thread.go_home();
            mailbox.reply(0);
            continue;
        };
        start_children(member, Some(job));
        enter(thread, member);
        if let Some(control) =
            member.team().float_control.get().filter(|&control| control != own_control)
        {
            control.adopt();
        }
        // SAFETY: the caller of `fork` vouched for the job.
        unsafe { run_job(&job) };
        let reply = leave(member);
        recall = Recall { letterbox, member, region: member.region() };
        thread.go_home();
        mailbox.reply(reply);
    }
}

#[inline(always)]
fn start_children(member: &Member, job: Option<Job>) {
    let team = member.team();
    for &child in &member.branch.children {
        let assignment = Assignment { member: &team.members[child], job };
        // SAFETY: every reply of the crew's previous region was awaited before this one began.
        unsafe { team.letterboxes[child - 1].mailbox.send(assignment) };
    }
}

/// Ends a member's implicit task, and returns the reply for its part of the tree.
#[inline(always)]
fn leave(member: &Member) -> u32 {
    if tool::is_on() {
        tool::implicit_task_ending(member);
    }
    member.await_descendants();
    let own = member.constructs_passed() << 1 & Mailbox::<Assignment>::REPLY_MASK;
    member.branch.children.iter().rev().fold(own, |reply, &child| {
        let mailbox = &member.team().letterboxes[child - 1].mailbox;
        if mailbox.await_reply(member.helping()) == own { reply } else { DISAGREEMENT }
    })
}

/// Begins a member's implicit task.
#[inline(always)]
fn enter(thread: &Thread, member: &Member) {
    member.icvs.set(member.inheritance().icvs);
    member.region.update(|region| region + 1);
    member.running().bequest.set(member.team().bequest);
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
    if tool::is_on() {
        tool::implicit_task_begun(member);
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
        message::print(&affinity_format::line(b""));
    }
}
