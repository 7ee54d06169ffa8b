//! Task reductions. A thread gets its copy of an item when it first asks, and the end of the group
//! combines the copies into the item.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use raddle_omp::allocators::{self, DEFAULT_MEMORY, allocate_or_stop};
use raddle_omp::{Dialect, Member, Reduction, message};
use raddle_omp_sync::Padded;

use super::Location;

/// `kmp_taskred_input_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Item {
    shared: usize,
    /// What an initialiser calls `omp_orig`, or zero for the shared item.
    original: usize,
    size: usize,
    initialize: Option<unsafe extern "C" fn(usize, usize)>,
    destroy: Option<unsafe extern "C" fn(usize)>,
    combine: unsafe extern "C" fn(usize, usize),
    flags: u32,
}

/// `kmp_task_red_input_t`, from before `omp_orig`. Its initialiser ignores a second argument.
#[repr(C)]
struct OldItem {
    shared: usize,
    size: usize,
    initialize: Option<unsafe extern "C" fn(usize, usize)>,
    destroy: Option<unsafe extern "C" fn(usize)>,
    combine: unsafe extern "C" fn(usize, usize),
    flags: u32,
}

impl From<&OldItem> for Item {
    fn from(&OldItem { shared, size, initialize, destroy, combine, flags }: &OldItem) -> Self {
        Self { shared, original: 0, size, initialize, destroy, combine, flags }
    }
}

impl From<&Item> for Item {
    fn from(item: &Item) -> Self {
        *item
    }
}

/// An item, and the address of each member's copy or zero. Only the member sets its own.
type Items = Vec<(Item, Box<[AtomicUsize]>)>;

/// Gives the innermost group these reductions. The result stands for the group in the program.
unsafe extern "C" fn register<T: 'static>(_: i32, count: i32, items: *const T) -> usize
where
    Item: for<'a> From<&'a T>,
{
    let member = Member::current();
    let copies = || (0..member.team_size()).map(|_| AtomicUsize::new(0)).collect();
    // SAFETY: the compiler passes that many items.
    let items: Items =
        (0..count as usize).map(|item| (unsafe { &*items.add(item) }.into(), copies())).collect();
    let address = Box::into_raw(Box::new(items)) as usize;
    member
        .groups()
        .next()
        .inspect(|group| group.reduction.set(Some(Reduction { dialect: Dialect::Llvm, address })));
    address
}

/// For `reduction(task, ...)`. Each thread has its own group, whose items are its private variables.
unsafe extern "C" fn begin_implicit_group<T: 'static>(
    _: Location,
    id: i32,
    _: i32,
    count: i32,
    items: *const T,
) -> usize
where
    Item: for<'a> From<&'a T>,
{
    Member::current().begin_group(true);
    // SAFETY: the arguments are passed on as they came.
    unsafe { register(id, count, items) }
}

/// The search starts at the caller's group, and not at the one that it names, which a replayed task
/// would have from an earlier run.
#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_task_reduction_get_th_data(_: i32, _: usize, address: usize) -> usize {
    let member = Member::current();
    // SAFETY: `register` made the list, and its group outlasts the caller.
    let mut items =
        member.reductions(Dialect::Llvm).flat_map(|items| unsafe { &*(items as *const Items) });
    let found = items.find(|(item, copies)| {
        item.shared == address || copies.iter().any(|copy| copy.load(Relaxed) == address)
    });
    let (item, copies) = found.unwrap_or_else(|| message::stop(1, crate::NO_REDUCTION));
    let own = &copies[member.index() as usize];
    if own.load(Relaxed) == 0 {
        let line = align_of::<Padded<u8>>();
        let size = item.size.max(1).next_multiple_of(line);
        // SAFETY: the allocator is a predefined one, and the initialiser is the compiler's for this item.
        unsafe {
            let copy = allocate_or_stop(DEFAULT_MEMORY, size, line, true) as usize;
            item.initialize.inspect(|initialize| {
                initialize(copy, if item.original == 0 { item.shared } else { item.original })
            });
            own.store(copy, Release);
        }
    }
    own.load(Relaxed)
}

extern "C" fn end_group() {
    let Some(Reduction { dialect: Dialect::Llvm, address }) = Member::current().end_group() else {
        return;
    };
    // SAFETY: `register` made the box, the group's tasks have finished, and the functions are the
    // compiler's for these items.
    unsafe {
        for (item, copies) in *Box::from_raw(address as *mut Items) {
            for copy in copies.iter().map(|copy| copy.load(Acquire)).filter(|&copy| copy != 0) {
                (item.combine)(item.shared, copy);
                if let Some(destroy) = item.destroy {
                    destroy(copy);
                }
                allocators::free(copy as _);
            }
        }
    }
}

located! {
    register::<Item> => __kmpc_taskred_init;
    register::<OldItem> => __kmpc_task_reduction_init;
    begin_implicit_group::<Item> => __kmpc_taskred_modifier_init;
    begin_implicit_group::<OldItem> => __kmpc_task_reduction_modifier_init;
    end_group => __kmpc_end_taskgroup, __kmpc_task_reduction_modifier_fini;
}
