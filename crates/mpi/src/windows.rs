//! Windows: their memory, their locks, and each rank's epochs.
//!
//! An operation moves its data when it is called, which the epoch has made safe. The network only decides
//! when it is complete.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use raddle_mpi_table::classes::ERR_WIN;
use raddle_mpi_table::constants::{PROC_NULL, WIN_FLAVOR_DYNAMIC};
use raddle_mpi_table::handles::WIN_NULL;
use raddle_rank_link::SharedMemory;
use rustc_hash::FxHashMap;

use crate::arguments::{Argument, count_of};
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::errors::Result;
use crate::handles::Table;
use crate::observer::{Event, WindowStep};
use crate::rank::Rank;
use crate::traffic::{Block, Request};

#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub(crate) base: u64,
    pub(crate) bytes: u64,
    pub(crate) unit: u64,
}

#[derive(Default)]
pub(crate) struct Member {
    pub(crate) extent: Extent,
    /// The end of each range of a dynamic window, by its start.
    pub(crate) attached: BTreeMap<u64, u64>,
}

/// One target's. It goes to the strands in its queue in turn.
#[derive(Default)]
struct Lock {
    holders: u32,
    is_exclusive: bool,
    queue: VecDeque<(u32, bool)>,
}

#[derive(Default)]
pub(crate) struct Locks {
    by_target: BTreeMap<u32, Lock>,
    exclusive: u32,
    /// The ranks that hold all at once, and the strands that wait to.
    of_all: u32,
    queue_for_all: Vec<u32>,
}

/// What all ranks of a window share.
pub(crate) struct Shared {
    pub(crate) members: RefCell<Vec<Member>>,
    pub(crate) locks: RefCell<Locks>,
}

/// The memory of `MPI_Win_allocate_shared`.
pub(crate) struct Segment {
    pub(crate) memory: Box<dyn SharedMemory>,
    /// Where each rank's part starts, and then the end.
    pub(crate) offsets: Vec<u64>,
}

#[derive(Default)]
pub(crate) struct Epochs {
    pub(crate) is_fenced: bool,
    /// Each has whether the lock was really taken.
    pub(crate) locked: FxHashMap<u32, bool>,
    pub(crate) all_locked: Option<bool>,
    /// The targets of `MPI_Win_start`, each with the receive of its post until that has been seen.
    pub(crate) started: Option<BTreeMap<u32, Option<u32>>>,
    /// The receives of the ends of the epochs that `MPI_Win_post` allowed.
    pub(crate) posted: Option<Vec<u32>>,
    /// For each target, the request that counts the operations under way, and whether the origin has
    /// yet to hear that they arrived.
    pub(crate) pending: BTreeMap<u32, (u32, bool)>,
}

/// One rank's view of a window.
pub(crate) struct Window {
    pub(crate) comm: Rc<Comm>,
    pub(crate) shared: Rc<Shared>,
    pub(crate) own: Extent,
    pub(crate) flavor: i32,
    /// With where this rank has it.
    pub(crate) segment: Option<(Rc<Segment>, u64)>,
    pub(crate) epochs: RefCell<Epochs>,
    pub(crate) attribute_values: Cell<u64>,
}

impl Argument for Rc<Window> {
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        rank.window(word as u32)
    }
}

impl Rank {
    pub(crate) fn window(&self, handle: u32) -> Result<Rc<Window>> {
        let window = self.objects().windows.get(handle).cloned();
        window.ok_or_else(|| Table::<(), WIN_NULL>::fault(ERR_WIN, "window", handle))
    }
}

