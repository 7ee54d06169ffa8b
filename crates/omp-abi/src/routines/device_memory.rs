//! The `omp_target_*` routines, for the one device that there is: the host.

use std::alloc::Layout;
use std::ffi::c_void;

use raddle_omp::{Member, Traits};

use crate::gnu::DependObject;
use crate::is_host;

#[unsafe(no_mangle)]
extern "C" fn omp_target_alloc(size: usize, device: i32) -> *mut c_void {
    // SAFETY: it has no preconditions.
    if is_host(device) { unsafe { libc::malloc(size) } } else { std::ptr::null_mut() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_free(memory: *mut c_void, device: i32) {
    if is_host(device) {
        // SAFETY: the memory is null or from `omp_target_alloc`.
        unsafe { libc::free(memory) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_is_present(_: usize, device: i32) -> i32 {
    is_host(device).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_is_accessible(_: usize, _: usize, device: i32) -> i32 {
    is_host(device).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_mapped_ptr(address: usize, device: i32) -> usize {
    if is_host(device) { address } else { 0 }
}

/// Host memory cannot be associated with other host memory.
#[unsafe(no_mangle)]
extern "C" fn omp_target_associate_ptr() -> i32 {
    libc::EINVAL
}

/// One dimension of a box, in elements. The pairs are for the target and the source.
struct Extent {
    length: usize,
    offsets: [usize; 2],
    sizes: [usize; 2],
}

struct Transfer {
    /// The target and the source.
    arrays: [*mut u8; 2],
    element: usize,
    extents: Vec<Extent>,
}

impl Transfer {
    fn flat(arrays: [*mut u8; 2], length: usize, offsets: [usize; 2]) -> Self {
        Self { arrays, element: 1, extents: vec![Extent { length, offsets, sizes: [0; 2] }] }
    }

    unsafe fn boxed(
        arrays: [*mut u8; 2],
        element: usize,
        dimensions: i32,
        lists: [*const usize; 5],
    ) -> Self {
        let extent = |dimension: i32| {
            // SAFETY: each list has a number for each dimension.
            let [length, to_offset, from_offset, to_size, from_size] =
                lists.map(|list| unsafe { *list.offset(dimension as isize) });
            Extent { length, offsets: [to_offset, from_offset], sizes: [to_size, from_size] }
        };
        Self { arrays, element, extents: (0..dimensions).map(extent).collect() }
    }

    /// `outer` counts the rows of each array that lie before these.
    unsafe fn copy(&self, extents: &[Extent], outer: [usize; 2]) {
        let Some((extent, inner)) = extents.split_first() else { return };
        let rows = |row: usize| {
            [0, 1].map(|side| outer[side] * extent.sizes[side] + extent.offsets[side] + row)
        };
        // SAFETY: the program vouches that the box lies within both arrays.
        unsafe {
            if inner.is_empty() {
                let [to, from] =
                    [0, 1].map(|side| self.arrays[side].add(rows(0)[side] * self.element));
                to.copy_from(from, extent.length * self.element);
            } else {
                (0..extent.length).for_each(|row| self.copy(inner, rows(row)));
            }
        }
    }

    /// With `after`, a count and a list of depend objects, it is a task.
    unsafe fn start(self, devices: [i32; 2], after: Option<(i32, *const DependObject)>) -> i32 {
        if self.arrays.iter().all(|array| array.is_null()) && self.extents.is_empty() {
            // The program asks how many dimensions a box may have.
            return i32::MAX;
        } else if !devices.into_iter().all(is_host)
            || self.arrays.iter().any(|array| array.is_null())
            || self.extents.is_empty()
        {
            return libc::EINVAL;
        }
        // SAFETY: the program vouches for the arrays, until the task has run.
        unsafe { now_or_as_task(move || self.copy(&self.extents, [0; 2]), after) };
        0
    }
}

unsafe fn now_or_as_task<Work: FnOnce()>(work: Work, after: Option<(i32, *const DependObject)>) {
    unsafe extern "C" fn run<Work: FnOnce()>(_: usize, payload: *mut u8) {
        // SAFETY: the payload is the work, and is run once.
        (unsafe { payload.cast::<Work>().read() })();
    }
    let Some((count, objects)) = after else { return work() };
    let member = Member::current();
    let task =
        member.new_task(run::<Work>, Layout::new::<Work>(), Traits::TARGET | Traits::CONSTRUCTED);
    // SAFETY: the payload has the work's layout, and the program passes that many objects.
    unsafe {
        task.payload().cast::<Work>().write(work);
        member.submit_after(
            task,
            (0..count).map(|index| (*objects.offset(index as isize)).dependence()),
        );
    }
}

/// Each routine, and its form that takes dependences too.
macro_rules! with_async_forms {
    ($($name:ident, $later:ident($($argument:ident: $type:ty),+) -> $result:ty = |$after:ident| $call:expr;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),+) -> $result {
            let $after = None;
            // SAFETY: the arguments are passed on as they came.
            unsafe { $call }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $later($($argument: $type,)+ count: i32, objects: *const DependObject) -> $result {
            let $after = Some((count, objects));
            // SAFETY: as above.
            unsafe { $call }
        }
    )+};
}

type List = *const usize;

with_async_forms! {
    omp_target_memcpy, omp_target_memcpy_async(
        to: *mut u8, from: *mut u8, length: usize, to_offset: usize, from_offset: usize, to_device: i32, from_device: i32
    ) -> i32 = |after| Transfer::flat([to, from], length, [to_offset, from_offset]).start([to_device, from_device], after);

    omp_target_memcpy_rect, omp_target_memcpy_rect_async(
        to: *mut u8, from: *mut u8, element: usize, dimensions: i32, lengths: List, to_offsets: List, from_offsets: List,
        to_sizes: List, from_sizes: List, to_device: i32, from_device: i32
    ) -> i32 = |after| {
        let dimensions = if to.is_null() || from.is_null() { 0 } else { dimensions };
        let lists = [lengths, to_offsets, from_offsets, to_sizes, from_sizes];
        Transfer::boxed([to, from], element, dimensions, lists).start([to_device, from_device], after)
    };

    omp_target_memset, omp_target_memset_async(to: *mut u8, value: i32, length: usize, device: i32) -> *mut u8 = |after| {
        if is_host(device) { now_or_as_task(move || to.write_bytes(value as u8, length), after); }
        to
    };
}

aliases! {
    omp_target_associate_ptr => omp_target_disassociate_ptr;
}
