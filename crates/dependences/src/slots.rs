//! The table's storage: open addressing, with the sets as lists in one vector.

use crate::Access;

pub(crate) const NO_LINK: u32 = u32::MAX;

/// A task, and the next link of its list.
pub(crate) type Link<T> = (T, u32);

#[derive(Clone, Copy)]
pub(crate) struct Entry<T> {
    pub(crate) address: usize,
    /// The task that the set follows.
    pub(crate) leader: Option<T>,
    /// The link of the newest member.
    pub(crate) set: u32,
    pub(crate) access: Access,
    /// The slot is empty unless this is the table's.
    pub(crate) epoch: u16,
}

impl<T: Copy> Entry<T> {
    #[inline]
    pub(crate) fn members(&self, links: &[Link<T>]) -> impl Iterator<Item = T> {
        let link = |index: u32| links.get(index as usize);
        std::iter::successors(link(self.set), move |(_, next)| link(*next)).map(|link| link.0)
    }

    /// The tasks that come after all others of this address.
    #[inline]
    pub(crate) fn latest(&self, links: &[Link<T>]) -> impl Iterator<Item = T> {
        self.members(links).chain(self.leader.filter(|_| self.set == NO_LINK))
    }

    #[inline]
    pub(crate) fn admit(&mut self, task: T, links: &mut Vec<Link<T>>) {
        links.push((task, self.set));
        self.set = links.len() as u32 - 1;
    }
}

pub(crate) struct Slots<T> {
    /// None, or a power of two.
    entries: Vec<Entry<T>>,
    links: Vec<Link<T>>,
    used: usize,
    epoch: u16,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), links: Vec::new(), used: 0, epoch: 1 }
    }
}

impl<T: Copy> Slots<T> {
    pub(crate) fn capacity(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        2 * self.used >= self.capacity() || self.links.len() >= self.capacity()
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.links.clear();
        self.used = 0;
        self.epoch = self.epoch.checked_add(1).unwrap_or_else(|| {
            self.entries.iter_mut().for_each(|entry| entry.epoch = 0);
            1
        });
    }

    /// Leaves at least `capacity` slots, all empty.
    pub(crate) fn reset(&mut self, capacity: usize) {
        self.clear();
        let empty = Entry { address: 0, leader: None, set: NO_LINK, access: Access::In, epoch: 0 };
        self.entries.resize(capacity.next_power_of_two(), empty);
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry<T>> {
        self.entries.iter().filter(|entry| entry.epoch == self.epoch)
    }

    pub(crate) fn links(&self) -> &[Link<T>] {
        &self.links
    }

    /// The entry of `address`, which starts with `leader` if it is new. The table must not be full.
    #[inline(always)]
    pub(crate) fn entry(
        &mut self,
        address: usize,
        leader: Option<T>,
    ) -> (&mut Entry<T>, &mut Vec<Link<T>>) {
        let (mask, epoch) = (self.capacity() - 1, self.epoch);
        // Fibonacci hashing spreads addresses of any stride.
        let mut index = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> mask.leading_zeros();
        while self.entries[index].epoch == epoch && self.entries[index].address != address {
            index = (index + 1) & mask;
        }
        let entry = &mut self.entries[index];
        if entry.epoch != epoch {
            *entry = Entry { address, leader, set: NO_LINK, access: Access::In, epoch };
            self.used += 1;
        }
        (entry, &mut self.links)
    }
}
