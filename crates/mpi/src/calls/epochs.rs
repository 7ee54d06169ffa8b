//! The synchronisation of windows.

use std::ops::Range;

use raddle_mpi_table::Function;
use raddle_mpi_table::constants::*;

use super::{Group, Int, Win};
use crate::buffer::Buffer;
use crate::collectives::Steps;
use crate::comm::Lane;
use crate::errors::Result;
use crate::observer::WindowStep;
use crate::polling::LEAST_STEP;
use crate::rank::{Park, Rank};
use crate::traffic::Stage;
use crate::windows::Window;

const POSTED: i32 = 0;
const COMPLETED: i32 = 1;

fn check_assertion(assertion: i32, allowed: i32) -> Result {
    ensure!(assertion & !allowed == 0, ERR_ASSERT, "the assertion is not one that this call takes");
    Ok(())
}

impl Window {
    /// For access, and not by a fence.
    pub(super) fn is_in_epoch(&self) -> bool {
        let epochs = self.epochs.borrow();
        epochs.started.is_some() || epochs.all_locked.is_some() || !epochs.locked.is_empty()
    }

    /// None asks about any target.
    pub(super) fn is_locked(&self, target: Option<u32>) -> bool {
        let epochs = self.epochs.borrow();
        epochs.all_locked.is_some()
            || target
                .map_or(!epochs.locked.is_empty(), |target| epochs.locked.contains_key(&target))
    }

    /// Waits until an operation on the target may go ahead.
    pub(super) async fn enter(&self, rank: &Rank, target: u32) -> Result {
        let post = self
            .epochs
            .borrow_mut()
            .started
            .as_mut()
            .map(|started| started.get_mut(&target).map(Option::take));
        let is_allowed = post.map_or_else(
            || self.is_locked(Some(target)) || self.epochs.borrow().is_fenced,
            |post| post.is_some(),
        );
        ensure!(is_allowed, ERR_RMA_SYNC, "no epoch gives access to rank {target}");
        if let Some(request) = post.flatten().flatten() {
            self.await_signals(rank, &[request]).await;
        }
        Ok(())
    }

    fn member(&self, target: Option<u32>) -> Option<u32> {
        target.map(|target| self.comm.member(target))
    }

    fn ranks(&self, target: Option<u32>) -> Range<u32> {
        target.map_or(0..self.comm.size, |target| target..target + 1)
    }

    async fn flush_locked(&self, rank: &Rank, target: Option<u32>) -> Result {
        let is_local =
            matches!(rank.called(), Function::Win_flush_local | Function::Win_flush_local_all);
        self.settle(rank, self.ranks(target), !is_local).await?;
        self.tell(rank, || WindowStep::Flushed { target: self.member(target), is_local });
        Ok(())
    }

    fn signals<'a>(&'a self, rank: &'a Rank, tag: i32) -> Steps<'a> {
        Steps::new(rank, &self.comm, Lane::Leaders, tag)
    }

    async fn await_signals(&self, rank: &Rank, requests: &[u32]) {
        rank.wait_for(requests.iter().copied()).await;
        requests.iter().for_each(|&request| self.signals(rank, POSTED).conclude(request));
        rank.catch_up().await;
    }

    fn seats_of(&self, group: &Group) -> Result<Vec<u32>> {
        let seat = |&member| {
            self.comm
                .context
                .seats
                .position(member)
                .ok_or_else(|| error!(ERR_GROUP, "the group has ranks that the window lacks"))
        };
        group.members.iter().map(seat).collect()
    }

    /// A call that waits for nothing may be a poll of memory, so time must pass.
    async fn settle(&self, rank: &Rank, targets: Range<u32>, confirms: bool) -> Result {
        if !self.flush(rank, targets, confirms).await? {
            rank.poll(rank.world.model.test_step.max(LEAST_STEP)).await;
        }
        Ok(())
    }

