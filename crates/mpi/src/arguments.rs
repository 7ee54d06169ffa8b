//! From the words of a call to values, and to what they point at in the rank's memory.

use std::marker::PhantomData;
use std::{mem, slice};

use raddle_mpi_table::constants::UNDEFINED;
use raddle_mpi_table::handles::Object;
use raddle_mpi_table::{Abi, Meaning, Parameter};
use raddle_rank_link::Place;

use crate::errors::Result;
use crate::rank::Rank;

/// A longer array is refused, since its count is more likely garbage.
const LONGEST_ARRAY: usize = 1 << 28;

pub(crate) trait Argument: Sized {
    /// The word has MPICH's constants and handles.
    fn from_word(word: u64, rank: &Rank) -> Result<Self>;

    #[inline(always)]
    fn bind(word: u64, parameter: Parameter, rank: &Rank) -> Result<Self> {
        let is_narrow = parameter.meaning == Meaning::Count && !rank.is_large.get();
        Self::from_word(if is_narrow { word as i32 as u64 } else { word }, rank)
    }
}

/// Any bytes are a value of it, and it has no padding.
///
/// # Safety
/// That must be so.
pub(crate) unsafe trait Plain: Copy + Default {
    fn to_word(self) -> u64 {
        unreachable!("only integers differ between ABIs")
    }

    fn of_word(_: u64) -> Self {
        unreachable!("only integers differ between ABIs")
    }
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Argument for $type {
            #[inline(always)]
            fn from_word(word: u64, _: &Rank) -> Result<Self> {
                Ok(word as Self)
            }
        }

        // SAFETY: it is an integer.
        unsafe impl Plain for $type {
            fn to_word(self) -> u64 {
                self as u64
            }

            fn of_word(word: u64) -> Self {
                word as Self
            }
        }
    )*};
}

integers!(u8 i32 u32 i64 u64);

// SAFETY: an array has no padding of its own.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] where [T; N]: Default {}

#[derive(Clone, Copy)]
pub(crate) struct Pointer<T> {
    pub(crate) address: u64,
    /// Unless it is plain, the program has each value in another form than `T`: a handle as a pointer,
    /// and anything else as an `int`.
    meaning: Meaning,
    target: PhantomData<T>,
}

impl<T> Pointer<T> {
    pub(crate) fn new(address: u64) -> Self {
        Self { address, meaning: Meaning::Plain, target: PhantomData }
    }

    pub(crate) fn at(self, index: usize) -> Self {
        let bytes = match self.meaning {
            Meaning::Plain => size_of::<T>(),
            Meaning::Handle(_) => 8,
            Meaning::Count | Meaning::Named(_) => 4,
        };
        Self { address: self.address.wrapping_add((index * bytes) as u64), ..self }
    }
}

impl<T> Argument for Pointer<T> {
    fn from_word(word: u64, _: &Rank) -> Result<Self> {
        Ok(Self::new(word))
    }

    #[inline(always)]
    fn bind(word: u64, parameter: Parameter, rank: &Rank) -> Result<Self> {
        let differs = match parameter.meaning {
            _ if parameter.is_value => false,
            Meaning::Count => !rank.is_large.get(),
            Meaning::Handle(Object::File) => true,
            _ => rank.abi.get() != Abi::Mpich,
        };
        Ok(Self {
            meaning: if differs { parameter.meaning } else { Meaning::Plain },
            ..Self::new(word)
        })
    }
}

/// A number of items or of requests, whose error has a class of its own.
#[inline(always)]
pub(crate) fn count_of(count: i64) -> Result<usize> {
    ensure!(count >= 0, ERR_COUNT, "the count is {count}");
    Ok(count as usize)
}

/// Any other number that must not be negative.
pub(crate) fn natural(count: impl Into<i64>, what: &str) -> Result<usize> {
    let count = count.into();
    ensure!(count >= 0, ERR_ARG, "{what} is {count}");
    Ok(count as usize)
}

impl Rank {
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
        if pointer.meaning != Meaning::Plain {
            let words = self.get_foreign(pointer.address, pointer.meaning, values.len())?;
            values.iter_mut().zip(words).for_each(|(value, word)| *value = T::of_word(word));
            return Ok(());
        }
        // SAFETY: any bytes are a `T`.
        let bytes = unsafe {
            slice::from_raw_parts_mut(values.as_mut_ptr().cast(), mem::size_of_val(values))
        };
        Ok(self.world.host.read(self.place(pointer)?, bytes)?)
    }

    #[inline]
    pub(crate) fn set_all<T: Plain>(&self, pointer: Pointer<T>, values: &[T]) -> Result {
        if pointer.meaning != Meaning::Plain {
            let words = values.iter().map(|value| value.to_word()).collect();
            return self.set_foreign(pointer.address, pointer.meaning, words);
        }
        // SAFETY: a `T` has no padding.
        let bytes =
            unsafe { slice::from_raw_parts(values.as_ptr().cast(), mem::size_of_val(values)) };
        if !bytes.is_empty() {
            self.world.host.write(self.place(pointer)?, bytes)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn get_foreign(&self, address: u64, meaning: Meaning, count: usize) -> Result<Vec<u64>> {
        let mut words = match meaning {
            Meaning::Handle(_) => self.get_all(Pointer::new(address), count)?,
            _ => self
                .get_all(Pointer::<i32>::new(address), count)?
                .into_iter()
                .map(i32::to_word)
                .collect(),
        };
        words.iter_mut().for_each(|word| *word = self.inward(meaning, *word));
        Ok(words)
    }

    /// A count that is too large for an `int` is undefined.
    #[inline(never)]
    fn set_foreign(&self, address: u64, meaning: Meaning, mut words: Vec<u64>) -> Result {
        words.iter_mut().for_each(|word| *word = self.outward(meaning, *word));
        let narrow = |&word: &u64| match meaning {
            Meaning::Count => i32::try_from(word as i64).unwrap_or(UNDEFINED),
            _ => word as i32,
        };
        match meaning {
            Meaning::Handle(_) => self.set_all(Pointer::new(address), &words),
            _ => self.set_all(Pointer::new(address), &words.iter().map(narrow).collect::<Vec<_>>()),
        }
    }

    /// One of the limits that differ between ABIs.
    pub(crate) fn limit(&self, limits: [usize; 3]) -> usize {
        limits[self.abi.get() as usize]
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
