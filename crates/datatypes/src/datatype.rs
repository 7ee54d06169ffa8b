//! Where the bytes of a datatype lie.

use std::cell::OnceCell;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use raddle_mpi_table::datatypes::{Element, Predefined};

use crate::signature::{Letter, Print};

/// How deeply datatypes may nest.
pub const DEEPEST: u32 = 500;
/// Bounds stay below this, so sums of a few cannot overflow.
const FARTHEST: i128 = 1 << 60;

/// A size or a bound is beyond all memory, or the nesting is too deep.
#[derive(Debug, PartialEq)]
pub struct TooLarge;

/// `count` items in a row, at `place` bytes.
#[derive(Clone, Debug)]
pub struct Block {
    pub place: i64,
    pub count: u64,
    pub inner: Rc<Datatype>,
    /// Whether its place, and the stride, were given in extents.
    pub is_scaled: bool,
}

/// All its blocks, `repeats` times, `stride` bytes apart. A basic datatype has no blocks.
#[derive(Clone, Debug)]
pub struct Datatype {
    pub(crate) blocks: Rc<[Block]>,
    pub(crate) repeats: u64,
    stride: i64,
    size: u64,
    elements: u64,
    lower: Option<Bound>,
    upper: Option<Bound>,
    data: Range<i64>,
    alignment: i64,
    depth: u32,
    /// Whether one item's data is one run of bytes, in order.
    is_dense: bool,
    kind: Option<Predefined>,
    /// If all its elements are alike.
    pub(crate) letter: Option<Letter>,
    /// Of its blocks, once.
    pub(crate) print: OnceCell<Print>,
}

#[derive(Clone, Copy, Debug)]
struct Bound {
    at: i64,
    /// Set by `MPI_LB` or `MPI_UB`, so it overrides the others of any datatype that is made of this one.
    /// As in MPICH, resizing does not mark a bound.
    is_marked: bool,
}

impl Datatype {
    pub fn predefined(kind: Predefined) -> Self {
        let basic = |element| Rc::new(Self::predefined(Predefined::Basic(element)));
        let (marker, empty) =
            (Some(Bound { at: 0, is_marked: true }), || Self::of(Vec::new(), 1, 0));
        let datatype = match kind {
            Predefined::Basic(element) => empty().map(|empty| empty.holding(element)),
            Predefined::Pair(value, index) => {
                let place = value.bytes().next_multiple_of(index.alignment()).into();
                Self::structure(
                    [(0, value), (place, index)]
                        .map(|(place, element)| Block {
                            place,
                            count: 1,
                            inner: basic(element),
                            is_scaled: false,
                        })
                        .into(),
                )
            }
            Predefined::LowerMarker => {
                return Self { lower: marker, ..empty().expect("it is empty") };
            }
            Predefined::UpperMarker => {
                return Self { upper: marker, ..empty().expect("it is empty") };
            }
        };
        Self { kind: Some(kind), ..datatype.expect("it is small") }
    }

    fn holding(self, element: Element) -> Self {
        let (size, alignment) = (element.bytes().into(), element.alignment().into());
        let [lower, upper] = [0, size].map(|at| Some(Bound { at, is_marked: false }));
        Self {
            size: size as u64,
            elements: 1,
            lower,
            upper,
            data: 0..size,
            alignment,
            letter: Some(Letter::of(element)),
            ..self
        }
    }

    /// `blocks`, `repeats` times, `stride` bytes apart.
    pub fn of(mut blocks: Vec<Block>, repeats: u64, stride: i64) -> Result<Self, TooLarge> {
        blocks.retain(|block| block.count > 0 && repeats > 0);
        let fit =
            |value: i128| if value.abs() < FARTHEST { Ok(value as i64) } else { Err(TooLarge) };
        let reach = |count: u64, step: i64| fit(i128::from(count.max(1) - 1) * i128::from(step));
        let (mut lower, mut upper, mut data) = (None, None, None::<Range<i64>>);
        let (mut size, mut elements, mut is_dense) = (0, 0, true);
        let across = reach(repeats, stride)?;
        for Block { place, count, inner, .. } in &blocks {
            let along = reach(*count, inner.extent())?;
            let least = fit(i128::from(*place) + i128::from(along.min(0) + across.min(0)))?;
            let most = fit(i128::from(*place) + i128::from(along.max(0) + across.max(0)))?;
            lower = outermost(lower, inner.lower, least, -1);
            upper = outermost(upper, inner.upper, most, 1);
            if inner.size > 0 {
                let (start, end) = (least + inner.data.start, most + inner.data.end);
                let follows = data.as_ref().is_none_or(|data| start == data.start + size);
                is_dense &= follows && inner.is_one_run(*count);
                data =
                    Some(data.map_or(start..end, |data| data.start.min(start)..data.end.max(end)));
                size = fit(i128::from(size) + i128::from(*count) * i128::from(inner.size))?;
                elements += count * inner.elements;
            }
        }
        let data = data.unwrap_or(0..0);
        for at in
            [lower, upper].iter().flatten().map(|bound| bound.at).chain([data.start, data.end])
        {
            fit(at.into())?;
        }
        let inners = || blocks.iter().map(|block| &block.inner);
        let mut kinds = inners().filter(|inner| inner.size > 0).map(|inner| inner.kind);
        let first_kind = kinds.next().flatten();
        let mut letters = inners().filter(|inner| inner.size > 0).map(|inner| inner.letter);
        let first_letter = letters.next().unwrap_or(Some(Letter::UNKNOWN));
        Ok(Self {
            letter: first_letter.filter(|_| letters.all(|letter| letter == first_letter)),
            print: OnceCell::new(),
            kind: first_kind.filter(|_| kinds.all(|kind| kind == first_kind)),
            alignment: inners().map(|inner| inner.alignment).fold(1, i64::max),
            depth: Some(inners().map(|inner| inner.depth + 1).fold(0, u32::max))
                .filter(|&depth| depth <= DEEPEST)
                .ok_or(TooLarge)?,
            is_dense: is_dense && (repeats <= 1 || stride == size),
            size: fit(i128::from(size) * i128::from(repeats))? as u64,
            elements: elements * repeats,
            blocks: blocks.into_iter().filter(|block| block.inner.size > 0).collect(),
            repeats,
            stride,
            lower,
            upper,
            data,
        })
    }

