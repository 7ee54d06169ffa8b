//! The predefined datatypes.

use crate::handles::{Handle, Object};

/// What the bytes of a basic datatype mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Signed(u8),
    Unsigned(u8),
    Real(Real),
    Complex(Real),
    Logical(u8),
    Byte,
    /// C's `long`, signed or not, which is shorter in files.
    Long(bool),
    WideCharacter,
    /// No operation applies to it.
    Opaque(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Real {
    Single,
    Double,
    /// C's `long double`.
    Long,
    /// IEEE's of 128 bits.
    Quadruple,
}

impl Real {
    pub fn bytes(self) -> u8 {
        match self {
            Self::Single => 4,
            Self::Double => 8,
            Self::Long | Self::Quadruple => 16,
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
            Self::WideCharacter => 4,
            Self::Long(_) => 8,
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

macro_rules! predefined {
    ($($mpich:literal $name:literal $standard:literal $variable:literal $kind:expr;)*) => {
        pub const PREDEFINED: &[(Handle, Predefined)] = &[$((
            Handle {
                object: Object::Datatype,
                name: $name,
                mpich: $mpich,
                standard: $standard,
                variable: $variable,
            },
            $kind,
        )),*];
    };
}

predefined! {
    0x4c00_0101 "CHAR" 0x243 "mpi_char" Basic(CHAR);
    0x4c00_0102 "UNSIGNED_CHAR" 0x245 "mpi_unsigned_char" Basic(Unsigned(1));
    0x4c00_0203 "SHORT" 0x208 "mpi_short" Basic(Signed(2));
    0x4c00_0204 "UNSIGNED_SHORT" 0x20c "mpi_unsigned_short" Basic(Unsigned(2));
    0x4c00_0405 "INT" 0x209 "mpi_int" Basic(Signed(4));
    0x4c00_0406 "UNSIGNED" 0x20d "mpi_unsigned" Basic(Unsigned(4));
    0x4c00_0807 "LONG" 0x20a "mpi_long" Basic(Element::Long(true));
    0x4c00_0808 "UNSIGNED_LONG" 0x20e "mpi_unsigned_long" Basic(Element::Long(false));
    0x4c00_0809 "LONG_LONG_INT" 0x20b "mpi_long_long_int" Basic(Signed(8));
    0x4c00_040a "FLOAT" 0x210 "mpi_float" Basic(FLOAT);
    0x4c00_080b "DOUBLE" 0x214 "mpi_double" Basic(DOUBLE);
    0x4c00_100c "LONG_DOUBLE" 0x220 "mpi_long_double" Basic(LONG_DOUBLE);
    0x4c00_010d "BYTE" 0x247 "mpi_byte" Basic(Byte);
    0x4c00_040e "WCHAR" 0x23c "mpi_wchar" Basic(Element::WideCharacter);
    0x4c00_010f "PACKED" 0x207 "mpi_packed" Basic(Opaque(1));
    0x4c00_0010 "LB" 0 "mpi_lb" LowerMarker;
    0x4c00_0011 "UB" 0 "mpi_ub" UpperMarker;
    0x4c00_0816 "2INT" 0x22b "mpi_2int" Pair(Signed(4), Signed(4));
    0x4c00_0118 "SIGNED_CHAR" 0x244 "mpi_signed_char" Basic(Signed(1));
    0x4c00_0819 "UNSIGNED_LONG_LONG" 0x20f "mpi_unsigned_long_long" Basic(Unsigned(8));
    0x4c00_011a "CHARACTER" 0x21e "mpi_character" Basic(CHAR);
    0x4c00_041b "INTEGER" 0x219 "mpi_integer" Basic(Signed(4));
    0x4c00_041c "REAL" 0x21a "mpi_real" Basic(FLOAT);
    0x4c00_041d "LOGICAL" 0x218 "mpi_logical" Basic(Logical(4));
    0x4c00_081e "COMPLEX" 0x21b "mpi_cplex" Basic(Complex(Real::Single));
    0x4c00_081f "DOUBLE_PRECISION" 0x21c "mpi_dblprec" Basic(DOUBLE);
    0x4c00_0820 "2INTEGER" 0x232 "mpi_2integer" Pair(Signed(4), Signed(4));
    0x4c00_0821 "2REAL" 0x230 "mpi_2real" Pair(FLOAT, FLOAT);
    0x4c00_1022 "DOUBLE_COMPLEX" 0x21d "mpi_dblcplex" Basic(Complex(Real::Double));
    0x4c00_1023 "2DOUBLE_PRECISION" 0x231 "mpi_2dblprec" Pair(DOUBLE, DOUBLE);
    0x4c00_0427 "REAL4" 0x2d2 "mpi_real4" Basic(FLOAT);
    0x4c00_0828 "COMPLEX8" 0x2db "mpi_complex8" Basic(Complex(Real::Single));
    0x4c00_0829 "REAL8" 0x2da "mpi_real8" Basic(DOUBLE);
    0x4c00_102a "COMPLEX16" 0x2e3 "mpi_complex16" Basic(Complex(Real::Double));
    0x4c00_102b "REAL16" 0x2e2 "mpi_real16" Basic(Element::Real(Real::Quadruple));
    0x4c00_202c "COMPLEX32" 0x2eb "mpi_complex32" Basic(Complex(Real::Quadruple));
    0x4c00_012d "INTEGER1" 0x2c1 "mpi_integer1" Basic(Signed(1));
    0x4c00_022f "INTEGER2" 0x2c9 "mpi_integer2" Basic(Signed(2));
    0x4c00_0430 "INTEGER4" 0x2d1 "mpi_integer4" Basic(Signed(4));
    0x4c00_0831 "INTEGER8" 0x2d9 "mpi_integer8" Basic(Signed(8));
    0x4c00_0133 "CXX_BOOL" 0x239 "mpi_cxx_bool" Basic(Logical(1));
    0x4c00_0834 "CXX_FLOAT_COMPLEX" 0x213 "mpi_cxx_cplex" Basic(Complex(Real::Single));
    0x4c00_1035 "CXX_DOUBLE_COMPLEX" 0x217 "mpi_cxx_dblcplex" Basic(Complex(Real::Double));
    0x4c00_2036 "CXX_LONG_DOUBLE_COMPLEX" 0x225 "mpi_cxx_ldblcplex" Basic(Complex(Real::Long));
    0x4c00_0137 "INT8_T" 0x240 "mpi_int8_t" Basic(Signed(1));
    0x4c00_0238 "INT16_T" 0x248 "mpi_int16_t" Basic(Signed(2));
    0x4c00_0439 "INT32_T" 0x250 "mpi_int32_t" Basic(Signed(4));
    0x4c00_083a "INT64_T" 0x258 "mpi_int64_t" Basic(Signed(8));
    0x4c00_013b "UINT8_T" 0x241 "mpi_uint8_t" Basic(Unsigned(1));
    0x4c00_023c "UINT16_T" 0x249 "mpi_uint16_t" Basic(Unsigned(2));
    0x4c00_043d "UINT32_T" 0x251 "mpi_uint32_t" Basic(Unsigned(4));
    0x4c00_083e "UINT64_T" 0x259 "mpi_uint64_t" Basic(Unsigned(8));
    0x4c00_013f "C_BOOL" 0x238 "mpi_c_bool" Basic(Logical(1));
    0x4c00_0840 "C_COMPLEX" 0x212 "mpi_c_float_complex" Basic(Complex(Real::Single));
    0x4c00_1041 "C_DOUBLE_COMPLEX" 0x216 "mpi_c_double_complex" Basic(Complex(Real::Double));
    0x4c00_2042 "C_LONG_DOUBLE_COMPLEX" 0x224 "mpi_c_long_double_complex" Basic(Complex(Real::Long));
    0x4c00_0843 "AINT" 0x201 "mpi_aint" Basic(Signed(8));
    0x4c00_0844 "OFFSET" 0x203 "mpi_offset" Basic(Signed(8));
    0x4c00_0845 "COUNT" 0x202 "mpi_count" Basic(Signed(8));
    0x4c00_0246 "C_FLOAT16" 0 "" Basic(Opaque(2));
    0x8c00_0000 "FLOAT_INT" 0x228 "mpi_float_int" Pair(FLOAT, Signed(4));
    0x8c00_0001 "DOUBLE_INT" 0x229 "mpi_double_int" Pair(DOUBLE, Signed(4));
    0x8c00_0002 "LONG_INT" 0x22a "mpi_long_int" Pair(Element::Long(true), Signed(4));
    0x8c00_0003 "SHORT_INT" 0x22c "mpi_short_int" Pair(Signed(2), Signed(4));
    0x8c00_0004 "LONG_DOUBLE_INT" 0x22d "mpi_longdbl_int" Pair(LONG_DOUBLE, Signed(4));
    0x4c00_0226 "REAL2" 0x2ca "" Basic(Opaque(2));
    0x4c00_042e "COMPLEX4" 0x2d3 "" Basic(Opaque(4));
    0x4c00_1032 "INTEGER16" 0x2e1 "" Basic(Signed(16));
    0x4c00_0147 "LOGICAL1" 0x2c0 "mpi_logical1" Basic(Logical(1));
    0x4c00_0248 "LOGICAL2" 0x2c8 "mpi_logical2" Basic(Logical(2));
    0x4c00_0449 "LOGICAL4" 0x2d0 "mpi_logical4" Basic(Logical(4));
    0x4c00_084a "LOGICAL8" 0x2d8 "mpi_logical8" Basic(Logical(8));
    0x4c00_104b "LOGICAL16" 0x2e0 "" Basic(Logical(16));
}

/// The handle of the one with this name.
pub fn named(name: &str) -> Option<u32> {
    PREDEFINED
        .iter()
        .map(|entry| entry.0)
        .find(|handle| handle.name == name)
        .map(|handle| handle.mpich)
}

/// A small number that differs for each predefined handle.
pub fn slot(handle: u32) -> usize {
    ((handle & 0x7f) | (handle >> 24 & 0x80)) as usize
}
