//! A four-way min-heap whose items can be moved or removed.

use crate::NONE;

const WAYS: usize = 4;

/// Items are indices into `places`, which holds where each one is in its heap, or `NONE`. Heaps with
/// no item in common may share it.
#[derive(Default)]
pub struct Heap {
    entries: Vec<(f64, u32)>,
}

impl Heap {
    /// Infinite if the heap is empty.
    #[inline]
    pub fn least_key(&self) -> f64 {
        self.entries.first().map_or(f64::INFINITY, |entry| entry.0)
    }

    /// Inserts the item, or changes its key.
    #[inline]
    pub fn set(&mut self, item: u32, key: f64, places: &mut [u32]) {
        match places[item as usize] {
            NONE => {
                self.entries.push((key, item));
                self.sift_up(self.entries.len() - 1, (key, item), places);
            }
            place => self.replace(place as usize, (key, item), places),
        }
    }

    /// Does nothing if the item is in no heap.
    #[inline]
    pub fn remove(&mut self, item: u32, places: &mut [u32]) {
        let place = std::mem::replace(&mut places[item as usize], NONE);
        if place != NONE
            && let Some(last) = self.entries.pop()
            && last.1 != item
        {
            self.replace(place as usize, last, places);
        }
    }

    /// Removes the items with keys up to `limit`, in no particular order.
    #[inline]
    pub fn take_through(&mut self, limit: f64, places: &mut [u32], mut take: impl FnMut(u32)) {
        let many = self.entries.len() / 16;
        if many > 0 && self.count_through(limit, 0, many + 1) > many {
            return self.sweep_through(limit, places, take);
        }
        while let Some(&(key, item)) = self.entries.first()
            && key <= limit
        {
            self.remove(item, places);
            take(item);
        }
    }

    /// Counts keys up to `limit` at and below `place`, and stops at `enough`.
    fn count_through(&self, limit: f64, place: usize, enough: usize) -> usize {
        if enough == 0 || self.entries.get(place).is_none_or(|entry| entry.0 > limit) {
            return 0;
        }
        (1..=WAYS).fold(1, |count, child| {
            count + self.count_through(limit, place * WAYS + child, enough - count)
        })
    }

    fn sweep_through(&mut self, limit: f64, places: &mut [u32], mut take: impl FnMut(u32)) {
        let mut kept = 0;
        for place in 0..self.entries.len() {
            let (key, item) = self.entries[place];
            if key <= limit {
                places[item as usize] = NONE;
                take(item);
            } else {
                self.sift_up(kept, (key, item), places);
                kept += 1;
            }
        }
        self.entries.truncate(kept);
    }

    #[inline]
    fn replace(&mut self, place: usize, entry: (f64, u32), places: &mut [u32]) {
        if entry.0 < self.entries[place].0 {
            self.sift_up(place, entry, places);
        } else {
            self.sift_down(place, entry, places);
        }
    }

    #[inline]
    fn sift_up(&mut self, mut place: usize, entry: (f64, u32), places: &mut [u32]) {
        while place > 0 && entry.0 < self.entries[(place - 1) / WAYS].0 {
            self.put(place, self.entries[(place - 1) / WAYS], places);
            place = (place - 1) / WAYS;
        }
        self.put(place, entry, places);
    }

    fn sift_down(&mut self, mut place: usize, entry: (f64, u32), places: &mut [u32]) {
        loop {
            let first_child = place * WAYS + 1;
            let mut least = (entry.0, place);
            for (child, &(key, _)) in self.entries.iter().enumerate().skip(first_child).take(WAYS) {
                least = std::hint::select_unpredictable(key < least.0, (key, child), least);
            }
            if least.1 == place {
                return self.put(place, entry, places);
            }
            self.put(place, self.entries[least.1], places);
            place = least.1;
        }
    }

    #[inline]
    fn put(&mut self, place: usize, entry: (f64, u32), places: &mut [u32]) {
        self.entries[place] = entry;
        places[entry.1 as usize] = place as u32;
    }
}
