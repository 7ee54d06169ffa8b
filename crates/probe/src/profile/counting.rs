//! Counting the FLOPs and bytes of a region with libraddle's markers, in as many calls as cost next to nothing.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use raddle_trace::tally::{COUNTER_VARIABLE, counted_name};
use raddle_trace::ticks;
use rustc_hash::FxHashMap;

/// A region earns one tick of counting with this many of its own.
const THRIFT: u64 = 200;

type Marker = unsafe extern "C" fn(*const c_char) -> c_int;

static MARKERS: OnceLock<[Marker; 2]> = OnceLock::new();

pub(super) fn load() {
    let Some(path) =
        std::env::var_os(COUNTER_VARIABLE).and_then(|path| CString::new(path.into_vec()).ok())
    else {
        return;
    };
    // SAFETY: the path is of libraddle, whose functions of these names have this type.
    let markers = unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        let find = |name: &std::ffi::CStr| {
            std::mem::transmute::<*mut c_void, Option<Marker>>(libc::dlsym(library, name.as_ptr()))
        };
        (!library.is_null())
            .then(|| find(c"raddle_region_start").zip(find(c"raddle_region_stop")))
            .flatten()
    };
    markers.inspect(|&markers| _ = MARKERS.set(markers.into()));
}

#[derive(Default)]
struct Budget {
    name: CString,
    /// What its leader has spent on counting it, less what it has earned.
    debt: u64,
}

#[derive(Default)]
pub(super) struct Budgets {
    regions: FxHashMap<usize, Budget>,
    /// When the region that this thread leads began.
    began: u64,
}

impl Budgets {
    /// Whether to count the call that begins now.
    #[inline(always)]
    pub(super) fn allows(&mut self, code: usize) -> bool {
        MARKERS.get().is_some() && {
            self.began = ticks();
            self.regions.get(&code).is_none_or(|budget| budget.debt == 0)
        }
    }

    #[inline(always)]
    pub(super) fn earn(&mut self, code: usize, now: u64) {
        if let Some(budget) = self.regions.get_mut(&code) {
            budget.debt = budget.debt.saturating_sub(now.saturating_sub(self.began) / THRIFT);
        }
    }

    #[cold]
    fn mark(&mut self, code: usize, which: usize) {
        let (before, Some(markers)) = (ticks(), MARKERS.get()) else { return };
        let mut is_new = false;
        let budget = self.regions.entry(code).or_insert_with(|| {
            let (path, address) = raddle_binaries::locate(code).unwrap_or_default();
            is_new = true;
            Budget {
                name: CString::new(counted_name(std::process::id(), &path, address))
                    .unwrap_or_default(),
                debt: 0,
            }
        });
        // SAFETY: the name is terminated.
        unsafe { markers[which](budget.name.as_ptr()) };
        // The first call also sets things up, and says nothing of the next.
        budget.debt += if is_new { 0 } else { ticks().saturating_sub(before) };
    }

    pub(super) fn start(&mut self, code: usize) {
        self.mark(code, 0);
    }

    pub(super) fn stop(&mut self, code: usize) {
        self.mark(code, 1);
    }
}
