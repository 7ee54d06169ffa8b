//! Which messages each algorithm sends. The thresholds are MPICH's defaults; see also Thakur, Rabenseifner
//! and Gropp, "Optimization of collective communication operations in MPICH" (2005).

use std::iter::{empty, once};
use std::ops::Range;

use super::Steps;
use super::algorithms::Algorithm::{self, *};
use super::algorithms::Collective;
use crate::errors::Result;

const BCAST_SHORT: u64 = 12_288;
const BCAST_LONG: u64 = 524_288;
const BCAST_FEW_RANKS: u32 = 8;
const ALLGATHER_SHORT: u64 = 81_920;
const ALLGATHER_LONG: u64 = 524_288;
const ALLTOALL_SHORT: u64 = 256;
const ALLTOALL_MEDIUM: u64 = 32_768;
const ALLTOALL_FEW_RANKS: u32 = 8;
const ALLTOALL_AT_ONCE: u32 = 32;
const REDUCE_SHORT: u64 = 2048;
const REDUCE_SCATTER_LONG: u64 = 524_288;

/// The bytes of each rank's block.
#[derive(Clone, Copy)]
enum Blocks<'a> {
    Each(u64),
    /// The sums of the first 0, 1, 2 and so on.
    Sums(&'a [u64]),
}

impl Blocks<'_> {
    fn of(self, ranks: Range<u32>) -> u64 {
        match self {
            Self::Each(bytes) => bytes * ranks.len() as u64,
            Self::Sums(sums) => sums[ranks.end as usize] - sums[ranks.start as usize],
        }
    }

    fn one(self, rank: u32) -> u64 {
        self.of(rank..rank + 1)
    }
}

/// 1, 2, 4 and so on, below `limit`.
fn powers(limit: u32) -> impl DoubleEndedIterator<Item = u32> {
    (0..limit.next_power_of_two().ilog2()).map(|exponent| 1 << exponent)
}

/// Algorithms that halve or double work on a power of two of the ranks. Of the first `2 * extra`, each even
/// one leaves its work to the next.
struct Core {
    size: u32,
    extra: u32,
}

impl Core {
    fn of(size: u32) -> Self {
        Self { size: 1 << size.ilog2(), extra: size - (1 << size.ilog2()) }
    }

    fn place(&self, rank: u32) -> Option<u32> {
        if rank >= 2 * self.extra {
            Some(rank - self.extra)
        } else {
            (rank % 2 == 1).then_some(rank / 2)
        }
    }

    fn rank(&self, place: u32) -> u32 {
        if place < self.extra { 2 * place + 1 } else { place + self.extra }
    }

    /// The ranks that the `width` places around `place` stand for.
    fn ranks(&self, place: u32, width: u32) -> Range<u32> {
        let first = |place: u32| place + place.min(self.extra);
        first(place & !(width - 1))..first((place & !(width - 1)) + width)
    }
}