    /// None stands for all targets, whose locks MPICH takes lazily. One costs a round trip.
    async fn lock(
        &self,
        rank: &Rank,
        target: Option<u32>,
        is_exclusive: bool,
        assertion: i32,
    ) -> Result<bool> {
        check_assertion(assertion, MODE_NOCHECK)?;
        let is_free = self.epochs.borrow().started.is_none() && !self.is_locked(target);
        ensure!(is_free, ERR_RMA_SYNC, "an epoch for that is open already");
        ensure!(
            self.is_in_epoch() || self.epochs.borrow().pending.is_empty(),
            ERR_RMA_SYNC,
            "a fence's epoch is still open"
        );
        self.epochs.borrow_mut().is_fenced = false;
        if target.is_none_or(|target| target == self.comm.rank) {
            rank.world.host.expect_spinning(rank.id, false);
        }
        let locked = || WindowStep::Locked { target: self.member(target), is_exclusive };
        if assertion == MODE_NOCHECK {
            self.tell(rank, locked);
            return Ok(false);
        }
        if let Some(target) = target.filter(|&target| target != self.comm.rank) {
            self.transfer(rank, target, 0, Some(0), None)?;
            self.flush(rank, target..target + 1, false).await?;
        }
        let is_granted = self.shared.locks.borrow_mut().acquire(rank, target, is_exclusive);
        Park(!is_granted).await;
        self.tell(rank, locked);
        Ok(true)
    }

    async fn unlock(&self, rank: &Rank, target: Option<u32>, was_taken: Option<bool>) -> Result {
        let was_taken =
            was_taken.ok_or_else(|| error!(ERR_RMA_SYNC, "the window is not locked that way"))?;
        self.settle(rank, self.ranks(target), true).await?;
        self.tell(rank, || WindowStep::Unlocked { target: self.member(target) });
        if was_taken {
            self.shared.locks.borrow_mut().release(rank, target);
        }
        Ok(())
    }
}

pub(crate) async fn win_fence(rank: &Rank, assertion: i32, window: Win) -> Result {
    check_assertion(assertion, MODE_NOSTORE | MODE_NOPUT | MODE_NOPRECEDE | MODE_NOSUCCEED)?;
    ensure!(
        !window.is_in_epoch() && window.epochs.borrow().posted.is_none(),
        ERR_RMA_SYNC,
        "an epoch of another kind is open"
    );
    window.drain(rank).await?;
    window.epochs.borrow_mut().is_fenced = assertion & MODE_NOSUCCEED == 0;
    window.tell(rank, || WindowStep::Fence { assertion });
    rank.synchronize(Function::Win_fence, &window.comm).await
}

pub(crate) async fn win_post(rank: &Rank, origins: Group, assertion: i32, window: Win) -> Result {
    check_assertion(assertion, MODE_NOCHECK | MODE_NOSTORE | MODE_NOPUT)?;
    ensure!(window.epochs.borrow().posted.is_none(), ERR_RMA_SYNC, "the window is exposed already");
    let origins = window.seats_of(&origins)?;
    let ends = origins
        .iter()
        .map(|&origin| window.signals(rank, COMPLETED).post_receive(origin, Buffer::default()));
    window.epochs.borrow_mut().posted = Some(ends.collect::<Result<_>>()?);
    rank.note_progress();
    window.tell(rank, || WindowStep::Posted);
    for origin in origins.into_iter().filter(|_| assertion & MODE_NOCHECK == 0) {
        window.signals(rank, POSTED).signal(origin).await?;
    }
    Ok(())
}

/// It waits for a target only when that is needed.
pub(crate) async fn win_start(rank: &Rank, targets: Group, assertion: i32, window: Win) -> Result {
    check_assertion(assertion, MODE_NOCHECK)?;
    ensure!(
        !window.is_in_epoch() && window.epochs.borrow().pending.is_empty(),
        ERR_RMA_SYNC,
        "an epoch is open already"
    );
    let post = |target| {
        let request = (assertion == 0)
            .then(|| window.signals(rank, POSTED).post_receive(target, Buffer::default()));
        Ok((target, request.transpose()?))
    };
    let started = window.seats_of(&targets)?.into_iter().map(post).collect::<Result<_>>()?;
    let mut epochs = window.epochs.borrow_mut();
    (epochs.started, epochs.is_fenced) = (Some(started), false);
    Ok(())
}

