//! Running a task.

use std::cell::Cell;
use std::mem::MaybeUninit;

use raddle_omp_sync::ticks::rough_nanoseconds;

use super::running::Running;
use super::{Entry, Task, Traits, throttle};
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
        let running = self.prepare(task);
        self.begin(&running);
        self.call(task);
        self.complete(task, self.end(&running))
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
        let time = Cell::new(0);
        let timed = |body: &dyn Fn()| {
            if task.payload_bytes.get() > 0 {
                // SAFETY: the payload has a first byte. Fetching it is not the task's own time.
                unsafe { task.payload().cast::<MaybeUninit<u8>>().read_volatile() };
            }
            arch::finish_loads();
            let start = rough_nanoseconds();
            body();
            time.set(rough_nanoseconds().wrapping_sub(start));
        };
        (self.run_within(task, Status::Switch, timed), time.get())
    }

    #[inline(always)]
    fn needs_care(&self, task: &Task) -> bool {
        (task.traits() | self.running().bequest.get()).has(Traits::HAS_EXTRA | Traits::OWN_ICVS)
    }

    #[inline(always)]
    fn prepare(&self, task: &'static Task) -> Running {
        if task.edges.get() != 0 {
            prefetch_successors(task);
        }
        self.tasks.beat();
        self.prune_if_due(task);
        self.running_for(task, task.traits())
    }

    #[inline(always)]
    pub(super) fn running_for(&self, task: &'static Task, traits: Traits) -> Running {
        let hereditary = Traits::FINAL | Traits::WATCHED | Traits::ALONE | Traits::OWN_ICVS;
        let bequest = traits & hereditary | Traits::UNDEFERRED.when(traits.has(Traits::FINAL));
        let running = Running::new(
            self.running(),
            task,
            task.group.get(),
            bequest,
            self.tasks.deque.bottom(),
            task.depth.get(),
        );
        running.limit.set(throttle::first_limit(&self.tasks.deque));
        running
    }

    /// [`Self::end`] must follow before `running` moves.
    #[inline(always)]
    pub(super) fn begin(&self, running: &Running) {
        self.tasks.running.set(running);
    }

    /// Goes back to the task below, and returns this thread's part of the ended one's count.
    #[inline(always)]
    pub(super) fn end(&self, ended: &Running) -> u64 {
        self.tasks.running.set(ended.outer());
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
    pub(super) fn call(&self, task: &Task) {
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
        self.run_within(task, status, |body| body())
    }

    /// Serves for any task. `around` calls the body that it is given.
    #[inline(always)]
    fn run_within(
        &self,
        task: &'static Task,
        status: Status,
        around: impl FnOnce(&dyn Fn()),
    ) -> Next {
        if let Some(extra) = task.extra() {
            // A copy, since another thread may take the task as soon as it has to wait.
            let addresses = extra.exclusions.borrow().clone();
            if !addresses.is_empty() && !self.board().exclude_others(task, &addresses) {
                return None;
            }
        }
        let running = self.prepare(task);
        self.begin_carefully(&running, status);
        around(&|| match task.extra().filter(|_| tool::is_on()) {
            _ if task.traits().has(Traits::WATCHED) && self.discards(task) => {}
            Some(extra) => self.call_parts(task, |entry, first| {
                // SAFETY: as in `call`.
                unsafe { extra.record.call(entry as usize, first, task.payload() as usize) }
            }),
            None => self.call(task),
        });
        self.end_carefully(&running)
    }

    #[inline(always)]
    pub(super) fn begin_carefully(&self, running: &Running, status: Status) {
        let (task, outer) = (running.task(), running.outer());
        self.begin(running);
        if outer.bequest.get().has(Traits::OWN_ICVS) {
            self.tasks.suspended_icvs.borrow_mut().push(self.icvs.get());
            self.reset_icvs();
        }
        if let Some(icvs) = task.extra().and_then(|extra| extra.icvs.take()) {
            self.icvs.set(*icvs);
        }
        if tool::is_on() {
            tool::task_begun(outer.task(), status, task);
        }
    }

    #[inline(always)]
    pub(super) fn end_carefully(&self, running: &Running) -> Next {
        let (task, outer) = (running.task(), running.outer());
        // SAFETY: whoever submitted the task vouched for its destructor too.
        unsafe { self.destroy_payload(task) };
        let leave = |status: Status| {
            if tool::is_on() {
                let is_taskwait = task.traits().has(Traits::TASKWAIT);
                let status = if is_taskwait { Status::TaskwaitComplete } else { status };
                tool::task_switched(task, status, (!is_taskwait).then(|| outer.task()));
            }
            let offspring = self.end(running);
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