impl Steps<'_> {
    fn chosen(&self, collective: Collective, by_size: Algorithm) -> Algorithm {
        self.rank.world.algorithms.of(collective).unwrap_or(by_size)
    }

    /// `bytes` gives a message's size from the number of ranks in the subtree that it is for.
    pub(super) async fn down_tree(&self, root: u32, bytes: impl Fn(u32) -> u64) -> Result {
        let place = self.before(self.own, root);
        let reach = if place == 0 { self.size } else { 1 << place.trailing_zeros() };
        if place > 0 {
            self.receive(self.before(self.own, reach)).await?;
        }
        for distance in powers(reach).rev().filter(|distance| place + distance < self.size) {
            self.send(
                self.after(self.own, distance),
                bytes(distance.min(self.size - place - distance)),
            )
            .await?;
        }
        Ok(())
    }

    pub(super) async fn up_tree(&self, root: u32, bytes: impl Fn(u32) -> u64) -> Result {
        let place = self.before(self.own, root);
        let reach = if place == 0 { self.size } else { 1 << place.trailing_zeros() };
        for distance in powers(reach).filter(|distance| place + distance < self.size) {
            self.receive(self.after(self.own, distance)).await?;
        }
        if place == 0 {
            Ok(())
        } else {
            self.send(self.before(self.own, reach), bytes(reach.min(self.size - place))).await
        }
    }

    /// The root sends `bytes(rank)` to each rank.
    pub(crate) async fn spread(&self, root: u32, bytes: impl Fn(u32) -> u64) -> Result {
        match self.own == root {
            true => self.all_at_once((0..self.size).map(|rank| (rank, bytes(rank))), empty()).await,
            false => self.all_at_once(empty(), once((root, bytes(self.own)))).await,
        }
    }

    pub(crate) async fn collect(&self, root: u32, bytes: impl Fn(u32) -> u64) -> Result {
        match self.own == root {
            true => self.all_at_once(empty(), (0..self.size).map(|rank| (rank, bytes(rank)))).await,
            false => self.all_at_once(once((root, bytes(self.own))), empty()).await,
        }
    }

    /// Returns the rank's place in the core, if it has one.
    async fn fold_in(&self, core: &Core, bytes: u64) -> Result<Option<u32>> {
        let place = core.place(self.own);
        match place {
            None => self.send(self.own + 1, bytes).await?,
            Some(place) if place < core.extra => self.receive(self.own - 1).await?,
            Some(_) => {}
        }
        Ok(place)
    }

    async fn fold_out(&self, core: &Core, bytes: u64) -> Result {
        match core.place(self.own) {
            None => self.receive(self.own + 1).await,
            Some(place) if place < core.extra => self.send(self.own - 1, bytes).await,
            Some(_) => Ok(()),
        }
    }

    /// Exchanges with the place at each of `distances`.
    #[inline(always)]
    async fn butterfly(
        &self,
        core: &Core,
        place: Option<u32>,
        distances: impl Iterator<Item = u32>,
        bytes: impl Fn(u32, u32) -> u64,
    ) -> Result {
        let Some(place) = place else { return Ok(()) };
        for distance in distances {
            let peer = core.rank(place ^ distance);
            self.exchange(peer, bytes(place, distance), peer).await?;
        }
        Ok(())
    }

    async fn whole_by_doubling(&self, bytes: u64) -> Result {
        let core = Core::of(self.size);
        let place = self.fold_in(&core, bytes).await?;
        self.butterfly(&core, place, powers(core.size), |_, _| bytes).await?;
        self.fold_out(&core, bytes).await
    }

    async fn gather_everywhere(&self, algorithm: Algorithm, blocks: Blocks<'_>) -> Result {
        let (own, size) = (self.own, self.size);
        match algorithm {
            RecursiveDoubling => {
                let core = Core::of(size);
                let place = self.fold_in(&core, blocks.one(own)).await?;
                self.butterfly(&core, place, powers(core.size), |place, distance| {
                    blocks.of(core.ranks(place, distance))
                })
                .await?;
                self.fold_out(&core, blocks.of(0..size)).await?;
            }
            Bruck => {
                for distance in powers(size) {
                    let end = own + distance.min(size - distance);
                    let bytes =
                        blocks.of(own..end.min(size)) + blocks.of(0..end.saturating_sub(size));
                    self.exchange(self.before(own, distance), bytes, self.after(own, distance))
                        .await?;
                }
            }
            _ => {
                for step in 0..size - 1 {
                    self.exchange(
                        self.after(own, 1),
                        blocks.one(self.before(own, step)),
                        self.before(own, 1),
                    )
                    .await?;
                }
            }
        }
        Ok(())
    }

    async fn pairwise(&self, bytes: impl Fn(u32) -> u64) -> Result {
        for step in 1..self.size {
            let (to, from) = match self.size.is_power_of_two() {
                true => (self.own ^ step, self.own ^ step),
                false => (self.after(self.own, step), self.before(self.own, step)),
            };
            self.exchange(to, bytes(to), from).await?;
        }
        Ok(())
    }

    async fn in_batches(
        &self,
        batch: u32,
        sent: impl Fn(u32) -> u64,
        received: impl Fn(u32) -> u64,
    ) -> Result {
        for first in (0..self.size).step_by(batch as usize) {
            let distances = first..(first + batch).min(self.size);
            let sends = distances
                .clone()
                .map(|distance| self.before(self.own, distance))
                .map(|to| (to, sent(to)));
            let receives = distances
                .map(|distance| self.after(self.own, distance))
                .map(|from| (from, received(from)));
            self.all_at_once(sends, receives).await?;
        }
        Ok(())
    }

    pub(crate) async fn barrier(&self) -> Result {
        match self.chosen(Collective::Barrier, Dissemination) {
            Dissemination => self.gather_everywhere(Bruck, Blocks::Each(0)).await,
            RecursiveDoubling => self.whole_by_doubling(0).await,
            _ => {
                self.up_tree(0, |_| 0).await?;
                self.down_tree(0, |_| 0).await
            }
        }
    }

    pub(crate) async fn bcast(&self, root: u32, bytes: u64) -> Result {
        let by_size = match bytes {
            _ if bytes < BCAST_SHORT || self.size < BCAST_FEW_RANKS => Binomial,
            ..BCAST_LONG if self.size.is_power_of_two() => ScatterDoubling,
            _ => ScatterRing,
        };
        let each = bytes.div_ceil(self.size.into());
        let then = match self.chosen(Collective::Bcast, by_size) {
            Binomial => return self.down_tree(root, |_| bytes).await,
            Linear => return self.spread(root, |_| bytes).await,
            ScatterDoubling => RecursiveDoubling,
            _ => Ring,
        };
        self.down_tree(root, |ranks| each * u64::from(ranks)).await?;
        self.gather_everywhere(then, Blocks::Each(each)).await
    }

    pub(crate) async fn gather(&self, root: u32, each: u64) -> Result {
        match self.chosen(Collective::Gather, Binomial) {
            Binomial => self.up_tree(root, |ranks| each * u64::from(ranks)).await,
            _ => self.collect(root, |_| each).await,
        }
    }

    pub(crate) async fn scatter(&self, root: u32, each: u64) -> Result {
        match self.chosen(Collective::Scatter, Binomial) {
            Binomial => self.down_tree(root, |ranks| each * u64::from(ranks)).await,
            _ => self.spread(root, |_| each).await,
        }
    }

    /// Each rank gives `each` bytes, unless there are `sums` of their sizes.
    pub(crate) async fn allgather(&self, each: u64, sums: Option<&[u64]>) -> Result {
        let (blocks, collective) = sums
            .map_or((Blocks::Each(each), Collective::Allgather), |sums| {
                (Blocks::Sums(sums), Collective::Allgatherv)
            });
        let by_size = match blocks.of(0..self.size) {
            ..ALLGATHER_LONG if self.size.is_power_of_two() => RecursiveDoubling,
            ..ALLGATHER_SHORT => Bruck,
            _ => Ring,
        };
        self.gather_everywhere(self.chosen(collective, by_size), blocks).await
    }

    pub(crate) async fn alltoall(&self, each: u64) -> Result {
        let by_size = match each {
            ..=ALLTOALL_SHORT if self.size >= ALLTOALL_FEW_RANKS => Bruck,
            ..=ALLTOALL_MEDIUM => Scattered,
            _ => Pairwise,
        };
        match self.chosen(Collective::Alltoall, by_size) {
            Bruck => {
                for distance in powers(self.size) {
                    // The blocks whose distance has this bit.
                    let blocks = self.size / (2 * distance) * distance
                        + (self.size % (2 * distance)).saturating_sub(distance);
                    self.exchange(
                        self.after(self.own, distance),
                        each * u64::from(blocks),
                        self.before(self.own, distance),
                    )
                    .await?;
                }
                Ok(())
            }
            other => self.alltoall_by(other, |_| each, |_| each).await,
        }
    }

    pub(crate) async fn alltoallv(
        &self,
        sent: impl Fn(u32) -> u64,
        received: impl Fn(u32) -> u64,
    ) -> Result {
        self.alltoall_by(self.chosen(Collective::Alltoallv, Scattered), sent, received).await
    }

    async fn alltoall_by(
        &self,
        algorithm: Algorithm,
        sent: impl Fn(u32) -> u64,
        received: impl Fn(u32) -> u64,
    ) -> Result {
        match algorithm {
            Pairwise => self.pairwise(sent).await,
            Linear => self.in_batches(self.size, sent, received).await,
            _ => self.in_batches(ALLTOALL_AT_ONCE, sent, received).await,
        }
    }

    /// `divisible` is the number of items if the operation can work on a part of them, and otherwise 0.
    fn by_size_of_reduction(&self, bytes: u64, divisible: u64, short: Algorithm) -> Algorithm {
        if bytes > REDUCE_SHORT && divisible >= Core::of(self.size).size.into() {
            Rabenseifner
        } else {
            short
        }
    }

    pub(crate) async fn reduce(&self, root: u32, bytes: u64, divisible: u64) -> Result {
        match self.chosen(Collective::Reduce, self.by_size_of_reduction(bytes, divisible, Binomial))
        {
            Binomial => self.up_tree(root, |_| bytes).await,
            Linear => self.collect(root, |_| bytes).await,
            _ => {
                let each = bytes.div_ceil(self.size.into());
                self.scatter_by_halving(Blocks::Each(each)).await?;
                self.up_tree(root, |ranks| each * u64::from(ranks)).await
            }
        }
    }

    pub(crate) async fn allreduce(&self, bytes: u64, divisible: u64) -> Result {
        match self.chosen(
            Collective::Allreduce,
            self.by_size_of_reduction(bytes, divisible, RecursiveDoubling),
        ) {
            RecursiveDoubling => self.whole_by_doubling(bytes).await,
            Rabenseifner => {
                let core = Core::of(self.size);
                let place = self.fold_in(&core, bytes).await?;
                let halves_then_doubles = powers(core.size).chain(powers(core.size).rev());
                self.butterfly(&core, place, halves_then_doubles, |_, distance| {
                    bytes.div_ceil(2 * u64::from(distance))
                })
                .await?;
                self.fold_out(&core, bytes).await
            }
            Ring => {
                // Once round to reduce each block, and once to hand it out.
                for _ in 0..2 {
                    self.gather_everywhere(Ring, Blocks::Each(bytes.div_ceil(self.size.into())))
                        .await?;
                }
                Ok(())
            }
            _ => {
                self.up_tree(0, |_| bytes).await?;
                self.down_tree(0, |_| bytes).await
            }
        }
    }

    async fn scatter_by_halving(&self, blocks: Blocks<'_>) -> Result {
        let core = Core::of(self.size);
        let place = self.fold_in(&core, blocks.of(0..self.size)).await?;
        self.butterfly(&core, place, powers(core.size).rev(), |place, distance| {
            blocks.of(core.ranks(place ^ distance, distance))
        })
        .await?;
        self.fold_out(&core, blocks.one(self.own.saturating_sub(1))).await
    }

    /// Each rank gets `each` bytes, unless there are `sums` of their sizes.
    pub(crate) async fn reduce_scatter(
        &self,
        each: u64,
        sums: Option<&[u64]>,
        commutes: bool,
    ) -> Result {
        let blocks = sums.map_or(Blocks::Each(each), Blocks::Sums);
        let by_size = match blocks.of(0..self.size) {
            _ if !commutes => RecursiveDoubling,
            ..REDUCE_SCATTER_LONG => RecursiveHalving,
            _ => Pairwise,
        };
        match self.chosen(Collective::ReduceScatter, by_size) {
            RecursiveHalving => self.scatter_by_halving(blocks).await,
            Pairwise => self.pairwise(|rank| blocks.one(rank)).await,
            _ => self.whole_by_doubling(blocks.of(0..self.size)).await,
        }
    }

    pub(crate) async fn scan(&self, bytes: u64) -> Result {
        for peer in
            powers(self.size).map(|distance| self.own ^ distance).filter(|&peer| peer < self.size)
        {
            self.exchange(peer, bytes, peer).await?;
        }
        Ok(())
    }
}
