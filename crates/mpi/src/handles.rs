//! Numbered things.

use std::ops::{Index, IndexMut};

/// The bits of one of MPICH's handles that number the object.
const NUMBER: u32 = (1 << 26) - 1;
const IS_ALLOCATED: u32 = 1 << 31;

/// The number that was freed last is used first, so that its memory is still in the cache.
pub(crate) struct Slab<T> {
    items: Vec<Option<T>>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { items: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    #[inline(always)]
    pub(crate) fn insert(&mut self, item: T) -> u32 {
        let number = self.free.pop().unwrap_or_else(|| {
            self.items.push(None);
            self.items.len() as u32 - 1
        });
        // The slot is empty, so there is nothing to drop.
        std::mem::forget(self.items[number as usize].replace(item));
        number
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, number: u32) -> T {
        self.free.push(number);
        self.items[number as usize].take().expect("it is in use")
    }

    pub(crate) fn get(&self, number: u32) -> Option<&T> {
        self.items.get(number as usize)?.as_ref()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.items).filter_map(|(number, item)| Some((number, item.as_ref()?)))
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, number: u32) -> &T {
        self.items[number as usize].as_ref().expect("it is in use")
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline(always)]
    fn index_mut(&mut self, number: u32) -> &mut T {
        self.items[number as usize].as_mut().expect("it is in use")
    }
}

/// The handles of one kind of object, which is known by its null handle.
#[derive(Clone, Copy)]
pub(crate) struct Kind<const NULL: u32>;

impl<const NULL: u32> Kind<NULL> {
    /// The first numbers are those of MPICH's pair datatypes.
    const FIRST: u32 = (NULL | IS_ALLOCATED) + 8;

    pub(crate) fn handle(number: u32) -> crate::errors::Result<u32> {
        ensure!(
            number < NUMBER - 8,
            ERR_OTHER,
            "there are more than {number} objects of one kind; free some"
        );
        Ok(Self::FIRST + number)
    }

    #[inline]
    pub(crate) fn number(handle: u32) -> Option<u32> {
        Some(handle.wrapping_sub(Self::FIRST)).filter(|&number| number < NUMBER - 8)
    }
}

/// A rank's objects of one kind.
pub(crate) struct Table<T, const NULL: u32>(Slab<T>);

impl<T, const NULL: u32> Default for Table<T, NULL> {
    fn default() -> Self {
        Self(Slab::default())
    }
}

impl<T, const NULL: u32> Table<T, NULL> {
    pub(crate) fn insert(&mut self, object: T) -> crate::errors::Result<u32> {
        Kind::<NULL>::handle(self.0.insert(object))
    }

    pub(crate) fn get(&self, handle: u32) -> Option<&T> {
        self.0.get(Kind::<NULL>::number(handle)?)
    }

    pub(crate) fn remove(&mut self, handle: u32) -> Option<T> {
        self.get(handle)?;
        Some(self.0.remove(Kind::<NULL>::number(handle)?))
    }

    pub(crate) fn get_mut(&mut self, handle: u32) -> Option<&mut T> {
        self.0.items.get_mut(Kind::<NULL>::number(handle)? as usize)?.as_mut()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.items.iter().flatten()
    }

    /// Says what is wrong with a handle that names no object.
    pub(crate) fn fault(handle: u32) -> &'static str {
        match handle {
            _ if handle == NULL => "is null",
            _ if Kind::<NULL>::number(handle).is_some() => "has been freed",
            _ => "is not a handle of that kind",
        }
    }
}
