//! What each event needs to have come before it, and what it does.

use raddle_trace::{Event, Id, Wait};

use super::{Builder, OUTERMOST, Region, Stage};
use crate::{Activity, Edge, Kind, Site};

impl Builder {
    pub(crate) fn is_ready_for(&self, thread: usize, event: &Event) -> bool {
        let frame = self.threads[thread].top();
        let have_finished = |tasks: &[u32]| {
            tasks.iter().rev().all(|&task| self.progress[task as usize].has_finished())
        };
        let region = |id: Option<Id>| self.regions.get(&id?);
        match (event, frame) {
            (&Event::Begin { task, .. }, _) => {
                self.task(task).is_some_and(|task| self.may_begin(task))
            }
            (&Event::Fulfill { task, .. }, _) => self
                .task(task)
                .is_some_and(|task| self.progress[task as usize].stage == Stage::Detached),
            (&Event::ImplicitBegin { region: Some(id), .. }, _) => self.regions.contains_key(&id),
            (Event::Satisfied { .. }, Some(frame)) => {
                frame.undeferred.is_none_or(|task| self.may_begin(task))
            }
            (Event::WaitEnd { wait: Wait::Taskwait, .. }, Some(frame)) => {
                have_finished(&frame.children)
            }
            (Event::WaitEnd { wait, .. }, Some(frame)) => {
                match region(frame.team()).filter(|_| *wait == Wait::Barrier) {
                    Some(region) if region.barriers > frame.barriers => true,
                    Some(region) => {
                        region.arrivals.len() >= region.size as usize
                            && have_finished(&self.scopes[region.scope as usize])
                    }
                    None => have_finished(&self.scopes[frame.scope as usize]),
                }
            }
            (Event::RegionEnd { .. }, Some(frame)) => region(frame.inner_region)
                .is_none_or(|region| region.ends.len() >= region.size as usize),
            _ => true,
        }
    }

    pub(crate) fn apply(&mut self, thread: usize, event: &Event) {
        if let Some(time) = event.time() {
            self.threads[thread].advance_to(time, self.clock.ticks_per_reading);
        }
        let has_task = self.threads[thread].depth > 0;
        match *event {
            Event::Site { ref path, address } => {
                self.add_site(thread, Site { path: path.clone(), address })
            }
            Event::Stall { ticks } => self.threads[thread].time += ticks,
            Event::Begin { task, .. } => {
                let task =
                    self.task(task).unwrap_or_else(|| self.add_task(Kind::Explicit, None, None));
                self.begin_task(thread, task);
            }
            Event::Fulfill { task, .. } => self.fulfill(thread, task),
            Event::ImplicitBegin { time, region, size, is_initial } => {
                // The first thread has run since the process started.
                let lead = if self.graph.tasks.is_empty() { time } else { 0 };
                self.begin_implicit_task(thread, region, size, is_initial);
                self.frame(thread).ticks = lead;
                self.frame(thread).start -= lead;
            }
            _ if !has_task => {}
            Event::Create { site, is_undeferred, is_taskwait, .. } => {
                self.create(thread, site, is_undeferred, is_taskwait)
            }
            Event::Depend(dependence) => self.depend(thread, dependence),
            Event::End { awaits_event, .. } => {
                self.end_frame(thread, if awaits_event { Stage::Detached } else { Stage::Finished })
            }
            Event::ImplicitEnd { .. } => self.end_frame(thread, Stage::Finished),
            Event::Satisfied { .. } => {
                if let Some(task) = self.frame(thread).undeferred {
                    self.begin_task(thread, task);
                    self.end_frame(thread, Stage::Finished);
                }
            }
            Event::GroupBegin => {
                let (scope, frame) = (self.open_scope(), self.frame(thread));
                frame.outer_scopes.push(std::mem::replace(&mut frame.scope, scope));
            }
            Event::WaitBegin { time, wait } => self.begin_wait(thread, time, wait),
            Event::WaitEnd { wait, .. } => self.end_wait(thread, wait),
            Event::RegionBegin { site, .. } => self.begin_region(thread, site),
            Event::RegionEnd { .. } => self.end_region(thread),
        }
    }

    fn create(&mut self, thread: usize, site: u32, is_undeferred: bool, is_taskwait: bool) {
        let (strand, site) =
            (self.cut(thread), self.threads[thread].sites.get(site as usize).copied());
        let parent = self.frame(thread).task;
        let task = self.add_task(
            if is_taskwait { Kind::Join } else { Kind::Explicit },
            site,
            Some((parent, strand)),
        );
        self.threads[thread].created.push(task);
        let frame = self.frame(thread);
        frame.undeferred = is_undeferred.then_some(task);
        frame.children.push(task);
        let scope = frame.scope;
        self.progress[task as usize].scope = scope;
        self.scopes[scope as usize].push(task);
    }

    fn fulfill(&mut self, thread: usize, task: Id) {
        let Some(task) = self.task(task) else { return };
        let cause = (self.threads[thread].depth > 0).then(|| (Edge::Dependence, self.cut(thread)));
        let progress = &mut self.progress[task as usize];
        let body = progress.strand.map(|strand| (Edge::Next, strand));
        progress.strand = Some(self.graph.add_strand(task, 0.0, body.into_iter().chain(cause)));
        progress.stage = Stage::Finished;
    }

