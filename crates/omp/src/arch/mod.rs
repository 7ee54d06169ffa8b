//! What differs between architectures: fast thread-local storage, prefetches, frames and
//! floating-point controls.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod native;

pub(crate) use native::{
    FloatControl, call_from_frame, finish_loads, load_local, prefetch, prefetch_for_writing,
    store_local,
};

/// The byte offsets of the thread-local words.
pub(crate) const MEMBER_SLOT: usize = 0;
pub(crate) const THREAD_SLOT: usize = 8;
/// While a tool may be on, entry points leave here where they were called from, and the stack
/// pointer before the call.
pub const RETURN_ADDRESS_SLOT: usize = 16;
pub const CALLER_FRAME_SLOT: usize = 24;

// Stable Rust reaches a shared library's thread-locals through a call. These words are used
// at every entry point, so they use the initial-exec model instead. That makes the library's whole
// TLS block static, and `dlopen` has only about 1.6 kB of such room: keep other thread-locals small.
std::arch::global_asm!(
    ".pushsection .tbss.raddle_omp_locals, \"awT\", %nobits",
    ".p2align 3",
    ".globl raddle_omp_locals",
    ".hidden raddle_omp_locals",
    ".type raddle_omp_locals, %tls_object",
    "raddle_omp_locals:",
    ".zero 32",
    ".size raddle_omp_locals, 32",
    ".popsection",
);
