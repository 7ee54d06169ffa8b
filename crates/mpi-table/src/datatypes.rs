//! The predefined datatypes, with MPICH's handles.

/// What the bytes of a basic datatype mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Signed(u8),
    Unsigned(u8),
    Real(Real),
    Complex(Real),
    Logical(u8),
    Byte,
    /// No operation applies to it.
    Opaque(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Real {
    Single,
    Double,
    /// C's `long double`.
    Long,
}

impl Real {
    pub fn bytes(self) -> u8 {
        match self {
            Self::Single => 4,
            Self::Double => 8,
            Self::Long => 16,
        }
    }
}

impl Element {
    pub fn bytes(self) -> u8 {
        match self {
            Signed(bytes) | Unsigned(bytes) | Logical(bytes) | Opaque(bytes) => bytes,
            Self::Real(real) => real.bytes(),
            Complex(real) => 2 * real.bytes(),
            Byte => 1,
        }
    }

    pub fn alignment(self) -> u8 {
        match self {
            Complex(real) => real.bytes(),
            other => other.bytes().min(16),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Predefined {
    Basic(Element),
    /// A value and its index, for `MPI_MINLOC` and `MPI_MAXLOC`.
    Pair(Element, Element),
    LowerMarker,
    UpperMarker,
}

use Element::{Byte, Complex, Logical, Opaque, Signed, Unsigned};
use Predefined::{Basic, LowerMarker, Pair, UpperMarker};

const FLOAT: Element = Element::Real(Real::Single);
const DOUBLE: Element = Element::Real(Real::Double);
const LONG_DOUBLE: Element = Element::Real(Real::Long);
const CHAR: Element = if std::ffi::c_char::MIN == 0 { Unsigned(1) } else { Signed(1) };

/// Each one's handle, its name without `MPI_`, and what it is.
pub const PREDEFINED: &[(u32, &str, Predefined)] = &[
    (0x4c00_0101, "CHAR", Basic(CHAR)),
    (0x4c00_0102, "UNSIGNED_CHAR", Basic(Unsigned(1))),
    (0x4c00_0203, "SHORT", Basic(Signed(2))),
    (0x4c00_0204, "UNSIGNED_SHORT", Basic(Unsigned(2))),
    (0x4c00_0405, "INT", Basic(Signed(4))),
    (0x4c00_0406, "UNSIGNED", Basic(Unsigned(4))),
    (0x4c00_0807, "LONG", Basic(Signed(8))),
    (0x4c00_0808, "UNSIGNED_LONG", Basic(Unsigned(8))),
    (0x4c00_0809, "LONG_LONG_INT", Basic(Signed(8))),
    (0x4c00_040a, "FLOAT", Basic(FLOAT)),
    (0x4c00_080b, "DOUBLE", Basic(DOUBLE)),
    (0x4c00_100c, "LONG_DOUBLE", Basic(LONG_DOUBLE)),
    (0x4c00_010d, "BYTE", Basic(Byte)),
    (0x4c00_040e, "WCHAR", Basic(Opaque(4))),
    (0x4c00_010f, "PACKED", Basic(Opaque(1))),
    (0x4c00_0010, "LB", LowerMarker),
    (0x4c00_0011, "UB", UpperMarker),
    (0x4c00_0816, "2INT", Pair(Signed(4), Signed(4))),
    (0x4c00_0118, "SIGNED_CHAR", Basic(Signed(1))),
    (0x4c00_0819, "UNSIGNED_LONG_LONG", Basic(Unsigned(8))),
    (0x4c00_011a, "CHARACTER", Basic(CHAR)),
    (0x4c00_041b, "INTEGER", Basic(Signed(4))),
    (0x4c00_041c, "REAL", Basic(FLOAT)),
    (0x4c00_041d, "LOGICAL", Basic(Logical(4))),
    (0x4c00_081e, "COMPLEX", Basic(Complex(Real::Single))),
    (0x4c00_081f, "DOUBLE_PRECISION", Basic(DOUBLE)),
    (0x4c00_0820, "2INTEGER", Pair(Signed(4), Signed(4))),
    (0x4c00_0821, "2REAL", Pair(FLOAT, FLOAT)),
    (0x4c00_1022, "DOUBLE_COMPLEX", Basic(Complex(Real::Double))),
    (0x4c00_1023, "2DOUBLE_PRECISION", Pair(DOUBLE, DOUBLE)),
    (0x4c00_0427, "REAL4", Basic(FLOAT)),
    (0x4c00_0828, "COMPLEX8", Basic(Complex(Real::Single))),
    (0x4c00_0829, "REAL8", Basic(DOUBLE)),
    (0x4c00_102a, "COMPLEX16", Basic(Complex(Real::Double))),
    (0x4c00_102b, "REAL16", Basic(Opaque(16))),
    (0x4c00_202c, "COMPLEX32", Basic(Opaque(32))),
    (0x4c00_012d, "INTEGER1", Basic(Signed(1))),
    (0x4c00_022f, "INTEGER2", Basic(Signed(2))),
    (0x4c00_0430, "INTEGER4", Basic(Signed(4))),
    (0x4c00_0831, "INTEGER8", Basic(Signed(8))),
    (0x4c00_0133, "CXX_BOOL", Basic(Logical(1))),
    (0x4c00_0834, "CXX_FLOAT_COMPLEX", Basic(Complex(Real::Single))),
    (0x4c00_1035, "CXX_DOUBLE_COMPLEX", Basic(Complex(Real::Double))),
    (0x4c00_2036, "CXX_LONG_DOUBLE_COMPLEX", Basic(Complex(Real::Long))),
    (0x4c00_0137, "INT8_T", Basic(Signed(1))),
    (0x4c00_0238, "INT16_T", Basic(Signed(2))),
    (0x4c00_0439, "INT32_T", Basic(Signed(4))),
    (0x4c00_083a, "INT64_T", Basic(Signed(8))),
    (0x4c00_013b, "UINT8_T", Basic(Unsigned(1))),
    (0x4c00_023c, "UINT16_T", Basic(Unsigned(2))),
    (0x4c00_043d, "UINT32_T", Basic(Unsigned(4))),
    (0x4c00_083e, "UINT64_T", Basic(Unsigned(8))),
    (0x4c00_013f, "C_BOOL", Basic(Logical(1))),
    (0x4c00_0840, "C_COMPLEX", Basic(Complex(Real::Single))),
    (0x4c00_1041, "C_DOUBLE_COMPLEX", Basic(Complex(Real::Double))),
    (0x4c00_2042, "C_LONG_DOUBLE_COMPLEX", Basic(Complex(Real::Long))),
    (0x4c00_0843, "AINT", Basic(Signed(8))),
    (0x4c00_0844, "OFFSET", Basic(Signed(8))),
    (0x4c00_0845, "COUNT", Basic(Signed(8))),
    (0x4c00_0246, "C_FLOAT16", Basic(Opaque(2))),
    (0x8c00_0000, "FLOAT_INT", Pair(FLOAT, Signed(4))),
    (0x8c00_0001, "DOUBLE_INT", Pair(DOUBLE, Signed(4))),
    (0x8c00_0002, "LONG_INT", Pair(Signed(8), Signed(4))),
    (0x8c00_0003, "SHORT_INT", Pair(Signed(2), Signed(4))),
    (0x8c00_0004, "LONG_DOUBLE_INT", Pair(LONG_DOUBLE, Signed(4))),
];

/// A small number that differs for each predefined handle.
pub fn slot(handle: u32) -> usize {
    ((handle & 0x7f) | (handle >> 24 & 0x80)) as usize
}
