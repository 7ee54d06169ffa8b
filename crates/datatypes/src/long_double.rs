//! C's `long double`, which Rust lacks.

use std::arch::asm;
use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, Default)]
pub(crate) struct LongDouble(pub(crate) [u8; 16]);

impl From<bool> for LongDouble {
    fn from(truth: bool) -> Self {
        // The exponent's bias. The x87 format also stores the leading bit.
        const ONE: u128 =
            if cfg!(target_arch = "x86_64") { 0x3fff << 64 | 1 << 63 } else { 0x3fff << 112 };
        Self((ONE * u128::from(truth)).to_le_bytes())
    }
}

impl PartialEq for LongDouble {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

#[cfg(target_arch = "x86_64")]
macro_rules! arithmetic {
    ($trait:ident $method:ident $instruction:literal $function:literal) => {
        impl $trait for LongDouble {
            type Output = Self;

            fn $method(mut self, other: Self) -> Self {
                // SAFETY: it touches ten bytes of each, and leaves the x87 stack empty.
                unsafe {
                    asm!(
                        "fld tbyte ptr [{1}]", "fld tbyte ptr [{0}]", concat!($instruction, " st, st(1)"),
                        "fstp tbyte ptr [{0}]", "fstp st(0)",
                        in(reg) &raw mut self, in(reg) &raw const other,
                        out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                        out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                    );
                }
                self
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
impl PartialOrd for LongDouble {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let (is_less, is_equal, is_unordered): (u8, u8, u8);
        // SAFETY: it reads ten bytes of each, and leaves the x87 stack empty.
        unsafe {
            asm!(
                "fld tbyte ptr [{1}]", "fld tbyte ptr [{0}]", "fucomip st, st(1)", "fstp st(0)",
                "setb {2}", "sete {3}", "setp {4}",
                in(reg) self, in(reg) other,
                out(reg_byte) is_less, out(reg_byte) is_equal, out(reg_byte) is_unordered,
                out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
            );
        }
        (is_unordered == 0).then(|| {
            if is_equal == 1 { Ordering::Equal } else { 0.cmp(&is_less).then(Ordering::Greater) }
        })
    }
}

/// Calls one of the compiler's routines for quadruple precision. Gives its number and its integer.
#[cfg(target_arch = "aarch64")]
macro_rules! routine {
    ($function:literal, $first:expr, $second:expr) => {{
        let (mut number, second, integer): (LongDouble, LongDouble, i32);
        (number, second) = ($first, $second);
        // SAFETY: it passes the numbers as the procedure call standard says.
        unsafe {
            asm!(
                "ldr q0, [x20]", "ldr q1, [x21]", concat!("bl ", $function), "str q0, [x20]",
                in("x20") &raw mut number, in("x21") &raw const second, out("w0") integer, clobber_abi("C"),
            );
        }
        (number, integer)
    }};
}

#[cfg(target_arch = "aarch64")]
macro_rules! arithmetic {
    ($trait:ident $method:ident $instruction:literal $function:literal) => {
        impl $trait for LongDouble {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                routine!($function, self, other).0
            }
        }
    };
}

#[cfg(target_arch = "aarch64")]
impl PartialOrd for LongDouble {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (routine!("__unordtf2", *self, *other).1 == 0)
            .then(|| routine!("__letf2", *self, *other).1.cmp(&0))
    }
}

arithmetic!(Add add "fadd" "__addtf3");
arithmetic!(Sub sub "fsub" "__subtf3");
arithmetic!(Mul mul "fmul" "__multf3");
