//! Running a task, and completing it.

use raddle_omp_sync::ticks::rough_nanoseconds;

use super::running::Running;
use super::task::Lineage;
use super::{CHILD, Entry, Group, SUBTREE, Task, Traits, throttle};
use crate::tool::{self, Status};
use crate::{Member, Thread, arch};

/// A successor that a task has released, and that the caller must run or push.
pub(super) type Next = Option<&'static Task>;

impl Member {
    #[inline(always)]
    pub(super) fn run(&self, task: &'static Task) -> Next {
        if self.needs_care(task) {
            return self.run_carefully(task, Status::Switch);
        }
        let outer = self.begin(task);
        self.call(task);
        self.complete(task, self.end(outer))
    }

    #[inline(never)]
    pub(super) fn run_out_of_line(&self, task: &'static Task) -> Next {
        self.run(task)
    }

    /// For a task that has just been created, and so has no successors.
    #[inline(always)]
    pub(super) fn run_now(&self, task: &'static Task) {
        self.run_out_of_line(task);
    }

    /// Also returns the time of the task's own code, roughly.
    #[inline(never)]
    pub(super) fn run_timed(&self, task: &'static Task) -> (Next, u64) {
        if self.needs_care(task) {
            let start = rough_nanoseconds();
            return (
                self.run_carefully(task, Status::Switch),
                rough_nanoseconds().wrapping_sub(start),
            );
        }
        let outer = self.begin(task);
        // SAFETY: a payload of some size has a first byte. Fetching it is not the task's own time.
        (task.payload_bytes.get() > 0).then(|| unsafe { task.payload().read_volatile() });
        arch::finish_loads();
        let start = rough_nanoseconds();
        self.call(task);
        let time = rough_nanoseconds().wrapping_sub(start);
        (self.complete(task, self.end(outer)), time)
    }

    #[inline(always)]
    fn needs_care(&self, task: &Task) -> bool {
        (task.traits() | self.running().bequest.get()).has(Traits::HAS_EXTRA | Traits::OWN_ICVS)
    }

    /// Makes `task` the running one, and returns the one before.
    #[inline(always)]
    fn begin(&self, task: &'static Task) -> Running {
        let (traits, deque) = (task.traits(), &self.tasks.deque);
        if task.edges.get() != 0 {
            prefetch_successors(task);
        }
        let hereditary = Traits::FINAL | Traits::WATCHED | Traits::ALONE | Traits::OWN_ICVS;
        let bequest = traits & hereditary | Traits::UNDEFERRED.when(traits.has(Traits::FINAL));
        let running = Running::new(task, task.group.get(), bequest, deque.bottom());
        running.limit.set(throttle::first_limit(deque));
        self.tasks.beat();
        self.prune_if_due(task);
        self.running().replace(running)
    }

    /// Goes back to the `outer` task, and returns this thread's part of the ended one's count.
    #[inline(always)]
    fn end(&self, outer: Running) -> u64 {
        let ended = self.running().replace(outer);
        if let Some(table) = ended.dependences.get() {
            // SAFETY: the table was the ended task's alone.
            unsafe { Thread::current().tables.take_back(table) };
        }
        if ended.bequest.get().has(Traits::OWN_ICVS) {
            self.reset_icvs();
        }
        ended.offspring.get()
    }

    #[cold]
    fn reset_icvs(&self) {
        self.icvs.set(self.inheritance().icvs);
    }

    #[inline(always)]
    fn call(&self, task: &Task) {
        // SAFETY: whoever submitted the task vouched for its entry.
        self.call_parts(task, |entry, first| unsafe { entry(first, task.payload()) });
    }

    #[inline(always)]
    fn call_parts(&self, task: &Task, call: impl Fn(Entry, usize)) {
        loop {
            call(task.entry(), first_argument(task));
            if !task.traits().has(Traits::RESUMED) {
                return;
            }
            task.set_traits(task.traits().without(Traits::RESUMED));
        }
    }

    /// LLVM's untied tasks submit themselves at each scheduling point, and return. If that is what
    /// `task` does, this arranges for it to go on at once.
    #[inline(always)]
    pub fn resume_if_running(&self, task: &Task) -> bool {
        let is_running = std::ptr::eq(task, self.running().task());
        if is_running {
            task.add_traits(Traits::RESUMED);
        }
        is_running
    }

