//! The shared state of worksharing constructs.
//!
//! Every member knows a loop's bounds, so the shared part starts as zeros and nobody has to set it
//! up or wait for that. Members meet the constructs in the same order, so the `n`th one that each
//! meets takes the `n`th share, with no communication.
//!
//! Shares come in linked blocks. A member steps to the next block under a lock; the first to do so
//! links one, and the last clears the old block for reuse. By then every member has left it, and
//! the lock orders their accesses before the clearing, and the clearing before the next use. With
//! `nowait`, a member can run ahead of the others by any number of constructs.

use std::sync::atomic::Ordering::Relaxed;

use crate::os::{AtomicBool, AtomicI64, AtomicU64};
use crate::turn::Turn;
use crate::{Mutex, Padded, Progress};

const BLOCK_LENGTH: usize = if cfg!(test) { 1 } else { 16 };

/// Hands out the numbers of a loop's chunks.
#[derive(Default)]
pub struct Counter {
    pub(crate) next_chunk: AtomicU64,
    pub(crate) has_batches: AtomicBool,
    pub(crate) final_chunk_is_taken: AtomicBool,
}

impl Counter {
    #[inline]
    pub fn claim(&self) -> u64 {
        self.next_chunk.fetch_add(1, Relaxed)
    }
}

struct Block {
    shares: [(Padded<Counter>, Padded<Turn>); BLOCK_LENGTH],
    /// A row for each member, so that only thieves touch another member's lines.
    batches: Box<[Padded<[AtomicI64; BLOCK_LENGTH]>]>,
}

/// What a few constructs need beyond the counters.
#[derive(Default)]
struct Extras {
    scratch: Option<Vec<Padded<[u8; 128]>>>,
    progress: Option<Box<Progress>>,
}

struct Entry {
    /// Boxed in a vector of one, whose pointer stays usable while the entry moves.
    block: Vec<Block>,
    extras: [Extras; BLOCK_LENGTH],
    next: Option<usize>,
    departed: usize,
}

#[derive(Default)]
struct Ledger {
    entries: Vec<Entry>,
    free: Vec<usize>,
}

/// The shares of one team.
pub struct Shares {
    members: usize,
    ledger: Padded<Mutex<Ledger>>,
}

/// Where one member is in the sequence of shares.
pub struct Position {
    block: *const Block,
    entry: usize,
    passed: u64,
}

/// The state of one construct.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    shares: &'a Shares,
    block: &'a Block,
    entry: usize,
    index: usize,
}

impl Default for Position {
    fn default() -> Self {
        Self { block: std::ptr::null(), entry: 0, passed: 0 }
    }
}

impl Position {
    pub fn passed(&self) -> u64 {
        self.passed
    }
}

impl Shares {
    pub fn new(members: usize) -> Self {
        Self { members, ledger: Padded::default() }
    }

    /// The share of the member's next construct.
    ///
    /// # Safety
    /// `position` must be one of exactly as many as there are members, used with `self` alone. The
    /// share, and all that it gave, must not be used after the next call with that position.
    #[inline]
    pub unsafe fn advance(&self, position: &mut Position) -> Share<'_> {
        let index = (position.passed % BLOCK_LENGTH as u64) as usize;
        if index == 0 {
            self.enter_next_block(position);
        }
        position.passed += 1;
        // SAFETY: the block is cleared only once this position has left it, and freed with `self`.
        Share { shares: self, block: unsafe { &*position.block }, entry: position.entry, index }
    }

    fn enter_next_block(&self, position: &mut Position) {
        self.ledger.with(|ledger| {
            if position.passed > 0 {
                position.entry = ledger.leave(position.entry, self.members);
            } else if ledger.entries.is_empty() {
                ledger.take_free(self.members);
            }
            position.block = ledger.entries[position.entry].block.as_ptr();
        });
    }
}

impl Ledger {
    /// Counts a member out of `entry` and returns the entry after it.
    fn leave(&mut self, entry: usize, members: usize) -> usize {
        let next = self.entries[entry].next.unwrap_or_else(|| self.take_free(members));
        let left = &mut self.entries[entry];
        left.next = Some(next);
        left.departed += 1;
        if left.departed == members {
            // Batches need no clearing: a loop ends with all of them empty.
            left.block[0].shares = Default::default();
            (left.extras, left.next, left.departed) = Default::default();
            self.free.push(entry);
        }
        next
    }

    fn take_free(&mut self, members: usize) -> usize {
        self.free.pop().unwrap_or_else(|| {
            let batches = (0..members).map(|_| Padded::default()).collect();
            let block = vec![Block { shares: Default::default(), batches }];
            self.entries.push(Entry { block, extras: Default::default(), next: None, departed: 0 });
            self.entries.len() - 1
        })
    }
}

impl<'a> Share<'a> {
    #[inline]
    pub fn turn(self) -> &'a Turn {
        &self.block.shares[self.index].1
    }

    /// Zeroed memory that all members of the construct get alike.
    pub fn scratch(self, bytes: usize) -> *mut u8 {
        let zeros = || (0..=bytes / 128).map(|_| Padded([0; 128])).collect();
        self.with_extras(|extras| extras.scratch.get_or_insert_with(zeros).as_mut_ptr().cast())
    }

    pub fn progress(self, slots: usize) -> &'a Progress {
        let create = || Box::new(Progress::new(slots));
        let progress =
            self.with_extras(|extras| &raw const **extras.progress.get_or_insert_with(create));
        // SAFETY: the box is dropped only when the block is cleared, after this member has left.
        unsafe { &*progress }
    }

    #[inline]
    pub fn counter(self) -> &'a Counter {
        &self.block.shares[self.index].0
    }

    #[inline]
    pub(crate) fn batch(self, member: usize) -> &'a AtomicI64 {
        &self.block.batches[member][self.index]
    }

    pub(crate) fn members(self) -> usize {
        self.block.batches.len()
    }

    fn with_extras<R>(self, access: impl FnOnce(&mut Extras) -> R) -> R {
        self.shares.ledger.with(|ledger| access(&mut ledger.entries[self.entry].extras[self.index]))
    }
}

#[test]
fn every_construct_gets_a_fresh_share_that_all_members_agree_on() {
    crate::os::explore(
        2,
        2,
        || Shares::new(2),
        |shares, _| {
            let mut position = Position::default();
            // SAFETY: each of the two members has one position, and drops each share at once.
            [(); 4].map(|()| unsafe { shares.advance(&mut position) }.counter().claim())
        },
        |_, claims| assert!((0..4).all(|n| claims[0][n] + claims[1][n] == 1), "{claims:?}"),
    );
}
