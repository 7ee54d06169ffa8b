//! Allocators, as routines and as the calls that the `allocate` clause and directive make.

use std::collections::BTreeSet;
use std::ffi::c_void;

use raddle_omp::allocators::{self, Allocator, Handle};
use raddle_omp::{Icvs, Member};
use raddle_omp_sync::Mutex;

/// `omp_alloctrait_t`.
#[repr(C)]
struct Trait {
    key: u32,
    value: usize,
}

/// Zero for a trait that there is not.
#[unsafe(no_mangle)]
unsafe extern "C" fn omp_init_allocator(_space: usize, count: i32, traits: *const Trait) -> Handle {
    // SAFETY: the program passes that many traits.
    let traits = (0..count).map(|index| unsafe { &*traits.offset(index as isize) });
    Allocator::create(traits.map(|item| (item.key, item.value))).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn omp_set_default_allocator(allocator: Handle) {
    let (member, allocator) = (Member::current(), allocator.max(allocators::DEFAULT_MEMORY));
    member.set_icvs(Icvs { allocator, ..member.icvs() });
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_default_allocator() -> Handle {
    Member::current().icvs().allocator
}

type Memory = *mut c_void;

/// Entry points that only arrange their arguments for another.
macro_rules! forwards {
    ($($name:ident($($argument:tt: $type:ty),*) $(-> $result:ty)? = $call:expr;)+) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            // SAFETY: the program's handles and pointers are passed on as they came.
            unsafe { $call }
        }
    )+};
}

forwards! {
    omp_destroy_allocator(handle: Handle) = Allocator::destroy(handle);
    omp_alloc(size: usize, handle: Handle) -> Memory = omp_aligned_alloc(1, size, handle);
    omp_calloc(count: usize, size: usize, handle: Handle) -> Memory = omp_aligned_calloc(1, count, size, handle);
    omp_aligned_alloc(alignment: usize, size: usize, handle: Handle) -> Memory
        = allocators::allocate(handle, size, alignment, false);
    omp_aligned_calloc(alignment: usize, count: usize, size: usize, handle: Handle) -> Memory
        = allocators::allocate(handle, count.saturating_mul(size), alignment, true);
    omp_realloc(memory: Memory, size: usize, handle: Handle) -> Memory = allocators::reallocate(memory, size, handle);
    omp_free(memory: Memory) = allocators::free(memory);
    GOMP_alloc(alignment: usize, size: usize, handle: Handle) -> Memory
        = allocators::allocate_or_stop(handle, size, alignment.max(1), false);

    omp_init_allocator_(space: &usize, count: &i32, traits: *const Trait) -> Handle
        = omp_init_allocator(*space, *count, traits);
    omp_init_allocator_8_(space: &usize, count: &i64, traits: *const Trait) -> Handle
        = omp_init_allocator(*space, super::narrow(*count), traits);
    omp_destroy_allocator_(handle: &Handle) = omp_destroy_allocator(*handle);
    omp_set_default_allocator_(handle: &Handle) = omp_set_default_allocator(*handle);

    __kmpc_init_allocator(_: i32, space: usize, count: i32, traits: *const Trait) -> Handle
        = omp_init_allocator(space, count, traits);
    __kmpc_destroy_allocator(_: i32, handle: Handle) = omp_destroy_allocator(handle);
    __kmpc_set_default_allocator(_: i32, handle: Handle) = omp_set_default_allocator(handle);
    __kmpc_alloc(_: i32, size: usize, handle: Handle) -> Memory = omp_alloc(size, handle);
    __kmpc_aligned_alloc(_: i32, alignment: usize, size: usize, handle: Handle) -> Memory
        = omp_aligned_alloc(alignment.max(1), size, handle);
    __kmpc_calloc(_: i32, count: usize, size: usize, handle: Handle) -> Memory = omp_calloc(count, size, handle);
    __kmpc_realloc(_: i32, memory: Memory, size: usize, handle: Handle) -> Memory = omp_realloc(memory, size, handle);
    __kmpc_free(_: i32, memory: Memory) = omp_free(memory);
}

/// The Fortran allocatables that came from an allocator, which gfortran must not give to `free`.
static ALLOCATABLES: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

#[unsafe(no_mangle)]
extern "C" fn GOMP_add_alloc(address: usize) {
    ALLOCATABLES.with(|known| known.insert(address));
}

/// It is asked just before the memory goes, so this forgets it too.
#[unsafe(no_mangle)]
extern "C" fn GOMP_is_alloc(address: usize) -> bool {
    ALLOCATABLES.with(|known| known.remove(&address))
}

aliases! {
    omp_free => GOMP_free;
    omp_get_default_allocator => omp_get_default_allocator_, __kmpc_get_default_allocator;
}