pub(crate) async fn win_complete(rank: &Rank, window: Win) -> Result {
    let started = window.epochs.borrow_mut().started.take();
    let started = started.ok_or_else(|| error!(ERR_RMA_SYNC, "no epoch was started"))?;
    rank.note_progress();
    window.await_signals(rank, &started.values().flatten().copied().collect::<Vec<_>>()).await;
    window.drain(rank).await?;
    let targets: Vec<u32> = started.keys().map(|&target| window.comm.member(target)).collect();
    window.tell(rank, || WindowStep::Completed { targets: &targets });
    for target in started.into_keys() {
        window.signals(rank, COMPLETED).signal(target).await?;
    }
    Ok(())
}

pub(crate) async fn win_wait(rank: &Rank, window: Win) -> Result {
    let posted = window.epochs.borrow_mut().posted.take();
    window
        .await_signals(
            rank,
            &posted.ok_or_else(|| error!(ERR_RMA_SYNC, "the window is not exposed"))?,
        )
        .await;
    rank.note_progress();
    window.tell(rank, || WindowStep::Waited);
    Ok(())
}

pub(crate) async fn win_test(rank: &Rank, window: Win, flag: Int) -> Result {
    let is_complete = |&request: &u32| rank.traffic().requests[request].stage == Stage::Complete;
    let is_done =
        rank.test_for(|| window.epochs.borrow().posted.iter().flatten().all(is_complete)).await;
    if is_done {
        win_wait(rank, window).await?;
    }
    rank.set(flag, is_done.into())
}

pub(crate) async fn win_lock(
    rank: &Rank,
    kind: i32,
    target: i32,
    assertion: i32,
    window: Win,
) -> Result {
    ensure!(
        kind == LOCK_SHARED || kind == LOCK_EXCLUSIVE,
        ERR_LOCKTYPE,
        "the lock is neither shared nor exclusive"
    );
    let Some(target) = window.target(target)? else { return Ok(()) };
    let was_taken = window.lock(rank, Some(target), kind == LOCK_EXCLUSIVE, assertion).await?;
    window.epochs.borrow_mut().locked.insert(target, was_taken);
    Ok(())
}

pub(crate) async fn win_unlock(rank: &Rank, target: i32, window: Win) -> Result {
    let Some(target) = window.target(target)? else { return Ok(()) };
    let was_taken = window.epochs.borrow_mut().locked.remove(&target);
    window.unlock(rank, Some(target), was_taken).await
}

pub(crate) async fn win_lock_all(rank: &Rank, assertion: i32, window: Win) -> Result {
    let was_taken = window.lock(rank, None, false, assertion).await?;
    window.epochs.borrow_mut().all_locked = Some(was_taken);
    Ok(())
}

pub(crate) async fn win_unlock_all(rank: &Rank, window: Win) -> Result {
    let was_taken = window.epochs.borrow_mut().all_locked.take();
    window.unlock(rank, None, was_taken).await
}

pub(crate) async fn win_flush(rank: &Rank, target: i32, window: Win) -> Result {
    let Some(target) = window.target(target)? else { return Ok(()) };
    ensure!(window.is_locked(Some(target)), ERR_RMA_SYNC, "rank {target} is not locked");
    window.flush_locked(rank, Some(target)).await
}

pub(crate) async fn win_flush_all(rank: &Rank, window: Win) -> Result {
    ensure!(window.is_locked(None), ERR_RMA_SYNC, "the window is not locked");
    window.flush_locked(rank, None).await
}

pub(crate) async fn win_sync(rank: &Rank, window: Win) -> Result {
    window.settle(rank, 0..0, false).await?;
    window.tell(rank, || WindowStep::Synced);
    Ok(())
}