    pub(super) unsafe fn destroy_payload(&self, task: &Task) {
        if let Some(destructor) = task.extra().and_then(|extra| extra.destructor.get()) {
            // SAFETY: our caller vouches for it.
            unsafe { destructor(first_argument(task), task.payload()) };
        }
    }

    #[inline(never)]
    pub(super) fn run_carefully(&self, task: &'static Task, status: Status) -> Next {
        if let Some(extra) = task.extra() {
            // A copy, since another thread may take the task as soon as it has to wait.
            let addresses = extra.exclusions.borrow().clone();
            if !addresses.is_empty() && !self.board().exclude_others(task, &addresses) {
                return None;
            }
        }
        let outer = self.begin_carefully(task, status);
        match task.extra().filter(|_| tool::is_on()) {
            _ if task.traits().has(Traits::WATCHED) && self.discards(task) => {}
            Some(extra) => self.call_parts(task, |entry, first| {
                // SAFETY: as in `call`.
                unsafe { extra.record.call(entry as usize, first, task.payload() as usize) }
            }),
            None => self.call(task),
        }
        self.end_carefully(task, outer)
    }

    #[inline(always)]
    fn begin_carefully(&self, task: &'static Task, status: Status) -> Running {
        let (prior, outer) = (self.running().task(), self.begin(task));
        if outer.bequest.get().has(Traits::OWN_ICVS) {
            self.tasks.suspended_icvs.borrow_mut().push(self.icvs.get());
            self.reset_icvs();
        }
        if let Some(icvs) = task.extra().and_then(|extra| extra.icvs.take()) {
            self.icvs.set(*icvs);
        }
        if tool::is_on() {
            tool::task_begun(prior, status, task);
        }
        outer
    }

    #[inline(always)]
    fn end_carefully(&self, task: &'static Task, outer: Running) -> Next {
        // SAFETY: whoever submitted the task vouched for its destructor too.
        unsafe { self.destroy_payload(task) };
        let leave = |status: Status| {
            if tool::is_on() {
                let is_taskwait = task.traits().has(Traits::TASKWAIT);
                let status = if is_taskwait { Status::TaskwaitComplete } else { status };
                tool::task_switched(task, status, Some(outer.task()).filter(|_| !is_taskwait));
            }
            let offspring = self.end(outer.clone());
            if outer.bequest.get().has(Traits::OWN_ICVS) {
                self.icvs.set(self.tasks.suspended_icvs.borrow_mut().pop().expect("it was saved"));
            }
            offspring
        };
        if task.is_detached() && task.await_event(|| leave(Status::Detach)) {
            return None;
        }
        let is_cancelled = task.traits().has(Traits::WATCHED) && self.is_task_cancelled();
        let offspring = leave(if is_cancelled { Status::Cancel } else { Status::Complete });
        self.release_exclusions(task);
        self.complete(task, offspring)
    }

    fn release_exclusions(&self, task: &Task) {
        if let Some(addresses) = task.extra().map(|extra| extra.exclusions.borrow())
            && !addresses.is_empty()
        {
            self.board().admit_others(task, &addresses);
        }
    }

    /// Begins an undeferred task whose entry the program calls by itself.
    ///
    /// # Safety
    /// As for [`Self::submit`], and [`Self::end_undeferred`] must follow.
    #[inline(always)]
    pub unsafe fn begin_undeferred(&self, task: &'static Task) {
        task.add_traits(Traits::UNDEFERRED);
        self.count(task);
        let outer = match self.needs_care(task) || task.traits().has(Traits::RECORDED) {
            true => self.begin_undeferred_carefully(task),
            false => self.begin(task),
        };
        self.tasks.suspended.borrow_mut().push(outer);
    }

    #[inline(never)]
    fn begin_undeferred_carefully(&self, task: &'static Task) -> Running {
        let extra = task.extend();
        if tool::is_on() {
            tool::suspend_for(self, &extra.record);
        }
        self.announce(task, &[]);
        self.begin_carefully(task, Status::Switch)
    }

    #[inline(always)]
    pub fn end_undeferred(&self) {
        let task = self.running().task();
        if task.traits().has(Traits::RESUMED) {
            task.set_traits(task.traits().without(Traits::RESUMED));
            self.call(task);
        }
        let outer = self.tasks.suspended.borrow_mut().pop().expect("the task was begun");
        if task.traits().has(Traits::HAS_EXTRA) {
            self.end_undeferred_carefully(task, outer);
        } else {
            self.complete(task, self.end(outer));
        }
    }