impl Window {
    #[inline(always)]
    pub(crate) fn tell<'a>(&self, rank: &Rank, step: impl FnOnce() -> WindowStep<'a>) {
        rank.notice(|| Event::Window(self.comm.context.number, step()));
    }

    /// None for the null rank.
    pub(crate) fn target(&self, target: i32) -> Result<Option<u32>> {
        (target != PROC_NULL).then(|| self.comm.check_rank(target)).transpose()
    }

    /// The data of an operation in its target's memory.
    pub(crate) fn reach(
        &self,
        rank: &Rank,
        target: u32,
        displacement: i64,
        count: i64,
        datatype: u32,
    ) -> Result<Buffer> {
        count_of(count)?;
        let (datatype, member) =
            (rank.committed(datatype)?, &self.shared.members.borrow()[target as usize]);
        let is_dynamic = self.flavor == WIN_FLAVOR_DYNAMIC;
        ensure!(displacement >= 0 || is_dynamic, ERR_DISP, "the displacement is {displacement}");
        if count == 0 || datatype.size() == 0 {
            return Ok(Buffer::default());
        }
        let Extent { base, bytes, unit } = member.extent;
        let (start, across) = (
            i128::from(displacement) * i128::from(unit),
            i128::from(datatype.extent()) * i128::from(count - 1),
        );
        let Range { start: first, end: last } = datatype.data();
        let (first, last) =
            (start + i128::from(first) + across.min(0), start + i128::from(last) + across.max(0));
        let is_attached = |at: i128| {
            member.attached.range(..=at as u64).next_back().is_some_and(|(_, &end)| at < end.into())
        };
        let is_inside = if is_dynamic {
            is_attached(first) && is_attached(last - 1)
        } else {
            first >= 0 && last <= bytes.into()
        };
        ensure!(
            is_inside,
            ERR_RMA_RANGE,
            "bytes {first} to {last} are not all in the window of rank {target}"
        );
        Buffer::new(base.wrapping_add(start as u64), count, &datatype)
    }

    /// Times an operation. Without an `answer`, the origin does not hear of its arrival.
    pub(crate) fn transfer(
        &self,
        rank: &Rank,
        target: u32,
        bytes: u64,
        answer: Option<u64>,
        request: Option<u32>,
    ) -> Result {
        let mut traffic = rank.traffic();
        let pending = &mut self.epochs.borrow_mut().pending;
        let (counter, is_unconfirmed) = pending.entry(target).or_insert_with(|| {
            let peer = self.comm.member(target) as i32;
            (traffic.requests.insert(Request { peer, ..Request::other(rank.id, None) }), false)
        });
        *is_unconfirmed = answer.is_none();
        traffic.send_one_sided(
            [rank.id, self.comm.member(target)],
            bytes,
            answer,
            [Some(*counter), request],
        )
    }

    /// Waits for the operations on `targets`. If it `confirms`, that includes hearing of them. Returns
    /// whether there were any.
    pub(crate) async fn flush(
        &self,
        rank: &Rank,
        targets: Range<u32>,
        confirms: bool,
    ) -> Result<bool> {
        let mut taken: Vec<_> =
            self.epochs.borrow_mut().pending.extract_if(targets, |_, _| true).collect();
        rank.wait_for(taken.iter().map(|entry| entry.1.0)).await;
        for (target, (counter, is_unconfirmed)) in
            taken.iter_mut().filter(|entry| confirms && entry.1.1)
        {
            rank.traffic().send_one_sided(
                [self.comm.member(*target), rank.id],
                0,
                None,
                [Some(*counter), None],
            )?;
            *is_unconfirmed = false;
        }
        rank.wait_for(taken.iter().map(|entry| entry.1.0)).await;
        for &(target, (counter, is_unconfirmed)) in &taken {
            let pending = &mut self.epochs.borrow_mut().pending;
            if is_unconfirmed && !pending.contains_key(&target) {
                pending.insert(target, (counter, true));
            } else {
                rank.traffic().requests.remove(counter);
            }
        }
        Ok(!taken.is_empty())
    }

    /// For the end of an epoch whose own messages say that all has arrived.
    pub(crate) async fn drain(&self, rank: &Rank) -> Result {
        self.epochs.borrow_mut().pending.values_mut().for_each(|entry| entry.1 = false);
        self.flush(rank, 0..self.comm.size, false).await.map(drop)
    }
}

impl Locks {
    /// Returns whether the strand has it now. If not, it is woken when it has.
    pub(crate) fn acquire(&mut self, rank: &Rank, target: Option<u32>, is_exclusive: bool) -> bool {
        rank.traffic().block(rank.strand, Block::Other);
        match target {
            Some(target) => self
                .by_target
                .entry(target)
                .or_default()
                .queue
                .push_back((rank.strand, is_exclusive)),
            None => self.queue_for_all.push(rank.strand),
        }
        self.grant(rank, target.map_or(0..0, |target| target..target + 1));
        !rank.traffic().is_blocked(rank.strand)
    }

    pub(crate) fn release(&mut self, rank: &Rank, target: Option<u32>) {
        let Some(target) = target else {
            self.of_all -= 1;
            return self.grant(rank, 0..if self.of_all == 0 { u32::MAX } else { 0 });
        };
        let lock = self.by_target.get_mut(&target).expect("it is held");
        lock.holders -= 1;
        self.exclusive -= u32::from(std::mem::take(&mut lock.is_exclusive));
        self.grant(rank, target..target + 1);
    }

    fn grant(&mut self, rank: &Rank, targets: Range<u32>) {
        let wake = |strand| {
            if strand == rank.strand {
                rank.traffic().block(strand, Block::None)
            } else {
                rank.traffic().wake(strand)
            }
        };
        if self.exclusive == 0 {
            self.of_all += self.queue_for_all.drain(..).map(wake).count() as u32;
        }
        let is_unused = |_: &u32, lock: &mut Lock| {
            while let Some((strand, is_exclusive)) =
                lock.queue.pop_front_if(|&mut (_, is_exclusive)| {
                    if is_exclusive { lock.holders + self.of_all == 0 } else { !lock.is_exclusive }
                })
            {
                (lock.holders, lock.is_exclusive) = (lock.holders + 1, is_exclusive);
                self.exclusive += u32::from(is_exclusive);
                wake(strand);
            }
            lock.holders == 0 && lock.queue.is_empty()
        };
        self.by_target.extract_if(targets, is_unused).for_each(drop);
    }
}
