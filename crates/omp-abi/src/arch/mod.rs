//! Variadic entry points and calls, and entry points that know their caller, which
//! stable Rust cannot write.
//!
//! Both architectures pass variadic words like named ones: first in registers, then on the stack.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[macro_use]
mod native;

pub(crate) use native::{REGISTER_ARGUMENTS, call};

/// The arguments of a running function that `variadic!` defined.
#[repr(C)]
pub(crate) struct Arguments {
    registers: [usize; REGISTER_ARGUMENTS],
    stack: *const usize,
}

impl Arguments {
    /// # Safety
    /// The caller of the function must have passed this argument, unless it is in a register.
    #[inline]
    pub(crate) unsafe fn get(&self, index: usize) -> usize {
        // SAFETY: our caller vouches for the argument.
        self.registers.get(index).copied().unwrap_or_else(|| unsafe { *self.stack_from(index) })
    }

    /// The arguments from `index` on, which must be past those in registers.
    pub(crate) fn stack_from(&self, index: usize) -> *const usize {
        self.stack.wrapping_add(index - REGISTER_ARGUMENTS)
    }
}
