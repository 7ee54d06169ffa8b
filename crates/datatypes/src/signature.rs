//! Comparing the basic datatypes in two buffers, in time that does not grow with their length.

use std::fmt;

use raddle_mpi_table::datatypes::{Element, PREDEFINED, Predefined};

use crate::Datatype;

/// A basic datatype. Those that differ only in name, such as `MPI_INT` and `MPI_INT32_T`, are equal.
#[derive(Clone, Copy, Debug)]
pub struct Letter {
    /// Positions among the predefined datatypes.
    name: u8,
    first_alike: u8,
}

const BYTE: u8 = 12;
const PACKED: u8 = 14;

impl Letter {
    /// It agrees with any.
    pub const UNKNOWN: Self = Self { name: PACKED, first_alike: PACKED };

    pub(crate) fn of(element: Element) -> Self {
        let plain = |element| match element {
            Element::Long(true) => Element::Signed(8),
            Element::Long(false) => Element::Unsigned(8),
            other => other,
        };
        let is_alike =
            |kind| matches!(kind, Predefined::Basic(other) if plain(other) == plain(element));
        let first =
            PREDEFINED.iter().position(|entry| is_alike(entry.1)).expect("it is predefined") as u8;
        Self { name: first, first_alike: first }
    }

    /// It differs for letters that are not equal.
    pub fn number(self) -> u8 {
        self.first_alike
    }

    pub fn bytes(self) -> u64 {
        match PREDEFINED[self.name as usize].1 {
            Predefined::Basic(element) => element.bytes().into(),
            _ => unreachable!("it is basic"),
        }
    }

    pub fn is_byte(self) -> bool {
        self.first_alike == BYTE
    }
}

impl Default for Letter {
    fn default() -> Self {
        Self::UNKNOWN
    }
}

impl PartialEq for Letter {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.first_alike == other.first_alike
    }
}

impl fmt::Display for Letter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "MPI_{}", PREDEFINED[self.name as usize].0.name)
    }
}

/// A hash of a row of bytes' letters: a polynomial modulo a prime, and the power that follows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Print(u64, u64);

impl Print {
    const EMPTY: Self = Self(0, 1);
    const PRIME: u128 = (1 << 61) - 1;

    fn then(self, next: Self) -> Self {
        let times = |a: u64, b: u64, plus: u64| {
            ((u128::from(a) * u128::from(b) + u128::from(plus)) % Self::PRIME) as u64
        };
        Self(times(self.0, next.1, next.0), times(self.1, next.1, 0))
    }

    fn repeated(self, count: u64) -> Self {
        (0..count.checked_ilog2().map_or(0, |top| top + 1)).rev().fold(Self::EMPTY, |half, bit| {
            half.then(half).then(if count >> bit & 1 == 1 { self } else { Self::EMPTY })
        })
    }
}

/// The letters of a row of items.
#[derive(Clone, Copy)]
pub enum Typing<'a> {
    Uniform(Letter),
    Mixed(&'a Datatype),
}

pub struct Difference {
    pub byte: u64,
    pub letters: [Letter; 2],
}

impl Datatype {
    /// Has messages call it by the name at this position among the predefined datatypes.
    pub fn named(mut self, position: usize) -> Self {
        if let (Some(letter), Predefined::Basic(_)) = (&mut self.letter, PREDEFINED[position].1) {
            letter.name = position as u8;
        }
        self
    }

    #[inline]
    pub fn typing(&self) -> Typing<'_> {
        self.letter.map_or(Typing::Mixed(self), Typing::Uniform)
    }

    fn round_print(&self) -> Print {
        *self.print.get_or_init(|| {
            let prints = self
                .blocks
                .iter()
                .map(|block| block.inner.typing().print(block.count * block.inner.size()));
            prints.fold(Print::EMPTY, Print::then)
        })
    }

    /// How many whole rounds of its blocks the first `bytes` hold, and then how much of each block.
    fn cut(&self, bytes: u64) -> (u64, impl Iterator<Item = (Typing<'_>, u64)>) {
        let each = self.size() / self.repeats;
        let mut rest = bytes % each;
        let parts = self.blocks.iter().map_while(move |block| {
            let part = rest.min(block.count * block.inner.size());
            rest -= part;
            (part > 0).then(|| (block.inner.typing(), part))
        });
        (bytes / each, parts)
    }
}

