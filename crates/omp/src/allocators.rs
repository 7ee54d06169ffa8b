//! Memory allocators (OpenMP 5.2, section 6.2). Every memory space is the host's ordinary memory.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use raddle_topology::memory::{self, Spread};

use crate::{Member, message};

/// Both compilers' `omp_allocator_handle_t`: zero for the default, a small number for a predefined
/// allocator, or else the address of an [`Allocator`].
pub type Handle = usize;

pub const DEFAULT_MEMORY: Handle = 1;
const LAST_PREDEFINED: Handle = 1024;
/// libgomp's `ompx_gnu_pinned_mem_alloc`.
const PINNED_MEMORY: Handle = 200;
const ANY_VALUE: usize = usize::MAX;

/// The names of the predefined allocators, traits and trait values, each at its number.
const ALLOCATOR_NAMES: &str = "null default large_cap const high_bw low_lat cgroup pteam thread";
const TRAIT_NAMES: &str =
    "- sync_hint alignment access pool_size fallback fb_data pinned partition";
const VALUE_NAMES: &str = "false true - contended uncontended serialized private all thread pteam cgroup \
    default_mem_fb null_fb abort_fb allocator_fb environment nearest blocked interleaved";

#[derive(Clone, Copy, PartialEq)]
enum Fallback {
    DefaultMemory,
    Null,
    Abort,
    Other,
}

pub struct Allocator {
    alignment: usize,
    pool_size: usize,
    used: AtomicUsize,
    fallback: Fallback,
    other: Handle,
    is_pinned: bool,
    spread: Option<Spread>,
}

/// It lies right before the user's bytes.
#[derive(Clone, Copy)]
struct Header {
    base: *mut c_void,
    /// Zero unless the block has pages of its own.
    mapped: usize,
    size: usize,
    allocator: Handle,
}

static PREDEFINED: Allocator = Allocator { fallback: Fallback::Null, ..Allocator::new() };
static PINNED: Allocator = Allocator { is_pinned: true, ..Allocator::new() };

impl Allocator {
    const fn new() -> Self {
        Self {
            alignment: 1,
            pool_size: usize::MAX,
            used: AtomicUsize::new(0),
            fallback: Fallback::DefaultMemory,
            other: 0,
            is_pinned: false,
            spread: None,
        }
    }

    /// `None` for a trait or a value that there is not.
    pub fn create(traits: impl Iterator<Item = (u32, usize)>) -> Option<Handle> {
        let mut new = Self::new();
        for (key, value) in traits {
            let name = VALUE_NAMES.split_whitespace().nth(value).unwrap_or("");
            match (TRAIT_NAMES.split(' ').nth(key as usize)?, name) {
                ("-", _) => return None,
                _ if value == ANY_VALUE => {}
                ("sync_hint", "contended" | "uncontended" | "serialized" | "private") => {}
                // libomp has a number of its own for `all`.
                ("access", "all" | "thread" | "pteam" | "cgroup")
                | ("partition", "environment") => {}
                ("access", _) if value == 19 => {}
                ("alignment", _) if value.is_power_of_two() => new.alignment = value,
                ("pool_size", _) => new.pool_size = value,
                ("fallback", "default_mem_fb") => new.fallback = Fallback::DefaultMemory,
                ("fallback", "null_fb") => new.fallback = Fallback::Null,
                ("fallback", "abort_fb") => new.fallback = Fallback::Abort,
                ("fallback", "allocator_fb") => new.fallback = Fallback::Other,
                ("fb_data", _) => new.other = value,
                ("pinned", "true" | "false") => new.is_pinned = name == "true",
                ("partition", "nearest") => new.spread = Some(Spread::Nearest),
                ("partition", "blocked") => new.spread = Some(Spread::Blocked),
                ("partition", "interleaved") => new.spread = Some(Spread::Interleaved),
                _ => return None,
            }
        }
        (new.fallback != Fallback::Other || new.other != 0)
            .then(|| Box::into_raw(Box::new(new)) as Handle)
    }

