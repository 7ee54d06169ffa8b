//! Making a task, and sending it on its way.

use std::alloc::Layout;
use std::sync::Once;

use raddle_dependences::Dependence;

use super::pool::Pool;
use super::task::do_nothing;
use super::{CHILD, Entry, Goal, SUBTREE, Task, Traits};
use crate::{Member, Thread, tool};

/// Below this, a team of one queues LLVM's tasks after all, to spare the stack.
const DEEPEST_IN_PLACE: u32 = 256;

impl Member {
    /// A child of the running task. The caller fills its payload, and then submits or abandons it.
    #[inline(always)]
    pub fn new_task(&self, entry: Entry, payload: Layout, traits: Traits) -> &'static Task {
        let traits = traits | self.running().bequest.get();
        let task = Task::allocate(self.pool(), entry, payload, traits, self.lineage());
        if traits.has(Traits::OWN_ICVS | Traits::WATCHED) {
            self.equip(task, traits);
        }
        task
    }

    #[inline(never)]
    fn equip(&self, task: &Task, traits: Traits) {
        let extra = task.extend();
        extra.icvs.set(traits.has(Traits::OWN_ICVS).then(|| Box::new(self.icvs.get())));
        extra.record.prepare(traits);
    }

    /// A new task like `pattern`, which is another child of the running task. The caller fills it.
    pub fn new_task_like(&self, pattern: &Task) -> &'static Task {
        let kept = Traits::FINAL | Traits::TAKES_THREAD_ID;
        let traits = pattern.traits() & kept
            | pattern.extra().map_or(Traits::NONE, |extra| extra.record.hints());
        let task = self.new_task(pattern.entry(), pattern.payload_layout(), traits);
        if let note @ 1.. = pattern.note() {
            task.set_note(note);
        }
        task
    }

    /// Destroys a task that was never submitted.
    ///
    /// # Safety
    /// Its destructor, if any, must be sound to call, and nobody may use it afterwards.
    pub unsafe fn abandon(&self, task: &'static Task) {
        // SAFETY: our caller vouches for both.
        unsafe {
            self.destroy_payload(task);
            task.free(self.pool());
        }
    }

    /// # Safety
    /// The task must be new, and its entry sound to call with its payload, on any thread of the team.
    #[inline(always)]
    pub unsafe fn submit(&self, task: &'static Task) {
        let (traits, bytes) = (task.traits(), task.payload_bytes.get());
        let unusual = Traits::ALONE | Traits::HAS_EXTRA | Traits::RECORDED;
        if traits.has(unusual) {
            // SAFETY: the caller's promise is passed on.
            return unsafe { self.submit_after(task, std::iter::empty()) };
        }
        self.count(task);
        if traits.has(Traits::UNDEFERRED) {
            return self.run_now(task);
        }
        self.push(task);
        self.heed_limit(bytes);
    }

    /// # Safety
    /// As for [`Self::submit`].
    #[inline(never)]
    pub unsafe fn submit_after(
        &self,
        task: &'static Task,
        dependences: impl ExactSizeIterator<Item = Dependence> + Clone,
    ) {
        let (traits, bytes) = (task.traits(), task.payload_bytes.get());
        let _call = tool::Call::enter();
        if traits.has(Traits::WATCHED | Traits::RECORDED) {
            self.announce(task, dependences.clone());
        }
        let is_immediate =
            traits.has(Traits::UNDEFERRED) || traits.has(Traits::ALONE) && self.runs_in_place(task);
        let has_siblings = self.running().may_have_children();
        self.count(task);
        let is_free =
            dependences.len() == 0 || is_immediate && !has_siblings && !task.is_detached();
        let is_ready = is_free || self.link(task, dependences, has_siblings);
        if is_ready && is_immediate {
            self.run_now(task);
        } else if traits.has(Traits::UNDEFERRED) {
            self.work_until(Goal::Ready(task));
            self.run_now(task);
        } else {
            match is_ready {
                true => self.enqueue(task),
                false if is_immediate => self.run_ready_tasks_now_and_at_exit(),
                false => self.activate_team(),
            }
            self.heed_limit(bytes);
        }
    }

    /// Tells the tool and the recording, if any.
    pub(super) fn announce(
        &self,
        task: &Task,
        dependences: impl ExactSizeIterator<Item = Dependence> + Clone,
    ) {
        if task.traits().has(Traits::RECORDED) {
            self.record_task(task, &dependences.clone().collect::<Vec<_>>());
        }
        if tool::is_on() {
            tool::task_created(self, task, dependences);
        }
    }

    /// Outside a region no barrier follows, so both peers run a task at once. libomp does so in any
    /// team of one, and libgomp does not.
    fn runs_in_place(&self, task: &Task) -> bool {
        self.level() == 0
            || task.traits().has(Traits::TAKES_THREAD_ID) && task.depth.get() < DEEPEST_IN_PLACE
    }

    /// For a task that waits for an event, and may have no barrier ahead of it.
    #[cold]
    fn run_ready_tasks_now_and_at_exit(&self) {
        static REGISTERED: Once = Once::new();
        extern "C" fn at_exit() {
            Member::if_known()
                .filter(|member| member.level() == 0)
                .inspect(|member| member.run_ready_tasks());
        }
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        REGISTERED.call_once(|| _ = unsafe { libc::atexit(at_exit) });
        self.run_ready_tasks();
    }

    /// A task with nothing to do but to pass dependences on.
    pub fn submit_empty(
        &self,
        traits: Traits,
        dependences: impl ExactSizeIterator<Item = Dependence> + Clone,
    ) {
        // SAFETY: the entry does nothing.
        unsafe {
            self.submit_after(
                self.new_task(do_nothing, Layout::new::<()>(), traits | Traits::EMPTY),
                dependences,
            )
        }
    }

    /// `taskwait depend(...)`.
    #[inline]
    pub fn await_dependences(
        &self,
        dependences: impl ExactSizeIterator<Item = Dependence> + Clone,
    ) {
        let running = self.running();
        if running.may_have_children()
            || running.bequest.get().has(Traits::WATCHED | Traits::RECORDED)
        {
            self.submit_empty(
                Traits::UNDEFERRED | Traits::TASKWAIT | Traits::MERGEABLE,
                dependences,
            );
        }
    }

    #[inline(always)]
    pub(crate) fn pool(&self) -> &'static Pool {
        // SAFETY: a thread that has a member has been adopted.
        unsafe { &Thread::if_known().unwrap_unchecked().pool }
    }

    #[inline(always)]
    pub(super) fn count(&self, task: &Task) {
        self.count_children(1, task.traits());
        task.birth.set(self.tasks.beat());
    }

    #[inline(always)]
    pub(crate) fn count_children(&self, children: u64, traits: Traits) {
        let running = self.running();
        running.offspring.update(|count| count.wrapping_add(children * (CHILD + SUBTREE)));
        if traits.has(Traits::GROUP_ROOT)
            && let Some(group) = running.group.get()
        {
            group.roots.update(|count| count.wrapping_add(children));
        }
    }

    /// For a ready task that descends from the running one.
    #[inline(always)]
    pub(super) fn enqueue(&self, task: &'static Task) {
        if task.priority() > 0 {
            self.activate_team();
            self.board().post(task);
        } else {
            self.push(task);
        }
    }

    #[inline(always)]
    pub(crate) fn push(&self, task: &'static Task) {
        // SAFETY: a member's own thread is the owner of its deque.
        unsafe { self.tasks.deque.push(task.address()) };
        self.activate_team();
        if self.board().idlers.are_any() {
            self.board().idlers.wake_one();
        }
    }
}
