//! Making and freeing windows, and their memory.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use raddle_mpi_table::constants::*;
use raddle_mpi_table::handles::{Object, WIN_NULL};
use raddle_rank_link::tell;

use super::{Comm, Handle, Long, Win};
use crate::arguments::Pointer;
use crate::comm;
use crate::errors::Result;
use crate::observer::{Event, WindowStep};
use crate::rank::Rank;
use crate::windows::{Extent, Member, Segment, Shared, Window};

fn extent(base: u64, bytes: i64, unit: i64) -> Result<Extent> {
    ensure!(bytes >= 0, ERR_SIZE, "the size is {bytes}");
    ensure!(unit > 0, ERR_DISP, "the unit of displacements is {unit}");
    Ok(Extent { base, bytes: bytes as u64, unit: unit as u64 })
}

impl Rank {
    /// Returns where its memory is.
    async fn open_window(
        &self,
        parent: &Comm,
        mut own: Extent,
        flavor: i32,
        info: u32,
        new: Handle,
    ) -> Result<u64> {
        parent.check_intra()?;
        self.notice(|| Event::Other("a window"));
        let meeting = self.meet(parent)?;
        let (context, shared): &(_, Rc<Shared>) = &*meeting.once(|| {
            let members = RefCell::new((0..parent.size).map(|_| Member::default()).collect());
            Ok((
                self.world.context_like(&parent.context),
                Rc::new(Shared { members, locks: RefCell::default() }),
            ))
        })?;
        let publish = |own| shared.members.borrow_mut()[parent.rank as usize].extent = own;
        publish(own);
        self.agree(parent, &meeting).await?;
        let mut segment = None;
        if flavor == WIN_FLAVOR_SHARED {
            let (made, address) = self.share_segment(parent, shared).await?;
            own.base = address + made.offsets[parent.rank as usize];
            publish(own);
            self.synchronize(self.called(), parent).await?;
            segment = Some((made, address));
        }
        let comm = comm::Comm::new(Rc::clone(context), parent.seat).named(Object::Win, WIN_NULL);
        self.take_hints(&comm, info)?;
        let (shared, epochs) = (shared.clone(), RefCell::default());
        let window = Window {
            comm: comm.clone(),
            shared,
            own,
            flavor,
            segment,
            epochs,
            attribute_values: Cell::new(0),
        };
        let memory = own.base..own.base.saturating_add(own.bytes);
        window
            .tell(self, || WindowStep::Exposed { memory, is_shared: flavor == WIN_FLAVOR_SHARED });
        comm.handle.set(self.register(Object::Win, |all| &mut all.windows, Rc::new(window))?);
        self.set(new, comm.handle.get()).map(|()| own.base)
    }

    async fn share_segment(&self, comm: &Comm, shared: &Shared) -> Result<(Rc<Segment>, u64)> {
        let segment = self.meet(comm)?.once(|| {
            let here = self.traffic().host_of(self.id);
            let is_one_node =
                comm.group().members.iter().all(|&member| self.traffic().host_of(member) == here);
            ensure!(is_one_node, ERR_RMA_SHARED, "the ranks are on different nodes");
            let mut offsets = vec![0u64];
            for member in shared.members.borrow().iter() {
                offsets.push(offsets[offsets.len() - 1].saturating_add(member.extent.bytes));
            }
            let memory = self.world.host.share(offsets[offsets.len() - 1].max(1));
            Ok(Segment {
                memory: memory
                    .map_err(|error| error!(ERR_NO_MEM, "cannot share memory: {error}"))?,
                offsets,
            })
        })?;
        self.world.host.expect_spinning(self.id, true);
        let address = match segment.memory.address_in(self.id) {
            Some(address) => address,
            None => self.tell(tell::MAP, &[segment.memory.file() as u64, segment.bytes()]).await,
        };
        ensure!(address != 0, ERR_NO_MEM, "cannot map the shared memory");
        Ok((segment, address))
    }
}

impl Segment {
    fn bytes(&self) -> u64 {
        self.offsets[self.offsets.len() - 1].max(1)
    }
}

pub(crate) async fn win_create(
    rank: &Rank,
    base: u64,
    bytes: i64,
    unit: i64,
    info: u32,
    comm: Comm,
    new: Handle,
) -> Result {
    ensure!(base != 0 || bytes <= 0, ERR_ARG, "the memory is a null pointer");
    rank.open_window(&comm, extent(base, bytes, unit)?, WIN_FLAVOR_CREATE, info, new)
        .await
        .map(drop)
}

