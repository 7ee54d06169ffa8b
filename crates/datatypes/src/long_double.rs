//! Quadruple precision and C's `long double`, which Rust lacks.

use std::arch::asm;
use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

#[cfg(not(target_arch = "x86_64"))]
pub(crate) use self::Quadruple as LongDouble;
#[cfg(target_arch = "x86_64")]
pub(crate) use self::x87::LongDouble;

/// `one` has the bits of that number.
macro_rules! number {
    ($name:ident, $one:expr) => {
        #[derive(Clone, Copy, Default)]
        pub(crate) struct $name(pub(crate) [u8; 16]);

        impl From<bool> for $name {
            fn from(truth: bool) -> Self {
                Self(($one * u128::from(truth)).to_le_bytes())
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.partial_cmp(other) == Some(Ordering::Equal)
            }
        }
    };
}

number!(Quadruple, 0x3fff << 112);

/// Calls one of the compiler's routines for quadruple precision. Gives its number and its integer.
macro_rules! routine {
    ($function:literal, $first:expr, $second:expr) => {{
        let (mut number, second, integer): (Quadruple, Quadruple, i32);
        (number, second) = ($first, $second);
        // SAFETY: it passes the numbers as the calling convention says.
        unsafe {
            #[cfg(target_arch = "aarch64")]
            asm!(
                "ldr q0, [x20]", "ldr q1, [x21]", concat!("bl ", $function), "str q0, [x20]",
                in("x20") &raw mut number, in("x21") &raw const second, out("w0") integer, clobber_abi("C"),
            );
            #[cfg(target_arch = "x86_64")]
            asm!(
                "movups xmm0, [r12]", "movups xmm1, [r13]", concat!("call ", $function), "movups [r12], xmm0",
                in("r12") &raw mut number, in("r13") &raw const second, out("eax") integer, clobber_abi("C"),
            );
        }
        (number, integer)
    }};
}

macro_rules! by_routine {
    ($($trait:ident $method:ident $function:literal)*) => {$(
        impl $trait for Quadruple {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                routine!($function, self, other).0
            }
        }
    )*};
}

by_routine!(Add add "__addtf3" Sub sub "__subtf3" Mul mul "__multf3");

impl PartialOrd for Quadruple {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (routine!("__unordtf2", *self, *other).1 == 0)
            .then(|| routine!("__letf2", *self, *other).1.cmp(&0))
    }
}

#[cfg(target_arch = "x86_64")]
mod x87 {
    use super::*;

    // This format stores the leading bit.
    number!(LongDouble, 0x3fff << 64 | 1 << 63);

    macro_rules! arithmetic {
        ($trait:ident $method:ident $instruction:literal) => {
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
                if is_equal == 1 {
                    Ordering::Equal
                } else {
                    0.cmp(&is_less).then(Ordering::Greater)
                }
            })
        }
    }

    arithmetic!(Add add "fadd");
    arithmetic!(Sub sub "fsub");
    arithmetic!(Mul mul "fmul");
}