    #[inline(never)]
    fn end_undeferred_carefully(&self, task: &'static Task, outer: Running) {
        self.end_carefully(task, outer);
        tool::resume(self);
    }

    #[inline(always)]
    fn complete(&self, task: &'static Task, offspring: u64) -> Next {
        if offspring != 0 {
            return self.complete_before_offspring(task, offspring);
        }
        let next = if task.edges.get() == 0 { None } else { self.release_here(task) };
        self.retire(task);
        next
    }

    #[inline(never)]
    fn complete_before_offspring(&self, task: &'static Task, offspring: u64) -> Next {
        if let (0, Some(parent)) = (task.weight(), task.parent.get()) {
            // Before its successors run, as the last of them would end the replay.
            parent.offspring.add(SUBTREE);
            task.group.get().inspect(|group| group.add_root());
            task.add_traits(Traits::DISOWNED | Traits::GROUP_ROOT);
        }
        let next = if task.edges.get() == 0 { None } else { self.release_here(task) };
        self.disown(task);
        if task.offspring.close(offspring) {
            self.retire(task);
        }
        next
    }

    /// The rest of completion, for a task that had to wait for its event. It need not descend from the
    /// running task, so its successors are posted.
    pub(super) fn complete_fulfilled(&self, task: &'static Task) {
        self.release_exclusions(task);
        if task.edges.get() != 0 {
            self.release_successors(task, &mut |successor, _| self.board().post(successor));
        }
        self.disown(task);
        if task.offspring.subtract(SUBTREE) {
            self.retire(task);
        }
    }

    /// Tells the parent that a child has finished, though its descendants may not have.
    fn disown(&self, task: &Task) {
        if !task.traits().has(Traits::DISOWNED) {
            task.add_traits(Traits::DISOWNED);
            self.discount(task.lineage(), CHILD, None);
        }
    }

    /// Frees a task that has finished with all its descendants, and then each ancestor that only
    /// waited for that.
    #[inline(always)]
    fn retire(&self, task: &'static Task) {
        if let Some(parent) = self.retire_one(task) {
            self.retire_ancestors(parent);
        }
    }

    #[inline(never)]
    fn retire_ancestors(&self, mut task: &'static Task) {
        while let Some(parent) = self.retire_one(task) {
            task = parent;
        }
    }

    #[inline(always)]
    fn retire_one(&self, task: &'static Task) -> Option<&'static Task> {
        let (lineage, weight) = (task.lineage(), task.weight());
        let group = lineage.group.filter(|_| task.traits().has(Traits::GROUP_ROOT));
        // SAFETY: the task has finished, and has no descendant left to refer to it.
        unsafe { task.free(self.pool()) };
        self.discount(lineage, weight, group)
    }

    /// Takes `weight` off the parent's count, and one off the group's. Returns the parent if that
    /// was all that kept it.
    #[inline(always)]
    fn discount(
        &self,
        lineage: Lineage,
        weight: u64,
        group: Option<&Group>,
    ) -> Option<&'static Task> {
        let (parent, running) = (lineage.parent?, self.running());
        if std::ptr::eq(parent, running.task()) {
            running.offspring.update(|count| count.wrapping_sub(weight));
            group.inspect(|group| group.roots.update(|count| count.wrapping_sub(1)));
            return None;
        } else if weight == 0 {
            return None;
        }
        group.inspect(|group| group.subtract_root());
        let was_last = parent.offspring.subtract(weight);
        if self.board().idlers.are_any() {
            self.board().idlers.wake_creator(lineage.creator.into());
        }
        was_last.then_some(parent)
    }
}

#[inline(always)]
fn first_argument(task: &Task) -> usize {
    match task.traits().has(Traits::TAKES_THREAD_ID) {
        true => Thread::current().id() as usize,
        false => task.payload() as usize,
    }
}

/// What another CPU has written is fetched while the task runs.
#[inline(always)]
fn prefetch_successors(task: &Task) {
    match task.traits().has(Traits::STEP) {
        true => crate::replay::prefetch_successors(task),
        false => super::ordering::prefetch_successors(task),
    }
}
