//! From the words of a call to values, and to what they point at in the rank's memory.

use std::marker::PhantomData;
use std::{mem, slice};

use raddle_rank_link::Place;

use crate::errors::Result;
use crate::rank::Rank;

/// A longer array is refused, since its count is more likely garbage.
const LONGEST_ARRAY: usize = 1 << 28;

pub(crate) trait Argument: Sized {
    fn from_word(word: u64, rank: &Rank) -> Result<Self>;
}

/// Any bytes are a value of it, and it has no padding.
///
/// # Safety
/// That must be so.
pub(crate) unsafe trait Plain: Copy + Default {}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Argument for $type {
            #[inline(always)]
            fn from_word(word: u64, _: &Rank) -> Result<Self> {
                Ok(word as Self)
            }
        }

        // SAFETY: it is an integer.
        unsafe impl Plain for $type {}
    )*};
}

integers!(u8 i32 u32 i64 u64);

// SAFETY: an array has no padding of its own.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] where [T; N]: Default {}

#[derive(Clone, Copy)]
pub(crate) struct Pointer<T> {
    pub(crate) address: u64,
    target: PhantomData<T>,
}

impl<T> Pointer<T> {
    pub(crate) fn new(address: u64) -> Self {
        Self { address, target: PhantomData }
    }

    pub(crate) fn at(self, index: usize) -> Self {
        Self::new(self.address.wrapping_add((index * size_of::<T>()) as u64))
    }
}

impl<T> Argument for Pointer<T> {
    #[inline(always)]
    fn from_word(word: u64, _: &Rank) -> Result<Self> {
        Ok(Self::new(word))
    }
}

/// A count that is not negative.
pub(crate) fn natural(count: i32, what: &str) -> Result<usize> {
    ensure!(count >= 0, ERR_ARG, "{what} is {count}");
    Ok(count as usize)
}

impl Rank<'_> {
    #[inline]
    fn place<T>(&self, pointer: Pointer<T>) -> Result<Place> {
        ensure!(pointer.address != 0, ERR_ARG, "an argument is a null pointer");
        Ok(Place { rank: self.id, address: pointer.address })
    }

    #[inline]
    pub(crate) fn get<T: Plain>(&self, pointer: Pointer<T>) -> Result<T> {
        let mut value = T::default();
        self.fill(pointer, slice::from_mut(&mut value))?;
        Ok(value)
    }

    #[inline]
    pub(crate) fn set<T: Plain>(&self, pointer: Pointer<T>, value: T) -> Result {
        self.set_all(pointer, &[value])
    }

    pub(crate) fn get_all<T: Plain>(&self, pointer: Pointer<T>, count: usize) -> Result<Vec<T>> {
        ensure!(
            count <= LONGEST_ARRAY,
            ERR_ARG,
            "an array has {count} entries, and the limit is {LONGEST_ARRAY}"
        );
        let mut values = vec![T::default(); count];
        if count > 0 {
            self.fill(pointer, &mut values)?;
        }
        Ok(values)
    }

    #[inline]
    fn fill<T: Plain>(&self, pointer: Pointer<T>, values: &mut [T]) -> Result {
        // SAFETY: any bytes are a `T`.
        let bytes = unsafe {
            slice::from_raw_parts_mut(values.as_mut_ptr().cast(), mem::size_of_val(values))
        };
        Ok(self.world.host.read(self.place(pointer)?, bytes)?)
    }

    #[inline]
    pub(crate) fn set_all<T: Plain>(&self, pointer: Pointer<T>, values: &[T]) -> Result {
        // SAFETY: a `T` has no padding.
        let bytes =
            unsafe { slice::from_raw_parts(values.as_ptr().cast(), mem::size_of_val(values)) };
        if !bytes.is_empty() {
            self.world.host.write(self.place(pointer)?, bytes)?;
        }
        Ok(())
    }

    /// A C string, or its first `limit` bytes.
    pub(crate) fn get_text(&self, pointer: Pointer<u8>, limit: usize) -> Result<Vec<u8>> {
        /// A piece must not reach into the next page.
        const PIECE: u64 = 256;
        let mut text = Vec::new();
        while text.len() < limit && !text.contains(&0) {
            let next = pointer.at(text.len());
            text.extend(self.get_all(next, (PIECE - next.address % PIECE) as usize)?);
        }
        text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(limit).min(limit));
        Ok(text)
    }

    /// Writes as much as fits in `room` with its terminator, and returns that length.
    pub(crate) fn set_text(&self, pointer: Pointer<u8>, text: &[u8], room: usize) -> Result<i32> {
        let text = &text[..text.len().min(room - 1)];
        self.set_all(pointer, &[text, &[0]].concat())?;
        Ok(text.len() as i32)
    }
}