    fn begin_implicit_task(&mut self, thread: usize, id: Option<Id>, size: u32, is_initial: bool) {
        let region = id.and_then(|id| self.regions.get_mut(&id)).map(|region| {
            region.size = size;
            (region.site, region.fork, region.scope)
        });
        let (site, fork, scope) = match region {
            Some((site, fork, scope)) => (site, Some(fork), scope),
            // A `target` region is a part of the task that it is in.
            None if self.threads[thread].depth > 0 => {
                let outer = self.frame(thread).task;
                (self.graph.tasks[outer as usize].site, Some(self.cut(thread)), OUTERMOST)
            }
            None => (None, None, OUTERMOST),
        };
        let task =
            self.add_task(if fork.is_some() { Kind::Implicit } else { Kind::Serial }, site, None);
        let scope = if is_initial { self.open_scope() } else { scope };
        self.graph.threads = self.graph.threads.max(if is_initial { 1 } else { size });
        if region.is_none() && fork.is_some() {
            self.frame(thread).undeferred = Some(task);
        }
        let frame = self.threads[thread].push(task, scope);
        (frame.region, frame.is_initial) = (id, is_initial);
        frame.edges.extend(fork.map(|fork| (Edge::Creation, fork)));
    }

    fn begin_wait(&mut self, thread: usize, time: u64, wait: Wait) {
        let frame = self.frame(thread);
        frame.waits_since = Some(time);
        if let Some(id) = frame.team().filter(|_| wait == Wait::Barrier) {
            let arrival = self.cut(thread);
            if let Some(region) = self.regions.get_mut(&id) {
                region.arrivals.push(arrival);
            }
        }
    }

    fn end_wait(&mut self, thread: usize, wait: Wait) {
        let frame = self.frame(thread);
        let (since, scope, team) = (frame.waits_since.take(), frame.scope, frame.team());
        self.add_slice(thread, since, Activity::Wait(wait));
        match wait {
            Wait::Taskwait => {
                let mut children = std::mem::take(&mut self.frame(thread).children);
                self.await_tasks(thread, &mut children);
                let frame = self.frame(thread);
                frame.children = children;
                if let Some(table) = frame.dependences.as_mut() {
                    table.clear();
                }
            }
            Wait::Barrier if team.is_some() => self.pass_barrier(thread),
            Wait::Taskgroup | Wait::Barrier => {
                let mut tasks = std::mem::take(&mut self.scopes[scope as usize]);
                self.await_tasks(thread, &mut tasks);
                self.scopes[scope as usize] = tasks;
                let frame = self.frame(thread);
                if let Some(outer) = frame.outer_scopes.pop_if(|_| wait == Wait::Taskgroup) {
                    frame.scope = outer;
                    self.free_scopes.push(scope);
                }
            }
        }
    }

    /// Empties `tasks`.
    fn await_tasks(&mut self, thread: usize, tasks: &mut Vec<u32>) {
        tasks.retain(|&task| self.progress[task as usize].stage == Stage::Finished);
        if !tasks.is_empty() {
            self.cut(thread);
        }
        for task in tasks.drain(..) {
            let end = self.progress[task as usize].claim_end();
            self.frame(thread).edges.extend(end);
        }
    }

    /// The first member to leave makes the barrier's strand.
    fn pass_barrier(&mut self, thread: usize) {
        let frame = self.frame(thread);
        let (id, passed) = (frame.region, frame.barriers);
        let Some(&Region { site, barriers, .. }) = id.and_then(|id| self.regions.get(&id)) else {
            return;
        };
        let barrier = (barriers <= passed).then(|| self.add_task(Kind::Barrier, site, None));
        let Some(region) = id.and_then(|id| self.regions.get_mut(&id)) else { return };
        if let Some(barrier) = barrier {
            let tasks = self.scopes[region.scope as usize].drain(..);
            let ends = tasks.filter_map(|task| self.progress[task as usize].claim_end());
            let arrivals = region.arrivals.drain(..).map(|strand| (Edge::Wait, strand));
            region.last_barrier = self.graph.add_strand(barrier, 0.0, arrivals.chain(ends));
            region.barriers += 1;
        }
        let (strand, barriers) = (region.last_barrier, region.barriers);
        let frame = self.frame(thread);
        frame.edges.push((Edge::Wait, strand));
        frame.barriers = barriers;
        frame.children.clear();
        if let Some(table) = frame.dependences.as_mut() {
            table.clear();
        }
    }

    fn begin_region(&mut self, thread: usize, site: u32) {
        let (fork, scope, own) = (self.cut(thread), self.open_scope(), &mut self.threads[thread]);
        let (id, site) = (
            Id { thread: thread as u32, number: own.regions },
            own.sites.get(site as usize).copied(),
        );
        own.regions = own.regions.wrapping_add(1);
        self.frame(thread).inner_region = Some(id);
        let region = Region {
            site,
            fork,
            scope,
            size: 1,
            arrivals: Vec::new(),
            ends: Vec::new(),
            barriers: 0,
            last_barrier: fork,
        };
        self.regions.insert(id, region);
    }

    fn end_region(&mut self, thread: usize) {
        let id = self.frame(thread).inner_region.take();
        if let Some(region) = id.and_then(|id| self.regions.remove(&id)) {
            self.frame(thread).edges.extend(region.ends.iter().map(|&end| (Edge::Wait, end)));
            self.close_scope(region.scope);
        }
    }
}
