//! Events at fixed times, in a radix heap (Ahuja, Mehlhorn, Orlin and Tarjan, 1990).
//!
//! Times are not negative, so they order as their bits do. A timer lies in the bucket of the highest
//! bit in which its time differs from the last time taken. Equal times thus share a bucket and stay
//! in order, and a whole round of them leaves in one pass.

use std::mem;

const BUCKETS: usize = 64;

pub struct Timers<T> {
    buckets: [Vec<(u64, T)>; BUCKETS],
    /// The earliest time in each bucket.
    earliest: [u64; BUCKETS],
    /// A bit for each bucket that is not empty.
    occupied: u64,
    last_taken: u64,
    /// Empty vectors. Buckets take turns with them, or each would grow to the size of a round.
    spare: Vec<Vec<(u64, T)>>,
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self {
            buckets: std::array::from_fn(|_| Vec::new()),
            earliest: [u64::MAX; BUCKETS],
            occupied: 0,
            last_taken: 0,
            spare: Vec::new(),
        }
    }
}

impl<T: Copy> Timers<T> {
    /// `time` is no earlier than the last one taken.
    #[inline]
    pub fn push(&mut self, time: f64, timer: T) {
        let bits = time.to_bits();
        debug_assert!(time.is_sign_positive() && bits >= self.last_taken);
        let bucket = (u64::BITS - (bits ^ self.last_taken).leading_zeros()) as usize % BUCKETS;
        if self.occupied & (1 << bucket) == 0 {
            self.occupied |= 1 << bucket;
            self.buckets[bucket] = self.spare.pop().unwrap_or_default();
        }
        self.buckets[bucket].push((bits, timer));
        self.earliest[bucket] = self.earliest[bucket].min(bits);
    }

    /// Infinite if there is no timer.
    #[inline]
    pub fn next_time(&self) -> f64 {
        self.earliest
            .get(self.occupied.trailing_zeros() as usize)
            .map_or(f64::INFINITY, |&bits| f64::from_bits(bits))
    }

    /// Takes the timers of the next time, in the order they were pushed. There must be one.
    #[inline]
    pub fn take_next(&mut self, mut ring: impl FnMut(T)) {
        let bucket = self.occupied.trailing_zeros() as usize;
        self.occupied &= self.occupied - 1;
        self.last_taken = mem::replace(&mut self.earliest[bucket], u64::MAX);
        let mut timers = mem::take(&mut self.buckets[bucket]);
        for &(bits, timer) in &timers {
            if bits == self.last_taken {
                ring(timer);
            } else {
                self.push(f64::from_bits(bits), timer);
            }
        }
        timers.clear();
        self.spare.push(timers);
    }
}
