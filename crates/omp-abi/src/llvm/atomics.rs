//! The `atomic` constructs that Intel's compilers leave to the runtime (libomp's `kmp_atomic.h`).
//!
//! Names are `__kmpc_atomic_TYPE_OPERATION`, then `_cpt` if a value is captured and `_rev` if the
//! variable is the right operand. Rust has no 80-bit or 128-bit floats, so those forms are absent.

use std::ffi::c_void;
use std::mem::transmute_copy;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use num_complex::{Complex32, Complex64};

use super::Location;
use crate::{ATOMIC_LOCK, Out};

/// Applies `change`, unless it gives `None`, and returns the values before and after. The choice
/// between an instruction and the lock depends only on the address and size, so all users agree.
#[inline]
unsafe fn update<T: Copy>(target: *mut T, change: impl Fn(T) -> Option<T>) -> (T, T) {
    macro_rules! through {
        ($atomic:ty) => {{
            let mut after = None;
            // SAFETY: the target is aligned, and both types are plain bits of the same size.
            let before: T = unsafe {
                let (Ok(bits) | Err(bits)) =
                    <$atomic>::from_ptr(target.cast()).try_update(SeqCst, SeqCst, |bits| {
                        after = change(transmute_copy(&bits));
                        after.map(|value| transmute_copy(&value))
                    });
                transmute_copy(&bits)
            };
            (before, after.unwrap_or(before))
        }};
    }
    match (size_of::<T>(), target.addr().is_multiple_of(size_of::<T>())) {
        (1, true) => through!(AtomicU8),
        (2, true) => through!(AtomicU16),
        (4, true) => through!(AtomicU32),
        (8, true) => through!(AtomicU64),
        _ => {
            ATOMIC_LOCK.acquire();
            // SAFETY: the target is valid, and the lock keeps other atomics off it.
            let before = unsafe { target.read_unaligned() };
            // SAFETY: as for the read.
            let after = change(before).inspect(|&after| unsafe { target.write_unaligned(after) });
            ATOMIC_LOCK.release();
            (before, after.unwrap_or(before))
        }
    }
}

/// One entry point, which takes a location and a thread id before `$argument`.
macro_rules! entry {
    ([$($part:expr),+] ($($argument:ident: $type:ty),+) $(-> $result:ty)? = $body:expr) => {
        const _: () = {
            #[unsafe(export_name = concat!("__kmpc_atomic_", $($part),+))]
            unsafe extern "C" fn entry(_: Location, _: i32, $($argument: $type),+) $(-> $result)? {
                // SAFETY: the compiler passes the address of a variable of the type in the name.
                unsafe { $body }
            }
        };
    };
}

/// An entry point that returns a value. That of a `complex(4)` goes through a pointer.
macro_rules! capturing {
    ("cmplx4", $parts:tt ($x:ident: $pointer:ty, $y:ident: $type:ty $(, $flag:ident)?) = $body:expr) => {
        entry!($parts ($x: $pointer, $y: $type, out: Out<$type> $(, $flag: i32)?) = _ = out.write($body));
    };
    ($name:tt, $parts:tt ($x:ident: $pointer:ty, $y:ident: $type:ty $(, $flag:ident)?) = $body:expr) => {
        entry!($parts ($x: $pointer, $y: $type $(, $flag: i32)?) -> $type = $body);
    };
}

macro_rules! operation {
    ($name:tt, $type:ty, $operation:literal, $suffix:literal, $apply:expr) => {
        entry!([$name, $operation, $suffix] (x: *mut $type, y: $type) = _ = update(x, |x| Some(apply(x, y, $apply))));
        capturing!($name, [$name, $operation, "_cpt", $suffix] (x: *mut $type, y: $type, wants_new) = {
            let (old, new) = update(x, |x| Some(apply(x, y, $apply)));
            if wants_new != 0 { new } else { old }
        });
    };
}

/// Gives a closure its argument types.
fn apply<T>(x: T, y: T, operation: impl Fn(T, T) -> T) -> T {
    operation(x, y)
}

macro_rules! operations {
    ($name:tt, $type:ty: $($operation:literal $($reversed:literal)? => $apply:expr;)+) => {$(
        operation!($name, $type, $operation, "", $apply);
        $(operation!($name, $type, $operation, $reversed, |x, y| apply(y, x, $apply));)?
    )+};
}

macro_rules! accesses {
    ($name:tt, $type:ty) => {
        entry!([$name, "_rd"] (x: *mut $type) -> $type = update(x, |_| None).0);
        entry!([$name, "_wr"] (x: *mut $type, y: $type) = _ = update(x, |_| Some(y)));
        capturing!($name, [$name, "_swp"] (x: *mut $type, y: $type) = update(x, |_| Some(y)).0);
    };
}

