//! The predefined reductions, on packed data.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Sub};

use raddle_mpi_table::datatypes::{Element, Predefined, Real};

use crate::long_double::{LongDouble, Quadruple};

/// Sets each item of the second to the first's combined with it.
pub type Kernel = fn(&[u8], &mut [u8]);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Max,
    Min,
    Sum,
    Product,
    LogicalAnd,
    BitAnd,
    LogicalOr,
    BitOr,
    LogicalXor,
    BitXor,
    MinLocation,
    MaxLocation,
}

use Operation as Op;

impl Operation {
    /// In the order of MPICH's handles.
    pub const ALL: [Self; 12] = [
        Op::Max,
        Op::Min,
        Op::Sum,
        Op::Product,
        Op::LogicalAnd,
        Op::BitAnd,
        Op::LogicalOr,
        Op::BitOr,
        Op::LogicalXor,
        Op::BitXor,
        Op::MinLocation,
        Op::MaxLocation,
    ];

    /// None if MPI does not define it for that datatype.
    pub fn kernel(self, kind: Predefined) -> Option<Kernel> {
        use Element::{Byte, Logical, Long, Signed, Unsigned};
        use Predefined::{Basic, Pair};
        const FLOAT: Element = Element::Real(Real::Single);
        const DOUBLE: Element = Element::Real(Real::Double);
        const LONG: Element = Element::Real(Real::Long);
        match kind {
            Basic(Signed(1)) => self.on_integers::<i8>(),
            Basic(Signed(2)) => self.on_integers::<i16>(),
            Basic(Signed(4)) => self.on_integers::<i32>(),
            Basic(Signed(16)) => self.on_integers::<i128>(),
            Basic(Signed(8) | Long(true)) => self.on_integers::<i64>(),
            Basic(Unsigned(1)) => self.on_integers::<u8>(),
            Basic(Unsigned(2)) => self.on_integers::<u16>(),
            Basic(Unsigned(4)) => self.on_integers::<u32>(),
            Basic(Unsigned(8) | Long(false)) => self.on_integers::<u64>(),
            // MPICH takes reals as truths too.
            Basic(FLOAT) => self.on_ordered::<f32>().or(self.on_truths::<f32>()),
            Basic(DOUBLE) => self.on_ordered::<f64>().or(self.on_truths::<f64>()),
            Basic(LONG) => self.on_ordered::<LongDouble>().or(self.on_truths::<LongDouble>()),
            Basic(Element::Complex(Real::Single)) => self.on_complex::<f32>(),
            Basic(Element::Complex(Real::Double)) => self.on_complex::<f64>(),
            Basic(Element::Complex(Real::Long)) => self.on_complex::<LongDouble>(),
            Basic(Logical(1)) => self.on_truths::<u8>(),
            Basic(Logical(2)) => self.on_truths::<i16>(),
            Basic(Logical(4)) => self.on_truths::<i32>(),
            Basic(Logical(8)) => self.on_truths::<i64>(),
            Basic(Logical(16)) => self.on_truths::<i128>(),
            Basic(Element::Real(Real::Quadruple)) => self.on_ordered::<Quadruple>(),
            Basic(Element::Complex(Real::Quadruple)) => self.on_complex::<Quadruple>(),
            Basic(Byte) => self.on_bits::<u8>(),
            Pair(Signed(2), _) => self.on_pairs::<i16, i32>(),
            Pair(Signed(4), _) => self.on_pairs::<i32, i32>(),
            Pair(Long(_), _) => self.on_pairs::<i64, i32>(),
            Pair(FLOAT, FLOAT) => self.on_pairs::<f32, f32>(),
            Pair(FLOAT, _) => self.on_pairs::<f32, i32>(),
            Pair(DOUBLE, DOUBLE) => self.on_pairs::<f64, f64>(),
            Pair(DOUBLE, _) => self.on_pairs::<f64, i32>(),
            Pair(LONG, _) => self.on_pairs::<LongDouble, i32>(),
            _ => None,
        }
    }

    fn on_integers<T: Bits + Default + PartialEq + From<bool>>(self) -> Option<Kernel>
    where
        Wrapping<T>: Number,
    {
        self.on_ordered::<Wrapping<T>>().or(self.on_bits::<T>()).or(self.on_truths::<T>())
    }

