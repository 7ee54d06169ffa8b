//! `malloc` for `--fold-memory`.
//!
//! Every rank places its large blocks in the same memory, first fit. So a rank's own blocks never
//! overlap, and in a program whose ranks are alike each block lies on its counterparts.

#![allow(clippy::missing_safety_doc, reason = "the contracts are the C library's")]

use std::ffi::{CStr, c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use raddle_rank_link::{AT_ENGINE, FOLD_BYTES, FOLD_VARIABLE, map_file};

const PAGE: usize = 4096;
/// Further ones are not folded.
const MOST_BLOCKS: usize = 4096;

unsafe extern "C" {
    fn __libc_malloc(bytes: usize) -> *mut c_void;
    fn __libc_calloc(count: usize, each: usize) -> *mut c_void;
    fn __libc_realloc(block: *mut c_void, bytes: usize) -> *mut c_void;
    fn __libc_memalign(alignment: usize, bytes: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
}

static LEAST: AtomicUsize = AtomicUsize::new(usize::MAX);
static START: AtomicUsize = AtomicUsize::new(0);
/// The start and the end of each, in order. It never grows, since that would allocate.
static BLOCKS: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

/// The MPI library calls it when MPI starts, so that wrapper scripts and their tools are left alone.
#[unsafe(no_mangle)]
extern "C" fn raddle_start_folding() {
    if START.load(Relaxed) == 0 {
        find_memory();
    }
}

/// A rank in the engine's process has the engine's mapping.
fn find_memory() -> Option<()> {
    let setting = std::env::var(FOLD_VARIABLE).ok()? + "\0";
    let [least, address, path] = setting.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    // SAFETY: it has no conditions.
    let start = match unsafe { libc::getauxval(AT_ENGINE) } {
        0 => map_file(CStr::from_bytes_with_nul(path.as_bytes()).ok()?, FOLD_BYTES)? as usize,
        _ => address.parse().ok()?,
    };
    BLOCKS.lock().ok()?.reserve_exact(MOST_BLOCKS);
    START.store(start, Relaxed);
    LEAST.store(least.parse().ok()?, Relaxed);
    Some(())
}

fn fold(bytes: usize, alignment: usize) -> Option<*mut c_void> {
    if !(LEAST.load(Relaxed)..FOLD_BYTES).contains(&bytes) || alignment > FOLD_BYTES {
        return None;
    }
    let (mut blocks, first) =
        (BLOCKS.lock().ok().filter(|blocks| blocks.len() < MOST_BLOCKS)?, START.load(Relaxed));
    let starts = [first].into_iter().chain(blocks.iter().map(|block| block.1));
    let ends = blocks.iter().map(|block| block.0).chain([first + FOLD_BYTES]);
    let gaps = starts.map(|start| start.next_multiple_of(alignment.max(PAGE))).zip(ends);
    let (index, (start, _)) =
        gaps.enumerate().find(|&(_, (start, end))| start + bytes.max(1) <= end)?;
    blocks.insert(index, (start, start + bytes.max(1)));
    Some(start as _)
}

/// The size of a folded block, which it `frees` or not.
fn find(block: *mut c_void, frees: bool) -> Option<usize> {
    let first = START.load(Relaxed);
    if first == 0 || (block as usize).wrapping_sub(first) >= FOLD_BYTES {
        return None;
    }
    let mut blocks = BLOCKS.lock().ok()?;
    let index = blocks.binary_search_by_key(&(block as usize), |block| block.0).ok()?;
    let (start, end) = if frees { blocks.remove(index) } else { blocks[index] };
    Some(end - start)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc(bytes: usize) -> *mut c_void {
    // SAFETY: it has no conditions.
    fold(bytes, 1).unwrap_or_else(|| unsafe { __libc_malloc(bytes) })
}

/// A folded block is not cleared, since other ranks use it.
#[unsafe(no_mangle)]
extern "C" fn calloc(count: usize, each: usize) -> *mut c_void {
    // SAFETY: it has no conditions.
    fold(count.saturating_mul(each), 1).unwrap_or_else(|| unsafe { __libc_calloc(count, each) })
}

#[unsafe(no_mangle)]
extern "C" fn memalign(alignment: usize, bytes: usize) -> *mut c_void {
    // SAFETY: it has no conditions.
    fold(bytes, alignment).unwrap_or_else(|| unsafe { __libc_memalign(alignment, bytes) })
}

#[unsafe(no_mangle)]
extern "C" fn aligned_alloc(alignment: usize, bytes: usize) -> *mut c_void {
    memalign(alignment, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn posix_memalign(block: &mut *mut c_void, alignment: usize, bytes: usize) -> c_int {
    if !alignment.is_power_of_two() || alignment < size_of::<usize>() {
        return libc::EINVAL;
    }
    let made = memalign(alignment, bytes);
    if made.is_null() {
        return libc::ENOMEM;
    }
    *block = made;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    if find(block, true).is_none() {
        // SAFETY: the block is the C library's.
        unsafe { __libc_free(block) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: *mut c_void) -> usize {
    type Original = unsafe extern "C" fn(*mut c_void) -> usize;
    // SAFETY: the C library has the function, and the block is its own.
    find(block, false).unwrap_or_else(|| unsafe {
        std::mem::transmute::<*mut c_void, Original>(libc::dlsym(
            libc::RTLD_NEXT,
            c"malloc_usable_size".as_ptr(),
        ))(block)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut c_void, bytes: usize) -> *mut c_void {
    // SAFETY: the block is the caller's, and no more is copied than either has.
    unsafe {
        if bytes < LEAST.load(Relaxed) && find(block, false).is_none() {
            return __libc_realloc(block, bytes);
        }
        let new = malloc(bytes);
        if !new.is_null() && !block.is_null() {
            new.copy_from(block, malloc_usable_size(block).min(bytes));
            free(block);
        }
        new
    }
}
