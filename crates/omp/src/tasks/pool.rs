//! Memory for tasks. Each thread has shelves of free blocks, and trades batches with one depot.
//!
//! A block goes to the shelf of whichever thread frees it. Shelves are arrays rather than lists, so
//! that blocks which another CPU has touched can be fetched before they are needed. The memory is
//! never given back, as gates require; the throttle bounds it.

use std::alloc::{self, Layout};
use std::cell::Cell;

use raddle_omp_sync::{Gate, Mutex};

use crate::{Thread, arch, message};

const SMALLEST: usize = 64;
const TWO_LINES: usize = 2 * SMALLEST;
pub(crate) const LARGEST: usize = 64 << 10;
/// Its blocks are only ever gates. Zeros are a new one.
pub(crate) const GATES: usize = shelf_for(LARGEST) + 1;
const SHELVES: usize = GATES + 1;
/// In blocks, and in bytes.
const BATCH: usize = 64;
const LARGEST_BATCH: usize = 256 << 10;
const PREFETCH_DISTANCE: usize = 4;

pub(crate) static DEPOT: Mutex<[Vec<usize>; SHELVES]> = Mutex::new([const { Vec::new() }; SHELVES]);

#[inline]
pub(crate) const fn shelf_for(bytes: usize) -> usize {
    (usize::BITS - ((bytes - 1) / SMALLEST).leading_zeros()) as usize
}

#[inline(always)]
fn block_size(index: usize) -> usize {
    if index == GATES { size_of::<Gate>() } else { SMALLEST << index }
}

#[inline(always)]
fn batch(index: usize) -> usize {
    BATCH.min(LARGEST_BATCH / block_size(index))
}

pub(crate) struct Pool([Shelf; SHELVES]);

struct Shelf {
    count: Cell<usize>,
    blocks: [Cell<usize>; 2 * BATCH],
}

impl Pool {
    pub(crate) fn new() -> Self {
        Self(std::array::from_fn(|_| Shelf {
            count: 0.into(),
            blocks: [const { Cell::new(0) }; _],
        }))
    }

    #[inline]
    pub(crate) fn current() -> &'static Self {
        &Thread::current().pool
    }

    /// The common sizes get branches of their own, which the CPU predicts. Were the shelf computed,
    /// each use of the pool would wait for the one before.
    #[inline(always)]
    pub(crate) fn take_for(&self, bytes: usize) -> usize {
        match bytes {
            ..=SMALLEST => self.take(0),
            _ if bytes <= TWO_LINES => self.take(1),
            _ => self.take_large(bytes),
        }
    }

    #[inline(always)]
    pub(crate) fn give_for(&self, bytes: usize, block: usize) {
        match bytes {
            ..=SMALLEST => self.give(0, block),
            _ if bytes <= TWO_LINES => self.give(1, block),
            _ => self.give_large(bytes, block),
        }
    }

    #[inline(never)]
    fn take_large(&self, bytes: usize) -> usize {
        self.take(shelf_for(bytes))
    }

    #[inline(never)]
    fn give_large(&self, bytes: usize, block: usize) {
        self.give(shelf_for(bytes), block);
    }

    #[inline(always)]
    pub(crate) fn take(&self, index: usize) -> usize {
        let shelf = &self.0[index];
        if shelf.count.get() == 0 {
            shelf.refill(index);
        }
        let last = shelf.count.get() - 1;
        shelf.count.set(last);
        let soon = shelf.block(last.wrapping_sub(PREFETCH_DISTANCE)).get();
        if last >= PREFETCH_DISTANCE {
            prefetch(soon, index);
        }
        shelf.block(last).get()
    }

    #[inline(always)]
    pub(crate) fn give(&self, index: usize, block: usize) {
        let shelf = &self.0[index];
        if shelf.count.get() == 2 * batch(index) {
            shelf.spill(index, batch(index));
        }
        shelf.block(shelf.count.replace(shelf.count.get() + 1)).set(block);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let stocked = self.0.iter().enumerate().filter(|(_, shelf)| shelf.count.get() > 0);
        stocked.for_each(|(index, shelf)| shelf.spill(index, 0));
    }
}

impl Shelf {
    #[inline(always)]
    fn block(&self, position: usize) -> &Cell<usize> {
        &self.blocks[position % (2 * BATCH)]
    }

    #[cold]
    fn refill(&self, index: usize) {
        let stock = |blocks: &mut dyn Iterator<Item = usize>| {
            self.count
                .set(self.blocks.iter().zip(blocks).map(|(slot, block)| slot.set(block)).count());
        };
        DEPOT.with(|depot| {
            stock(&mut depot[index].drain(depot[index].len().saturating_sub(batch(index))..))
        });
        if self.count.get() == 0 {
            let (size, bytes) = (block_size(index), batch(index) * block_size(index));
            let start =
                allocate(Layout::from_size_align(bytes, align_of::<Gate>()).expect("it is small"));
            if index == GATES {
                // SAFETY: the memory is ours.
                unsafe { (start as *mut u8).write_bytes(0, bytes) };
            }
            stock(&mut (start..start + bytes).step_by(size).rev());
        }
        let first = self.blocks[..self.count.get()].iter().rev().take(PREFETCH_DISTANCE);
        first.for_each(|block| prefetch(block.get(), index));
    }

    #[cold]
    fn spill(&self, index: usize, kept: usize) {
        let surplus = &self.blocks[kept..self.count.replace(kept)];
        DEPOT.with(|depot| depot[index].extend(surplus.iter().map(Cell::get)));
    }
}

#[inline(always)]
fn prefetch(block: usize, index: usize) {
    arch::prefetch_for_writing(block);
    if index != 0 && index != GATES {
        arch::prefetch_for_writing(block + SMALLEST);
    }
}

pub(crate) fn allocate(layout: Layout) -> usize {
    // SAFETY: no caller asks for zero bytes.
    match unsafe { alloc::alloc(layout) } as usize {
        0 => message::stop(1, format!("no memory is left for a task ({} bytes)", layout.size())),
        address => address,
    }
}