/// Updates whose right operand has the wider type `$wide`.
macro_rules! widening {
    ($name:tt, $type:ty, $suffix:literal, $wide:ty: $($operation:literal => $apply:expr;)+) => {$(
        entry!([$name, $operation, $suffix] (x: *mut $type, y: $wide) = _ = update(x, |x| Some($apply(x, y))));
    )+};
}

macro_rules! integers {
    ($($name:tt, $type:ty, $unsigned_name:tt, $unsigned:ty;)+) => {$(
        accesses!($name, $type);
        operations! { $name, $type:
            "_add" => <$type>::wrapping_add;
            "_sub" "_rev" => <$type>::wrapping_sub;
            "_mul" => <$type>::wrapping_mul;
            "_div" "_rev" => <$type>::wrapping_div;
            "_andb" => |x, y| x & y;
            "_orb" => |x, y| x | y;
            "_xor" => |x, y| x ^ y;
            "_neqv" => |x, y| x ^ y;
            "_eqv" => |x, y| x ^ !y;
            "_andl" => |x, y| (x != 0 && y != 0).into();
            "_orl" => |x, y| (x != 0 || y != 0).into();
            "_shl" "_rev" => |x, y| x.unbounded_shl(y as u32);
            "_shr" "_rev" => |x, y| x.unbounded_shr(y as u32);
            "_min" => Ord::min;
            "_max" => Ord::max;
        }
        operations! { $unsigned_name, $unsigned:
            "_div" "_rev" => |x, y| x / y;
            "_shr" "_rev" => |x, y| x.unbounded_shr(y as u32);
        }
        widening! { $name, $type, "_float8", f64:
            "_mul" => |x, y| (x as f64 * y) as $type;
            "_div" => |x, y| (x as f64 / y) as $type;
        }
    )+};
}

integers! {
    "fixed1", i8, "fixed1u", u8;
    "fixed2", i16, "fixed2u", u16;
    "fixed4", i32, "fixed4u", u32;
    "fixed8", i64, "fixed8u", u64;
}

macro_rules! floats {
    ($($name:tt, $type:ty: $divide:expr $(, $extra:literal => $apply:expr)*;)+) => {$(
        accesses!($name, $type);
        operations! { $name, $type:
            "_add" => |x, y| x + y;
            "_sub" "_rev" => |x, y| x - y;
            "_mul" => |x, y| x * y;
            "_div" "_rev" => $divide;
            $($extra => $apply;)*
        }
    )+};
}

floats! {
    "float4", f32: |x, y| x / y, "_min" => |x, y| if y < x { y } else { x }, "_max" => |x, y| if y > x { y } else { x };
    "float8", f64: |x, y| x / y, "_min" => |x, y| if y < x { y } else { x }, "_max" => |x, y| if y > x { y } else { x };
    "cmplx4", Complex32: |x, y| widened(x, |x| divide(x, widen(y)));
    "cmplx8", Complex64: divide;
}

widening! { "float4", f32, "_float8", f64:
    "_add" => |x, y| (f64::from(x) + y) as f32;
    "_sub" => |x, y| (f64::from(x) - y) as f32;
    "_mul" => |x, y| (f64::from(x) * y) as f32;
    "_div" => |x, y| (f64::from(x) / y) as f32;
}

widening! { "cmplx4", Complex32, "_cmplx8", Complex64:
    "_add" => |x, y| widened(x, |x| x + y);
    "_sub" => |x, y| widened(x, |x| x - y);
    "_mul" => |x, y| widened(x, |x| x * y);
    "_div" => |x, y| widened(x, |x| divide(x, y));
}

/// Scaled, so that the square of the divisor does not overflow.
fn divide(x: Complex64, y: Complex64) -> Complex64 {
    let scale = y.re.abs().max(y.im.abs());
    x.unscale(scale) / y.unscale(scale)
}

fn widen(x: Complex32) -> Complex64 {
    Complex64::new(x.re.into(), x.im.into())
}

fn widened(x: Complex32, operation: impl Fn(Complex64) -> Complex64) -> Complex32 {
    let result = operation(widen(x));
    Complex32::new(result.re as f32, result.im as f32)
}

/// Any other operation: `combine(result, x, y)` on a variable of the size in the name.
macro_rules! generic {
    ($($size:literal),+) => {$(
        entry!([$size] (x: *mut [u8; $size], y: *mut c_void, combine: Combine) = _ = update(x, |x| {
            let mut value = Aligned(x);
            let pointer = (&raw mut value).cast();
            combine(pointer, pointer, y);
            Some(value.0)
        }));
    )+};
}

type Combine = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void);

#[repr(C, align(32))]
struct Aligned<T>(T);

// The sizes 10 and 20 stand for one and two x87 floats, whose padding differs between compilers.
generic!(1, 2, 4, 8, 16, 32);
