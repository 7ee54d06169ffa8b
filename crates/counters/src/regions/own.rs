//! A thread's reading of its own counters, without a system call where the kernel allows that.

use std::io;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page as Page;

use crate::kernel::{self, Batch, HEAD, Manner, Target};
use crate::{Plan, Reach};

/// `cap_user_rdpmc` and `cap_user_time`.
const NEEDED_CAPABILITIES: u64 = 1 << 2 | 1 << 3;

pub(super) struct Own {
    batch: Batch,
    /// One for each counter, or none.
    pages: Vec<MmapRaw>,
}

#[cfg(target_arch = "x86_64")]
mod cpu {
    pub(crate) fn time_stamp() -> Option<u64> {
        // SAFETY: every x86-64 CPU has it.
        Some(unsafe { std::arch::x86_64::_rdtsc() })
    }

    /// # Safety
    /// The kernel must allow it.
    pub(super) unsafe fn counter(index: u32) -> u64 {
        let (low, high): (u32, u32);
        // SAFETY: it only reads a register.
        unsafe {
            std::arch::asm!("rdpmc", in("ecx") index, out("eax") low, out("edx") high, options(nostack))
        };
        u64::from(high) << 32 | u64::from(low)
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod cpu {
    pub(crate) fn time_stamp() -> Option<u64> {
        None
    }

    pub(super) unsafe fn counter(_: u32) -> u64 {
        unreachable!("no page is read without a time stamp")
    }
}

pub(crate) use cpu::time_stamp;

/// The two times and the count, by the protocol in `linux/perf_event.h`: the kernel changes `lock` whenever it
/// changes the page, and does so only while this thread is not running. None while the counter is not in place.
///
/// # Safety
/// `page` must be readable.
#[inline]
unsafe fn read_page(
    page: *const Page,
    stamp: impl Fn() -> Option<u64>,
    counter: impl Fn(u32) -> u64,
) -> Option<[u64; 3]> {
    macro_rules! field {
        ($($name:ident).+) => {
            // SAFETY: the page is readable.
            unsafe { (&raw const (*page).$($name).+).read_volatile() }
        };
    }
    loop {
        let lock = field!(lock);
        compiler_fence(SeqCst);
        let index = field!(index).checked_sub(1)?;
        if field!(__bindgen_anon_1.capabilities) & NEEDED_CAPABILITIES != NEEDED_CAPABILITIES {
            return None;
        }
        let scaled = (u128::from(stamp()?) * u128::from(field!(time_mult))) >> field!(time_shift);
        let (passed, unused) =
            (field!(time_offset).wrapping_add(scaled as u64), 64 - field!(pmc_width));
        let count = field!(offset).wrapping_add((counter(index) << unused) as i64 >> unused);
        let words = [
            field!(time_enabled).wrapping_add(passed),
            field!(time_running).wrapping_add(passed),
            count as u64,
        ];
        compiler_fence(SeqCst);
        if field!(lock) == lock {
            return Some(words);
        }
    }
}

impl Own {
    pub(super) fn open(plan: &Plan, bundle: usize) -> io::Result<Self> {
        let batch = plan.open(bundle, Target { thread: 0, cpu: -1 }, Manner::default())?;
        let map = |file| MmapOptions::new().len(size_of::<Page>()).map_raw_read_only(file).ok();
        let is_worth_it = matches!(plan.reach(bundle), Reach::Core(_)) && time_stamp().is_some();
        let pages = batch
            .0
            .iter()
            .filter(|_| is_worth_it)
            .map(map)
            .collect::<Option<_>>()
            .unwrap_or_default();
        Ok(Self { batch, pages })
    }

    #[inline]
    pub(super) fn read(&self, words: &mut [u64]) -> io::Result<()> {
        let from_page = |(nth, page): (usize, &MmapRaw)| {
            // SAFETY: the page is mapped, and a counter is read only if the page says that it may be.
            let [wanted, running, count] = unsafe {
                read_page(page.as_ptr().cast(), time_stamp, |index| cpu::counter(index))
            }?;
            words[HEAD + nth] = count;
            if nth == 0 {
                words[..HEAD].copy_from_slice(&[self.pages.len() as u64, wanted, running]);
            }
            Some(())
        };
        if self.pages.is_empty() || self.pages.iter().enumerate().try_for_each(from_page).is_none()
        {
            return kernel::read(self.batch.leader(), words);
        }
        Ok(())
    }
}

#[test]
fn a_page_gives_what_a_read_would() {
    let mut page = Page {
        index: 3,
        offset: 1000,
        pmc_width: 48,
        time_enabled: 500,
        time_running: 400,
        ..Page::default()
    };
    (page.time_mult, page.time_shift, page.time_offset) = (3 << 20, 21, 0u64.wrapping_sub(140));
    // SAFETY: the page is ours.
    let read = |page: &Page| unsafe {
        read_page(page, || Some(100), |index| (1 << 48) - 5 * u64::from(index))
    };
    assert_eq!(read(&page), None);
    page.__bindgen_anon_1.capabilities = NEEDED_CAPABILITIES;
    assert_eq!(read(&page), Some([510, 410, 990]));
    page.index = 0;
    assert_eq!(read(&page), None);
}