    fn on_ordered<T: Number>(self) -> Option<Kernel> {
        Some(match self {
            Op::Max => |from, to| combine(from, to, |a: T, b| if a > b { a } else { b }),
            Op::Min => |from, to| combine(from, to, |a: T, b| if a < b { a } else { b }),
            Op::Sum => |from, to| combine(from, to, T::add),
            Op::Product => |from, to| combine(from, to, T::mul),
            _ => return None,
        })
    }

    fn on_complex<T: Number>(self) -> Option<Kernel> {
        Some(match self {
            Op::Sum => |from, to| combine(from, to, T::add),
            Op::Product => |from, to| {
                combine(from, to, |(a, b): (T, T), (c, d)| (a * c - b * d, a * d + b * c))
            },
            _ => return None,
        })
    }

    fn on_bits<T: Bits>(self) -> Option<Kernel> {
        Some(match self {
            Op::BitAnd => |from, to| combine(from, to, T::bitand),
            Op::BitOr => |from, to| combine(from, to, T::bitor),
            Op::BitXor => |from, to| combine(from, to, T::bitxor),
            _ => return None,
        })
    }

    fn on_truths<T: Item + Default + PartialEq + From<bool>>(self) -> Option<Kernel> {
        fn logically<T: Item + Default + PartialEq + From<bool>>(
            from: &[u8],
            to: &mut [u8],
            rule: impl Fn(bool, bool) -> bool,
        ) {
            combine(from, to, |a: T, b| rule(a != T::default(), b != T::default()).into());
        }
        Some(match self {
            Op::LogicalAnd => |from, to| logically::<T>(from, to, bool::bitand),
            Op::LogicalOr => |from, to| logically::<T>(from, to, bool::bitor),
            Op::LogicalXor => |from, to| logically::<T>(from, to, bool::bitxor),
            _ => return None,
        })
    }

    /// Of equal values, the lower index wins.
    fn on_pairs<T: Item + PartialOrd, I: Item + PartialOrd>(self) -> Option<Kernel> {
        Some(match self {
            Op::MinLocation => {
                |from, to| combine(from, to, |a: (T, I), b| if a < b { a } else { b })
            }
            Op::MaxLocation => |from, to| {
                combine(from, to, |a: (T, I), b| if (a.0, b.1) > (b.0, a.1) { a } else { b })
            },
            _ => return None,
        })
    }
}

fn combine<T: Item>(from: &[u8], to: &mut [u8], rule: impl Fn(T, T) -> T) {
    for (from, to) in from.chunks_exact(T::BYTES).zip(to.chunks_exact_mut(T::BYTES)) {
        rule(T::load(from), T::load(to)).store(to);
    }
}

trait Item: Copy {
    const BYTES: usize;

    fn load(bytes: &[u8]) -> Self;

    fn store(self, bytes: &mut [u8]);
}

trait Number: Item + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}
impl<T: Item + PartialOrd + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Number for T {}

trait Bits: Item + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> {}
impl<T: Item + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>> Bits for T {}

macro_rules! items {
    ($($type:ty: $load:expr, $store:expr;)*) => {$(
        impl Item for $type {
            const BYTES: usize = size_of::<Self>();

            #[inline(always)]
            fn load(bytes: &[u8]) -> Self {
                $load(bytes.try_into().expect("it is one item"))
            }

            #[inline(always)]
            fn store(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&$store(self));
            }
        }
    )*};
    ($($type:ty)*) => { items!($($type: <$type>::from_ne_bytes, <$type>::to_ne_bytes;)*); };
}

items!(i8 i16 i32 i64 i128 u8 u16 u32 u64 f32 f64);
items!(Quadruple: Quadruple, |number: Quadruple| number.0;);
#[cfg(target_arch = "x86_64")]
items!(LongDouble: LongDouble, |number: LongDouble| number.0;);

impl<T: Item> Item for Wrapping<T> {
    const BYTES: usize = T::BYTES;

    #[inline(always)]
    fn load(bytes: &[u8]) -> Self {
        Self(T::load(bytes))
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        self.0.store(bytes);
    }
}

impl<A: Item, B: Item> Item for (A, B) {
    const BYTES: usize = A::BYTES + B::BYTES;

    #[inline(always)]
    fn load(bytes: &[u8]) -> Self {
        (A::load(&bytes[..A::BYTES]), B::load(&bytes[A::BYTES..]))
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        self.0.store(&mut bytes[..A::BYTES]);
        self.1.store(&mut bytes[A::BYTES..]);
    }
}