    /// # Safety
    /// The handle must be valid, and out of use afterwards.
    pub unsafe fn destroy(handle: Handle) {
        if handle > LAST_PREDEFINED {
            // SAFETY: `create` made it from a box.
            drop(unsafe { Box::from_raw(handle as *mut Self) });
        }
    }

    unsafe fn of(handle: Handle) -> &'static Self {
        match handle {
            PINNED_MEMORY => &PINNED,
            ..=LAST_PREDEFINED => &PREDEFINED,
            // SAFETY: our caller vouches for the handle.
            _ => unsafe { &*(handle as *const Self) },
        }
    }

    /// As under both peers, a block's header counts against the pool too.
    fn reserve(&self, size: usize) -> bool {
        let size = size.saturating_add(size_of::<Header>());
        let fits = |used: usize| used.checked_add(size).filter(|&used| used <= self.pool_size);
        self.pool_size == usize::MAX || self.used.try_update(Relaxed, Relaxed, fits).is_ok()
    }

    fn release(&self, size: usize) {
        if self.pool_size != usize::MAX {
            self.used.fetch_sub(size + size_of::<Header>(), Relaxed);
        }
    }

    /// Undoes a release, whether or not there is room.
    fn retake(&self, size: usize) {
        if self.pool_size != usize::MAX {
            self.used.fetch_add(size + size_of::<Header>(), Relaxed);
        }
    }

    /// The block, and its length if it is mapped. Traits that apply to pages need pages of their own.
    fn obtain(&self, bytes: usize, is_zeroed: bool) -> Option<(*mut c_void, usize)> {
        // SAFETY: all of these make or touch only new memory.
        unsafe {
            if !self.is_pinned && self.spread.is_none() {
                let block = if is_zeroed { libc::calloc(1, bytes) } else { libc::malloc(bytes) };
                return (!block.is_null()).then_some((block, 0));
            }
            let (access, kind) =
                (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let block = Some(libc::mmap(ptr::null_mut(), bytes, access, kind, -1, 0))
                .filter(|&block| block != libc::MAP_FAILED)?;
            // Without NUMA, or without leave to use it, there is nothing to spread.
            if let Some(spread) = self.spread {
                let _ = memory::spread(block as usize, bytes, spread);
            }
            if self.is_pinned && libc::mlock(block, bytes) != 0 {
                libc::munmap(block, bytes);
                return None;
            }
            Some((block, bytes))
        }
    }
}

/// The value of `OMP_ALLOCATOR`: a predefined allocator, or a memory space with optional traits.
pub(crate) fn parse(text: &str) -> Result<Handle, String> {
    let number =
        |names: &str, name: &str| names.split_whitespace().position(|known| known == name.trim());
    let predefined = |text: &str, suffix| {
        number(ALLOCATOR_NAMES, text.trim().strip_prefix("omp_")?.strip_suffix(suffix)?)
            .filter(|&handle| handle != 0)
    };
    let parse_trait = |text: &str| {
        let (key, value) = text.split_once('=')?;
        let value = match key.trim() {
            "alignment" | "pool_size" => value.trim().parse().ok(),
            "fb_data" => predefined(value, "_mem_alloc"),
            _ => number(VALUE_NAMES, value),
        };
        Some((number(TRAIT_NAMES, key)? as u32, value?))
    };
    let (space, traits) =
        text.split_once(':').map_or((text, None), |(space, traits)| (space, Some(traits)));
    let made = || {
        predefined(space, "_mem_space")?;
        let traits: Option<Vec<_>> =
            traits.iter().flat_map(|traits| traits.split(',')).map(parse_trait).collect();
        Allocator::create(traits?.into_iter())
    };
    predefined(text, "_mem_alloc").or_else(made).ok_or_else(|| {
        "expected an allocator such as omp_high_bw_mem_alloc, or a space and traits such as \
         omp_default_mem_space:alignment=64,pinned=true"
            .into()
    })
}

