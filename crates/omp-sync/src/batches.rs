//! Handing out the chunks of a nonmonotonic dynamic loop.
//!
//! Chunks leave a shared counter in order. While they are slow, a member takes one at a time, so a
//! loop sorted by cost runs as its author planned. Quick ones it takes in batches, which it keeps
//! in a word of its own and draws from without a cache miss. Once the counter has run out, idle
//! members steal the upper half of a batch, so a slow chunk never holds others hostage.
//!
//! Exactly once: the counter gives disjoint ranges. A batch word describes its range in full, and
//! both drawing and stealing are read-modify-writes of it, so each removes chunks that were still
//! there. Only the owner fills the word, when it is empty, and thieves leave an empty word alone.
//! A member stops only when its own word is empty, so no chunk is left.
//!
//! Balance: a member marks its word `REFILLING` before it takes a batch from the counter. The
//! counter's acquire and release show that mark to whoever finds the counter run out, and a thief
//! waits for the mark to go instead of leaving too soon.
//!
//! Compilers take `lastprivate` values from the chunk that a thread ran last. So whoever draws the
//! loop's final chunk puts it aside until nothing else is left.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use crate::Share;
use crate::os::{AtomicI64, Spinner, rough_nanoseconds};

/// A batch word has the end of its range in these low bits, under the signed number of chunks left.
const END_BITS: u32 = 44;
const ONE_CHUNK: i64 = 1 << END_BITS;
const REFILLING: i64 = i64::MIN;
const MAX_BATCH: u64 = 1 << 18;
/// Batches aim to last this long, which makes the counter's cache miss negligible.
const BATCH_NANOSECONDS: u64 = 20_000;
/// One quick batch says little about the next, so growth is limited.
const MAX_GROWTH: u64 = 32;

/// One member's part in one loop.
pub struct Batcher<'a> {
    share: Share<'a>,
    own: &'a AtomicI64,
    member: usize,
    chunks: u64,
    size: u64,
    refilled_at: Option<u64>,
    counter_ran_out: bool,
    owes_final_chunk: bool,
    finished: bool,
}

impl<'a> Batcher<'a> {
    /// `None` if the loop has too few chunks to gain from batches, or too many to describe.
    pub fn new(share: Share<'a>, member: usize, chunks: u64) -> Option<Self> {
        (4 * share.members() as u64..1 << (END_BITS - 1)).contains(&chunks).then(|| Self {
            share,
            own: share.batch(member),
            member,
            chunks,
            size: 1,
            refilled_at: None,
            counter_ran_out: false,
            owes_final_chunk: false,
            finished: false,
        })
    }

    /// A chunk from the member's own batch. Any result but a chunk before the final one must go
    /// through [`Self::settle`].
    #[inline]
    pub fn draw(&self) -> Option<u64> {
        if self.size == 1 {
            return None;
        }
        let (end, left) = unpack(self.own.fetch_sub(ONE_CHUNK, Relaxed));
        (left > 0).then(|| end - left as u64)
    }

    /// The chunk to run after `drawn` came out, or `None` when the member is done.
    pub fn settle(&mut self, mut drawn: Option<u64>) -> Option<u64> {
        while !self.finished {
            match drawn {
                Some(chunk) if chunk + 1 != self.chunks => return drawn,
                Some(_) => self.owes_final_chunk = true,
                None => {}
            }
            drawn = self.refill().or_else(|| self.steal());
            self.finished = drawn.is_none();
        }
        // Failed draws count the word down, and it outlives the loop.
        self.own.store(0, Relaxed);
        std::mem::take(&mut self.owes_final_chunk).then(|| self.chunks - 1)
    }

    fn refill(&mut self) -> Option<u64> {
        if self.counter_ran_out {
            return None;
        }
        self.resize();
        let counter = self.share.counter();
        if self.size > 1 {
            self.own.store(REFILLING, Relaxed);
            counter.has_batches.store(true, Relaxed);
        }
        let start = counter.next_chunk.fetch_add(self.size, AcqRel);
        self.counter_ran_out = start + self.size >= self.chunks;
        self.keep(start, self.chunks.min(start + self.size))
    }

    fn resize(&mut self) {
        let now = rough_nanoseconds();
        let Some(before) = self.refilled_at.replace(now) else { return };
        let wanted = self.size * BATCH_NANOSECONDS / now.wrapping_sub(before).max(1);
        let fair = self.chunks / (2 * self.share.members() as u64);
        self.size = wanted.min(self.size * MAX_GROWTH).min(fair).clamp(1, MAX_BATCH);
    }

    fn steal(&mut self) -> Option<u64> {
        if !self.share.counter().has_batches.load(Relaxed) {
            return None;
        }
        for victim in (self.member + 1..self.share.members()).chain(0..self.member) {
            let (batch, mut spinner) = (self.share.batch(victim), Spinner::new());
            let mut word = batch.load(Relaxed);
            while word == REFILLING {
                spinner.spin_or_nap();
                word = batch.load(Relaxed);
            }
            while let (end, left @ 1..) = unpack(word) {
                let stolen = (left as u64).div_ceil(2);
                let rest = pack(end - stolen, left as u64 - stolen);
                match batch.compare_exchange(word, rest, Relaxed, Relaxed) {
                    Ok(_) => {
                        self.size = stolen;
                        return self.keep(end - stolen, end);
                    }
                    Err(changed) => word = changed,
                }
            }
        }
        None
    }

    /// Returns the first chunk of a range and makes the rest this member's batch.
    fn keep(&self, start: u64, end: u64) -> Option<u64> {
        self.own.store(pack(end, end.saturating_sub(start + 1)), Relaxed);
        (start < end).then_some(start)
    }
}

fn pack(end: u64, left: u64) -> i64 {
    (left << END_BITS | end) as i64
}

fn unpack(word: i64) -> (u64, i64) {
    ((word & (ONE_CHUNK - 1)) as u64, word >> END_BITS)
}

#[test]
fn each_chunk_runs_once_and_the_final_one_last() {
    // Enough for a batch that a thief takes only part of.
    const CHUNKS: u64 = 12;
    crate::os::explore(
        2,
        2,
        || crate::Shares::new(2),
        |shares, member| {
            // SAFETY: each of the two members has one position, and takes one share.
            let share = unsafe { shares.advance(&mut crate::Position::default()) };
            let mut batcher = Batcher::new(share, member, CHUNKS).unwrap();
            std::iter::from_fn(|| batcher.settle(batcher.draw())).collect()
        },
        |_, ran: Vec<Vec<u64>>| {
            assert!(ran.iter().any(|chunks| chunks.last() == Some(&(CHUNKS - 1))), "{ran:?}");
            let mut all = ran.concat();
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(0..CHUNKS));
        },
    );
}
