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
//! Balance: a member marks its word `REFILLING` before it takes chunks from the counter or from
//! another member. Those operations acquire and release, so whoever finds the chunks gone sees the
//! mark, and waits for it to go instead of leaving too soon. Nobody waits while marked.
//!
//! Compilers take `lastprivate` values from the chunk that a thread ran last. So the loop's final
//! chunk is in no batch: it goes to the first member that finds nothing else.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::Share;
use crate::os::{AtomicI64, Spinner, rough_nanoseconds};

/// A batch word has the end of its range in these low bits, under the signed number of chunks left.
const END_BITS: u32 = 44;
const ONE_CHUNK: i64 = 1 << END_BITS;
const REFILLING: i64 = i64::MIN;
/// With fewer chunks for each member, the plain counter is quicker. Models need few to stay small.
const FEWEST_CHUNKS_EACH: u64 = if cfg!(test) { 4 } else { 16 };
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
    final_chunk: u64,
    size: u64,
    refilled_at: Option<u64>,
    counter_ran_out: bool,
}

impl<'a> Batcher<'a> {
    /// `None` if the loop has too few chunks to gain from batches, or too many to describe.
    pub fn new(share: Share<'a>, member: usize, chunks: u64) -> Option<Self> {
        (FEWEST_CHUNKS_EACH * share.members() as u64..1 << (END_BITS - 1)).contains(&chunks).then(
            || Self {
                share,
                own: share.batch(member),
                member,
                final_chunk: chunks - 1,
                size: 1,
                refilled_at: None,
                counter_ran_out: false,
            },
        )
    }

    /// A chunk from the member's own batch. After `None`, go on to [`Self::look_further`].
    #[inline]
    pub fn draw(&self) -> Option<u64> {
        if self.size == 1 {
            return None;
        }
        let (end, left) = unpack(self.own.fetch_sub(ONE_CHUNK, Acquire));
        (left > 0).then(|| end - left as u64)
    }

    /// After `None`, or after the final chunk, the member is done.
    pub fn look_further(&mut self) -> Option<u64> {
        self.refill().or_else(|| self.steal()).or_else(|| {
            let taken = &self.share.counter().final_chunk_is_taken;
            (!taken.load(Relaxed) && !taken.swap(true, Relaxed)).then_some(self.final_chunk)
        })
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
        self.counter_ran_out = start + self.size >= self.final_chunk;
        self.keep(start, self.final_chunk.min(start + self.size))
    }

    fn resize(&mut self) {
        let now = rough_nanoseconds();
        let Some(before) = self.refilled_at.replace(now) else { return };
        let wanted = self.size * BATCH_NANOSECONDS / now.wrapping_sub(before).max(1);
        let fair = (self.final_chunk + 1) / (2 * self.share.members() as u64);
        self.size = wanted.min(self.size * MAX_GROWTH).min(fair).clamp(1, MAX_BATCH);
    }

    fn steal(&mut self) -> Option<u64> {
        if !self.share.counter().has_batches.load(Relaxed) {
            return None;
        }
        for victim in (self.member + 1..self.share.members()).chain(0..self.member) {
            let (batch, mut spinner) = (self.share.batch(victim), Spinner::new());
            let mut word = batch.load(Acquire);
            while word == REFILLING {
                spinner.spin_or_nap();
                word = batch.load(Acquire);
            }
            while let (end, left @ 1..) = unpack(word) {
                let stolen = (left as u64).div_ceil(2);
                let rest = pack(end - stolen, left as u64 - stolen);
                self.own.store(REFILLING, Relaxed);
                match batch.compare_exchange(word, rest, AcqRel, Acquire) {
                    Ok(_) => {
                        self.size = stolen;
                        return self.keep(end - stolen, end);
                    }
                    Err(changed) => word = changed,
                }
                self.own.store(0, Relaxed);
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
fn each_chunk_runs_once_and_none_is_left_after_the_final_one() {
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
            let mut ran = Vec::new();
            while ran.last() != Some(&(CHUNKS - 1))
                && let Some(chunk) = batcher.draw().or_else(|| batcher.look_further())
            {
                ran.push(chunk);
            }
            ran
        },
        |_, ran: Vec<Vec<u64>>| {
            let mut all = ran.concat();
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(0..CHUNKS));
        },
    );
}
