//! Threadprivate variables that the compiler leaves to the runtime, as flang and Intel's do.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::Thread;
use crate::runtime::TABLES;

/// The threads that a variable's cache has room for. Its pages are touched only as they are used.
const CACHE_LENGTH: usize = 1 << 16;
const MAX_ALIGNMENT: usize = 4096;
const MIN_ALIGNMENT: usize = 128;

/// How to make and end a copy of a C++ variable.
#[derive(Clone, Copy, Default)]
pub struct Lifecycle {
    pub construct: Option<unsafe extern "C" fn(*mut c_void) -> *mut c_void>,
    pub destroy: Option<unsafe extern "C" fn(*mut c_void)>,
}

/// The compiler's word for a variable: null, or the copies by thread id. Intel's code indexes it.
pub type Cache = AtomicPtr<*mut c_void>;

#[derive(Default)]
struct Variable {
    lifecycle: Lifecycle,
    /// The original as it was when first used, without its trailing zeros.
    initial: Option<Vec<u8>>,
}

/// Variables by the address of their original.
pub(crate) struct Registry(BTreeMap<usize, Variable>);

impl Registry {
    pub(crate) const fn new() -> Self {
        Self(BTreeMap::new())
    }
}

struct Copy {
    address: *mut c_void,
    layout: Layout,
    lifecycle: Lifecycle,
}

/// One thread's copies.
#[derive(Default)]
pub(crate) struct Copies {
    by_original: BTreeMap<usize, Copy>,
    cache_entries: Vec<*mut *mut c_void>,
}

pub fn register(original: *mut c_void, lifecycle: Lifecycle) {
    TABLES.with(|tables| {
        tables.threadprivate.0.entry(original.addr()).or_default().lifecycle = lifecycle
    });
}

/// The calling thread's copy of a variable.
///
/// # Safety
/// `original` must have `size` bytes, and `cache` must be used for this variable and by us alone.
#[inline]
pub unsafe fn cached_copy(original: *mut c_void, size: usize, cache: &Cache) -> *mut c_void {
    let (id, entries) = (Thread::current().id() as usize, cache.load(Acquire));
    if !entries.is_null() && id < CACHE_LENGTH {
        // SAFETY: the cache has this entry, and only this thread writes it.
        let known = unsafe { entries.add(id).read() };
        if !known.is_null() {
            return known;
        }
    }
    // SAFETY: the caller vouches for the arguments.
    unsafe { fill_cache(original, size, cache) }
}

#[cold]
unsafe fn fill_cache(original: *mut c_void, size: usize, cache: &Cache) -> *mut c_void {
    // SAFETY: the caller of `cached_copy` vouches for the arguments.
    let (thread, address) = (Thread::current(), unsafe { copy(original, size) });
    TABLES.with(|_| {
        if cache.load(Acquire).is_null() {
            cache.store(vec![ptr::null_mut(); CACHE_LENGTH].leak().as_mut_ptr(), Release);
        }
    });
    if (thread.id() as usize) < CACHE_LENGTH {
        let entry = cache.load(Acquire).wrapping_add(thread.id() as usize);
        // SAFETY: the cache has this entry, and only this thread writes it.
        unsafe { entry.write(address) };
        thread.threadprivate.borrow_mut().cache_entries.push(entry);
    }
    address
}

/// The calling thread's copy of a variable. The first thread has the original.
///
/// # Safety
/// `original` must have `size` bytes.
pub unsafe fn copy(original: *mut c_void, size: usize) -> *mut c_void {
    let thread = Thread::current();
    if let Some(copy) = thread.threadprivate.borrow().by_original.get(&original.addr()) {
        return copy.address;
    }
    // The compiler does not tell the alignment, but the original has it.
    let alignment = (1 << original.addr().trailing_zeros()).clamp(MIN_ALIGNMENT, MAX_ALIGNMENT);
    let layout =
        Layout::from_size_align(size.max(1), alignment).expect("the original has this size");
    let copy = TABLES.with(|tables| {
        let Variable { lifecycle, initial } =
            tables.threadprivate.0.entry(original.addr()).or_default();
        let initial = initial.get_or_insert_with(|| {
            // SAFETY: no thread writes the original before it has asked for its copy, here.
            let bytes = unsafe { std::slice::from_raw_parts(original.cast::<u8>(), size) };
            bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)].to_vec()
        });
        (thread.id() != 0).then(|| {
            // SAFETY: the layout is not empty, and no more than its size is copied.
            unsafe {
                let address = alloc::alloc_zeroed(layout);
                if address.is_null() {
                    alloc::handle_alloc_error(layout);
                }
                address.copy_from_nonoverlapping(initial.as_ptr(), initial.len().min(size));
                Copy { address: address.cast(), layout, lifecycle: *lifecycle }
            }
        })
    });
    let Some(copy @ Copy { address, lifecycle, .. }) = copy else { return original };
    thread.threadprivate.borrow_mut().by_original.insert(original.addr(), copy);
    // SAFETY: the compiler registered this constructor for memory of this size.
    lifecycle.construct.map(|construct| unsafe { construct(address) });
    address
}

/// Ends the calling thread's copies, and clears its id out of the caches for the next holder.
pub(crate) fn destroy_copies(thread: &Thread) {
    // A destructor may use the other copies, so all are destroyed before any is freed.
    let ends: Vec<_> = thread
        .threadprivate
        .borrow()
        .by_original
        .values()
        .map(|copy| (copy.lifecycle, copy.address))
        .collect();
    for (lifecycle, address) in ends {
        // SAFETY: the compiler registered this destructor for this variable.
        lifecycle.destroy.inspect(|destroy| unsafe { destroy(address) });
    }
    let Copies { by_original, cache_entries } = thread.threadprivate.take();
    // SAFETY: caches are never freed, and the copies were allocated with these layouts.
    unsafe {
        cache_entries.into_iter().for_each(|entry| entry.write(ptr::null_mut()));
        by_original.into_values().for_each(|copy| alloc::dealloc(copy.address.cast(), copy.layout));
    }
}
