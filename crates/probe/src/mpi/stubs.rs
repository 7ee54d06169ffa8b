//! The wrappers' entry points. Each adds its number and its caller, in the first two floating-point registers, which
//! no MPI function uses for an argument.

use super::timing::timed;

/// More than the functions that may wait, in C and in each form for Fortran.
pub(super) const COUNT: usize = 1024;
const BYTES: usize = 32;

#[cfg(target_arch = "x86_64")]
macro_rules! stub {
    () => {
        "endbr64\n mov r11d, offset raddle_stub_number\n movq xmm0, r11\n movq xmm1, [rsp]\n jmp {timed}"
    };
}

/// The hint is `bti c`.
#[cfg(target_arch = "aarch64")]
macro_rules! stub {
    () => {
        "hint #34\n mov x9, #raddle_stub_number\n fmov d0, x9\n fmov d1, x30\n b {timed}"
    };
}

std::arch::global_asm!(
    ".pushsection .text.raddle_stubs, \"ax\"",
    ".globl raddle_stubs",
    ".hidden raddle_stubs",
    ".balign {bytes}",
    "raddle_stubs:",
    ".set raddle_stub_number, 0",
    ".rept {count}",
    stub!(),
    ".balign {bytes}",
    ".set raddle_stub_number, raddle_stub_number + 1",
    ".endr",
    ".popsection",
    bytes = const BYTES,
    count = const COUNT,
    timed = sym timed,
);

unsafe extern "C" {
    static raddle_stubs: [[u8; BYTES]; COUNT];
}

pub(super) fn address(number: usize) -> usize {
    (&raw const raddle_stubs).addr() + number * BYTES
}
