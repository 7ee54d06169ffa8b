//! Numbered things.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use raddle_mpi_table::handles::Object;

use crate::errors::{Error, Result};
use crate::observer::{Blame, Event};
use crate::rank::{Objects, Rank};

/// The bits of one of MPICH's handles that number the object.
const NUMBER: u32 = (1 << 26) - 1;
const IS_ALLOCATED: u32 = 1 << 31;
/// How many numbers rest before one is used again.
const REST: usize = 256;

/// The number that was freed last is used first, so that its memory is still in the cache.
pub(crate) struct Slab<T> {
    items: Vec<Option<T>>,
    free: Vec<u32>,
    resting: VecDeque<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { items: Vec::new(), free: Vec::new(), resting: VecDeque::new() }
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

    /// If it `rests`, the number is not soon used again, so that a stale handle is seen to be one.
    #[inline(always)]
    pub(crate) fn retire(&mut self, number: u32, rests: bool) -> T {
        if !rests {
            return self.remove(number);
        }
        self.resting.push_back(number);
        if self.resting.len() > REST {
            self.free.extend(self.resting.pop_front());
        }
        self.items[number as usize].take().expect("it is in use")
    }

    /// That of the next item.
    #[inline(always)]
    pub(crate) fn next_number(&self) -> u32 {
        self.free.last().copied().unwrap_or(self.items.len() as u32)
    }

    pub(crate) fn get(&self, number: u32) -> Option<&T> {
        self.items.get(number as usize)?.as_ref()
    }

    pub(crate) fn get_mut(&mut self, number: u32) -> Option<&mut T> {
        self.items.get_mut(number as usize)?.as_mut()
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

    pub(crate) fn handle(number: u32) -> Result<u32> {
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
    pub(crate) fn insert(&mut self, object: T) -> Result<u32> {
        Kind::<NULL>::handle(self.0.insert(object))
    }

    pub(crate) fn get(&self, handle: u32) -> Option<&T> {
        self.0.get(Kind::<NULL>::number(handle)?)
    }

    pub(crate) fn get_mut(&mut self, handle: u32) -> Option<&mut T> {
        self.0.get_mut(Kind::<NULL>::number(handle)?)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.items.iter().flatten()
    }

    /// For a handle that names no object.
    #[cold]
    pub(crate) fn fault(class: i32, noun: &str, handle: u32) -> Error {
        let fault = match handle {
            _ if handle == NULL => "is null",
            _ if Kind::<NULL>::number(handle).is_some() => "has been freed",
            _ => "is not a handle of that kind",
        };
        Error::new(class, format_args!("the {noun} {fault}")).blaming(Blame::Handle(handle))
    }
}

type Shelf<T, const NULL: u32> = fn(&mut Objects) -> &mut Table<T, NULL>;

impl Rank {
    /// For an object that the program must free.
    pub(crate) fn register<T, const NULL: u32>(
        &self,
        kind: Object,
        table: Shelf<T, NULL>,
        object: T,
    ) -> Result<u32> {
        table(&mut self.objects())
            .insert(object)
            .inspect(|&handle| self.notice(|| Event::Made(kind, handle)))
    }

    pub(crate) fn unregister<T, const NULL: u32>(
        &self,
        table: Shelf<T, NULL>,
        handle: u32,
    ) -> Option<T> {
        let mut objects = self.objects();
        let table = table(&mut objects);
        table.get(handle)?;
        self.notice(|| Event::Freed(handle));
        Some(table.0.retire(Kind::<NULL>::number(handle)?, self.world.steering.is_some()))
    }
}
