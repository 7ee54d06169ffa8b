//! What the protocols need of the machine. `model.rs` is the same for loom.

use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::Acquire;
pub(crate) use std::sync::atomic::{
    AtomicBool, AtomicI64, AtomicU32, AtomicU64, AtomicUsize, fence,
};
use std::time::Duration;

use crate::spin;
pub(crate) use crate::spin::Spinner;
pub(crate) use crate::ticks::rough_nanoseconds;

/// A word that threads can sleep on.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Futex(AtomicU32);

impl Futex {
    pub(crate) const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Sleeps if the word still holds `expected`. It may return early.
    pub(crate) fn sleep(&self, expected: u32, timeout: Option<Duration>) {
        let timeout = timeout.map(|timeout| libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos().into(),
        });
        spin::leave_cpu();
        self.call(libc::FUTEX_WAIT, expected, timeout.as_ref());
        spin::note_cpu();
    }

    #[cold]
    pub(crate) fn wake(&self, threads: i32) {
        self.call(libc::FUTEX_WAKE, threads as u32, None);
        spin::expect_company();
    }

    /// An acquiring load that takes the word's cache line in the exclusive state.
    #[inline]
    pub(crate) fn load_for_writing(&self) -> u32 {
        if crate::cpu::prefetch_takes_line(self.0.as_ptr()) {
            return self.0.load(Acquire);
        }
        let (Ok(word) | Err(word)) = self.0.compare_exchange(u32::MAX, u32::MAX, Acquire, Acquire);
        word
    }

    fn call(&self, operation: i32, value: u32, timeout: Option<&libc::timespec>) {
        let timeout = timeout.map_or(ptr::null(), ptr::from_ref);
        // SAFETY: `errno` is this thread's own. The kernel only reads the word and the timeout.
        unsafe {
            // The program may be about to read an `errno` that it set before it took a lock.
            let errno = *libc::__errno_location();
            let operation = operation | libc::FUTEX_PRIVATE_FLAG;
            libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, timeout);
            *libc::__errno_location() = errno;
        }
    }
}

impl Deref for Futex {
    type Target = AtomicU32;

    fn deref(&self) -> &AtomicU32 {
        &self.0
    }
}

/// `std`'s `UnsafeCell` with loom's interface.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
