//! Finding the program's own code behind the libraries that act for it.

use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use raddle_binaries::for_each_loaded_object;

/// Where the two lists' libraries start and end, of those that the program starts with. The C library is
/// the first of its list.
static BINDINGS: Libraries<5> =
    Libraries::named(["libmpichfort", "libmpifort", "libmpichcxx", "libmpicxx", "libmpi_cxx"]);
static RUNTIMES: Libraries<5> =
    Libraries::named(["libc.so", "ld-linux", "libgfortran", "libstdc++", "libraddle-mpi"]);
/// How far above a call's words the program's return address is, with a hash of the call in the high bits.
static DISTANCES: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
const DISTANCE: u64 = (1 << 20) - 1;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        step: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> u64;
    fn _Unwind_GetCFA(frame: *mut c_void) -> u64;
}

struct Libraries<const N: usize>([&'static str; N], [[AtomicU64; 2]; N]);

impl<const N: usize> Libraries<N> {
    const fn named(names: [&'static str; N]) -> Self {
        Self(names, [const { [AtomicU64::new(0), AtomicU64::new(0)] }; N])
    }

    fn survey(&self) {
        for_each_loaded_object(|object| {
            let (path, range) = (object.path(), object.range());
            let file = path.rsplit('/').next().unwrap_or_default();
            if let Some(index) = self.0.iter().position(|name| file.starts_with(name)) {
                self.1[index][0].store(range.start, Relaxed);
                self.1[index][1].store(range.end, Relaxed);
            }
        });
    }

    #[inline]
    fn holding(&self, code: u64) -> Option<usize> {
        self.1
            .iter()
            .position(|[start, end]| code < end.load(Relaxed) && code >= start.load(Relaxed))
    }
}

pub(crate) fn survey() {
    BINDINGS.survey();
    RUNTIMES.survey();
}

#[cfg(target_arch = "x86_64")]
pub(crate) fn is_in_c_library(code: u64) -> bool {
    RUNTIMES.holding(code) == Some(0)
}

pub(crate) fn is_in_library(code: u64) -> bool {
    BINDINGS.holding(code).or(RUNTIMES.holding(code)).is_some()
}

/// The first return address on this stack that is the program's, and that frame's stack pointer.
pub(crate) fn first_of_program() -> Option<(u64, u64)> {
    type State = ControlFlow<(u64, u64)>;
    extern "C" fn step(frame: *mut c_void, state: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a frame, and the pointer that it was given.
        unsafe {
            let code = _Unwind_GetIP(frame);
            if !is_in_library(code) {
                *state.cast() = State::Break((code, _Unwind_GetCFA(frame)));
            }
            (*state.cast::<State>()).is_break().into()
        }
    }
    let mut state = State::Continue(());
    // SAFETY: `step` takes the state for what it is.
    unsafe { _Unwind_Backtrace(step, (&raw mut state).cast()) };
    state.break_value().filter(|found| found.0 != 0)
}

/// `caller` is a call's return address, in its words on the stack.
#[inline]
pub(crate) fn of_call(caller: &u64) -> u64 {
    if BINDINGS.holding(*caller).is_some() {
        behind_binding(caller).unwrap_or(*caller)
    } else {
        *caller
    }
}

/// Unwinding takes microseconds, so it is done once for each binding and depth of the stack.
fn behind_binding(caller: &u64) -> Option<u64> {
    let here = &raw const *caller as u64;
    let hash = (caller.rotate_left(32) ^ here).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    // SAFETY: each distance leads from here to a frame that is on this stack.
    let word_at = |distance: u64| unsafe { ((here + distance) as *const u64).read_volatile() };
    let entry = &DISTANCES[(hash >> 58) as usize];
    let known = entry.load(Relaxed);
    if known & !DISTANCE == hash & !DISTANCE {
        return Some(word_at(known & DISTANCE));
    }
    let (code, stack) = first_of_program()?;
    let mut distances = (1..stack.checked_sub(here).filter(|&far| far < DISTANCE)? / 8).rev();
    if let Some(words) = distances.find(|words| word_at(8 * words) == code) {
        entry.store((hash & !DISTANCE) | (8 * words), Relaxed);
    }
    Some(code)
}