pub(crate) fn name(handle: Handle) -> String {
    let predefined = ALLOCATOR_NAMES.split(' ').nth(handle);
    predefined
        .map_or("omp_default_mem_space, with traits".into(), |name| format!("omp_{name}_mem_alloc"))
}

/// Null for no bytes, or if the allocator and its fallbacks have none.
///
/// # Safety
/// The handle must be valid.
pub unsafe fn allocate(
    mut handle: Handle,
    size: usize,
    alignment: usize,
    is_zeroed: bool,
) -> *mut c_void {
    if size == 0 || !alignment.is_power_of_two() {
        return ptr::null_mut();
    } else if handle == 0 {
        handle = Member::current().icvs.get().allocator;
    }
    let mut alignment = alignment.max(align_of::<libc::max_align_t>());
    loop {
        // SAFETY: our caller vouches for the handle, and so for its fallbacks.
        let allocator = unsafe { Allocator::of(handle) };
        alignment = alignment.max(allocator.alignment);
        if allocator.reserve(size) {
            let bytes =
                size.checked_add(size_of::<Header>() + alignment - align_of::<libc::max_align_t>());
            if let Some((base, mapped)) = bytes.and_then(|bytes| allocator.obtain(bytes, is_zeroed))
            {
                let memory =
                    base.map_addr(|base| (base + size_of::<Header>()).next_multiple_of(alignment));
                // SAFETY: the block has room for the header before the aligned bytes.
                unsafe {
                    memory.cast::<Header>().sub(1).write(Header {
                        base,
                        mapped,
                        size,
                        allocator: handle,
                    })
                };
                return memory;
            }
            allocator.release(size);
        }
        handle = match allocator.fallback {
            Fallback::DefaultMemory => DEFAULT_MEMORY,
            Fallback::Other => allocator.other,
            Fallback::Null => return ptr::null_mut(),
            Fallback::Abort => out_of_memory(size),
        };
    }
}

/// For the memory of variables, which the program does not check.
///
/// # Safety
/// As for [`allocate`].
pub unsafe fn allocate_or_stop(
    handle: Handle,
    size: usize,
    alignment: usize,
    is_zeroed: bool,
) -> *mut c_void {
    // SAFETY: the caller's promise is passed on.
    let memory = unsafe { allocate(handle, size, alignment, is_zeroed) };
    if memory.is_null() && size > 0 { out_of_memory(size) } else { memory }
}

fn out_of_memory(size: usize) -> ! {
    message::stop(1, format!("an OpenMP allocator cannot give {size} bytes"))
}

/// # Safety
/// The memory must be null or from [`allocate`], and out of use afterwards.
pub unsafe fn free(memory: *mut c_void) {
    if memory.is_null() {
        return;
    }
    // SAFETY: `allocate` wrote the header, and an allocator outlives its memory.
    unsafe {
        let Header { base, mapped, size, allocator } = memory.cast::<Header>().sub(1).read();
        Allocator::of(allocator).release(size);
        if mapped == 0 { libc::free(base) } else { _ = libc::munmap(base, mapped) }
    }
}

/// With a `handle` of zero, the memory stays with its allocator. On failure it stays as it is.
///
/// # Safety
/// As for [`allocate`] and [`free`].
pub unsafe fn reallocate(memory: *mut c_void, size: usize, handle: Handle) -> *mut c_void {
    // SAFETY: `allocate` wrote the header, and both blocks have the bytes that are copied.
    unsafe {
        if memory.is_null() {
            return allocate(handle, size, 1, false);
        }
        let old = memory.cast::<Header>().sub(1).read();
        // The old bytes do not count against a pool that the new ones are to replace them in.
        let pool = Allocator::of(old.allocator);
        pool.release(old.size);
        let new = allocate(if handle == 0 { old.allocator } else { handle }, size, 1, false);
        pool.retake(old.size);
        if !new.is_null() {
            new.copy_from_nonoverlapping(memory, size.min(old.size));
        }
        if !new.is_null() || size == 0 {
            free(memory);
        }
        new
    }
}