impl Typing<'_> {
    /// In the first `bytes`. Data that is all `MPI_BYTE` or `MPI_PACKED` agrees with any.
    #[inline]
    pub fn difference(self, other: Typing, bytes: u64) -> Option<Difference> {
        match (self, other) {
            (Self::Uniform(one), Typing::Uniform(other)) if one == other => None,
            _ => self.search(other, bytes),
        }
    }

    fn search(self, other: Typing, bytes: u64) -> Option<Difference> {
        let is_untyped = |typing: Typing| {
            matches!(typing, Typing::Uniform(Letter { first_alike: BYTE | PACKED, .. }))
        };
        let is_same = matches!((self, other), (Self::Mixed(one), Typing::Mixed(other)) if one.round_print() == other.round_print());
        if is_same
            || is_untyped(self)
            || is_untyped(other)
            || self.print(bytes) == other.print(bytes)
        {
            return None;
        }
        let (mut agreeing, mut differing) = (0, bytes);
        while agreeing + 1 < differing {
            let middle = agreeing.midpoint(differing);
            *(if self.print(middle) == other.print(middle) {
                &mut agreeing
            } else {
                &mut differing
            }) = middle;
        }
        Some(Difference {
            byte: agreeing,
            letters: [self.last_of(differing), other.last_of(differing)],
        })
    }

    fn print(self, bytes: u64) -> Print {
        match self {
            Self::Uniform(letter) => {
                Print(u64::from(letter.first_alike) + 1, 0x0123_4567_89ab_cdef).repeated(bytes)
            }
            Self::Mixed(datatype) => {
                let (rounds, parts) = datatype.cut(bytes);
                let prints = parts.map(|(typing, part)| typing.print(part));
                prints.fold(datatype.round_print().repeated(rounds), Print::then)
            }
        }
    }

    /// The letter of the last of the first `bytes`.
    fn last_of(self, bytes: u64) -> Letter {
        match self {
            Self::Uniform(letter) => letter,
            Self::Mixed(datatype) => {
                let last =
                    datatype.blocks.last().map(|block| (block.inner.typing(), block.inner.size()));
                let (typing, part) = datatype.cut(bytes).1.last().or(last).expect("it has blocks");
                typing.last_of(part)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Block;

    #[test]
    fn the_untyped_letters_are_where_they_are_taken_to_be() {
        assert_eq!([BYTE, PACKED].map(|at| PREDEFINED[at as usize].0.name), ["BYTE", "PACKED"]);
    }

    fn datatypes() -> impl Strategy<Value = Rc<Datatype>> {
        let basic =
            prop::sample::select(&[Element::Signed(4), Element::Unsigned(4), Element::Signed(8)]);
        let basic =
            basic.prop_map(|element| Rc::new(Datatype::predefined(Predefined::Basic(element))));
        basic.prop_recursive(3, 8, 3, |inner| {
            let block = (1..4u64, inner).prop_map(|(count, inner)| Block {
                place: 0,
                count,
                inner,
                is_scaled: false,
            });
            (prop::collection::vec(block, 1..3), 1..3u64)
                .prop_map(|(blocks, repeats)| Rc::new(Datatype::of(blocks, repeats, 0).unwrap()))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_difference_is_the_first(one in datatypes(), other in datatypes(), bytes in 0..200u64) {
            let spelt = |datatype: &Datatype| {
                let mut letters = Vec::new();
                datatype.for_each_element(bytes.div_ceil(datatype.size()), &mut |element, count| {
                    letters.extend((0..count * u64::from(element.bytes())).map(|_| Letter::of(element)));
                });
                letters
            };
            let pairs = (0..bytes).zip(spelt(&one).into_iter().zip(spelt(&other)));
            let expected = pairs.map(|(byte, letters)| (byte, letters.into())).find(|(_, [a, b]): &(u64, [Letter; 2])| a != b);
            let found = one.typing().difference(other.typing(), bytes);
            prop_assert_eq!(found.map(|found| (found.byte, found.letters)), expected);
        }
    }
}