    /// Padded as a C compiler pads a structure.
    pub fn structure(blocks: Vec<Block>) -> Result<Self, TooLarge> {
        let mut datatype = Self::of(blocks, 1, 0)?;
        let padding = (-datatype.extent()).rem_euclid(datatype.alignment);
        if let (Some(Bound { is_marked: false, .. }), Some(Bound { at, is_marked: false })) =
            (datatype.lower, &mut datatype.upper)
        {
            *at += padding;
        }
        Ok(datatype)
    }

    pub fn resized(&self, lower: i64, extent: i64) -> Result<Self, TooLarge> {
        if [lower, extent].iter().any(|&value| i128::from(value).abs() >= FARTHEST / 2) {
            return Err(TooLarge);
        }
        let [lower, upper] = [lower, lower + extent].map(|at| Some(Bound { at, is_marked: false }));
        Ok(Self { lower, upper, ..self.clone() })
    }

    #[inline]
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn lower(&self) -> i64 {
        self.lower.or(self.upper).map_or(0, |bound| bound.at)
    }

    pub fn extent(&self) -> i64 {
        self.upper.map_or(0, |bound| bound.at - self.lower())
    }

    /// The true bounds.
    #[inline]
    pub fn data(&self) -> Range<i64> {
        self.data.clone()
    }

    /// The one predefined datatype that it is made of.
    pub fn kind(&self) -> Option<Predefined> {
        self.kind
    }

    /// Whether the data of `count` items is one run of bytes, in order.
    #[inline]
    pub fn is_one_run(&self, count: u64) -> bool {
        self.is_dense && (count <= 1 || self.extent() == self.size as i64)
    }

