//! The table's storage: open addressing, with the sets as lists in one vector.
//!
//! A slot holds only the number of its entry. So a new address lands at random in few bytes, and the entries
//! that are used soon after one another lie together.

use crate::Access;

pub(crate) const NO_LINK: u32 = u32::MAX;
const EMPTY: u32 = u32::MAX;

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
    slots: Vec<u32>,
    /// The slot of each entry, to empty it by.
    taken: Vec<u32>,
    entries: Vec<Entry<T>>,
    links: Vec<Link<T>>,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), taken: Vec::new(), entries: Vec::new(), links: Vec::new() }
    }
}

impl<T: Copy> Slots<T> {
    pub(crate) fn capacity(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        2 * self.entries.len() >= self.capacity() || self.links.len() >= self.capacity()
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.taken.drain(..).for_each(|slot| self.slots[slot as usize] = EMPTY);
        self.entries.clear();
        self.links.clear();
    }

    /// Leaves at least `capacity` slots, all empty.
    pub(crate) fn reset(&mut self, capacity: usize) {
        self.clear();
        self.slots.resize(capacity.next_power_of_two(), EMPTY);
    }

    pub(crate) fn entries(&self) -> &[Entry<T>] {
        &self.entries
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
        let mask = self.capacity() - 1;
        // Fibonacci hashing spreads addresses of any stride.
        let mut slot = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> mask.leading_zeros();
        loop {
            let number = self.slots[slot] as usize;
            match self.entries.get(number) {
                Some(entry) if entry.address == address => {
                    return (&mut self.entries[number], &mut self.links);
                }
                Some(_) => slot = (slot + 1) & mask,
                None => break,
            }
        }
        self.slots[slot] = self.entries.len() as u32;
        self.taken.push(slot as u32);
        let entry = Entry { address, leader, set: NO_LINK, access: Access::In };
        (self.entries.push_mut(entry), &mut self.links)
    }
}