pub(crate) async fn win_create_dynamic(rank: &Rank, info: u32, comm: Comm, new: Handle) -> Result {
    rank.open_window(&comm, extent(0, 0, 1)?, WIN_FLAVOR_DYNAMIC, info, new).await.map(drop)
}

pub(crate) async fn win_allocate(
    rank: &Rank,
    bytes: i64,
    unit: i64,
    info: u32,
    comm: Comm,
    base: Pointer<u64>,
    new: Handle,
) -> Result {
    let own = extent(0, bytes, unit)?;
    let own = Extent { base: rank.allocate(own.bytes).await?, ..own };
    rank.set(base, rank.open_window(&comm, own, WIN_FLAVOR_ALLOCATE, info, new).await?)
}

pub(crate) async fn win_allocate_shared(
    rank: &Rank,
    bytes: i64,
    unit: i64,
    info: u32,
    comm: Comm,
    base: Pointer<u64>,
    new: Handle,
) -> Result {
    rank.set(
        base,
        rank.open_window(&comm, extent(0, bytes, unit)?, WIN_FLAVOR_SHARED, info, new).await?,
    )
}

/// Of any other window, a rank can reach only its own memory.
pub(crate) fn win_shared_query(
    rank: &Rank,
    window: Win,
    target: i32,
    bytes: Long,
    unit: Long,
    base: Pointer<u64>,
) -> Result {
    let members = window.shared.members.borrow();
    let first_with_memory =
        || members.iter().position(|member| member.extent.bytes > 0).unwrap_or(0);
    let target = window.target(target)?.map_or_else(first_with_memory, |target| target as usize);
    let extent = members[target].extent;
    let extent = match &window.segment {
        _ if extent.bytes == 0 => Extent { base: 0, ..extent },
        Some((segment, address)) => Extent { base: address + segment.offsets[target], ..extent },
        None if target == window.comm.rank as usize => extent,
        None => Extent { base: 0, bytes: 0, ..extent },
    };
    rank.set(bytes, extent.bytes as i64)?;
    rank.set(unit, extent.unit as i64)?;
    rank.set(base, extent.base)
}

pub(crate) fn win_attach(rank: &Rank, window: Win, base: u64, bytes: i64) -> Result {
    ensure!(window.flavor == WIN_FLAVOR_DYNAMIC, ERR_RMA_FLAVOR, "the window is not dynamic");
    let end = base.saturating_add(extent(base, bytes, 1)?.bytes);
    window.shared.members.borrow_mut()[window.comm.rank as usize].attached.insert(base, end);
    window.tell(rank, || WindowStep::Exposed { memory: base..end, is_shared: false });
    Ok(())
}

pub(crate) fn win_detach(rank: &Rank, window: Win, base: u64) -> Result {
    ensure!(window.flavor == WIN_FLAVOR_DYNAMIC, ERR_RMA_FLAVOR, "the window is not dynamic");
    window.shared.members.borrow_mut()[window.comm.rank as usize].attached.remove(&base);
    window.tell(rank, || WindowStep::Detached { start: base });
    Ok(())
}

pub(crate) async fn win_free(rank: &Rank, freed: Handle) -> Result {
    let window = rank.window(rank.get(freed)?)?;
    let outcome = async {
        ensure!(
            !window.is_in_epoch()
                && window.epochs.borrow().posted.is_none()
                && window.epochs.borrow().pending.is_empty(),
            ERR_RMA_SYNC,
            "an epoch is still open"
        );
        rank.delete_attributes(&window.comm.bearer()).await?;
        rank.synchronize(rank.called(), &window.comm).await
    };
    outcome.await.map_err(|error| error.on(Some(window.comm.clone())))?;
    window.tell(rank, || WindowStep::Freed);
    match &window.segment {
        Some((segment, address)) if segment.memory.address_in(rank.id).is_none() => {
            rank.tell(tell::UNMAP, &[*address, segment.bytes()]).await;
        }
        None if window.flavor == WIN_FLAVOR_ALLOCATE => rank.free(window.own.base).await,
        _ => {}
    }
    if window.attribute_values.get() != 0 {
        rank.free(window.attribute_values.get()).await;
    }
    rank.unregister(|all| &mut all.windows, window.comm.handle.get());
    rank.set(freed, WIN_NULL)
}