    /// Visits the address and the length of each run of some `bytes` of a row of items at `address`.
    pub fn visit<B>(
        &self,
        address: u64,
        bytes: Range<u64>,
        run: &mut impl FnMut(u64, u64) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let at = |address: u64, index: u64, step: i64| {
            address.wrapping_add(index.wrapping_mul(step as u64))
        };
        if bytes.is_empty() {
            return ControlFlow::Continue(());
        }
        if self.is_dense && (bytes.end <= self.size || self.extent() == self.size as i64) {
            return run(
                address.wrapping_add_signed(self.data.start + bytes.start as i64),
                bytes.end - bytes.start,
            );
        }
        let (extent, each) = (self.extent(), self.size / self.repeats);
        for (index, part) in pieces(bytes, self.size) {
            let item = at(address, index, extent);
            match &*self.blocks {
                _ if self.is_dense => self.visit(item, part, run)?,
                [Block { place, count, inner, .. }] if inner.is_one_run(*count) => {
                    let first = item.wrapping_add_signed(place + inner.data.start);
                    for (index, part) in pieces(part, each) {
                        run(
                            at(first, index, self.stride).wrapping_add(part.start),
                            part.end - part.start,
                        )?;
                    }
                }
                blocks => {
                    for (index, mut part) in pieces(part, each) {
                        let (start, mut blocks) = (at(item, index, self.stride), blocks.iter());
                        while let Some(Block { place, count, inner, .. }) =
                            blocks.next().filter(|_| part.end > 0)
                        {
                            let length = count * inner.size;
                            inner.visit(
                                start.wrapping_add_signed(*place),
                                part.start..part.end.min(length),
                                run,
                            )?;
                            part =
                                part.start.saturating_sub(length)..part.end.saturating_sub(length);
                        }
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// Gives each run of equal elements in `count` items, and its length.
    pub fn for_each_element(&self, count: u64, run: &mut impl FnMut(Element, u64)) {
        match self.kind {
            _ if self.size == 0 => {}
            Some(Predefined::Basic(element)) => run(element, count * self.elements),
            _ => (0..count * self.repeats)
                .flat_map(|_| self.blocks.iter())
                .for_each(|block| block.inner.for_each_element(block.count, run)),
        }
    }

    /// As it would be if its elements had other sizes.
    pub fn with_sizes(&self, size_of: &impl Fn(Element) -> u64) -> Result<Self, TooLarge> {
        let scale = |value: i64, old: &Self, new: &Self| {
            (i128::from(value) * i128::from(new.extent()) / i128::from(old.extent().max(1))) as i64
        };
        let Some(first) = self.blocks.first() else {
            let Some(Predefined::Basic(element)) = self.kind.filter(|_| self.size > 0) else {
                return Ok(self.clone());
            };
            let inner = Rc::new(Self::predefined(Predefined::Basic(Element::Byte)));
            let bytes = Block { place: 0, count: size_of(element), inner, is_scaled: false };
            let converted = Self::of(vec![bytes], 1, 0)?;
            // Bounds that were given in bytes stay as they are.
            return match (self.lower(), self.extent()) == (0, self.size as i64) {
                true => Ok(converted),
                false => converted.resized(self.lower(), self.extent()),
            };
        };
        let convert = |block: &Block| {
            let inner = Rc::new(block.inner.with_sizes(size_of)?);
            Ok(Block {
                place: if block.is_scaled {
                    scale(block.place, &block.inner, &inner)
                } else {
                    block.place
                },
                inner,
                ..*block
            })
        };
        let blocks = self.blocks.iter().map(convert).collect::<Result<Vec<_>, _>>()?;
        let inner = blocks[0].inner.clone();
        let scaled =
            |value| if first.is_scaled { scale(value, &first.inner, &inner) } else { value };
        let (plain, converted) = (
            Self::of(self.blocks.to_vec(), self.repeats, self.stride)?,
            Self::of(blocks, self.repeats, scaled(self.stride))?,
        );
        match (plain.lower(), plain.extent()) == (self.lower(), self.extent()) {
            true => Ok(converted),
            false => converted.resized(scaled(self.lower()), scaled(self.extent())),
        }
    }

    /// The basic elements in the first `bytes` of a row of items. None if that ends inside one.
    pub fn elements_in(&self, bytes: u64) -> Option<u64> {
        self.convert(bytes, |datatype| datatype.size, |datatype| datatype.elements)
    }

    pub fn bytes_of(&self, elements: u64) -> Option<u64> {
        self.convert(elements, |datatype| datatype.elements, |datatype| datatype.size)
    }

    fn convert(&self, amount: u64, from: fn(&Self) -> u64, to: fn(&Self) -> u64) -> Option<u64> {
        if self.size == 0 {
            return (amount == 0).then_some(0);
        }
        let [from_each, to_each] = [from, to].map(|measure| measure(self) / self.repeats);
        let (mut converted, mut rest) =
            ((amount / from_each).checked_mul(to_each)?, amount % from_each);
        for block in self.blocks.iter() {
            let part = rest.min(block.count * from(&block.inner));
            if part > 0 {
                (converted, rest) = (converted + block.inner.convert(part, from, to)?, rest - part);
            }
        }
        (rest == 0).then_some(converted)
    }
}

/// Cuts a range where it crosses multiples of `each`. Gives each piece's number, and its part of that.
#[inline]
fn pieces(range: Range<u64>, each: u64) -> impl Iterator<Item = (u64, Range<u64>)> {
    let (mut start, mut left) = (range.start % each, range.end - range.start);
    (range.start / each..).map_while(move |index| {
        let part = start..each.min(start + left);
        (start, left) = (0, left - (part.end - part.start));
        (!part.is_empty()).then_some((index, part))
    })
}

/// Of `so_far` and `new` moved by `shift`, the one farther in `direction`.
fn outermost(
    so_far: Option<Bound>,
    new: Option<Bound>,
    shift: i64,
    direction: i64,
) -> Option<Bound> {
    let new = new.map(|bound| Bound { at: bound.at + shift, ..bound });
    so_far.into_iter().chain(new).max_by_key(|bound| (bound.is_marked, bound.at * direction))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resized_element_keeps_its_bounds_when_its_size_changes() {
        let long = Datatype::predefined(Predefined::Basic(Element::Long(true)));
        let shortened = |datatype: &Datatype| {
            let converted = datatype.with_sizes(&|_| 4).unwrap();
            (converted.size(), converted.lower(), converted.extent())
        };
        assert_eq!(shortened(&long), (4, 0, 4));
        assert_eq!(shortened(&long.resized(-8, 24).unwrap()), (4, -8, 24));
    }
}
